"""Tests of each step against the PyMC model's own log density."""
