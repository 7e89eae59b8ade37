"""Features, weights and cuts: expressions over a chunk's jets and its file's columns."""

from contextlib import suppress

import numpy as np

from weakjets.config.training import OBSERVABLES
from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.column_maps import OTHER_JET_PREFIX
from weakjets.io.readers.rows import Rows
from weakjets.jets.expressions import evaluate_expression
from weakjets.jets.kinematics import Array
from weakjets.jets.ragged import Column, convert_awkward
from weakjets.jets.selection import DIJET_COLUMNS, compute_dijet_column, get_other_values
from weakjets.jets.table import describe_missing_column, find_abbreviated_field


class JetNamespace:
    """The jets' columns, then their file's, then the quantities of the two leading jets."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._chunk = rows, rows.chunk
        self._levels = () if rows.chunk.counts is None else (rows.chunk.counts,)

    def has_column(self, name: str) -> bool:
        """Return whether the jets or their file have a column of exactly this `name`."""
        return name in self._chunk.columns or self._rows.file_columns.has_column(name)

    def get_column(self, name: str) -> Column:
        """Return a column with the file's rows, so that events broadcast to their jets."""
        chunk, file_columns = self._chunk, self._rows.file_columns
        if name in chunk.columns:
            return Column(chunk.columns[name], self._levels)
        if file_columns.has_column(name):
            return self._get_file_column(name)
        if name in chunk.lists and (lists := convert_awkward(chunk.lists[name])) is not None:
            return Column(lists.values, (*self._levels, *lists.counts))
        if name in DIJET_COLUMNS:
            return Column(compute_dijet_column(name, self.evaluate, self._get_jet_counts(name)))
        if name.startswith(OTHER_JET_PREFIX):
            counts = self._get_jet_counts(name)
            values = self.evaluate(name.removeprefix(OTHER_JET_PREFIX))
            return Column(get_other_values(values, chunk.columns["rank"], counts), self._levels)
        if field := find_abbreviated_field(name, [*chunk.columns, *chunk.lists]):
            return self.get_column(field)
        if file_columns.describe_unreadable is not None:
            raise WeakjetsError(file_columns.describe_unreadable(name))
        raise WeakjetsError(describe_missing_column(name, chunk.columns))

    def evaluate(self, expression: str) -> Array:
        """Return the value of `expression` for each jet."""
        column = evaluate_expression(expression, self)
        if column.depth > len(self._levels) or not column.is_aligned(self._levels):
            raise WeakjetsError(
                f"{expression!r} is not one number per jet or per event, but a list; take an "
                "element with [0], or reduce the list with sum(), len(), any() or max()"
            )
        if not column.values.ndim:
            return np.full(self._chunk.jet_count, column.values)
        return column.broadcast(self._levels)

    def _get_file_column(self, name: str) -> Column:
        if self._chunk.clustered and name.startswith("Jet."):
            raise WeakjetsError(
                f"{name} belongs to the file's own jets, not to those that are clustered again "
                "from its particles; leave `radius` out to read the file's own"
            )
        return self._rows.file_columns.get_column(name)

    def _get_jet_counts(self, name: str) -> Array:
        chunk = self._chunk
        if chunk.counts is None or self._rows.is_preselected or "rank" not in chunk.columns:
            raise WeakjetsError(
                f"{name} needs all jets of each event, with their pT, but this file has a jet per "
                "row or only selected jets"
            )
        return chunk.counts


def compute_requested_columns(namespace: JetNamespace, request: ReadRequest) -> dict[str, Array]:
    """Return the request's features and, where they can be evaluated, its optional columns."""
    columns = {}
    for expression in request.optional_columns:
        with suppress(WeakjetsError):
            columns[expression] = namespace.evaluate(expression)
    for expression in request.features or ():
        # An observable that is not a column is computed later, from the constituents.
        if expression not in OBSERVABLES or namespace.has_column(expression):
            columns[expression] = namespace.evaluate(expression)
    return columns
