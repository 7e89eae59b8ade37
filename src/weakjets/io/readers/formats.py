"""Opening a file of any format, behind one interface."""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from weakjets.config.sources import ColumnMapConfig
from weakjets.errors import WeakjetsError
from weakjets.io.locations import hash_content, open_binary
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.column_maps import ReadPlan, plan_reading
from weakjets.io.readers.files import InputFile, detect_format
from weakjets.io.readers.mapped import iterate_table_rows
from weakjets.io.readers.root_tables import compute_root_hash, open_root_table
from weakjets.io.readers.rows import Rows
from weakjets.io.readers.stored import has_unique_event_numbers, iterate_stored_rows
from weakjets.io.readers.tables import Table
from weakjets.io.trees import open_root, read_optional_header, wrap_read_errors


@dataclass(frozen=True)
class OpenFile:
    """An open input file.

    Attributes:
        iterate_rows: Yields its jets; at least once.
        compute_hash: Returns a 64-bit hash of it, which a copy shares.
        has_unique_event_numbers: Whether no other sample can reuse its event numbers.
        table: Its columns, for a format that has a column map.
        plan: How `table` is read.
        root_file: The open ROOT file, if it is one.
        origin: For a jets file that the cluster stage wrote, the first file that it was made from.
    """

    iterate_rows: Callable[[], Iterator[Rows]]
    compute_hash: Callable[[], int]
    has_unique_event_numbers: bool = False
    table: Table | None = None
    plan: ReadPlan | None = None
    root_file: Any = None
    origin: str | None = None


class FileOpener:
    """Opens the files of one request, and plans once for all tables with the same columns."""

    def __init__(self, request: ReadRequest) -> None:
        self._request = request
        self._plans: dict[Hashable, ReadPlan] = {}

    @contextmanager
    def open(self, file: InputFile) -> Iterator[OpenFile]:
        """Yield the open `file`. Every error that is raised meanwhile names it."""
        with wrap_read_errors(file.path), ExitStack() as stack:
            try:
                yield self._open_format(file, stack)
            except WeakjetsError as error:
                if file.path in str(error):
                    raise
                raise WeakjetsError(f"{file.path}: {error}") from None

    def _open_format(self, file: InputFile, stack: ExitStack) -> OpenFile:
        path, request = file.path, self._request
        match request.source.format or detect_format(path):
            case "root":
                root_file = stack.enter_context(open_root(path))
                if (header := read_optional_header(root_file, path)) is not None:
                    return OpenFile(
                        lambda: iterate_stored_rows(root_file, header, request),
                        lambda: compute_root_hash(root_file),
                        has_unique_event_numbers(header),
                        origin=f"{header['inputs'][0]} (via {path})"
                        if header.get("inputs")
                        else None,
                    )
                table = open_root_table(root_file, path, *get_tree_names(file, request))
                return replace(self._plan_table(table), root_file=root_file)
            case "energyflow":
                from weakjets.io.readers.energyflow import iterate_energyflow_rows

                stream = stack.enter_context(open_binary(path))
                return OpenFile(
                    lambda: iterate_energyflow_rows(stream, request), lambda: hash_content(path)
                )
            case "hepmc":
                from weakjets.io.readers.hepmc import iterate_hepmc_rows

                return OpenFile(
                    lambda: iterate_hepmc_rows(path, request), lambda: hash_content(path)
                )
            case file_format:
                return self._plan_table(open_table(path, file_format, stack))

    def _plan_table(self, table: Table) -> OpenFile:
        # In a CSV file, one cell decides whether a column holds numbers.
        depths = () if table.file_format == "root" else tuple(map(table.get_depth, table.names))
        key = (table.names, depths)
        if key not in self._plans:
            self._plans[key] = _resolve_cms_ids(plan_reading(table, self._request), table)
        plan = self._plans[key]
        return OpenFile(
            lambda: iterate_table_rows(table, plan, self._request),
            table.compute_hash,
            table=table,
            plan=plan,
        )


def _resolve_cms_ids(plan: ReadPlan, table: Table) -> ReadPlan:
    if plan.column_map.cms_ids is not None:
        return plan
    # `event_scope` marks jets that were read before, whose ids are already resolved.
    is_cms = any(re.search(r"luminosityBlock|PFCand|event_scope", name) for name in table.names)
    return replace(plan, column_map=plan.column_map.model_copy(update={"cms_ids": is_cms}))


def get_tree_names(file: InputFile, request: ReadRequest) -> tuple[str | None, str | None]:
    """Return the tree that the user named, and the one that a tagger was trained on."""
    names = [
        source.tree
        or (source.columns.tree if isinstance(source.columns, ColumnMapConfig) else None)
        for source in (request.source, request.training_source or request.source)
    ]
    return file.tree or names[0], names[1]


def open_table(path: str, file_format: str | None, stack: ExitStack) -> Table:
    """Return a Parquet, HDF5 or CSV file as a table, which stays open as long as `stack`."""
    if file_format is None:
        raise WeakjetsError(
            f"the name {path} does not tell its format; "
            "give the format (--format): root, parquet, hdf5, csv, energyflow or hepmc"
        )
    stream = stack.enter_context(open_binary(path))
    if file_format == "parquet":
        from weakjets.io.readers.parquet_tables import ParquetTable

        return ParquetTable(stream, path)
    if file_format == "hdf5":
        import h5py

        from weakjets.io.readers.hdf5_tables import Hdf5Table

        return Hdf5Table(stack.enter_context(h5py.File(stream, "r")), path)
    from weakjets.io.readers.csv_tables import CsvTable

    return CsvTable(stream, path)
