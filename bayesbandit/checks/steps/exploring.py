"""Whether a step can reach all of its conditional, which neither invariance nor a ratio shows."""

import numpy as np

from bayesbandit.checks.steps.conditional import Conditional
from bayesbandit.checks.steps.outcome import SupportError
from bayesbandit.checks.steps.table import Table
from bayesbandit.gibbs.steps import StepError

# A mode counts if it holds this share, and a barrier if none of this many moves crossed it.
_MODE, _MOVES = 0.05, 1000
_UNREACHED = 1e-4


def unexplored(
    conditional: Conditional,
    table: Table,
    starts: np.ndarray,
    ends: np.ndarray,
    rng: np.random.Generator,
) -> tuple[tuple[int, str], ...]:
    """Return the components that never moved from exact draws, or never crossed between modes."""
    moves = (starts != ends).sum(axis=0)
    is_still = (moves == 0) & table.usable & (table.masses.max(axis=1) < 0.75)
    if is_still.any():
        # A step may move one component a call, or accept few proposals.
        calls = min(100 + 2 * conditional.size, 2000)
        is_still &= (conditional.advance(rng, starts[:16], calls) == starts[:16]).all(axis=0)
    found = [(int(j), "") for j in np.flatnonzero(is_still)]
    for j in np.flatnonzero(moves >= _MOVES):
        edges, masses = table.knots[j, 1:], table.masses[j]
        lower, upper = (
            np.sort(side(starts[:, j], ends[:, j])).searchsorted(edges)
            for side in (np.minimum, np.maximum)
        )
        is_between = np.abs(masses.cumsum() - 0.5) < 0.5 - _MODE
        is_valley = table.heights[j] < table.heights[j].max() - 5
        if len(barriers := edges[(lower == upper) & is_between & is_valley]):
            found.append((int(j), f" across {np.median(barriers):.3g}, to another mode"))
    return tuple(found)


def refuse_out_of_reach(conditional: Conditional, table: Table, reach: np.ndarray) -> None:
    """Raise SupportError if the conditional has mass beyond the step's least or most."""
    table.add(reach.T)
    certain = np.maximum(table.masses - table.errors, 0) * table.usable[:, None]
    for side, edge, is_beyond in (
        ("below", reach[0], table.knots[:, 1:] <= reach[0][:, None]),
        ("above", reach[1], table.knots[:, :-1] >= reach[1][:, None]),
    ):
        missed = (certain * is_beyond).sum(axis=1)
        if missed[j := int(missed.argmax())] > _UNREACHED:
            share = 100 * (table.masses * is_beyond)[j].sum()
            fault = f"{conditional.label(j)} is never {side} {edge[j]:.4g}, where {share:.3g}% lies"
            raise SupportError(0, j, fault)


def refuse_raising(conditional: Conditional, starts: np.ndarray, rng: np.random.Generator) -> None:
    """Raise SupportError if the step raises from ordinary values of its conditional."""
    near_edge = (np.abs(starts) < 1e-30) | (np.abs(starts - 1) < 1e-12)
    ordinary = starts[~(near_edge & ~conditional.is_discrete).any(axis=1)][:300]
    errors = []
    for row in ordinary:
        try:
            conditional.apply(rng, conditional.values(row))
        except StepError as error:
            errors.append(error)
    if len(errors) >= 3:
        share = f"{len(errors) / len(ordinary):.0%}"
        fault = f"it cannot start from {share} of the conditional ({errors[0]})"
        raise SupportError(len(ordinary), 0, fault)
