import io

import numpy as np
import pytest

from bayesbandit import InputError
from bayesbandit.bandits import UCB1, BernoulliArms, Thompson, simulate
from bayesbandit.plots import plot_simulation


@pytest.fixture(scope="module")
def result():
    policies = {r"_$\oops$": UCB1(), "b": Thompson()}
    return simulate(policies, BernoulliArms([0.2, 0.6]), horizon=60, runs=8, random_seed=0)


def test_the_three_curves_their_bands_and_the_bound(result):
    figure = plot_simulation(result)
    figure.savefig(io.BytesIO())
    for panel, curve in zip(
        figure.axes, ["best_arm_rate", "cumulative_reward", "regret"], strict=True
    ):
        np.testing.assert_array_equal(panel.lines[1].get_ydata(), result[curve][1])
        top = panel.collections[1].get_paths()[0].vertices[:, 1].max()
        assert top == pytest.approx((result[curve] + 1.96 * result[f"{curve}_se"])[1].max())
    assert panel.lines[2].get_ydata()[-1] == pytest.approx(result.lai_robbins * np.log(60))
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == [r"_\$\oops\$", "b", "Lai-Robbins bound (asymptotic)"]


def test_one_curve_of_one_policy_with_no_bound(result):
    (panel,) = plot_simulation(result.sel(policy="b").drop_attrs(), "regret", log_steps=True).axes
    assert (len(panel.lines), panel.get_xscale()) == (1, "log")


def test_bad_input_is_refused(result):
    with pytest.raises(InputError, match="did you mean 'regret'"):
        plot_simulation(result, "regrets")
    with pytest.raises(InputError, match="what simulate returns"):
        plot_simulation(result["regret"])
