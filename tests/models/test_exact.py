"""The gallery's samplers against closed forms and quadrature, and their refusals."""

import numpy as np
import pytest
from bayesbandit.models import (
    change_point,
    eight_schools,
    gaussian2d,
    hierarchical_arms,
    mixture,
    normal,
    probit,
    pumps,
    regression,
)
from scipy import special, stats

import bayesbandit as bb
from bayesbandit.posteriors import prob_best
from tests.helpers import z_score


@pytest.mark.parametrize(
    ("settings", "cov"),
    [
        ({}, np.array([[1, 0.5], [0.5, 1]]) / 0.75),
        ({"a": -0.9}, np.array([[1, -0.9], [-0.9, 1]]) / 0.19),
        ({"mean": [3, -1], "cov": [[4, 1], [1, 0.5]]}, np.array([[4, 1], [1, 0.5]])),
    ],
)
def test_gaussian2d_has_the_stated_mean_and_covariance(settings, cov):
    draws = gaussian2d.sampler(**settings).sample(50_000, random_seed=1).posterior
    x = [draws[name] - mean for name, mean in zip(["x1", "x2"], settings.get("mean", [0, 0]))]
    assert max(z_score(component, 0) for component in x) < 4
    for i, j in [(0, 0), (0, 1), (1, 1)]:
        assert z_score(x[i] * x[j], cov[i, j]) < 4 < z_score(x[i] * x[j], 1.1 * cov[i, j])


def test_probit_matches_quadrature():
    X, y = np.array([[1, -0.5], [1, 0.8], [1, 2.0], [1, 1.1], [1, -2]]), np.array([0, 1, 1, 0, 0])
    grid = np.reshape(np.meshgrid(*[np.linspace(-12, 12, 300)] * 2), (2, -1))
    log_density = stats.norm.logcdf((2 * y - 1)[:, None] * (X @ grid)).sum(0)
    weights = special.softmax(log_density + stats.norm.logpdf(grid, 0, 2.5).sum(0))
    beta = probit.sampler(X, y).sample(30_000, random_seed=1, var_names=["beta"]).posterior["beta"]
    for j, power in [(0, 1), (1, 1), (0, 2), (1, 2)]:
        values, expected = beta[..., j] ** power, weights @ grid[j] ** power
        assert z_score(values, expected) < 4 < z_score(values, 1.15 * expected)


def test_hierarchical_arms_match_quadrature_and_give_an_allocation():
    successes, trials = np.array([3, 10, 1]), np.array([20, 30, 15])
    mean, log_kappa = np.meshgrid(np.linspace(0.002, 0.998, 250), np.linspace(-4, 11, 250))
    a, b = (share[..., None] * np.exp(log_kappa)[..., None] for share in (mean, 1 - mean))
    log_density = stats.betabinom.logpmf(successes, trials, a, b).sum(-1)
    weights = special.softmax(log_density + stats.norm.logpdf(log_kappa, np.log(30), 1.5))
    expected = np.tensordot(weights, (a + successes) / (a + b + trials), 2)
    gibbs = hierarchical_arms.sampler(successes, trials, arm=["a", "b", "c"])
    theta = gibbs.sample(10_000, random_seed=1).posterior["theta"]
    for j, arm in enumerate("abc"):
        draws = theta.sel(arm=arm)
        assert z_score(draws, expected[j]) < 4 < z_score(draws, 1.05 * expected[j])
    assert np.argsort(prob_best(theta)).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (gaussian2d, {"a": 1}, "between -1 and 1"),
        (gaussian2d, {"cov": [[1, 2], [2, 1]]}, "positive definite"),
        (normal, {"y": [5, 5]}, "no spread"),
        (normal, {"y": [1, 2], "sd0": -1}, "sd0"),
        (regression, {"X": [[1, 2], [2, 4], [3, 6]], "y": [1, 2, 2]}, "collinear"),
        (eight_schools, {"y": [1, 2], "sigma": [1]}, "one value for each"),
        (pumps, {"x": [0.5], "t": [1]}, "counts"),
        (change_point, {"disasters": [1, -1]}, "counts"),
        (mixture, {"y": [1, 2], "components": 1}, "at least 2"),
        (probit, {"X": [1, 2], "y": [1, 2]}, "a 0 or a 1"),
        (hierarchical_arms, {"successes": [5], "trials": [3]}, "from 0 to trials"),
    ],
)
def test_data_that_the_model_cannot_have_are_refused(model, data, message):
    with pytest.raises(bb.InputError, match=message):
        model.sampler(**data)
