"""Opening a local path or a URL. This module imports no array library."""

import hashlib
import os
import re
from pathlib import Path
from typing import IO, Any

from weakjets.errors import WeakjetsError

_HASHED_BLOCK_COUNT, _HASHED_BLOCK_BYTES = 8, 2**17
_URL = re.compile(r"[a-z][a-z0-9+]+(::[a-z0-9+]+)*://", re.IGNORECASE)


def is_url(path: str) -> bool:
    """Return whether `path` starts with a protocol, such as `root://`."""
    return _URL.match(path) is not None


def open_binary(path: str) -> IO[bytes]:
    """Open a local path or a URL for reading."""
    if not is_url(path):
        return Path(path).open("rb")
    filesystem, remote_path = connect_filesystem(path)
    stream: IO[bytes] = filesystem.open(remote_path, "rb")
    return stream


def hash_content(path: str) -> int:
    """Return a 64-bit hash of a file's size and of blocks spread over it; a copy keeps it."""
    with open_binary(path) as stream:
        size = stream.seek(0, os.SEEK_END)
        digest = hashlib.blake2b(str(size).encode(), digest_size=8)
        step = max(size // _HASHED_BLOCK_COUNT, _HASHED_BLOCK_BYTES)
        for start in (*range(0, size, step), max(size - _HASHED_BLOCK_BYTES, 0)):
            stream.seek(start)
            digest.update(stream.read(_HASHED_BLOCK_BYTES))
    return int.from_bytes(digest.digest())


def connect_filesystem(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of `url`, and the path within it."""
    import fsspec

    try:
        filesystem, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        advice = "; install weakjets[xrootd]" if url.startswith("root") else ""
        raise WeakjetsError(f"cannot open {url}: {error}{advice}") from error
    return filesystem, path
