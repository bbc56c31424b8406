"""Timings and long simulations. Run `python -m benchmarks --help`."""
