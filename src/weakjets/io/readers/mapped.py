"""Jets from a table's columns, as a read plan describes them."""

from collections.abc import Iterator

import awkward as ak
import numpy as np

from weakjets.config.sources import EVENT_KEYS, MOMENTUM_KEYS
from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import Chunk, ReadRequest
from weakjets.io.readers.column_maps import ReadPlan
from weakjets.io.readers.momenta import convert_pdg_ids, convert_to_polar, sum_constituents
from weakjets.io.readers.particles import (
    get_momentum_column,
    read_constituents,
    read_event_particles,
)
from weakjets.io.readers.rows import (
    FileColumns,
    Rows,
    convert_event_numbers,
    iterate_clustered_rows,
)
from weakjets.io.readers.tables import Table
from weakjets.jets import kinematics as kin
from weakjets.jets.identity import EVENT_NUMBER_COLUMNS, IDENTITY_COLUMNS
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import UNKNOWN, compute_labels
from weakjets.jets.ragged import Column
from weakjets.jets.selection import compute_event_context

# Half the LHC's collision energy: no sample's typical jet pT in GeV is higher.
MAX_MEDIAN_PT = 7000
# A lookup is several times as fast as `compute_labels`. Both ends of the table are unlabelled.
_MAX_PARTON_ID = 22
_LABEL_BY_ID = compute_labels(np.arange(-_MAX_PARTON_ID, _MAX_PARTON_ID + 1))


def iterate_file_columns(table: Table, plan: ReadPlan, chunk_bytes: int) -> Iterator[FileColumns]:
    """Yield the columns that `plan` needs, chunk by chunk. Each is read once."""
    for columns in table.iterate_rows(list(dict.fromkeys(plan.inputs.values())), chunk_bytes):
        named = {name: columns[column] for name, column in plan.inputs.items()}
        yield FileColumns(named, table.describe_unreadable)


def iterate_table_rows(table: Table, plan: ReadPlan, request: ReadRequest) -> Iterator[Rows]:
    """Yield the jets of `table`, with a map's `label` column still as the file has it."""
    unit: str | None = request.source.unit or plan.column_map.unit
    for columns in iterate_file_columns(table, plan, request.chunk_bytes):
        if plan.column_map.needs_clustering:
            events = _build_events(columns, plan, unit or "gev")
            yield from iterate_clustered_rows(events, request, columns)
            continue
        mapped = {key: columns.evaluate(name) for key, name in plan.column_map.jets.items()}
        unit = unit or _infer_unit(mapped, request)
        chunk = _build_chunk(columns, mapped, plan, unit or "gev", request)
        weights = mapped.get("weight", Column(np.ones(chunk.row_count)))
        is_per_event = chunk.counts is not None and not weights.depth
        event_weights = np.broadcast_to(weights.values, chunk.row_count) if is_per_event else None
        yield Rows(chunk, columns, event_weights)


def _infer_unit(mapped: dict[str, Column], request: ReadRequest) -> str | None:
    """Return the unit of a file that states none, or None until it has shown a jet."""
    momentum = mapped.get("pt", mapped.get("px"))
    if momentum is None or not momentum.values.size:
        return None
    median = np.median(np.nan_to_num(np.abs(np.atleast_1d(momentum.values)[:1000])))
    if median <= MAX_MEDIAN_PT:
        return "gev"
    if request.training_source is not None and request.training_source.unit:
        return request.training_source.unit
    raise WeakjetsError(
        f"the jets' median pT is {median:.0f}, which looks like MeV; set `unit` to MeV or GeV"
    )


def _find_jet_counts(
    columns: FileColumns, mapped: dict[str, Column], plan: ReadPlan
) -> Array | None:
    """Return each row's number of jets, or None for a table with a jet per row."""
    for key in MOMENTUM_KEYS:
        if key in mapped and mapped[key].values.ndim:
            return mapped[key].counts[0] if mapped[key].depth else None
    column_map = plan.column_map
    if column_map.constituents and column_map.links is None:
        lists = columns.evaluate(get_momentum_column(column_map.constituents))
        return lists.counts[0] if lists.depth > 1 else None
    candidates = [column for key, column in mapped.items() if key not in EVENT_KEYS]
    candidates += columns.columns.values()
    return next((column.counts[0] for column in candidates if column.depth), None)


def _build_chunk(
    columns: FileColumns, mapped: dict[str, Column], plan: ReadPlan, unit: str, request: ReadRequest
) -> Chunk:
    column_map = plan.column_map
    counts = _find_jet_counts(columns, mapped, plan)
    first_column = next(iter(columns.columns.values()))
    row_count = len(first_column.counts[0] if first_column.depth else first_column.values)
    jet_count = row_count if counts is None else int(counts.sum())
    levels = () if counts is None else (counts,)

    per_jet, ids = {}, {}
    for key, column in mapped.items():
        if column.depth > len(levels) or not column.is_aligned(levels):
            raise WeakjetsError(f"the column {column_map.jets[key]} is not one number per jet")
        if not column.values.ndim:
            column = Column(np.full(row_count, column.values))
        if key in (*EVENT_NUMBER_COLUMNS, *IDENTITY_COLUMNS):
            column = Column(convert_event_numbers(key, column.values), column.counts)
        if key in EVENT_NUMBER_COLUMNS and not column.depth:
            ids[key] = column.values
        if key == "weight":
            column = Column(column.values.astype(np.float64), column.counts)
        per_jet[key] = column.broadcast(levels)

    jets = convert_to_polar(per_jet, unit, with_eta=True)
    lists = {}
    if column_map.constituents or column_map.particles:
        raw_pt = per_jet.get("raw_pt", per_jet.get("pt"))
        axes = jets if raw_pt is None else jets | {"raw_pt": raw_pt}
        particles, sizes = read_constituents(columns, column_map, axes, counts, unit)
        if request.constituents is not False:
            lists["constituents"] = kin.build_ragged_records(particles, sizes)
        if not {"pt", "rapidity", "phi"} <= jets.keys():
            jets = _complete_axis(jets, sum_constituents(particles, sizes), plan)
    if counts is not None and "pt" in jets:
        jets |= compute_event_context(jets["pt"], jets.get("eta"), counts)

    for name, column_name in plan.extra_columns.items():
        column = columns.get_column(column_name)
        if not column.is_aligned(levels) or name in jets.keys() & MOMENTUM_KEYS:
            continue
        if column.depth <= len(levels):
            jets[name] = column.broadcast(levels)
        elif column.depth == len(levels) + 1:
            lists[name] = Column(column.values, column.counts[-1:]).to_awkward()
    jets |= {k: v for k, v in per_jet.items() if k not in (*MOMENTUM_KEYS, "flavour", "raw_pt")}
    if "flavour" in per_jet:
        jets["parton_id"] = _convert_flavours(per_jet["flavour"], str(column_map.jets["flavour"]))
        jets["label"] = _LABEL_BY_ID.take(jets["parton_id"] + _MAX_PARTON_ID, mode="clip")
    jets.setdefault("label", np.full(jet_count, UNKNOWN, np.int8))
    return Chunk(jets, lists, counts, ids, False, plan.missing_constituents_reason)


def _complete_axis(
    jets: dict[str, Array], summed: dict[str, Array], plan: ReadPlan
) -> dict[str, Array]:
    """Fill in the jets' kinematics from their constituents, but no angle that is only relative."""
    keys = plan.column_map.constituents.keys()
    unknown = {"phi"} if "dphi" in keys else set()
    if keys & {"deta", "drapidity"}:
        unknown |= {"eta", "rapidity"}
    return {name: values for name, values in summed.items() if name not in unknown} | jets


def _convert_flavours(flavours: Array, column_name: str) -> Array:
    """Return signed PDG ids, with 0 for a jet that matches no parton."""
    pdg_ids = convert_pdg_ids(flavours)
    # ATLAS's labels have no sign, and -1 stands for no match.
    return np.maximum(pdg_ids, 0) if "truthlabel" in column_name.lower() else pdg_ids


def _build_events(columns: FileColumns, plan: ReadPlan, unit: str) -> ak.Array:
    events = {"particles": read_event_particles(columns, plan.column_map, unit)}
    for key, name in (plan.column_map.jets | dict(plan.extra_columns)).items():
        column = columns.evaluate(name)
        # Delphes keeps an event's own numbers in lists of one.
        if column.depth > 1 or (column.depth and (column.counts[0] != 1).any()):
            raise WeakjetsError(
                f"the column {name} is not one number per event, so it cannot be attached to "
                "jets that are clustered from `particles`"
            )
        events[key] = np.broadcast_to(column.values, len(events["particles"])).copy()
    return ak.Array(events)
