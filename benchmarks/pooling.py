"""The regret that pooling saves: batched Thompson sampling on 50 related arms."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from bayesbandit.models import hierarchical_arms
from harness import print_table
from scipy import stats

from bayesbandit.posteriors import prob_best

ARMS, BATCHES, BATCH, RUNS, DRAWS = 50, 10, 500, 100, 500
Array = np.ndarray
Rng = np.random.Generator


def pooled(rng: Rng, successes: Array, trials: Array) -> Array:
    gibbs = hierarchical_arms.sampler(successes, trials)
    options = {"tune": 50, "chains": 1, "compile": True, "progressbar": False}
    return prob_best(gibbs.sample(DRAWS, random_seed=rng, **options).posterior["theta"])


def separate(a: float, b: float) -> Callable[[Rng, Array, Array], Array]:
    return lambda rng, s, n: prob_best(rng.beta(a + s, b + n - s, (DRAWS, ARMS)))


def regret(allocate: Callable[[Rng, Array, Array], Array], rates: Array, seed: int) -> float:
    rng, shares = np.random.default_rng(seed), np.full(ARMS, 1 / ARMS)
    successes, trials = np.zeros((2, ARMS), int)
    for _ in range(BATCHES):
        pulls = rng.multinomial(BATCH, shares)
        successes += rng.binomial(pulls, rates)
        trials += pulls
        shares = allocate(rng, successes, trials)
    return float(trials @ (rates.max() - rates))


def rows() -> Iterator[list[Any]]:
    for a, b in [(2, 38), (4, 26), (1, 1)]:
        rates = np.random.default_rng(0).beta(a, b, (RUNS, ARMS))
        alone, shared, known = (
            np.array([regret(allocate, rates[run], run) for run in range(RUNS)])
            for allocate in (separate(1, 1), pooled, separate(a, b))
        )
        saved = (alone - shared) / alone.mean()
        saving = f"{saved.mean():.0%} ± {stats.sem(saved):.0%}"
        yield [f"Beta({a}, {b})", alone.mean(), shared.mean(), saving, known.mean()]


if __name__ == "__main__":
    print_table(["Rates", "Separate arms", "Pooled", "Saved", "True prior known"], rows())
