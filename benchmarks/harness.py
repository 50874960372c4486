"""Timing, simulated chains and table printing that the benchmarks share."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from scipy import signal, stats


@contextmanager
def one_core() -> Iterator[None]:
    """Pin this thread, and the threads and processes that it starts, to one core."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def best_seconds(
    function: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the shortest of ``repeats`` timings."""
    timings = []
    for _ in range(repeats):
        start = clock()
        function()
        timings.append(clock() - start)
    return min(timings)


def fresh_process(command: Sequence[str], statuses: Sequence[int] = (0,)) -> tuple[float, float]:
    """Run ``command`` and return its seconds and its peak memory in MB.

    Linux counts this process's own memory as the least peak of its child, so keep this one small.
    """
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            output.seek(0)
            raise RuntimeError(f"{command} ended with {process.returncode}:\n{output.read()}")
    return seconds, usage.ru_maxrss / 1024


def autoregressive(rng: np.random.Generator, shape: tuple[int, ...], rho: float) -> np.ndarray:
    """Return stationary standard normal AR(1) chains, shaped (chain, draw, ...)."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def rate_with_interval(count: int, total: int) -> str:
    """Format a rate with its exact 95% interval."""
    low, high = stats.binomtest(count, total).proportion_ci()
    return f"{count}/{total} ({low:.1%} to {high:.1%})"


def short(value: object) -> str:
    """Format a number to three figures, with k or M for large ones."""
    if not isinstance(value, float):
        return str(value)
    for size, suffix in ((1e6, "M"), (1e3, "k"), (1, "")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(short, row)) + " |", flush=True)
