import numpy as np
import pymc as pm
import pytest

import bayesbandit as bb


def pymc_model(y):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=y)
    return model


@pytest.mark.parametrize(
    ("draw", "status", "words"),
    [
        pytest.param(lambda y, z: y.sum() / 4 + z / 2, "pass", "could be missed", id="right"),
        pytest.param(lambda y, z: y.sum() / 4 + z / 4, "fail", "too narrow", id="narrow"),
        pytest.param(lambda y, z: y.sum() / 4 + z / 2 + 0.2, "fail", "too high", id="biased"),
        pytest.param(lambda y, z: z, "fail", "log likelihood", id="data ignored"),
        pytest.param(lambda y, z: y.sum() / 4 + 0 * z, "fail", "constant", id="never moves"),
    ],
)
def test_a_loop_of_the_users_own(draw, status, words):
    def sampler(y, rng):
        return {"mu": draw(y, rng.normal(size=200))}

    data = {"y": np.array([0.3, 1.2, -0.4])}
    report = bb.check(sampler, pymc_model, data=data, tests="calibration", random_seed=0)
    assert report.verdict == status
    assert words in report.ranked_findings[0].detail
    assert bb.plots.plot_calibration(report.ranked_findings[0]).axes
