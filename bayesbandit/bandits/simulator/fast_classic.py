"""Kernels for the policies that use counts and means: each redoes only what a reward changed."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesbandit.bandits.policies.base import State
from bayesbandit.bandits.policies.classic import boltzmann_weight, hoeffding_radius, kl_index
from bayesbandit.bandits.policies.tally import COUNT, TOTAL
from bayesbandit.bandits.simulator.kernel import Kernel, highest, pack, weighted


def _greedy_choose(rng: Any, args: Any, tally: Any, levels: Any, t: int, context: Any) -> int:
    means, lead = args  # lead: the leading arm, and a bound on every other arm's mean
    u = rng.random()
    if u < levels[t]:
        return min(int(u / levels[t] * len(means)), len(means) - 1)
    leader = int(lead[0])
    if not means[leader] > lead[1]:
        leader, others = highest(rng, means), -np.inf
        for k in range(len(means)):
            others = means[k] if k != leader and means[k] > others else others
        lead[0], lead[1] = leader, others
    return leader


def _greedy_learn(args: Any, tally: Any, arm: int, reward: float, t: int, context: Any) -> None:
    means, lead = args
    means[arm] = tally[TOTAL, arm] / tally[COUNT, arm]
    if arm != lead[0] and means[arm] > lead[1]:
        lead[1] = means[arm]


def epsilon_greedy(policy: Any, state: State) -> Kernel:
    """Look at the other arms only when the leader may have lost its lead."""
    memory, (tally, *args) = pack(state.tally, policy.scores(None, state, None), [0, np.inf])
    return Kernel(_greedy_choose, _greedy_learn, tuple(args), tally, memory)


def _softmax_choose(rng: Any, args: Any, tally: Any, levels: Any, t: int, context: Any) -> int:
    means, weights, basis = args  # basis: the reference and the temperature of the weights
    best = means[0]
    for k in range(len(means)):
        best = means[k] if means[k] > best else best
    if levels[t] != basis[1] or abs(best - basis[0]) > 30 * basis[1]:
        basis[0], basis[1] = best, levels[t]
        for k in range(len(means)):
            weights[k] = boltzmann_weight(means[k], basis[0], basis[1])
    return weighted(rng, weights)


def _softmax_learn(args: Any, tally: Any, arm: int, reward: float, t: int, context: Any) -> None:
    means, weights, basis = args
    means[arm] = tally[TOTAL, arm] / tally[COUNT, arm]
    weights[arm] = boltzmann_weight(means[arm], basis[0], basis[1])


def softmax(policy: Any, state: State) -> Kernel:
    """Keep the weights for as long as the temperature stays and none can overflow."""
    zeros = state.tally[COUNT]
    memory, (tally, *args) = pack(state.tally, zeros, zeros, [0, -1])
    return Kernel(_softmax_choose, _softmax_learn, tuple(args), tally, memory)


def _ucb_choose(rng: Any, args: Any, tally: Any, levels: Any, t: int, context: Any) -> int:
    _, means, radii, bounds = args
    root = math.sqrt(levels[t])
    for k in range(len(means)):
        bounds[k] = means[k] + root * radii[k]
    return highest(rng, bounds)


def _ucb_learn(args: Any, tally: Any, arm: int, reward: float, t: int, context: Any) -> None:
    scale, means, radii, _ = args
    means[arm] = tally[TOTAL, arm] / tally[COUNT, arm]
    radii[arm] = hoeffding_radius(tally[COUNT, arm], 1.0, scale)


def ucb(policy: Any, state: State) -> Kernel:
    """Keep each arm's radius at ln(1 / delta) = 1, and scale them all by one square root."""
    memory, (tally, *arrays) = pack(state.tally, *[state.tally[COUNT]] * 3)
    return Kernel(_ucb_choose, _ucb_learn, (float(policy.scale), *arrays), tally, memory)


# The rows of the brackets. AT is the t of the LOW bound; UNTIL the t up to which HIGH holds.
LOW, AT, HIGH, UNTIL = range(4)


def new_brackets(arms: int) -> np.ndarray:
    """Return brackets that know nothing."""
    return np.zeros((4, arms))


def reopen(brackets: np.ndarray, arm: int, rose: bool) -> None:
    """Note that an arm's index has changed. If it cannot have fallen, its low bound stands."""
    brackets[UNTIL, arm] = 0
    brackets[AT, arm] = -1 if rose and brackets[AT, arm] else 0


@functools.cache
def lazy_chooser(index: Callable[..., float]) -> Callable[..., int]:
    """Return ``choose`` for a costly ``index(settings, tally, arm, level)`` that grows with t.

    An arm's past index bounds its present one from below, and its index a little way ahead bounds
    it from above. An index is computed only where these brackets leave the winner in doubt.
    """

    def choose(rng: Any, args: Any, tally: Any, levels: Any, t: int, context: Any) -> int:
        settings, brackets = args
        arms, leader = tally.shape[1], 0
        for k in range(arms):
            if brackets[AT, k] == 0:
                brackets[LOW, k], brackets[AT, k] = index(settings, tally, k, levels[t]), t
            if brackets[LOW, k] > brackets[LOW, leader]:
                leader = k
        contested = False
        for k in range(arms):
            if k != leader and brackets[UNTIL, k] < t:
                until = min(t + t // 16 + 2, len(levels) - 1)
                brackets[HIGH, k] = index(settings, tally, k, levels[until])
                brackets[UNTIL, k] = until
            contested |= k != leader and brackets[HIGH, k] >= brackets[LOW, leader]
        if not contested:
            return leader
        best = -np.inf
        for turn in range(-1, arms):
            k = leader if turn < 0 else turn
            if turn < 0 or (k != leader and brackets[HIGH, k] >= best):
                if brackets[AT, k] != t:
                    brackets[LOW, k], brackets[AT, k] = index(settings, tally, k, levels[t]), t
                best = max(best, brackets[LOW, k])
        return highest(rng, brackets[LOW])

    return choose


def _kl_learn(args: Any, tally: Any, arm: int, reward: float, t: int, context: Any) -> None:
    limits, brackets = args
    reopen(brackets, arm, reward >= limits[1])


def kl_ucb(policy: Any, state: State) -> Kernel:
    """Bracket the indices."""
    memory, (tally, brackets) = pack(state.tally, new_brackets(state.tally.shape[1]))
    return Kernel(lazy_chooser(kl_index), _kl_learn, (policy.reward_range, brackets), tally, memory)
