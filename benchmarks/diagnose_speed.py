"""``bb.diagnose`` beside ``arviz_stats.summary``, on long chains and on many variables."""

import tempfile
import time
from pathlib import Path

import arviz_base
import arviz_stats
import numpy as np
from harness import print_table

import bayesbandit as bb


def row(draws: int, size: int) -> list[object]:
    values = np.random.default_rng(0).normal(size=(4, draws, size))
    tree = arviz_base.from_dict({"posterior": {"x": values}})
    start = time.perf_counter()
    report = bb.diagnose(tree)
    middle = time.perf_counter()
    table = arviz_stats.summary(tree, round_to="none")
    ours, theirs = middle - start, time.perf_counter() - middle
    shared = ["mean", "ess_bulk", "r_hat", "mcse_mean"]
    np.testing.assert_allclose(report.summary[shared], table[shared], rtol=1e-8, atol=1e-12)
    # ArviZ's versions differ on the divisor of the sd.
    np.testing.assert_allclose(report.summary["sd"], values.std(axis=(0, 1), ddof=1), rtol=1e-8)
    with tempfile.TemporaryDirectory() as folder:
        report.to_html(page := Path(folder, "report.html"))
        megabytes = page.stat().st_size / 1e6
    return [f"4 x {draws:,} of {size:,}", theirs, ours, theirs / ours, report.verdict, megabytes]


if __name__ == "__main__":
    bb.diagnose({"imports": np.arange(10.0)})
    print_table(
        ["Draws", "ArviZ, s", "diagnose, s", "Speed-up (target 2)", "Verdict", "Page, MB"],
        (row(*shape) for shape in [(1000, 10), (1_000_000, 2), (1000, 10_000)]),
    )
