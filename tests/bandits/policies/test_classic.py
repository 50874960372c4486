from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

from bayesbandit import InputError
from bayesbandit.bandits import KLUCB, UCB, UCB1, Agent, EpsilonGreedy, Softmax, hoeffding_bound
from bayesbandit.bandits.policies.classic import bernoulli_kl_bound
from tests.bandits.catalogue import EVERY_POLICY, play


def agent_after(policy, **rewards):
    agent = Agent(policy, list(rewards))
    for arm, own in rewards.items():
        agent.update_many([arm] * len(own), own)
    return agent


@pytest.mark.parametrize("policy", EVERY_POLICY, ids=repr)
def test_each_fresh_arm_is_as_likely_to_be_first(policy):
    assert list(Agent(policy, range(5)).probabilities([1, 2]).values()) == pytest.approx([0.2] * 5)
    firsts = [Agent(policy, range(5), random_seed=seed).choose([1, 2]) for seed in range(200)]
    assert stats.chisquare(np.bincount(firsts, minlength=5)).pvalue > 1e-4


@pytest.mark.parametrize("policy", EVERY_POLICY, ids=repr)
def test_choices_have_the_stated_chances(policy):
    agent, among = Agent(policy, range(4), random_seed=0), [0, 2, 3]
    play(agent, 24)
    chances = np.array(list(agent.probabilities([1, 2], among=among).values()))
    assert (chances.sum(), chances[1]) == pytest.approx((1, 0))
    seen = Counter(agent.choose([1, 2], among=among) for _ in range(1000))
    for arm, chance in enumerate(chances):
        assert stats.binomtest(seen[arm], 1000, chance).pvalue > 1e-4
    likeliest = chances.argmax()
    assert stats.binomtest(seen[likeliest], 1000, chances[likeliest] - 0.12).pvalue < 1e-4


@pytest.mark.parametrize("top", [1000, -1000])
def test_softmax_does_not_overflow(top):
    chances = agent_after(Softmax(1), a=[top], b=[top - 1]).probabilities()
    assert chances == pytest.approx({"a": 0.7311, "b": 0.2689}, abs=1e-4)
    assert agent_after(Softmax(1e-6), a=[top], b=[top - 1]).probabilities() == {"a": 1, "b": 0}


@pytest.mark.parametrize("policy", [UCB1(), UCB(lambda t: t**-4.0)])
def test_ucb1_counts_every_reward_of_a_batch(policy):
    scores = agent_after(policy, a=[0], b=[1] * 101).scores()
    assert scores == pytest.approx({"a": 3.041, "b": 1.303}, abs=5e-4)


def test_ucb_is_the_mean_plus_the_hoeffding_bound():
    bound = 10 * np.sqrt(np.log(20) / 4)
    assert hoeffding_bound(2, 0.05, scale=10) == pytest.approx(bound)
    assert agent_after(UCB(0.05, scale=10), a=[2, 6]).scores()["a"] == pytest.approx(4 + bound)


@pytest.mark.parametrize("policy", [UCB1(), UCB(), KLUCB()])
@pytest.mark.parametrize("seed", range(5))
def test_fresh_arms_take_turns_before_any_reward(policy, seed):
    agent = Agent(policy, ["a", "b", "c"], random_seed=seed)
    assert {agent.choose() for _ in range(3)} == {"a", "b", "c"}


def test_epsilon_greedy_follows_its_schedule_and_shares_ties():
    agent = agent_after(EpsilonGreedy(lambda t: 1.2 / (t + 1)), a=[1], b=[0], c=[1])
    assert agent.probabilities() == pytest.approx({"a": 0.45, "b": 0.1, "c": 0.45})


def test_untried_arms_rank_first_unless_given_a_mean():
    assert agent_after(EpsilonGreedy(0), a=[5], b=[]).choose() == "b"
    assert agent_after(EpsilonGreedy(0, initial=0), a=[5], b=[]).choose() == "a"


@given(st.floats(0, 0.999), st.floats(1e-7, 10))
def test_the_kl_bound_solves_its_equation(p, divergence):
    def excess(q):
        return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q) - divergence

    root = optimize.bisect(excess, p, 1, xtol=1e-14)
    assert bernoulli_kl_bound(p, divergence) == pytest.approx(root, abs=1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: EpsilonGreedy(1.5), "epsilon must be"),
        (lambda: Softmax(0), "temperature must be"),
        (lambda: UCB(0), "delta must be"),
        (lambda: UCB1(scale=-1), "scale must be"),
        (lambda: KLUCB(reward_range=(1, 0)), "high end"),
        (lambda: hoeffding_bound(0, 0.1), "n must be positive"),
        (lambda: agent_after(KLUCB(), a=[2]), "reward_range"),
        (lambda: agent_after(EpsilonGreedy(lambda t: t), a=[1, 1]).choose(), "at t = 2"),
        (lambda: EpsilonGreedy(lambda t: 1 / (t - 1)), "ZeroDivisionError"),
        (lambda: Agent(UCB1, ["a"]), r"call it: UCB1\(\)"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
