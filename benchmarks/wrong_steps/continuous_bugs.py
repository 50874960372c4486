"""Bugs in models from outside the gallery, in plain NumPy and SciPy, with no calibration data."""

import numpy as np
import pymc as pm
from scipy import special, stats

from benchmarks.wrong_steps.planting import simple_case


def wishart():
    def model(y):
        with pm.Model() as m:
            mu = pm.Normal("mu", 0, 3, shape=3)
            pm.MvNormal("y", mu, tau=pm.Wishart("Q", 5, V=np.eye(3) / 5), observed=y)
        return m

    def mu(rng, Q, y):
        cov = np.linalg.inv(len(y) * Q + np.eye(3) / 9)
        return rng.multivariate_normal(cov @ Q @ y.sum(axis=0), cov)

    def Q(rng, mu, y):
        scale = np.linalg.inv(5 * np.eye(3) + (y - mu).T @ (y - mu))
        return stats.wishart.rvs(5 + len(y), scale, random_state=rng)

    y = np.random.default_rng(1).normal(size=(40, 3)) @ [[1, 0.6, 0], [0, 1, -0.5], [0, 0, 2]]
    case = simple_case("wishart", [mu, Q], {"Q": np.eye(3)}, model, {"y": y})

    @case.plant("degrees of freedom off by one")
    def Q(rng, mu, y):
        scale = np.linalg.inv(5 * np.eye(3) + (y - mu).T @ (y - mu))
        return stats.wishart.rvs(4 + len(y), scale, random_state=rng)

    @case.plant("correlations ignored")
    def mu(rng, Q, y):
        cov = np.linalg.inv(len(y) * Q + np.eye(3) / 9)
        return rng.normal(cov @ Q @ y.sum(axis=0), np.sqrt(np.diag(cov)))

    return case


def logistic():
    def model(X, y):
        with pm.Model() as m:
            pm.Bernoulli("y", logit_p=X @ pm.Normal("b", 0, 1, shape=3), observed=y)
        return m

    def log_likelihood(b, X, y):
        eta = X @ b
        return np.sum(y * eta - np.log1p(np.exp(eta)))

    def b(rng, b, X, y):
        new = b + rng.normal(0, 0.3, size=3)
        gain = log_likelihood(new, X, y) - log_likelihood(b, X, y) - (new @ new - b @ b) / 2
        return new if np.log(rng.uniform()) < gain else b

    rng = np.random.default_rng(2)
    X = rng.normal(size=(100, 3))
    data = {"X": X, "y": rng.binomial(1, special.expit(X @ [1.5, -1, 0]))}
    case = simple_case("logistic", [b], {"b": np.zeros(3)}, model, data)

    @case.plant("prior dropped")
    def b(rng, b, X, y):
        new = b + rng.normal(0, 0.3, size=3)
        gain = log_likelihood(new, X, y) - log_likelihood(b, X, y)
        return new if np.log(rng.uniform()) < gain else b

    @case.plant("uniform not logged")
    def b(rng, b, X, y):
        new = b + rng.normal(0, 0.3, size=3)
        gain = log_likelihood(new, X, y) - log_likelihood(b, X, y) - (new @ new - b @ b) / 2
        return new if rng.uniform() < gain else b

    return case


def lasso():
    def model(X, y):
        with pm.Model() as m:
            v = pm.Exponential("v", 2.0, shape=5)
            pm.Normal("y", X @ pm.Normal("b", 0, v**0.5), 1, observed=y)
        return m

    def b(rng, v, X, y):
        lower = np.linalg.cholesky(X.T @ X + np.diag(1 / v))
        return np.linalg.solve(lower.T, np.linalg.solve(lower, X.T @ y) + rng.normal(size=5))

    def v(rng, b):
        return 1 / rng.wald(2 / np.abs(b), 4.0)

    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 5))
    data = {"X": X, "y": rng.normal(X @ [2, 0, 0, -1, 0])}
    case = simple_case("lasso", [b, v], {"v": np.ones(5)}, model, data)

    @case.plant("penalty not squared")
    def v(rng, b):
        return 1 / rng.wald(2 / np.abs(b), 2.0)

    @case.plant("solved with the wrong triangle")
    def b(rng, v, X, y):
        precision = X.T @ X + np.diag(1 / v)
        noise = np.linalg.solve(np.linalg.cholesky(precision), rng.normal(size=5))
        return np.linalg.solve(precision, X.T @ y) + noise

    return case


def censored():
    def model(y, limit):
        with pm.Model() as m:
            mu, s2 = pm.Flat("mu"), pm.InverseGamma("s2", 2, 2)
            pm.Normal("y", mu, s2**0.5, observed=y)
            hidden = pm.Normal("hidden", mu, s2**0.5, shape=len(limit))
            pm.Potential("above", pm.math.switch(hidden > limit, 0, -np.inf))
        return m

    def hidden(rng, mu, s2, limit):
        sd = np.sqrt(s2)
        return stats.truncnorm.rvs((limit - mu) / sd, np.inf, mu, sd, random_state=rng)

    def mu(rng, hidden, s2, y):
        full = np.concatenate((y, hidden))
        return stats.norm(full.mean(), np.sqrt(s2 / full.size)).rvs(random_state=rng)

    def s2(rng, hidden, mu, y):
        full = np.concatenate((y, hidden))
        scale = 2 + np.sum((full - mu) ** 2) / 2
        return stats.invgamma.rvs(2 + full.size / 2, scale=scale, random_state=rng)

    data = {"y": np.random.default_rng(4).normal(1, 2, 50), "limit": np.linspace(1, 4, 8)}
    case = simple_case("censored", [hidden, mu, s2], {"mu": 0.0, "s2": 1.0}, model, data)

    @case.plant("bound not standardised")
    def hidden(rng, mu, s2, limit):
        return stats.truncnorm.rvs(limit, np.inf, mu, np.sqrt(s2), random_state=rng)

    @case.plant("censored values not counted")
    def s2(rng, hidden, mu, y):
        scale = 2 + np.sum((np.concatenate((y, hidden)) - mu) ** 2) / 2
        return scale / rng.standard_gamma(2 + y.size / 2)

    return case


def autoregression():
    def model(y):
        with pm.Model() as m:
            phi, sd = pm.Uniform("phi", -1, 1), pm.HalfNormal("sd", 2)
            pm.Normal("later", phi * y[:-1], sd, observed=y[1:])
        return m

    def phi(rng, sd, y):
        squares = y[:-1] @ y[:-1]
        while True:
            value = rng.normal(y[:-1] @ y[1:] / squares, sd / np.sqrt(squares))
            if abs(value) < 1:
                return value

    def log_density(sd, n, squares):
        return -n * np.log(sd) - squares / (2 * sd**2) - sd**2 / 8

    def sd(rng, sd, phi, y):
        n, squares, new = (
            len(y) - 1,
            np.sum((y[1:] - phi * y[:-1]) ** 2),
            sd * rng.lognormal(0, 0.2),
        )
        gain = log_density(new, n, squares) - log_density(sd, n, squares) + np.log(new / sd)
        return new if rng.random() < np.exp(gain) else sd

    data = {"y": np.random.default_rng(5).normal(size=80).cumsum()}
    case = simple_case("autoregression", [phi, sd], {"sd": 1.0}, model, data)

    @case.plant("bound forgotten")
    def phi(rng, sd, y):
        squares = y[:-1] @ y[:-1]
        return rng.normal(y[:-1] @ y[1:] / squares, sd / np.sqrt(squares))

    @case.plant("missing Hastings term")
    def sd(rng, sd, phi, y):
        n, squares, new = (
            len(y) - 1,
            np.sum((y[1:] - phi * y[:-1]) ** 2),
            sd * rng.lognormal(0, 0.2),
        )
        gain = log_density(new, n, squares) - log_density(sd, n, squares)
        return new if rng.random() < np.exp(gain) else sd

    return case


def local_level():
    def model(y):
        with pm.Model() as m:
            q = pm.InverseGamma("q", 3, 1)
            start = pm.Normal.dist(0, 2)
            x = pm.GaussianRandomWalk("x", sigma=q**0.5, init_dist=start, shape=len(y))
            pm.Normal("y", x, 1, observed=y)
        return m

    def smooth(rng, q, y, shrink):
        mean, var = np.empty(len(y)), np.empty(len(y))
        m, v = 0.0, 4.0
        for t in range(len(y)):
            mean[t], var[t] = m + v / (v + 1) * (y[t] - m), v / (v + 1)
            m, v = mean[t], var[t] + q
        x = np.empty(len(y))
        x[-1] = rng.normal(mean[-1], np.sqrt(var[-1]))
        for t in range(len(y) - 2, -1, -1):
            gain = var[t] / (var[t] + q)
            spread = np.sqrt(var[t] * (1 - shrink * gain))
            x[t] = rng.normal(mean[t] + gain * (x[t + 1] - mean[t]), spread)
        return x

    def x(rng, q, y):
        return smooth(rng, q, y, 1.0)

    def q(rng, x):
        return 1 / rng.gamma(3 + (len(x) - 1) / 2, 1 / (1 + np.sum(np.diff(x) ** 2) / 2))

    data = {"y": np.random.default_rng(6).normal(size=250).cumsum() / 2}
    case = simple_case("local_level", [x, q], {"q": 1.0}, model, data)

    @case.plant("filtered variance in the backward pass")
    def x(rng, q, y):
        return smooth(rng, q, y, 0.0)

    @case.plant("n for n - 1")
    def q(rng, x):
        return 1 / rng.gamma(3 + len(x) / 2, 1 / (1 + np.sum(np.diff(x) ** 2) / 2))

    return case


def uniform_range():
    def model(y):
        with pm.Model() as m:
            pm.Uniform("y", pm.Uniform("bottom", -3, 0.5), pm.Uniform("top", 1, 9), observed=y)
        return m

    def top(rng, bottom, y):
        while True:
            value = bottom + (max(y.max(), 1) - bottom) * (1 + rng.pareto(len(y) - 1))
            if value < 9:
                return value

    def bottom(rng, top, y):
        near, far = (top - min(y.min(), 0.5)) ** (1 - len(y)), (top + 3) ** (1 - len(y))
        return top - rng.uniform(far, near) ** (1 / (1 - len(y)))

    data = {"y": np.random.default_rng(7).uniform(0, 4, 12)}
    case = simple_case("uniform_range", [top, bottom], {"bottom": -1.0}, model, data)

    @case.plant("Lomax for Pareto")
    def top(rng, y):
        return y.max() + rng.pareto(len(y) - 1)

    @case.plant("part of the support")
    def bottom(rng, top, y):
        near, far = (top - min(y.min(), 0.5)) ** (1 - len(y)), (top + 1) ** (1 - len(y))
        return top - rng.uniform(far, near) ** (1 / (1 - len(y)))

    return case


CONTINUOUS = [wishart, logistic, lasso, censored, autoregression, local_level, uniform_range]
