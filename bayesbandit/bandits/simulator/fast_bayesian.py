"""Kernels for Thompson sampling and Bayes-UCB.

Thompson sampling needs only the highest draw. So the most played arm draws first, and each other
arm is asked a cheaper question: does your draw beat the best so far, and only if so, what is it?
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesbandit.bandits.policies.base import State
from bayesbandit.bandits.policies.bayesian import belief_function
from bayesbandit.bandits.policies.tally import COUNT, TIES, forget, pooled_variance
from bayesbandit.bandits.simulator.fast_classic import lazy_chooser, new_brackets, reopen
from bayesbandit.bandits.simulator.kernel import Kernel, pack
from bayesbandit.posteriors.distributions import BETA, STUDENT_T

# An arm's row holds the parameters of its distribution, and then these.
START, SPREAD, LOG_CONSTANT = 3, 4, 5
_draw_beta = BETA.draw


def fit_beta_envelope(p: np.ndarray) -> None:
    """Cover the density with an exponential one, START + SPREAD * Exp(1), from START upwards.

    For alpha, beta ≥ 1 the log density is concave, so it lies below its tangent at any point.
    """
    alpha, beta = p[0], p[1]
    n = alpha + beta
    x = (alpha + 1.5 * math.sqrt(alpha * beta / (n + 1))) / n
    p[START] = np.inf
    if alpha >= 1 and beta >= 1 and x < 1:
        slope = (beta - 1) / (1 - x) - (alpha - 1) / x
        if slope > 0:
            log_beta = math.lgamma(alpha) + math.lgamma(beta) - math.lgamma(n)
            p[SPREAD], p[LOG_CONSTANT] = 1 / slope, -log_beta - math.log(slope)
            p[START] = x + _log_density_over_slope(p, x) / slope


def _log_density_over_slope(p: np.ndarray, x: float) -> float:
    return (p[0] - 1) * math.log(x) + (p[1] - 1) * math.log(1 - x) + p[LOG_CONSTANT]


def beta_challenge(rng: Any, p: np.ndarray, best: float) -> float:
    """Return a beta draw, or -inf in place of one that is below ``best``.

    Thinning the envelope's draw leaves exactly the beta density above START. The chance that is
    left over is that of a draw below, which loses.
    """
    if best <= p[START] or best <= 0:
        return _draw_beta(rng, p)
    exponential = rng.standard_exponential()
    x = p[START] + p[SPREAD] * exponential
    if best < x < 1 and _log_density_over_slope(p, x) + exponential > -rng.standard_exponential():
        return x
    return -np.inf


def student_t_challenge(rng: Any, p: np.ndarray, best: float) -> float:
    """Return a t draw, or -inf in place of one that is below ``best``.

    A t variate is a radius times the cosine of a uniform angle (Bailey 1994). The radius alone
    usually shows that it loses, by the bound exp(y) - 1 ≤ y / (1 - y / 2).
    """
    gap, scale, nu = best - p[0], p[1], p[2]
    exponential = rng.standard_exponential()
    if gap > 0 and 2 * exponential * nu * scale * scale < gap * gap * (nu - exponential):
        return -np.inf
    radius = math.sqrt(nu * np.expm1(2 * exponential / nu))
    return p[0] + scale * radius * math.cos(math.pi * rng.random())


def _nothing_to_fit(p: np.ndarray) -> None:
    pass


@functools.cache
def _refresher(family: Any) -> Callable[..., tuple[int, int]]:
    """Return a function that follows a reward, and gives the range of arms that it changed."""
    belief = belief_function(family)

    def refresh(settings: Any, tally: Any, arm: int) -> tuple[int, int]:
        prior, discount, warm_up, borrows, rows, notes = settings
        first, last, borrowed = arm, arm + 1, 0.0
        if discount < 1:
            forget(tally, discount, warm_up)
            first, last = 0, len(rows)
        if borrows and (notes[1] or tally[TIES, arm]):  # notes[1]: whether rewards have tied
            first, last, borrowed, notes[1] = 0, len(rows), pooled_variance(tally), 1.0
        for k in range(first, last):
            p = belief(prior, tally, k, borrowed)
            for i in range(len(p)):
                rows[k, i] = p[i]
        return first, last

    return refresh


def _settings(policy: Any, state: State, *more: np.ndarray) -> tuple[Any, ...]:
    rows = np.full((state.tally.shape[1], 6), np.inf)
    beliefs = np.transpose(policy.beliefs(state))
    rows[:, : beliefs.shape[1]] = beliefs
    memory, (tally, rows, notes, *rest) = pack(state.tally, rows, np.zeros(2), *more)
    constants = float(policy.discount), float(policy.warm_up), policy.borrows_scale
    return memory, tally, (policy.prior.parameters, *constants, rows, notes), *rest


@functools.cache
def _thompson_functions(family: Any, envelopes: bool) -> tuple[Any, Any]:
    draw, refresh = family.distribution.draw, _refresher(family)

    def plain_challenge(rng: Any, p: np.ndarray, best: float) -> float:
        return draw(rng, p)

    challenge = student_t_challenge if family.distribution is STUDENT_T else plain_challenge
    challenge = beta_challenge if envelopes else challenge
    fit = fit_beta_envelope if envelopes else _nothing_to_fit

    def choose(rng: Any, args: Any, tally: Any, levels: Any, t: int, context: Any) -> int:
        rows, leader = args[4], int(args[5][0])
        arm, best, ties = leader, draw(rng, rows[leader]), 1
        for k in range(len(rows)):
            if k != leader:
                value = challenge(rng, rows[k], best)
                if value >= best:
                    ties = ties + 1 if value == best else 1
                    if ties == 1 or rng.random() * ties < 1:
                        arm, best = k, value
        return arm

    def learn(args: Any, tally: Any, arm: int, reward: float, t: int, context: Any) -> None:
        refresh(args, tally, arm)
        rows, notes = args[4], args[5]
        leader = int(notes[0])
        if arm != leader:  # the leader needs no envelope until it is overtaken
            if tally[COUNT, arm] > tally[COUNT, leader]:
                notes[0], arm = arm, leader
            fit(rows[arm])

    return choose, learn


def thompson(policy: Any, state: State) -> Kernel:
    """Let each arm challenge the best draw so far."""
    memory, tally, settings = _settings(policy, state)
    envelopes = policy.prior.distribution is BETA and policy.discount == 1
    return Kernel(*_thompson_functions(type(policy.prior), envelopes), settings, tally, memory)


@functools.cache
def _bayes_ucb_functions(family: Any) -> tuple[Any, Any]:
    quantile, refresh = family.distribution.quantile, _refresher(family)
    is_beta = family.distribution is BETA

    def index(settings: Any, tally: Any, arm: int, level: float) -> float:
        return quantile(settings[4][arm], level) if level else -np.inf

    def learn(args: Any, tally: Any, arm: int, reward: float, t: int, context: Any) -> None:
        settings, brackets = args
        first, last = refresh(settings, tally, arm)
        for k in range(first, last):
            # A success raises every quantile of a beta distribution.
            reopen(brackets, k, is_beta and reward == 1 and settings[1] == 1)

    return lazy_chooser(index), learn


def bayes_ucb(policy: Any, state: State) -> Kernel:
    """Bracket the quantiles."""
    memory, tally, *args = _settings(policy, state, new_brackets(state.tally.shape[1]))
    return Kernel(*_bayes_ucb_functions(type(policy.prior)), tuple(args), tally, memory)
