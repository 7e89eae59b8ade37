"""Storage for the constituents of a sample, which may be larger than memory."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import awkward as ak
import numpy as np

from weakjets.io.atomic import write_atomically
from weakjets.jets.kinematics import Array

BLOCK_JET_COUNT = 20_000
# The limit for all stores of a process together. The store that would exceed it moves all its
# blocks to the temporary directory (TMPDIR).
MAX_RESIDENT_BYTES = 400_000_000
_resident_byte_counts: WeakKeyDictionary["ConstituentStore", int] = WeakKeyDictionary()


@dataclass(frozen=True)
class _SpilledBlock:
    """A block whose buffers are in a temporary file."""

    path: Path
    form: Any
    length: int

    def __len__(self) -> int:
        return self.length

    def load(self) -> ak.Array:
        with np.load(self.path) as buffers:
            return ak.from_buffers(self.form, self.length, dict(buffers))


class ConstituentStore:
    """Per-jet records of list-valued fields, which are appended and read block by block.

    Args:
        resident: Records that the caller holds in memory already. They are not copied.
    """

    def __init__(self, resident: ak.Array | None = None) -> None:
        self._blocks: list[Any] = [] if resident is None else [resident]
        self._pending: list[ak.Array] = []
        self._is_spilled = False

    def append(self, records: ak.Array) -> None:
        """Add `records` at the end; short chunks are merged into blocks."""
        self._pending.append(ak.to_packed(records))
        if sum(map(len, self._pending)) >= BLOCK_JET_COUNT:
            self._flush_pending()

    def iterate_rows(self, row_indices: Array, block_size: int) -> Iterator[ak.Array]:
        """Yield the records at the increasing `row_indices`, at most `block_size` at a time.

        An empty selection yields one empty block, which still has the fields.
        """
        self._flush_pending()
        if not len(row_indices):
            yield self._load_block(self._blocks[0])[:0]
        start = 0
        for block in self._blocks:
            # With another dtype, `searchsorted` would convert all of `row_indices` for each block.
            bounds = np.array([start, start + len(block)], row_indices.dtype)
            first, last = np.searchsorted(row_indices, bounds)
            if last > first:
                records = self._load_block(block)
                for offset in range(first, last, block_size):
                    selected = row_indices[offset : min(offset + block_size, last)] - start
                    yield ak.to_packed(records[selected])
            start += len(block)

    @staticmethod
    def _load_block(block: Any) -> ak.Array:
        return block.load() if isinstance(block, _SpilledBlock) else block

    @cached_property
    def _spill_directory(self) -> tempfile.TemporaryDirectory[str]:
        # The directory is removed when the store is garbage-collected.
        return tempfile.TemporaryDirectory(prefix="weakjets-constituents-")

    def _flush_pending(self) -> None:
        if not self._pending:
            return
        block = self._pending[0] if len(self._pending) == 1 else ak.concatenate(self._pending)
        self._pending = []
        self._blocks.append(block)
        if not self._is_spilled:
            _resident_byte_counts[self] = _resident_byte_counts.get(self, 0) + block.nbytes
            if sum(_resident_byte_counts.values()) <= MAX_RESIDENT_BYTES:
                return
            del _resident_byte_counts[self]
            self._is_spilled = True
        for index, block in enumerate(self._blocks):
            if not isinstance(block, _SpilledBlock):
                self._blocks[index] = self._spill_block(block, index)

    def _spill_block(self, block: ak.Array, index: int) -> _SpilledBlock:
        form, length, buffers = ak.to_buffers(block)
        path = Path(self._spill_directory.name, f"{index}.npz")
        with write_atomically(path, durable=False) as draft:
            np.savez(draft, **buffers)
        return _SpilledBlock(path, form, length)
