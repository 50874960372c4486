"""The flux test, for a block whose components depend on each other, and so have no table.

Give each of the step's draws one Metropolis update that targets the model's conditional. If the
draws come from that conditional, detailed balance makes every move as likely as its reverse, so
the change in any statistic is symmetric about zero. If they do not, the updates carry them towards
the conditional.

A transition is run in turns with the updates. Two kernels with the same target settle with no
flux through either. Two with different targets pull against each other for ever.
"""

from dataclasses import replace

import numpy as np

from bayesbandit.checks.retesting import p_value_of_any, retest, symmetric_tail, z_scores
from bayesbandit.checks.steps.conditional import Conditional
from bayesbandit.checks.steps.metropolis import Metropolis
from bayesbandit.checks.steps.outcome import Outcome, UnusableStateError, refuse_impossible

# For a transition: rounds of our update and of the step, and the step's calls in each.
_TURNS, _CALLS = 12, 3
# Chains whose drift has a smaller p-value have not settled. Their round asks for another.
_DRIFT, _UNDECIDED = 1e-3, 0.05


def flux_test(
    conditional: Conditional, rng: np.random.Generator, draws: int, false_alarm: float
) -> tuple[bool, Outcome]:
    """Return whether the step failed, on ``draws`` in the first round, and the last round."""
    if conditional.claim.is_transition:
        contest = _Contest(conditional, rng, max(48, min(draws // _TURNS, 4000)))
        return retest(contest.run, false_alarm, burn_in=1)
    return retest(_Draws(conditional, rng, draws).run, false_alarm)


class _Draws:
    """Independent draws of a step, each given one update."""

    def __init__(self, conditional: Conditional, rng: np.random.Generator, rows: int) -> None:
        self._conditional, self._rng = conditional, rng
        self._start = np.broadcast_to(conditional.current, (rows, conditional.size))
        pilot = conditional.advance(rng, self._start[:400])
        self._kernel = Metropolis(conditional, pilot, rng)
        probes = np.vstack([conditional.current, conditional.alternatives(), pilot[:10]])
        self._possible = np.isfinite(conditional.log_density(probes)).any(axis=0)

    def run(self, effort: int) -> Outcome:
        total = squares = np.zeros(())
        for _ in range(effort):
            rows = self._conditional.advance(self._rng, self._start)
            parts = self._conditional.log_density(rows)
            refuse_impossible(self._conditional, rows, np.isinf(parts) & self._possible)
            if not np.isfinite(density := parts.sum(axis=1)).any():
                raise UnusableStateError
            before = self._kernel.statistics(rows, density)
            change = _pooled(self._kernel.statistics(*self._kernel.update(rows, density)) - before)
            total, squares = total + change.sum(axis=1), squares + _squares(change)
        return _outcome(z_scores(total, squares), squares, effort * len(self._start))


class _Contest:
    """Chains on which a transition and our updates take turns."""

    def __init__(self, conditional: Conditional, rng: np.random.Generator, chains: int) -> None:
        self._conditional, self._rng = conditional, rng
        start = np.broadcast_to(conditional.current, (chains, conditional.size))
        for _ in range(_TURNS):
            start = conditional.stir(rng, start)
        self._level = conditional.log_density(conditional.current[None]).sum()
        self._rows = conditional.advance(rng, start, 2 * _CALLS)

    def run(self, effort: int) -> Outcome:
        conditional, rng, rows = self._conditional, self._rng, self._rows
        density = conditional.log_density(rows).sum(axis=1)
        for _ in range(_TURNS * effort // 2):
            kernel = Metropolis(conditional, rows, rng)
            rows, density = self._step(*self._stir(*kernel.update(rows, density, rescue=True)))
        if not np.isfinite(density).any():
            raise UnusableStateError

        first = latest = kernel.statistics(rows, density)
        ours, squares = np.zeros_like(first), np.zeros(first[:, 0].shape)
        moved = np.zeros(conditional.size, bool)
        for _ in range(_TURNS * effort):
            updated, density = self._stir(*kernel.update(rows, density))
            change = kernel.statistics(updated, density) - latest
            ours, squares = ours + change, squares + _squares(change)
            rows, density = self._step(updated, density)
            moved |= (rows != updated).any(axis=0)
            latest = kernel.statistics(rows, density)
        self._rows = rows

        # On the way to equilibrium both kernels push the same way, which is no evidence.
        one, other, drift = (
            z_scores(flux.sum(axis=1), _squares(flux))
            for flux in map(_pooled, (ours, latest - first - ours, latest - first))
        )
        z = np.where(one * other < 0, np.minimum(np.abs(one), np.abs(other)), 0)
        is_still = ~moved & ((ours[0] != 0).mean(axis=0) > 0.25)
        stuck = tuple((int(j), "") for j in np.flatnonzero(is_still))
        outcome = _outcome(z, squares, len(rows) * _TURNS * effort, stuck)
        # Nor are opposite pushes, while the chains drift, unless they drift out of the conditional.
        has_strayed = np.median(density) < self._level - conditional.size - 10
        is_settling = p_value_of_any([symmetric_tail(drift)]) < _DRIFT and not has_strayed
        if is_settling and outcome.p_value < _UNDECIDED:
            return replace(outcome, p_value=_UNDECIDED, resolution=np.inf)
        return outcome

    def _stir(self, rows: np.ndarray, density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._conditional.claim.helpers:
            return rows, density
        rows = self._conditional.stir(self._rng, rows)
        return rows, self._conditional.log_density(rows).sum(axis=1)

    def _step(self, rows: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self._conditional.advance(self._rng, rows, _CALLS)
        parts = self._conditional.log_density(rows)
        refuse_impossible(self._conditional, rows, np.isinf(parts) & np.isfinite(before)[:, None])
        return rows, parts.sum(axis=1)


def _squares(change: np.ndarray) -> np.ndarray:
    return np.einsum("srd,srd->sd", change, change)


def _pooled(change: np.ndarray) -> np.ndarray:
    """Add a last component, the sum of all, in which a small error common to them shows."""
    if change.shape[-1] == 1:
        return change
    return np.concatenate([change, change.sum(axis=-1, keepdims=True)], axis=-1)


def _outcome(
    z: np.ndarray, squares: np.ndarray, draws: int, stuck: tuple[tuple[int, str], ...] = ()
) -> Outcome:
    components = max(1, z.shape[1] - 1)
    # A shift of δ sds gives a z-score of δ √squares / 2, and one of about 4.5 is noticed.
    moves = squares[0, :components]
    resolution = 9 / np.sqrt(np.median(moves[moves > 0])) if moves.any() else np.inf
    worst = int((z[:, :components] ** 2).sum(axis=0).argmax())
    return Outcome(p_value_of_any([symmetric_tail(z)]), draws, worst, float(resolution), "", stuck)
