"""The identity of each jet's event, fixed before any cut."""

from functools import cached_property

import numpy as np

from weakjets.io.readers.chunks import Chunk
from weakjets.io.readers.formats import OpenFile
from weakjets.jets import identity
from weakjets.jets.kinematics import Array


class EventIdentifier:
    """Assigns `event_id` and `event_scope` to the consecutive chunks of one file."""

    def __init__(self, opened: OpenFile) -> None:
        self._opened = opened
        self._row_count = 0
        self._has_numbers: bool | None = None

    def identify(self, chunk: Chunk) -> dict[str, Array]:
        """Return the identity columns of the jets in the file's next `chunk`."""
        columns = chunk.columns
        first_row, self._row_count = self._row_count, self._row_count + chunk.row_count
        if all(name in columns for name in identity.IDENTITY_COLUMNS):
            return {name: columns[name].astype(np.uint64) for name in identity.IDENTITY_COLUMNS}
        # Hashing rows is cheaper than hashing jets, but a file may list its numbers per jet.
        is_per_row = "event" in chunk.ids
        numbers = chunk.ids if is_per_row else columns
        if self._has_numbers is None and chunk.jet_count:
            self._has_numbers = _tell_events_apart(numbers, chunk, is_per_row)
        if self._has_numbers:
            ids = self._identify_by_numbers(numbers)
        elif chunk.counts is None and "entry" in columns and self._opened.table is None:
            # A format-1 jets file groups the jets of an event by `entry`.
            return identity.identify_by_entry(self._file_hash, columns["entry"])
        else:
            rows = np.arange(first_row, self._row_count)
            ids, is_per_row = identity.identify_by_entry(self._file_hash, rows), True
        if is_per_row:
            ids = {name: chunk.broadcast_rows(values) for name, values in ids.items()}
        if self._has_numbers and "mc_channel" in columns and columns["mc_channel"].any():
            # ATLAS numbers simulated events uniquely within a channel.
            ids["event_id"] = identity.hash_columns([ids["event_id"], columns["mc_channel"]])
            ids["event_scope"] = np.full(chunk.jet_count, identity.GLOBAL_SCOPE, np.uint64)
        return ids

    def _identify_by_numbers(self, numbers: dict[str, Array]) -> dict[str, Array]:
        is_unique = self._opened.has_unique_event_numbers
        return identity.identify_by_numbers(
            numbers, identity.GLOBAL_SCOPE if is_unique else self._file_hash
        )

    @cached_property
    def _file_hash(self) -> int:
        return self._opened.compute_hash()


def _tell_events_apart(numbers: dict[str, Array], chunk: Chunk, is_per_row: bool) -> bool:
    """Return whether `numbers` differ between events; some generators give all one number."""
    sample = {n: numbers[n][:2000] for n in identity.EVENT_NUMBER_COLUMNS if n in numbers}
    if not identity.has_event_numbers(sample):
        return False
    has_several_events = is_per_row and chunk.counts is not None and chunk.row_count > 1
    return not has_several_events or any((values != values[0]).any() for values in sample.values())
