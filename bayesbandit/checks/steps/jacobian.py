"""The change-of-variables test, which has no Monte Carlo error.

Given quantiles in place of random draws, a step is a smooth map x = f(z) of standard normal
variates. If f is one-to-one, the step's density at x is φ(z) / |det f′(z)|. So the step is right
exactly when the log ratio of the model's density to its own,

    log p(f(z)) + log |det f′(z)| + |z|² / 2,

is the same for every z. Whether f reaches the whole support is left to the statistical tests.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbandit.checks.steps.conditional import Conditional
from bayesbandit.checks.steps.independence import sole_causes
from bayesbandit.checks.steps.quantiles import QuantileGenerator
from bayesbandit.gibbs.steps import StepError

# A smaller range of the log ratio changes no probability by more than this share of itself.
TOLERANCE = 1e-6
_SCORES = np.array([-3.0, -1.6, -0.5, 0.3, 1.2, 2.9])
# A dense Jacobian takes two calls of the step for each component.
_LARGEST_BLOCK = 200
# The tolerance is this multiple of what rounding is seen to do. Above the limit it says nothing.
_MARGIN, _NOISE_LIMIT = 10, 0.1


class NotSmoothError(Exception):
    """The step is not a one-to-one smooth map of as many variates as it has components."""


@dataclass(frozen=True)
class Identity:
    """The range of the log ratio, and the most that rounding can explain.

    ``component`` is the worst one, where they are independent.
    """

    spread: float
    tolerance: float
    component: int | None
    step_map: "StepMap"

    @property
    def holds(self) -> bool:
        return self.spread <= self.tolerance


class StepMap:
    """A step as a function of z."""

    def __init__(self, conditional: Conditional, rng: np.random.Generator) -> None:
        self.conditional, self.size = conditional, len(conditional.free)
        self._z = np.zeros(self.size)
        self._stand_in = QuantileGenerator(self._supply, np.random.SFC64(0))
        low, high = self(self._z - 0.4), self(self._z + 0.6)
        # A step may read its own variable only to fill it in place.
        forgets = np.array_equal(low, self(np.full(self.size, -0.4), conditional.values(high)))
        if not (forgets and self._stand_in.is_smooth and np.any(low != high)):
            raise NotSmoothError
        self._variates = self._pairing(rng) if self.size == conditional.size else None
        self._is_affine = self._variates is None and self._looks_affine(rng)
        if self._variates is None and not self._is_affine and self.size > _LARGEST_BLOCK:
            raise NotSmoothError
        self.is_by_component = self._variates is not None and conditional.confirm_separable(
            np.array([low, high, conditional.current])
        )
        self.calls_per_point = 3 if self._variates is not None or self._is_affine else 2 * self.size
        # The width that balances rounding against curvature in a central difference.
        coarseness = np.finfo(float).eps * np.median(
            (np.abs(high) / np.abs(high - low))[low != high]
        )
        self._width = float(np.clip(np.cbrt(coarseness), 1e-4, 0.02))

    def __call__(self, z: np.ndarray, values: Mapping[str, Any] | None = None) -> np.ndarray:
        self._z, self._stand_in.used = z, 0
        row = self.conditional.apply(self._stand_in, values or self.conditional.state.values)
        if self._stand_in.used != self.size:
            raise NotSmoothError
        return row

    def _supply(self, used: int, count: int) -> np.ndarray:
        if used + count > self.size:
            raise NotSmoothError
        return self._z[used : used + count]

    def _pairing(self, rng: np.random.Generator) -> np.ndarray | None:
        """Return the variate behind each component, if each has one to itself."""
        if self.size == 1:
            return np.zeros(1, int)
        z = rng.uniform(-1, 0, self.size)
        base = self(z)
        causes = sole_causes(lambda chosen: self(z + chosen) != base, self.size)
        is_paired = causes is not None and np.array_equal(np.sort(causes), np.arange(self.size))
        return causes if is_paired else None

    def _looks_affine(self, rng: np.random.Generator) -> bool:
        """Tell whether the step is Gaussian, in which case its determinant is a constant."""
        centre = self(np.zeros(self.size))
        for one, other in rng.uniform(-2.5, 2.5, (2, 2, self.size)):
            first, second, both = (self(z) - centre for z in (one, other, one + other))
            rounding = 1e-10 * np.abs(first).max() + 1e-13 * np.abs(centre)
            own_scale = 1e-6 * (np.abs(first) + np.abs(second)) + 1e-13 * np.abs(centre)
            if (np.abs(first + second - both) > np.minimum(rounding, own_scale)).any():
                return False
        return True

    def slopes(
        self,
        z: np.ndarray,
        values: Mapping[str, Any] | None = None,
        stretch: float = 1,
        whole: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sign and log of the Jacobian's determinant, by component if it is diagonal.

        A constant determinant is left out, unless the ``whole`` is wanted.
        """
        width = self._width * stretch
        if self._variates is not None:
            slopes = (self(z + width, values) - self(z - width, values)) / (2 * width)
            return np.sign(slopes), np.log(np.abs(slopes))
        if self._is_affine and not whole:
            return np.ones(1), np.zeros(1)
        columns = [self(z + h, values) - self(z - h, values) for h in width * np.eye(self.size)]
        sign, log = np.linalg.slogdet(np.array(columns)[:, self.conditional.free] / (2 * width))
        return np.array([sign]), np.array([log])

    def reach(self) -> np.ndarray | None:
        """Return the least and the most that each component can be, if they are independent."""
        if not self.is_by_component:
            return None
        try:
            return np.sort([self(np.full(self.size, z)) for z in (-6.0, 6.0)], axis=0)
        except (NotSmoothError, StepError):
            return None

    def folds(self, points: np.ndarray) -> bool:
        """Tell whether the map turns back on itself, as abs(z) does, here or further out."""
        reach = [np.full(self.size, z) for z in (-7.0, -5.0, -1.0, 1.0, 5.0, 7.0)]
        signs = []
        for z in [*points, *reach]:
            with contextlib.suppress(NotSmoothError, StepError):
                signs.append(self.slopes(z)[0])
        return bool(((np.array(signs) > 0).any(axis=0) & (np.array(signs) < 0).any(axis=0)).any())

    def log_ratios(
        self, points: np.ndarray, nudge: "_Nudge | None" = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows drawn at ``points``, and the log ratio there, NaN where it overflows."""
        values, stretch = (nudge.values, nudge.stretch) if nudge else (None, 1)
        rows = np.array([self(z, values) for z in points])
        logs = np.array([self.slopes(z, values, stretch)[1] for z in points])
        density = self.conditional.log_density(rows * nudge.factors if nudge else rows)
        if self.is_by_component:
            ratios = density[:, :-1] + logs + points[:, self._variates] ** 2 / 2
        else:
            ratios = (density.sum(axis=1) + logs.sum(axis=1) + (points**2).sum(axis=1) / 2)[:, None]
        return rows, np.where(np.isfinite(ratios), ratios, np.nan)


class _Nudge:
    """A disturbance of the state, the draws and the differences, of the size of rounding."""

    def __init__(
        self, conditional: Conditional, rng: np.random.Generator, size: float, stretch: float
    ) -> None:
        def factor() -> float:
            return 1 + size * rng.choice([-1, 1]) * rng.uniform(0.5, 1)

        self.stretch = stretch
        self.values = {
            name: value if np.all(value % 1 == 0) else value * factor()
            for name, value in conditional.state.values.items()
        }
        self.factors = np.empty(conditional.size)
        for name in conditional.claim.outputs:
            self.factors[conditional.components(name)] = factor()


def change_of_variables(
    conditional: Conditional, rng: np.random.Generator, rounding: float
) -> Identity | None:
    """Test the identity, or return None where it does not apply or rounding drowns it.

    ``rounding`` is the relative error to allow in the numbers that the step and the model use.
    """
    if conditional.is_discrete.any():
        return None
    try:
        return _test(StepMap(conditional, rng), rng, rounding)
    except (NotSmoothError, StepError):
        return None


def _test(step_map: StepMap, rng: np.random.Generator, rounding: float) -> Identity | None:
    points = rng.permuted(np.repeat(_SCORES[:, None], step_map.size, axis=1), axis=0)
    points += rng.uniform(-0.2, 0.2, points.shape)
    _, ratios = step_map.log_ratios(points)
    if np.isnan(ratios).mean() > 0.5:
        return None
    spread, tolerance = _range(ratios), np.full(ratios.shape[1], TOLERANCE)
    if (spread > tolerance).any():
        for stretch in (0.6, 1.5, 2.0):
            nudge = _Nudge(step_map.conditional, rng, rounding, stretch)
            change = step_map.log_ratios(points, nudge)[1] - ratios
            # A point that only one of the two runs can evaluate lies at the edge of overflow.
            is_edge = (np.isnan(change) & ~np.isnan(ratios)).any(axis=0)
            noise = np.where(is_edge, np.inf, _MARGIN * _range(change))
            tolerance = np.maximum(tolerance, noise)
    worst = int(np.argmax(spread / tolerance))
    if spread[worst] <= tolerance[worst]:
        if tolerance.max() > _NOISE_LIMIT:
            return None
        return Identity(float(spread.max()), float(tolerance.max()), None, step_map)

    # A map that folds over has a second branch, which the ratio leaves out.
    if step_map.folds(points):
        return None
    component = worst if step_map.is_by_component else None
    return Identity(float(spread[worst]), float(tolerance[worst]), component, step_map)


def _range(values: np.ndarray) -> np.ndarray:
    """The range of each column, passing over NaN."""
    return np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))
