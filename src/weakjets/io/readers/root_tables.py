"""TTrees and RNTuples as tables."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import uproot

from weakjets.errors import WeakjetsError, format_nearest_names
from weakjets.io.branches import is_branch_element, iterate_entry_ranges, read_plain_branch
from weakjets.io.readers.tables import Table, compute_chunk_rows, join_name_parts
from weakjets.jets.ragged import Column, convert_awkward

DEFAULT_TREES = ("Events", "CollectionTree", "EventData", "Delphes", "events")
_RNTUPLE = "ROOT::RNTuple"
_TREE_CLASSES = ("TTree", "TNtuple", "TNtupleD", _RNTUPLE)
_LIST_TYPE = r"(?:std::vector|std::array|(?:ROOT::)?(?:VecOps::)?RVec)<"
_NUMBER_TYPE = r"(?:bool|char|float|double|(?:std::)?u?int\d+_t|Float16_t|Double32_t)"
_NUMERIC_TYPE = re.compile(rf"(?:{_LIST_TYPE})*{_NUMBER_TYPE}(?:(?:,\d+)?>)*(?:\[\d*\])*")
# The members, and their list levels, of the classes that ROOT stores unsplit.
_UNSPLIT_MEMBERS = {
    "TLorentzVector": {"fP.fX": 0, "fP.fY": 0, "fP.fZ": 0, "fE": 0},
    "TRefArray": {"refs": 1},
}
_ANONYMOUS_MEMBER_TYPES = (
    "std::pair",
    "std::tuple",
    "std::variant",
    "std::map",
    "std::unordered_map",
)
# An RNTuple does not store the size of a field, so it is estimated from the list levels.
_TYPICAL_LIST_LENGTH = 30


def list_trees(file: Any) -> list[str]:
    """Return the names of the TTrees and RNTuples in an open ROOT file."""
    classes = file.classnames(cycle=False)
    return [name for name, class_name in classes.items() if class_name in _TREE_CLASSES]


def compute_root_hash(file: Any) -> int:
    """Return a 64-bit hash of the UUID of an open ROOT file."""
    return int.from_bytes(hashlib.blake2b(file.file.fUUID, digest_size=8).digest())


def open_root_table(file: Any, path: str, tree: str | None, fallback_tree: str | None) -> Table:
    """Return the table `tree` of an open ROOT file, or else the only one that holds events."""
    trees = list_trees(file)
    if tree is None:
        preferred = [name for name in (fallback_tree, *DEFAULT_TREES) if name in trees]
        if not preferred and len(trees) != 1:
            raise WeakjetsError(f"{path} has the trees {trees}; name the one to read (--tree)")
        tree = (preferred or trees)[0]
    if tree not in trees:
        raise WeakjetsError(
            f"{path} has no tree {tree!r}; nearest: {format_nearest_names(tree, trees)}"
        )
    table_class = _RNTupleTable if file.classname_of(tree) == _RNTUPLE else _TTreeTable
    return table_class(file, path, tree)


def _count_list_levels(type_name: str) -> int | None:
    if not _NUMERIC_TYPE.fullmatch(type_name) or type_name.startswith("char["):
        return None
    return type_name.count("<") + type_name.count("[")


def _convert_numeric(array: Any, name: str) -> Column:
    column = convert_awkward(array)
    if column is None:
        raise WeakjetsError(f"the column {name} does not hold numbers")
    return column


class _RootTable(Table):
    file_format = "root"

    def __init__(self, file: Any, path: str, tree: str, names: Sequence[str]) -> None:
        super().__init__(path, names, file[tree].num_entries, tree)
        self._file = file

    def compute_hash(self) -> int:
        # Two trees of one file hold different events in their rows of equal index.
        tree_hash = hashlib.blake2b(str(self.tree).encode(), digest_size=8).digest()
        return compute_root_hash(self._file) ^ int.from_bytes(tree_hash)


class _TTreeTable(_RootTable):
    def __init__(self, file: Any, path: str, tree: str) -> None:
        # For each column: its branch and, in a branch of records, its member.
        self._columns: dict[str, tuple[Any, str]] = {}
        # Of two branches with one name, ROOT finds the first.
        for branch in reversed({b.name: b for b in reversed(file[tree].branches)}.values()):
            self._add_branch(branch, ())
        super().__init__(file, path, tree, list(self._columns))

    def _add_branch(self, branch: Any, parents: tuple[str, ...]) -> None:
        is_element = is_branch_element(branch)
        # The name of an array in a class ends in its size, as in `Jet.Tau[5]`.
        parts = (*parents, re.sub(r"(\[\d+\])+$", "", branch.name) if is_element else branch.name)
        for child in branch.branches:
            self._add_branch(child, parts)
        if len(branch.branches):
            return
        name, leaves = join_name_parts(parts), branch.member("fLeaves")
        members = [leaf.member("fName") for leaf in leaves] if len(leaves) > 1 else []
        if is_element and "TLorentzVector" in branch.member("fClassName"):
            members = list(_UNSPLIT_MEMBERS["TLorentzVector"]) if not parents else []
        elif is_element and name.endswith(".Constituents"):
            members = list(_UNSPLIT_MEMBERS["TRefArray"])
        for member in members or [""]:
            self._columns[f"{name}.{member}" if member else name] = (branch, member)

    def get_depth(self, name: str) -> int | None:
        branch, member = self._columns[name]
        type_name = self.describe_type(name)
        if not member:
            return _count_list_levels(type_name)
        for class_name, members in _UNSPLIT_MEMBERS.items():
            if class_name in type_name:
                return type_name.count("<") + type_name.count("[") + members[member]
        return _count_list_levels(self._get_leaf_type(branch, member))

    @staticmethod
    def _get_leaf_type(branch: Any, member: str) -> str:
        dtype = getattr(branch.interpretation, "from_dtype", None)
        if dtype is None or member not in (dtype.names or ()):
            return "unknown"
        return "double" + "[]" * dtype[member].ndim

    def describe_type(self, name: str) -> str:
        return str(self._columns[name][0].typename)

    def get_description(self, name: str) -> str:
        return str(self._columns[name][0].title) if name in self._columns else ""

    def iterate_rows(self, names: Sequence[str], chunk_bytes: int) -> Iterator[dict[str, Column]]:
        # A branch of records is read once for all of its members.
        branches = {id(branch): branch for branch, _ in map(self._columns.__getitem__, names)}
        sizes = {key: branch.member("fTotBytes") for key, branch in branches.items()}
        step = compute_chunk_rows(sum(sizes.values()) / max(self.row_count, 1), chunk_bytes)
        boundaries = [0, self.row_count]
        if sizes and step < self.row_count:
            boundaries = branches[max(sizes, key=sizes.__getitem__)].entry_offsets
        for start, stop in iterate_entry_ranges(boundaries, step):
            arrays: dict[int, Any] = {
                key: read_plain_branch(branch, start, stop)
                or branch.array(entry_start=start, entry_stop=stop)
                for key, branch in branches.items()
            }
            columns = {}
            for name in names:
                branch, member = self._columns[name]
                array = arrays[id(branch)]
                for key in member.split(".") if member else ():
                    array = array[key]
                columns[name] = (
                    array if isinstance(array, Column) else _convert_numeric(array, name)
                )
            yield columns


class _RNTupleTable(_RootTable):
    """Walks the field records itself, as uproot's `keys` takes time quadratic in their number."""

    def __init__(self, file: Any, path: str, tree: str) -> None:
        self._ntuple = file[tree]
        self._records = self._ntuple.field_records
        self._children: dict[int, list[int]] = {}
        for index, record in enumerate(self._records):
            parent = -1 if record.parent_field_id == index else record.parent_field_id
            self._children.setdefault(parent, []).append(index)
        # For each column: the indices of its innermost named field and of its leaf, and its depth.
        self._columns: dict[str, tuple[int, int, int]] = {}
        for index in self._children.get(-1, []):
            self._add_field(index, (), 0)
        super().__init__(file, path, tree, list(self._columns))

    def _add_field(self, index: int, parents: tuple[int, ...], depth: int) -> None:
        record = self._records[index]
        name = record.field_name
        if re.fullmatch(r"_collection\d+", name):
            return  # Its members are also projected to the top level.
        # The items of a list are named `_0`, and a base class `:_0`.
        named_fields = parents if re.fullmatch(r":?_\d+", name) and parents else (*parents, index)
        is_optional = record.type_name.startswith(("std::optional", "std::unique_ptr"))
        is_collection = record.struct_role == uproot.const.RNTupleFieldRole.COLLECTION
        if (is_collection and not is_optional) or record.repetition:
            depth += 1
        has_anonymous_members = record.type_name.startswith(_ANONYMOUS_MEMBER_TYPES)
        children = [] if has_anonymous_members else self._children.get(index, [])
        for child in children:
            self._add_field(child, named_fields, depth)
        if not children and not name.startswith(":"):
            parts = [self._records[field].field_name for field in named_fields]
            self._columns[join_name_parts(parts)] = (named_fields[-1], index, depth)

    def get_depth(self, name: str) -> int | None:
        _, _, depth = self._columns[name]
        type_name = self.describe_type(name)
        is_numeric = _count_list_levels(type_name) is not None or "Cardinality" in type_name
        return depth if is_numeric else None

    def describe_type(self, name: str) -> str:
        return str(self._records[self._columns[name][1]].type_name)

    def get_description(self, name: str) -> str:
        if name not in self._columns:
            return ""
        return str(self._records[self._columns[name][1]].field_desc)

    def iterate_rows(self, names: Sequence[str], chunk_bytes: int) -> Iterator[dict[str, Column]]:
        fields = {name: self._ntuple.all_fields[self._columns[name][0]] for name in names}
        row_bytes = sum(4 * _TYPICAL_LIST_LENGTH ** self._columns[name][2] for name in names)
        step = compute_chunk_rows(row_bytes, chunk_bytes)
        starts = [cluster.num_first_entry for cluster in self._ntuple.cluster_summaries]
        for start, stop in iterate_entry_ranges([*starts, self.row_count], step):
            yield {
                name: _convert_numeric(field.array(entry_start=start, entry_stop=stop), name)
                for name, field in fields.items()
            }
