"""The conditional of each independent component, tabulated to a known accuracy.

The log density is taken as linear between knots, which are added wherever that is least true. A
table costs a few hundred evaluations of the model, however many draws it is then compared with.
"""

import numpy as np
from scipy import special

from bayesbandit.checks.steps.conditional import Conditional

_REACH = np.array([1, 2, 4, 16, 256, 1e4, 1e6, 1e9])
_PASSES, _FEWEST_NEW_KNOTS = 12, 32
# A component whose masses may be further off than this in all is not tested.
_LARGEST_ERROR = 0.02
# Draws nearer to zero than this come from a distribution that floats cannot resolve.
_UNDERFLOW = 1e-100


class Table:
    """Cells for each component, laid out around ``pilot``, a few rows of the step's draws.

    Attributes
    ----------
    knots
        The cells' edges, with a row for each component. A cell includes its left edge.
    masses, errors
        Each cell's probability, and an estimate from above of its error.
    heights
        The log of each cell's mean density.
    usable
        Which components are tabulated accurately.
    """

    def __init__(self, conditional: Conditional, pilot: np.ndarray) -> None:
        self._conditional, self._is_discrete = conditional, conditional.is_discrete[:, None]
        spaced = np.sort(pilot, axis=0)[np.linspace(0, len(pilot) - 1, 13).astype(int)].T
        low, centre, high = spaced[:, :1], spaced[:, 6:7], spaced[:, -1:]
        scale = np.where(high > low, (high - low) / 4, np.where(centre == 0, 1, abs(centre) / 100))
        reach = np.where(self._is_discrete, np.ceil(scale), scale) * _REACH

        # Cells are even in arcsinh(x / unit): a log scale, if the draws crowd towards zero.
        least, typical = np.quantile(np.abs(spaced), [0, 0.5], axis=1, keepdims=True)
        self._underflows = ((least < _UNDERFLOW) & ~self._is_discrete)[:, 0]
        self._unit = np.maximum(
            np.where(low * high > 0, least * (least / typical) ** 4, scale), 1e-120
        )
        self.knots = self._logs = np.empty((conditional.size, 0))
        # The mirror image is where a second mode most often lies.
        mirror = np.where(self._is_discrete, centre, -spaced[:, ::6])
        current = conditional.current[:, None]
        self.add(np.hstack([spaced, low - reach, high + reach, mirror, current]))

    def add(self, points: np.ndarray) -> None:
        """Make these points knots. They have a row for each component."""
        points = np.where(self._is_discrete, np.round(points), points)
        points = np.take_along_axis(points, _distinct(points), axis=1)
        knots = np.hstack([self.knots, points])
        logs = np.hstack([self._logs, self._conditional.log_density(points.T)[:, :-1].T])
        order = _distinct(knots)
        self.knots, self._logs = (np.take_along_axis(x, order, axis=1) for x in (knots, logs))
        self._integrate()

    def fill(self, low: np.ndarray, high: np.ndarray, most: int) -> None:
        """Make a knot of each whole number in a discrete component's range, or of ``most``.

        A probability mass function can be jagged, as a change point's is, and no error shows it.
        """
        is_discrete = self._is_discrete[:, 0]
        if is_discrete.any():
            high = np.where(is_discrete, high + 1, low)
            self.add(np.linspace(low, high, int(min((high - low).max() + 1, most)), axis=1))

    def refine(self, tolerance: float) -> None:
        """Add knots until the errors sum to under ``tolerance``, or stop shrinking."""
        for done in range(_PASSES):
            unmet = self.errors.sum(axis=1) > (tolerance if done < 6 else _LARGEST_ERROR / 4)
            if not (unmet & ~self._underflows).any():
                break
            count = max(_FEWEST_NEW_KNOTS, min(self.knots.shape[1] // 2, 100))
            evenly = np.tile((np.arange(count) + 0.5) / count, (len(self.knots), 1))
            cells, within = _locate(np.cbrt(self.errors) + 1e-30, evenly)
            self.add(self._values(np.arange(len(cells)), cells, within))

    def quantiles(self, components: int | slice, shares: np.ndarray) -> np.ndarray:
        """Return quantiles of one component, or of several with a row of ``shares`` for each."""
        chosen = np.atleast_1d(np.arange(len(self.knots))[components])
        cells, within = _locate(self.masses[chosen] + 1e-300, np.atleast_2d(shares))
        tilt = self._tilts[chosen[:, None], cells]
        values = self._values(chosen, cells, np.log1p(within * np.expm1(tilt)) / tilt)
        return np.where(self._is_discrete[chosen], np.floor(values), values).reshape(shares.shape)

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """Return the cell of each draw, with a row for each component."""
        inner = self.knots[:, 1:-1]
        return np.array([edges.searchsorted(x, "right") for edges, x in zip(inner, rows.T)])

    def _values(self, chosen: np.ndarray, cells: np.ndarray, within: np.ndarray) -> np.ndarray:
        left, right = (self._places[chosen[:, None], cells + i] for i in (0, 1))
        places = left + np.clip(within, 0, 1 - 1e-9) * (right - left)
        return np.where(self._is_discrete[chosen], places, self._unit[chosen] * np.sinh(places))

    def _integrate(self) -> None:
        discrete, knots, is_unknown = self._is_discrete, self.knots, np.isnan(self._logs)
        self._places = np.where(discrete, knots, np.arcsinh(knots / self._unit))
        logs = np.where(is_unknown, -np.inf, self._logs)
        logs = logs + np.where(discrete, 0, np.log(np.hypot(knots, self._unit)))
        logs = logs - np.nan_to_num(logs.max(axis=1, keepdims=True), neginf=0)
        left, right, widths = logs[:, :-1], logs[:, 1:], np.diff(self._places)
        tilts = np.clip(np.nan_to_num(right - left), -600, 600)
        self._tilts = np.where(np.abs(tilts) < 1e-9, 1e-9, tilts)

        # Between two whole numbers, only the others in between are interpolated.
        between, top = np.maximum(widths - discrete, 0), np.maximum(left, right)
        bound, rate = np.exp(top) * between, np.abs(right - left) / widths
        shares = special.exprel(-rate * between)
        if discrete.any():
            shares *= np.where(discrete, np.exp(-rate) / special.exprel(-rate), 1)
        inner = np.nan_to_num(bound * shares)
        masses = inner + np.exp(left) * (discrete & (widths > 0))

        slopes = (right - left) / widths
        before, after = _neighbours(slopes)
        bends = [
            np.abs(slopes - other) / (widths + beside)
            for other, beside in zip((before, after), _neighbours(widths))
        ]
        bend = np.fmax(*(np.where(np.isfinite(b), b, np.nan) for b in bends))
        errors = np.fmin(bound, inner * np.expm1(bend * widths**2 / 3))
        # The density may soar towards a boundary, or hide a peak between rising and falling cells.
        errors = np.where(
            np.isinf(left) | np.isinf(right), bound * np.where(discrete, 1, 20), errors
        )
        ceiling = np.minimum(left + before * widths, right - after * widths)
        hides_peak = (ceiling > top + 1) & np.isfinite(top)
        errors = np.where(hides_peak, np.exp(np.minimum(ceiling, 0)) * between, errors)

        total = masses.sum(axis=1, keepdims=True)
        self.masses, self.errors = (x / np.maximum(total, 1e-300) for x in (masses, errors))
        self.heights = np.log(np.nan_to_num(self.masses / widths))
        at_end = np.maximum(logs[:, 0], logs[:, -1])
        by_unknown = np.where(is_unknown[:, :-1] | is_unknown[:, 1:], top, -np.inf).max(axis=1)
        is_whole = (np.maximum(at_end, by_unknown) < -10) & (total[:, 0] > 0) & ~self._underflows
        self.usable = is_whole & (self.errors.sum(axis=1) < _LARGEST_ERROR)


def _distinct(points: np.ndarray) -> np.ndarray:
    """Return the indices that sort each row and drop repeats, padded with the last."""
    order = np.argsort(points, axis=1, kind="stable")
    is_new = np.diff(np.take_along_axis(points, order, axis=1), prepend=-np.inf) > 0
    places = np.maximum(is_new.cumsum(axis=1) - 1, 0)
    kept = np.repeat(order[:, -1:], places.max() + 1, axis=1)
    np.put_along_axis(kept, places, order, axis=1)
    return kept


def _neighbours(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edge = np.full((len(values), 1), np.nan)
    return np.hstack([edge, values[:, :-1]]), np.hstack([values[:, 1:], edge])


def _locate(weights: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cell in which each share of a row's total weight ends, and how far into it."""
    running = weights.cumsum(axis=1)
    targets = shares * running[:, -1:]
    cells = np.array([row[:-1].searchsorted(at) for row, at in zip(running, targets)])
    beyond = np.take_along_axis(running, cells, axis=1) - targets
    return cells, np.clip(1 - beyond / np.take_along_axis(weights, cells, axis=1), 0, 1)
