"""Reweighting a simulated region to the data's pT spectrum within each bin."""

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.scale_factors.binning import count_cuts_below
from weakjets.scale_factors.inputs import JetColumns
from weakjets.scale_factors.yields import divide_or_zero

SUBDIVISION_COUNT = 5


class SpectrumReweighter:
    """Matches the weights of `simulation` to those of `data` in pT quantiles of each bin."""

    def __init__(self, simulation: JetColumns, data: JetColumns, bin_count: int) -> None:
        self._edges = np.zeros((bin_count, SUBDIVISION_COUNT - 1))
        quantiles = np.linspace(0, 1, SUBDIVISION_COUNT + 1)[1:-1]
        for index in np.unique(simulation.bins):
            self._edges[index] = np.quantile(simulation.pt[simulation.bins == index], quantiles)
        cell_count = (bin_count + 1) * SUBDIVISION_COUNT
        data_sums, simulated_sums = (
            np.maximum(np.bincount(self._find_cells(jets), jets.weights, cell_count), 0)
            for jets in (data, simulation)
        )
        # The fit ignores a region's normalisation in each bin, so the factors need none.
        self._factors = divide_or_zero(data_sums, simulated_sums)

    def compute_weights(self, jets: JetColumns) -> Array:
        """Return the weights of the simulated `jets` after the reweighting."""
        return jets.weights * self._factors[self._find_cells(jets)]

    def _find_cells(self, jets: JetColumns) -> Array:
        return jets.bins * SUBDIVISION_COUNT + count_cuts_below(jets.pt, jets.bins, self._edges)
