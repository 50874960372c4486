"""The built-in models hold each family's update rule to a PyMC model that shares no algebra."""

import importlib

import pytest

import bayesbandit as bb
from bayesbandit.posteriors import FAMILIES

pytestmark = pytest.mark.slow
NAMES = [*FAMILIES, "linear_normal"]


def check(name, settings, **options):
    model = importlib.import_module(f"bayesbandit.models.{name}")
    data = model.calibration_data() if settings is None else model.example_data() | settings
    return bb.check(
        model.sampler, model.pymc_model, data=data, random_seed=0, progressbar=False, **options
    )


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, settings) for name in NAMES for settings in ({}, None)),
        ("beta_bernoulli", {"alpha": 0, "beta": 0}),
        ("normal_inverse_chi2", {"nu": 1, "var": 3}),
        ("linear_normal", {"noise_sd": 2, "precision": 3, "mu": 1}),
        ("linear_normal", {"precision": 3}),
        ("linear_normal", {"nu": 2, "var": 3}),
    ],
)
def test_each_draw_is_from_the_models_posterior(name, settings):
    report = check(name, settings, tests=["steps"])
    assert report.passed, report


def test_the_default_normal_posterior_agrees_with_nuts():
    report = check("normal_inverse_chi2", {}, tests=["agreement"])
    assert report.passed, report


def test_a_slip_in_an_update_rule_is_caught(monkeypatch):
    family = FAMILIES["gamma_poisson"]
    rule = family.rule
    monkeypatch.setattr(family, "rule", lambda prior, n, *rest: rule(prior, n + 0.01, *rest))
    assert list(check("gamma_poisson", {}, tests=["steps"]).suspects) == ["mean"]
