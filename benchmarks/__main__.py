"""Time tsbridge beside its peers, on one thread each, and print Markdown tables.

python -m benchmarks [AREA ...] [--quick]
"""

import argparse
import multiprocessing
import os
import pkgutil

from . import speed
from .table import report

AREAS = [module.name for module in pkgutil.iter_modules(speed.__path__)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("areas", nargs="*", choices=[*AREAS, []], default=[])
    parser.add_argument("--quick", action="store_true", help="smaller inputs")
    options = parser.parse_args()
    os.environ.update(
        {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "RAYON")}, POLARS_MAX_THREADS="1"
    )
    failed = []
    for area in options.areas or AREAS:
        # A fresh process for each, so that none inherits another's memory or thread pools.
        process = multiprocessing.get_context("spawn").Process(target=report, args=(area, options.quick))
        process.start()
        process.join()
        failed += [area] if process.exitcode else []
    raise SystemExit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
