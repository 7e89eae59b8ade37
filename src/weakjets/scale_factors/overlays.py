"""The score in data and simulation, before and after the continuous correction."""

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.scale_factors.inputs import FLAVOUR_NAMES, GLUON, JetColumns
from weakjets.scale_factors.results import FittedFactors, ScoreOverlay, SimulatedHistogram
from weakjets.scale_factors.weights import compute_continuous_weights
from weakjets.scale_factors.yields import divide_or_zero

HISTOGRAM_BIN_COUNT = 20
# The fraction of the data on either side that enters the outermost bins as overflow.
OVERFLOW_FRACTION = 0.005


def build_overlay(
    name: str, data: JetColumns, simulation: JetColumns, factors: FittedFactors
) -> ScoreOverlay | None:
    """Return one region's overlay; None if it has no jets in a measured bin."""
    weight_table = compute_continuous_weights(factors, factors.values)
    bin_count = len(weight_table)
    data_sums, simulated_sums = (
        np.bincount(jets.bins, jets.weights, bin_count) for jets in (data, simulation)
    )
    is_shown = np.isfinite(weight_table).all(axis=(1, 2)) & (data_sums > 0) & (simulated_sums > 0)
    if not is_shown.any():
        return None
    data, simulation = (jets.select(is_shown[jets.bins]) for jets in (data, simulation))
    edges = _choose_edges(data.scores)
    data_histogram, data_variances = _fill_histogram(data, data.weights, edges)

    score_bins = factors.selections.find_shape_bins(simulation.scores, simulation.bins)
    corrections = weight_table[simulation.bins, score_bins, np.minimum(simulation.flavours, GLUON)]
    corrections[simulation.flavours > GLUON] = 1
    histograms = []
    for weights in (simulation.weights, simulation.weights * corrections):
        scales = divide_or_zero(data_sums, np.bincount(simulation.bins, weights, bin_count))
        histogram, variances = _fill_histogram(simulation, weights * scales[simulation.bins], edges)
        residuals = data_histogram.sum(axis=0) - histogram.sum(axis=0)
        chi2 = float(divide_or_zero(residuals**2, data_variances + variances).sum())
        histograms.append(SimulatedHistogram(histogram, np.sqrt(variances), chi2))
    return ScoreOverlay(
        name, edges, data_histogram.sum(axis=0), np.sqrt(data_variances), *histograms
    )


def _choose_edges(scores: Array) -> Array:
    low, high = np.quantile(scores, [OVERFLOW_FRACTION, 1 - OVERFLOW_FRACTION], method="nearest")
    if low < high and (scores != np.round(scores)).any():
        return np.linspace(low, high, HISTOGRAM_BIN_COUNT + 1)
    # Each bin of an integer score holds the same number of values.
    width = np.ceil((high - low + 1) / HISTOGRAM_BIN_COUNT)
    return np.arange(low - 0.5, high + width, width)


def _fill_histogram(jets: JetColumns, weights: Array, edges: Array) -> tuple[Array, Array]:
    """Return the sums of weights as flavours × bins, and the variance of each bin's total."""
    indices = np.searchsorted(edges[1:-1], jets.scores, side="right")
    sums = np.zeros((len(FLAVOUR_NAMES), len(edges) - 1))
    np.add.at(sums, (jets.flavours, indices), weights)
    return sums, np.bincount(indices, weights**2, len(edges) - 1)
