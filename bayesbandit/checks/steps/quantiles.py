"""A stand-in for ``rng`` that makes a step a smooth function of standard normal variates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special


class QuantileGenerator(np.random.Generator):
    """Answer each request with that distribution's quantile at Φ(z), for the next z supplied.

    Whatever has no smooth quantile function, such as a discrete draw, is drawn at random, and
    ``is_smooth`` then turns false.

    Parameters
    ----------
    supply
        Returns the next ``count`` values of z, given how many have been ``used``.
    bit_generator
        The source of the draws that are made at random.
    """

    def __init__(
        self, supply: Callable[[int, int], np.ndarray], bit_generator: np.random.BitGenerator
    ) -> None:
        super().__init__(bit_generator)
        self._supply = supply
        self._untouched = repr(bit_generator.state)
        self.used = 0

    @property
    def is_smooth(self) -> bool:
        return repr(self.bit_generator.state) == self._untouched

    def _z(self, size: Any, *parameters: Any) -> Any:
        shape = np.broadcast(0, *parameters).shape if size is None else np.empty(size, bool).shape
        count = int(np.prod(shape)) if shape else 1
        z = self._supply(self.used, count)
        self.used += count
        return z.reshape(shape)[()]

    def standard_normal(self, size: Any = None) -> Any:  # type: ignore[override]
        return self._z(size).copy()

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + _positive(scale) * self._z(size, loc, scale)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None, *_: Any, **__: Any) -> Any:
        rows = () if size is None else np.empty(size, bool).shape
        return mean + self._z((*rows, len(mean))) @ np.linalg.cholesky(cov).T

    def random(self, size: Any = None) -> Any:  # type: ignore[override]
        return special.ndtr(self._z(size))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * special.ndtr(self._z(size, low, high))

    def standard_exponential(self, size: Any = None) -> Any:  # type: ignore[override]
        return self.exponential(1.0, size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return -_positive(scale) * special.log_ndtr(-self._z(size, scale))

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:  # type: ignore[override]
        return self.gamma(shape, 1.0, size)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        z = self._z(size, shape, scale)
        return _positive(scale) * special.gammaincinv(_positive(shape), special.ndtr(z))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self.gamma(np.divide(df, 2), 2.0, size)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return special.betaincinv(_positive(a), _positive(b), special.ndtr(self._z(size, a, b)))

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        """Break a stick, which takes one variate fewer than there are shares."""
        alpha = _positive(alpha)
        rows = () if size is None else np.empty(size, bool).shape
        beyond = np.cumsum(alpha[::-1])[::-1][1:]
        z = self._z((*rows, len(beyond)))
        broken = special.betaincinv(alpha[:-1], beyond, special.ndtr(z))
        kept = np.cumprod(special.betaincinv(beyond, alpha[:-1], special.ndtr(-z)), axis=-1)
        ones = np.ones((*rows, 1))
        return np.concatenate([broken, ones], -1) * np.concatenate([ones, kept], -1)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return special.stdtrit(_positive(df), special.ndtr(self._z(size, df)))

    def standard_cauchy(self, size: Any = None) -> Any:
        return np.tan(np.pi * (self.random(size) - 0.5))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + _positive(scale) * special.logit(special.ndtr(self._z(size, loc, scale)))

    def weibull(self, a: Any, size: Any = None) -> Any:
        return self.exponential(np.ones(np.shape(a)), size) ** (1 / _positive(a))

    def pareto(self, a: Any, size: Any = None) -> Any:
        return np.expm1(self.exponential(1 / _positive(a), size))


def _positive(parameter: Any) -> Any:
    """Refuse what NumPy would refuse, and return the parameter in double precision."""
    parameter = np.asarray(parameter, float)
    if not (parameter >= 0).all():
        raise ValueError("a scale or shape is negative or NaN")
    return parameter[()]
