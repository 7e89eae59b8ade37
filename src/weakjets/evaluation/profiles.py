"""How scores, efficiencies and inputs depend on the jets' other columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from weakjets.evaluation.columns import DIRECTION_COLUMNS, PILEUP_COLUMNS, find_first_column
from weakjets.evaluation.distributions import choose_display_edges
from weakjets.evaluation.unmixing import UnmixedSums, Unmixing, combine_errors
from weakjets.evaluation.weights import StratifiedWeights, compute_quantiles
from weakjets.evaluation.working_points import WorkingPoint
from weakjets.jets.kinematics import Array
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.results import Result

MAX_PROFILE_BIN_COUNT = 8
# The total variation distance between two mixtures' spectra, up to which they count as equal.
MAX_SPECTRUM_DISTANCE = 0.05
PURE_QUARK_FRACTIONS = {"quark": 1.0, "gluon": 0.0}
Estimates = list[list[float | None]]


@dataclass(frozen=True)
class ScoreProfile(Result):
    """Each mixture's mean score in bins of a column.

    Attributes:
        edges: The bin edges.
        means: Mixtures × bins × (value, error); None in a bin with too few jets.
    """

    edges: list[float]
    means: list[Estimates]


@dataclass(frozen=True)
class EfficiencyProfile(Result):
    """The efficiency of one cut in bins of a column.

    Attributes:
        edges: The bin edges.
        threshold: The cut is `score >= threshold`.
        mixtures: Mixtures × bins × (value, error): the fraction of each mixture that passes.
        quark: Bins × (value, error); None in a bin with too few quark jets. The field is None if
            the mixtures differ in this column, so that its bins have unknown fractions.
        gluon: The same for gluon jets.
    """

    edges: list[float]
    threshold: float
    mixtures: list[Estimates]
    quark: Estimates | None
    gluon: Estimates | None


@dataclass(frozen=True)
class MixtureHistograms(Result):
    """The distribution of a column in each mixture.

    Attributes:
        edges: The bin edges.
        fractions: Mixtures × bins: the fraction of the mixture's weight in the bin.
    """

    edges: list[float]
    fractions: list[list[float]]


def collect_context_columns(mixtures: MixtureSet) -> dict[str, Array]:
    """Return pT, η or rapidity, pile-up and mass, where all `mixtures` have them and they vary."""
    available = [name for name in mixtures.samples[0].columns if mixtures.has_column(name)]
    columns = {}
    for candidates in (["pt"], DIRECTION_COLUMNS, PILEUP_COLUMNS, ["mass"]):
        if name := find_first_column(candidates, available):
            values = np.concatenate(mixtures.get_column(name))
            if np.isfinite(values).any() and np.nanmin(values) < np.nanmax(values):
                columns[name] = values
    return columns


def bin_by_quantiles(
    values: Array, bin_count: int, weights: Array | None = None
) -> tuple[Array, Array]:
    """Return edges of bins with about equal counts or sums of `weights`, and each value's bin.

    A value that is not finite gets the index after the last bin.
    """
    is_finite = np.isfinite(values)
    finite, levels = values[is_finite], np.arange(1, bin_count) / bin_count
    if weights is None:
        inner = np.quantile(finite, levels, method="lower")
    else:
        inner = compute_quantiles(finite, weights[is_finite], levels)
    inner = np.unique(inner[inner > finite.min()])
    indices = np.where(is_finite, np.searchsorted(inner, values, side="right"), len(inner) + 1)
    return np.r_[finite.min(), inner, finite.max()], indices


def profile_score(values: Array, scores: Array, weights: StratifiedWeights) -> ScoreProfile:
    """Return the mixtures' mean `scores` in bins of `values`."""
    edges, bin_indices = bin_by_quantiles(values, MAX_PROFILE_BIN_COUNT)
    return ScoreProfile(edges.tolist(), _average_in_bins(scores, bin_indices, edges, weights))


def profile_efficiency(
    name: str, values: Array, scores: Array, unmixing: Unmixing, point: WorkingPoint
) -> EfficiencyProfile:
    """Return the efficiency of the cut `point` in bins of `values`, the column `name`."""
    # As many bins as keep each efficiency's error near 0.04.
    error = max(point.quark_efficiency_errors["statistics"], 1e-9)
    bin_count = int(np.clip((0.04 / error) ** 2, 2, MAX_PROFILE_BIN_COUNT))
    edges, bin_indices = bin_by_quantiles(values, bin_count)
    passes = scores >= point.threshold
    by_mixture = _average_in_bins(passes, bin_indices, edges, unmixing.weights)
    # Mass depends on flavour alone, whereas the selection of a mixture shapes the other spectra.
    if not (
        unmixing.is_pure or name == "mass" or has_common_spectrum(bin_indices, unmixing.weights)
    ):
        return EfficiencyProfile(edges.tolist(), point.threshold, by_mixture, None, None)
    pure = unmix_efficiencies(passes, bin_indices, edges, unmixing, PURE_QUARK_FRACTIONS)
    return EfficiencyProfile(edges.tolist(), point.threshold, by_mixture, **pure)


def unmix_efficiencies(
    passes: Array,
    bin_indices: Array,
    edges: Array,
    unmixing: Unmixing,
    quark_fractions: Mapping[str, float],
) -> dict[str, Estimates]:
    """Return the efficiency of the cut `passes` in each bin of `bin_by_quantiles`.

    The result has an entry for each of `quark_fractions`, for jets of that overall composition.
    """
    sums = unmixing.unmix_histogram(2 * bin_indices + passes, 2 * len(edges))
    return {name: _compute_efficiencies(sums, f)[:-1] for name, f in quark_fractions.items()}


def histogram_mixtures(
    values: Array, weights: StratifiedWeights, edges: Array | None = None
) -> MixtureHistograms:
    """Return each mixture's distribution of `values`, by default over their bulk."""
    edges = choose_display_edges(values[np.isfinite(values)]) if edges is None else edges
    mixture_edges = np.arange(weights.shape[0] + 1) - 0.5
    sums, *_ = np.histogram2d(
        weights.mixture_indices, values, [mixture_edges, edges], weights=weights.raw
    )
    fractions = sums / weights.totals.sum(axis=1, keepdims=True)
    return MixtureHistograms(edges.tolist(), fractions.round(7).tolist())


def _average_in_bins(
    values: Array, bin_indices: Array, edges: Array, weights: StratifiedWeights
) -> list[Estimates]:
    shape = (weights.shape[0], len(edges))
    group_indices = weights.mixture_indices * shape[1] + bin_indices
    means, errors = weights.compute_group_means(values, group_indices, shape[0] * shape[1])
    return [
        _list_estimates(row, row_errors)[:-1]
        for row, row_errors in zip(means.reshape(shape), errors.reshape(shape), strict=True)
    ]


def has_common_spectrum(bin_indices: Array, weights: StratifiedWeights) -> bool:
    """Return whether all mixtures have about the same distribution over the `bin_indices`."""
    shape = (weights.shape[0], bin_indices.max() + 1)
    indices = weights.mixture_indices * shape[1] + bin_indices
    spectra = np.bincount(indices, weights.raw, shape[0] * shape[1]).reshape(shape)
    spectra /= spectra.sum(axis=1, keepdims=True)
    distances = np.abs(spectra - spectra.mean(axis=0)).sum(axis=1)
    noise = np.sqrt(shape[1] / weights.effective_sizes.sum(axis=1))
    return bool((distances < np.hypot(MAX_SPECTRUM_DISTANCE, 1.5 * noise)).all())


def _compute_efficiencies(sums: UnmixedSums, quark_fraction: float) -> Estimates:
    """Return pass / (fail + pass) for `sums` that alternate between failing and passing jets."""
    factors = np.array([quark_fraction, 1 - quark_fraction])
    failing, passing = (factors @ sums.values).reshape(-1, 2).T
    totals, identity = failing + passing, np.eye(len(passing))
    total_errors = combine_errors(
        sums.transform(np.kron(identity, [1, 1])).compute_errors(*factors)
    )
    is_measured = totals > 3 * total_errors
    totals = np.where(is_measured, totals, 1)
    efficiencies = passing / totals
    gradients = np.kron(identity, [0, 1]) - efficiencies[:, None] * np.kron(identity, [1, 1])
    errors = combine_errors(sums.transform(gradients).compute_errors(*factors)) / totals
    return _list_estimates(np.where(is_measured, efficiencies, np.nan), errors)


def _list_estimates(values: Array, errors: Array) -> Estimates:
    return [
        [None, None] if np.isnan(value) else [value, error]
        for value, error in zip(values.tolist(), errors.tolist(), strict=True)
    ]
