"""A confidence bound on a ratio of sums whose terms are skewed, as importance weights make them.

A normal interval fails when rewards are rare and weights heavy: the rows that would raise the
estimate are usually absent, and then the sample variance is too small as well. This bound follows
Clopper and Pearson's for a proportion, which adds one success to find the upper limit and one
failure to find the lower. It adds part of one extreme row, and takes a quantile of the Bayesian
bootstrap (Rubin, 1981) of the ratio, from a gamma law with the same first three cumulants.
"""

import math

import numpy as np
from scipy import special

# One whole row gives Clopper and Pearson's interval, which is too wide. Half gives Jeffreys',
# whose coverage of a rare rate dips to 91%. This is about the least that stays above 93%.
ADDED_ROW = 0.7
_BLOCK = 1 << 15  # rows whose temporaries stay in the processor's cache


def ratio_bound(
    terms: np.ndarray, sizes: np.ndarray | None, extreme: tuple[float, float], level: float
) -> float:
    """Return the ``level`` quantile of Σ terms / Σ sizes, given one more (term, size).

    Where ``sizes`` is None each is 1, and the ratio is a mean.
    """
    term, size = extreme
    total = (len(terms) if sizes is None else sizes.sum()) + ADDED_ROW * size
    centre = (terms.sum() + ADDED_ROW * term) / total

    added = (term - centre * size) / total
    variance, third = ADDED_ROW * added**2, ADDED_ROW * added**3
    for start in range(0, len(terms), _BLOCK):
        block = slice(start, start + _BLOCK)
        influence = terms[block] - (centre if sizes is None else centre * sizes[block])
        influence *= 1 / total
        squares = influence * influence
        variance += squares.sum()
        third += np.einsum("i,i", squares, influence)
    sd = math.sqrt(variance)
    # Each row's bootstrap weight is exponential, whose third cumulant is 2.
    return float(centre + sd * _standard_quantile(level, 2 * third / sd**3) if sd**3 else centre)


def _standard_quantile(level: float, skewness: float) -> float:
    """Return a quantile of the gamma law with mean 0, variance 1 and this skewness."""
    if abs(skewness) < 1e-4:
        return special.ndtri(level)
    shape = 4 / skewness**2
    return skewness / 2 * (special.gammaincinv(shape, level if skewness > 0 else 1 - level) - shape)
