"""Bugs in models with discrete variables from outside the gallery, with no calibration data."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

import bayesbandit as bb
from benchmarks.wrong_steps.planting import simple_case


def hidden_markov():
    def model(y):
        with pm.Model() as m:
            P = pm.Dirichlet("P", np.ones((3, 3)))
            s = pm.Categorical("s", np.ones(3) / 3, shape=len(y))
            pm.Potential("moves", pt.log(P[s[:-1], s[1:]]))
            pm.Normal("y", 2.0 * s, 1, observed=y)
        return m

    def forward(P, y):
        filtered, ahead = np.empty((len(y), 3)), np.ones(3)
        for t in range(len(y)):
            weights = ahead * np.exp(-0.5 * (y[t] - 2.0 * np.arange(3)) ** 2)
            filtered[t] = weights / weights.sum()
            ahead = filtered[t] @ P
        return filtered

    def backward(rng, filtered, P):
        s = np.empty(len(filtered), dtype=np.int64)
        s[-1] = rng.choice(3, p=filtered[-1])
        for t in range(len(s) - 2, -1, -1):
            weights = filtered[t] * P[:, s[t + 1]]
            s[t] = rng.choice(3, p=weights / weights.sum())
        return s

    def s(rng, P, y):
        return backward(rng, forward(P, y), P)

    def P(rng, s):
        counts = np.ones((3, 3))
        np.add.at(counts, (s[:-1], s[1:]), 1)
        return np.array([rng.dirichlet(row) for row in counts])

    y = np.random.default_rng(1).normal(2.0 * (np.arange(60) // 3 % 3), 1)
    case = simple_case("hidden_markov", [s, P], {"P": np.ones((3, 3)) / 3}, model, {"y": y})

    @case.plant("counts transposed")
    def P(rng, s):
        counts = np.ones((3, 3))
        np.add.at(counts, (s[1:], s[:-1]), 1)
        gammas = rng.gamma(counts)
        return gammas / gammas.sum(axis=1, keepdims=True)

    @case.plant("row for column in the backward pass")
    def s(rng, P, y):
        return backward(rng, forward(P, y), P.T)

    return case


def zero_inflated():
    def model(y):
        with pm.Model() as m:
            present = pm.Bernoulli("present", pm.Beta("psi", 0.5, 0.5), shape=len(y))
            pm.Poisson("y", present * pm.Gamma("rate", 0.01, 0.01), observed=y)
        return m

    def present(rng, psi, rate, y):
        chance = psi * np.exp(-rate) / (psi * np.exp(-rate) + 1 - psi)
        return (y > 0) | (rng.random(len(y)) < chance)

    def psi(rng, present):
        return rng.beta(0.5 + present.sum(), 0.5 + len(present) - present.sum())

    def rate(rng, present, y):
        return rng.gamma(0.01 + y.sum(), 1 / (0.01 + present.sum()))

    rng = np.random.default_rng(2)
    data = {"y": rng.poisson(1.5, 200) * rng.binomial(1, 0.6, 200)}
    init = {"psi": 0.5, "rate": 1.0}
    case = simple_case("zero_inflated", [present, psi, rate], init, model, data)

    @case.plant("chance not normalised")
    def present(rng, psi, rate, y):
        return np.where(y > 0, 1, rng.binomial(1, psi * np.exp(-rate), len(y)))

    @case.plant("positive counts can be absent")
    def present(rng, psi, rate, y):
        chance = psi * np.exp(-rate) / (psi * np.exp(-rate) + 1 - psi)
        return (y > 1) | (rng.random(len(y)) < chance)

    return case


def abundance():
    def model(y):
        with pm.Model() as m:
            N = pm.Poisson("N", pm.Gamma("mean", 20, 0.1), shape=len(y))
            pm.Binomial("y", N, pm.Beta("p", 6, 14), observed=y)
        return m

    def N(rng, mean, p, y):
        return y + rng.poisson(mean * (1 - p), len(y))

    def p(rng, N, y):
        return rng.beta(6 + y.sum(), 14 + (N - y).sum())

    @bb.step("mean", marginalizes=["N"])
    def mean(rng, p, y):
        return rng.gamma(20 + y.sum(), 1 / (0.1 + p * len(y)))

    data = {"y": np.random.default_rng(3).poisson(60, 15)}
    case = simple_case("abundance", [mean, N, p], {"p": 0.3}, model, data)

    @case.plant("count off by one")
    def N(rng, mean, p, y):
        return y + 1 + rng.poisson(mean * (1 - p), len(y))

    @case.plant("prior rate dropped")
    @bb.step("mean", marginalizes=["N"])
    def mean(rng, p, y):
        return rng.gamma(20 + y.sum(), 1 / (p * len(y)))

    return case


def robust():
    def model(y):
        with pm.Model() as m:
            nu = pm.DiscreteUniform("nu", 1, 30)
            w = pm.Gamma("w", nu / 2, nu / 2, shape=len(y))
            pm.Normal("y", pm.Laplace("mu", 0, 2), tau=w, observed=y)
        return m

    def w(rng, nu, mu, y):
        return rng.chisquare(nu + 1, len(y)) / (nu + (y - mu) ** 2)

    def nu(rng, w):
        half = np.arange(1, 31) / 2
        logs = stats.gamma.logpdf(w[:, None], half, scale=1 / half).sum(axis=0)
        return rng.choice(np.arange(1, 31), p=special.softmax(logs))

    def mu(rng, mu, w, y):
        new = w @ y / w.sum() + rng.standard_normal() / np.sqrt(w.sum())
        return new if rng.exponential() > (abs(new) - abs(mu)) / 2 else mu

    data = {"y": 1 + np.random.default_rng(4).standard_t(4, 40)}
    case = simple_case("robust", [w, nu, mu], {"nu": 5, "mu": 0.0}, model, data)

    @case.plant("index for value")
    def nu(rng, w):
        half = np.arange(1, 31) / 2
        logs = len(w) * (half * np.log(half) - special.gammaln(half)) + half * np.sum(np.log(w) - w)
        return max(1, np.argmax(logs + rng.gumbel(size=30)))

    @case.plant("proposal counted twice")
    def mu(rng, mu, w, y):
        new = w @ y / w.sum() + rng.standard_normal() / np.sqrt(w.sum())
        loss = (abs(new) - abs(mu)) / 2 + w @ ((y - new) ** 2 - (y - mu) ** 2) / 2
        return new if rng.exponential() > loss else mu

    return case


def selection():
    def model(X, y):
        with pm.Model() as m:
            included = pm.Bernoulli("included", 0.3, shape=6)
            pm.Normal("y", X @ (included * pm.Normal("b", 0, 1, shape=6)), 1, observed=y)
        return m

    def scan(rng, included, b, X, y, log_odds):
        for j in rng.permutation(6):
            included[j] = 0
            rest = y - X @ (included * b)
            gain = (np.sum(rest**2) - np.sum((rest - X[:, j] * b[j]) ** 2)) / 2
            included[j] = rng.logistic() < gain + log_odds
        return included

    def included(rng, included, b, X, y):
        return scan(rng, included, b, X, y, np.log(0.3 / 0.7))

    def b(rng, included, X, y):
        cov = np.linalg.inv((X * included).T @ (X * included) + np.eye(6))
        return rng.multivariate_normal(cov @ (X * included).T @ y, cov)

    rng = np.random.default_rng(5)
    X = rng.normal(size=(25, 6)) / 2
    data = {"X": X, "y": rng.normal(X @ [1, 0, 0, 0.5, 0, 0])}
    init = {"included": np.ones(6, int), "b": np.zeros(6)}
    case = simple_case("selection", [included, b], init, model, data)

    @case.plant("prior odds dropped")
    def included(rng, included, b, X, y):
        return scan(rng, included, b, X, y, 0.0)

    return case


def incomplete_table():
    def model(seen, unsorted):
        with pm.Model() as m:
            shares = pm.Dirichlet("shares", np.full(4, 0.5))
            pm.Multinomial("seen", seen.sum(), shares, observed=seen)
            pm.Multinomial("split", unsorted, shares)
            pm.Geometric("wait", shares[0])
        return m

    def shares(rng, split, wait, seen):
        first = rng.beta(1.5 + seen[0] + split[0], 0.5 + wait + (seen + split)[1:].sum())
        return np.append(first, (1 - first) * rng.dirichlet(0.5 + (seen + split)[1:]))

    def split(rng, shares, unsorted):
        return rng.multinomial(unsorted, shares)

    def wait(rng, shares):
        return rng.geometric(shares[0])

    data = {"seen": np.array([5, 9, 0, 3]), "unsorted": 20}
    init = {"shares": np.full(4, 0.25)}
    case = simple_case("incomplete_table", [split, wait, shares], init, model, data)

    @case.plant("failures for trials")
    def wait(rng, shares):
        return rng.negative_binomial(1, shares[0]) + 2

    @case.plant("observed shares for current ones")
    def split(rng, seen, unsorted):
        return rng.multinomial(unsorted, (seen + 0.5) / (seen + 0.5).sum())

    return case


def ordinal():
    def model(y):
        with pm.Model() as m:
            order = pm.distributions.transforms.ordered
            cuts = pm.Normal("cuts", 0, 2, shape=2, transform=order, initval=[-1, 1])
            z = pm.Normal("z", 0, 1, shape=len(y))
            pm.Potential("seen", pt.switch(pt.eq((z[:, None] > cuts).sum(axis=1), y), 0, -np.inf))
        return m

    def between(rng, sd, low, high):
        return sd * special.ndtri(rng.uniform(special.ndtr(low / sd), special.ndtr(high / sd)))

    def z(rng, cuts, y):
        edges = np.concatenate(([-np.inf], cuts, [np.inf]))
        return between(rng, 1.0, edges[y], edges[y + 1])

    def cuts(rng, z, y):
        return np.array([between(rng, 2.0, z[y == k].max(), z[y == k + 1].min()) for k in (0, 1)])

    data = {"y": np.random.default_rng(6).integers(3, size=30)}
    case = simple_case("ordinal", [z, cuts], {"cuts": np.array([-0.5, 0.5])}, model, data)

    @case.plant("prior dropped")
    def cuts(rng, z, y):
        return np.array([rng.uniform(z[y == k].max(), z[y == k + 1].min()) for k in (0, 1)])

    @case.plant("top category bounded")
    def z(rng, cuts, y):
        edges = np.concatenate(([-np.inf], cuts, [2.5]))
        return between(rng, 1.0, edges[y], edges[y + 1])

    return case


def ising():
    def model(y):
        with pm.Model() as m:
            spins = 2 * pm.Bernoulli("s", 0.5, shape=len(y)) - 1
            pm.Potential("coupling", (spins[1:] * spins[:-1]).sum() / 2)
            pm.Normal("y", pm.Normal("h", 1, 0.5) * spins, 1, observed=y)
        return m

    def s(rng, s, h, y):
        for i in range(len(s)):
            left = s[i - 1] - 0.5 if i > 0 else 0
            right = s[i + 1] - 0.5 if i + 1 < len(s) else 0
            s[i] = rng.random() < 1 / (1 + np.exp(-2 * (left + right + h * y[i])))
        return s

    def h(rng, s, y):
        return rng.normal((4 + y @ (2 * s - 1)) / (4 + len(y)), (4 + len(y)) ** -0.5)

    data = {"y": np.array([1.2, 0.3, -0.4, -1.5, 0.2, 0.9, 1.1, -0.2])}
    case = simple_case("ising", [s, h], {"s": np.zeros(8, int), "h": 1.0}, model, data)

    @case.plant("index -1 wraps around")
    def s(rng, s, h, y):
        for i in range(len(s)):
            right = s[i + 1] - 0.5 if i + 1 < len(s) else 0
            s[i] = rng.random() < 1 / (1 + np.exp(-2 * (s[i - 1] - 0.5 + right + h * y[i])))
        return s

    return case


DISCRETE = [
    hidden_markov,
    zero_inflated,
    abundance,
    robust,
    selection,
    incomplete_table,
    ordinal,
    ising,
]
