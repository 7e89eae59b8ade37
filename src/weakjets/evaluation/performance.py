"""The assessment of a tagger on jets that its training did not see."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weakjets.errors import NoSeparation, WeakjetsError
from weakjets.evaluation.closure.control import ControlJets
from weakjets.evaluation.closure.positivity import check_auc_range, check_positivity
from weakjets.evaluation.closure.suite import ClosureResults, run_closure_tests
from weakjets.evaluation.curves import (
    MIN_SIGNIFICANCE,
    RocCurve,
    RocSummary,
    describe_no_separation,
    roc,
)
from weakjets.evaluation.decorrelation import DecorrelationInputs, measure_decorrelation
from weakjets.evaluation.distributions import (
    PureDistributions,
    count_entries,
    describe_distributions,
)
from weakjets.evaluation.measurement import Measurement
from weakjets.evaluation.profiles import (
    collect_context_columns,
    histogram_mixtures,
    profile_efficiency,
    profile_score,
)
from weakjets.evaluation.pt_dependence import (
    PtBinPerformance,
    choose_pt_edges,
    find_bin_indices,
    get_edges,
)
from weakjets.evaluation.results import Performance, Sensitivity
from weakjets.evaluation.stored_cuts import (
    StoredCuts,
    measure_global_cuts,
    measure_pt_dependent_cuts,
)
from weakjets.evaluation.topics import solve_topics
from weakjets.evaluation.unmixing import Unmixing
from weakjets.evaluation.working_points import EfficiencyTarget
from weakjets.jets.kinematics import Array
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.sample import Sample

__all__ = ["Performance", "assess_labelled_performance", "assess_performance"]

SCORE_BIN_COUNT = 30


def assess_performance(
    mixtures: MixtureSet,
    scores: Sequence[Array],
    *,
    control: Sequence[MixtureSet] = (),
    stored: Performance | None = None,
    closure_tests: bool = True,
    input_columns: Sequence[str] = (),
    is_cross_validated: bool = False,
    decorrelation: DecorrelationInputs | None = None,
) -> Performance:
    """Return a tagger's performance. Labels enter only its field `truth`.

    Args:
        mixtures: Prepared jets that the training did not see.
        scores: The scores of each mixture's jets.
        control: The training and validation jets, prepared alike, for tests that need no score.
        stored: The tagger's own performance, if `mixtures` are other jets.
        closure_tests: Whether to run the closure tests. An AUC outside [0.5, 1] is withheld anyway.
        input_columns: The columns that the tagger reads.
        is_cross_validated: Whether each jet also trained the networks that score the other folds.
        decorrelation: If `scores` are decorrelated, what they were made from, for all mixtures.
    """
    assessment = _Assessment(mixtures, scores, control, stored, input_columns, decorrelation)
    if is_cross_validated:
        # Each pair of jets enters twice, which doubles the variance of a separation from noise.
        assessment.min_significance *= math.sqrt(2)
    performance = assessment.assess(closure_tests)
    if performance.decorrelation and is_cross_validated and stored is None:
        result = replace(performance.decorrelation, is_cross_validated=True)
        performance = replace(performance, decorrelation=result)
    return replace(performance, truth=_summarize_truth(mixtures, assessment.scores))


def assess_labelled_performance(
    sample: Sample,
    scores: Array,
    *,
    stored: Performance | None = None,
    input_columns: Sequence[str] = (),
    decorrelation: DecorrelationInputs | None = None,
) -> Performance:
    """Return a tagger's performance from the column `label` of one `sample`.

    Jets that are labelled neither 1 (quark) nor 0 (gluon) are left out. The other arguments are as
    in `assess_performance`.
    """
    labels = sample.get_column("label")
    masks = {"quark": labels == 1, "gluon": labels == 0}
    if not all(mask.any() for mask in masks.values()):
        raise WeakjetsError(
            f"{sample.name} has {masks['quark'].sum()} jets with label 1 (quark) and "
            f"{masks['gluon'].sum()} with label 0 (gluon); one sample needs both, or give two or "
            "more mixtures"
        )
    classes = tuple(
        replace(sample.select(mask, f"{flavour} label"), name=f"{sample.name}: {flavour} jets")
        for flavour, mask in masks.items()
    )
    mixtures = MixtureSet(classes, QuarkFractions.parse([1, 0], 2))
    class_scores = [np.asarray(scores)[mask] for mask in masks.values()]
    if decorrelation is not None:
        decorrelation = decorrelation.take(np.concatenate([*map(np.flatnonzero, masks.values())]))
    assessment = _Assessment(
        mixtures, class_scores, (), stored, input_columns, decorrelation, uses_labels=True
    )
    performance = assessment.assess(closure_tests=False)
    return replace(performance, truth=_summarize_truth(mixtures, assessment.scores))


class _Assessment:
    """The steps from scores to a `Performance`. Per-jet arrays hold all mixtures end to end."""

    def __init__(
        self,
        mixtures: MixtureSet,
        scores: Sequence[Array],
        control: Sequence[MixtureSet],
        stored: Performance | None,
        input_columns: Sequence[str],
        decorrelation: DecorrelationInputs | None,
        uses_labels: bool = False,
    ) -> None:
        self.scores = np.concatenate(scores).astype(np.float64)
        if invalid_count := int((~np.isfinite(self.scores)).sum()):
            raise WeakjetsError(f"{invalid_count} of {len(self.scores)} scores are NaN or infinite")
        self._mixtures, self._control, self._stored = mixtures, control, stored
        self._input_columns, self._uses_labels = input_columns, uses_labels
        self.min_significance = MIN_SIGNIFICANCE
        self._context = collect_context_columns(mixtures)
        self._decorrelation = decorrelation
        # Closure tests and operational fractions need the purest tails, which decorrelation loses.
        self._network_scores = decorrelation.scores if decorrelation else self.scores
        self._set_unmixing(Unmixing.from_mixtures(mixtures))

    def assess(self, closure_tests: bool) -> Performance:
        """Return the performance, which stops at the first reason to withhold it."""
        performance = self._describe_mixtures()
        if not (performance.verdict or self._uses_labels):
            performance = self._add_operational_fractions(performance)
        control = ControlJets.collect(
            self._mixtures, self._control, self._input_columns, self._unmixing
        )
        performance = replace(performance, inputs=control.histogram_inputs())
        if performance.verdict:
            return performance
        if self._uses_labels:
            return self._add_curves(performance, closure_tests)
        closure = ClosureResults([])
        if closure_tests:
            auc = Measurement(self._network_curve.auc, self._network_curve.auc_errors)
            stated_auc = None if performance.operational else auc
            closure = run_closure_tests(
                self._network_scores, self._unmixing, self._context, control, stated_auc
            )
        performance = self._add_closure_results(performance, closure)
        if performance.verdict:
            return performance
        performance = replace(performance, sensitivity=self._compute_sensitivity(closure))
        return self._add_curves(performance, closure_tests)

    def _set_unmixing(self, unmixing: Unmixing) -> None:
        self._unmixing = unmixing
        self._curve = self._network_curve = RocCurve(self.scores, unmixing)
        if self._decorrelation:
            self._network_curve = RocCurve(self._network_scores, unmixing)

    def _describe_mixtures(self) -> Performance:
        """Return the fields that need no unmixing, with a verdict on the separation."""
        samples, fractions = self._mixtures.samples, self._mixtures.fractions
        names, weights = [sample.name for sample in samples], self._unmixing.weights
        edges = np.histogram_bin_edges(self.scores, SCORE_BIN_COUNT)
        return Performance(
            sample_names=names,
            jets=self._mixtures.jet_counts,
            effective_jets=[sample.effective_size for sample in samples],
            fractions=fractions.values.tolist() if fractions.is_known else None,
            significance=self._curve.significance,
            verdict=weights.describe_insufficient_statistics(names)
            or _describe_bad_separation(self._curve.significance, self.min_significance),
            score_edges=edges.tolist(),
            score_shares=histogram_mixtures(self.scores, weights, edges).fractions,
            profiles={
                name: profile_score(values, self.scores, weights)
                for name, values in self._context.items()
            },
            uses_labels=self._uses_labels,
            reweighted_columns=list(self._mixtures.reweighted_columns),
            cut_flows=[list(sample.cut_flow) for sample in samples],
        )

    def _add_operational_fractions(self, performance: Performance) -> Performance:
        """Estimate the fractions and, if none were stated, unmix with the estimate from now on."""
        weights, stated = self._unmixing.weights, self._mixtures.fractions
        try:
            estimate = solve_topics(self._network_scores, weights)
        except NoSeparation as error:
            return performance if stated.is_known else replace(performance, verdict=str(error))
        if not stated.is_known:
            self._set_unmixing(Unmixing(weights, estimate.to_quark_fractions(stated)))
        return replace(performance, operational_fractions=estimate, operational=not stated.is_known)

    def _add_closure_results(
        self, performance: Performance, closure: ClosureResults
    ) -> Performance:
        curve = self._network_curve
        tests = [
            *closure.tests,
            check_auc_range(curve.auc, curve.auc_error, closure.allowed_fractions),
        ]
        failures = [test for test in tests if test.status == "failed"]
        verdict = None
        if failures:
            names = ", ".join(test.name for test in failures)
            verdict = f"closure test failed ({names}): {failures[0].message}"
        return replace(
            performance,
            verdict=verdict,
            closure_tests=tests,
            allowed_fractions=closure.allowed_fractions,
            two_component_fit=closure.two_component_fit,
        )

    def _add_curves(self, performance: Performance, closure_tests: bool) -> Performance:
        summary = self._curve.summarize()
        edges = np.array(performance.score_edges)
        sums = self._unmixing.unmix_entries(count_entries(self.scores, edges))
        by_pt = self._assess_pt_bins(self._choose_pt_edges(), closure_tests)
        # On other jets, the profiles are those of the cut that the tagger's users apply.
        own = summary if self._stored is None or self._stored.roc is None else self._stored.roc
        threshold = own.find_working_point(EfficiencyTarget("quark", 0.5)).threshold
        point = replace(
            summary.find_working_point(EfficiencyTarget("quark", 0.5)), threshold=threshold
        )
        if self._decorrelation:
            result = measure_decorrelation(self._decorrelation, self.scores, self._unmixing)
            performance = replace(performance, decorrelation=result)
        return replace(
            performance,
            roc=summary,
            by_pt=by_pt,
            has_stated_pt_bins=self._mixtures.fractions.pt_bins is not None,
            stored_cuts=self._measure_stored_cuts(by_pt, closure_tests),
            pure_scores=PureDistributions(
                **describe_distributions(sums, edges) | {"covariances": {}}
            ),
            efficiency_profiles={
                name: profile_efficiency(name, values, self.scores, self._unmixing, point)
                for name, values in self._context.items()
            },
        )

    def _compute_sensitivity(self, closure: ClosureResults) -> Sensitivity:
        gradients = self._unmixing.compute_fraction_gradients(*self._curve.auc_gradients)
        return Sensitivity(
            fractions=(0.01 * gradients.sum(axis=1)).tolist(),
            min_auc=0.5 + (self._curve.auc - 0.5) * float(np.ptp(self._unmixing.mean_fractions)),
            multiplicity=closure.multiplicity_sensitivity,
        )

    def _choose_pt_edges(self) -> Array | None:
        """Return the stated edges, else the tagger's own, else some that suit the statistics."""
        if not self._mixtures.has_column("pt"):
            return None
        if self._mixtures.fractions.pt_bins is not None:
            return self._mixtures.fractions.pt_bins
        pt = np.concatenate(self._mixtures.get_column("pt"))
        if self._stored is not None and self._stored.by_pt:
            edges = get_edges(self._stored.by_pt)
            if (find_bin_indices(edges, pt) >= 0).mean() > 0.5:
                return edges
        columns = [pt]
        for mixtures in self._control:
            columns += mixtures.get_column("pt") if mixtures.has_column("pt") else []
        low = min(values.min(initial=np.inf) for values in columns)
        high = max(values.max(initial=0) for values in columns)
        return choose_pt_edges(pt, (low, high), self._curve.significance)

    def _assess_pt_bins(self, edges: Array | None, closure_tests: bool) -> list[PtBinPerformance]:
        if edges is None:
            return []
        pt = np.concatenate(self._mixtures.get_column("pt"))
        bin_indices, bins = find_bin_indices(edges, pt), []
        for index, (low, high) in enumerate(itertools.pairwise(edges.tolist())):
            mask = bin_indices == index
            part = self._unmixing.select(mask)
            if part is None:
                centre = (low + high) / 2
                bins.append(
                    PtBinPerformance(low, high, centre, None, "a mixture has no jets there")
                )
                continue
            logarithms = np.log(pt[mask].clip(min=1e-9))
            pt_mean = float(np.exp(np.average(logarithms, weights=np.abs(part.weights.raw))))
            curve = RocCurve(self.scores[mask], part)
            verdict = self._find_bin_verdict(curve, self.scores[mask], part, closure_tests)
            summary = None if verdict else curve.summarize()
            bins.append(PtBinPerformance(low, high, pt_mean, summary, verdict))
        return bins

    def _find_bin_verdict(
        self, curve: RocCurve, scores: Array, part: Unmixing, closure_tests: bool
    ) -> str | None:
        names = [sample.name for sample in self._mixtures.samples]
        verdict = part.weights.describe_insufficient_statistics(names)
        if verdict := verdict or _describe_bad_separation(
            curve.significance, self.min_significance
        ):
            return verdict
        tests = [check_auc_range(curve.auc, curve.auc_error, None)]
        if closure_tests:
            tests.append(check_positivity({"the score": (scores, part)})[0])
        return next((test.message for test in tests if test.status == "failed"), None)

    def _measure_stored_cuts(
        self, by_pt: list[PtBinPerformance], closure_tests: bool
    ) -> list[StoredCuts]:
        stored = self._stored
        if stored is None or stored.roc is None:
            return []
        cuts = [measure_global_cuts(stored.roc, self.scores, self._unmixing)]
        if not (stored.by_pt and by_pt):
            return cuts
        if not np.array_equal(edges := get_edges(stored.by_pt), get_edges(by_pt)):
            by_pt = self._assess_pt_bins(edges, closure_tests)
        pt = np.concatenate(self._mixtures.get_column("pt"))
        return cuts + measure_pt_dependent_cuts(
            stored.by_pt, by_pt, self.scores, pt, self._unmixing
        )


def _describe_bad_separation(significance: float, minimum: float) -> str | None:
    if significance >= minimum:
        return None
    if significance > -minimum:
        return describe_no_separation(significance, minimum)
    return (
        f"the score is inverted: the mixtures that are stated to be richer in quark jets score "
        f"lower, by {-significance:.1f}σ. The order of the samples or fractions is swapped, "
        "either here or in the training"
    )


def _summarize_truth(mixtures: MixtureSet, scores: Array) -> RocSummary | None:
    """Return the curve from the jets' labels, if they have enough of both classes."""
    if not mixtures.has_column("label"):
        return None
    labels = np.nan_to_num(np.concatenate(mixtures.get_column("label")), nan=-1)
    weights = np.concatenate([s.weights / s.weights.mean() for s in mixtures.samples])
    events = np.concatenate([sample.event_ids for sample in mixtures.samples])
    try:
        return roc(scores, labels, weights, events=events).summarize()
    except WeakjetsError:
        return None
