import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from bayesbandit import InputError
from bayesbandit.posteriors import LinearNormal, NormalInverseChi2

ROWS = arrays(float, st.tuples(st.integers(1, 12), st.just(3)), elements=st.floats(-50, 50))
PRECISION, MU = np.array([[2, 0.5], [0.5, 1]]), np.array([1.0, -2.0])


def test_one_row_by_hand():
    posterior = LinearNormal(1, precision=4, noise_sd=1).update(1, [1])
    assert (posterior.mean([1]), posterior.cov[0, 0]) == pytest.approx((0.2, 0.2))
    assert posterior.predictive([2]).var() == pytest.approx(1.8)


@given(ROWS, st.sampled_from([None, 3.0]))
def test_batch_and_one_by_one_equal_the_normal_equations(rows, noise_sd):
    x, y, context = rows[:, :2], rows[:, 2], np.array([0.5, 2])
    noise = {"noise_sd": noise_sd} if noise_sd else {"nu": 3, "var": 2}
    prior = one_by_one = LinearNormal(mu=MU, precision=PRECISION, **noise)
    for features, reward in zip(x, y):
        one_by_one = one_by_one.update(reward, features)
    unit = (noise_sd or 1) ** 2
    precision = PRECISION + x.T @ x / unit
    mu = np.linalg.solve(precision, PRECISION @ MU + x.T @ y / unit)
    squares = 6 + np.sum((y - x @ mu) ** 2) + (mu - MU) @ PRECISION @ (mu - MU)
    cov = np.linalg.inv(precision) * (1 if noise_sd else squares / (3 + len(y) - 2))
    for posterior in prior.update(y, x), one_by_one:
        assert posterior.mu == pytest.approx(mu, abs=1e-8)
        assert posterior.precision == pytest.approx(precision, abs=1e-8)
        assert posterior.cov == pytest.approx(cov, abs=1e-8)
        assert posterior.mean(context) == pytest.approx(context @ mu, abs=1e-8)
        assert posterior.at(context).std() ** 2 == pytest.approx(context @ cov @ context)


def test_a_constant_feature_gives_the_plain_normal_posterior():
    y = [0.3, 1.9, -0.7, 4.0, 2.2]
    linear = LinearNormal(1).update(y, np.ones(5))
    assert linear.at([1]).parameters == pytest.approx(NormalInverseChi2().update(y).parameters)


def test_a_huge_row_is_handled_exactly():
    posterior = LinearNormal(2, precision=1, noise_sd=1).update(1, [1e8, 1e8])
    assert posterior.mu == pytest.approx([0.5e-8, 0.5e-8], rel=1e-6, abs=0)
    assert posterior.at([1, -1]).std() == pytest.approx(np.sqrt(2))
    assert posterior.at([1e8, 1e8]).std() == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize("rows", [0, 50])
def test_a_flat_prior_with_no_data_or_collinear_data_says_so(rows):
    x = np.linspace(1, 2, rows)
    posterior = LinearNormal(2, noise_sd=1).update(x, np.c_[x, 3 * x])
    with pytest.raises(InputError, match="improper"):
        posterior.mean([1, 0])


@pytest.mark.parametrize("batch", [1000, pytest.param(1, marks=pytest.mark.slow)])
def test_a_million_rows_of_badly_scaled_features(batch):
    rng = np.random.default_rng(0)
    z = rng.standard_normal((10**6, 2))
    y = 1e3 + z @ [2, -1] + 0.01 * rng.standard_normal(len(z))
    x = z * [1, 1e-6] + [1e6, 0]
    posterior = LinearNormal(2, intercept=True)
    for start in range(0, len(y), batch):
        posterior = posterior.update(y[start : start + batch], x[start : start + batch])
    exact, squares, *_ = np.linalg.lstsq(np.c_[z, np.ones(len(z))], y)
    # The posterior sd of each is 1e-5.
    assert posterior.mu[:2] * [1, 1e-6] == pytest.approx(exact[:2], abs=1e-6)
    assert posterior.mean([1e6, 0]) == pytest.approx(exact[2], abs=1e-6)
    assert posterior.var == pytest.approx(squares[0] / posterior.nu, rel=1e-6)


def test_drawn_coefficients_agree_with_the_posterior_in_a_context():
    posterior = LinearNormal(mu=MU, precision=PRECISION, nu=4, var=2)
    values = posterior.sample_parameters(20_000, random_seed=0)[0] @ [1, 2]
    assert stats.kstest(values, posterior.at([1, 2]).cdf).pvalue > 1e-3
    assert stats.kstest(values, posterior.at([1.2, 2]).cdf).pvalue < 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LinearNormal(), "features must be"),
        (lambda: LinearNormal(10**6), "limit"),
        (lambda: LinearNormal(precision=[[1, 2], [2, 1]]), "positive definite"),
        (lambda: LinearNormal(2, mu=[1, 2, 3]), "do not both fit"),
        (lambda: LinearNormal(2, mu=1), "flat prior"),
        (lambda: LinearNormal(2, noise_sd=1, nu=3), "not both"),
        (lambda: LinearNormal(2).update([1, 2], [[1, 2, 3]]), "shaped"),
        (lambda: LinearNormal(2).update(1, [1, np.nan]), "finite"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
