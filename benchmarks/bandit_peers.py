"""Other libraries' policies, and loops written by hand, for the bandit benchmarks.

Each library's policy becomes ``step(pay, context)``, which makes one decision, learns
``pay(arm)`` and returns the arm. A library that is not installed is left out.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from scipy import special

Step = Callable[[Callable[[int], float], Any], int]


def stepper(choose: Callable[[Any], Any], learn: Callable[[int, float, Any], Any]) -> Step:
    def step(pay: Callable[[int], float], context: Any) -> int:
        arm = int(choose(context))
        learn(arm, pay(arm), context)
        return arm

    return step


def _river(name: str, arms: list[int]) -> Step:
    from river import bandit, proba

    policy = {
        "epsilon-greedy": lambda: bandit.EpsilonGreedy(0.1, seed=0),
        "UCB1": lambda: bandit.UCB(delta=1, seed=0),
        "Bayes-UCB": lambda: bandit.BayesUCB(seed=0),
        "Thompson": lambda: bandit.ThompsonSampling(proba.Beta(), seed=0),
        "Thompson, Gaussian": lambda: bandit.ThompsonSampling(proba.Gaussian(), 4, seed=0),
    }[name]()
    return stepper(lambda _: policy.pull(arms), lambda arm, reward, _: policy.update(arm, reward))


def _mabwiser(name: str, arms: list[int], features: int = 0) -> Step:
    from mabwiser.mab import MAB, LearningPolicy

    policy = {
        "epsilon-greedy": LearningPolicy.EpsilonGreedy(0.1),
        "softmax": LearningPolicy.Softmax(0.1),
        "UCB1": LearningPolicy.UCB1(1),
        "Thompson": LearningPolicy.ThompsonSampling(),
        "LinUCB": LearningPolicy.LinUCB(1.0),
        "LinThompson": LearningPolicy.LinTS(1.0),
    }[name]
    model = MAB(arms, policy, seed=0)
    model.fit(arms, [0] * len(arms), np.zeros((len(arms), features)) if features else None)
    if not features:
        return stepper(lambda _: model.predict(), lambda a, y, _: model.partial_fit([a], [y]))
    return stepper(
        lambda x: model.predict(x[None]), lambda a, y, x: model.partial_fit([a], [y], x[None])
    )


def _bayesianbandits(name: str, arms: list[int]) -> Step:
    import bayesianbandits as peer

    choose = {
        "Thompson, Gaussian": peer.ThompsonSampling,
        "Bayes-UCB, Gaussian": peer.UpperConfidenceBound,
    }[name]()
    learner = peer.NormalInverseGammaRegressor
    agent = peer.Agent([peer.Arm(arm, learner=learner()) for arm in arms], choose, random_seed=0)
    return stepper(lambda _: agent.pull()[0], lambda _, y, __: agent.update(np.array([y])))


def _contextualbandits(name: str, arms: list[int], features: int) -> Step:
    from contextualbandits import online

    # LinTS's default, which samples coefficients, does no better than chance on these arms.
    policy, settings = {
        "LinUCB": (online.LinUCB, {}),
        "LinThompson": (online.LinTS, {"sample_from": "ci"}),
    }[name]
    model = policy(len(arms), random_state=1, **settings)
    return stepper(
        lambda x: model.predict(x[None])[0],
        lambda a, y, x: model.partial_fit(x[None], np.array([a]), np.array([y])),
    )


def libraries(name: str, arms: int, features: int = 0) -> dict[str, Step]:
    """Return a fresh policy from each installed library that has this one."""
    makers: dict[str, Any] = {"river": _river, "bayesianbandits": _bayesianbandits}
    if features:
        makers = {"contextualbandits": _contextualbandits}
    found = {}
    for library, make in (makers | {"MABWiser": _mabwiser}).items():
        with suppress(ImportError, KeyError):
            found[library] = make(name, list(range(arms)), *[features] * bool(features))
    return found


# The loops play Bernoulli arms and return only the mean final regret: no curves, no checks, and
# ties go to the first arm.


@numba.njit(error_model="numpy")
def thompson_loop(rng, means, horizon, runs):
    regret, top = 0.0, means.max()
    for _ in range(runs):
        alpha, beta = np.ones(len(means)), np.ones(len(means))
        for _ in range(horizon):
            arm, best = 0, -1.0
            for k in range(len(means)):
                draw = rng.beta(alpha[k], beta[k])
                if draw > best:
                    arm, best = k, draw
            reward = rng.random() < means[arm]
            alpha[arm] += reward
            beta[arm] += 1 - reward
            regret += top - means[arm]
    return regret / runs


@numba.njit(error_model="numpy", fastmath=True)
def ucb1_loop(rng, means, horizon, runs):
    regret, top, arms = 0.0, means.max(), len(means)
    roots = np.sqrt(2 * np.log(np.arange(1, horizon + 1)))
    for _ in range(runs):
        counts, totals = np.zeros(arms), np.zeros(arms)
        estimates, radii = np.zeros(arms), np.zeros(arms)
        for step in range(horizon):
            arm, best = step, -1.0
            if step >= arms:
                for k in range(arms):
                    bound = estimates[k] + roots[step - 1] * radii[k]
                    if bound > best:
                        arm, best = k, bound
            counts[arm] += 1
            totals[arm] += rng.random() < means[arm]
            estimates[arm], radii[arm] = totals[arm] / counts[arm], 1 / math.sqrt(counts[arm])
            regret += top - means[arm]
    return regret / runs


@numba.njit(error_model="numpy", fastmath=True)
def epsilon_greedy_loop(rng, means, horizon, runs):
    regret, top, arms = 0.0, means.max(), len(means)
    for _ in range(runs):
        counts, totals, estimates = np.zeros(arms), np.zeros(arms), np.full(arms, 2.0)
        for _ in range(horizon):
            u, best = rng.random(), -1.0
            arm = int(u * 10 * arms)
            if u >= 0.1:
                for k in range(arms):
                    if estimates[k] > best:
                        arm, best = k, estimates[k]
            counts[arm] += 1
            totals[arm] += rng.random() < means[arm]
            estimates[arm] = totals[arm] / counts[arm]
            regret += top - means[arm]
    return regret / runs


def bayes_ucb_numpy(rng, means, horizon, runs):
    """Vectorised over the runs and the arms."""
    alpha, beta = np.ones((2, runs, len(means)))
    regret, rows = 0.0, np.arange(runs)
    for step in range(horizon):
        arm = special.betaincinv(alpha, beta, 1 - 1 / max(step, 1)).argmax(axis=1)
        reward = rng.random(runs) < means[arm]
        alpha[rows, arm] += reward
        beta[rows, arm] += ~reward
        regret += means.max() - means[arm].mean()
    return regret
