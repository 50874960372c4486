import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special

from bayesbandit import InputError
from bayesbandit.posteriors import (
    BetaBernoulli,
    GammaExponential,
    GammaPoisson,
    NormalInverseChi2,
    NormalKnownVariance,
    expected_loss,
    prob_best,
)

SIZES = st.floats(-1, 7).map(lambda exponent: 10**exponent)


def test_two_betas_by_hand():
    arms = [BetaBernoulli(2, 1), BetaBernoulli(1, 2)]
    assert prob_best(arms) == pytest.approx([5 / 6, 1 / 6], abs=1e-7)
    assert expected_loss(arms) == pytest.approx([1 / 30, 11 / 30], abs=1e-7)
    assert prob_best({"only": arms[0]}) == pytest.approx([1])


@pytest.mark.parametrize(("a", "b"), [(4_000_000, 6_000_000), (30, 10**7), (10**7, 3)])
def test_counts_of_ten_million(a, b):
    """One more success raises the chance above 1/2 by B(2a, 2b) / (a B(a, b)²)."""
    excess = np.exp(special.betaln(2 * a, 2 * b) - 2 * special.betaln(a, b)) / a
    chances = prob_best([BetaBernoulli(a + 1, b), BetaBernoulli(a, b)])
    assert chances[0] == pytest.approx(0.5 + excess, abs=1e-7)


@given(SIZES, SIZES, SIZES, st.floats(-3, 3))
def test_two_gammas_match_the_incomplete_beta_function(first, second, rate, z):
    other = rate * second / first * np.exp(z * min(1, np.sqrt(1 / first + 1 / second)))
    exact = special.betainc(second, first, other / (rate + other))
    for family, arm in (GammaPoisson, 0), (GammaExponential, 1):
        chances = prob_best([family(first, rate), family(second, other)])
        assert chances[arm] == pytest.approx(exact, abs=1e-6)


@given(SIZES, SIZES, st.floats(-6, 6), st.sampled_from([0, 1e6]))
def test_two_normals_match_the_closed_form(first, second, z, shift):
    sd = np.hypot(first, second)
    arms = [NormalKnownVariance(1, shift + z * sd, first), NormalKnownVariance(1, shift, second)]
    assert prob_best(arms)[0] == pytest.approx(special.ndtr(z), abs=1e-6)
    loss = z * special.ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    assert expected_loss(arms)[1] / sd == pytest.approx(loss, abs=1e-6)


@pytest.mark.parametrize(
    "arms",
    [
        [BetaBernoulli(0.5, 0.5), BetaBernoulli(600, 400), BetaBernoulli(3, 9)],
        [NormalInverseChi2(0, 4, 2, 1), NormalInverseChi2(1, 900, 898, 2)] * 2,
        [GammaPoisson(0.5, 1), GammaPoisson(50, 40), GammaPoisson(3, 1)],
        [GammaExponential(2, 1), GammaExponential(50, 40), GammaExponential(5, 3)],
    ],
)
def test_several_arms_match_quadpack(arms):
    def wins(u, arm):
        x = arm.distribution.quantile(arm.marginal_parameters(), min(u, 1 - 2**-53))
        cdfs = [other.cdf(x) for other in arms]
        return np.prod(cdfs) / max(arm.cdf(x), 1e-300) * np.array([1, x])

    exact = np.array([integrate.quad_vec(wins, 0, 1, 1e-7, args=(arm,))[0] for arm in arms])
    assert prob_best(arms) == pytest.approx(exact[:, 0], abs=1e-6)
    losses = exact[:, 1].sum() - np.array([arm.mean() for arm in arms])
    assert expected_loss(arms) == pytest.approx(losses, abs=1e-6)


@pytest.mark.parametrize(
    "arm", [BetaBernoulli(0.001, 0.001), BetaBernoulli(1e9, 1), NormalInverseChi2(1e9, 3, 1, 1)]
)
@pytest.mark.parametrize("count", [2, 300])
def test_equal_arms_have_equal_chances(arm, count):
    assert prob_best([arm] * count) == pytest.approx(1 / count, abs=1e-7)


def test_draws_share_tied_wins_whatever_the_order_of_dimensions():
    draws = np.array([[1, 0], [1, 1], [0, 3], [2, 1]])
    labelled = xr.DataArray(draws.T[:, None], dims=("variant", "chain", "draw"))
    for form in draws, labelled:
        assert prob_best(form) == pytest.approx([0.625, 0.375])
        assert expected_loss(form) == pytest.approx([0.75, 0.5])


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ([], "no arms"),
        (BetaBernoulli(), "a list"),
        ([BetaBernoulli(), GammaPoisson(1, 1)], "one family"),
        ([GammaPoisson(), GammaPoisson(1, 1)], "improper"),
        (np.array([[1, np.nan]]), "finite"),
        (np.ones(3), "shaped"),
        (xr.DataArray(np.ones((2, 2, 2)), dims=("draw", "a", "b")), "dim="),
    ],
)
def test_bad_input_is_refused(arms, message):
    with pytest.raises(InputError, match=message):
        prob_best(arms)
