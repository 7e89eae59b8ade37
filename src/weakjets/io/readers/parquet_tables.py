"""Parquet files as tables."""

from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from weakjets.io.readers.tables import Table, compute_chunk_rows
from weakjets.jets.ragged import Column, convert_numpy


class ParquetTable(Table):
    """A Parquet file. Only the leaves in use are read, so other columns may have any type."""

    file_format = "parquet"

    def __init__(self, stream: IO[bytes], path: str) -> None:
        self._file = parquet.ParquetFile(stream)
        # Parquet numbers its leaf columns in the depth-first order of the schema.
        leaves = _iterate_leaves(pa.struct(list(self._file.schema_arrow)), (), 0)
        self._columns = {
            ".".join(filter(None, keys)): (index, keys, depth, leaf_type)
            for index, (keys, depth, leaf_type) in enumerate(leaves)
        }
        super().__init__(path, list(self._columns), self._file.metadata.num_rows, None)

    def get_depth(self, name: str) -> int | None:
        """Return the number of list levels of a column, or None if it does not hold numbers."""
        _, _, depth, leaf_type = self._columns[name]
        kinds = (
            pa.types.is_integer,
            pa.types.is_floating,
            pa.types.is_boolean,
            pa.types.is_decimal,
        )
        return depth if leaf_type is not None and any(kind(leaf_type) for kind in kinds) else None

    def describe_type(self, name: str) -> str:
        """Return what a column holds, for an error message."""
        return str(self._columns[name][3] or "a map")

    def iterate_rows(self, names: Sequence[str], chunk_bytes: int) -> Iterator[dict[str, Column]]:
        """Yield the numeric columns `names` in chunks; at least one."""
        indices = [self._columns[name][0] for name in names]
        paths = [self._file.schema.column(index).path for index in indices]
        if self.row_count:
            group = self._file.metadata.row_group(0)
            byte_count = 4 * sum(group.column(index).num_values for index in indices)
            step = compute_chunk_rows(byte_count / max(group.num_rows, 1), chunk_bytes)
            batches = self._file.iter_batches(step, columns=paths, use_threads=False)
        else:
            batches = [pa.RecordBatch.from_pylist([], self._file.schema_arrow)]
        for batch in batches:
            records = batch.to_struct_array()
            yield {name: _convert_arrow(records, self._columns[name][1]) for name in names}


def _is_list(data_type: Any) -> bool:
    kinds = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(kind(data_type) for kind in kinds)


def _iterate_leaves(
    data_type: Any, keys: tuple[str, ...], depth: int
) -> Iterator[tuple[tuple[str, ...], int, Any]]:
    """Yield the field names, the list levels and the type of each leaf; None within a map."""
    if isinstance(data_type, pa.BaseExtensionType):
        yield from _iterate_leaves(data_type.storage_type, keys, depth)
    elif pa.types.is_dictionary(data_type):
        yield from _iterate_leaves(data_type.value_type, keys, depth)
    elif pa.types.is_map(data_type):
        entries = pa.struct([data_type.key_field, data_type.item_field])
        for entry_keys, _, _ in _iterate_leaves(entries, keys, depth):
            yield entry_keys, depth, None
    elif _is_list(data_type):
        yield from _iterate_leaves(data_type.value_type, keys, depth + 1)
    elif pa.types.is_struct(data_type):
        for member in data_type:
            yield from _iterate_leaves(member.type, (*keys, member.name), depth)
    else:
        yield keys, depth, data_type


def _convert_arrow(array: Any, keys: tuple[str, ...]) -> Column:
    if isinstance(array, pa.ExtensionArray):
        return _convert_arrow(array.storage, keys)
    if pa.types.is_dictionary(array.type):
        return _convert_arrow(array.dictionary_decode(), keys)
    if pa.types.is_struct(array.type):
        return _convert_arrow(array.flatten()[array.type.get_field_index(keys[0])], keys[1:])
    if _is_list(array.type):
        counts = array.value_lengths().fill_null(0).to_numpy().astype(np.int64)
        items = _convert_arrow(array.flatten(), keys)
        return Column(items.values, (counts, *items.counts))
    if array.null_count or pa.types.is_decimal(array.type):
        array = array.cast(pa.float64(), safe=False)
    column = convert_numpy(array.to_numpy(zero_copy_only=False, writable=True))
    assert column is not None
    return column
