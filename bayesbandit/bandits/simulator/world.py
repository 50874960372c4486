"""The luck of some runs, drawn in advance, and how it becomes rewards."""

import math
from typing import NamedTuple

import numpy as np

from bayesbandit.posteriors import special

BERNOULLI, GAUSSIAN, POISSON, EXPONENTIAL = range(4)


class World(NamedTuple):
    """All that is random about the arms in some runs, drawn before any policy plays.

    Attributes
    ----------
    means, phase
        The true means by (run, phase, arm), and the phase of each step.
    noise, stretch
        By (run, variate). Each arm has its own stretch, which serves its first ``stretch`` pulls
        whenever they come. Later pulls take the step's variate from what follows those stretches.
    contexts
        By (run, step, feature).
    """

    kind: int
    means: np.ndarray
    phase: np.ndarray
    sds: np.ndarray
    noise: np.ndarray
    stretch: int
    contexts: np.ndarray


def reward_of(world: World, run: int, step: int, arm: int, earlier_pulls: int) -> float:
    """Return the reward for a pull. No variate serves twice, so rewards are independent."""
    own, shared = arm * world.stretch + earlier_pulls, len(world.sds) * world.stretch + step
    noise = world.noise[run, own if earlier_pulls < world.stretch else shared]
    mean = world.means[run, world.phase[step], arm]
    if world.kind == BERNOULLI:
        return 1.0 if noise < mean else 0.0
    if world.kind == GAUSSIAN:
        return mean + world.sds[arm] * noise
    if world.kind == EXPONENTIAL:
        return mean * noise
    return poisson_quantile(mean, noise)


def poisson_quantile(mean: float, q: float) -> float:
    """Return the least count whose cumulative probability exceeds ``q``."""
    count, mass = 0.0, math.exp(-mean)
    below = mass
    if mean > 100:  # start near the answer, and step down if that is past it
        # For huge means, gammaincc loses its accuracy further out than 4 sds.
        count = np.floor(mean + math.sqrt(mean) * min(special.ndtri(q), 4.0))
        count = max(count, 0.0)
        mass = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1))
        below = special.gammaincc(count + 1, mean)
        while count > 0 and below - mass > q:
            below, mass, count = below - mass, mass * count / mean, count - 1
    while below <= q and mass > 0:
        count += 1
        mass *= mean / count
        below += mass
    return count
