"""Choosing a column map for a table, and reducing it to the columns that must be read."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from weakjets.config.expressions import find_input_names
from weakjets.config.sources import JET_KEYS, MOMENTUM_KEYS, ColumnMapConfig, Columns, SourceConfig
from weakjets.config.training import OBSERVABLES
from weakjets.errors import WeakjetsError
from weakjets.io.readers import discovery, layouts
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.tables import Table
from weakjets.jets.identity import IDENTITY_COLUMNS

OTHER_JET_PREFIX = "other_"
_PARTICLE_COLUMN = re.compile(r"pdg_?id|pid|status", re.IGNORECASE)


@dataclass(frozen=True)
class ReadPlan:
    """How to read one table.

    Attributes:
        layout: The name of the built-in layout, or where else the column map came from.
        column_map: The part of the map that the table has and the request needs.
        extra_columns: The further columns to keep if they are per jet, by their field names.
        inputs: For each name in the map or the request's expressions, the table's column.
        missing_constituents_reason: Why no constituents are read, if the table has none.
    """

    layout: str
    column_map: ColumnMapConfig
    extra_columns: Mapping[str, str]
    inputs: Mapping[str, str]
    missing_constituents_reason: str


class _InputResolver:
    """Resolves the names in expressions to a table's numeric columns."""

    def __init__(self, table: Table, column_map: ColumnMapConfig) -> None:
        self._table = table
        self._prefixes = [re.split(r"[*?\[]", pattern)[0] for pattern in column_map.extra]

    def find_column(self, name: str) -> str | None:
        column = self._table.find_column(name, self._prefixes)
        return None if column is None or self._table.get_depth(column) is None else column

    def list_names(self, expression: int | str) -> list[str]:
        if isinstance(expression, int):
            return []
        with suppress(WeakjetsError):
            return find_input_names(expression, self._is_column)
        return [expression]

    def list_missing(self, columns: Mapping[str, int | str]) -> dict[str, str]:
        """Return the first unreadable name of each key in `columns` that has one."""
        return {
            key: name
            for key, expression in columns.items()
            for name in reversed(self.list_names(expression))
            if self.find_column(name) is None
        }

    def resolve(self, expressions: Iterable[int | str]) -> dict[str, str]:
        names = (name for expression in expressions for name in self.list_names(expression))
        return {name: column for name in names if (column := self.find_column(name))}

    def is_foreign_column(self, name: str) -> bool:
        """Return whether a `name` with a meaning for jets abbreviates another object's column."""
        prefixes = tuple(filter(None, self._prefixes))
        column = self.find_column(name) or ""
        return (
            name in (*OBSERVABLES, *JET_KEYS) and column != name and not column.startswith(prefixes)
        )

    def _is_column(self, name: str) -> bool:
        return self._table.find_column(name, self._prefixes) is not None


def plan_reading(table: Table, request: ReadRequest) -> ReadPlan:
    """Return how to read the jets of `table`, or raise an error that says what to supply."""
    layout, column_map = _choose_map(table, request)
    resolver = _InputResolver(table, column_map)

    def select_present(columns: Columns) -> Columns:
        missing = resolver.list_missing(columns)
        return {key: name for key, name in columns.items() if key not in missing}

    required = [column_map.jets, *(column_map.particles if column_map.needs_clustering else ())]
    if problem := _describe_missing(table, resolver, required, column_map.optional):
        raise WeakjetsError(f"{table.path}: {problem}")
    reason = _explain_missing_constituents(table, resolver, column_map)
    if reason and request.constituents:
        raise WeakjetsError(f"{reason}. To train on per-jet columns, name them as features.")

    jets = select_present(column_map.jets)
    particle_names = [*column_map.constituents.values()]
    # Jets without momenta of their own are the sums of their constituents.
    has_momenta = bool(jets.keys() & {"pt", "px"})
    skips_particles = bool(reason) or (request.constituents is False and has_momenta)
    changes: dict[str, object]
    if skips_particles and not column_map.needs_clustering:
        jets.pop("raw_pt", None)
        changes = {"jets": jets, "constituents": {}, "particles": (), "links": None}
    else:
        changes = {
            "jets": jets,
            "constituents": select_present(column_map.constituents),
            "particles": tuple(map(select_present, column_map.particles)),
        }
    fitted = column_map.model_copy(update=changes)

    extra: list[str] = []
    if request.features is None:
        excluded = {*jets, *jets.values(), *particle_names, *IDENTITY_COLUMNS}
        matches = (n for pattern in fitted.extra for n in fnmatch.filter(table.names, pattern))
        # pandas stores its row index as `__index_level_0__`.
        matches = (name for name in matches if not name.startswith("__"))
        extra = [n for n in matches if n not in excluded and table.get_depth(n) is not None]
    groups = (jets, fitted.constituents, _get_link_columns(fitted), *fitted.particles)
    inputs = resolver.resolve(expression for group in groups for expression in group.values())
    inputs |= {name: name for name in extra}
    inputs |= resolver.resolve(_list_requested_names(resolver, request, jets))
    if not inputs:
        raise WeakjetsError(discovery.describe_unknown_layout(table))
    # The name of an HDF5 dataset is no part of the names of its variables.
    fields = {name.split(".")[-1] if layout == "atlas_hdf5" else name: name for name in extra}
    return ReadPlan(layout, fitted, fields, inputs, reason)


def _list_requested_names(
    resolver: _InputResolver, request: ReadRequest, mapped_keys: Iterable[str]
) -> list[str]:
    """Return the names in the request's expressions that the map does not already provide."""
    expressions = [*(request.features or ()), *request.optional_columns]
    expressions += filter(None, [request.selection.cut, request.source.weight])
    provided = set(mapped_keys) - {"px", "py", "pz", "E", "flavour", "raw_pt"}
    names = [name for expression in expressions for name in resolver.list_names(expression)]
    names += [n.removeprefix(OTHER_JET_PREFIX) for n in names if n.startswith(OTHER_JET_PREFIX)]
    return [n for n in names if n not in provided and not resolver.is_foreign_column(n)]


def _get_link_columns(column_map: ColumnMapConfig) -> Columns:
    return column_map.links.model_dump(exclude_none=True) if column_map.links else {}


def _describe_missing(
    table: Table, resolver: _InputResolver, groups: Iterable[Columns], optional: Iterable[str]
) -> str:
    """Return which required columns of `groups` are absent, or which column holds no numbers."""
    missing = [item for group in groups for item in resolver.list_missing(group).items()]
    names = [
        name for key, name in missing if key not in optional or table.find_column(name) is not None
    ]
    if not names:
        return ""
    others = f" (also missing: {', '.join(names[1:])})" if names[1:] else ""
    return table.describe_unreadable(names[0]) + others


def _explain_missing_constituents(
    table: Table, resolver: _InputResolver, column_map: ColumnMapConfig
) -> str:
    if not column_map.constituents and not column_map.particles:
        return f"{table.path} has no constituents under known names; a column map can name them"
    groups = [column_map.constituents, *column_map.particles, _get_link_columns(column_map)]
    # A particle's direction is required, even where a jet's is not.
    optional = set(column_map.optional) - {"pt", "eta", "phi"}
    if not (problem := _describe_missing(table, resolver, groups, optional)):
        return ""
    linked = [
        match[1] for n in table.names if (match := re.fullmatch(r"([A-Z].*)PFCands?_jetIdx", n))
    ]
    advice = f". It has constituents for `collection` {', '.join(linked)}" if linked else ""
    return f"{table.path} lacks columns that the constituents need: {problem}{advice}"


def _choose_map(table: Table, request: ReadRequest) -> tuple[str, ColumnMapConfig]:
    source, trained = request.source, request.training_source
    if trained is not None and source.columns is None and source.collection is None:
        with suppress(WeakjetsError):
            if trained.columns is not None or trained.collection is not None:
                return _choose_training_map(table, trained, request)
        if trained.radius is not None and source.radius is None:
            source = source.model_copy(update={"radius": trained.radius})
    return _choose_source_map(table, source, request)


def _choose_training_map(
    table: Table, trained: SourceConfig, request: ReadRequest
) -> tuple[str, ColumnMapConfig]:
    """Return the map that a tagger was trained with, or raise if it does not fit the table."""
    layout, column_map = _choose_source_map(table, trained, request)
    # Collision data lack the weights and labels that a simulation has.
    required = {key for key in MOMENTUM_KEYS if key not in column_map.optional}
    optional = (*column_map.optional, *(key for key in column_map.jets if key not in required))
    groups = [column_map.jets]
    if request.constituents or column_map.needs_clustering or not required & column_map.jets.keys():
        groups += [column_map.constituents, *column_map.particles]
    if problem := _describe_missing(table, _InputResolver(table, column_map), groups, optional):
        raise WeakjetsError(problem)
    changes = {"optional": optional, "unit": trained.unit or column_map.unit}
    return layout, column_map.model_copy(update=changes)


def _choose_source_map(
    table: Table, source: SourceConfig, request: ReadRequest
) -> tuple[str, ColumnMapConfig]:
    if isinstance(source.columns, ColumnMapConfig):
        return "column map", source.columns
    layout = source.columns or layouts.detect_layout(table)
    if layout is None and source.collection is not None:
        return _choose_collection_map(table, source.collection)
    if layout is not None:
        recluster = source.radius is not None
        return layout, layouts.build_layout_map(layout, table, source.collection, recluster)
    column_map = layouts.build_plain_map(table)
    if not _is_plain_table(table, column_map, request):
        raise WeakjetsError(discovery.describe_unknown_layout(table))
    return "plain names", column_map


def _choose_collection_map(table: Table, name: str) -> tuple[str, ColumnMapConfig]:
    if table.has_column(f"{name}_pt") and table.has_column("luminosityBlock"):
        return "nanoaod", layouts.build_layout_map("nanoaod", table, name, recluster=False)
    collections = {collection.name: collection for collection in discovery.find_collections(table)}
    if name not in collections:
        raise WeakjetsError(
            f"{table.path} has no collection {name!r}; it has {', '.join(collections) or 'none'}"
        )
    if name.endswith(("Aux", "AuxDyn")):
        return "physlite", layouts.build_layout_map("physlite", table, name, recluster=False)
    return "collection", discovery.build_collection_map(table, collections[name])


def _is_plain_table(table: Table, column_map: ColumnMapConfig, request: ReadRequest) -> bool:
    """Return whether the columns under plain names are certain to be the table's jets."""
    if column_map.constituents or "event_scope" in column_map.jets:
        return True
    momentum = str(column_map.jets.get("pt", column_map.jets.get("px", "")))
    if momentum.lower().startswith("jet"):
        return True
    list_names = [name for name in table.names if table.get_depth(name)]
    if momentum in list_names:
        return not any(map(_PARTICLE_COLUMN.fullmatch, list_names))
    collections = discovery.find_collections(table)
    if any(collection.is_jet_like and collection.depth for collection in collections):
        return False
    if momentum:
        return True
    if request.features:
        # Beside collections of momenta, a column of one number per row describes an event.
        features = _InputResolver(table, column_map).resolve(request.features).values()
        has_list_feature = any(name in list_names for name in features)
        return has_list_feature or not any(collection.depth for collection in collections)
    return not list_names and len(collections) < 2
