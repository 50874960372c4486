import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesbandit import InputError
from bayesbandit.bandits import analyze_experiment
from bayesbandit.posteriors import BetaBernoulli, GammaPoisson, NormalInverseChi2


def test_one_success_against_one_failure():
    experiment = analyze_experiment(["b", "a"], [0, 1])
    assert experiment.posteriors == {"a": BetaBernoulli(2, 1), "b": BetaBernoulli(1, 2)}
    assert experiment.prob_best == pytest.approx([5 / 6, 1 / 6], abs=1e-6)
    assert experiment.expected_loss == pytest.approx([1 / 30, 11 / 30], abs=1e-6)
    assert experiment.allocation(10) == {"a": 8, "b": 2}
    assert list(experiment.to_frame().index) == ["a", "b"]


def test_rows_of_successes_and_trials_add_up():
    experiment = analyze_experiment([7, 9, 7], [2, 0, 3], trials=[4, 0, 6])
    assert experiment.posteriors == {7: BetaBernoulli(6, 6), 9: BetaBernoulli()}
    counts = analyze_experiment([7], [12], trials=[4], prior=GammaPoisson(1, 1))
    assert counts.posteriors[7] == GammaPoisson(13, 5)


@given(st.integers(0, 999), st.sampled_from([0, 1e9]), st.integers(1, 10**6))
def test_posteriors_are_those_of_each_arms_own_rewards(seed, shift, batch):
    rng = np.random.default_rng(seed)
    arms, rewards = rng.permutation(np.arange(60) % 3), rng.normal(shift, 1, 60)
    experiment = analyze_experiment(arms, rewards)
    for arm, posterior in experiment.posteriors.items():
        alone = NormalInverseChi2().update(rewards[arms == arm])
        assert posterior.parameters == pytest.approx(alone.parameters, rel=1e-12)
    assert sum(experiment.allocation(batch).values()) == batch


def test_an_arm_with_no_spread_borrows_the_pooled_variance():
    experiment = analyze_experiment(["a"] * 5 + ["b"] * 5, [0, 0, 0, 0, 0, 0, 0, 9.5, 0, 20])
    assert experiment.posteriors["a"].is_proper
    assert "'a'" in experiment.notes[0]


def test_a_lead_that_rests_on_the_prior_is_pointed_out():
    assert "'new'" in analyze_experiment(["old", "new"], [50, 0], trials=[10**4, 20]).notes[0]
    assert not analyze_experiment(["old", "new"], [50, 9], trials=[10**4, 900]).notes


@pytest.mark.parametrize(
    ("arms", "rewards", "options", "message"),
    [
        (["a", None], [1, 0], {}, "row 1"),
        (["a", "b"], [1], {}, "each of the 2 rows"),
        (["a", "b"], [1, 2], {"prior": BetaBernoulli()}, "reward 2 at position 1"),
        (["a", "a"], [0, 5], {"trials": [9, 4]}, "rewards at row 1"),
        (["a", "b"], [30, 50], {}, "give its trials too"),
        (["a"], [0.5], {"prior": NormalInverseChi2()}, "arm 'a'.*improper"),
        ([], [], {}, "no rows"),
    ],
)
def test_bad_input(arms, rewards, options, message):
    with pytest.raises(InputError, match=message):
        analyze_experiment(arms, rewards, **options)
