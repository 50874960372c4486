"""Bugs planted in the gallery's samplers. Each function returns a case with its bugs."""

# Each wrong step takes the name of the step that it replaces.
# ruff: noqa: F811

import importlib
import math

import numpy as np
from bayesbandit.models.hierarchical_arms import log_evidence
from bayesbandit.models.mixture import tally

import bayesbandit as bb
from benchmarks.wrong_steps.planting import Case


def _case(name, data):
    module = importlib.import_module(f"bayesbandit.models.{name}")
    model = getattr(module, "pymc_joint", module.pymc_model)
    data = data(module.example_data) if callable(data) else data
    return Case(name, module.sampler, model, data, module.calibration_data(), module.pymc_model)


def gaussian2d(large):
    case = _case("gaussian2d", {"a": 0.95 if large else 0.5})

    @case.plant("wrong sign")
    def x1(rng, x2, mean1, mean2, slope1, sd1):
        return rng.normal(mean1 - slope1 * (x2 - mean2), sd1)

    return case


def normal(large):
    y = np.random.default_rng(0).normal(10, 2, 1000 if large else 20)
    case = _case("normal", {"y": y, "mu0": 0.0, "sd0": 10.0, "nu0": 1.0, "var0": 1.0})

    @case.plant("variance for sd")
    def mu(rng, sigma2, n, ybar, mu0, sd0):
        variance = 1 / (n / sigma2 + 1 / sd0**2)
        return rng.normal(variance * (n * ybar / sigma2 + mu0 / sd0**2), variance)

    @case.plant("prior dropped")
    def mu(rng, sigma2, n, ybar):
        return rng.normal(ybar, np.sqrt(sigma2 / n))

    @case.plant("n - 1 for n")
    def mu(rng, sigma2, n, ybar, mu0, sd0):
        variance = 1 / ((n - 1) / sigma2 + 1 / sd0**2)
        return rng.normal(ybar + variance / sd0**2 * (mu0 - ybar), np.sqrt(variance))

    @case.plant("shape off by 1/2")
    def sigma2(rng, mu, n, ybar, squares, nu0, var0):
        rate = (nu0 * var0 + squares + n * (ybar - mu) ** 2) / 2
        return 1 / rng.gamma((nu0 + n + 1) / 2, 1 / rate)

    @case.plant("squares about ybar, not mu")
    def sigma2(rng, n, squares, nu0, var0):
        return (nu0 * var0 + squares) / rng.chisquare(nu0 + n)

    right = {step.name: step.function for step in case.sampler(y).steps}
    draw_mu, draw_sigma2 = right["mu"], right["sigma2"]

    @bb.step("mu", "sigma2")
    def both(rng, mu, sigma2, n, ybar, squares, mu0, sd0, nu0, var0):
        new_mu = draw_mu(rng, sigma2, n, ybar, mu0, sd0)
        return new_mu, draw_sigma2(rng, mu, n, ybar, squares, nu0, var0)

    case.bugs.append(case.with_steps("stale value", lambda _: [both], "both"))
    return case


def regression(large):
    case = _case("regression", lambda example: example(1000, 10) if large else example(20, 3))

    @case.plant("transposed Cholesky factor")
    def beta(rng, sigma2, UtX, Uty, beta_sd):
        cov = np.linalg.inv(UtX.T @ UtX / sigma2 + np.eye(len(Uty)) / beta_sd**2)
        noise = np.linalg.cholesky(cov).T @ rng.standard_normal(len(Uty))
        return cov @ (UtX.T @ Uty) / sigma2 + noise

    @case.plant("rate for scale")
    def mixing(rng, sigma2, sigma_scale):
        return rng.exponential(1 / sigma2 + 1 / sigma_scale**2)

    @case.plant("shape off by 1/2")
    def sigma2(rng, beta, mixing, n, UtX, Uty, least_squares):
        return (mixing + (least_squares + np.sum((Uty - UtX @ beta) ** 2)) / 2) / rng.gamma(n / 2)

    return case


def eight_schools(large):
    case = _case("eight_schools", lambda example: example(100 if large else 8))

    @case.plant("wrong index in one group")
    def theta(rng, mu, tau, y, sigma):
        own = y.copy()
        own[-1] = y[-2]
        share = tau**2 / (tau**2 + sigma**2)
        return rng.normal(mu + share * (own - mu), sigma * np.sqrt(share))

    @case.plant("one variate for all groups")
    def theta(rng, mu, tau, y, sigma):
        share = tau**2 / (tau**2 + sigma**2)
        return mu + share * (y - mu) + sigma * np.sqrt(share) * rng.standard_normal()

    @case.plant("sd for variance")
    @bb.step("mu", marginalizes=["theta"])
    def mu(rng, tau, y, sigma, mu_sd):
        weight = 1 / (sigma**2 + tau)
        variance = 1 / (weight.sum() + 1 / mu_sd**2)
        return rng.normal(variance * (weight @ y), np.sqrt(variance))

    @case.plant("missing Jacobian")
    @bb.step("tau", marginalizes=["theta"])
    def tau(rng, tau, mu, y, sigma, tau_scale):
        def log_density(t):
            variance = sigma**2 + t**2
            fit = np.sum(np.log(variance) + (y - mu) ** 2 / variance)
            return -np.log1p((t / tau_scale) ** 2) - fit / 2

        new = np.exp(np.log(tau) + rng.normal())
        return new if np.log(rng.random()) < log_density(new) - log_density(tau) else tau

    return case


def pumps(large):
    case = _case("pumps", lambda example: example(100 if large else 10))

    @case.plant("rate for scale")
    def theta(rng, alpha, beta, x, t):
        return rng.gamma(alpha + x, beta + t)

    @case.plant("prior dropped")
    def beta(rng, alpha, theta):
        return rng.gamma(len(theta) * alpha, 1 / theta.sum())

    @case.plant("missing Hastings term")
    def alpha(rng, alpha, beta, theta, alpha_prior):
        n, logs = len(theta), np.log(beta * theta).sum()

        def log_density(a):
            return (
                (alpha_prior[0] - 1) * np.log(a) + a * (logs - alpha_prior[1]) - n * math.lgamma(a)
            )

        new = alpha * np.exp(1.5 * rng.normal() / np.sqrt(n))
        return new if np.log(rng.random()) < log_density(new) - log_density(alpha) else alpha

    misorder = case.with_steps(
        "collapsed step out of order",
        lambda s: [s["alpha"], s["theta"], s["beta"]],
        more_init=lambda data: {"theta": (data["x"] + 1) / data["t"]},
    )
    case.bugs.append(misorder)
    return case


def change_point(large):
    case = _case("change_point", lambda example: example(1000 if large else 20))

    @case.plant("count off by one")
    def late(rng, s, before, total, prior_rate):
        return rng.gamma(1 + total - before[s], 1 / (prior_rate + len(before) - s - 1))

    @case.plant("index off by one")
    def s(rng, early, late, before, index):
        drawn = bb.categorical(rng, before * np.log(early / late) - index * (early - late))
        return max(drawn - 1, 0)

    @case.plant("data ignored")
    def early(rng, prior_rate):
        return rng.gamma(1.0, 1 / prior_rate)

    return case


def probit(large):
    case = _case("probit", lambda example: example(1000 if large else 20))

    @case.plant("wrong truncation bound")
    def z(rng, beta, X, low, high):
        return bb.truncated_normal(rng, X @ beta, 1.0, low + 0.1, high)

    @case.plant("clipped, not truncated")
    def z(rng, beta, X, low, high):
        return np.minimum(np.maximum(rng.normal(X @ beta, 1.0), low + 1e-6), high)

    @case.plant("transposed Cholesky factor")
    def beta(rng, z, projection, cov_factor):
        return projection @ z + cov_factor.T @ rng.standard_normal(len(cov_factor))

    @case.plant("missing Jacobian")
    @bb.step("z", "beta")
    def rescale(rng, z, beta, X, beta_sd):
        residual = z - X @ beta
        factor = np.sqrt(rng.chisquare(len(z)) / (residual @ residual + beta @ beta / beta_sd**2))
        return factor * z, factor * beta

    return case


def mixture(large):
    case = _case("mixture", lambda example: example(1000 if large else 20))

    @case.plant("1 / sigma left out")
    def z(rng, weight, mu, sigma, y):
        distance = (y.reshape(-1, 1) - mu) / sigma
        return bb.categorical(rng, np.log(weight) - distance**2 / 2)

    @case.plant("count off by one")
    def weight(rng, z, components, concentration):
        return rng.dirichlet(concentration + np.bincount(z[1:], minlength=components))

    @case.plant("sd for variance")
    def mu(rng, z, sigma, y, mu_sd):
        new = np.empty(len(sigma))
        for k in range(len(sigma)):
            count, total, _ = tally(z, y, 0.0, k)
            variance = 1 / (count / sigma[k] ** 2 + 1 / mu_sd)
            new[k] = rng.normal(variance * total / sigma[k] ** 2, np.sqrt(variance))
        return new

    return case


def hierarchical_arms(large):
    case = _case("hierarchical_arms", lambda example: example(100 if large else 8))

    @case.plant("trials for failures")
    def theta(rng, mean, log_kappa, successes, failures):
        kappa = np.exp(log_kappa)
        return rng.beta(mean * kappa + successes, (1 - mean) * kappa + failures + successes)

    @case.plant("prior dropped")
    @bb.step("mean", marginalizes=["theta"])
    def mean(rng, mean, log_kappa, successes, failures, width):
        def log_density(m):
            return log_evidence(m, np.exp(log_kappa), successes, failures)

        return bb.slice_update(rng, log_density, mean, width, low=0.0, high=1.0)

    @case.plant("Jacobian added twice")
    @bb.step("log_kappa", marginalizes=["theta"])
    def log_kappa(rng, log_kappa, mean, successes, failures, kappa0, log_kappa_sd):
        def log_density(k):
            prior = k - ((k - np.log(kappa0)) / log_kappa_sd) ** 2 / 2
            return prior + log_evidence(mean, np.exp(k), successes, failures)

        return bb.slice_update(rng, log_density, log_kappa, log_kappa_sd)

    return case


GALLERY = [
    gaussian2d,
    normal,
    regression,
    eight_schools,
    pumps,
    change_point,
    probit,
    mixture,
    hierarchical_arms,
]
