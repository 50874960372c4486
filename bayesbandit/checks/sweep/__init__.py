"""Tests of the sampler as a whole, on data sets simulated from the model."""

from bayesbandit.checks.sweep.calibration import check_calibration
from bayesbandit.checks.sweep.joint import check_joint

__all__ = ["check_calibration", "check_joint"]
