"""The value of one policy, estimated from the log of another."""

import dataclasses
import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesbandit._runtime.errors import InputError, suggest
from bayesbandit.bandits.off_policy_interval import ratio_bound

METHODS = {"ips": "IPS", "snips": "SNIPS", "dr": "doubly robust"}
_FEWEST_EFFECTIVE_ROWS = 30
# The weights of a sound log average 1. Rounded probabilities can move that this far.
_ROUNDING = 0.005
_WEIGHTS_FALSE_ALARM = 5e-4
# A probability computed as a sum can pass 1 by this much.
_SLACK = 1e-9


@dataclass(frozen=True)
class PolicyValue:
    """A policy's estimated reward per decision.

    Attributes
    ----------
    value, low, high
        The estimate and its interval.
    prob
        The interval's confidence level.
    method
        ``"ips"``, ``"snips"``, ``"dr"`` or ``"replay"``.
    n
        The number of rows in the log.
    effective_n
        (Σw)² / Σw² of the weights w: about how many rows the estimate rests on.
    max_weight, mean_weight
        The largest weight, and the mean, which is near 1 in a sound log.
    caveats
        Each reason why the log cannot support the question.
    """

    value: float
    low: float
    high: float
    prob: float
    method: str
    n: int
    effective_n: float
    max_weight: float
    mean_weight: float
    caveats: tuple[str, ...] = ()

    @property
    def supported(self) -> bool:
        """Whether the log can support the question, as far as the log itself shows."""
        return not self.caveats

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON types, with None for a bound that is infinite."""
        fields = dataclasses.asdict(self) | {"caveats": list(self.caveats)}
        infinite = {key: None for key in ("low", "high") if math.isinf(fields[key])}
        return fields | infinite | {"supported": self.supported}

    def __str__(self) -> str:
        return (
            f"{self.value:.4g} ({100 * self.prob:g}% interval {self.low:.4g} to {self.high:.4g}) "
            f"by {METHODS.get(self.method, self.method)}; effective size {self.effective_n:,.0f} "
            f"of {self.n:,} rows, largest weight {self.max_weight:.4g}"
        ) + "".join(f"\nNot supported by the log: {caveat}" for caveat in self.caveats)


def off_policy_value(
    rewards: ArrayLike,
    logged_probability: ArrayLike,
    target_probability: ArrayLike,
    *,
    method: str = "snips",
    prob: float = 0.95,
    reward_range: tuple[float, float] | None = None,
    predicted_reward: ArrayLike | None = None,
    predicted_target_value: ArrayLike | None = None,
) -> PolicyValue:
    """Estimate the mean reward of a target policy from decisions that another policy made.

    With weights w = target / logged, IPS is Σ w r / n, SNIPS is Σ w r / Σ w, and the doubly
    robust estimate (Dudík, Langford and Li, 2011) is Σ [v + w (r - q)] / n.

    Parameters
    ----------
    rewards
        The reward r of each logged decision.
    logged_probability, target_probability
        The chance that each policy gives to the arm that was chosen. One number serves all rows.
    method
        ``"snips"``, ``"ips"`` or ``"dr"``.
    prob
        The interval's confidence level.
    reward_range
        The least and greatest possible reward. By default (0, 1) for rewards that are all 0 or 1,
        and otherwise the range seen.
    predicted_reward, predicted_target_value
        For ``"dr"``, a model's predictions for each row: q for the arm that was chosen, and v
        averaged over the target policy's choices. Fit the model to other rows than it predicts.

    Returns
    -------
    PolicyValue
        With a warning, and ``supported`` false, where the log cannot support the question.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> second = rng.random(5000) < 0.2
    >>> rewards = rng.random(5000) < np.where(second, 0.6, 0.3)
    >>> always_second = off_policy_value(rewards, np.where(second, 0.2, 0.8), second)
    >>> always_second.low < 0.6 < always_second.high
    True
    """
    log = WeightedLog.of(rewards, logged_probability, target_probability, reward_range)
    result = log.value(method, prob, predicted_reward, predicted_target_value)
    for caveat in result.caveats:
        warnings.warn(f"the log cannot support this estimate: {caveat}", stacklevel=2)
    return result


@dataclass(frozen=True)
class WeightedLog:
    """Rewards and importance weights, validated and summarised once for any estimator."""

    rewards: np.ndarray
    weights: np.ndarray
    stated_range: tuple[float, float] | None
    known_range: tuple[float, float] | None
    effective_n: float
    heavy_weight: float
    summary: dict[str, Any]
    unseen_share: float
    caveats: tuple[str, ...]

    @classmethod
    def of(
        cls,
        rewards: ArrayLike,
        logged: ArrayLike,
        target: ArrayLike,
        reward_range: tuple[float, float] | None,
    ) -> "WeightedLog":
        """Check the columns of a log, and weigh its rows."""
        r = as_column("rewards", rewards)
        logged = as_column("logged_probability", logged, len(r))
        target = as_column("target_probability", target, len(r))
        require("logged_probability", logged, (logged > 0) & (logged <= 1 + _SLACK), "in (0, 1]")
        require("target_probability", target, (target >= 0) & (target <= 1 + _SLACK), "in [0, 1]")
        require("logged_probability", logged, logged > 1e-90, "large enough to divide by")
        known = _known_range(r, reward_range)
        w = target / logged
        if not (total := float(w.sum())):
            raise InputError(
                "all weights are 0: the target policy would never make a choice that is in the log"
            )
        squares = float(w @ w)
        # The weight typical of the rows that make up the variance.
        heavy = float(np.einsum("i,i,i", w, w, w)) / squares
        mean, effective_n = total / len(w), total**2 / squares

        caveats, unseen = [], 0.0
        if effective_n < _FEWEST_EFFECTIVE_ROWS:
            caveats.append(
                f"it is worth only {effective_n:.3g} of its {len(w):,} rows for this policy; "
                "log more decisions, or explore the target's choices more often"
            )
        if abs(mean - 1) > _ROUNDING:
            level = _WEIGHTS_FALSE_ALARM if mean > 1 else 1 - _WEIGHTS_FALSE_ALARM
            nearest = ratio_bound(w, None, (0.0 if mean > 1 else heavy, 1.0), level)
            if nearest < 1 - _ROUNDING and mean < 1:
                unseen = 1 - mean
                caveats.append(
                    f"the weights average {mean:.3g}, not 1, so about {unseen:.1%} of the target's "
                    "choices never occur in it, or a probability is wrong; the interval allows "
                    "any reward for that share"
                )
            elif nearest > 1 + _ROUNDING and mean > 1:
                caveats.append(
                    f"the weights average {mean:.3g}, not 1, so the logged or the target "
                    "probabilities are not the true ones, or rows are missing"
                )
        summary = {"n": len(w), "max_weight": float(w.max()), "mean_weight": mean}
        return cls(r, w, reward_range, known, effective_n, heavy, summary, unseen, tuple(caveats))

    def value(
        self,
        method: str,
        prob: float,
        predicted_reward: ArrayLike | None = None,
        predicted_target_value: ArrayLike | None = None,
    ) -> PolicyValue:
        """Estimate the target's value as a ratio of sums, with its interval."""
        method = _method(method, predicted_reward, predicted_target_value)
        if not 0 < prob < 1:
            raise InputError(f"prob must lie between 0 and 1, as 0.95 does, not {prob!r}")
        r, w, heavy, caveats = self.rewards, self.weights, self.heavy_weight, self.caveats
        seen = float(r.min()), float(r.max())
        edges = np.array(self.known_range or seen)

        # Each bound allows for a heavy row with an extreme reward that the log happens to lack.
        if method == "snips":
            terms, sizes, extremes, size = w * r, w, heavy * edges, heavy
        elif method == "ips":
            corners = np.outer([w.min(), heavy], edges)
            terms, sizes, extremes, size = w * r, None, [corners.min(), corners.max()], 1.0
        else:
            q = as_column("predicted_reward", predicted_reward, len(r))
            v = as_column("predicted_target_value", predicted_target_value, len(r))
            terms = r - q
            errors = edges - w @ q / w.sum() if self.known_range else [terms.min(), terms.max()]
            terms *= w
            terms += v
            sizes, extremes, size = None, v.mean() + heavy * np.array(errors), 1.0
        value = float(terms.sum() / (len(r) if sizes is None else sizes.sum()))
        low, high = (
            ratio_bound(terms, sizes, (extreme, size), level)
            for extreme, level in zip(extremes, ((1 - prob) / 2, (1 + prob) / 2))
        )

        if self.unseen_share:
            assumed = {"snips": value, "ips": 0.0, "dr": value}[method]
            low += self.unseen_share * (edges[0] - assumed)
            high += self.unseen_share * (edges[1] - assumed)
        if self.stated_range is None and seen[0] == seen[1]:
            caveats += (f"every reward in it is {seen[0]:g}; give the range that rewards can have",)
            if self.known_range is None:
                low, high = -math.inf, math.inf
        low, high = min(low, value), max(high, value)
        if self.stated_range is not None:
            low, high = np.clip([low, high], *edges)
        elif self.known_range is not None or seen[0] >= 0:
            top = edges[1] if self.known_range else math.inf
            low, high = max(low, min(0, value)), min(high, max(top, value))
        return PolicyValue(
            value,
            float(low),
            float(high),
            prob,
            method,
            effective_n=self.effective_n,
            caveats=caveats,
            **self.summary,
        )


def as_column(name: str, values: Any, length: int | None = None) -> np.ndarray:
    """Return ``values`` as finite floats, one a row. Given ``length``, one number serves all."""
    try:
        column = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    if np.ma.is_masked(values):
        column = np.ma.filled(values.astype(float), np.nan)
    if column.ndim == 0 and length is not None:
        column = np.broadcast_to(column, length)
    if column.ndim != 1 or not column.size or len(column) != (length or len(column)):
        rows = "row" if length is None else f"of the {length:,} rows"
        raise InputError(f"{name} must have one number for each {rows}, not shape {column.shape}")
    require(name, column, np.isfinite(column), "a finite number")
    return column


def require(name: str, column: np.ndarray, valid: np.ndarray, what: str) -> None:
    """Refuse the first row that is not ``valid``."""
    if not valid.all():
        row = int(np.argmin(valid))
        raise InputError(f"{name} at row {row} (from 0) is {column[row]:g}, which is not {what}")


def _known_range(rewards: np.ndarray, stated: Any) -> tuple[float, float] | None:
    if stated is None:
        return (0.0, 1.0) if ((rewards == 0) | (rewards == 1)).all() else None
    edges = as_column("reward_range", stated)
    if len(edges) != 2 or edges[0] >= edges[1]:
        raise InputError(f"reward_range must be (least, greatest), not {stated!r}")
    low, high = edges.tolist()
    require("rewards", rewards, (rewards >= low) & (rewards <= high), f"in [{low:g}, {high:g}]")
    return low, high


def _method(name: str, *predictions: Any) -> str:
    method = str(name).lower()
    method = "dr" if method in ("doubly_robust", "doubly robust", "doubly-robust") else method
    if method not in METHODS:
        raise InputError(f"there is no method {name!r}{suggest(method, METHODS)}")
    given = [prediction is not None for prediction in predictions]
    if method == "dr" and not all(given):
        raise InputError("method 'dr' needs both predicted_reward and predicted_target_value")
    if method != "dr" and any(given):
        raise InputError(f"method {method!r} uses no predictions; pass method='dr' to use them")
    return method
