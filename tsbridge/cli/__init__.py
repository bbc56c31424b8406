"""The command line. Commands import their libraries when they run, so that --help is instant."""

from ._app import main

__all__ = ["main"]
