"""Build with `sphinx-build -W docs docs/_build`."""

from tsbridge import __version__

project = "tsbridge"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
default_role = "literal"
napoleon_custom_sections = [("Returns", "notes_style")]
html_theme = "furo"
html_title = f"tsbridge {release}"
