"""The flux test, which applies to any step: discrete, by rejection, or a transition.

Give each of the step's draws one Metropolis update that targets the model's conditional. If the
draws come from that conditional, detailed balance makes every move as likely as its reverse. So
the change in any statistic is symmetric about zero, and its sum over the draws, divided by the
root of its sum of squares, has tails at most 3.2 times a normal's at any sample size (Bentkus and
Dzindzalieva, 2015). If they do not, the updates carry them towards the conditional.

A transition is run in turns with the updates. Two kernels with the same target settle with no
flux through either. Two with different targets pull against each other for ever.
"""

from dataclasses import dataclass

import numpy as np

from bayesbandit.checks.retesting import p_value_of_largest, retest, z_scores
from bayesbandit.checks.steps.conditional import Conditional
from bayesbandit.checks.steps.metropolis import Metropolis, NotSeparableError

_TAIL_BOUND = 3.2
# For a transition: rounds of our update and of the step, and the step's calls in each.
_TURNS, _CALLS = 16, 4
# Fewer impossible draws than this may be the fault of rounding.
_IMPOSSIBLE_DRAWS = 3


class UnusableStateError(Exception):
    """The model gives this state no density that a step could be compared with."""


@dataclass(frozen=True)
class Flux:
    """The result of one round.

    Attributes
    ----------
    component
        The one whose statistics moved most.
    impossible
        The share of draws that the model rules out.
    resolution
        About the least shift, in sds, that would show in a typical component.
    stuck
        Which components our updates moved and the step never did.
    """

    p_value: float
    draws: int
    component: int
    impossible: float = 0.0
    resolution: float = np.inf
    stuck: np.ndarray | None = None


class _ImpossibleDrawsError(Exception):
    def __init__(self, result: Flux) -> None:
        self.result = result


def flux_test(
    conditional: Conditional, rng: np.random.Generator, rows: int, false_alarm: float
) -> tuple[bool, Flux]:
    """Return whether the step failed, on ``rows`` draws in the first round, and the last round."""
    try:
        if conditional.claim.is_transition:
            contest = _Contest(conditional, rng, max(48, min(rows // _TURNS, 4000)))
            return retest(contest.run, false_alarm, patient=True)
        return retest(_Draws(conditional, rng, rows).run, false_alarm)
    except NotSeparableError:
        return flux_test(conditional, rng, rows, false_alarm)
    except _ImpossibleDrawsError as found:
        if conditional.state.kind != "typical":
            # Far out, PyMC's density can underflow where the step is right.
            raise UnusableStateError from None
        return True, found.result


class _Draws:
    """Independent draws of a step, each given one update."""

    def __init__(self, conditional: Conditional, rng: np.random.Generator, rows: int) -> None:
        self._conditional, self._rng = conditional, rng
        self._start = np.broadcast_to(conditional.current, (rows, conditional.size))
        pilot = conditional.advance(rng, self._start[:400])
        self._kernel = Metropolis(conditional, pilot, rng)
        probes = np.vstack([conditional.current, conditional.alternatives(), pilot[:50]])
        self._possible = np.isfinite(conditional.log_density(probes)).any(axis=0)

    def run(self, effort: int) -> Flux:
        total = squares = np.zeros(())
        for _ in range(effort):
            rows = self._conditional.advance(self._rng, self._start)
            density = self._conditional.log_density(rows)
            _refuse_impossible(self._conditional, rows, density, self._possible)
            if not np.isfinite(density).any(axis=0).all():
                raise UnusableStateError
            before = self._kernel.statistics(rows, density)
            change = _pooled(self._kernel.statistics(*self._kernel.update(rows, density)) - before)
            total, squares = (
                total + change.sum(axis=1),
                squares + np.einsum("srd,srd->sd", change, change),
            )
        return _result(z_scores(total, squares), squares, effort * len(self._start))


class _Contest:
    """Chains on which a transition and our updates take turns."""

    def __init__(self, conditional: Conditional, rng: np.random.Generator, chains: int) -> None:
        self._conditional, self._rng = conditional, rng
        start = np.broadcast_to(conditional.current, (chains, conditional.size))
        self._rows = conditional.advance(rng, start, 2 * _CALLS)

    def run(self, effort: int) -> Flux:
        conditional, rng, rows = self._conditional, self._rng, self._rows
        for _ in range(_TURNS * effort // 2):
            kernel = Metropolis(conditional, rows, rng)
            rows, density = kernel.update(rows, conditional.log_density(rows), rescue=True)
            rows, density = self._step(rows, density)
        if not np.isfinite(density).any(axis=0).all():
            raise UnusableStateError

        first = latest = kernel.statistics(rows, density)
        ours, squares = np.zeros_like(first), np.zeros(first[:, 0].shape)
        moved = np.zeros(conditional.size, bool)
        for _ in range(_TURNS * effort):
            updated, density = kernel.update(rows, density)
            change = kernel.statistics(updated, density) - latest
            ours, squares = ours + change, squares + np.einsum("srd,srd->sd", change, change)
            rows, density = self._step(updated, density)
            moved |= (rows != updated).any(axis=0)
            latest = kernel.statistics(rows, density)
        self._rows = rows

        # On the way to equilibrium both kernels push the same way, which is no evidence.
        one, other = (
            z_scores(flux.sum(axis=1), (flux**2).sum(axis=1))
            for flux in (_pooled(ours), _pooled(latest - first - ours))
        )
        z = np.where(one * other < 0, np.minimum(np.abs(one), np.abs(other)), 0)
        stuck = ~moved & ((ours[0] != 0).mean(axis=0) > 0.25)
        return _result(z, squares, len(rows) * _TURNS * effort, stuck)

    def _step(self, rows: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self._conditional.advance(self._rng, rows, _CALLS)
        density = self._conditional.log_density(rows)
        _refuse_impossible(self._conditional, rows, density, np.isfinite(before))
        return rows, density


def _refuse_impossible(
    conditional: Conditional, rows: np.ndarray, density: np.ndarray, possible: np.ndarray
) -> None:
    """End the test if the step drew what the model rules out, where it had a choice."""
    is_out = np.isinf(density) & possible
    if is_out.any(axis=1).sum() < _IMPOSSIBLE_DRAWS:
        return
    # A gamma or beta draw can round onto the boundary.
    inside = np.select([rows == 0, rows == 1], [1e-300, 1 - 1e-16], rows)
    is_out &= np.isinf(conditional.log_density(np.where(conditional.is_discrete, rows, inside)))
    if is_out.any(axis=1).sum() >= _IMPOSSIBLE_DRAWS:
        worst = int(is_out.sum(axis=0).argmax())
        share = float(is_out[:, worst].mean())
        raise _ImpossibleDrawsError(Flux(0.0, len(rows), worst % conditional.size, share))


def _pooled(change: np.ndarray) -> np.ndarray:
    """Add a last component, the sum of all, in which a small error common to them shows."""
    if change.shape[-1] == 1:
        return change
    return np.concatenate([change, change.sum(axis=-1, keepdims=True)], axis=-1)


def _result(
    z: np.ndarray, squares: np.ndarray, draws: int, stuck: np.ndarray | None = None
) -> Flux:
    components = max(1, z.shape[1] - 1)
    # A shift of δ sds gives a z-score of δ √squares / 2, and one of about 4 is noticed.
    moves = squares[0, :components]
    resolution = 8 / np.sqrt(np.median(moves[moves > 0])) if moves.any() else np.inf
    return Flux(
        min(1.0, _TAIL_BOUND * p_value_of_largest(z)),
        draws,
        int((z[:, :components] ** 2).sum(axis=0).argmax()),
        resolution=float(resolution),
        stuck=stuck,
    )
