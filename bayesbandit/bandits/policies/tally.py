"""What every policy knows of the past: an array with a row a statistic and a column an arm.

The functions run as they are in the Agent and compiled in the simulator.
"""

from typing import Any

import numpy as np

from bayesbandit.posteriors.base import summary_of

# PULLS counts choices, and COUNT the rewards that have arrived. SUM_SQUARES is about the mean.
# TIES counts the rewards, after the first, that equal the LOWEST.
NAMES = ("pulls", "count", "total", "mean", "sum_squares", "lowest", "ties")
PULLS, COUNT, TOTAL, MEAN, SUM_SQUARES, LOWEST, TIES = range(len(NAMES))
EVERY_ARM = slice(None)


def record(
    tally: Any,
    arm: int,
    count: float,
    total: float,
    mean: float,
    sum_squares: float,
    lowest: float,
    ties: float,
) -> None:
    """Merge the summary of some rewards into an arm's, without cancellation."""
    before = tally[COUNT, arm]
    share, gap = count / (before + count), mean - tally[MEAN, arm]
    tally[COUNT, arm] = before + count
    tally[TOTAL, arm] += total
    tally[MEAN, arm] += share * gap
    tally[SUM_SQUARES, arm] += sum_squares + before * share * gap * gap
    if before == 0 or lowest < tally[LOWEST, arm]:
        tally[LOWEST, arm], tally[TIES, arm] = lowest, ties
    else:
        tally[TIES, arm] += (lowest == tally[LOWEST, arm]) * (ties + 1)


def summarize(rewards: np.ndarray) -> tuple[float, ...]:
    """Return what `record` takes, for one or more rewards."""
    lowest = rewards.min()
    return (*summary_of(rewards), lowest, np.count_nonzero(rewards == lowest) - 1)


def forget(tally: Any, discount: float, least: float) -> None:
    """Discount every arm's rewards, though never to a count below ``least``."""
    for arm in range(tally.shape[1]):
        count = tally[COUNT, arm]
        if count > least:
            tally[COUNT, arm] = max(discount * count, least)
            factor = tally[COUNT, arm] / count
            tally[TOTAL, arm] *= factor
            tally[SUM_SQUARES, arm] *= factor
            tally[TIES, arm] *= factor


def pooled_variance(tally: Any) -> float:
    """Return the variance of a reward from a tried arm picked at random, or 1 if that is 0."""
    arms, centre, squares = 0, 0.0, 0.0
    for arm in range(tally.shape[1]):
        if tally[COUNT, arm] > 0:
            arms += 1
            gap = tally[MEAN, arm] - centre
            centre += gap / arms
            squares += gap * (tally[MEAN, arm] - centre)
            squares += tally[SUM_SQUARES, arm] / tally[COUNT, arm]
    # While all rewards are equal, any scale gives the same chances.
    return squares / arms if squares > 0 else 1.0
