"""Finding the collections that look like jets in a table of unknown layout."""

import re
from dataclasses import dataclass

import yaml

from weakjets.config.sources import ColumnMapConfig, Columns
from weakjets.io.readers.tables import Table

# For each momentum key, the endings of column names that stand for it.
_MOMENTUM_ENDINGS = {
    "pt": r"f?pt",
    "eta": r"f?eta",
    "rapidity": r"rapidity|rap",
    "phi": r"f?phi",
    "mass": r"mass|f?m",
    "E": r"energy|f?e|ft|m_v4",
    "px": r"px|fx|(?<=momentum\.)x|m_v1",
    "py": r"py|fy|(?<=momentum\.)y|m_v2",
    "pz": r"pz|fz|(?<=momentum\.)z|m_v3",
}
_ENDING = re.compile(
    r"(?:(?<=[._])|^|(?-i:(?<=[a-z0-9])(?=[A-Z])))(?:"
    + "|".join(f"(?P<{key}>{ending})" for key, ending in _MOMENTUM_ENDINGS.items())
    + ")(?:_NOSYS)?$",
    re.IGNORECASE,
)
_VECTOR_MEMBER = re.compile(r"(\.(fCoordinates|fP|momentum))?[._]?$")
_EVENT_COLUMNS = {
    "run": r"run_?(num|number|no)?",
    "lumi": r"lumi|(lumi|luminosity)_?(block|section)_?(num|number)?",
    "event": r"(evt|event)_?(num|number|no)?",
    "mc_channel": r"mc_?channel_?number|dsid",
    "weight": r"(gen|mc|event|evt|mcevent)?_?weight|weight_mc(_NOSYS)?",
}
_FLAVOUR_COLUMN = r"[._]?(partonflavou?r|partontruthlabelid)"
_NOT_JETS = re.compile(
    r"track|trk|const|cand|part|cluster|sv|vertex|electron|muon|tau|area", re.IGNORECASE
)


@dataclass(frozen=True)
class Collection:
    """Columns that together hold momenta.

    Attributes:
        name: Their common prefix.
        columns: The column of each momentum key.
        depth: Their number of list levels.
    """

    name: str
    columns: Columns
    depth: int

    @property
    def is_jet_like(self) -> bool:
        """Whether the name suggests jets."""
        has_jet_name = re.search(r"jet|ak\d|antikt", self.name, re.IGNORECASE) is not None
        return has_jet_name and self.depth < 2 and not _NOT_JETS.search(self.name)


def find_collections(table: Table) -> list[Collection]:
    """Return the collections with a full three-momentum, the likeliest jets first."""
    groups: dict[str, Columns] = {}
    for name in table.names:
        if (match := _ENDING.search(name)) and table.get_depth(name) is not None:
            prefix = _VECTOR_MEMBER.sub("", name[: match.start()], count=1)
            groups.setdefault(prefix, {}).setdefault(str(match.lastgroup), name)
    collections = []
    for prefix, columns in groups.items():
        is_polar = {"pt", "phi"} <= columns.keys() and {"eta", "rapidity"} & columns.keys()
        if is_polar or {"px", "py", "pz"} <= columns.keys():
            unused = ("px", "py", "pz") if is_polar else ("pt", "eta", "rapidity", "phi")
            momenta = {k: columns[k] for k in _MOMENTUM_ENDINGS if k in columns and k not in unused}
            depth = table.get_depth(str(momenta["pt" if is_polar else "px"]))
            collections.append(Collection(prefix, momenta, depth or 0))
    return sorted(collections, key=lambda c: (not c.is_jet_like, _is_truth(c), len(c.name)))


def _is_truth(collection: Collection) -> bool:
    return re.search(r"gen|truth", collection.name, re.IGNORECASE) is not None


def find_context_columns(table: Table, prefix: str, depth: int) -> Columns:
    """Return the event numbers, the weight, and the flavour of the jets with this `prefix`."""
    patterns = _EVENT_COLUMNS | {"flavour": re.escape(prefix) + _FLAVOUR_COLUMN}
    columns: Columns = {}
    for key, pattern in patterns.items():
        expected_depth = depth if key == "flavour" else 0
        matches = filter(re.compile(pattern, re.IGNORECASE).fullmatch, table.names)
        if name := next((n for n in matches if table.get_depth(n) == expected_depth), None):
            columns[key] = name
    return columns


def build_collection_map(table: Table, collection: Collection) -> ColumnMapConfig:
    """Return a column map that reads `collection` as jets, with the event columns found."""
    jets = collection.columns | find_context_columns(table, collection.name, collection.depth)
    extra = [f"{collection.name}[._]*"]
    return ColumnMapConfig.parse({"tree": table.tree, "jets": jets, "extra": extra})


def format_column_map(column_map: ColumnMapConfig) -> str:
    """Return `column_map` as the YAML text of a file for `columns`."""
    settings = column_map.model_dump(mode="json", exclude_defaults=True)
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=200).rstrip()


def describe_unknown_layout(table: Table) -> str:
    """Return the error message for a table whose jets cannot be identified."""
    collections = find_collections(table)
    message = f"{table.path} has a layout that weakjets does not know. "
    if jet_like := [collection for collection in collections if collection.is_jet_like]:
        names = ", ".join(collection.name for collection in jet_like)
        message += (
            f"These collections look like jets: {names}. Choose one with `collection`, or check "
            "this column map (above all its unit and weight) and pass its file as `columns`:"
        )
        column_map = build_collection_map(table, jet_like[0])
    elif collections:
        names = ", ".join(collection.name or "(no prefix)" for collection in collections[:20])
        message += (
            f"No collection is named like jets; these hold momenta: {names}. Check this column "
            "map, and pass its file as `columns`:"
        )
        column_map = _build_particle_map(table, collections[0])
    else:
        message += (
            f"No columns look like momenta; it has {', '.join(table.names[:20])}. Name per-jet "
            "columns as `features`, or complete this column map and pass its file as `columns`:"
        )
        column_map = ColumnMapConfig(
            tree=table.tree, jets=dict.fromkeys(("pt", "eta", "phi"), "COLUMN")
        )
    return f"{message}\n\n{format_column_map(column_map)}"


def _build_particle_map(table: Table, collection: Collection) -> ColumnMapConfig:
    """Return a map that clusters `collection` if it has particle types, else reads it as jets."""
    prefix = re.escape(collection.name)
    columns = dict(collection.columns)
    for key, ending in (("pdg_id", r"pdg_?id|pid|pdg"), ("valid", r"(generator)?status")):
        pattern = re.compile(rf"{prefix}[._]?({ending})", re.IGNORECASE)
        if name := next(filter(pattern.fullmatch, table.names), None):
            columns[key] = name if key == "pdg_id" else f"{name} == 1"
    if collection.depth != 1 or columns == collection.columns:
        return build_collection_map(table, collection)
    return ColumnMapConfig.parse({"tree": table.tree, "particles": [columns]})
