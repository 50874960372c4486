import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import xarray as xr

from bayesbandit.bandits import BernoulliArms, CustomPolicy, EpsilonGreedy, simulate

pytestmark = pytest.mark.slow


def run(means=lambda rng: rng.random(4), horizon=1000, runs=1500, **options):
    """Simulate with code that exists only in this process, as a notebook's does."""

    def optimistic(means, counts, bonus):
        return means + bonus / np.sqrt(counts)

    policies = [CustomPolicy(optimistic, settings={"bonus": 0.7}), EpsilonGreedy(lambda t: t**-0.5)]
    arms = BernoulliArms(means)
    return simulate(policies, arms, horizon=horizon, runs=runs, random_seed=0, **options)


def test_a_process_pool_gives_the_local_result():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        remote = run(horizon=50, runs=20, executor=pool)
    xr.testing.assert_identical(remote, run(horizon=50, runs=20))


def test_a_dask_cluster_gives_the_local_result_though_it_loses_a_worker(dask_client, tmp_path):
    home, marker, draws = os.getpid(), tmp_path / "killed", []

    def means_that_kill_one_worker(rng):
        draws.append(None)
        if os.getpid() != home and len(draws) > 100 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return rng.random(4)

    workers = dask_client.run(os.getpid).values()
    remote = run(means_that_kill_one_worker, executor=dask_client.get_executor())
    assert int(marker.read_text()) in workers
    xr.testing.assert_identical(remote, run())
