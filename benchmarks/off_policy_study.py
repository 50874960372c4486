"""The bias of IPS and the coverage of the 95% intervals, on logs whose true value is known.

A statistical study, not a timing: it takes about six minutes.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from harness import print_table, rate_with_interval
from scipy import stats

from bayesbandit.bandits import (
    BernoulliArms,
    EpsilonGreedy,
    ExponentialArms,
    GaussianArms,
    Softmax,
    Thompson,
    evaluate_log,
    simulate_log,
)

LOGS = 1000
Log = tuple[np.ndarray, np.ndarray, np.ndarray]  # arms, rewards and logged probabilities


def simulated(policy, arms, rows: int, batch: int, rng: np.random.Generator) -> Log:
    log = simulate_log(policy, arms, horizon=rows, batch=batch, random_seed=rng, progressbar=False)
    return log["arm"].to_numpy(), log["reward"].to_numpy(), log["probability"].to_numpy()


def fixed(chances, rates, log_sd: float, rows: int, rng: np.random.Generator) -> Log:
    """A policy that does not learn. A reward is 0, or else lognormal with a mean of 1."""
    arms = rng.choice(len(chances), rows, p=chances)
    sizes = rng.lognormal(-(log_sd**2) / 2, log_sd, rows)
    return arms, (rng.random(rows) < np.take(rates, arms)) * sizes, np.take(chances, arms)


def cases() -> Iterator[tuple[str, Callable[[np.random.Generator], Log], np.ndarray, np.ndarray]]:
    """Yield a name, a source of logs, the arms' means and the target's shares."""
    common, rare = np.array([0.3, 0.4, 0.5]), np.linspace(0.002, 0.02, 10)
    for name, policy, kind, means, arm in [
        ("ε-greedy 0.2", EpsilonGreedy(0.2), BernoulliArms, common, None),
        ("Thompson", Thompson(), BernoulliArms, common, None),
        ("Thompson", Thompson(), BernoulliArms, common, 0),
        ("softmax, Gaussian", Softmax(0.2), GaussianArms, common, None),
        ("ε-greedy 0.2, exponential", EpsilonGreedy(0.2), ExponentialArms, common, 0),
        ("ε-greedy 0.05, rare", EpsilonGreedy(0.05), BernoulliArms, rare, None),
        ("ε-greedy 0.1, rare", EpsilonGreedy(0.1), BernoulliArms, rare, 4),
        ("Thompson, rare", Thompson(), BernoulliArms, rare, None),
    ]:
        rows, batch = (5000, 250) if means is rare else (1000, 50)
        source, always = partial(simulated, policy, kind(means), rows, batch), np.eye(len(means))
        if arm is None:
            yield f"{name}; uniform", source, means, always.mean(axis=0)
        else:
            yield f"{name}; one arm", source, means, always[arm]
    rich = [0.9, 0.0998, 0.0002], [0.005, 0.005, 0.2]
    for name, chances, rates, log_sd, rows, target in [
        ("rare, weight 100", [0.99, 0.01], [0.01, 0.05], 0, 4000, [0, 1]),
        ("revenue, weight 50", [0.99, 0.01], [0.02, 0.05], 1, 5000, [0.5, 0.5]),
        ("20 sales, log sd 1.5", [0.5, 0.5], [0.02, 0.02], 1.5, 1000, [0.5, 0.5]),
        ("a rich arm expected twice", *rich, 0, 10_000, [0.4, 0.58, 0.02]),
    ]:
        source = partial(fixed, chances, rates, log_sd, rows)
        yield f"fixed; {name}", source, np.array(rates), np.array(target)


def study() -> Iterator[list[object]]:
    for seed, (name, source, means, shares) in enumerate(cases()):
        rng, truth = np.random.default_rng(seed), shares @ means
        values, largest, covered, supported = [], [], np.zeros(4, int), 0
        for _ in range(LOGS):
            arms, rewards, logged = source(rng)
            # With every arm in the log the target is given by arm, and DR fits its own model.
            if np.isin(np.flatnonzero(shares), arms).all():
                by_arm = {arm: share for arm, share in enumerate(shares) if share}
                results = evaluate_log(
                    arms, rewards, logged, by_arm, methods=["snips", "ips", "dr"]
                )
            else:
                guess = dict.fromkeys(
                    ["predicted_reward", "predicted_target_value"], rewards.mean()
                )
                results = evaluate_log(None, rewards, logged, shares[arms], **guess)
            terms = rewards * shares[arms] / logged
            normal = abs(terms.mean() - truth) <= 1.96 * stats.sem(terms)
            covered += [*(result.low <= truth <= result.high for result in results), normal]
            values.append(results[1].value)
            largest.append(results[1].max_weight)
            supported += results[0].supported
        bias, error = (np.mean(values) - truth) / truth, stats.sem(values) / truth
        yield [
            name,
            f"{np.median(largest):.0f}",
            f"{bias:+.1%} ± {error:.1%}",
            rate_with_interval(covered[0], LOGS),
            *(f"{count / LOGS:.1%}" for count in (*covered[1:], supported)),
        ]


if __name__ == "__main__":
    header = ["logging policy; target", "largest weight", "bias of IPS", "SNIPS covers"]
    print_table([*header, "IPS", "DR", "normal interval", "supported"], study())
