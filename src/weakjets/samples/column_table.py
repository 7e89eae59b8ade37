"""Per-jet columns whose large selections share the arrays that they were selected from."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from weakjets.jets.kinematics import Array

# A selection of fewer rows is copied, so that it does not keep the larger arrays alive.
MIN_SHARED_ROW_COUNT = 200_000


def build_row_indices(row_count: int) -> Array:
    """Return the indices of `row_count` rows, as int32 if they fit."""
    return np.arange(row_count, dtype=np.int32 if row_count < 2**31 else np.int64)


class _Column(NamedTuple):
    """The entries of `values` at `row_indices`; all of them if that is None."""

    values: Array
    row_indices: Array | None = None

    def read(self, rows: slice | Array) -> Array:
        return self.values[rows if self.row_indices is None else self.row_indices[rows]]


class ColumnTable(Mapping[str, Array]):
    """An immutable mapping of equally long columns.

    A large selection stores four bytes per row, whatever the number of columns, and gathers a
    column on each access. The splitting and each later cut of a training therefore copy no column.

    Args:
        columns: The columns by name. Those of another `ColumnTable` are not gathered.
    """

    def __init__(self, columns: Mapping[str, Array]) -> None:
        self._columns: dict[str, _Column] = (
            dict(columns._columns)
            if isinstance(columns, ColumnTable)
            else {name: _Column(values) for name, values in columns.items()}
        )

    def __getitem__(self, name: str) -> Array:
        return self._columns[name].read(slice(None))

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def read_rows(self, rows: slice | Array) -> dict[str, Array]:
        """Return all columns at `rows`: a slice, a boolean mask or indices."""
        return {name: column.read(rows) for name, column in self._columns.items()}

    def assign_columns(self, columns: Mapping[str, Array]) -> "ColumnTable":
        """Return the table with `columns` added or replaced."""
        table = ColumnTable(self)
        table._columns |= ColumnTable(columns)._columns
        return table

    def select_rows(self, mask: Array) -> "ColumnTable":
        """Return the rows where the boolean `mask` is true."""
        if np.count_nonzero(mask) < MIN_SHARED_ROW_COUNT:
            return ColumnTable(self.read_rows(mask))
        table = ColumnTable({})
        # Columns that share their row indices, by identity, also share the selected ones.
        selected: dict[int, Array] = {}
        for name, (values, row_indices) in self._columns.items():
            key = id(row_indices)
            if key not in selected:
                indices = build_row_indices(len(mask)) if row_indices is None else row_indices
                selected[key] = indices[mask]
            table._columns[name] = _Column(values, selected[key])
        return table
