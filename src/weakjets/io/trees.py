"""The project's own ROOT files: one TTree, and a JSON header that carries a format version."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from weakjets.aliases import PathLike
from weakjets.errors import WeakjetsError
from weakjets.io.atomic import write_atomically
from weakjets.io.branches import read_plain_branch
from weakjets.io.locations import is_url
from weakjets.io.provenance import get_versions
from weakjets.jets.ragged import concatenate_values, convert_awkward

HEADER = "weakjets"
# Jets format 2 added `event_id` and `event_scope`, and the header's `renamed` and `cut_flow`.
FORMAT_VERSIONS = {"events": 1, "jets": 2, "features": 1, "scores": 1}
_REWRITE_STEP = 20_000


class TreeWriter:
    """Appends records to a TTree. A list of records `a` becomes the branches `na`, `a_x`, ...

    Attributes:
        header: Further entries for the file's JSON header.
        entries: The number of records written so far.
        renamed: For each field that ROOT cannot store under its own name, the name in the file.
    """

    def __init__(self, file: Any, kind: str, path: Path) -> None:
        self._file, self._kind, self._path = file, kind, path
        self._tree: Any = None
        self._templates: dict[str, ak.Array] = {}
        self.header: dict[str, Any] = {}
        self.entries = 0
        self.renamed: dict[str, str] = {}

    def extend(self, records: ak.Array) -> None:
        """Append `records`. If their dtypes are wider, the earlier records are widened too."""
        fields = {name: _convert_for_storage(records[name], name) for name in records.fields}
        if self._tree is None:
            self.renamed = _choose_branch_names(fields)
            self._create_tree({name: values[:0] for name, values in fields.items()})
        if differing := fields.keys() ^ self._templates.keys():
            raise WeakjetsError(f"only some of the records have {', '.join(sorted(differing))}")
        fields = self._promote(fields)
        if any(fields[name].type.content != t.type.content for name, t in self._templates.items()):
            self._rewrite_tree({name: values[:0] for name, values in fields.items()})
        self._append(fields)

    def _promote(self, fields: Mapping[str, ak.Array]) -> dict[str, ak.Array]:
        return {name: _promote(fields[name], t) for name, t in self._templates.items()}

    def _create_tree(self, templates: dict[str, ak.Array]) -> None:
        types = {self.renamed.get(name, name): t.type.content for name, t in templates.items()}
        self._tree, self._templates = self._file.mktree(self._kind, types), templates
        self.entries = 0

    def _append(self, fields: Mapping[str, ak.Array]) -> None:
        if row_count := len(next(iter(fields.values()))):
            self._tree.extend({self.renamed.get(name, name): v for name, v in fields.items()})
            self.entries += row_count

    def _rewrite_tree(self, templates: dict[str, ak.Array]) -> None:
        """Copy the records into a new tree with the dtypes of `templates`."""
        with open_root(self._path) as written:
            old_tree = written[self._kind]
            del self._file[self._kind]  # Frees the tree's metadata, but not its baskets.
            self._create_tree(templates)
            for records in iterate_records(old_tree, self.renamed, _REWRITE_STEP):
                self._append(self._promote({name: records[name] for name in records.fields}))


def _convert_for_storage(values: ak.Array, name: str) -> ak.Array:
    """Return `values` packed, with NaN for a missing number and float32 for float16."""
    if not re.search(r"\?|option|float16|unknown|string|bytes|time|complex", str(values.type)):
        return ak.to_packed(values)
    if values.fields:
        return ak.zip({key: _convert_for_storage(values[key], name) for key in values.fields})
    if (column := convert_awkward(values)) is None:
        raise WeakjetsError(f"cannot store {name!r}: it holds {values.type.content}, not numbers")
    return column.to_awkward()


def _promote(values: ak.Array, template: ak.Array) -> ak.Array:
    """Return `values` in a type that also holds the values of the empty `template`'s type."""
    if values.type.content == template.type.content:
        return values
    if values.ndim == template.ndim == 1:
        return ak.Array(concatenate_values([np.asarray(template), np.asarray(values)]))
    return ak.to_packed(ak.concatenate([template, values]))


def _choose_branch_names(fields: Mapping[str, ak.Array]) -> dict[str, str]:
    """Return a new name for each field whose own is invalid, or is another field's branch."""
    used_names: set[str] = set()
    renamed = {}
    for name in sorted(fields, key=lambda name: (not fields[name].fields, fields[name].ndim == 1)):
        # ROOT reads brackets, slashes and colons in a leaf's name as its shape and type.
        stored_name = re.sub(r"[^\w.]+", "_", name, flags=re.ASCII) or "_"
        while True:
            branches = {f"{stored_name}_{member}" for member in fields[name].fields}
            branches |= {stored_name, f"n{stored_name}"} if fields[name].ndim > 1 else {stored_name}
            if not branches & used_names and (stored_name == name or stored_name not in fields):
                break
            stored_name += "_"
        used_names |= branches
        if stored_name != name:
            renamed[name] = stored_name
    return renamed


@contextmanager
def write_tree(path: PathLike, kind: str, overwrite: bool = True) -> Iterator[TreeWriter]:
    """Yield a writer for a file of this `kind`, which appears at `path` only when complete."""
    with (
        write_atomically(path, overwrite) as draft,
        draft.open("w+b") as handle,
        # Floats barely compress, so a higher level would only cost time.
        uproot.recreate(handle, compression=uproot.ZSTD(1)) as file,
    ):
        writer = TreeWriter(file, kind, draft)
        yield writer
        header = {"kind": kind, "format": FORMAT_VERSIONS[kind], "versions": get_versions()}
        header |= {"entries": writer.entries, "renamed": writer.renamed}
        file[HEADER] = json.dumps(header | writer.header)


@contextmanager
def wrap_read_errors(path: PathLike) -> Iterator[None]:
    """Name the file when a library fails on it; each damaged byte has its own exception type."""
    try:
        yield
    except (WeakjetsError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise WeakjetsError(f"{path}: no such file") from error
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        if isinstance(error, PermissionError) or is_url(str(path)):
            raise WeakjetsError(f"cannot read {path}: {cause}") from error
        raise WeakjetsError(
            f"cannot read {path}: it is empty, truncated or of another format ({cause}). "
            "Copy it again or, if the workflow made it, delete it and rerun."
        ) from error


@contextmanager
def open_root(path: PathLike) -> Iterator[Any]:
    """Yield the ROOT file at a local path or a URL, after checking that it is complete."""
    options = {} if is_url(str(path)) else {"handler": uproot.MultithreadedFileSource}
    with (
        wrap_read_errors(path),
        # In a dict, a colon in the path is not taken for an object name.
        uproot.open({str(path): None}, array_cache=None, use_threads=False, **options) as file,
    ):
        if file.file.source.num_bytes < file.file.fEND:
            raise EOFError(f"its header promises {file.file.fEND} bytes")
        yield file


def read_optional_header(file: Any, path: PathLike) -> dict[str, Any] | None:
    """Return the header of an open ROOT file, or None if another program wrote the file."""
    if HEADER not in file.keys(recursive=False, cycle=False):
        return None
    header: dict[str, Any] = json.loads(str(file[HEADER]))
    if header["format"] > FORMAT_VERSIONS.get(header["kind"], 0):
        raise WeakjetsError(
            f"{path} has {header['kind']} format {header['format']}; upgrade weakjets to read it"
        )
    return {"renamed": {}} | header


def read_header(path: PathLike) -> dict[str, Any]:
    """Return the header of a file that `write_tree` wrote."""
    with open_root(path) as file:
        header = read_optional_header(file, path)
    if header is None:
        raise WeakjetsError(f"{path} was not written by weakjets")
    return header


def iterate_records(
    tree: Any,
    renamed: Mapping[str, str],
    step: int,
    fields: Sequence[str] | None = None,
    excluded_fields: Sequence[str] = (),
) -> Iterator[ak.Array]:
    """Yield the records of an open `tree` that a `TreeWriter` wrote; at least one chunk."""
    original_names = {stored_name: name for name, stored_name in renamed.items()}
    counters = {b.count_branch.name for b in tree.branches if b.count_branch is not None}
    branches: dict[str, dict[str, Any]] = {}
    for branch in tree.branches:
        stored_name = branch.name if branch.count_branch is None else branch.count_branch.name[1:]
        name = original_names.get(stored_name, stored_name)
        is_requested = (fields is None or name in fields) and name not in excluded_fields
        if is_requested and branch.name not in counters:
            branches.setdefault(name, {})[branch.name[len(stored_name) + 1 :]] = branch
    for start in range(0, max(tree.num_entries, 1), step):
        stop = min(start + step, tree.num_entries)
        contents = [_read_field(members, start, stop) for members in branches.values()]
        # The length is for a file that has none of the fields.
        yield ak.Array(ak.contents.RecordArray(contents, list(branches), stop - start))


def _read_field(members: Mapping[str, Any], start: int, stop: int) -> Any:
    """Return the layout of one field, whose only member is "" unless it holds records."""
    if (branch := members.get("")) is not None:
        if (column := read_plain_branch(branch, start, stop)) is not None:
            return column.to_layout()
        return branch.array(entry_start=start, entry_stop=stop).layout
    lists = {name: _read_field({"": branch}, start, stop) for name, branch in members.items()}
    packed = [layout.to_packed() for layout in lists.values()]
    records = ak.contents.RecordArray([layout.content for layout in packed], list(lists))
    return ak.contents.ListOffsetArray(packed[0].offsets, records)


def iterate_tree(
    path: PathLike, kind: str, step: int, fields: Sequence[str] | None = None
) -> Iterator[ak.Array]:
    """Yield the records that a `TreeWriter` stored: at least one chunk, even if it is empty."""
    with open_root(path) as file:
        header = read_optional_header(file, path)
        if header is None or header["kind"] != kind:
            raise WeakjetsError(f"{path} is not a weakjets {kind} file")
        yield from iterate_records(file[kind], header["renamed"], step, fields)


def read_tree(path: PathLike, kind: str, fields: Sequence[str] | None = None) -> ak.Array:
    """Return all records that a `TreeWriter` stored, with only `fields` if given."""
    [records] = iterate_tree(path, kind, 2**62, fields)
    return records
