"""Bins in pT and |η|. A bin's index is `eta_index * pt_bin_count + pt_index`."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.jets.kinematics import Array


def find_bin_indices(pt: Array, eta: Array | None, config: ScaleFactorConfig) -> Array:
    """Return each jet's bin index, or `config.bin_count` for a jet outside the bins."""
    indices, is_inside = _find_intervals(pt, config.pt_bins)
    if eta is not None and config.eta_bins:
        eta_indices, is_inside_eta = _find_intervals(np.abs(eta), config.eta_bins)
        indices += eta_indices * (len(config.pt_bins) - 1)
        is_inside &= is_inside_eta
    return np.where(is_inside, indices, config.bin_count)


def _find_intervals(values: Array, edges: Sequence[float]) -> tuple[Array, Array]:
    """Return the interval indices and a mask of the values in range; the last edge is inclusive."""
    indices = np.searchsorted(edges[1:-1], values, side="right")
    return indices, (values >= edges[0]) & (values <= edges[-1])


def count_cuts_below(values: Array, bins: Array, cuts: Array) -> Array:
    """Return how many of its own bin's `cuts` (bins × cuts) are at or below each jet's value."""
    counts = np.zeros(len(values), np.uint8)
    for cut_by_bin in np.ascontiguousarray(cuts.T):
        counts += values >= cut_by_bin.take(bins, mode="clip")
    return counts


def list_bin_limits(config: ScaleFactorConfig) -> list[dict[str, float]]:
    """Return `pt_min`, `pt_max` and, with bins in |η|, `eta_min` and `eta_max` of each bin."""
    pt_limits = [{"pt_min": low, "pt_max": high} for low, high in pairwise(config.pt_bins)]
    if not config.eta_bins:
        return pt_limits
    return [
        limits | {"eta_min": low, "eta_max": high}
        for low, high in pairwise(config.eta_bins)
        for limits in pt_limits
    ]


def format_bin_name(limits: Mapping[str, Any]) -> str:
    """Return the name of the bin with the `limits` of `list_bin_limits`, such as `200–300 GeV`."""
    name = f"{limits['pt_min']:g}–{limits['pt_max']:g} GeV"
    if "eta_min" in limits:
        name += f", |η| {limits['eta_min']:g}–{limits['eta_max']:g}"
    return name
