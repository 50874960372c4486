"""A regression for each arm, with a prior that may be borrowed from all arms' data.

The functions run as they are in the Agent and compiled in the simulator.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesbandit.bandits.policies.tally import COUNT, MEAN
from bayesbandit.posteriors.linear import absorb, predict

# The borrowed prior is worth this many rewards.
PRIOR_WEIGHT = 2.0


class Regressions(NamedTuple):
    """The arms' regressions, as the factors of `LinearNormal`, and room to work.

    Attributes
    ----------
    posteriors, own
        Each arm's factor with its prior, and, if the prior is borrowed, without.
    noise_sd
        The noise's standard deviation, or 0 if it is unknown.
    """

    posteriors: np.ndarray
    own: np.ndarray
    borrows: bool
    noise_sd: float
    nu: float
    row: np.ndarray
    square: np.ndarray
    beliefs: np.ndarray


def rewards_held(tally: Any) -> int:
    """Return the number of rewards that the present arms have had."""
    total = 0.0
    for arm in range(tally.shape[1]):
        total += tally[COUNT, arm]
    return int(total)


def set_row(row: np.ndarray, context: np.ndarray, reward: float) -> None:
    """Write [context, 1 if there is an intercept, reward] into a one-row matrix."""
    row[0, -2], row[0, -1] = 1.0, reward
    copy_into(row[0], context, 1.0)


def copy_into(target: np.ndarray, source: np.ndarray, factor: float) -> None:
    """Overwrite the start of one contiguous array with a multiple of another."""
    target[: len(source)] = factor * source


def borrow_prior(model: Regressions, held: int) -> None:
    """Restart every arm from a prior that is all arms' data, weighted down to two rewards.

    That prior has the data's own location and scale, in every feature and in the rewards.
    """
    prior = model.square
    copy_into(prior, model.own[0], 1.0)
    for arm in range(1, len(model.own)):
        absorb(prior, model.own[arm])
    for j in range(len(prior) - 1):
        # A direction that no context has taken yet is left all but flat.
        largest = 1e-90
        for i in range(j + 1):
            largest = max(largest, abs(prior[i, j]))
        if abs(prior[j, j]) < 1e-10 * largest:
            copy_into(model.row, model.row, 0.0)
            model.row[0, j] = 1e-10 * largest
            absorb(prior, model.row)
    for arm in range(len(model.own)):
        copy_into(model.posteriors[arm], prior, math.sqrt(PRIOR_WEIGHT / held))
        absorb(model.posteriors[arm], model.own[arm])


def learn(model: Regressions, tally: Any, arm: int, reward: float, context: np.ndarray) -> None:
    """Add a reward to its arm's regression, and now and then borrow the prior anew."""
    set_row(model.row, context, reward)
    absorb(model.posteriors[arm], model.row)
    if model.borrows:
        absorb(model.own[arm], model.row)
        held, first = rewards_held(tally), len(model.square)
        odd_part = held // (held & -held)  # below 8 about four times in each doubling
        if held == first or (held > first and odd_part < 8):
            borrow_prior(model, held)


def pooled_noise_sd(model: Regressions, tally: Any, held: int) -> float:
    """Return the noise's standard deviation, estimated from all arms' residuals.

    It is kept above the rounding error, which would otherwise rank arms whose rewards are equal.
    """
    squares, size = 0.0, 0.0
    for arm in range(len(model.posteriors)):
        squares += model.posteriors[arm, -1, -1] ** 2
        size += abs(tally[MEAN, arm])
    arms = len(model.posteriors)
    return max(math.sqrt(squares / (held + PRIOR_WEIGHT * arms)), 1e-12 * size / arms)


def believe(model: Regressions, tally: Any, context: np.ndarray) -> None:
    """Write the location, scale and degrees of freedom of each arm's expected reward."""
    out, held, noise_sd = model.beliefs, rewards_held(tally), model.noise_sd
    if model.borrows and held < len(model.square):  # too soon to borrow: all arms tie
        copy_into(out, out, 0.0)
        return
    set_row(model.row, context, 0.0)
    predict(model.posteriors, model.row[0], out)
    if model.borrows and not noise_sd:
        noise_sd = pooled_noise_sd(model, tally, held)
    for arm in range(len(model.posteriors)):
        sd = noise_sd
        if not (noise_sd or model.borrows):
            out[2, arm] = nu = model.nu + tally[COUNT, arm]
            sd = abs(model.posteriors[arm, -1, -1]) / math.sqrt(nu)
        out[1, arm] = sd * math.sqrt(min(out[1, arm], 1e300))
