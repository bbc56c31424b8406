"""Downloads, kept in one flat folder under their own names."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pooch
from requests import HTTPError

from tsbridge._errors import TsbridgeError

GITHUB = "https://raw.githubusercontent.com"
_PASSING = (408, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class PinnedFile:
    """A file at one commit of a GitHub repository."""

    repository: str
    commit: str
    path: str
    sha256: str

    def fetch(self) -> Path:
        return fetch(f"{GITHUB}/{self.repository}/{self.commit}/{self.path}", sha256=self.sha256)


def cache_folder() -> Path:
    return Path(os.environ.get("TSBRIDGE_CACHE") or pooch.os_cache("tsbridge")).expanduser()


def fetch(url: str, *, sha256: str | None = None, check: Callable[[Path], None] | None = None) -> Path:
    """The cached file. A download enters the cache only when it has the checksum, or passes `check`."""
    name = url.rpartition("/")[2]
    http = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)

    def download(url: str, scratch: str, cache: pooch.Pooch) -> None:
        try:
            http(url, scratch, cache)
        except HTTPError as error:
            if error.response is not None and error.response.status_code not in _PASSING:
                raise OSError(str(error)) from None  # pooch would try again, to no purpose
            raise
        if check is not None:
            check(Path(scratch))

    cache = pooch.create(cache_folder(), base_url="", registry={name: sha256}, urls={name: url}, retry_if_failed=3)
    try:
        return Path(cache.fetch(name, downloader=download))
    except (OSError, ValueError) as error:
        raise TsbridgeError(
            f"Cannot download {url}: {error}\nTo work offline, put that file in {cache_folder()}, "
            "or in the folder that the environment variable TSBRIDGE_CACHE names."
        ) from error
