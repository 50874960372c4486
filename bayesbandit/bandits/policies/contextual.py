"""Policies for rewards that are linear in a context, with one regression for each arm.

The module's functions run as they are in the Agent and compiled in the simulator.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from bayesbandit._runtime.errors import InputError
from bayesbandit._runtime.memory import require_memory
from bayesbandit.bandits.policies.base import Among, Policy, State, best_shares
from bayesbandit.bandits.policies.tally import COUNT
from bayesbandit.posteriors.distributions import NORMAL, STUDENT_T
from bayesbandit.posteriors.inputs import number
from bayesbandit.posteriors.linear import LinearNormal, absorb, predict
from bayesbandit.posteriors.quadrature import maximum

# The borrowed prior is worth this many rewards.
PRIOR_WEIGHT = 1.0


class Regressions(NamedTuple):
    """The arms' regressions, as the factors of `LinearNormal`, and room to work.

    Attributes
    ----------
    posteriors, own
        Each arm's factor with its prior, and, if the prior is borrowed, without.
    noise_sd
        The noise's standard deviation, or 0 if it is unknown.
    """

    posteriors: np.ndarray
    own: np.ndarray
    borrows: bool
    noise_sd: float
    nu: float
    row: np.ndarray
    square: np.ndarray
    beliefs: np.ndarray


def rewards_held(tally: Any) -> int:
    """Return the number of rewards that the present arms have had."""
    total = 0.0
    for arm in range(tally.shape[1]):
        total += tally[COUNT, arm]
    return int(total)


def set_row(row: np.ndarray, context: np.ndarray, reward: float) -> None:
    """Write [context, 1 if there is an intercept, reward] into a one-row matrix."""
    row[0, -2], row[0, -1] = 1.0, reward
    copy_into(row[0], context)


def copy_into(target: np.ndarray, source: np.ndarray, factor: float = 1.0) -> None:
    """Overwrite the start of one contiguous array with a multiple of another."""
    target[: len(source)] = factor * source


def borrow_prior(model: Regressions, held: int) -> None:
    """Restart every arm from a prior that is all arms' data, weighted down to one reward.

    That prior has the data's own location and scale, in every feature and in the rewards.
    """
    prior = model.square
    copy_into(prior, model.own[0])
    for arm in range(1, len(model.own)):
        absorb(prior, model.own[arm])
    for j in range(len(prior) - 1):
        # A direction that no context has taken yet is left all but flat.
        largest = 1e-90
        for i in range(j + 1):
            largest = max(largest, abs(prior[i, j]))
        if abs(prior[j, j]) < 1e-10 * largest:
            copy_into(model.row, model.row, 0.0)
            model.row[0, j] = 1e-10 * largest
            absorb(prior, model.row)
    for arm in range(len(model.own)):
        copy_into(model.posteriors[arm], prior, math.sqrt(PRIOR_WEIGHT / held))
        absorb(model.posteriors[arm], model.own[arm])


def learn(model: Regressions, tally: Any, arm: int, reward: float, context: np.ndarray) -> None:
    """Add a reward to its arm's regression, and now and then borrow the prior anew."""
    set_row(model.row, context, reward)
    absorb(model.posteriors[arm], model.row)
    if model.borrows:
        absorb(model.own[arm], model.row)
        held, first = rewards_held(tally), len(model.square)
        odd_part = held // (held & -held)  # below 8 about four times in each doubling
        if held == first or (held > first and odd_part < 8):
            borrow_prior(model, held)


def pooled_noise_sd(model: Regressions, held: int) -> float:
    """Return the noise's standard deviation, estimated from all arms' residuals."""
    squares = 0.0
    for arm in range(len(model.posteriors)):
        squares += model.posteriors[arm, -1, -1] ** 2
    return math.sqrt(squares / (held + PRIOR_WEIGHT * len(model.posteriors)))


def believe(model: Regressions, tally: Any, context: np.ndarray) -> None:
    """Write the location, scale and degrees of freedom of each arm's expected reward."""
    out, held, noise_sd = model.beliefs, rewards_held(tally), model.noise_sd
    if model.borrows and held < len(model.square):  # too soon to borrow: all arms tie
        copy_into(out, out, 0.0)
        return
    set_row(model.row, context, 0.0)
    predict(model.posteriors, model.row[0], out)
    if model.borrows and not noise_sd:
        noise_sd = pooled_noise_sd(model, held)
    for arm in range(len(model.posteriors)):
        sd = noise_sd
        if not (noise_sd or model.borrows):
            out[2, arm] = nu = model.nu + tally[COUNT, arm]
            sd = abs(model.posteriors[arm, -1, -1]) / math.sqrt(nu)
        out[1, arm] = sd * math.sqrt(min(out[1, arm], 1e300))


class _Linear(Policy):
    prior: LinearNormal | None

    contextual = True
    sequential = True

    def __post_init__(self) -> None:
        if not isinstance(self.prior, LinearNormal | None):
            raise InputError(f"the prior must be a LinearNormal or None, not {self.prior!r}")
        if self.prior is not None and not (self.borrows or self.prior.is_proper):
            raise InputError(
                "the prior is only partly proper: give it a positive precision and either noise_sd "
                "or nu and var, or leave it out to have one that follows the data"
            )

    @property
    def borrows(self) -> bool:
        """Whether the prior is taken from all arms' data, none having been given."""
        return self.prior is None or not self.prior.factor.any()

    @property
    def heavy_tailed(self) -> bool:
        """Whether each arm has a noise variance of its own, and so a t distribution."""
        return not (self.borrows or self.prior is None or self.prior.noise_sd)

    def new_state(self, arms: int, features: int = 0) -> State:
        state = super().new_state(arms)
        if self.prior is not None and features not in (0, self.prior.features):
            raise InputError(
                f"the context has {features} features, but the prior is for {self.prior.features}"
            )
        if features or self.prior is not None:
            factor = (self.prior or LinearNormal(features, intercept=True)).factor
            require_memory(4 * arms * factor.nbytes, f"{arms:,} regressions", "use fewer features")
            state.memory["posteriors"] = np.tile(factor, (arms, 1, 1))
            state.memory["own"] = np.zeros((arms, *(factor.shape if self.borrows else (0, 0))))
        return state

    def regressions(self, state: State) -> Regressions:
        """Return the state in the form that the module's functions take."""
        posteriors, prior = state.memory["posteriors"], self.prior
        arms, size, _ = posteriors.shape
        noise = (0.0, 0.0) if prior is None else (prior.noise_sd or 0.0, float(prior.nu))
        room = np.zeros((1, size)), np.empty((size, size)), np.zeros((3, arms))
        return Regressions(posteriors, state.memory["own"], self.borrows, *noise, *room)

    def beliefs(self, state: State, context: np.ndarray) -> np.ndarray:
        """Return the location, scale and degrees of freedom of each arm's expected reward."""
        model = self.regressions(state)
        believe(model, state.tally.data, context)
        return model.beliefs

    def learn(self, state: State, arm: int, reward: float, context: Any) -> None:
        learn(self.regressions(state), state.tally.data, arm, reward, context)

    def arms_changed(self, state: State) -> None:
        if self.borrows and state.memory and (held := rewards_held(state.tally)):
            borrow_prior(self.regressions(state), held)

    def posterior(self, state: State, arm: int) -> LinearNormal:
        if not state.memory:
            raise InputError("there is no posterior until the first context shows its length")
        model, held = self.regressions(state), rewards_held(state.tally)
        prior = self.prior or LinearNormal(len(model.square) - 2, intercept=True)
        factor, noise_sd = model.posteriors[arm], prior.noise_sd
        if self.borrows and held >= len(factor):
            noise_sd = noise_sd or pooled_noise_sd(model, held) or None
        return prior.with_factor(factor, prior.nu + state.tally[COUNT, arm], noise_sd)


@dataclass(frozen=True, repr=False)
class LinThompson(_Linear):
    """Draw each arm's expected reward in the context from its posterior; play the highest draw.

    Parameters
    ----------
    prior
        Every arm's prior. By default each arm has an intercept, the arms share one noise level,
        and the prior is borrowed from all arms' data, so no scale needs setting.
    """

    prior: LinearNormal | None = None

    def scores(self, rng: Any, state: State, context: Any) -> np.ndarray:
        location, scale, nu = self.beliefs(state, context)
        variates = rng.standard_t(nu) if self.heavy_tailed else rng.standard_normal(len(scale))
        return location + scale * variates

    def chances(self, state: State, context: Any, among: Among) -> np.ndarray:
        p = self.beliefs(state, context)[:, among]
        if not p[1].all():
            return best_shares(p[0])
        return maximum(STUDENT_T if self.heavy_tailed else NORMAL, p).chances


def upper_bound(beliefs: np.ndarray, arm: Any, alpha: float) -> Any:
    """Return the LinUCB index of an arm, or of a slice of arms."""
    return beliefs[0, arm] + alpha * beliefs[1, arm]


@dataclass(frozen=True, repr=False)
class LinUCB(_Linear):
    """Play the arm with the highest x'm + alpha * sigma * sqrt(x'A⁻¹x) (Li et al. 2010).

    Parameters
    ----------
    alpha
        The bonus, in posterior standard deviations.
    prior
        As for `LinThompson`. ``LinearNormal(d, precision=1, noise_sd=1)`` gives the paper's policy.
    """

    alpha: float = 1.5
    _: KW_ONLY
    prior: LinearNormal | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        number("alpha", self.alpha, 0)

    def scores(self, rng: Any, state: State, context: Any) -> np.ndarray:
        return upper_bound(self.beliefs(state, context), slice(None), self.alpha)
