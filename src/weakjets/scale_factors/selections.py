"""The cuts on the score: working points, and the score bins of the continuous correction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array
from weakjets.scale_factors.binning import count_cuts_below
from weakjets.scale_factors.inputs import GLUON, MEASURED_FLAVOURS, QUARK, JetColumns


@dataclass(frozen=True)
class ScoreSelections:
    """The selections whose scale factors are fitted: the working points, then the score bins.

    All cuts of a pT and |η| bin divide its score axis into intervals, in which jets are counted.
    Each selection is a union of intervals.

    Attributes:
        thresholds: The working points' cuts, as bins × working points.
        passes_above: Per working point, whether `score >= cut` passes, or else `score < cut`.
        shape_edges: The inner edges of the score bins, as bins × edges. Edges may repeat.
        is_quark_high: Whether quark jets have the higher scores.
    """

    thresholds: Array
    passes_above: Array
    shape_edges: Array
    is_quark_high: bool

    @property
    def working_point_count(self) -> int:
        """The number of selections that are working points."""
        return len(self.passes_above)

    @cached_property
    def _cuts(self) -> Array:
        return np.sort(np.hstack([self.thresholds, self.shape_edges]), axis=1)

    @property
    def interval_count(self) -> int:
        """The number of intervals on each bin's score axis."""
        return self._cuts.shape[1] + 1

    def find_intervals(self, scores: Array, bins: Array) -> Array:
        """Return the index of each jet's interval."""
        return count_cuts_below(scores, bins, self._cuts)

    def find_shape_bins(self, scores: Array, bins: Array) -> Array:
        """Return the index of each jet's score bin."""
        return count_cuts_below(scores, bins, self.shape_edges)

    @cached_property
    def membership(self) -> Array:
        """1 where a selection holds an interval, as bins × selections × intervals."""
        lower_edges = np.insert(self._cuts, 0, -np.inf, axis=1)[:, None, :]
        is_above = lower_edges >= self.thresholds[:, :, None]
        passes = is_above == self.passes_above[:, None]
        shape_bins = (lower_edges >= self.shape_edges[:, :, None]).sum(axis=1, keepdims=True)
        is_in_shape_bin = shape_bins == np.arange(self.shape_edges.shape[1] + 1)[:, None]
        return np.concatenate([passes, is_in_shape_bin], axis=1).astype(np.float64)


def choose_selections(jets: JetColumns, config: ScaleFactorConfig) -> ScoreSelections:
    """Return the cuts that give the requested efficiencies in the simulated `jets`."""
    _check_flavours_present(jets)
    is_quark_high = _is_quark_high(jets)
    jets_by_bin = [jets.select(jets.bins == index) for index in range(config.bin_count)]
    if config.threshold_per_bin:
        thresholds = np.array([_find_thresholds(j, is_quark_high, config) for j in jets_by_bin])
    else:
        thresholds = np.tile(_find_thresholds(jets, is_quark_high, config), (config.bin_count, 1))
    # The score bins are narrower in the tails, where data and simulation differ the most.
    quantiles = np.sin(np.linspace(0, np.pi / 2, config.shape_bin_count + 1)[1:-1]) ** 2
    selects_quarks = [not name.startswith("gluon") for name in config.working_point_names]
    return ScoreSelections(
        thresholds=thresholds,
        passes_above=np.equal(selects_quarks, is_quark_high),
        shape_edges=np.sort([_find_cuts(j, (QUARK, GLUON), quantiles) for j in jets_by_bin]),
        is_quark_high=is_quark_high,
    )


def _check_flavours_present(jets: JetColumns) -> None:
    for flavour, name in enumerate(MEASURED_FLAVOURS):
        is_flavour = jets.flavours == flavour
        if (weight_sum := jets.weights[is_flavour].sum()) <= 0:
            raise WeakjetsError(
                f"the simulation has {is_flavour.sum()} {name} jets in the bins, with a total "
                f"weight of {weight_sum:g}; check its labels, or set flavour_column"
            )
    if jets.scores.min() == jets.scores.max():
        raise WeakjetsError(f"all simulated jets have the same score, {jets.scores[0]:g}")


def _is_quark_high(jets: JetColumns) -> bool:
    """Return whether the area under the ROC curve is at least 0.5."""
    distinct_scores, ranks = np.unique(jets.scores, return_inverse=True)
    quarks, gluons = (
        np.bincount(ranks, jets.weights * (jets.flavours == flavour), len(distinct_scores))
        for flavour in (QUARK, GLUON)
    )
    return bool(quarks @ (np.cumsum(gluons) - gluons / 2) >= quarks.sum() * gluons.sum() / 2)


def _find_thresholds(jets: JetColumns, is_quark_high: bool, config: ScaleFactorConfig) -> Array:
    quark_targets = np.array(config.quark_efficiencies)
    gluon_targets = np.array(config.gluon_efficiencies)
    quark_cuts = _find_cuts(jets, (QUARK,), 1 - quark_targets if is_quark_high else quark_targets)
    gluon_cuts = _find_cuts(jets, (GLUON,), gluon_targets if is_quark_high else 1 - gluon_targets)
    return np.concatenate([quark_cuts, gluon_cuts, config.thresholds])


def _find_cuts(jets: JetColumns, flavours: Sequence[int], quantiles: Array) -> Array:
    """Return the cuts nearest to the `quantiles` of an equal mixture of `flavours`.

    A cut lies midway between two scores, so that rounding moves no jet across it. The cuts are
    NaN if the jets have fewer than two distinct scores.
    """
    jets = jets.select(np.isin(jets.flavours, flavours))
    weight_sums = np.bincount(jets.flavours, jets.weights, len(MEASURED_FLAVOURS))
    distinct_scores, ranks = np.unique(jets.scores, return_inverse=True)
    if len(distinct_scores) < 2 or weight_sums[list(flavours)].min() <= 0:
        return np.full(len(quantiles), np.nan)
    probabilities = jets.weights / weight_sums[jets.flavours] / len(flavours)
    cumulative = np.cumsum(np.bincount(ranks, probabilities))[:-1]
    # With negative weights the cumulative sum is not monotonic, so it cannot be bisected.
    nearest = np.array([np.abs(cumulative - quantile).argmin() for quantile in quantiles], int)
    return (distinct_scores[nearest] + distinct_scores[nearest + 1]) / 2
