"""Analyses. Each stores its result in the AnnData; read it back with :mod:`tsbridge.get`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
