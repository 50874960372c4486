import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import bayesbandit as bb
from tests.helpers import z_score

Y = np.random.default_rng(0).normal(3, 2, 12)
# With mu flat, sigma2 | y is inverse gamma.
SIGMA2 = stats.invgamma(3 + (len(Y) - 1) / 2, scale=4 + len(Y) * Y.var() / 2)


@pytest.fixture(autouse=True)
def without_c_compiler():
    with pytensor.config.change_flags(mode="NUMBA"):
        yield


def sigma2(rng, mu, y):
    return (4 + np.sum((y - mu) ** 2) / 2) / rng.gamma(3 + len(y) / 2)


def normal_model():
    with pm.Model() as model:
        variance = pm.InverseGamma("sigma2", 3, 4)
        pm.Normal("y", pm.Flat("mu"), pm.math.sqrt(variance), observed=Y)
    return model


def sample(model, steps, cores=1):
    options = {"compute_convergence_checks": False, "progressbar": False, "random_seed": 1}
    return pm.sample(1500, tune=300, chains=2, cores=cores, step=steps, model=model, **options)


def test_a_conjugate_step_for_a_positive_variable_runs_beside_nuts():
    model = normal_model()
    steps = bb.Gibbs([sigma2], init={"mu": 0}, data={"y": Y}).pymc_steps(model)
    assert [variable.name for step in steps for variable in step.vars] == ["sigma2_log__"]
    draws = sample(model, steps).posterior
    assert z_score(draws["sigma2"], SIGMA2.mean()) < 4
    assert z_score(draws["sigma2"], 1.15 * SIGMA2.mean()) > 4
    assert z_score(draws["mu"], Y.mean()) < 4
    assert abs(np.corrcoef(draws["sigma2"])[0, 1]) < 0.12


@pytest.mark.slow
def test_one_seed_gives_the_same_draws_in_one_process_and_in_two():
    model = normal_model()
    gibbs = bb.Gibbs([sigma2], init={}, data={"y": Y, "mu": 100.0})
    one, two = (sample(model, gibbs.pymc_steps(model), cores).posterior for cores in (1, 2))
    np.testing.assert_allclose(one["sigma2"], two["sigma2"])
    assert z_score(two["sigma2"], SIGMA2.mean()) < 4


@pytest.mark.slow
def test_auxiliary_variables_metropolis_steps_and_bounds_that_move():
    # top ~ Exp(1) and x ~ U(0, top): x keeps its value when top, its bound, is redrawn.
    with pm.Model() as model:
        pm.Uniform("x", 0, pm.Exponential("top", 1))

    def height(rng, top):
        return rng.uniform(0, 1 / top)

    def top(rng, top, tuning, x, height):
        return bb.metropolis_update(rng, lambda t: -t, top, tuning, low=x, high=1 / height)

    result = sample(model, bb.Gibbs([height, top], init={"top": 1, "x": 0.5}).pymc_steps(model))
    assert z_score(result.posterior["top"], 1) < 4
    assert z_score(result.posterior["x"], 0.5) < 4
    assert 0.25 < result.sample_stats["top_acceptance"].mean() < 0.65


def test_steps_that_do_not_fit_the_model_are_refused():
    def variance(rng, mu):
        return rng.gamma(1 + mu**2)

    model = normal_model()
    with pytest.raises(bb.InputError, match="no step draws a free variable"):
        bb.Gibbs([variance], init={"mu": 0}).pymc_steps(model)
    with pytest.raises(bb.InputError, match="no step draws 'y'"):
        bb.Gibbs([sigma2], init={"mu": 0, "y": Y}).pymc_steps(model)
    with pytest.raises(bb.InputError, match=r"needs a pm\.Model"):
        bb.Gibbs([variance], init={"mu": 0}).pymc_steps(normal_model)


def test_a_variable_that_is_integrated_out_cannot_be_left_to_nuts():
    @bb.step("sigma2", marginalizes=["mu"])
    def collapsed(rng):
        return SIGMA2.rvs(random_state=rng)

    def shifted(mu):
        return mu + 1

    with pytest.raises(bb.InputError, match="marginalizes 'mu'"):
        bb.Gibbs([collapsed, shifted], init={"mu": 0}).pymc_steps(normal_model())
