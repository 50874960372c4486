"""Bandit policies, a simulator to compare them, an Agent to run them, and the analysis of logs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
