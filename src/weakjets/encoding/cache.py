"""Encoded jets in files that are named by their content, for all trainings of one run."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import filelock
import numpy as np

from weakjets.encoding.dataset import EncodedDataset, wrap_write_errors, write_blocks
from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.io.atomic import write_atomically
from weakjets.progress import log

# Older entries are removed while they take more than this fraction of the space that is free.
MAX_FREE_SPACE_FRACTION = 0.25


class EncodingCache:
    """Entries of two files in `directory`: `KEY.values` and, once that is whole, `KEY.layout`."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def load_or_encode(
        self, key: str, blocks: Iterable[EncodedJets], max_resident_bytes: int
    ) -> EncodedDataset:
        """Return what `EncodedDataset.from_blocks` would; only a new `key` consumes `blocks`.

        A process that asks for a key which another is writing waits for it.
        """
        path = self._directory / f"{key}.values"
        layout_path = path.with_suffix(".layout")
        with wrap_write_errors(), _build_lock(path):
            if layout_path.exists():
                log.info("reusing the encoded jets of an earlier training")
                path.touch()
            else:
                self._remove_old_entries()
                with path.open("wb") as file:
                    counts, example = write_blocks(blocks, file)
                with write_atomically(layout_path, durable=False) as draft, draft.open("wb") as out:
                    np.savez(out, counts=counts, example=example)
            with np.load(layout_path) as layout, path.open("rb") as values:
                return EncodedDataset.from_file(
                    values, layout["counts"], layout["example"], max_resident_bytes
                )

    def _remove_old_entries(self) -> None:
        """Remove the least recently used entries. A process that maps one can go on reading it."""
        statuses = {}
        for path in self._directory.glob("*.values"):
            with suppress(FileNotFoundError):
                statuses[path] = path.stat()
        remaining_bytes = MAX_FREE_SPACE_FRACTION * shutil.disk_usage(self._directory).free
        for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime_ns):
            remaining_bytes -= statuses[path].st_size
            if remaining_bytes < 0:
                with suppress(filelock.Timeout), _build_lock(path).acquire(blocking=False):
                    path.with_suffix(".layout").unlink(missing_ok=True)
                    path.unlink(missing_ok=True)


def _build_lock(path: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(path.with_suffix(".lock"))
