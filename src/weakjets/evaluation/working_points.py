"""Working points: cuts on the score, with the efficiencies of exactly those cuts."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from weakjets.errors import WeakjetsError
from weakjets.evaluation.unmixing import FLAVOURS, Unmixing, combine_errors
from weakjets.jets.kinematics import Array
from weakjets.results import Result

Flavour = Literal["quark", "gluon"]
ONE_SIDED_95 = 1.645
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True)
class EfficiencyTarget:
    """A requested efficiency.

    Attributes:
        flavour: The jets to select.
        efficiency: The fraction of them to select.
    """

    flavour: Flavour
    efficiency: float

    @classmethod
    def parse(cls, quark_efficiency: float | None, gluon_efficiency: float | None = None) -> Self:
        """Validate the user's values, of which exactly one must be given."""
        if (quark_efficiency is None) == (gluon_efficiency is None):
            raise WeakjetsError(
                f"quark_efficiency = {quark_efficiency} and gluon_efficiency = "
                f"{gluon_efficiency}: give exactly one"
            )
        flavour: Flavour = "quark" if gluon_efficiency is None else "gluon"
        value = quark_efficiency if gluon_efficiency is None else gluon_efficiency
        if not isinstance(value, int | float | np.number) or not 0 < value <= 1:
            raise WeakjetsError(f"{flavour}_efficiency = {value!r} must be a number in (0, 1]")
        return cls(flavour, float(value))

    @property
    def flavour_index(self) -> int:
        """0 for quark jets, and 1 for gluon jets."""
        return FLAVOURS.index(self.flavour)

    @property
    def fraction_above(self) -> float:
        """The fraction of the flavour's jets that must have `score >= threshold`."""
        return self.efficiency if self.flavour == "quark" else 1 - self.efficiency

    def select_jets(self, scores: Any, threshold: Any) -> Any:
        """Return which `scores` pass the cut at `threshold`. NaN passes no cut."""
        return scores >= threshold if self.flavour == "quark" else scores < threshold

    def find_cut(self, fractions_above: Array) -> int:
        """Return the index of the tightest cut that reaches the efficiency."""
        index = int(find_crossing(fractions_above, self.fraction_above))
        overshoots = fractions_above[index] > self.fraction_above + _ROUNDING_TOLERANCE
        return index - 1 if self.flavour == "gluon" and overshoots else index


def find_crossing(efficiencies: Array, targets: ArrayLike) -> Array:
    """Return the index at which rising `efficiencies` reach each of `targets`.

    Unmixed efficiencies may cross a target several times; sorting selects the middle crossing.
    """
    indices = np.searchsorted(np.sort(efficiencies), np.asarray(targets) - _ROUNDING_TOLERANCE)
    return np.clip(indices, 1, len(efficiencies) - 1)


def locate_targets(efficiencies: Array, targets: ArrayLike) -> tuple[Array, Array]:
    """Return `find_crossing`, and each target's position in [0, 1] within the step to it."""
    after = find_crossing(efficiencies, targets)
    steps = efficiencies[after] - efficiencies[after - 1]
    distances = np.asarray(targets) - efficiencies[after - 1]
    return after, np.clip(distances / np.where(steps > 0, steps, np.inf), 0, 1)


def interpolate_between_cuts(values: ArrayLike, after: Array, positions: Array) -> Array:
    """Return per-cut `values` at the result of `locate_targets`."""
    array = np.asarray(values)
    return (1 - positions) * array[after - 1] + positions * array[after]


@dataclass(frozen=True)
class Rejection(Result):
    """1 / efficiency, or a limit where the efficiency is within 2σ of zero.

    Attributes:
        value: The rejection; None if there is only a limit.
        error: Its standard deviation.
        limit: The lower limit at 95% confidence; None if there is a value.
    """

    value: float | None
    error: float | None
    limit: float | None

    @classmethod
    def from_efficiency(cls, efficiency: float, error: float, jet_weight: float) -> Self:
        """Return the rejection. `jet_weight` is the efficiency that one jet contributes."""
        if efficiency > max(2 * error, 1e-12):
            return cls(1 / efficiency, error / efficiency**2, None)
        # Poisson's upper limit for a count of zero is three jets.
        upper = max(efficiency, 0) + max(ONE_SIDED_95 * error, 3 * jet_weight, 1e-12)
        return cls(None, None, 1 / min(upper, 1))


@dataclass(frozen=True)
class WorkingPoint(Result):
    """A cut on the score: `score >= threshold` for quark tagging, `score < threshold` for gluon.

    Attributes:
        quark_efficiency: The fraction of quark jets that pass this cut.
        threshold: The cut's value.
        quark_efficiency_error: The total standard deviation of `quark_efficiency`.
        gluon_efficiency: The fraction of gluon jets that pass this cut.
        gluon_efficiency_error: The total standard deviation of `gluon_efficiency`.
        rejection: 1 / the other flavour's efficiency; None if that is within 2σ of zero.
        rejection_error: The standard deviation of `rejection`.
        rejection_limit: If `rejection` is None, its lower limit at 95% confidence.
        flavour: The jets that the cut selects, `quark` or `gluon`.
        target_efficiency: The efficiency for which the threshold was chosen. Tied scores, and
            jets other than those that set the threshold, give a different one.
        quark_efficiency_errors: The errors by source: `statistics`, `fractions` and, if jets were
            left out, `excluded_jets`.
        gluon_efficiency_errors: The same for `gluon_efficiency`.
    """

    quark_efficiency: float
    threshold: float
    quark_efficiency_error: float
    gluon_efficiency: float
    gluon_efficiency_error: float
    rejection: float | None
    rejection_error: float | None
    rejection_limit: float | None
    flavour: Flavour
    target_efficiency: float
    quark_efficiency_errors: dict[str, float]
    gluon_efficiency_errors: dict[str, float]

    @classmethod
    def from_efficiencies(
        cls,
        target: EfficiencyTarget,
        threshold: float,
        efficiencies: Any,
        errors: list[dict[str, Any]],
        jet_weights: Any,
    ) -> Self:
        """Return the point from `efficiencies`, `errors` and `jet_weights`, each quarks first."""
        quark, gluon = values = [float(value) for value in efficiencies]
        totals = [float(combine_errors(by_source)) for by_source in errors]
        other = 1 - target.flavour_index
        rejection = Rejection.from_efficiency(
            values[other], totals[other], float(jet_weights[other])
        )
        return cls(
            quark_efficiency=quark,
            threshold=float(threshold),
            quark_efficiency_error=totals[0],
            gluon_efficiency=gluon,
            gluon_efficiency_error=totals[1],
            rejection=rejection.value,
            rejection_error=rejection.error,
            rejection_limit=rejection.limit,
            flavour=target.flavour,
            target_efficiency=target.efficiency,
            quark_efficiency_errors={source: float(e) for source, e in errors[0].items()},
            gluon_efficiency_errors={source: float(e) for source, e in errors[1].items()},
        )


def measure_working_point(
    unmixing: Unmixing, is_selected: Array, target: EfficiencyTarget, threshold: float
) -> WorkingPoint:
    """Return the efficiencies of the cut that selects the jets `is_selected`."""
    errors = [unmixing.compute_errors(is_selected, 0), unmixing.compute_errors(0, is_selected)]
    # One more jet, as in UnmixedSums.compute_errors.
    for by_source, jet_weight in zip(errors, unmixing.jet_weights, strict=True):
        by_source["statistics"] = np.hypot(by_source["statistics"], jet_weight)
    efficiencies = unmixing.quark @ is_selected, unmixing.gluon @ is_selected
    return WorkingPoint.from_efficiencies(
        target, threshold, efficiencies, errors, unmixing.jet_weights
    )


@dataclass(frozen=True)
class CutTable(Result):
    """Cuts `score >= threshold`, from the tightest to the loosest, for any working point.

    Attributes:
        thresholds: The cuts' values.
        score_ranks: For each cut, the number of distinct scores that pass it.
        efficiencies: Flavours × cuts, quarks first.
        errors: For each flavour and source, the standard deviation at each cut.
        jet_weights: For each flavour, the efficiency that one typical jet contributes.
    """

    thresholds: list[float]
    score_ranks: list[int]
    efficiencies: list[list[float]]
    errors: list[dict[str, list[float]]]
    jet_weights: list[float]

    def find_working_point(self, target: EfficiencyTarget) -> WorkingPoint:
        """Return the cut for `target`, interpolated only where scores lie between two cuts."""
        fractions_above = np.array(self.efficiencies[target.flavour_index])
        low, high = fractions_above.min(), fractions_above.max()
        if not low - 1e-6 <= target.fraction_above <= high + 1e-6:
            low, high = (low, high) if target.flavour == "quark" else (1 - high, 1 - low)
            raise WeakjetsError(
                f"{target.flavour}_efficiency = {target.efficiency} is outside the stored range, "
                f"{low:.3g} to {high:.3g}; evaluate the tagger again for the full range"
            )
        after, position = locate_targets(fractions_above, target.fraction_above)
        if self.score_ranks[after] - self.score_ranks[after - 1] == 1:
            return self.build_working_point(target, target.find_cut(fractions_above))
        return self.build_working_point(target, after, position)

    def build_working_point(
        self, target: EfficiencyTarget, row: Any, position: Any = 1.0
    ) -> WorkingPoint:
        """Return the cut in `row`, or the one at `position` in [0, 1] from the row before."""

        def interpolate(values: list[float]) -> Array:
            return interpolate_between_cuts(values, row, position)

        efficiencies = np.array([interpolate(values) for values in self.efficiencies])
        return WorkingPoint.from_efficiencies(
            target,
            float(interpolate(self.thresholds)),
            efficiencies if target.flavour == "quark" else 1 - efficiencies,
            [{source: interpolate(e) for source, e in errors.items()} for errors in self.errors],
            self.jet_weights,
        )


@dataclass(frozen=True, eq=False)
class PtWorkingPoints:
    """A working point at each of several pT values. Each array has the shape of `pt`.

    A pT outside the measured range gives NaN, which passes no cut.

    Attributes:
        flavour: `quark` for the cut `score >= threshold`, `gluon` for `score < threshold`.
        target_efficiency: The requested efficiency.
        threshold: The cut's value.
        quark_efficiency: The fraction of quark jets that pass.
        quark_efficiency_error: Its total standard deviation.
        gluon_efficiency: The fraction of gluon jets that pass.
        gluon_efficiency_error: Its total standard deviation.
        rejection: 1 / the other flavour's efficiency; NaN if that is within 2σ of zero.
        rejection_error: The standard deviation of `rejection`.
    """

    flavour: Flavour
    target_efficiency: float
    threshold: Any
    quark_efficiency: Any
    quark_efficiency_error: Any
    gluon_efficiency: Any
    gluon_efficiency_error: Any
    rejection: Any
    rejection_error: Any
