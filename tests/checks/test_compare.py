import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import special, stats

import bayesbandit as bb
from benchmarks.harness import autoregressive


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    return autoregressive(rng, (4, 4000, 2), 0.5), rng.normal(size=(4, 2000, 2))


@pytest.mark.parametrize(
    ("error", "evidence"),
    [
        pytest.param(lambda x: x + [0.15, 0], "of x[0]", id="mean"),
        pytest.param(lambda x: x * [1, 1.15], "The sd of x[1]", id="spread"),
        pytest.param(lambda x: (special.ndtr(x) - 0.5) * 12**0.5, "z = ", id="shape alone"),
        pytest.param(lambda x: x @ [[1, 0.2], [0, 0.96**0.5]], "correlation", id="dependence"),
    ],
)
def test_each_kind_of_difference_fails(pair, error, evidence):
    ours, theirs = pair
    assert bb.compare({"x": ours}, {"x": theirs}).passed
    report = bb.compare({"x": error(ours)}, {"x": theirs})
    assert report.verdict == "fail"
    assert evidence in report.ranked_findings[0].detail


def test_slow_chains_with_heavy_tails_raise_few_false_alarms():
    rng, runs, level = np.random.default_rng(0), 60, 0.1

    def cauchy(draws, rho):
        return {"x": stats.cauchy.ppf(special.ndtr(autoregressive(rng, (4, draws), rho)))}

    verdicts = [
        bb.compare(cauchy(6000, 0.9), cauchy(1000, 0), false_alarm=level).verdict
        for _ in range(runs)
    ]
    assert verdicts.count("fail") <= stats.binom.ppf(0.999, runs, level)
    assert verdicts.count("pass") > runs / 2


def test_a_pass_says_what_it_could_have_missed(pair):
    ours, theirs = pair
    sizes = bb.compare({"x": ours}, {"x": theirs}).ranked_findings[0].figures["could_miss"]
    assert bb.compare({"x": ours + 1.5 * sizes["shift"]}, {"x": theirs}).verdict == "fail"
    assert bb.compare({"x": ours + 0.1 * sizes["shift"]}, {"x": theirs}).passed


@pytest.mark.parametrize("order", [1, -1], ids=["sampler", "reference"])
def test_poor_mixing_on_either_side_is_inconclusive(pair, order):
    slow = autoregressive(np.random.default_rng(1), (4, 1000, 2), 0.995) + 1
    assert bb.compare(*[{"x": slow}, {"x": pair[1]}][::order]).verdict == "inconclusive"


def test_variables_on_one_side_are_listed(pair):
    ours, theirs = ({"x": x[..., 0], own: x[..., 1]} for x, own in zip(pair, "ab"))
    text = str(bb.compare(ours, theirs))
    assert "only the sampler has 'a'" in text
    assert "only the reference has 'b'" in text
    assert bb.compare({"a": pair[0]}, {"b": pair[1]}).verdict == "inconclusive"


def test_components_are_matched_by_label(pair):
    ours, theirs = (
        xr.DataArray(x + [0, 5], dims=("chain", "draw", "arm"), coords={"arm": ["A", "B"]})
        for x in pair
    )
    assert bb.compare(ours, theirs.sel(arm=["B", "A"])).passed
    assert not bb.compare(ours, theirs.assign_coords(arm=["B", "A"])).passed


def test_unlike_shapes_are_refused(pair):
    with pytest.raises(bb.InputError, match="has shape"):
        bb.compare({"x": pair[0]}, {"x": pair[1][..., 0]})


@pytest.mark.slow
def test_a_model_as_the_reference():
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=[3, 5, 4])
    exact = np.random.default_rng(0).gamma(14, 1 / 4, (4, 2000))
    assert bb.compare({"rate": exact}, model, random_seed=0).passed
    assert bb.compare({"rate": exact * 4 / 3.5}, model, random_seed=0).verdict == "fail"
