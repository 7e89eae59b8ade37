"""ROC curves, from labels or from mixtures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from weakjets.errors import NoSeparation, WeakjetsError
from weakjets.evaluation.array_inputs import MixtureArrays, PerMixture, convert_to_masked
from weakjets.evaluation.closure.positivity import check_auc_range, check_positivity
from weakjets.evaluation.measurement import Measurement
from weakjets.evaluation.unmixing import UnmixedSums, Unmixing, combine_errors
from weakjets.evaluation.working_points import (
    CutTable,
    EfficiencyTarget,
    Rejection,
    WorkingPoint,
    find_crossing,
    interpolate_between_cuts,
    locate_targets,
    measure_working_point,
)
from weakjets.jets.kinematics import Array
from weakjets.results import Result

MIN_SIGNIFICANCE = 3.0
EFFICIENCY_GRID = np.linspace(0, 1, 201)
LISTED_EFFICIENCIES = tuple(percent / 100 for percent in range(10, 100, 5))
HEADLINE_EFFICIENCIES = (0.3, 0.5, 0.7, 0.9)
_TABULATED_EFFICIENCIES = np.r_[0.001, 0.002, 0.005, np.arange(1, 100) / 100, 0.995, 0.998, 0.999]
# Up to this many distinct scores are all tabulated; otherwise, every tie above the reciprocal.
_MAX_COMPLETE_SCORE_COUNT = 400
_STORED_DECIMALS = 7


@dataclass(frozen=True)
class RocSummary(Result):
    """A ROC curve as stored data.

    Attributes:
        auc: The area under the curve.
        auc_error: Its total standard deviation.
        auc_errors: The same by source: `statistics`, `fractions` and, if jets were left out,
            `excluded_jets`. A format-1 tagger has only `total`.
        significance: By how many statistical errors `auc` exceeds one half.
        working_points: The cuts for quark efficiencies of 0.1, 0.15, ... 0.95.
        gluon_efficiency: The curve at quark efficiencies of 0, 0.005, ... 1, with ties broken at
            random.
        gluon_efficiency_error: Its total standard deviation at those quark efficiencies.
        cuts: The table from which other working points are taken.
    """

    auc: float
    auc_error: float
    auc_errors: dict[str, float]
    significance: float
    working_points: list[WorkingPoint]
    gluon_efficiency: list[float]
    gluon_efficiency_error: list[float]
    cuts: CutTable

    def find_working_point(self, target: EfficiencyTarget) -> WorkingPoint:
        """Return the cut for `target`."""
        for point in self.working_points:
            is_same_efficiency = abs(point.target_efficiency - target.efficiency) < 1e-9
            if point.flavour == target.flavour and is_same_efficiency:
                return point
        return self.cuts.find_working_point(target)

    def get_rejection(self, quark_efficiency: float) -> Rejection:
        """Return the gluon rejection on the curve, at exactly `quark_efficiency`."""
        efficiency, error = (
            float(np.interp(quark_efficiency, EFFICIENCY_GRID, values))
            for values in (self.gluon_efficiency, self.gluon_efficiency_error)
        )
        return Rejection.from_efficiency(efficiency, error, self.cuts.jet_weights[1])

    @property
    def has_rejection(self) -> Array:
        """For each point of the curve, whether no table has only a limit there or further on."""
        is_limit = np.array(self.gluon_efficiency) <= 2 * np.array(self.gluon_efficiency_error)
        limits = [p.quark_efficiency for p in self.working_points if p.rejection is None]
        return max([0, *EFFICIENCY_GRID[is_limit], *limits]) + 1e-9 < EFFICIENCY_GRID


class RocCurve:
    """Efficiencies of the cuts `score >= thresholds`, from the tightest to the loosest.

    From mixtures they are unbiased, so noise may take them out of order or out of [0, 1].

    Attributes:
        thresholds: Infinity, and then every distinct score.
        quark_efficiency: The fraction of quark jets that pass each cut.
        gluon_efficiency: The fraction of gluon jets that pass each cut.
        auc: The area under the curve.
    """

    def __init__(self, scores: Array, unmixing: Unmixing) -> None:
        self._unmixing = unmixing
        negated, self._score_ranks = np.unique(-scores.astype(np.float64), return_inverse=True)
        self.thresholds = np.concatenate([[np.inf], -negated])
        self.quark_efficiency, self.gluon_efficiency = (
            np.bincount(self._score_ranks + 1, weights).cumsum()
            for weights in (unmixing.quark, unmixing.gluon)
        )
        self.auc = float(np.trapezoid(self.quark_efficiency, self.gluon_efficiency))

    @cached_property
    def auc_gradients(self) -> tuple[Array, Array]:
        """The AUC's derivatives in each jet's quark weight, and in its gluon weight."""
        quark, gluon = (
            ((efficiency[1:] + efficiency[:-1]) / 2)[self._score_ranks]
            for efficiency in (self.quark_efficiency, self.gluon_efficiency)
        )
        return 1 - gluon, quark

    @cached_property
    def auc_statistical_error(self) -> float:
        """DeLong's error, extended to weights, to events of several jets, and to mixtures."""
        return self._unmixing.compute_statistical_error(*self.auc_gradients)

    @cached_property
    def auc_errors(self) -> dict[str, float]:
        """The AUC's standard deviations by source."""
        return self._unmixing.compute_errors(*self.auc_gradients)

    @property
    def auc_error(self) -> float:
        """The AUC's total standard deviation."""
        return Measurement(self.auc, self.auc_errors).error

    @property
    def significance(self) -> float:
        """By how many statistical errors the AUC exceeds one half."""
        return (self.auc - 0.5) / max(self.auc_statistical_error, 1e-9)

    @property
    def separates(self) -> bool:
        """Whether the AUC differs significantly from one half, in either direction."""
        return abs(self.significance) >= MIN_SIGNIFICANCE

    def interpolate_gluon_efficiency(self, quark_efficiency: ArrayLike) -> Array:
        """Return the curve at `quark_efficiency`, with ties broken at random."""
        location = locate_targets(self.quark_efficiency, quark_efficiency)
        return interpolate_between_cuts(self.gluon_efficiency, *location)

    def rejection(self, quark_efficiency: float) -> float:
        """Return 1 / gluon efficiency on the curve; infinity where no gluon jet passes."""
        target = EfficiencyTarget.parse(quark_efficiency)
        gluon_efficiency = float(self.interpolate_gluon_efficiency(target.efficiency))
        return 1 / gluon_efficiency if gluon_efficiency > 1e-12 else np.inf

    def working_point(
        self, quark_efficiency: float | None = None, *, gluon_efficiency: float | None = None
    ) -> WorkingPoint:
        """Return the tightest cut that reaches one of the two efficiencies.

        Args:
            quark_efficiency: For a quark-tagging cut, `score >= threshold`.
            gluon_efficiency: For a gluon-tagging cut, `score < threshold`.
        """
        target = EfficiencyTarget.parse(quark_efficiency, gluon_efficiency)
        index = target.find_cut(self._efficiencies[target.flavour_index])
        is_selected = (self._score_ranks < index) == (target.flavour == "quark")
        return measure_working_point(self._unmixing, is_selected, target, self.thresholds[index])

    def summarize(self) -> RocSummary:
        """Return the curve as data that can be stored."""
        cut_indices = self._choose_cut_indices()
        bin_of_rank = np.searchsorted(cut_indices, np.arange(len(self.thresholds) - 1), "right")
        histogram = self._unmixing.unmix_histogram(bin_of_rank[self._score_ranks], len(cut_indices))
        sums = histogram.accumulate()
        # JSON has no infinity, so the cut that no jet passes lies just above the highest score.
        above_all = self.thresholds[1] + 1e-6 * (1 + abs(self.thresholds[1]))
        cuts = CutTable(
            thresholds=np.r_[above_all, self.thresholds[cut_indices[1:]]].tolist(),
            score_ranks=cut_indices.tolist(),
            efficiencies=self._efficiencies[:, cut_indices].round(12).tolist(),
            errors=[
                {source: _round(e) for source, e in sums.compute_errors(*factors).items()}
                for factors in ((1, 0), (0, 1))
            ],
            jet_weights=sums.jet_weights.tolist(),
        )
        rows = np.searchsorted(
            cut_indices, find_crossing(self.quark_efficiency, LISTED_EFFICIENCIES)
        )
        working_points = [
            cuts.build_working_point(EfficiencyTarget("quark", efficiency), row)
            for efficiency, row in zip(LISTED_EFFICIENCIES, rows, strict=True)
        ]
        return RocSummary(
            auc=self.auc,
            auc_error=self.auc_error,
            auc_errors=self.auc_errors,
            significance=self.significance,
            working_points=working_points,
            gluon_efficiency=_round(self.interpolate_gluon_efficiency(EFFICIENCY_GRID)),
            gluon_efficiency_error=_round(self._compute_band(sums)),
            cuts=cuts,
        )

    @cached_property
    def _efficiencies(self) -> Array:
        return np.stack([self.quark_efficiency, self.gluon_efficiency])

    def _choose_cut_indices(self) -> Array:
        """Return the cuts to store: a grid in both efficiencies, and those around large ties."""
        score_count = len(self.thresholds) - 1
        if score_count <= _MAX_COMPLETE_SCORE_COUNT:
            return np.arange(score_count + 1)
        tie_sizes = np.bincount(self._score_ranks)
        ties = np.flatnonzero(tie_sizes > len(self._score_ranks) / _MAX_COMPLETE_SCORE_COUNT)
        grid = [find_crossing(values, _TABULATED_EFFICIENCIES) for values in self._efficiencies]
        return np.unique(np.concatenate([[0, 1, score_count], ties, ties + 1, *grid]))

    def _compute_band(self, sums: UnmixedSums) -> Array:
        """Return the gluon efficiency's error at each quark efficiency of `EFFICIENCY_GRID`."""
        # At a fixed quark efficiency the cut is uncertain, and moves along the curve.
        window = np.clip(sums.values[0].clip(0, 1) + np.array([[-0.05], [0.05]]), 0, 1)
        lower, upper = self.interpolate_gluon_efficiency(window)
        errors = sums.compute_errors((lower - upper) / (window[1] - window[0]), 1)
        location = locate_targets(sums.values[0], EFFICIENCY_GRID)
        return interpolate_between_cuts(combine_errors(errors), *location)


def _round(values: Array) -> list[float]:
    return values.round(_STORED_DECIMALS).tolist()


def describe_no_separation(significance: float, minimum: float = MIN_SIGNIFICANCE) -> str:
    """Return the message for mixtures whose scores differ by only `significance` errors."""
    return (
        f"no significant separation: the mixtures' scores differ by {abs(significance):.1f}σ, "
        f"and a ROC curve needs {minimum:.2g}σ"
    )


def roc(
    scores: ArrayLike,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    events: ArrayLike | None = None,
) -> RocCurve:
    """Return the ROC curve from labels. Jets with a masked entry in any array are left out.

    Args:
        scores: One per jet; higher is more quark-like.
        labels: 1 for quark, 0 for gluon, and -1 for a jet to leave out.
        weights: One per jet.
        events: One number per jet. Jets with equal numbers count as correlated.
    """
    truth = convert_to_masked(labels, "labels")
    if invalid := set(np.unique(truth.compressed()).tolist()) - {1, 0, -1}:
        raise WeakjetsError(f"labels must be 1, 0 or -1, not {sorted(invalid)[:5]}")
    class_masks = [(truth == label).filled(False) for label in (1, 0)]
    quark_count, gluon_count = (int(mask.sum()) for mask in class_masks)
    if not (quark_count and gluon_count):
        raise WeakjetsError(
            f"a curve needs quark and gluon jets, but there are {quark_count} and {gluon_count}"
        )

    def split_by_class(values: ArrayLike, parameter: str) -> list[Array]:
        array = convert_to_masked(values, parameter)
        if array.shape != truth.shape:
            raise WeakjetsError(f"{parameter} have shape {array.shape}, but labels {truth.shape}")
        return [array[mask] for mask in class_masks]

    arrays = MixtureArrays.parse(
        split_by_class(scores, "scores"),
        None if weights is None else split_by_class(weights, "weights"),
        None if events is None else split_by_class(events, "events"),
        names=["the quark class", "the gluon class"],
    )
    return RocCurve(arrays.values, Unmixing.from_arrays(arrays, [1, 0]))


def roc_from_mixtures(
    scores: PerMixture,
    fractions: Sequence[float],
    *,
    weights: PerMixture | None = None,
    events: PerMixture | None = None,
    fraction_errors: ArrayLike | None = None,
    fraction_correlation: float = 0.0,
) -> RocCurve:
    """Return the ROC curve from unlabelled mixtures, which training must not have seen.

    Jets with a masked entry in any array are left out, which enters the errors.

    Args:
        scores: One array per mixture.
        fractions: The quark fraction of each mixture.
        weights: One array per mixture.
        events: One array per mixture. Jets with equal numbers count as correlated.
        fraction_errors: The fractions' standard deviations: one, or one per mixture.
        fraction_correlation: The correlation between the fraction errors of any two mixtures.

    Raises:
        NoSeparation: If the mixtures' scores differ by less than 3σ.
        WeakjetsError: If the curve is impossible, so that `fractions` cannot be right.
    """
    arrays = MixtureArrays.parse(scores, weights, events)
    unmixing = Unmixing.from_arrays(arrays, fractions, fraction_errors, fraction_correlation)
    curve = RocCurve(arrays.values, unmixing)
    if not curve.separates:
        raise NoSeparation(describe_no_separation(curve.significance))
    positivity, allowed = check_positivity({"the score": (arrays.values, unmixing)})
    for test in (positivity, check_auc_range(curve.auc, curve.auc_error, allowed)):
        if test.status == "failed":
            raise WeakjetsError(test.message)
    return curve
