"""Sequential re-testing: much power and few false alarms, at little more than one test's cost."""

from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np
from scipy import special

# A round whose p-value is above this ends the test with a pass.
_SUSPICION = 0.1
_EFFORTS = (1, 4, 8)


class _HasPValue(Protocol):
    @property
    def p_value(self) -> float: ...


Round = TypeVar("Round", bound=_HasPValue)


def retest(
    run: Callable[[int], Round], false_alarm: float, *, patient: bool = False
) -> tuple[bool, Round]:
    """Repeat a test on fresh and larger samples while it looks suspicious.

    Each round has at most ``false_alarm / 3`` chance of being reached and failed by a correct
    sampler, after Gandy and Scott (2020), "Unit testing for MCMC and other Monte Carlo methods".

    Parameters
    ----------
    run
        Runs one round, with the given multiple of the basic sample size.
    patient
        Fail in the last round only, where the earlier ones also serve as burn-in.

    Returns
    -------
    Whether the test failed, and its last round.
    """
    for done, effort in enumerate(_EFFORTS):
        result = run(effort)
        # Later rounds could afford a higher level; keeping it low leaves room for approximations.
        if result.p_value <= false_alarm / len(_EFFORTS):
            if not patient or done == len(_EFFORTS) - 1:
                return True, result
        elif result.p_value > _SUSPICION:
            break
    return False, result


def z_scores(total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Standardise sums of independent terms of mean zero by their own sums of squares."""
    return total / np.sqrt(np.where(squares > 0, squares, 1))


def p_value_of_largest(z: np.ndarray) -> float:
    """Bound the chance of a z-score as large as the largest of these, by Bonferroni."""
    return min(1.0, 2 * z.size * float(special.ndtr(-np.abs(z).max())))
