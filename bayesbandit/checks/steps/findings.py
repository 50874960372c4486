"""The Finding for a step, in words that a user can act on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesbandit._runtime.errors import listing
from bayesbandit.checks.finding import Finding
from bayesbandit.checks.steps.claims import Claim
from bayesbandit.checks.steps.conditional import Conditional
from bayesbandit.checks.steps.difference import difference
from bayesbandit.checks.steps.flux import Flux
from bayesbandit.checks.steps.jacobian import Identity
from bayesbandit.gibbs.steps import Step, StepError


def not_run(step: Step | str, reason: str) -> Finding:
    """The step could not be tested."""
    name = step if isinstance(step, str) else step.name
    return Finding("steps", "not run", f"step {name!r} was not tested", reason, name)


def failed_exactly(identity: Identity, rng: np.random.Generator, draws: int, place: str) -> Finding:
    """The change-of-variables identity does not hold."""
    conditional = identity.step_map.conditional
    figures = {"method": "exact", "range": identity.spread, "tolerance": identity.tolerance}
    proof = (
        f"The log ratio of the model's density to the step's varies by {identity.spread:.2g}, "
        f"where rounding explains at most {identity.tolerance:.1g}."
    )
    how, evidence = difference(conditional, rng, draws, identity.component, identity.step_map)
    return _failed(conditional, place, how, proof, figures, evidence)


def failed_in_flux(
    conditional: Conditional, flux: Flux, rng: np.random.Generator, draws: int, place: str
) -> Finding:
    """Metropolis updates moved the step's draws, or the model rules them out."""
    figures = {"method": "statistical", "p_value": flux.p_value, "draws": flux.draws}
    try:
        how, evidence = difference(conditional, rng, draws, flux.component, None)
    except StepError:
        how, evidence = [], None
    if flux.impossible:
        which = f" of {conditional.label(flux.component)}" if conditional.size > 1 else ""
        which = which if conditional.is_separable else ""
        share = f"{100 * flux.impossible:.3g}%"
        how = [f"{share} of its draws{which} have no density in the model"]
        return _failed(conditional, place, how, "", figures, evidence)
    p_value = f"p = {flux.p_value:.1g}" if flux.p_value > 1e-99 else "p < 1e-99"
    proof = f"Metropolis updates under the model move its draws ({flux.draws:,} draws, {p_value})."
    return _failed(conditional, place, how, proof, figures, evidence)


def _failed(
    conditional: Conditional,
    place: str,
    how: Sequence[str],
    proof: str,
    figures: Mapping[str, Any],
    evidence: Any,
) -> Finding:
    claim, step = conditional.claim, conditional.claim.step
    where = (
        f"At {'an' if conditional.state.kind == 'early' else 'a'} {conditional.state.kind} state"
    )
    given = ", ".join(
        f"{name}={value:.4g}"
        for name in step.inputs
        if name not in step.outputs
        and np.ndim(value := conditional.state.values.get(name, [])) == 0
    )
    where += place + (f" ({given})" if given else "")
    sentences = [f"{where}, {' and '.join(how) or 'its shape is wrong'}.", proof]
    if claim.unread:
        sentences.append(
            f"The conditional involves {listing(claim.unread)}, which the step does not read; "
            "a step that integrates a variable out declares it with marginalizes=."
        )
    if derived := [s.name for s in claim.gibbs.steps if s.is_derived and s.name in step.inputs]:
        sentences.append(f"It reads the derived {listing(derived)}, which may be wrong or stale.")
    return Finding(
        "steps",
        "fail",
        f"step {step.name!r} does not {_claimed(claim)}",
        " ".join(filter(None, sentences)),
        step.name,
        {**figures, "tested_with": _followers(claim)},
        evidence,
    )


def without_failure(
    claim: Claim,
    identities: Sequence[Identity],
    fluxes: Sequence[tuple[Conditional, Flux]],
    trouble: str,
) -> Finding:
    """No test failed: a pass, if enough of them ran."""
    name = claim.step.name
    resolution = min((flux.resolution for _, flux in fluxes), default=np.inf)
    if not identities and not any(c.state.kind == "typical" for c, _ in fluxes):
        return Finding("steps", "inconclusive", f"step {name!r} could not be tested", trouble, name)
    if stuck := _stuck(claim, fluxes):
        return Finding(
            "steps",
            "inconclusive",
            f"step {name!r} never moves {listing(stuck, 4)}",
            "It leaves the conditional unchanged only by standing still. Check that it reaches "
            "every component, and that its proposals are small enough to be accepted.",
            name,
        )
    if not identities and not np.isfinite(resolution):
        return not_run(name, "no Metropolis update under the model could move its draws")

    draws, figures, sentences = sum(flux.draws for _, flux in fluxes), {}, []
    how = "in Python" if name in claim.gibbs.python_only else "compiled"
    if identities:
        tolerance = max(identity.tolerance for identity in identities)
        figures = {"states": len(identities), "tolerance": tolerance}
        sentences.append(
            f"Its log density matches to within {tolerance:.1g} at {len(identities)} states."
        )
        if draws:
            sentences.append(f"{draws:,} draws, {how}, agree.")
    else:
        figures = {"states": len(fluxes), "resolution": resolution}
        sentences.append(
            f"{draws:,} draws, {how}, agree at {len(fluxes)} states; "
            f"a shift of under {resolution:.1g} sd could be missed."
        )
    if followers := _followers(claim):
        sentences.append(f"It was tested as a block with {listing(followers)}.")
    verb, _, rest = _claimed(claim, is_direct=bool(identities)).partition(" ")
    figures = {"method": "exact" if identities else "statistical", "draws": draws, **figures}
    message = f"step {name!r} {verb}s {rest}"
    return Finding("steps", "pass", message, " ".join(sentences), name, figures)


def unless_followers_failed(finding: Finding, others: Mapping[str, Finding]) -> Finding:
    """Withdraw the blame from a collapsed step that was tested along with a wrong one."""
    followers = finding.figures.get("tested_with", ())
    if wrong := [name for name in followers if others[name].status == "fail"]:
        reason = f"a collapsed step is tested as a block with {listing(wrong)}; mend that first"
        return not_run(str(finding.step), reason)
    return finding


def _claimed(claim: Claim, is_direct: bool = False) -> str:
    if claim.step.is_transition and not is_direct:
        return "leave its conditional unchanged"
    return "draw from its conditional"


def _followers(claim: Claim) -> list[str]:
    return [step.name for step in claim.after if not step.is_derived]


def _stuck(claim: Claim, fluxes: Sequence[tuple[Conditional, Flux]]) -> list[str]:
    """Name the components that this step never moved, where no other step could."""
    shared = {n for step in claim.gibbs.steps if step is not claim.step for n in step.outputs}
    for conditional, flux in fluxes:
        if flux.stuck is not None and conditional.state.kind == "typical":
            alone = [conditional.components(n) for n in claim.step.outputs if n not in shared]
            return [conditional.label(j) for part in alone for j in part[flux.stuck[part]]]
    return []
