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


def record_many(tally: Any, arms: np.ndarray, rewards: np.ndarray) -> None:
    """Add each reward to the arm at its position in ``arms``."""
    ends = np.bincount(arms).cumsum()[:-1]
    for arm, own in enumerate(np.split(rewards[arms.argsort(kind="stable")], ends)):
        if own.size:
            count, total, mean, squares = summary_of(own)
            lowest = own.min()
            ties = float(np.count_nonzero(own == lowest) - 1)
            record(tally, arm, count, total, mean, squares, lowest, ties)


def record_summary(tally: Any, arm: int, count: float, total: float, sum_squares: float) -> None:
    """Add rewards of which only a summary is known. They count as tied if they have no spread."""
    mean, ties = total / count, 0 if sum_squares else count - 1
    record(tally, arm, count, total, mean, sum_squares, mean - sum_squares**0.5, ties)


def fewest(counts: np.ndarray) -> float:
    """Return the least of ``counts``, in a fifth of the time that ``min()`` takes on a few."""
    return counts.item(counts.argmin())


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
