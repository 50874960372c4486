import numpy as np
import pytest

from bayesbandit import InputError
from bayesbandit.bandits import Agent, LinThompson, LinUCB
from bayesbandit.posteriors import LinearNormal, prob_best
from tests.bandits.catalogue import play

COEFFICIENTS = np.array([[1, 0], [-1, 0.5], [0, -1]])


def regret(policy, features=lambda x: x, reward=lambda y: y, steps=400):
    agent, rng, total = Agent(policy, range(3), random_seed=0), np.random.default_rng(0), 0
    for x in rng.standard_normal((steps, 2)):
        arm, means = agent.choose(features(x)), COEFFICIENTS @ x
        agent.update(arm, reward(rng.normal(means[arm], 0.5)), features(x))
        total += means.max() - means[arm]
    return total


def test_linucb_with_a_unit_prior_is_li_et_als():
    agent = Agent(LinUCB(0.7, prior=LinearNormal(2, precision=1, noise_sd=1)), ["a", "b"])
    x, y, context = np.array([[1, 2], [0, 1], [3, -1]]), np.array([1, 0, 2]), np.array([2, 1])
    agent.update_many(["a"] * 3, y, x)
    inverse = np.linalg.inv(np.eye(2) + x.T @ x)
    index = context @ inverse @ x.T @ y + 0.7 * np.sqrt(context @ inverse @ context)
    assert agent.scores(context) == pytest.approx({"a": index, "b": 0.7 * np.sqrt(5)})


@pytest.mark.parametrize("prior", [None, LinearNormal(2, precision=1, nu=3, var=2)], ids=repr)
def test_thompsons_chances_are_those_of_the_posteriors(prior):
    agent = Agent(LinThompson(prior), range(3), random_seed=0)
    play(agent, 30)
    chances = prob_best([posterior.at([1, 2]) for posterior in agent.posteriors().values()])
    assert list(agent.probabilities([1, 2]).values()) == pytest.approx(chances)


@pytest.mark.parametrize("policy", [LinThompson(), LinUCB()], ids=repr)
def test_the_defaults_need_no_scale(policy):
    plain = regret(policy)
    assert plain < 50  # choosing at random would lose about 390
    assert regret(policy, lambda x: x * [1e-6, 1e6] + [0, 1e8]) == pytest.approx(plain)
    assert regret(policy, reward=lambda y: 1e-6 * y) == pytest.approx(plain)
    assert regret(policy, reward=lambda y: 1e3 * y + 1e9) == pytest.approx(plain)


def test_a_unit_prior_does_need_one():
    policy = LinUCB(prior=LinearNormal(2, precision=1, noise_sd=1))
    assert regret(policy, reward=lambda y: 1e-6 * y) > 200


@pytest.mark.parametrize("policy", [LinThompson(), LinUCB()], ids=repr)
@pytest.mark.parametrize(
    "features",
    [
        lambda x: [*x, 1, 0],
        lambda x: [1e8 * x[0], 1e8 * x[0], x[1]],
        lambda x: [*x, x[0] > 0, x[0] <= 0],
        lambda x: [*x, x[0] > 2],
    ],
    ids=["constant", "repeated", "one-hot", "rare"],
)
def test_collinear_or_rare_features_lock_no_arm(policy, features):
    assert regret(policy, features) < 70


@pytest.mark.parametrize("policy", [LinThompson(), LinUCB()], ids=repr)
@pytest.mark.parametrize("constant", [0, 5])
def test_equal_rewards_leave_every_arm_in_play(policy, constant):
    agent, rng = Agent(policy, range(3), random_seed=0), np.random.default_rng(0)
    for x in rng.standard_normal((300, 2)):
        agent.update(agent.decide(x).arm, constant, x)
    assert min(agent.counts().values()) > 50


def test_an_arm_added_later_is_tried():
    agent = Agent(LinThompson(), ["a", "b"], random_seed=0)
    play(agent, 100)
    agent.add_arm("c")
    assert agent.probabilities([1, 1])["c"] > 0.2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LinUCB(-1), "alpha must be"),
        (lambda: LinThompson(LinearNormal(2, precision=1)), "partly proper"),
        (lambda: Agent(LinUCB(), ["a"]).choose(), "needs a context"),
        (lambda: Agent(LinUCB(), ["a"]).choose([1, np.inf]), "finite"),
        (lambda: Agent(LinThompson(LinearNormal(2)), ["a"]).choose([1]), "prior is for 2"),
        (lambda: Agent(LinUCB(), ["a"]).update_many(["a"] * 2, [1, 1], [[1]]), "1 contexts"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
