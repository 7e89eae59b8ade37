"""Reweighting mixtures to one distribution in pT and other columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weakjets.errors import TrainingFailed
from weakjets.jets.kinematics import Array
from weakjets.mixtures.mixture_set import MixtureSet

MIN_OVERLAP = 0.1
JETS_PER_BIN, MAX_BIN_COUNT = 50, 100
RAKING_ROUNDS = 10
# For each mixture, the bin of each jet.
Binning = list[Array]


def equalise_mixtures(mixtures: MixtureSet, columns: Sequence[str]) -> MixtureSet:
    """Return `mixtures` with weights that give them all one distribution in `columns`.

    Jets outside the mixtures' overlap are left out, as a step of the cut flow. Several columns are
    equalised by raking: each one finely and their joint distribution coarsely, in turn.
    """
    if not columns:
        return mixtures
    values = {name: mixtures.get_column(name) for name in columns}
    weights = [sample.weights for sample in mixtures.samples]
    totals = np.array([part.sum() for part in weights])
    sizes = np.array([sample.effective_size for sample in mixtures.samples])
    for name in columns:
        low, high = _find_common_range(values[name])
        weights = [
            part * ((low <= x) & (x <= high)) for part, x in zip(weights, values[name], strict=True)
        ]

    binnings = _build_binnings(mixtures, values, sizes.min() / JETS_PER_BIN)
    for binning in binnings:
        overlap = (_fill_histograms(binning, weights) / totals[:, None]).min(axis=0).sum()
        if overlap < MIN_OVERLAP:
            raise _describe_missing_overlap(mixtures, columns, overlap)
    for binning in binnings * (RAKING_ROUNDS if len(columns) > 1 else 1):
        factors = _compute_factors(_fill_histograms(binning, weights) / totals[:, None], sizes)
        weights = [w * f[bins] for w, f, bins in zip(weights, factors, binning, strict=True)]

    step_name = f"inside the mixtures' overlap in {', '.join(columns)}"
    samples = []
    for sample, equalised in zip(mixtures.samples, weights, strict=True):
        is_inside = (equalised != 0) | (sample.weights == 0)
        selected = sample.select(is_inside, step_name)
        samples.append(selected.assign_columns(weight=equalised[is_inside]))
    return replace(mixtures, samples=tuple(samples), reweighted_columns=tuple(columns))


def _find_common_range(values: Sequence[Array]) -> tuple[float, float]:
    """Beyond its most extreme jet, a mixture's range continues by the gap to its fourth."""
    lows, highs = [], []
    for column in values:
        ordered = np.sort(column)
        rank = min(3, len(ordered) - 1)
        lows.append(2 * ordered[0] - ordered[rank])
        highs.append(2 * ordered[-1] - ordered[-1 - rank])
    return max(lows), min(highs)


def _compute_edges(values: Sequence[Array], bin_count: int) -> Array:
    """Return the inner edges of equally filled bins over the mixtures' common range."""
    pooled = np.concatenate(values)
    low, high = _find_common_range(values)
    common = np.sort(pooled[(low <= pooled) & (pooled <= high)])
    if not len(common):
        return common
    edges, repeats = np.unique(
        common[np.arange(bin_count) * len(common) // bin_count], return_counts=True
    )
    # A value that fills several bins, as in a discrete column, gets a bin of its own.
    return np.union1d(edges[1:], np.nextafter(edges[repeats > 1], np.inf))


def _build_binnings(
    mixtures: MixtureSet, values: dict[str, list[Array]], cell_count: float
) -> list[Binning]:
    """Return the joint binning, if there are several columns, and then each column's own."""
    fractions = mixtures.fractions

    def bin_column(name: str, bin_count: float) -> Binning:
        edges = _compute_edges(values[name], int(np.clip(bin_count, 2, MAX_BIN_COUNT)))
        if name == "pt" and fractions.pt_bins is not None and fractions.depends_on_pt:
            edges = np.union1d(edges, fractions.pt_bins[1:-1])
        return [np.searchsorted(edges, column, side="right") for column in values[name]]

    marginals = [bin_column(name, cell_count) for name in values]
    if len(values) == 1:
        return marginals
    joint = np.zeros(sum(mixtures.jet_counts), np.int64)
    for name in values:
        bins = np.concatenate(bin_column(name, min(cell_count, 1000) ** (1 / len(values))))
        joint = np.unique(joint * (bins.max() + 1) + bins, return_inverse=True)[1]
    return [np.split(joint, np.cumsum(mixtures.jet_counts)[:-1]), *marginals]


def _fill_histograms(binning: Binning, weights: Sequence[Array]) -> Array:
    bin_count = max(int(bins.max()) for bins in binning) + 1
    histograms = [np.bincount(b, w, bin_count) for b, w in zip(binning, weights, strict=True)]
    return np.array(histograms).clip(min=0)


def _compute_factors(histograms: Array, effective_sizes: Array) -> Array:
    # The harmonic mean keeps the weights small, and so costs the fewest effective jets.
    with np.errstate(divide="ignore"):
        target = 1 / (1 / (histograms * effective_sizes[:, None])).sum(axis=0)
    target /= max(target.sum(), 1e-300)
    return np.divide(target, histograms, np.zeros_like(histograms), where=histograms > 0)


def _describe_missing_overlap(
    mixtures: MixtureSet, columns: Sequence[str], overlap: float
) -> TrainingFailed:
    ranges = "; ".join(
        f"{name}: "
        + ", ".join(f"{x.min():.4g} to {x.max():.4g}" for x in mixtures.get_column(name))
        for name in columns
    )
    return TrainingFailed(
        f"the mixtures overlap by {overlap:.0%} ({ranges}), so a tagger would learn "
        f"{' or '.join(columns)} and not flavour; the minimum is {MIN_OVERLAP:.0%}. Select a "
        "common range, and check the files' units."
    )
