"""What a decorrelation achieves and costs: efficiencies by quartile, and the loss of rejection."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weakjets.config.expressions import FUNCTIONS
from weakjets.config.fit import DecorrelationTarget
from weakjets.evaluation.closure.positivity import check_positivity
from weakjets.evaluation.closure.results import FAILURE_SIGNIFICANCE
from weakjets.evaluation.columns import DIRECTION_COLUMNS, PILEUP_COLUMNS
from weakjets.evaluation.curves import RocCurve, RocSummary
from weakjets.evaluation.measurement import Measurement
from weakjets.evaluation.profiles import (
    MAX_PROFILE_BIN_COUNT,
    PURE_QUARK_FRACTIONS,
    Estimates,
    bin_by_quantiles,
    has_common_spectrum,
    unmix_efficiencies,
)
from weakjets.evaluation.unmixing import Unmixing
from weakjets.evaluation.working_points import Rejection
from weakjets.jets.kinematics import Array
from weakjets.results import Result

REPORTED_EFFICIENCIES = (0.5, 0.8)
FLATNESS_TOLERANCE = 0.03
# A mixture's selection shapes its spectra in these columns, whatever the jets' flavour.
_SELECTION_COLUMNS = {"pt", *DIRECTION_COLUMNS, *PILEUP_COLUMNS}


@dataclass(frozen=True)
class QuartileEfficiencies(Result):
    """The efficiencies of one cut in the quartiles of one column.

    Attributes:
        by_class: For `quark`, `gluon` and a mixed target: quartiles × (value, error), with None
            in a quartile that has too few of those jets.
        max_deviation: The largest distance of a quartile from the overall efficiency, for the
            target jets; None if no quartile has enough of them.
        is_flat: Whether no quartile deviates by over 0.03 plus 3.5 errors.
    """

    by_class: dict[str, Estimates]
    max_deviation: float | None
    is_flat: bool


@dataclass(frozen=True)
class DecorrelatedPoint(Result):
    """The cuts of one quark efficiency, on the network's score and on the decorrelated score.

    Attributes:
        quark_efficiency: The overall efficiency of both cuts.
        before: For each column, the efficiencies of the cut on the network's score.
        after: The same for the decorrelated score.
        rejection_before: The gluon rejection of the network's score.
        rejection_after: That of the decorrelated score.
        gluon_efficiency_change: After minus before, with the errors of that difference.
    """

    quark_efficiency: float
    before: dict[str, QuartileEfficiencies]
    after: dict[str, QuartileEfficiencies]
    rejection_before: Rejection
    rejection_after: Rejection
    gluon_efficiency_change: Measurement


@dataclass(frozen=True)
class DecorrelationResult(Result):
    """A decorrelated score, compared with its network's score on the same unseen jets.

    Attributes:
        target: The jets whose efficiency should be flat: `quark`, `gluon` or, as in `37% quark`,
            a mixture of both.
        edges: For each column, the edges of the target jets' quartiles. Tied values merge some.
        points: The working points with quark efficiencies of 50% and 80%.
        roc_before: The curve of the network's score.
        auc_change: After minus before, with the errors of that difference.
        warnings: Each column in which a cut is not flat, or in which the unmixing is biased.
        is_cross_validated: Whether these jets also fitted the maps of the other folds. Their
            fluctuations then largely cancel, and the efficiencies look flatter than they are.
    """

    target: str
    edges: dict[str, list[float]]
    points: list[DecorrelatedPoint]
    roc_before: RocSummary
    auc_change: Measurement
    warnings: list[str]
    is_cross_validated: bool = False


@dataclass(frozen=True, eq=False)
class DecorrelationInputs:
    """What the decorrelation of some jets starts from.

    Attributes:
        target: The jets whose efficiency is made flat.
        scores: The network's score of each jet.
        columns: Each jet's values, by the name of the column.
    """

    target: DecorrelationTarget
    scores: Array
    columns: Mapping[str, Array]

    @property
    def quark_fraction(self) -> float:
        """The quark fraction of the target jets."""
        return PURE_QUARK_FRACTIONS[self.target] if isinstance(self.target, str) else self.target

    @property
    def target_name(self) -> str:
        """The target jets, as an adjective for tables and messages."""
        return self.target if isinstance(self.target, str) else f"{100 * self.target:.3g}% quark"

    def take(self, rows: Array) -> Self:
        """Return the jets at the indices `rows`."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, scores=self.scores[rows], columns=columns)

    def compute_target_weights(self, unmixing: Unmixing) -> Array:
        """Return signed per-jet weights that sum to 1, and give the target jets' distributions."""
        return self.quark_fraction * unmixing.quark + (1 - self.quark_fraction) * unmixing.gluon

    def describe_unmixing_biases(self, unmixing: Unmixing) -> list[str]:
        """Return a message for each column in which the mixtures differ by more than flavour."""
        if unmixing.is_pure:
            return []
        return [
            f"the mixtures differ in {name} by more than their flavours explain, so the unmixed "
            f"efficiency is biased as a function of {name}; add it to reweight_columns, or check "
            "the fractions"
            for name, values in self.columns.items()
            if _differs_beyond_flavour(name, values, unmixing)
        ]


def measure_decorrelation(
    inputs: DecorrelationInputs, scores: Array, unmixing: Unmixing
) -> DecorrelationResult:
    """Compare the decorrelated `scores` with those in `inputs`, on the jets of `unmixing`."""
    weights = inputs.compute_target_weights(unmixing)
    binnings = {name: bin_by_quantiles(x, 4, weights) for name, x in inputs.columns.items()}
    classes = PURE_QUARK_FRACTIONS | {inputs.target_name: inputs.quark_fraction}

    def profile_cut(passes: Array) -> dict[str, QuartileEfficiencies]:
        return {
            name: _judge_flatness(
                unmix_efficiencies(passes, bin_indices, edges, unmixing, classes),
                inputs.target_name,
                float(weights @ passes),
            )
            for name, (edges, bin_indices) in binnings.items()
        }

    before, after = (_ScoreCuts(values, unmixing) for values in (inputs.scores, scores))
    points = [
        DecorrelatedPoint(
            quark_efficiency=efficiency,
            before=profile_cut(before.select_jets(efficiency)),
            after=profile_cut(after.select_jets(efficiency)),
            rejection_before=before.summary.get_rejection(efficiency),
            rejection_after=after.summary.get_rejection(efficiency),
            gluon_efficiency_change=_measure_change(
                before.linearise_gluon_efficiency(efficiency),
                after.linearise_gluon_efficiency(efficiency),
                unmixing,
            ),
        )
        for efficiency in REPORTED_EFFICIENCIES
    ]
    failures = [
        f"the {inputs.target_name} efficiency of the {point.quark_efficiency:.0%} working point "
        f"is not flat in {name}: a quartile deviates by {profile.max_deviation:.3f}"
        for point in points
        for name, profile in point.after.items()
        if not profile.is_flat
    ]
    return DecorrelationResult(
        target=inputs.target_name,
        edges={name: edges.tolist() for name, (edges, _) in binnings.items()},
        points=points,
        roc_before=before.summary,
        auc_change=_measure_change(before.linearise_auc(), after.linearise_auc(), unmixing),
        warnings=inputs.describe_unmixing_biases(unmixing) + failures,
    )


class _ScoreCuts:
    """The cuts on one score. A linearised quantity is its value and its gradients in weights."""

    def __init__(self, scores: Array, unmixing: Unmixing) -> None:
        self._scores, self._curve = scores, RocCurve(scores, unmixing)
        self.summary = self._curve.summarize()

    def select_jets(self, quark_efficiency: float) -> Array:
        return self._scores >= self._curve.working_point(quark_efficiency).threshold

    def linearise_auc(self) -> tuple[float, Array]:
        return self._curve.auc, np.stack(self._curve.auc_gradients)

    def linearise_gluon_efficiency(self, quark_efficiency: float) -> tuple[float, Array]:
        # At a fixed quark efficiency the cut is uncertain, and moves along the curve.
        window = quark_efficiency + np.array([-0.05, 0, 0.05])
        lower, value, upper = self._curve.interpolate_gluon_efficiency(window)
        slope = (upper - lower) / np.ptp(window)
        return float(value), np.outer([-slope, 1], self.select_jets(quark_efficiency))


def _measure_change(
    before: tuple[float, Array], after: tuple[float, Array], unmixing: Unmixing
) -> Measurement:
    return Measurement(after[0] - before[0], unmixing.compute_errors(*(after[1] - before[1])))


def _judge_flatness(
    by_class: dict[str, Estimates], target: str, overall_efficiency: float
) -> QuartileEfficiencies:
    values, errors = np.array(by_class[target], float).T
    is_measured = np.isfinite(values)
    if not is_measured.any():
        return QuartileEfficiencies(by_class, None, True)
    deviations, errors = np.abs(values[is_measured] - overall_efficiency), errors[is_measured]
    # An efficiency that fluctuates towards 0 or 1 understates its own error.
    limits = FLATNESS_TOLERANCE + FAILURE_SIGNIFICANCE * errors.clip(min=np.median(errors))
    is_flat = bool((deviations <= limits).all())
    return QuartileEfficiencies(by_class, float(deviations.max()), is_flat)


def _differs_beyond_flavour(name: str, values: Array, unmixing: Unmixing) -> bool:
    if set(re.findall(r"\b[A-Za-z_]\w*", name)).difference(FUNCTIONS) <= _SELECTION_COLUMNS:
        _, bin_indices = bin_by_quantiles(values, MAX_PROFILE_BIN_COUNT)
        return not has_common_spectrum(bin_indices, unmixing.weights)
    return check_positivity({name: (values, unmixing)})[0].status == "failed"
