"""One module of timings for each area."""
