"""How often correct samplers fail a comparison, and how often the stated errors are found.

This is a study of about 12 CPU-minutes, and no timing. Give ``draws`` or ``nuts`` to run one half.
"""

import collections
import sys
from collections.abc import Callable, Iterable
from typing import Any
from unittest import mock

import numpy as np
from bayesbandit.models import eight_schools, gaussian2d, normal
from harness import print_table, rate_with_interval
from scipy import signal, special

import bayesbandit as bb
from bayesbandit.checks.agreement import reference

HEADER = ["Case", "Fail (95% interval)", "Inconclusive"]


def counted(name: str, verdicts: Iterable[str]) -> list[object]:
    counts = collections.Counter(verdicts)
    return [name, rate_with_interval(counts["fail"], counts.total()), counts["inconclusive"]]


def chains(rng: np.random.Generator, draws: int, size: int, rho: float) -> np.ndarray:
    """Return four stationary AR(1) chains of independent standard normal components."""
    noise = rng.normal(size=(4, draws, size))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def on_draws(
    runs: int, size: int, draws: int, rho: float, shape: Callable[[np.ndarray], np.ndarray]
) -> Iterable[str]:
    rng = np.random.default_rng([size, draws])
    for _ in range(runs):
        ours, theirs = chains(rng, draws, size, rho), chains(rng, 1000, size, 0.2)
        yield bb.compare({"x": shape(ours)}, {"x": shape(theirs)}).verdict


def at_stated_error(kind: str, runs: int = 200) -> Iterable[str]:
    """Put into the sampler's draws the very error that a pass says it could have missed."""
    rng = np.random.default_rng(0)
    for _ in range(runs):
        ours, theirs = chains(rng, 4000, 2, 0.5), {"x": chains(rng, 1500, 2, 0.2)}
        figures = bb.compare({"x": ours}, theirs).ranked_findings[0].figures
        if error := figures.get("could_miss", {}).get(kind):
            wrong = {
                "shift": ours[..., 0] + error,
                "spread": ours[..., 0] * (1 + error),
                "correlation": error * ours[..., 1] + np.sqrt(1 - error**2) * ours[..., 0],
            }
            ours[..., 0] = wrong[kind]
            yield bb.compare({"x": ours}, theirs).verdict


def against_nuts(runs: int, module: Any, data: dict[str, Any]) -> Iterable[str]:
    """Run the whole comparison afresh each time, but for the model's compilation."""
    model, compiled = module.pymc_model(**data), []
    compile_gradient = reference.compile_gradient

    def once(*arguments: Any) -> Any:
        compiled[:] = compiled or [compile_gradient(*arguments)]
        return compiled[0]

    sampler = module.sampler(**data)
    with mock.patch.object(reference, "compile_gradient", once):
        for seed in range(runs):
            yield bb.check(sampler, model, tests="agreement", random_seed=seed).verdict


def draws_half() -> None:
    def cauchy(x: np.ndarray) -> np.ndarray:
        return np.tan(np.pi * (special.ndtr(x) - 0.5))

    cases = {
        "2 normal components, autocorrelation 0.5": (500, 2, 1000, 0.5, np.asarray),
        "2 normal components, autocorrelation 0.98": (500, 2, 25_000, 0.98, np.asarray),
        "2 Cauchy components, autocorrelation 0.8": (500, 2, 3000, 0.8, cauchy),
        "5 labels that are 1 in 2% of draws": (500, 5, 3000, 0.8, lambda x: x > 2.05),
        "300 log-normal components": (60, 300, 1000, 0.4, np.exp),
    }
    print_table(HEADER, (counted(name, on_draws(*case)) for name, case in cases.items()))
    kinds = ("shift", "spread", "correlation")
    print_table(HEADER, (counted(f"the stated {k}", at_stated_error(k)) for k in kinds))


def nuts_half() -> None:
    cases = {
        "gaussian2d, a = 0.5": (100, gaussian2d, {"a": 0.5}),
        "gaussian2d, a = 0.99": (120, gaussian2d, {"a": 0.99}),
        "normal, n = 8": (100, normal, {"y": normal.example_data()["y"][:8]}),
        "eight_schools": (40, eight_schools, eight_schools.example_data()),
    }
    verdicts = {name: list(against_nuts(*case)) for name, case in cases.items()}
    verdicts["all"] = [verdict for own in verdicts.values() for verdict in own]
    print_table(HEADER, (counted(name, own) for name, own in verdicts.items()))


if __name__ == "__main__":
    for half in sys.argv[1:] or ["draws", "nuts"]:
        {"draws": draws_half, "nuts": nuts_half}[half]()
