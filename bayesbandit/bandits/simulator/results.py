"""Curves averaged over runs, in memory that does not grow with the runs, and their ranking."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesbandit.bandits.simulator.world import World

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

CURVES = {
    "regret": "cumulative regret",
    "cumulative_reward": "cumulative reward",
    "best_arm_rate": "best arm rate",
}


def add_runs(
    world: World, chosen: np.ndarray, rewards: np.ndarray, moments: Any, finals: Any, before: int
) -> None:
    """Add runs to ``moments``, the mean and squared deviations of each curve, by Welford's rule."""
    for run in range(len(chosen)):
        regret, reward, best, share = 0.0, 0.0, 0.0, 1 / (before + run + 1)
        for step in range(chosen.shape[1]):
            phase = world.phase[step]
            if step == 0 or phase != world.phase[step - 1]:
                best = -np.inf
                for arm in range(world.means.shape[2]):
                    best = max(best, world.means[run, phase, arm])
            gap = best - world.means[run, phase, chosen[run, step]]
            regret += gap
            reward += rewards[run, step]
            _add(moments, step, 0, regret, share)
            _add(moments, step, 1, reward, share)
            _add(moments, step, 2, 1.0 if gap == 0 else 0.0, share)
        finals[before + run] = regret


def _add(moments: Any, step: int, curve: int, value: float, share: float) -> None:
    gap = value - moments[step, curve, 0]
    moments[step, curve, 0] += share * gap
    moments[step, curve, 1] += (1 - share) * gap * gap


def merge(moments: np.ndarray, runs: int, more: np.ndarray, more_runs: int) -> None:
    """Add the moments of ``more_runs`` further runs to those of ``runs``."""
    gap, share = more[..., 0] - moments[..., 0], more_runs / (runs + more_runs)
    moments[..., 0] += share * gap
    moments[..., 1] += more[..., 1] + runs * share * gap**2


def to_dataset(
    labels: list[str], moments: np.ndarray, finals: np.ndarray, attrs: dict[str, Any]
) -> "xr.Dataset":
    """Label the moments, shaped (policy, step, curve, 2), and each run's final regret."""
    import xarray as xr

    runs, dims, variables = finals.shape[1], ("policy", "step"), {}
    for curve, (name, title) in enumerate(CURVES.items()):
        error = np.sqrt(moments[:, :, curve, 1] / (runs * (runs - 1) or np.nan))
        variables[name] = dims, moments[:, :, curve, 0].copy(), {"long_name": title}
        variables[f"{name}_se"] = dims, error, {"long_name": f"standard error of {title}"}
    variables["final_regret"] = ("policy", "run"), finals, {"long_name": "regret at the last step"}
    coords = {"policy": labels, "step": np.arange(1, moments.shape[1] + 1), "run": np.arange(runs)}
    return xr.Dataset(variables, coords, attrs)


def ranking(result: "xr.Dataset") -> "pd.DataFrame":
    """Return the policies of a simulation from least regret to most, at its last step.

    ``behind`` is the regret above the first policy's. Its standard error comes from differences
    within each run, which shared rewards make small.
    """
    table = result.drop_dims("run").isel(step=-1, drop=True).to_dataframe()
    finals = result["final_regret"].to_pandas()
    differences = finals - finals.loc[table["regret"].idxmin()]
    table.insert(2, "behind", differences.mean(axis=1))
    table.insert(3, "behind_se", differences.sem(axis=1))
    return table.sort_values("regret", kind="stable")
