"""The jets and events files that this package wrote."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from weakjets.config.selection import SelectionConfig
from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import Chunk, ReadRequest
from weakjets.io.readers.rows import Rows, cluster_events, split_records
from weakjets.io.trees import iterate_records
from weakjets.jets.identity import EVENT_NUMBER_COLUMNS

CHUNK_EVENTS = 1000
TYPICAL_JET_BYTES = 1500


def has_unique_event_numbers(header: Mapping[str, Any]) -> bool:
    """Return whether our generator or toy numbered the file's events, which no sample reuses."""
    return header["kind"] == "events" or bool(header.get("generated")) or "toy" in header


def iterate_stored_rows(
    file: Any, header: Mapping[str, Any], request: ReadRequest
) -> Iterator[Rows]:
    """Yield the jets of an open jets or events file."""
    source, kind = request.source, header["kind"]
    if kind not in ("jets", "events"):
        raise WeakjetsError(f"it is a weakjets {kind} file, and holds neither jets nor events")
    if source.unit == "mev":
        raise WeakjetsError("it was written by weakjets, in GeV; leave the unit out")
    excluded_fields = ["constituents"] if request.constituents is False else []
    if kind == "jets":
        step = max(request.chunk_bytes // TYPICAL_JET_BYTES, 1)
        for jets in iterate_records(file[kind], header["renamed"], step, None, excluded_fields):
            columns, lists = split_records(jets)
            ids = {name: columns[name] for name in EVENT_NUMBER_COLUMNS if name in columns}
            yield Rows(Chunk(columns, lists, ids=ids))
        return
    if source.radius not in (None, header["radius"]):
        raise WeakjetsError(
            f"it holds only events whose R = {header['radius']} jet passed a selection, so "
            f"R = {source.radius} jets from it would be biased; generate events with that radius"
        )
    selection = SelectionConfig.parse(header["selection"])
    for events in iterate_records(file[kind], header["renamed"], CHUNK_EVENTS):
        chunk = cluster_events(events, header["radius"], selection)
        yield Rows(
            replace(chunk, lists={} if excluded_fields else chunk.lists), is_preselected=True
        )
