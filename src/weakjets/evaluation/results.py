"""A tagger's performance, as stored data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.evaluation.closure.results import AllowedFractions, ClosureTest, TwoComponentFit
from weakjets.evaluation.curves import LISTED_EFFICIENCIES, RocSummary
from weakjets.evaluation.decorrelation import DecorrelationResult
from weakjets.evaluation.distributions import PureDistributions
from weakjets.evaluation.migration import migrate_format_1
from weakjets.evaluation.profiles import EfficiencyProfile, MixtureHistograms, ScoreProfile
from weakjets.evaluation.pt_dependence import PtBinPerformance, PtDependentCut
from weakjets.evaluation.stored_cuts import StoredCuts
from weakjets.evaluation.topics import EstimatedFractions
from weakjets.evaluation.working_points import EfficiencyTarget, PtWorkingPoints, WorkingPoint
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.results import Result


@dataclass(frozen=True)
class Sensitivity(Result):
    """How the label-free AUC depends on what no closure test can see.

    Attributes:
        fractions: For each mixture, the AUC's change if its quark fraction is 0.01 higher.
        min_auc: The AUC for fractions of 1 and 0, a lower bound for any fractions.
        multiplicity: The AUC's approximate change if one mixture has 1% more or fewer particles
            for a reason other than flavour; None without constituents.
    """

    fractions: list[float]
    min_auc: float
    multiplicity: float | None = None


@dataclass(frozen=True)
class Performance(Result):
    """What is known about a tagger from jets that its training did not see.

    If `verdict` is set, the result is withheld: `roc`, `pure_scores`, `sensitivity` and
    `decorrelation` are None, and `by_pt`, `stored_cuts` and `efficiency_profiles` are empty.

    Attributes:
        sample_names: The name of each mixture.
        jets: The number of jets in each mixture.
        effective_jets: (Σw)²/Σw² of each mixture.
        fractions: The stated quark fractions, as mixtures × pT bins; None if they are unknown.
        significance: By how many statistical errors the quark-rich mixtures score higher.
        verdict: Why the result is withheld; None if it is not.
        score_edges: The bin edges of `score_shares`.
        score_shares: Mixtures × bins: the distribution of each mixture's scores.
        profiles: The mixtures' mean scores against pT, η or rapidity, pile-up and mass.
        roc: The curve, with its working points.
        by_pt: The curves in bins of pT.
        has_stated_pt_bins: Whether the user chose those bins.
        stored_cuts: When a tagger is evaluated on other jets, the efficiencies of its own cuts.
        pure_scores: The unmixed score distributions.
        efficiency_profiles: The 50% working point's efficiencies against the columns of `profiles`.
        sensitivity: How the AUC depends on the fractions and on the particle multiplicity.
        closure_tests: The outcome of each closure test that was run.
        allowed_fractions: The quark fractions that the data allow.
        two_component_fit: For three or more mixtures, the fit of two distributions to all.
        operational: Whether `roc` uses `operational_fractions`, because none were stated. Such a
            curve looks better than a truth-level one, and must not be compared with one.
        operational_fractions: The fractions from the score's purest tails.
        uses_labels: Whether the mixtures are the two classes of a labelled sample.
        truth: The curve from the jets' labels, where they have them. No other field uses it.
        inputs: Each mixture's distributions of the inputs, or of summaries of the constituents.
        reweighted_columns: The columns in which the mixtures were equalised.
        cut_flows: For each mixture, the jets that remained after each step.
        decorrelation: For a decorrelated tagger, how flat its efficiencies are, and at what cost.
    """

    sample_names: list[str]
    jets: list[int]
    effective_jets: list[float]
    fractions: list[list[float]] | None
    significance: float
    verdict: str | None
    score_edges: list[float]
    score_shares: list[list[float]]
    profiles: dict[str, ScoreProfile]
    roc: RocSummary | None = None
    by_pt: list[PtBinPerformance] = field(default_factory=list)
    has_stated_pt_bins: bool = False
    stored_cuts: list[StoredCuts] = field(default_factory=list)
    pure_scores: PureDistributions | None = None
    efficiency_profiles: dict[str, EfficiencyProfile] = field(default_factory=dict)
    sensitivity: Sensitivity | None = None
    closure_tests: list[ClosureTest] = field(default_factory=list)
    allowed_fractions: AllowedFractions | None = None
    two_component_fit: TwoComponentFit | None = None
    operational: bool = False
    operational_fractions: EstimatedFractions | None = None
    uses_labels: bool = False
    truth: RocSummary | None = None
    inputs: dict[str, MixtureHistograms] = field(default_factory=dict)
    reweighted_columns: list[str] = field(default_factory=list)
    cut_flows: list[list[CutFlowStep]] = field(default_factory=list)
    decorrelation: DecorrelationResult | None = None

    @classmethod
    def from_stored(cls, data: Mapping[str, Any], format_version: int) -> Self:
        """Return the performance in a tagger file of `format_version`."""
        return cls.from_dict(migrate_format_1(data) if format_version == 1 else data)

    @property
    def method(self) -> str:
        """Where `roc` comes from, as a phrase for tables and legends."""
        if self.uses_labels:
            return "from labels"
        return "operational" if self.operational else "from mixtures alone"

    def get_working_point(
        self,
        quark_efficiency: float | None = None,
        pt: Any = None,
        *,
        gluon_efficiency: float | None = None,
        smooth: bool | None = None,
    ) -> WorkingPoint | PtWorkingPoints:
        """Return the cut for one of the two efficiencies.

        Args:
            quark_efficiency: For a quark-tagging cut, `score >= threshold`.
            pt: None for one cut on all jets; a pT in GeV; or an array of any shape, for which
                the result is `PtWorkingPoints`.
            gluon_efficiency: For a gluon-tagging cut, `score < threshold`.
            smooth: Whether the threshold is a smooth function of pT, or constant in each pT bin.
                By default it is smooth unless `pt_bins` were stated or the scores are tied.

        Raises:
            WeakjetsError: If the result is withheld, or a single `pt` has no working point.
        """
        target = EfficiencyTarget.parse(quark_efficiency, gluon_efficiency)
        if self.roc is None:
            raise WeakjetsError(f"there is no working point: {self.verdict}")
        if pt is None:
            return self.roc.find_working_point(target)
        cut = self._build_pt_dependent_cut(target, smooth)
        is_number = isinstance(pt, int | float | np.number)
        return cut.get_point(float(pt)) if is_number else cut.get_points(pt)

    def select_jets(
        self,
        scores: Any,
        quark_efficiency: float | None = None,
        pt: Any = None,
        *,
        gluon_efficiency: float | None = None,
        smooth: bool | None = None,
    ) -> Any:
        """Return which `scores` pass a working point; the rest is as in `get_working_point`.

        A score of NaN fails, and so does a jet whose `pt` has no working point.
        """
        point = self.get_working_point(
            quark_efficiency, pt, gluon_efficiency=gluon_efficiency, smooth=smooth
        )
        target = EfficiencyTarget(point.flavour, point.target_efficiency)
        # A Python float would be rounded to the precision of float32 scores.
        return target.select_jets(scores, point.threshold + np.float64(0))

    def describe_working_points(self) -> dict[str, Any]:
        """Return the listed working points as JSON data; empty if the result is withheld."""
        if self.roc is None:
            return {}
        smooth = []
        for efficiency in LISTED_EFFICIENCIES if self.by_pt else ():
            cut = PtDependentCut(self.by_pt, EfficiencyTarget("quark", efficiency), smooth=None)
            if cut.is_smooth:
                smooth.append({"target_efficiency": efficiency} | cut.describe_polynomial())
        return {
            "cut": "score >= threshold",
            "method": self.method,
            "global": [point.to_dict() for point in self.roc.working_points],
            "by_pt": [
                {"pt_min": pt_bin.pt_min, "pt_max": pt_bin.pt_max} | point.to_dict()
                for pt_bin in self.by_pt
                if pt_bin.roc is not None
                for point in pt_bin.roc.working_points
            ],
            "smooth_threshold": "sum(coefficients[k] * ln(pt / pt_reference) ** k)",
            "smooth": smooth,
        }

    def summarize(self) -> str:
        """Return the result in one line."""
        if self.roc is None:
            return str(self.verdict)
        name = "AUC from labels" if self.uses_labels else "AUC from the mixtures alone"
        summary = (
            f"{'operational AUC' if self.operational else name}: {self.roc.auc:.3f} ± "
            f"{self.roc.auc_error:.3f}, on {sum(self.jets):,} unseen jets"
        )
        if not self.stored_cuts:
            return summary
        points = self.stored_cuts[0].working_points
        point = min(points, key=lambda point: abs(point.target_efficiency - 0.5))
        return (
            f"{summary}; the stored {point.target_efficiency:.0%} cut keeps "
            f"{point.quark_efficiency:.3f} ± {point.quark_efficiency_error:.3f} of the quark jets "
            f"and {point.gluon_efficiency:.3f} ± {point.gluon_efficiency_error:.3f} of the "
            "gluon jets"
        )

    def _build_pt_dependent_cut(
        self, target: EfficiencyTarget, smooth: bool | None
    ) -> PtDependentCut:
        is_binned_by_default = smooth is None and self.has_stated_pt_bins
        return PtDependentCut(self.by_pt, target, False if is_binned_by_default else smooth)
