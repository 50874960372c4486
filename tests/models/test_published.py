"""The gallery's samplers reproduce published and exact results, within Monte Carlo error."""

import numpy as np
import pandas as pd
import pytest
from bayesbandit.models import change_point, eight_schools, mixture, normal, pumps, regression

from tests.helpers import z_score


def posterior(gibbs, draws=20_000, **options):
    return gibbs.sample(draws, random_seed=1, **options).posterior


def assert_mean(draws, expected, error=0.0):
    """The mean is as expected, and the test would notice one that was a quarter of an sd off."""
    assert z_score(draws, expected, error) < 4
    assert z_score(draws, expected + np.std(np.asarray(draws, float)) / 4, error) > 4


def assert_like_reference(draws, reference):
    """The mean and spread are those of posteriordb's nearly independent reference draws."""
    for power in (1, 2):
        ours, theirs = ((values - reference.mean()) ** power for values in (draws, reference))
        assert_mean(ours, theirs.mean(), theirs.sem())


def test_midge(reference):
    # Hoff, A First Course in Bayesian Statistical Methods, ch. 6; quantiles by quadrature.
    y = pd.read_csv(reference / "textbook/midge.csv")["wing_length"]
    mu = posterior(normal.sampler(y, mu0=1.9, sd0=0.95, nu0=1, var0=0.01))["mu"]
    for quantile, share in [(1.70924, 0.025), (1.80465, 0.5), (1.90030, 0.975)]:
        assert_mean(mu < quantile, share)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (1e9, 1), (0, 1e-9), (0, 1e9)])
def test_newcomb_at_any_scale(reference, shift, scale):
    # Gelman et al., Bayesian Data Analysis, section 3.2; the interval is in closed form.
    y = pd.read_csv(reference / "textbook/newcomb.csv")["y"]
    mu = (posterior(normal.sampler(shift + scale * y))["mu"] - shift) / scale
    assert_mean(mu < 23.5706, 0.025)
    assert_mean(mu < 28.8537, 0.975)


def test_kidiq(reference):
    data = pd.read_csv(reference / "posteriordb/kidiq.data.csv")
    X = np.column_stack([np.ones(len(data)), data["mom_iq"]])
    draws = posterior(regression.sampler(X, data["kid_score"]))
    published = pd.read_csv(reference / "posteriordb/kidiq.draws.csv")
    assert_like_reference(draws["sigma"], published["sigma"])
    for j in range(2):
        assert_like_reference(draws["beta"][..., j], published[f"beta[{j + 1}]"])


def test_eight_schools(reference):
    data = pd.read_csv(reference / "posteriordb/eight_schools.data.csv")
    draws = posterior(eight_schools.sampler(data["y"], data["sigma"]))
    published = pd.read_csv(reference / "posteriordb/eight_schools.draws.csv")
    for name in ("mu", "tau"):
        assert_like_reference(draws[name], published[name])
    for j in range(8):
        assert_like_reference(draws["theta"][..., j], published[f"theta[{j + 1}]"])


def test_pumps(reference):
    data = pd.read_csv(reference / "bugs/pumps.csv")
    draws = posterior(pumps.sampler(data["x"], data["t"]))
    published = pd.read_csv(reference / "bugs/pumps.published.csv", index_col="variable")
    for name in ("alpha", "beta"):
        assert_mean(draws[name], *published.loc[name, ["mean", "mc_error"]])


def test_coal(reference):
    # The PyMC 2 example; the values are in closed form.
    disasters = pd.read_csv(reference / "bugs/coal_pymc.csv")["disasters"]
    draws = posterior(change_point.sampler(disasters))
    assert_mean(draws["early"], 3.06623)
    assert_mean(draws["late"], 0.93606)
    assert_mean(draws["s"] == 41, 0.2401)


@pytest.mark.slow
def test_mixture(reference):
    y = pd.read_csv(reference / "posteriordb/low_dim_gauss_mix.data.csv")["y"]
    draws = posterior(mixture.sampler(y), 5000, var_names=["mu", "sigma", "weight"])
    published = pd.read_csv(reference / "posteriordb/low_dim_gauss_mix.draws.csv")
    order = np.argsort(draws["mu"].values)
    ordered = {name: np.take_along_axis(draws[name].values, order, -1) for name in draws.data_vars}
    assert_like_reference(ordered["weight"][..., 0], published["theta"])
    for name in ("mu", "sigma"):
        for k in range(2):
            assert_like_reference(ordered[name][..., k], published[f"{name}[{k + 1}]"])
