"""The encoded jets of a training: in memory, or in a memory-mapped file."""

import hashlib
import itertools
import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Self

import numpy as np

from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array

DIGEST_JET_COUNT = 16_384
# The part of a file whose pages are mapped at one time. One page fault can map 2 MB, so a few
# thousand scattered jets would otherwise add gigabytes to the resident set.
WINDOW_BYTES = 2**26


class EncodedDataset:
    """Jets that are encoded once, and then read by all epochs and replicas.

    Args:
        jets: All jets, end to end.
        mapping: The memory map that holds `jets.values`, if they are in a file.
    """

    def __init__(self, jets: EncodedJets, mapping: mmap.mmap | None = None) -> None:
        self.jets, self._mapping = jets, mapping

    @classmethod
    def from_blocks(cls, blocks: Iterable[EncodedJets], max_resident_bytes: int) -> Self:
        """Concatenate one or more `blocks`; beyond `max_resident_bytes`, in a file."""
        remaining = iter(blocks)
        resident: list[EncodedJets] = []
        byte_count = 0
        for block in remaining:
            resident.append(block)
            byte_count += block.values.nbytes
            if byte_count > max_resident_bytes:
                # The file has no name, so the kernel removes it however the process ends.
                with wrap_write_errors(), tempfile.TemporaryFile() as file:
                    layout = write_blocks(itertools.chain(_drain(resident), remaining), file)
                    return cls.from_file(file, *layout, max_resident_bytes)
        counts = np.concatenate([block.counts for block in resident])
        example = resident[0].values
        values = np.empty((counts.sum(), example.shape[1]), example.dtype)
        start = 0
        for block in _drain(resident):
            values[start : start + len(block.values)] = block.values
            start += len(block.values)
        return cls(EncodedJets(values, counts))

    @classmethod
    def from_file(
        cls, file: IO[bytes], counts: Array, example: Array, max_resident_bytes: int
    ) -> Self:
        """Return the jets that `write_blocks` wrote; beyond `max_resident_bytes`, mapped."""
        shape = (-1, example.shape[1])
        if file.seek(0, os.SEEK_END) <= max_resident_bytes:
            file.seek(0)
            return cls(EncodedJets(np.fromfile(file, example.dtype).reshape(shape), counts))
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        values = np.frombuffer(mapping, example.dtype).reshape(shape)
        return cls(EncodedJets(values, counts), mapping)

    def __len__(self) -> int:
        return len(self.jets)

    @property
    def is_mapped(self) -> bool:
        """Whether the values are in a file, where consecutive jets are cheaper to read."""
        return self._mapping is not None

    def read(self, row_indices: Array) -> EncodedJets:
        """Return a copy of the jets at `row_indices`."""
        if self._mapping is None:
            return self.jets.take(row_indices)
        stored, counts = self.jets.values, self.jets.counts[row_indices]
        jets = EncodedJets(np.empty((counts.sum(), stored.shape[1]), stored.dtype), counts)
        # As one opaque element, an item is copied several times faster than as a row.
        items = jets.values.view(f"V{stored.strides[0]}")[:, 0]
        windows = self.jets.starts[row_indices] * stored.strides[0] // WINDOW_BYTES
        for window in np.unique(windows[counts > 0]).tolist():
            positions = np.flatnonzero(windows == window)
            part = self.jets.take(row_indices[positions]).values
            items[jets.compute_item_indices(positions)] = part.view(items.dtype)[:, 0]
            # The pages stay in the kernel's cache, but no longer count as this process's memory.
            # The window's last jet can end in the next window.
            self._mapping.madvise(mmap.MADV_DONTNEED, window * WINDOW_BYTES, 2 * WINDOW_BYTES)
        return jets

    def compute_digest(self) -> str:
        """Return the SHA-256 digest of all values and counts."""
        digest = hashlib.sha256(self.jets.counts.data)
        for start in range(0, len(self), DIGEST_JET_COUNT):
            rows = np.arange(start, min(start + DIGEST_JET_COUNT, len(self)))
            digest.update(self.read(rows).values.tobytes())
        return digest.hexdigest()


def write_blocks(blocks: Iterable[EncodedJets], file: IO[bytes]) -> tuple[Array, Array]:
    """Write the values of one or more `blocks`; return their counts, and an empty example."""
    counts = []
    for block in blocks:
        file.write(block.values.tobytes())
        counts.append(block.counts)
    file.flush()
    return np.concatenate(counts), block.values[:0].copy()


@contextmanager
def wrap_write_errors() -> Iterator[None]:
    """Convert an `OSError` from the temporary directory to a `WeakjetsError`."""
    try:
        yield
    except OSError as error:
        raise WeakjetsError(
            f"cannot write the encoded jets to {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a local directory with 2.5 kB of free space per jet."
        ) from error


def _drain(blocks: list[EncodedJets]) -> Iterator[EncodedJets]:
    """Yield and remove each of `blocks`, so that its memory is freed once it has been copied."""
    while blocks:
        yield blocks.pop(0)
