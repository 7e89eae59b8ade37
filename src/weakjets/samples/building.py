"""Building a `Sample` from jets in memory, or from chunks of jets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.sources import SourceConfig
from weakjets.config.training import OBSERVABLES
from weakjets.errors import WeakjetsError
from weakjets.io.arrays import convert_to_jets
from weakjets.jets import identity
from weakjets.jets import kinematics as kin
from weakjets.jets.constituents import explain_missing_constituents, find_present
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.jets.kinematics import Array
from weakjets.jets.table import get_column
from weakjets.samples.column_table import build_row_indices
from weakjets.samples.constituent_store import ConstituentStore
from weakjets.samples.sample import Sample


def flatten_jets_in_memory(jets: Any, expressions: Iterable[str] = ()) -> ak.Array:
    """Return flat jets with their event identities, without those that are None.

    Args:
        jets: An awkward array of jets or of events × jets, a dict of columns or a data frame.
        expressions: Columns or expressions that must be fields of the result.
    """
    records = convert_to_jets(jets)
    attrs, entries = records.attrs, np.arange(len(records))
    if records.ndim > 1:
        entries = kin.compute_parent_indices(np.asarray(ak.fill_none(ak.num(records), 0)))
        records = ak.flatten(records)
    elif "entry" in records.fields:
        entries = np.asarray(ak.fill_none(records["entry"], 0))
    if records.layout.is_option:
        entries = entries[find_present(records)]
        records = ak.drop_none(records, axis=0)
    fields = {name: records[name] for name in records.fields}
    fields |= _identify_events(records, entries)
    for expression in expressions:
        if expression not in (*fields, *OBSERVABLES):
            fields[expression] = get_column(records, expression)
    return ak.Array(fields, attrs=attrs)


def build_sample(jets: Any, name: str, expressions: Iterable[str] = ()) -> Sample:
    """Return jets in memory as a sample, without copying their constituents.

    The arguments are those of `flatten_jets_in_memory`. Jets from `read_jets` keep their files,
    source settings and cut flow.
    """
    try:
        records = flatten_jets_in_memory(jets, expressions)
    except WeakjetsError as error:
        raise WeakjetsError(f"{name}: {error}") from None
    has_constituents = "constituents" in records.fields
    store = ConstituentStore(records[["constituents"]]) if has_constituents else None
    sample = _assemble_sample(
        name, _extract_columns(records), store, explain_missing_constituents(records)
    )
    attrs = records.attrs
    return replace(
        sample,
        cut_flow=(*(CutFlowStep(**step) for step in attrs.get("cut_flow", ())), *sample.cut_flow),
        files=tuple(attrs.get("files", ())),
        source=SourceConfig.parse(attrs["source"]) if "source" in attrs else None,
    )


class SampleBuilder:
    """Collects flat chunks of jets, which have event identities, while holding only their table."""

    def __init__(self) -> None:
        self._tables: list[dict[str, Array]] = []
        self._store: ConstituentStore | None = ConstituentStore()
        self._missing_constituents_reason = ""

    def append(self, jets: ak.Array) -> None:
        """Add `jets` at the end of the sample."""
        self._tables.append(_extract_columns(jets))
        if "constituents" not in jets.fields:
            self._store = None
            self._missing_constituents_reason = explain_missing_constituents(jets)
        elif self._store is not None:
            self._store.append(jets[["constituents"]])

    def build(self, name: str) -> Sample:
        """Return the sample of one or more chunks, with the columns that they all have."""
        tables = self._tables
        names = [key for key in tables[0] if all(key in table for table in tables)]
        # The parts of one column are released before the next is concatenated.
        columns = {key: np.concatenate([table.pop(key) for table in tables]) for key in names}
        return _assemble_sample(name, columns, self._store, self._missing_constituents_reason)


def concatenate_samples(samples: Sequence[Sample], name: str) -> Sample:
    """Return the jets of all `samples`, with the columns that they all have."""
    builder = SampleBuilder()
    for sample in samples:
        for jets in sample.iterate_blocks():
            builder.append(jets)
    files = tuple(dict.fromkeys(file for sample in samples for file in sample.files))
    return replace(builder.build(name), files=files, source=samples[0].source)


def _extract_columns(jets: ak.Array) -> dict[str, Array]:
    """Return the weights, and all columns of one number per jet, with NaN for a missing value."""
    columns = _convert_numeric_fields(jets, jets.fields)
    weights = columns.get("weight", np.ones(len(jets)))
    return columns | {"weight": weights.astype(np.float64, copy=False)}


def _convert_numeric_fields(jets: ak.Array, names: Sequence[str]) -> dict[str, Array]:
    columns = {}
    for name in filter(set(jets.fields).__contains__, names):
        content = jets[name].type.content
        if isinstance(content, ak.types.OptionType):
            content = content.content
        is_number = (
            isinstance(content, ak.types.NumpyType) and np.dtype(content.primitive).kind in "biuf"
        )
        if is_number or isinstance(content, ak.types.UnknownType):
            values = ak.to_numpy(jets[name])
            if np.ma.is_masked(values):
                values = np.ma.filled(values.astype(np.float64), np.nan)
            columns[name] = np.asarray(values)
        elif name in ("weight", "label", "pt", *identity.EVENT_NUMBER_COLUMNS):
            raise WeakjetsError(f"the column {name!r} must hold one number per jet, not {content}")
    return columns


def _identify_events(jets: ak.Array, entries: Array) -> Mapping[str, Array]:
    """Return the identity that `jets` were read with, else the best that their columns give."""
    stored = _convert_numeric_fields(jets, identity.IDENTITY_COLUMNS)
    if len(stored) == len(identity.IDENTITY_COLUMNS):
        return {name: values.astype(np.uint64) for name, values in stored.items()}
    numbers = _convert_numeric_fields(jets, identity.EVENT_NUMBER_COLUMNS)
    if missing := [name for name, values in numbers.items() if not np.isfinite(values).all()]:
        raise WeakjetsError(f"the column {missing[0]!r} has missing, NaN or infinite values")
    if identity.has_event_numbers(numbers):
        return identity.identify_by_numbers(numbers, identity.UNKNOWN_SCOPE)
    return {
        "event_id": identity.hash_uint64(entries),
        "event_scope": np.full(len(entries), identity.POSITIONAL_SCOPE, np.uint64),
    }


def _assemble_sample(
    name: str, columns: dict[str, Array], store: ConstituentStore | None, reason: str
) -> Sample:
    return Sample(
        name=name,
        columns=columns,
        constituents=store,
        store_rows=build_row_indices(len(columns["weight"])),
        missing_constituents_reason=reason,
        cut_flow=(CutFlowStep.from_weights("input", columns["weight"]),),
    )
