"""Counting an event once, although it is in two trigger streams or in overlapping files."""

import numpy as np

from weakjets.io.readers.chunks import Chunk
from weakjets.io.readers.lumi_masks import is_simulated
from weakjets.jets import kinematics as kin
from weakjets.jets.identity import EVENT_NUMBER_COLUMNS, find_in_sorted
from weakjets.jets.kinematics import Array


class DuplicateFilter:
    """Remembers the rows that it has seen, at 8 bytes each.

    Collision events are equal if their run, luminosity block and event numbers are. Simulations
    reuse those numbers, and a file with a jet per row repeats them, so there the momentum of the
    row's first jet must be equal too.
    """

    def __init__(self) -> None:
        # Sorted arrays of decreasing length, so that adding keys rarely sorts the old ones again.
        self._levels: list[Array] = []

    @staticmethod
    def applies_to(chunk: Chunk) -> bool:
        """Return whether the jets of `chunk` have the columns that identify a copy."""
        return all(name in chunk.columns for name in (*EVENT_NUMBER_COLUMNS, "pt"))

    def find_first_copies(self, chunk: Chunk, is_selected: Array) -> Array:
        """Return which of the selected jets are not in a copy of an earlier selected row."""
        if chunk.counts is None:
            rows = first_jets = np.flatnonzero(is_selected)
        else:
            rows = np.flatnonzero(
                chunk.counts if is_selected.all() else kin.sum_lists(is_selected, chunk.counts)
            )
            first_jets = kin.compute_start_offsets(chunk.counts)[rows]
        is_repeated = self._add_keys(_compute_keys(chunk, first_jets))
        if not is_repeated.any():
            return is_selected
        is_first_copy = np.ones(chunk.row_count, bool)
        is_first_copy[rows[is_repeated]] = False
        return is_selected & chunk.broadcast_rows(is_first_copy)

    def _add_keys(self, keys: Array) -> Array:
        """Remember `keys`, and return which of them occurred earlier."""
        sorted_keys = np.sort(keys)
        is_known = np.zeros(len(keys), bool)
        for level in self._levels:
            is_known |= find_in_sorted(sorted_keys, level)
        is_known[1:] |= sorted_keys[1:] == sorted_keys[:-1]
        if len(new_keys := sorted_keys[~is_known]):
            while self._levels and len(self._levels[-1]) <= 2 * len(new_keys):
                new_keys = np.sort(np.concatenate([self._levels.pop(), new_keys]))
            self._levels.append(new_keys)
        if not is_known.any():
            return is_known
        is_repeated = np.empty_like(is_known)
        is_repeated[np.argsort(keys, kind="stable")] = is_known
        return is_repeated


def _compute_keys(chunk: Chunk, jet_indices: Array) -> Array:
    names = ("event_id", "run", "mc_channel", "pt", "eta", "phi")
    jets = {name: chunk.columns[name][jet_indices] for name in names if name in chunk.columns}
    momentum = np.zeros(len(jet_indices), np.uint64)
    for name in jets.keys() & {"pt", "eta", "phi"}:
        bits = jets[name].astype(np.float32, copy=False).view(np.uint32)
        momentum ^= bits.astype(np.uint64) << np.uint64({"pt": 0, "eta": 16, "phi": 32}[name])
    if chunk.counts is not None:
        momentum *= is_simulated(jets)
    return jets["event_id"] ^ momentum
