"""A confidence bound on a ratio of sums whose terms are skewed, as importance weights make them.

A normal interval fails when rewards are rare and weights heavy: the rows that would raise the
estimate are usually absent, and then the sample variance is too small as well. This bound follows
Clopper and Pearson's for a proportion, which adds one success to find the upper limit and one
failure to find the lower. It adds part of one extreme row, and takes a quantile of the Bayesian
bootstrap (Rubin, 1981) of the ratio, from a gamma law with the same first three cumulants.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

# One whole row gives Clopper and Pearson's interval, which is too wide. Half gives Jeffreys',
# whose coverage of a rare rate dips to 91%. This is about the least that stays above 93%.
ADDED_ROW = 0.7
_TAIL = 5
_BLOCK = 1 << 15  # rows whose temporaries stay in the processor's cache


@dataclass(frozen=True)
class Ratio:
    """Σ weights · values, over Σ weights if ``normalized`` and otherwise over the row count."""

    weights: np.ndarray
    values: np.ndarray
    normalized: bool = False

    @functools.cached_property
    def _sums(self) -> tuple[float, float]:
        size = self.weights.sum() if self.normalized else len(self.weights)
        return sum((w * x).sum() for w, x in self._blocks()), size

    @property
    def value(self) -> float:
        """The ratio itself."""
        return float(self._sums[0] / self._sums[1])

    def bound(self, level: float, term: float, size: float) -> float:
        """Return the ``level`` quantile, given one more row that adds ``term`` over ``size``."""
        total = self._sums[1] + ADDED_ROW * size
        centre = (self._sums[0] + ADDED_ROW * term) / total
        added = (term - centre * size) / total
        variance, third = ADDED_ROW * added**2, ADDED_ROW * added**3
        for w, x in self._blocks():
            influence = w * (x - centre) if self.normalized else w * x - centre
            influence *= 1 / total
            squares = influence * influence
            variance += squares.sum()
            third += np.einsum("i,i", squares, influence)
        sd = math.sqrt(variance)
        # Each row's bootstrap weight is exponential, whose third cumulant is 2.
        return float(
            centre + sd * _standard_quantile(level, 2 * third / sd**3) if sd**3 else centre
        )

    def _blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(self.weights), _BLOCK):
            yield self.weights[start : start + _BLOCK], self.values[start : start + _BLOCK]


def plausible_range(values: np.ndarray) -> np.ndarray:
    """Return the range seen, extended at each end by three times the span of its last five values.

    A heavy tail, as revenue has, reaches well past the largest value in a sample. A bounded scale,
    whose ends recur, is not extended.
    """
    ends: list[float] = []
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        # Once the ends are known roughly, few values lie beyond them.
        if ends:
            block = block[(block < ends[_TAIL - 1]) | (block > ends[-_TAIL])]
        block = np.sort(np.append(block, ends))
        ends = [*block[:_TAIL], *block[-_TAIL:]]
    half = len(ends) // 2
    outer, inner = np.array([ends[0], ends[-1]]), np.array(ends[half - 1 : half + 1])
    return outer + 3 * (outer - inner)


def _standard_quantile(level: float, skewness: float) -> float:
    """Return a quantile of the gamma law with mean 0, variance 1 and this skewness."""
    if abs(skewness) < 1e-4:
        return special.ndtri(level)
    shape = 4 / skewness**2
    return skewness / 2 * (special.gammaincinv(shape, level if skewness > 0 else 1 - level) - shape)
