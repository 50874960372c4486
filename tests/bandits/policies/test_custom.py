import warnings

import numpy as np
import pytest
import xarray as xr

from bayesbandit import InputError
from bayesbandit.bandits import UCB1, Agent, BernoulliArms, CustomPolicy, simulate
from tests.bandits.catalogue import EXP3

ARMS = BernoulliArms([0.2, 0.5, 0.6])
BONUS = 2.0


def run(policy, compile, horizon=200):
    with warnings.catch_warnings(action="error"):  # running in Python instead would warn
        return simulate(
            {"p": policy}, ARMS, horizon=horizon, runs=3, random_seed=0, compile=compile
        )


def ucb(means, counts, t):
    return means + np.sqrt(BONUS * np.log(t) / counts)


def thompson(rng, totals, counts):
    return rng.beta(1 + totals, 1 + counts - totals)


def test_a_custom_ucb1_is_the_built_in_one_and_follows_an_edit(monkeypatch):
    xr.testing.assert_allclose(run(CustomPolicy(ucb), True), run(UCB1(), False))
    monkeypatch.setitem(globals(), "BONUS", 0.5)
    xr.testing.assert_allclose(run(CustomPolicy(ucb), True), run(UCB1(scale=0.5), False))


@pytest.mark.parametrize(
    "policy", [EXP3, pytest.param(CustomPolicy(thompson), marks=pytest.mark.slow)]
)
def test_compiled_equals_python(policy):
    xr.testing.assert_allclose(run(policy, True), run(policy, False))


def test_the_chances_of_a_random_function_are_estimated():
    agent = Agent(CustomPolicy(thompson, warm_up=0), ["a", "b"], random_seed=0)
    agent.update_many(["a", "b"], [1, 0])
    assert agent.probabilities()["a"] == pytest.approx(5 / 6, abs=4 * np.sqrt(5 / 36 / 1000))


def test_what_cannot_compile_runs_in_python_with_a_warning():
    def by_dict(means):
        return np.array(list({i: mean for i, mean in enumerate(means.tolist())}.values()))  # noqa: C416

    with pytest.warns(UserWarning, match="by_dict runs in Python"):
        result = simulate(CustomPolicy(by_dict), ARMS, horizon=50, runs=2, compile=True)
    assert np.isfinite(result["regret"]).all()


@pytest.mark.parametrize("compile", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_late_nan_is_an_error(compile):
    def fading(means, t):
        return means * np.sqrt(100.0 - t)

    with pytest.raises(InputError, match=r"fading.*NaN"):
        run(CustomPolicy(fading), compile)


def test_an_update_that_raises_changes_nothing():
    def update(total, arm, reward):
        total[arm] += reward
        assert reward < 5

    agent = Agent(CustomPolicy(lambda total: total, update=update, state={"total": 0}), ["a"])
    with pytest.raises(InputError, match="AssertionError"):
        agent.update("a", 7)
    assert agent.scores() == agent.counts() == {"a": 0}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CustomPolicy(), "one function"),
        (lambda: CustomPolicy(lambda mean: mean), "did you mean 'means'"),
        (lambda: CustomPolicy(ucb, settings={"c": 1}), "takes 'c'"),
        (lambda: CustomPolicy(ucb, settings={"t": 1}), "is taken"),
        (lambda: run(CustomPolicy(lambda means: means[:2]), True), "each of 3 arms"),
        (lambda: run(CustomPolicy(probabilities=lambda counts: counts), True), "add up to 1"),
        (lambda: run(ucb, False), "wrap your own function"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
