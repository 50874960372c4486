import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesbandit as bb
from tests.helpers import z_score

pytestmark = pytest.mark.filterwarnings("error:step .* runs in Python")


def draws_of(step, init=None, tune=0, **data):
    """Compiled draws, whose beginning must equal the draws made in Python."""
    gibbs = bb.Gibbs([step], init=init or {}, data=data)
    options = {"tune": tune, "chains": 2, "random_seed": 1}
    result = gibbs.sample(20_000, compile=True, **options)
    plain = gibbs.sample(20, compile=False, **options).posterior[step.__name__]
    np.testing.assert_allclose(result.posterior[step.__name__][:, :20], plain, rtol=1e-7)
    return result


BOUNDS = np.array(
    [(40, np.inf), (-np.inf, -40), (0.3, 0.5), (-0.5, 1), (-1, 4), (2, 3), (-9, -8.99), (0, np.inf)]
)


def test_truncated_normal_in_every_regime():
    def x(rng, low, high):
        return bb.truncated_normal(rng, 1, 2, 1 + 2 * low, high=1 + 2 * high)

    z = (draws_of(x, low=BOUNDS[:, 0], high=BOUNDS[:, 1]).posterior["x"].values - 1) / 2
    assert z[..., 0].mean() == pytest.approx(40.025, abs=1e-3)
    for column, (low, high) in zip(z.reshape(-1, len(BOUNDS)).T, BOUNDS):
        assert stats.kstest(column, stats.truncnorm(low, high).cdf).pvalue > 1e-4
    assert stats.kstest(z[..., 4].ravel(), stats.truncnorm(-1.1, 4).cdf).pvalue < 1e-4


@given(st.floats(-1e9, 1e9), st.floats(1e-6, 1e6), st.floats(-1e9, 1e9), st.floats(1e-3, 1e9))
def test_truncated_normal_stays_in_bounds(mean, sd, low, width):
    draw = bb.truncated_normal(np.random.default_rng(0), mean, sd, low, low + width)
    assert low <= draw <= low + width


def test_normal_from_precision_has_the_stated_mean_and_covariance():
    def x(rng, precision, shift):
        return bb.normal_from_precision(rng, precision, shift)

    precision, shift = np.array([[2, 1, 0], [1, 3, -1], [0, -1, 1]]), np.array([1, 0, -2])
    cov = np.linalg.inv(precision)
    error = draws_of(x, precision=precision, shift=shift).posterior["x"].values - cov @ shift
    for i in range(3):
        assert z_score(error[..., i], 0) < 4
        assert all(z_score(error[..., i] * error[..., j], cov[i, j]) < 4 for j in range(3))


def test_scaled_inv_chi2_is_the_inverse_gamma():
    def x(rng):
        return bb.scaled_inv_chi2(rng, 5, 3.0)

    draws = draws_of(x).posterior["x"].values.ravel()
    assert stats.kstest(draws, stats.invgamma(2.5, scale=7.5).cdf).pvalue > 1e-4


def test_categorical_takes_large_and_impossible_log_weights():
    def x(rng, log_weights):
        return bb.categorical(rng, log_weights)

    draws = draws_of(x, log_weights=[[1000, 999, -np.inf], [-np.inf, -1001, -1000]]).posterior["x"]
    assert z_score(draws[..., 0] == 0, 0.731059) < 4
    assert z_score(draws[..., 1] == 2, 0.731059) < 4
    assert not (draws == [2, 0]).any()


@pytest.mark.parametrize(
    "call",
    [
        lambda rng: bb.categorical(rng, np.array([0, np.nan])),
        lambda rng: bb.categorical(rng, np.array([-np.inf, -np.inf])),
        lambda rng: bb.truncated_normal(rng, 0, 1, 2, 1),
        lambda rng: bb.normal_from_precision(rng, np.array([[1, 0.5], [0, 1]]), np.zeros(2)),
        lambda rng: bb.slice_update(rng, lambda x: -np.inf, 0.0),
        lambda rng: bb.metropolis_update(rng, lambda x: np.nan, 0.0, bb.new_tuning()),
    ],
)
def test_invalid_arguments_raise(call):
    with pytest.raises(ValueError, match=r"needs|not symmetric|current value"):
        call(np.random.default_rng(0))


def test_slice_update_keeps_a_bounded_density():
    def x(rng, x, shape):
        return bb.slice_update(rng, lambda v: (shape - 1) * np.log(v) - v, x, 0.5, low=0)

    draws = draws_of(x, init={"x": 1}, tune=50, shape=3.0).posterior["x"]
    assert z_score(draws, 3) < 4
    assert z_score(draws < 1, stats.gamma(3).cdf(1)) < 4


def test_metropolis_adapts_each_component_during_tune_and_never_after():
    def x(rng, x, tuning, sd):
        return bb.metropolis_update(rng, lambda v: -np.sum((v / sd) ** 2) / 2, x, tuning)

    sd = np.array([1e-6, 1e3])
    tuned = draws_of(x, init={"x": np.zeros(2)}, tune=1000, sd=sd)
    assert 0.35 < tuned.sample_stats["x_acceptance"].mean() < 0.55
    assert all(z_score((tuned.posterior["x"][..., i] / sd[i]) ** 2, 1) < 4 for i in range(2))
    untuned = draws_of(x, init={"x": np.zeros(2)}, sd=np.array([1e-6, 1e-6]))
    assert untuned.sample_stats["x_acceptance"].mean() < 0.001
