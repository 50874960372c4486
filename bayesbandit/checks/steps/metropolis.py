"""A Metropolis update that is right for the model's conditional whatever the step does."""

import numpy as np

from bayesbandit.checks.steps.conditional import Conditional


class NotSeparableError(Exception):
    """Components that looked independent are not. The Conditional now treats them as a block."""


class Metropolis:
    """Updates of many rows at once, which take their scale and directions from ``pilot``.

    A proposal adds a multiple of the difference between two rows of the pilot (ter Braak, 2006).
    It is symmetric, so a poor pilot costs power and nothing else.
    """

    def __init__(
        self, conditional: Conditional, pilot: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._conditional, self._rng = conditional, rng
        self._pilot = pilot[:, conditional.free]
        self._is_discrete = conditional.is_discrete[conditional.free]
        self._least, low, self._centre, high, self._most = np.sort(pilot, axis=0)[
            (np.array([0, 0.16, 0.5, 0.84, 1]) * (len(pilot) - 1)).astype(int)
        ]
        unit = np.where(conditional.is_discrete | (self._centre == 0), 1, np.abs(self._centre) / 10)
        self._scale = np.where(high > low, (high - low) / 2, unit)
        self._reference: np.ndarray | None = None

    def update(
        self, rows: np.ndarray, density: np.ndarray, rescue: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the updated rows and their density. Impossible rows move only with ``rescue``."""
        conditional = self._conditional
        proposal = conditional.displaced(rows, self._moves(len(rows)))
        proposed = conditional.log_density(proposal)
        threshold = density[:, :-1] - self._rng.standard_exponential(density[:, :-1].shape)
        accept = (proposed[:, :-1] > threshold) & (rescue | np.isfinite(threshold))
        new_rows = np.where(accept, proposal, rows)
        new = np.column_stack([np.where(accept, proposed[:, :-1], density[:, :-1]), density[:, -1]])
        if accept.shape[1] > 1:
            # Independence was judged from a few points, so a share of the rows confirms it.
            some = slice(max(16, len(rows) // 8))
            adds_up = np.allclose(
                conditional.log_density(new_rows[some]), new[some], rtol=1e-9, atol=1e-6
            )
            if not (adds_up and np.allclose(proposed[:, -1], density[:, -1])):
                conditional.treat_as_one_block()
                raise NotSeparableError
        return new_rows, new

    def statistics(self, rows: np.ndarray, density: np.ndarray) -> np.ndarray:
        """Return, by row and component: place, spread, log density, and lying beyond the pilot."""
        parts = density[:, :-1]
        if self._reference is None:
            self._reference = np.nan_to_num(parts.max(axis=0), neginf=0)
        result = np.zeros((5, *rows.shape))
        result[0] = np.arcsinh((rows - self._centre) / self._scale)
        result[1] = result[0] ** 2
        result[2, :, : parts.shape[1]] = np.sqrt(np.clip(self._reference - parts, 0, 1e6))
        result[3], result[4] = rows < self._least, rows > self._most
        return result

    def _moves(self, count: int) -> np.ndarray:
        rng, (pilots, size) = self._rng, self._pilot.shape
        first, second = rng.integers(pilots, size=(2, count))
        moves = self._pilot[first] - self._pilot[second]
        if (is_zero := moves == 0).any():
            scales = np.broadcast_to(self._scale[self._conditional.free], moves.shape)[is_zero]
            moves[is_zero] = scales * rng.choice([-1.0, 1.0], len(scales))
        if self._conditional.is_separable:
            moves *= rng.choice([-1.0, 1.0], moves.shape) * rng.uniform(0.7, 2, (count, 1))
        else:
            # Half of the rows move in every component, and half in one.
            alone = rng.random((count, 1)) < 0.5
            chosen = rng.integers(size, size=(count, 1)) == np.arange(size)
            moves *= np.where(alone, chosen * 2.0, 3 / np.sqrt(size))
            moves *= np.exp(rng.uniform(-1.6, 0, (count, 1)))
        if self._is_discrete.any():
            # Rounding at random is symmetric too, and lets small moves through now and then.
            whole = np.floor(moves + rng.random(moves.shape))
            moves = np.where(self._is_discrete, whole, moves)
        return moves
