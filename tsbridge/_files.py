"""Writing a file so that a failure leaves the earlier one in place."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, and rename it to `path` once the block succeeds."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".tsbridge-") as folder:
        scratch = Path(folder) / path.name
        yield scratch
        scratch.replace(path)
