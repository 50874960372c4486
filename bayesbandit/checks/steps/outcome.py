"""What a statistical test of a step finds at one state."""

from dataclasses import dataclass

import numpy as np

from bayesbandit.checks.steps.conditional import Conditional

# Fewer impossible draws than this may be the fault of rounding.
_IMPOSSIBLE_DRAWS = 3


@dataclass(frozen=True)
class Outcome:
    """The result of one round.

    Attributes
    ----------
    component
        The one that departs most from the conditional.
    resolution
        About the least shift, in sds, that would show in a typical component.
    fault
        What is wrong, where the test knows more than that the distributions differ.
    stuck
        For a transition, the components that it fails to explore, with how, as in "across 0".
    """

    p_value: float
    draws: int
    component: int
    resolution: float = np.inf
    fault: str = ""
    stuck: tuple[tuple[int, str], ...] = ()


class UnusableStateError(Exception):
    """The model gives this state no density that a step could be compared with."""


class SupportError(Exception):
    """The step and the model disagree about which values are possible, which ends the test."""

    def __init__(self, draws: int, component: int, fault: str) -> None:
        self.outcome = Outcome(0.0, draws, component, fault=fault)


def refuse_impossible(
    conditional: Conditional, rows: np.ndarray, is_out: np.ndarray, share_of_draws: float = 1
) -> None:
    """Raise SupportError if the step drew what the model rules out.

    ``is_out`` marks the parts of each row's log density that are -inf and need not have been.
    """
    if is_out.any(axis=1).sum() < _IMPOSSIBLE_DRAWS:
        return
    # A gamma or beta draw can round onto the boundary.
    inside = np.select([rows == 0, rows == 1], [1e-300, 1 - 1e-16], rows)
    inside = np.where(conditional.is_discrete, rows, inside)
    is_out = is_out & np.isinf(conditional.log_density(inside))
    if is_out.any(axis=1).sum() >= _IMPOSSIBLE_DRAWS:
        worst = int(is_out.sum(axis=0).argmax())
        share, component = share_of_draws * is_out[:, worst].mean(), worst % conditional.size
        is_named = conditional.size > 1 and conditional.is_separable
        which = f" of {conditional.label(component)}" if is_named else ""
        fault = f"{100 * share:.3g}% of its draws{which} have no density in the model"
        raise SupportError(round(len(rows) / share_of_draws), component, fault)
