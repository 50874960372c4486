"""How a wrong step differs from its conditional, in words and as data for a plot."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbandit.checks.steps.conditional import Conditional
from bayesbandit.checks.steps.jacobian import NotSmoothError, StepMap
from bayesbandit.checks.steps.metropolis import Metropolis
from bayesbandit.checks.steps.table import Table
from bayesbandit.gibbs.steps import StepError

_QUANTILES = (np.arange(10_000) + 0.5) / 10_000
# A log ratio with a smaller sd than this is measured better by reweighting than by sampling.
_MILD = 0.25
_SNAPSHOTS = 30


@dataclass(frozen=True)
class ConditionalEvidence:
    """One component of a step, beside the model's conditional, at one state.

    Attributes
    ----------
    drawn, true
        Samples of the step's distribution and of the conditional.
    ratio
        Where the change of variables applies: values, and at each the log of the model's density
        over the step's, less its mean. It shows errors too small to see in the samples.
    """

    label: str
    drawn: np.ndarray
    true: np.ndarray
    is_discrete: bool
    ratio: tuple[np.ndarray, np.ndarray] | None


def difference(
    conditional: Conditional,
    rng: np.random.Generator,
    rows: int,
    component: int | None,
    step_map: StepMap | None,
) -> tuple[list[str], ConditionalEvidence]:
    """Return phrases that say how the step differs, and the evidence on its worst component."""
    drawn, table = _settled_draws(conditional, rng, rows), None
    own = np.concatenate([conditional.components(n) for n in conditional.claim.step.outputs])
    if conditional.is_separable:
        table = Table(conditional, drawn[:200])
        table.refine(2e-3)
    dependence, error = [], 0.0
    if table:
        component = component or 0
        true = table.quantiles(component, _QUANTILES)
    else:
        block = _by_metropolis(conditional, drawn, rng)
        error = (2 * len(block) / _SNAPSHOTS) ** -0.5
        gaps = [np.hypot(*_shift_and_log_scale(drawn[:, j], block[:, j])) for j in own[:500]]
        if component is None or component not in own or max(gaps) > 4 * error:
            component = int(own[np.argmax(gaps)])
        true = block[:, component]
        dependence = _dependence(conditional, drawn, block, own[:50], error)

    shift, log_scale = _shift_and_log_scale(drawn[:, component], true)
    errors = np.full(2, np.hypot(len(drawn) ** -0.5, error))
    ratio = None
    if step_map and (points := _log_ratios(step_map, rng, component)):
        values, logs = points
        if logs.std() < _MILD:
            component, (shift, log_scale), errors = _by_reweighting(
                values, logs, own if not conditional.is_separable else np.array([component])
            )
            true = true if conditional.is_separable else block[:, component]
        ratio = values[:, component], logs

    label, is_discrete = conditional.label(component), bool(conditional.is_discrete[component])
    evidence = ConditionalEvidence(label, drawn[:, component], true, is_discrete, ratio)
    phrases = _phrases(evidence, conditional.size == 1, shift, log_scale, errors)
    return phrases + dependence, evidence


def _settled_draws(conditional: Conditional, rng: np.random.Generator, rows: int) -> np.ndarray:
    """Return draws of the step, which for a transition are from its own stationary distribution."""
    start = np.broadcast_to(conditional.current, (rows, conditional.size))
    if not conditional.claim.is_transition:
        return conditional.advance(rng, start)
    kept = [start[: max(30, rows // 20)]]
    for _ in range(25):
        kept.append(conditional.advance(rng, conditional.stir(rng, kept[-1]), 4))
    return np.vstack(kept[10:])


def _phrases(
    evidence: ConditionalEvidence,
    is_alone: bool,
    shift: float,
    log_scale: float,
    errors: np.ndarray,
) -> list[str]:
    drawn, true, label = evidence.drawn, evidence.true, evidence.label
    subject = "it" if is_alone else label

    def its(quantity: str) -> str:
        return f"its {quantity}" if is_alone else f"the {quantity} of {label}"

    if np.ptp(drawn) == 0 or np.ptp(true) == 0:
        return [f"{subject} is always {drawn[0]:.4g}"] if np.ptp(true) > 0 else []
    if evidence.is_discrete and len(values := np.unique(np.r_[drawn, true])) <= 5:
        value = max(values, key=lambda v: np.mean(drawn == v) - np.mean(true == v))
        shares = np.mean(drawn == value), np.mean(true == value)
        if shares[0] - shares[1] < 2 * errors[0] * np.sqrt(shares[1] * (1 - shares[1])):
            return []
        return [f"{subject} is {value:.0f} with probability {shares[0]:.3f}, not {shares[1]:.3f}"]

    phrases = []
    # Whichever error is far the smaller would only distract.
    least = np.maximum(4 * errors, 0.1 * max(min(abs(shift), 1), abs(log_scale)))
    if abs(log_scale) > least[1]:
        factor = np.exp(abs(log_scale))
        size = f"{factor:,.1f} times" if factor > 1.45 else f"{100 * abs(np.expm1(log_scale)):.2g}%"
        phrases.append(f"{its('sd')} is {size} too {'large' if log_scale > 0 else 'small'}")
    if abs(shift) > least[0]:
        size = f"{abs(shift):,.0f}" if abs(shift) > 10 else f"{abs(shift):.2g}"
        phrases.append(f"{its('mean')} is {size} sd too {'high' if shift > 0 else 'low'}")
    for side, sign in (("below", 1), ("above", -1)):
        edge, inner = np.quantile(sign * drawn, [0, 0.01])
        missed = np.mean(sign * true < edge)
        # A sharp edge has the draws piled up against it; a tail has not.
        is_sharp = inner - edge < 0.05 * np.subtract(*np.quantile(drawn, [0.84, 0.16]))
        if is_sharp and missed > 0.01 + 20 / len(drawn) and not evidence.is_discrete:
            phrases.append(
                f"{subject} is never {side} {sign * edge:.3g}, "
                f"where {missed:.0%} of the conditional lies"
            )
    return phrases


def _shift_and_log_scale(drawn: np.ndarray, true: np.ndarray) -> tuple[float, float]:
    """Compare means, in true sds, and sds. Clipping the far tails makes sure that both exist."""
    drawn, true = (np.clip(x, *np.quantile(x, [0.002, 0.998])) for x in (drawn, true))
    shift, scale = (drawn.mean() - true.mean()) / true.std(), drawn.std() / true.std()
    return float(np.nan_to_num(shift, posinf=1e9, neginf=-1e9)), float(np.nan_to_num(np.log(scale)))


def _dependence(
    conditional: Conditional, drawn: np.ndarray, true: np.ndarray, among: np.ndarray, error: float
) -> list[str]:
    if len(among) < 2:
        return []
    ours, theirs = (np.nan_to_num(np.corrcoef(x[:, among].T)) for x in (drawn, true))
    i, j = np.unravel_index(np.triu(np.abs(ours - theirs), 1).argmax(), ours.shape)
    if abs(ours[i, j] - theirs[i, j]) < 0.05 + 4 * np.hypot(error, len(drawn) ** -0.5):
        return []
    pair = f"{conditional.label(among[i])} and {conditional.label(among[j])}"
    return [f"the correlation of {pair} is {ours[i, j]:.2f}, not {theirs[i, j]:.2f}"]


def _by_metropolis(
    conditional: Conditional, drawn: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return a sample of a block's conditional, by many updates of the step's own draws."""
    rows = drawn[: max(60, min(400, 40_000 // conditional.width))]
    density, kept = conditional.log_density(rows).sum(axis=1), []
    for turn in range(2 * _SNAPSHOTS):
        kernel = Metropolis(conditional, rows, rng, relabellings=4)
        for _ in range(8):
            rows, density = kernel.update(rows, density, rescue=True)
        if turn >= _SNAPSHOTS:
            kept.append(rows)
    return np.vstack(kept)


def _log_ratios(
    step_map: StepMap, rng: np.random.Generator, component: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return draws of the step, evenly spread in each variate, and the log ratio at each."""
    count = int(np.clip(6000 // step_map.calls_per_point, 20, 200))
    scores = special.ndtri((np.arange(count) + 0.5) / count)
    points = rng.permuted(np.repeat(scores[:, None], step_map.size, axis=1), axis=0)
    try:
        values, ratios = step_map.log_ratios(points)
    except (NotSmoothError, StepError):
        return None
    logs = ratios[:, component if step_map.is_by_component else 0]
    usable = ~np.isnan(logs)
    return (values[usable], logs[usable] - logs[usable].mean()) if usable.sum() > 10 else None


def _by_reweighting(
    values: np.ndarray, logs: np.ndarray, among: np.ndarray
) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the worst component, its shift and log scale, and their errors."""
    u = (values[:, among] - values[:, among].mean(axis=0)) / values[:, among].std(axis=0)
    weights = special.softmax(logs)
    mean = weights @ u
    sd = np.sqrt(weights @ (u - mean) ** 2)
    effects = -np.array([mean / sd, np.log(sd)])
    worst = int(np.nanargmax(np.hypot(*effects)))
    error = 0 if len(among) == 1 else logs.std() / np.sqrt(len(logs))
    return int(among[worst]), effects[:, worst], np.full(2, error)
