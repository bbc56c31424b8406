"""A page that shows an analysis to someone who has neither Python nor R."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
