"""Jets in memory: awkward arrays, coffea's NanoEvents, dicts of columns and data frames."""

import os
from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.sources import MOMENTUM_KEYS, TYPE_KEYS
from weakjets.errors import WeakjetsError
from weakjets.io.readers.layouts import CONSTITUENT_PREFIXES, is_puppi_collection
from weakjets.io.readers.momenta import convert_particles, convert_to_polar
from weakjets.io.readers.particles import are_weights_applied
from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import compute_labels
from weakjets.jets.ragged import Column, convert_awkward

_PARTICLE_ALIASES = {"pdgId": "pdg_id", "energy": "E", "m": "mass"}


def convert_to_jets(jets: Any) -> ak.Array:
    """Return jets in memory as an awkward array of records, in the same shape.

    Columns named `constituents_pt` and so on become the field `constituents`, and constituents
    in other coordinates gain `pt`, `rapidity` and `phi`. A jet that is None stays None.

    Args:
        jets: An awkward array of jets or of events × jets, coffea's NanoEvents jets, a dict of
            columns, a data frame, or a NumPy record array.
    """
    if isinstance(jets, str | os.PathLike):
        raise WeakjetsError(f"expected jets, not the path {os.fspath(jets)!r}; use read_jets")
    records = _convert_to_records(jets)
    if not records.fields:
        raise WeakjetsError(f"expected jets with named columns, not {records.type}")
    if (collection := _get_record_parameter(records, "collection_name")) is not None:
        return _convert_nanoevents(records, collection)
    records = _nest_constituents(records)
    if records.ndim == 1 and "pt" in records.fields and records["pt"].ndim == 2:
        records = _nest_jets(records)
    members = records["constituents"].fields if "constituents" in records.fields else []
    if members and ("rapidity" not in members or "pt" not in members or "pdgId" in members):
        columns, counts = _read_particles(records["constituents"], records.ndim)
        return _replace_constituents(records, columns, counts, cms_ids="pdgId" in members)
    return records


def _convert_to_records(jets: Any) -> ak.Array:
    try:
        if isinstance(jets, ak.Array):
            return jets
        if isinstance(jets, np.ndarray) and jets.dtype.names:
            jets = {name: jets[name] for name in jets.dtype.names}
        if isinstance(jets, Mapping) or hasattr(jets, "columns"):
            names = getattr(jets, "column_names", getattr(jets, "columns", jets))
            return ak.Array({str(name): _convert_column(jets[name]) for name in names})
        return ak.Array(jets)
    except (TypeError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise WeakjetsError(
            f"cannot read a {type(jets).__name__} as jets, which are an awkward array, a dict of "
            f"columns of equal length, or a data frame ({cause})"
        ) from error


def _convert_column(values: Any) -> ak.Array:
    if isinstance(values, ak.Array):
        return values
    if isinstance(values, Mapping):
        return _convert_to_records(values)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.names:
        return _convert_to_records(values)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        array = values if np.ma.isMaskedArray(values) else np.asarray(values)
        native = array.astype(dtype.newbyteorder("="), copy=False)
        return ak.from_numpy(native, regulararray=True)
    if isinstance(values, list | tuple):
        return ak.Array(values)
    return _convert_objects(values)


def _convert_objects(values: Any) -> ak.Array:
    """Return a column of lists, nullable numbers or categories; anything else becomes text."""
    import pyarrow as pa

    try:
        array = (
            values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
        )
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if pa.types.is_decimal(array.type):
            array = array.cast(pa.float64())
        column = ak.from_arrow(array)
    except (pa.ArrowException, TypeError, ValueError):
        return ak.Array(list(map(str, values)))
    numbers = convert_awkward(column)
    return column if numbers is None else numbers.to_awkward()


def _nest_constituents(records: ak.Array) -> ak.Array:
    """Return `records` with `constituents` as lists of records, however they were given."""
    members = {
        name.removeprefix(prefix): name
        for name in records.fields
        for prefix in CONSTITUENT_PREFIXES
        if name.startswith(prefix) and records[name].ndim > records.ndim
    }
    if members and "constituents" not in records.fields:
        lists = {member: records[name] for member, name in members.items()}
    elif "constituents" in records.fields and records["constituents"].ndim == records.ndim:
        lists = {name: records["constituents", name] for name in records["constituents"].fields}
    else:
        return records
    try:
        particles = ak.zip(lists)
        if "pt" in lists and "?" in str(particles["pt"].type):
            # In padded masked arrays, a particle whose pT is masked is padding.
            particles = ak.from_regular(particles, axis=None)
            particles = particles[~ak.is_none(particles["pt"], axis=-1)]
        nested = ak.with_field(records, particles, "constituents")
    except ValueError:
        raise WeakjetsError(
            f"the constituents' fields {list(lists)} must be lists of equal lengths"
        ) from None
    return nested[[name for name in nested.fields if name not in members.values()]]


def _nest_jets(events: ak.Array) -> ak.Array:
    """Return events × jets from columns that each hold a list of jets, or a number, per event."""
    counts = ak.num(events["pt"])
    fields = {
        name: events[name]
        for name in events.fields
        if (events[name].ndim == 1 and convert_awkward(events[name]) is not None)
        or (events[name].ndim > 1 and ak.all(ak.num(events[name]) == counts))
    }
    return ak.zip(fields, depth_limit=2)


def _read_particles(lists: ak.Array, jet_ndim: int) -> tuple[dict[str, Array], tuple[Array, ...]]:
    """Return the momenta and types of the constituents end to end, and their lists' lengths."""
    lists = ak.drop_none(lists, axis=jet_ndim)
    columns: dict[str, Array] = {}
    counts: tuple[Array, ...] = ()
    for name in lists.fields:
        key = _PARTICLE_ALIASES.get(name, name)
        if key in (*MOMENTUM_KEYS, *TYPE_KEYS, "puppiWeight"):
            if (column := convert_awkward(lists[name])) is None:
                raise WeakjetsError(f"the constituents' {name} must hold numbers")
            columns[key], counts = column.values, column.counts
    return columns, counts


def _replace_constituents(
    records: ak.Array, columns: dict[str, Array], counts: tuple[Array, ...], cms_ids: bool
) -> ak.Array:
    particles = convert_particles(columns, "gev", cms_ids)
    if not {"pt", "rapidity", "phi"} <= particles.keys():
        return records  # Whatever needs the constituents names the field that they lack.
    lists = kin.build_ragged_records(particles, counts[-1])
    for level in reversed(counts[:-1]):
        lists = ak.unflatten(lists, level)
    return ak.with_field(records, lists, "constituents")


def _get_record_parameter(records: ak.Array, name: str) -> Any:
    return records.layout.purelist_parameter(name)


def _convert_nanoevents(jets: ak.Array, collection: str) -> ak.Array:
    """Return coffea's jets with the fields that `read_jets` gives, and without loading the rest."""
    is_physlite = "_eventindex" in jets.fields
    prefix = f"Analysis{collection}AuxDyn." if is_physlite else f"{collection}_"

    def rename_fields(layout: Any, **_: Any) -> Any:
        if not layout.is_record:
            return None
        names = [name for name in layout.fields if not layout.content(name).fields]
        contents = {prefix + name: layout.content(name) for name in names}
        if not is_physlite:
            contents |= {name: layout.content(name) for name in names}
        return ak.contents.RecordArray(list(contents.values()), list(contents), layout.length)

    records = ak.Array(ak.transform(rename_fields, jets).layout)
    mass_name = "m" if is_physlite else "mass"
    fields = {"pt": "pt", "eta": "eta", "phi": "phi", "mass": mass_name}
    columns = {
        key: _read_numbers(jets, name) for key, name in fields.items() if name in jets.fields
    }
    values = convert_to_polar(
        {key: column.values for key, column in columns.items()},
        "mev" if is_physlite else "gev",
        with_eta=True,
    )
    if "partonFlavour" in jets.fields:
        values["parton_id"] = np.nan_to_num(_read_numbers(jets, "partonFlavour").values)
        values["label"] = compute_labels(values["parton_id"])
    for name, numbers in values.items():
        records[name] = Column(numbers, columns["pt"].counts).to_awkward()
    if "pFCandsIdxG" not in jets.fields:
        return records
    particles, counts = _read_particles(jets.constituents.pf, jets.ndim)
    _apply_puppi_weights(jets, particles, counts[-1])
    return _replace_constituents(records, particles, counts, cms_ids=True)


def _read_numbers(jets: ak.Array, name: str) -> Column:
    column = convert_awkward(ak.materialize(jets[name]))
    if column is None:
        raise WeakjetsError(f"the jets' {name} must hold numbers")
    return column


def _apply_puppi_weights(jets: ak.Array, particles: dict[str, Array], counts: Array) -> None:
    if (weights := particles.pop("puppiWeight", None)) is None:
        return
    is_puppi = is_puppi_collection(_get_record_parameter(jets, "__doc__") or "")
    if is_puppi is None:
        raw_pt = _read_numbers(jets, "pt").values
        if "rawFactor" in jets.fields:
            raw_pt = raw_pt * (1 - _read_numbers(jets, "rawFactor").values)
        is_puppi = are_weights_applied(particles["pt"], weights, counts, raw_pt)
    if is_puppi:
        particles |= {key: particles[key] * weights for key in particles.keys() & {"pt", "mass"}}
