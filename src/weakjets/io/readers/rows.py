"""A chunk of a file's rows: the columns as the file has them, and the jets in them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import awkward as ak
import numpy as np

from weakjets.config.selection import SelectionConfig
from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import Chunk, ReadRequest
from weakjets.jets.events import MIN_JET_PT, cluster_and_label_events
from weakjets.jets.expressions import evaluate_expression
from weakjets.jets.identity import EVENT_NUMBER_COLUMNS
from weakjets.jets.kinematics import Array
from weakjets.jets.ragged import Column

DEFAULT_RADIUS = 0.4
EVENTS_PER_CLUSTERING = 500


@dataclass(frozen=True)
class FileColumns:
    """The columns that were read from a file, as the namespace of a column map's expressions.

    Attributes:
        columns: The columns, under the names that expressions use for them.
        describe_unreadable: Returns why a name is not among them; None if the file has no others.
    """

    columns: Mapping[str, Column] = field(default_factory=dict)
    describe_unreadable: Callable[[str], str] | None = None

    def has_column(self, name: str) -> bool:
        """Return whether the column `name` was read."""
        return name in self.columns

    def get_column(self, name: str) -> Column:
        """Return the column `name`, which the read plan has checked."""
        return self.columns[name]

    def evaluate(self, expression: int | str) -> Column:
        """Return the value of an entry of a column map."""
        return evaluate_expression(str(expression), self)


@dataclass(frozen=True)
class Rows:
    """What a format's reader yields, before identity, weights, features and cuts are added.

    Attributes:
        chunk: The jets.
        file_columns: The file's columns that the request's expressions name.
        event_weights: The generator weight of each row, if the rows are all of the file's events.
        is_preselected: Whether events have lost jets, so that their other jets are unknown.
    """

    chunk: Chunk
    file_columns: FileColumns = field(default_factory=FileColumns)
    event_weights: Array | None = None
    is_preselected: bool = False


def convert_event_numbers(name: str, values: Array) -> Array:
    """Return a column of run or event numbers in the dtype that all files share."""
    if values.dtype.kind == "f":
        is_integer = (values == np.rint(values)) & (np.abs(values) < 2**63)
        if not is_integer.all():
            raise WeakjetsError(f"{name} must hold whole numbers, but has {values[~is_integer][0]}")
        values = values.astype(np.int64)
    return values.astype(np.uint64 if name.startswith("event") else np.int64, copy=False)


def split_records(jets: ak.Array) -> tuple[dict[str, Array], dict[str, ak.Array]]:
    """Return the fields of flat `jets` that hold one number each, and those that hold lists."""
    columns, lists = {}, {}
    for name in jets.fields:
        layout = jets.layout.content(name)
        if layout.purelist_depth > 1:
            lists[name] = ak.Array(layout)
        elif name in EVENT_NUMBER_COLUMNS:
            columns[name] = convert_event_numbers(name, ak.to_numpy(layout))
        else:
            columns[name] = np.asarray(layout.data if layout.is_numpy else ak.to_numpy(layout))
    return columns, lists


def get_radius(request: ReadRequest) -> float:
    """Return the radius for clustering: the source's, else that of the tagger's training."""
    trained_radius = request.training_source.radius if request.training_source else None
    return request.source.radius or trained_radius or DEFAULT_RADIUS


def cluster_events(events: ak.Array, radius: float, selection: SelectionConfig) -> Chunk:
    """Return the jets of `events` that pass the limits of `selection`."""
    jets, event_indices = cluster_and_label_events(events, radius, selection)
    ids = {
        name: convert_event_numbers(name, ak.to_numpy(events[name]))
        for name in EVENT_NUMBER_COLUMNS
        if name in events.fields
    }
    counts = np.bincount(event_indices, minlength=len(events))
    return Chunk(*split_records(jets), counts, ids, clustered=True)


def iterate_clustered_rows(
    events: ak.Array, request: ReadRequest, file_columns: FileColumns | None = None
) -> Iterator[Rows]:
    """Yield all jets of `events` above the clustering threshold, a batch of events at a time."""
    file_columns = file_columns or FileColumns()
    pt_min = request.selection.pt_min
    threshold = SelectionConfig(
        pt_min=pt_min if pt_min is not None and pt_min < MIN_JET_PT else None
    )
    for start in range(0, max(len(events), 1), EVENTS_PER_CLUSTERING):
        stop = start + EVENTS_PER_CLUSTERING
        batch = events[start:stop]
        columns = {
            name: column.slice_rows(start, stop) for name, column in file_columns.columns.items()
        }
        weights = ak.to_numpy(batch["weight"]) if "weight" in batch.fields else np.ones(len(batch))
        chunk = cluster_events(batch, get_radius(request), threshold)
        yield Rows(chunk, FileColumns(columns, file_columns.describe_unreadable), weights)
