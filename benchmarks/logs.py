"""``arms`` and ``evaluate`` on logs of ten million rows, beside pandas merely reading them.

Each runs in a fresh process on one core. The target is at most 1.5 times pandas.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import fresh_process, one_core, print_table

ROWS, BLOCKS = 10_000_000, 50
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"


def write_log(path: Path, rows: int, revenue: bool = False, copies: int = 1) -> None:
    """Write clicks on ten arms in three columns, or else revenue with a time and a user."""
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(10, 5.0))
    arm = rng.choice(10, rows, p=chances)
    log = pd.DataFrame({"arm": np.char.add("variant_", arm.astype(str))})
    log["reward"] = (rng.random(rows) < 0.05 + 0.002 * arm).astype(int)
    log["probability"] = chances[arm].round(6)
    if revenue:
        log["reward"] = (log["reward"] * rng.lognormal(3, 1, rows)).round(2)
        log.insert(0, "time", 1_700_000_000 + np.arange(rows))
        log.insert(1, "user", rng.integers(10**6, size=rows))
    header, body = log.to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.writelines([f"{header}\n", *[body] * copies])


def best(*arguments: str) -> tuple[float, float]:
    return min(fresh_process([sys.executable, *arguments]) for _ in range(2))


def timings(folder: Path) -> Iterator[list[object]]:
    path = folder / "log.csv"
    for name, revenue in ("clicks, 3 columns", False), ("revenue, 5 columns", True):
        write_log(path, ROWS // BLOCKS, revenue, BLOCKS)
        peer, peer_memory = best("-c", PANDAS, str(path))
        for command in "arms", "evaluate":
            seconds, memory = best("-m", "bayesbandit", command, str(path))
            yield [name, command, seconds, peer, seconds / peer, memory, peer_memory]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, one_core():
        header = ["log", "command", "seconds", "pandas", "ratio", "peak MB", "pandas' MB"]
        print_table(header, timings(Path(folder)))
