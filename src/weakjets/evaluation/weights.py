"""Weighted jets in cells (mixtures × pT bins), and the statistical errors of sums over them."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from weakjets.jets.kinematics import Array, compute_parent_indices

# With fewer effective events, a variance that is estimated from the events is unreliable.
MIN_EFFECTIVE_EVENTS = 20


class StratifiedWeights:
    """Jet weights, normalised in each cell. Events are independent; their jets need not be.

    Args:
        shape: The number of mixtures and of pT bins.
        cell_indices: For each jet, mixture index × bin count + bin index.
        raw: The weight of each jet.
        events: For each jet, a number that is equal within an event; None for one jet per event.

    Attributes:
        totals: The sum of `raw` in each cell.
        is_filled: For each pT bin, whether every mixture has a positive total there.
        normalised: The weights divided by their cell's total; 0 in a bin that is not filled.
        effective_sizes: (Σw)²/Σw² in each cell.
    """

    def __init__(
        self, shape: tuple[int, int], cell_indices: Array, raw: Array, events: Array | None
    ) -> None:
        self.shape, self.cell_indices, self.raw, self._events = shape, cell_indices, raw, events
        self.mixture_indices = cell_indices // shape[1]
        self.totals = self.sum_by_cell(raw)
        self.is_filled = (self.totals > 0).all(axis=0)
        self.normalised = raw / np.where(self.is_filled, self.totals, np.inf).ravel()[cell_indices]
        self.effective_sizes = 1 / np.where(self.is_filled, self.sum_by_cell(self.normalised**2), 1)

    @cached_property
    def event_indices(self) -> Array:
        """For each jet, the index of its event."""
        if self._events is None:
            return np.arange(len(self.raw))
        return np.unique(self._events, return_inverse=True)[1]

    @cached_property
    def jet_counts(self) -> Array:
        """The number of jets in each cell, as mixtures × pT bins."""
        return self.sum_by_cell(np.ones(len(self.raw)))

    def select(self, mask: Array) -> Self:
        """Return the jets where the boolean `mask` is true, normalised anew."""
        return type(self)(
            self.shape, self.cell_indices[mask], self.raw[mask], self.event_indices[mask]
        )

    def regroup(self, group_indices: Array, group_count: int) -> Self:
        """Return the same jets in `group_count` mixtures of one pT bin."""
        return type(self)((group_count, 1), group_indices, self.raw, self.event_indices)

    def sum_by_cell(self, values: Array) -> Array:
        """Return the sum of the per-jet `values` in each cell, as mixtures × pT bins."""
        cell_count = self.shape[0] * self.shape[1]
        return np.bincount(self.cell_indices, values, cell_count).reshape(self.shape)

    def compute_influences(self, gradients: Array) -> Array:
        """Return each event's influence on the sum over cells of the mean of `gradients`."""
        means = self.sum_by_cell(self.normalised * gradients).ravel()
        influences = self.normalised * (gradients - means[self.cell_indices])
        return np.bincount(self.event_indices, influences)

    def compute_group_means(
        self, values: Array, group_indices: Array, group_count: int
    ) -> tuple[Array, Array]:
        """Return the weighted mean of `values` in each group of jets, and its error.

        Both are NaN for a group with fewer than two jets, or without a positive weight.
        """
        totals = np.bincount(group_indices, self.raw, group_count)
        is_measured = (totals > 0) & (np.bincount(group_indices, minlength=group_count) > 1)
        totals = np.where(is_measured, totals, np.nan)
        means = np.bincount(group_indices, self.raw * values, group_count) / totals
        residuals = self.raw * (values - means[group_indices])
        by_event = self.sum_by_event(residuals, group_indices, group_count)
        return means, np.sqrt(by_event.power(2).sum(axis=1)) / totals

    def sum_by_event(self, values: Array, group_indices: Array, group_count: int) -> Any:
        """Return sparse groups × events: the sums of the per-jet `values`."""
        shape = (group_count, self.event_indices.max() + 1)
        by_event = scipy.sparse.csc_array((values, (group_indices, self.event_indices)), shape)
        return by_event.tocsr()

    def compute_cell_means(self, entries: Any) -> Array:
        """Return cells × columns: the weighted means of `entries`, sparse jets × columns."""
        jet_indices = compute_parent_indices(np.diff(entries.indptr))
        shape = (self.totals.size, entries.shape[1])
        indices = self.cell_indices[jet_indices] * shape[1] + entries.indices
        values = self.normalised[jet_indices] * entries.data
        return np.bincount(indices, values, shape[0] * shape[1]).reshape(shape)

    def compute_covariance(self, coefficients: Array, entries: Any) -> Array:
        """Return the covariance of linear combinations of the cells' means of `entries`.

        Args:
            coefficients: Combinations × cells.
            entries: A CSR matrix of jets × columns.

        Returns:
            Combinations × columns × combinations × columns.
        """
        # The events' influences are sums - cell_sums @ means. That matrix is dense, so its square
        # is expanded into products of the sparse factors.
        factors = coefficients[:, self.cell_indices] * self.normalised
        sums = self._sum_entries_by_event(factors, entries)
        cells = build_indicators(self.cell_indices, self.totals.size)
        cell_sums = self._sum_entries_by_event(factors, cells)
        means = np.kron(np.eye(len(coefficients)), self.compute_cell_means(entries))
        transposed = sums.T.tocsr()
        cross = (transposed @ cell_sums) @ means
        covariance = (transposed @ sums).toarray() - cross - cross.T
        covariance += means.T @ ((cell_sums.T.tocsr() @ cell_sums) @ means)
        return covariance.reshape((len(coefficients), entries.shape[1]) * 2)

    def describe_insufficient_statistics(self, names: list[str]) -> str | None:
        """Return why the errors of one of the mixtures `names` cannot be estimated, if so."""
        by_event = self.sum_by_event(self.raw, self.mixture_indices, self.shape[0])
        event_counts = np.diff(by_event.indptr)
        jet_counts = np.bincount(self.mixture_indices, minlength=self.shape[0])
        totals = self.totals.sum(axis=1)
        effective_counts = totals**2 / by_event.power(2).sum(axis=1)
        for index, name in enumerate(names):
            minimum = min(MIN_EFFECTIVE_EVENTS, jet_counts[index] / 10)
            if event_counts[index] < minimum or event_counts[index] == 1 < jet_counts[index]:
                return (
                    f"events has {event_counts[index]} distinct value(s) for the "
                    f"{jet_counts[index]} jets of {name}, so errors cannot be estimated; give "
                    "each event its own number, or leave events out"
                )
            if effective_counts[index] < minimum:
                largest = np.abs(by_event[[index]].data).max()
                return (
                    f"the weights of the {jet_counts[index]} jets of {name} leave an effective "
                    f"size of {effective_counts[index]:.1f} events, and the minimum is "
                    f"{minimum:.3g}: the largest event weight is {largest:.3g}, of "
                    f"{totals[index]:.3g} in total"
                )
        return None

    def _sum_entries_by_event(self, factors: Array, entries: Any) -> Any:
        """Return sparse events × (rows of `factors` × columns): sums of factor × entry."""
        jet_indices = compute_parent_indices(np.diff(entries.indptr))
        row_count, column_count = len(factors), entries.shape[1]
        values = (factors[:, jet_indices] * entries.data).T.ravel()
        columns = (entries.indices[:, None] + column_count * np.arange(row_count)).ravel()
        shape = (len(self.raw), row_count * column_count)
        by_jet = scipy.sparse.csr_array((values, columns, row_count * entries.indptr), shape)
        event_count = self.event_indices.max() + 1
        if event_count == len(self.raw):
            return by_jet
        return build_indicators(self.event_indices, event_count).T.tocsr() @ by_jet


def compute_quantiles(values: Array, weights: Array, levels: Array) -> Array:
    """Return the quantiles of `values` at `levels`, for `weights` that may be negative."""
    order = np.argsort(values)
    # The cumulative sum may cross a level several times; sorting selects the middle crossing.
    cumulative = np.sort(np.cumsum(weights[order])) / weights.sum()
    return values[order][np.searchsorted(cumulative, levels).clip(max=len(values) - 1)]


def build_indicators(indices: Array, column_count: int) -> Any:
    """Return a sparse matrix whose row i has a 1 in column `indices[i]`."""
    row_offsets = np.arange(len(indices) + 1)
    return scipy.sparse.csr_array(
        (np.ones(len(indices)), indices, row_offsets), (len(indices), column_count)
    )
