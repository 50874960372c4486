import io

import numpy as np
import pymc as pm
import pytest
from bayesbandit.models import gaussian2d

import bayesbandit as bb
from bayesbandit import plots

CHAIN_PLOTS = [plots.plot_trace, plots.plot_rank, plots.plot_autocorrelation]


def drawn(figure):
    """Render a figure, which is when a bad label raises, and return its visible panels."""
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    return [panel for panel in figure.axes if panel.get_visible() and panel.has_data()]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("plot", CHAIN_PLOTS)
@pytest.mark.parametrize("chains", [1, 4])
def test_each_component_gets_a_panel_whatever_its_name(plot, chains):
    draws = {"$x_{": normal(chains, 200), "flag": normal(chains, 200, seed=1) > 0}
    assert len(drawn(plot(draws))) == 2


def test_a_trace_shows_the_draws():
    (panel,) = drawn(plots.plot_trace({"x": normal(4, 100)}))
    np.testing.assert_array_equal([line.get_ydata() for line in panel.lines], normal(4, 100))


def test_the_worst_of_many_components_comes_first():
    x = normal(4, 200, 50)
    x[0, :, 37] += 3
    panels = drawn(plots.plot_trace({"x": x}))
    assert len(panels) == 6
    assert "x[37]" in panels[0].get_title() + panels[0].get_title("left")


def test_an_overlay_shows_both_runs_though_their_lengths_differ():
    (panel,) = drawn(plots.plot_overlay({"x": normal(4, 3000)}, {"x": normal(2, 200, seed=1)}))
    areas = [(s.values * np.diff(s.edges)).sum() for s in (p.get_data() for p in panel.patches)]
    assert areas == pytest.approx([1, 1], abs=0.01)


def test_the_path_moves_one_coordinate_at_a_time_and_marks_the_burn_in():
    draws = gaussian2d.sampler().sample(300, tune=5, discard_tuned_samples=False, random_seed=0)
    (panel,) = drawn(plots.plot_path(draws, sweeps=10))
    lines = {line.get_label(): line.get_xydata() for line in panel.lines}
    assert ((np.diff(lines["burn-in"], axis=0) != 0).sum(axis=1) == 1).all()
    np.testing.assert_array_equal(lines["kept draws"][:, 0], draws["posterior"]["x1"][0, :10])


def test_the_surface_peaks_at_the_targets_density():
    draws = {"a": normal(4, 500), "b": normal(4, 500, seed=1)}
    (panel,) = plots.plot_surface(draws, lambda a, b: -(a**2 + b**2) / 2).axes
    assert panel.collections[0].get_array().max() == pytest.approx(1 / (2 * np.pi), rel=0.05)


def test_a_wrong_step_is_plotted_over_its_conditional(tmp_path):
    def x(rng):
        return rng.normal(0, 2)

    with pm.Model() as model:
        pm.Normal("x")
    report = bb.check(bb.Gibbs([x], init={}), model, tests="steps", random_seed=0)
    panel, _ = drawn(plots.plot_conditional(report.ranked_findings[0]))
    true, step = (patch.get_data().values.max() for patch in panel.patches)
    assert true / step == pytest.approx(2, rel=0.2)
    report.to_html(tmp_path / "report.html")
    assert "data:image/png" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(bb.InputError, match="did you mean 'sigma'"):
        plots.plot_trace({"sigma": normal(4, 100)}, "sigm")
