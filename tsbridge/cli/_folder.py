"""The output folder, which may also hold an earlier run and the user's own files.

A list of checksums in the folder tells our files from theirs. A file that they edited is theirs.
"""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tsbridge._errors import TsbridgeError, warn
from tsbridge._files import scratch_folder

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
        with scratch_folder(self.path) as staged:

            def stage(name: str) -> str:
                try:
                    writers[name](staged / name)
                except (TsbridgeError, OSError) as error:
                    cause = error.__cause__ or error
                    if isinstance(cause, OSError):  # name the file as the user knows it
                        raise TsbridgeError(
                            f"Cannot write {self.path / name}: {cause.strerror or cause}."
                        ) from None
                    raise
                return f"{_checksum(staged / name)}  {name}\n"

            with ThreadPoolExecutor(n_workers) as pool:
                # A new thread cannot reuse the memory that the analysis has freed.
                lines = pool.map(stage, writers) if n_workers > 1 else map(stage, writers)
                (staged / CHECKSUMS).write_text("".join(lines), encoding="utf-8")
            self._swap(staged, list(writers))

    def _swap(self, staged: Path, names: Sequence[str]) -> None:
        """Every earlier file leaves before a new one comes, so that even a killed run cannot mix the two."""
        earlier, bin_ = self._earlier_checksums(), staged / ".earlier"
        bin_.mkdir()
        moves, notes = [], []
        for path in sorted(self.path.iterdir()):
            ours = path.name in earlier and path.is_file() and _checksum(path) == earlier[path.name]
            if ours and not self._is_input(path):
                moves.append((path, bin_ / path.name))
            elif path.name in names:
                moves.append((path, kept := _spare_name(path)))
                notes.append(f"{path} was edited, or not written by tsbridge, so it is kept as {kept.name}.")
            elif path.name in earlier:
                notes.append(f"{path} is from an earlier run. It stays, since it was edited or is an input.")
        if (self.path / CHECKSUMS).exists():
            moves.append((self.path / CHECKSUMS, bin_ / CHECKSUMS))
        _move_all([*moves, *((staged / name, self.path / name) for name in (CHECKSUMS, *names))])
        for note in notes:
            warn(note)

    def _earlier_checksums(self) -> dict[str, str]:
        listed = self.path / CHECKSUMS
        lines = listed.read_text(encoding="utf-8", errors="replace").splitlines() if listed.is_file() else []
        return {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(source.exists() and path.samefile(source) for source in self.inputs)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _spare_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept{number}") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def _move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Or none. Windows will not move a file that Excel has open."""
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException as error:
        for origin, place in reversed(done):
            with suppress(OSError):
                place.rename(origin)
        if isinstance(error, OSError):
            raise OSError(
                f"Cannot replace {source.name}: {error.strerror or error}. Close it if it is open in another "
                "program. The earlier results are as they were."
            ) from None
        raise
