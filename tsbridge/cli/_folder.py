"""The output folder, which may also hold an earlier run and the user's own files.

A list of checksums in the folder tells our files from theirs. A file that they edited is theirs.
"""

import hashlib
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tsbridge._errors import TsbridgeError, warn

CHECKSUMS = ".tsbridge.sha256"

Writer = Callable[[Path], object]


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    inputs: Sequence[Path]

    def check(self, names: Iterable[str]) -> None:
        """Refuse a folder that cannot take these files."""
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise TsbridgeError(f"Cannot write to {self.path}: {nearest} is not a folder that you may write to.")
        for target in (self.path / name for name in names):
            if self._is_input(target):
                raise TsbridgeError(f"The output would overwrite the input {target}. Choose another --out.")

    def write(self, writers: Mapping[str, Writer], n_workers: int) -> None:
        """Write every file aside, and touch the earlier ones only once all are complete."""
        self.check(writers)
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path, prefix=".tsbridge-") as folder:
            staged = Path(folder)

            def stage(name: str) -> str:
                writers[name](staged / name)
                return f"{_checksum(staged / name)}  {name}\n"

            with ThreadPoolExecutor(n_workers) as pool:
                (staged / CHECKSUMS).write_text("".join(pool.map(stage, writers)), encoding="utf-8")
            self._make_way(set(writers))
            for name in (*writers, CHECKSUMS):
                (staged / name).replace(self.path / name)

    def _make_way(self, names: set[str]) -> None:
        earlier = self._earlier_checksums()
        for path in sorted(self.path.iterdir()):
            ours = path.name in earlier and path.is_file() and _checksum(path) == earlier[path.name]
            if path.name in names:
                if not ours:
                    _set_aside(path)
            elif ours and not self._is_input(path):
                path.unlink()
            elif path.name in earlier:
                warn(f"{path} is from an earlier run. It stays, since it was edited or is an input.")

    def _earlier_checksums(self) -> dict[str, str]:
        listed = self.path / CHECKSUMS
        lines = listed.read_text(encoding="utf-8", errors="replace").splitlines() if listed.is_file() else []
        return {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(source.exists() and path.samefile(source) for source in self.inputs)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _set_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}.kept{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    warn(f"{path} was edited, or not written by tsbridge, so it is kept as {kept.name}.")
