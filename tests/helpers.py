import arviz_stats
import numpy as np
from scipy import signal


def z_score(draws, expected, expected_error=0.0):
    """How many Monte Carlo standard errors the mean of (chain, draw) values is from expected."""
    draws = np.asarray(draws, float)
    error = arviz_stats.mcse(draws, chain_axis=0, draw_axis=1)
    return abs(draws.mean() - expected) / np.hypot(error, expected_error)


def autoregressive(rng, shape, rho):
    """Stationary standard normal chains, shaped (chain, draw, ...), with autocorrelation rho."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)
