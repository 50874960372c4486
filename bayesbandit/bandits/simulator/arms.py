"""Simulated arms: their true means, and how noise becomes a reward."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import rel_entr

from bayesbandit._runtime.errors import InputError, users_code
from bayesbandit.posteriors import special
from bayesbandit.posteriors.base import ANY_NUMBER, Posterior, Support
from bayesbandit.posteriors.families import (
    BetaBernoulli,
    GammaExponential,
    GammaPoisson,
    NormalInverseChi2,
)
from bayesbandit.posteriors.inputs import finite

Drawn: TypeAlias = ArrayLike | Callable[[np.random.Generator], ArrayLike]
BERNOULLI, GAUSSIAN, POISSON, EXPONENTIAL = range(4)


class World(NamedTuple):
    """All that is random about the arms in some runs, drawn before any policy plays.

    Attributes
    ----------
    means, phase
        The true means by (run, phase, arm), and the phase of each step.
    noise
        By (run, variate). Each arm has its own stretch, which serves its first horizon / arms
        pulls whenever they come. Later pulls take the step's variate from the last stretch.
    contexts
        By (run, step, feature).
    """

    kind: int
    means: np.ndarray
    phase: np.ndarray
    sds: np.ndarray
    noise: np.ndarray
    contexts: np.ndarray


def reward_of(world: World, run: int, step: int, arm: int, earlier_pulls: int) -> float:
    """Return the reward for a pull. No variate serves twice, so rewards are independent."""
    horizon = len(world.phase)
    stretch = world.noise.shape[1] - horizon
    share = stretch // len(world.sds)
    noise = world.noise[
        run, arm * share + earlier_pulls if earlier_pulls < share else stretch + step
    ]
    mean = world.means[run, world.phase[step], arm]
    if world.kind == BERNOULLI:
        return 1.0 if noise < mean else 0.0
    if world.kind == GAUSSIAN:
        return mean + world.sds[arm] * noise
    if world.kind == EXPONENTIAL:
        return mean * noise
    return poisson_quantile(mean, noise)


def poisson_quantile(mean: float, q: float) -> float:
    """Return the least count whose cumulative probability exceeds ``q``."""
    count, mass = 0.0, math.exp(-mean)
    below = mass
    if mean > 100:  # start near the answer, and step down if that is past it
        count = max(np.floor(mean + math.sqrt(mean) * special.ndtri(q)), 0.0)
        mass = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1))
        below = special.gammaincc(count + 1, mean)
        while count > 0 and below - mass > q:
            below, mass, count = below - mass, mass * count / mean, count - 1
    while below <= q and mass > 0:
        count += 1
        mass *= mean / count
        below += mass
    return count


class Arms:
    """Arms to simulate. ``support`` holds their rewards, and ``prior`` is a default that fits."""

    kind: ClassVar[int]
    support: ClassVar[Support]
    prior: ClassVar[Posterior]
    _variate: ClassVar[str]

    @property
    def count(self) -> int:
        """The number of arms."""
        return len(self._sds)

    @property
    def features(self) -> int:
        """The length of a context, or 0 if there is none."""
        return 0

    _sds: np.ndarray

    def phases(self, horizon: int) -> np.ndarray:
        """Return, for each step, the row of the means that holds then."""
        raise NotImplementedError

    def _draw(self, rng: Any, runs: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def world(self, rng: np.random.Generator, runs: int, horizon: int) -> World:
        """Draw the means, the contexts and the noise for some runs."""
        means, contexts = self._draw(rng, runs, horizon)
        stretch = self.count * -(-horizon // self.count)
        noise = getattr(rng, self._variate)((runs, stretch + horizon))
        return World(self.kind, means, self.phases(horizon), self._sds, noise, contexts)

    def hoeffding_scale(self) -> float:
        """Return twice the largest standard deviation of a reward: a ``scale`` for `UCB`."""
        return 2 * float(self._sds.max())

    def lai_robbins(self) -> float | None:
        """Return the C below which no consistent policy keeps its regret / ln t, as t grows.

        It is Σ gap / KL(arm, best arm) (Lai and Robbins 1985), and None unless the means are fixed.
        """
        return None


@dataclass(frozen=True, eq=False)
class _PlainArms(Arms):
    means: Drawn
    _: KW_ONLY
    change_at: ArrayLike | None = None

    _mean_limits: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        example = _draw_once(self.means, self._checked)
        self.__dict__.update(_example=example, _sds=self._noise_sds(example))
        if self.change_at is not None:
            steps = np.atleast_1d(finite("change_at", self.change_at))
            if steps.shape != (len(example) - 1,) or (np.diff(steps, prepend=0) <= 0).any():
                raise InputError(
                    f"the means have {len(example)} rows, so change_at must hold "
                    f"{len(example) - 1} increasing, positive steps, not {self.change_at!r}"
                )

    def _checked(self, given: Any) -> np.ndarray:
        means, (low, high) = np.array(finite("means", given), order="C"), self._mean_limits
        if means.ndim not in (1, 2) or not means.size:
            raise InputError(f"means must hold a number for each arm, not {given!r:.80}")
        if (outside := (means < low) | (means > high)).any():
            raise InputError(
                f"the means of {type(self).__name__} must be from {low:g} to {high:g}, "
                f"not {means[outside][0]:g}"
            )
        return np.atleast_2d(means)

    def _noise_sds(self, means: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _divergence(self, means: np.ndarray, best: float) -> np.ndarray:
        raise NotImplementedError

    @property
    def _rows(self) -> np.ndarray:
        return self.__dict__["_example"]

    def phases(self, horizon: int) -> np.ndarray:
        if self.change_at is not None:
            return np.atleast_1d(self.change_at).searchsorted(np.arange(horizon), side="right")
        if len(self._rows) == 1:
            return np.zeros(horizon, dtype=np.intp)
        if len(self._rows) < horizon:
            raise InputError(
                f"the means have {len(self._rows):,} rows for {horizon:,} steps; give a row for "
                "each step, or say with change_at after how many steps each later row starts"
            )
        return np.arange(horizon)

    def _draw(self, rng: Any, runs: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        used = self.phases(horizon)[-1] + 1
        means = _draw_many(self.means, self._checked, self._rows, rng, runs)[:, :used]
        return np.array(means, order="C"), np.empty((runs, horizon, 0))

    def lai_robbins(self) -> float | None:
        if callable(self.means) or len(self._rows) > 1:
            return None
        means = self._rows[0]
        gaps = means.max() - means
        with np.errstate(all="ignore"):
            return float(np.sum(gaps / self._divergence(means, means.max()), where=gaps > 0))


@dataclass(frozen=True, eq=False)
class BernoulliArms(_PlainArms):
    """Arms that pay 1 with the chances ``means``, and otherwise 0.

    Parameters
    ----------
    means
        A number for each arm. For arms that change, a row of them for each step, or for each
        phase. For arms drawn anew in each run, a function of ``rng`` that returns either.
    change_at
        The number of steps after which each row but the first takes over.
    """

    kind, support, prior, _variate = BERNOULLI, BetaBernoulli.support, BetaBernoulli(), "random"
    _mean_limits = (0, 1)

    def _noise_sds(self, means: np.ndarray) -> np.ndarray:
        return np.full(means.shape[1], 0.5)

    def _divergence(self, means: np.ndarray, best: float) -> np.ndarray:
        return rel_entr(means, best) + rel_entr(1 - means, 1 - best)


@dataclass(frozen=True, eq=False)
class GaussianArms(_PlainArms):
    """Arms with normal rewards. ``sds`` is one number or one an arm; see `BernoulliArms`."""

    sds: ArrayLike = 1.0

    kind, support, prior, _variate = GAUSSIAN, ANY_NUMBER, NormalInverseChi2(), "standard_normal"

    def _noise_sds(self, means: np.ndarray) -> np.ndarray:
        return _sds(self.sds, means.shape[1])

    def _divergence(self, means: np.ndarray, best: float) -> np.ndarray:
        return 0.5 * ((best - means) / self._sds) ** 2


@dataclass(frozen=True, eq=False)
class PoissonArms(_PlainArms):
    """Arms whose rewards are Poisson counts. The parameters are those of `BernoulliArms`."""

    kind, support, prior, _variate = POISSON, GammaPoisson.support, GammaPoisson(), "random"
    _mean_limits = (0, 1e9)

    def _noise_sds(self, means: np.ndarray) -> np.ndarray:
        return np.sqrt(means.max(axis=0))

    def _divergence(self, means: np.ndarray, best: float) -> np.ndarray:
        return rel_entr(means, best) + best - means


@dataclass(frozen=True, eq=False)
class ExponentialArms(_PlainArms):
    """Arms with exponential rewards. The parameters are those of `BernoulliArms`."""

    kind, prior, _variate = EXPONENTIAL, GammaExponential(), "standard_exponential"
    support = Support("positive numbers", 1e-130)
    _mean_limits = (1e-100, 1e100)

    def _noise_sds(self, means: np.ndarray) -> np.ndarray:
        return means.max(axis=0)

    def _divergence(self, means: np.ndarray, best: float) -> np.ndarray:
        return means / best - 1 - np.log(means / best)


@dataclass(frozen=True, eq=False)
class LinearArms(Arms):
    """Arms whose rewards are normal about ``coefficients[arm] @ context``.

    Parameters
    ----------
    coefficients
        A row for each arm, or a function of ``rng`` that draws them anew for each run.
    sds
        The noise's standard deviation: one number, or one for each arm.
    contexts
        ``contexts(rng, steps)`` returns a row for each step. By default features are N(0, 1).
    """

    coefficients: Drawn
    sds: ArrayLike = 1.0
    contexts: Callable[[np.random.Generator, int], ArrayLike] | None = None

    kind, support, prior, _variate = GAUSSIAN, ANY_NUMBER, NormalInverseChi2(), "standard_normal"

    def __post_init__(self) -> None:
        example = _draw_once(self.coefficients, self._checked)
        self.__dict__.update(_example=example, _sds=_sds(self.sds, len(example)))
        if not (self.contexts is None or callable(self.contexts)):
            raise InputError("contexts must be a function, contexts(rng, steps)")

    @staticmethod
    def _checked(given: Any) -> np.ndarray:
        coefficients = np.array(finite("coefficients", given))
        if coefficients.ndim != 2 or not coefficients.size:
            raise InputError(
                f"coefficients must be shaped (arm, feature), not {coefficients.shape}"
            )
        return coefficients

    @property
    def features(self) -> int:
        return self.__dict__["_example"].shape[1]

    def phases(self, horizon: int) -> np.ndarray:
        return np.arange(horizon)

    def _draw(self, rng: Any, runs: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        example = self.__dict__["_example"]
        coefficients = _draw_many(self.coefficients, self._checked, example, rng, runs)
        if self.contexts is None:
            contexts = rng.standard_normal((runs, horizon, self.features))
        else:
            with users_code("the function for the contexts", None):
                contexts = finite("contexts", [self.contexts(rng, horizon) for _ in range(runs)])
            if contexts.shape[1:] != (horizon, self.features):
                raise InputError(
                    f"contexts(rng, {horizon}) must return shape {(horizon, self.features)}, "
                    f"not {contexts.shape[1:]}"
                )
        return np.einsum("rsf,raf->rsa", contexts, coefficients, order="C"), contexts


def require_fit(policy: Any, arms: Any) -> None:
    """Refuse a policy that could not learn from these arms."""
    if not isinstance(arms, Arms):
        raise InputError(f"arms must be such as BernoulliArms([0.1, 0.2]), not {arms!r:.80}")
    given, taken, name = arms.support, policy.support, type(arms).__name__
    if given.low < taken.low or given.high > taken.high or taken.whole > given.whole:
        raise InputError(
            f"{policy.label} does not fit {name}: its rewards must be {taken.description}; "
            f"a prior that fits is {type(arms.prior).__name__}(), with Thompson or BayesUCB"
        )
    if policy.contextual and not arms.features:
        raise InputError(f"{policy.label} needs contexts, which {name} lack; use LinearArms")
    policy.new_state(1, arms.features)


def _sds(given: ArrayLike, arms: int) -> np.ndarray:
    sds = finite("sds", given)
    if sds.shape not in ((), (arms,)) or (sds < 0).any():
        raise InputError(f"sds must be one number of at least 0, or {arms} of them, not {given!r}")
    return np.full(arms, sds)


def _draw_once(source: Drawn, checked: Callable[[Any], np.ndarray], rng: Any = None) -> np.ndarray:
    if not callable(source):
        return checked(source)
    with users_code("the function that draws the arms", None):
        return checked(source(rng or np.random.default_rng(0)))


def _draw_many(source: Drawn, checked: Any, example: np.ndarray, rng: Any, runs: int) -> np.ndarray:
    if not callable(source):
        return np.broadcast_to(example, (runs, *example.shape))
    drawn = [_draw_once(source, checked, rng) for _ in range(runs)]
    if any(one.shape != example.shape for one in drawn):
        raise InputError("the function that draws the arms must return the same shape every time")
    return np.array(drawn)
