"""Tests of each step against the PyMC model's own log density."""

from bayesbandit.checks.steps.judging import check_steps

__all__ = ["check_steps"]
