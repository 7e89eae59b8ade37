"""Redirecting what compiled libraries print, which bypasses `sys.stdout`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from weakjets.aliases import PathLike


@contextmanager
def redirect_native_output(descriptor: int, path: PathLike) -> Iterator[int]:
    """Append a file descriptor's output to `path`, and yield one for where it went before."""
    sys.stdout.flush()
    sys.stderr.flush()
    original = os.dup(descriptor)
    try:
        with open(path, "ab") as file:
            os.dup2(file.fileno(), descriptor)
        yield original
    finally:
        os.dup2(original, descriptor)
        os.close(original)
