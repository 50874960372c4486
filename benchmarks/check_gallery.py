"""``bayesbandit check`` at default settings on each Gibbs model, each in a fresh process.

The first run of a model on a machine also compiles its log density, which PyTensor then keeps on
disk. ``--cold`` gives each run an empty cache, and takes about twice as long.
"""

import os
import sys
import tempfile

from harness import fresh_process, print_table

MODELS = [
    *("gaussian2d", "normal", "regression", "eight_schools", "pumps"),
    *("change_point", "mixture", "probit", "hierarchical_arms"),
]


def row(name: str) -> list[object]:
    with tempfile.TemporaryDirectory() as cache:
        if "--cold" in sys.argv:
            os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={cache}"
        command = [sys.executable, "-m", "bayesbandit", "check", name, "--seed", "1"]
        return [name, "pass", *fresh_process(command)]


if __name__ == "__main__":
    print_table(["Model", "Verdict", "Seconds (target 60)", "Peak MB"], map(row, MODELS))
