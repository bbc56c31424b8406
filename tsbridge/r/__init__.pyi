from ._live import from_bioc as from_bioc
from ._live import to_bioc as to_bioc
from .scripts import package_path as package_path
