"""A subsample of bounded size, for the quantities that histograms of fixed bins cannot give."""

from dataclasses import replace

import numpy as np

from weakjets.scale_factors.inputs import JetColumns


class EventSubsample:
    """Keeps at most `bin_capacity` jets in each bin, chosen by their event's hash.

    The result does not depend on the order or the size of the chunks.
    """

    def __init__(self, bin_count: int, bin_capacity: int) -> None:
        self._bin_capacity = bin_capacity
        # The last entry is for the jets outside the bins.
        self._sampling_rates = np.append(np.ones(bin_count), 0.0)
        self._parts: list[JetColumns] = []

    def add(self, jets: JetColumns) -> None:
        """Add the sampled jets of one chunk."""
        self._parts.append(self._select_sampled(jets))
        capacity = self._bin_capacity * len(self._sampling_rates)
        if sum(len(part.bins) for part in self._parts) > 2 * capacity:
            self._reduce_to_capacity()

    def collect(self) -> JetColumns:
        """Return the sampled jets, with weights that compensate for the sampling."""
        self._reduce_to_capacity()
        jets = self._parts[0]
        return replace(jets, weights=jets.weights / self._sampling_rates[jets.bins])

    def _select_sampled(self, jets: JetColumns) -> JetColumns:
        uniforms = (jets.event_hashes >> np.uint64(11)) / 2.0**53
        return jets.select(uniforms < self._sampling_rates[jets.bins])

    def _reduce_to_capacity(self) -> None:
        jets = JetColumns.concatenate(self._parts)
        while True:
            jet_counts = np.bincount(jets.bins, minlength=len(self._sampling_rates))
            if jet_counts.max() <= self._bin_capacity:
                break
            self._sampling_rates[jet_counts > self._bin_capacity] /= 2
            jets = self._select_sampled(jets)
        self._parts = [jets]
