"""Conjugate posteriors for an arm's expected reward, and the chance that an arm is the best."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
