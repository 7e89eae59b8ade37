"""A named set of jets: a per-jet table in memory, and constituents in a block store."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import awkward as ak
import numpy as np

from weakjets.config.sources import SourceConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.jets.identity import hash_uint64
from weakjets.jets.kinematics import Array
from weakjets.jets.table import describe_missing_column
from weakjets.samples.column_table import ColumnTable
from weakjets.samples.constituent_store import BLOCK_JET_COUNT, ConstituentStore


def compute_effective_size(weights: Array) -> float:
    """Return (Σw)²/Σw²: the number of unweighted jets that have the same precision."""
    sum_of_squares = np.square(weights).sum()
    return float(weights.sum() ** 2 / sum_of_squares) if sum_of_squares else 0.0


@dataclass(frozen=True, eq=False)
class Sample:
    """Jets from one source. Every operation returns a new sample, and keeps the jets' order.

    Attributes:
        name: The name in messages and reports.
        columns: One array per scalar column, with NaN for a missing value. `weight`, `event_id`
            and `event_scope` are always present.
        constituents: The store of the list-valued fields, or None if the jets have none.
        store_rows: Each jet's row in `constituents`.
        missing_constituents_reason: Why `constituents` is None, for error messages.
        cut_flow: The jets that remained after each step that could remove some.
        files: The files that the jets were read from.
        source: How those files were read.
    """

    name: str
    columns: Mapping[str, Array]
    constituents: ConstituentStore | None
    store_rows: Array
    missing_constituents_reason: str = ""
    cut_flow: tuple[CutFlowStep, ...] = ()
    files: tuple[str, ...] = field(default=(), repr=False)
    source: SourceConfig | None = None

    def __len__(self) -> int:
        return len(self.store_rows)

    @property
    def weights(self) -> Array:
        """The weight of each jet, including any reweighting."""
        return self.columns["weight"]

    @property
    def event_ids(self) -> Array:
        """A 64-bit id for each jet, equal for the jets of one event."""
        return self.columns["event_id"]

    @property
    def effective_size(self) -> float:
        """The number of unweighted jets that have the same precision."""
        return compute_effective_size(self.weights)

    @property
    def has_constituents(self) -> bool:
        """Whether the blocks have a `constituents` field."""
        return self.constituents is not None

    def get_column(self, name: str) -> Array:
        """Return the column `name` as float64."""
        if name not in self.columns:
            raise WeakjetsError(f"{self.name}: {describe_missing_column(name, self.columns)}")
        return self.columns[name].astype(np.float64, copy=False)

    def assign_columns(self, **columns: Array) -> Self:
        """Return the same jets with `columns` added or replaced."""
        return replace(self, columns=ColumnTable(self.columns).assign_columns(columns))

    def assign_block_columns(self, compute: Callable[[ak.Array], Mapping[str, Array]]) -> Self:
        """Return the same jets with the columns that `compute` returns for each block."""
        blocks = [compute(jets) for jets in self.iterate_blocks()]
        return self.assign_columns(**{n: np.concatenate([b[n] for b in blocks]) for n in blocks[0]})

    def select(self, mask: Array, step_name: str | None = None) -> Self:
        """Return the jets where the boolean `mask` is true.

        With a `step_name`, the result is recorded in the cut flow.
        """
        selected = self
        if not mask.all():
            columns = ColumnTable(self.columns).select_rows(mask)
            selected = replace(self, columns=columns, store_rows=self.store_rows[mask])
        if step_name is None:
            return selected
        step = CutFlowStep.from_weights(step_name, selected.weights)
        return replace(selected, cut_flow=(*self.cut_flow, step))

    def thin(self, stride: int) -> Self:
        """Return one jet in `stride`, at random, but the same ones on each call."""
        return self.select(hash_uint64(np.arange(len(self))) % np.uint64(stride) == 0)

    def iterate_blocks(self, block_size: int = BLOCK_JET_COUNT) -> Iterator[ak.Array]:
        """Yield the jets in order, with all columns and constituents; at least one block."""
        if self.constituents is None:
            for start in range(0, max(len(self), 1), block_size):
                yield ak.Array(self._slice_columns(start, start + block_size))
            return
        start = 0
        for records in self.constituents.iterate_rows(self.store_rows, block_size):
            lists = {name: records[name] for name in records.fields}
            yield ak.Array(self._slice_columns(start, start + len(records)) | lists)
            start += len(records)

    def _slice_columns(self, start: int, stop: int) -> dict[str, Array]:
        return ColumnTable(self.columns).read_rows(slice(start, stop))
