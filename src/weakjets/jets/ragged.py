"""Columns of numbers or of nested lists, as plain NumPy arrays.

An awkward operation has a fixed cost of about a millisecond, which would dominate on small files.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array


@dataclass(frozen=True)
class Column:
    """One number, or one list of numbers, per row.

    Attributes:
        values: All numbers end to end, with NaN for a missing one. A constant has no dimension.
        counts: The lengths of the lists at each level, outermost first.
    """

    values: Array
    counts: tuple[Array, ...] = ()

    @property
    def depth(self) -> int:
        """The number of list levels."""
        return len(self.counts)

    def broadcast(self, counts: Sequence[Array]) -> Array:
        """Return the values, repeated to fill lists of these `counts`."""
        if self.values.ndim == 0:
            return np.full(int(counts[-1].sum()), self.values) if counts else self.values
        if not self.is_aligned(counts) or self.depth > len(counts):
            raise WeakjetsError("it combines lists of different lengths")
        values = self.values
        for level in counts[self.depth :]:
            values = np.repeat(values, level)
        return values

    def is_aligned(self, counts: Sequence[Array]) -> bool:
        """Return whether the outer list levels that this column shares with `counts` are equal."""
        return all(
            own is other or np.array_equal(own, other)
            for own, other in zip(self.counts, counts, strict=False)
        )

    def slice_rows(self, start: int, stop: int) -> "Column":
        """Return the rows from `start` up to `stop`."""
        counts = []
        for level in self.counts:
            counts.append(level[start:stop])
            start, stop = int(level[:start].sum()), int(level[:stop].sum())
        return Column(self.values[start:stop], tuple(counts))

    def to_awkward(self) -> ak.Array:
        """Return the same lists as an awkward array."""
        return ak.Array(self.to_layout())

    def to_layout(self) -> Any:
        """Return the same lists as an awkward layout."""
        layout = ak.contents.NumpyArray(self.values)
        for level in reversed(self.counts):
            layout = ak.contents.ListOffsetArray(kin.compute_offset_index(level), layout)
        return layout


def convert_numpy(array: Array) -> Column | None:
    """Return a NumPy array of any shape as a column, or None if it does not hold real numbers."""
    if array.dtype.kind not in "biuf":
        return None
    counts = tuple(
        np.full(int(np.prod(array.shape[:axis])), array.shape[axis], np.int64)
        for axis in range(1, array.ndim)
    )
    # Arithmetic on float16 overflows at 65504, and ROOT cannot store it.
    is_half = array.dtype.kind == "f" and array.dtype.itemsize == 2
    dtype = np.float32 if is_half else array.dtype.newbyteorder("=")
    return Column(np.ascontiguousarray(array, dtype).reshape(-1), counts)


def convert_awkward(array: Any) -> Column | None:
    """Return an awkward array or layout as a column, or None if it does not hold real numbers.

    A missing number becomes NaN, and a missing list an empty one.
    """
    layout = array.layout if isinstance(array, ak.Array) else array
    if layout.parameter("__array__") in ("string", "bytestring"):
        return None
    if layout.is_numpy:
        return convert_numpy(np.asarray(layout.data))
    if layout.is_unknown:
        return Column(np.zeros(0))
    if layout.is_option:
        return _insert_missing(convert_awkward(layout.project()), layout.mask_as_bool(True))
    if layout.is_indexed:
        return convert_awkward(layout.project())
    if not layout.is_list:
        return None
    lists = layout.to_ListOffsetArray64(False)
    offsets = np.asarray(lists.offsets.data)
    items = convert_awkward(lists.content[int(offsets[0]) : int(offsets[-1])])
    return None if items is None else Column(items.values, (np.diff(offsets), *items.counts))


def _insert_missing(present: Column | None, mask: Any) -> Column | None:
    is_present = np.asarray(mask)
    if present is None or is_present.all():
        return present
    if present.counts:
        counts = np.zeros(len(is_present), np.int64)
        counts[is_present] = present.counts[0]
        return Column(present.values, (counts, *present.counts[1:]))
    values = np.full(len(is_present), np.nan)
    values[is_present] = present.values
    return Column(values)


def concatenate_values(parts: Sequence[Array]) -> Array:
    """Concatenate arrays into a dtype that truncates none of them."""
    if len(parts) == 1:
        return parts[0]
    # NumPy would promote int64 with uint64 to float64, which rounds hashes and event numbers.
    if np.result_type(*{part.dtype for part in parts}).kind == "f" and all(
        part.dtype.kind in "iu" and part.min(initial=0) >= 0 for part in parts
    ):
        return np.concatenate(parts, dtype=np.uint64, casting="unsafe")
    return np.concatenate(parts)
