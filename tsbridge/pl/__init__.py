"""Figures of stored results. Each returns its Axes, or a Figure if it has several panels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
