"""Gibbs samplers in plain NumPy, compiled and checked against PyMC, and Bayesian bandits."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
