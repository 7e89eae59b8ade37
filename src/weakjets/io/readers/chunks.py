"""What every reader is asked for, and what it yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import awkward as ak
import numpy as np

from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.jets.kinematics import Array, build_ragged_records
from weakjets.jets.ragged import concatenate_values

CHUNK_BYTES = 30_000_000


@dataclass(frozen=True)
class ReadRequest:
    """What to read from a sample's files.

    Attributes:
        source: How to interpret the files.
        selection: The cuts that `JetStream.iterate_selected` applies.
        constituents: True requires them, False skips them, and None reads them if present.
        features: Column names or expressions, each provided as a field of exactly that text.
            None reads every per-jet column.
        training_source: A tagger's stored source settings, tried before the built-in layouts.
        optional_columns: Like `features`, but left out where a file cannot provide them.
        chunk_bytes: About how many bytes of a file's columns are read at a time.
    """

    source: SourceConfig = field(default_factory=SourceConfig)
    selection: SelectionConfig = field(default_factory=SelectionConfig)
    constituents: bool | None = None
    features: tuple[str, ...] | None = None
    training_source: SourceConfig | None = None
    optional_columns: tuple[str, ...] = ()
    chunk_bytes: int = CHUNK_BYTES


@dataclass(frozen=True)
class Chunk:
    """The jets of consecutive rows of a sample.

    Attributes:
        columns: The fields that hold one number per jet.
        lists: The fields that hold a list per jet, such as `constituents`, as packed arrays.
        counts: For files with an event per row, each event's number of jets; otherwise None.
        ids: Per row, whichever of `run`, `lumi` and `event` the files have.
        clustered: Whether the jets were clustered here, and so are in no input branch.
        missing_constituents_reason: Why there are no constituents, for error messages.
    """

    columns: dict[str, Array]
    lists: dict[str, ak.Array] = field(default_factory=dict)
    counts: Array | None = None
    ids: dict[str, Array] = field(default_factory=dict)
    clustered: bool = False
    missing_constituents_reason: str = ""

    @property
    def jet_count(self) -> int:
        """The number of jets."""
        return len(next(iter(self.columns.values())))

    @property
    def row_count(self) -> int:
        """The number of input rows."""
        return self.jet_count if self.counts is None else len(self.counts)

    @property
    def field_names(self) -> set[str]:
        """The names of all fields, with the members of records as `field.member`."""
        members = {f"{name}.{key}" for name, lists in self.lists.items() for key in lists.fields}
        return {*self.columns, *self.lists, *members}

    @cached_property
    def jets(self) -> ak.Array:
        """One record per jet."""
        contents = [ak.contents.NumpyArray(values) for values in self.columns.values()]
        contents += [lists.layout for lists in self.lists.values()]
        reason = self.missing_constituents_reason
        return ak.Array(
            ak.contents.RecordArray(contents, [*self.columns, *self.lists]),
            attrs={"no_constituents": reason} if reason else None,
        )

    def broadcast_rows(self, row_values: Array) -> Array:
        """Return one value per jet from one value per row."""
        return row_values if self.counts is None else np.repeat(row_values, self.counts)

    def select_jets(self, mask: Array) -> "Chunk":
        """Return the jets where `mask` is true, with a jet per row."""
        if mask.all():
            return replace(self, counts=None, ids={})
        indices = np.flatnonzero(mask)
        return replace(
            self,
            columns={name: values[indices] for name, values in self.columns.items()},
            lists={name: ak.to_packed(lists[indices]) for name, lists in self.lists.items()},
            counts=None,
            ids={},
        )


def _concatenate_lists(parts: Sequence[ak.Array]) -> ak.Array:
    """Concatenate packed lists per jet; lists of plain records without awkward's cost per part."""
    if not parts[0].fields:
        return ak.concatenate(parts)
    layouts = [part.layout for part in parts]
    columns = {
        name: concatenate_values([layout.content.content(name).data for layout in layouts])
        for name in parts[0].fields
    }
    counts = np.concatenate([np.diff(layout.offsets.data) for layout in layouts])
    return build_ragged_records(columns, counts)


def concatenate_chunks(chunks: Sequence[Chunk], template: Chunk) -> Chunk:
    """Return the rows of `chunks` as one chunk, with the fields of `template`.

    A chunk without jets may have other fields, as it cannot show which columns are per jet.
    """
    if len(chunks) == 1 and chunks[0].jet_count:
        return chunks[0]
    with_jets = [chunk for chunk in chunks if chunk.jet_count]
    if not with_jets:
        with_jets = [template.select_jets(np.zeros(template.jet_count, bool))]
    with_rows = [chunk for chunk in chunks if chunk.row_count] or chunks[:1]
    counts = [chunk.counts for chunk in with_rows if chunk.counts is not None]
    return replace(
        template,
        columns={
            name: concatenate_values([chunk.columns[name] for chunk in with_jets])
            for name in template.columns
        },
        lists={
            name: _concatenate_lists([chunk.lists[name] for chunk in with_jets])
            for name in template.lists
        },
        counts=np.concatenate(counts) if counts else None,
        ids={
            name: np.concatenate([chunk.ids[name] for chunk in with_rows])
            for name in with_rows[0].ids
        },
    )
