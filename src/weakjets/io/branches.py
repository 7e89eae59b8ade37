"""Reading ranges of a TTree's branches, with little overhead per branch."""

import bisect
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import uproot

from weakjets.jets.ragged import Column

# For each kind of leaf seen so far: its dtype and whether it holds lists, if it is plain numbers.
_LEAF_TYPES: dict[tuple[Any, ...], tuple[np.dtype[Any], bool] | None] = {}


def iterate_entry_ranges(boundaries: Sequence[int], step: int) -> Iterator[tuple[int, int]]:
    """Yield ranges of at least `step` entries, which end at `boundaries`; at least one range.

    A range that ended within a basket would have that basket decompressed twice.
    """
    start, entry_count = 0, boundaries[-1]
    while True:
        stop = boundaries[bisect.bisect_left(boundaries, min(start + step, entry_count))]
        yield start, stop
        if stop == entry_count:
            return
        start = stop


def read_plain_branch(branch: Any, start: int, stop: int) -> Column | None:
    """Return a branch of numbers or C arrays from its baskets; None for any other branch.

    On a small file, `branch.array` would take as long again as opening the file does.
    """
    leaf_type = _get_leaf_type(branch)
    is_local = isinstance(branch.file.source, uproot.MultithreadedFileSource)
    # uproot bundles the requests for a remote file's baskets.
    if leaf_type is None or not is_local or start == stop:
        return None
    dtype, has_lists = leaf_type
    offsets = branch.entry_offsets
    values, counts = [], []
    for index in range(bisect.bisect_right(offsets, start) - 1, bisect.bisect_left(offsets, stop)):
        basket = branch.basket(index)
        first, last = max(start - offsets[index], 0), min(stop, offsets[index + 1]) - offsets[index]
        if has_lists:
            if basket.byte_offsets is None:
                return None
            item_offsets = basket.byte_offsets[first : last + 1] // dtype.itemsize
            counts.append(item_offsets[1:] - item_offsets[:-1])
            first, last = item_offsets[0], item_offsets[-1]
        values.append(basket.data.view(dtype)[first:last])
    levels = (np.concatenate(counts, dtype=np.int64),) if has_lists else ()
    return Column(np.concatenate(values, dtype=dtype.newbyteorder("=")), levels)


def is_branch_element(branch: Any) -> bool:
    """Return whether `branch` holds a C++ object or its member. `branch.classname` is slow."""
    return type(branch).__name__.startswith("Model_TBranchElement")


def _get_leaf_type(branch: Any) -> tuple[np.dtype[Any], bool] | None:
    leaves = branch.member("fLeaves")
    if is_branch_element(branch) or len(leaves) != 1:
        return None
    key = (type(leaves[0]), leaves[0].member("fTitle"), leaves[0].member("fIsUnsigned"))
    if key not in _LEAF_TYPES:
        interpretation = branch.interpretation
        has_lists = type(interpretation) is uproot.AsJagged and not interpretation.header_bytes
        item = interpretation.content if has_lists else interpretation
        is_plain = type(item) is uproot.AsDtype and item.from_dtype.kind in "biuf"
        _LEAF_TYPES[key] = (item.from_dtype, has_lists) if is_plain else None
    return _LEAF_TYPES[key]
