"""Dery et al., Eqs. 3–4: the ratio of the pure histograms that unmixing gives."""

from typing import Any

import numpy as np
from scipy.special import logit

from weakjets.config.models import Architecture
from weakjets.errors import WeakjetsError
from weakjets.evaluation.curves import RocCurve
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.kinematics import Array
from weakjets.models.backend import Tensor, keras, ops
from weakjets.models.layers import RandomInitializers, Weights, initialise_zeros

# The candidates for the number of bins per feature.
BIN_COUNTS = (2, 3, 4, 5, 6, 8, 10, 13, 16, 24, 32)
MAX_CELL_COUNT = 2**15

UnmixedTable = tuple[Array, Unmixing]


class GridLookup(keras.layers.Layer):
    """Returns the stored score of each jet's cell in a rectangular grid."""

    def __init__(self, column_count: int) -> None:
        super().__init__(name="grid")
        options = {"initializer": initialise_zeros, "trainable": False}
        self.edges = self.add_weight((column_count, BIN_COUNTS[-1] - 1), name="edges", **options)
        self.strides = self.add_weight((column_count, 1), name="strides", **options)
        self.scores = self.add_weight((MAX_CELL_COUNT,), name="scores", **options)
        self.built = True

    def call(self, table: Tensor) -> Tensor:
        """Return one score for each row of `table`."""
        is_above = ops.cast(ops.greater(table[:, :, None], self.edges), "float32")
        cells = ops.cast(ops.sum(is_above * self.strides, axis=(1, 2)), "int32")
        return ops.take(self.scores, cells, axis=0)

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Return the shape of the scores."""
        return input_shape[:1]


def build_histogram_model(architecture: Architecture, random: RandomInitializers) -> Any:
    """Return an empty grid, whose weights come from `solve_histogram`."""
    column_count = architecture.column_count
    if BIN_COUNTS[0] ** column_count > MAX_CELL_COUNT:
        raise WeakjetsError(
            f"a histogram of {column_count} features has over {MAX_CELL_COUNT} cells"
        )
    table = keras.Input((column_count,))
    return keras.Model(table, GridLookup(column_count)(table))


def solve_histogram(training: UnmixedTable, validation: UnmixedTable) -> Weights:
    """Return the weights from `training`, with the bin count that is best on `validation`."""

    def compute_validation_auc(weights: Weights) -> float:
        cells = _find_cells(validation[0], weights["grid/edges"], weights["grid/strides"])
        return RocCurve(weights["grid/scores"][cells].astype(np.float64), validation[1]).auc

    column_count = training[0].shape[1]
    candidates = (_fill_grid(*training, n) for n in BIN_COUNTS if n**column_count <= MAX_CELL_COUNT)
    return max(candidates, key=compute_validation_auc)


def _find_cells(table: Array, edges: Array, strides: Array) -> Array:
    bins = [np.searchsorted(*pair) for pair in zip(edges, table.T, strict=True)]
    return strides[:, 0].astype(np.int64) @ np.array(bins)


def _fill_grid(table: Array, unmixing: Unmixing, bin_count: int) -> Weights:
    column_count = table.shape[1]
    edges = np.full((column_count, BIN_COUNTS[-1] - 1), np.finfo(np.float32).max, np.float32)
    edges[:, : bin_count - 1] = np.quantile(table, np.arange(1, bin_count) / bin_count, axis=0).T
    strides = bin_count ** np.arange(column_count, dtype=np.float32)[:, None]
    cells = _find_cells(table, edges, strides)
    # With the pooled fraction as the prior, noise cannot make a denominator negative.
    prior = np.average(unmixing.fractions, weights=unmixing.weights.effective_sizes)
    quark = prior * np.bincount(cells, unmixing.quark, MAX_CELL_COUNT)
    total = quark + (1 - prior) * np.bincount(cells, unmixing.gluon, MAX_CELL_COUNT)
    purity = np.divide(quark, total, np.full(MAX_CELL_COUNT, prior), where=total > 0)
    scores = logit(purity.clip(1e-4, 1 - 1e-4)) - logit(prior)
    return {"grid/edges": edges, "grid/strides": strides, "grid/scores": scores.astype(np.float32)}
