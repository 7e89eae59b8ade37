"""All closure tests of one set of mixtures."""

from collections.abc import Mapping
from dataclasses import dataclass

from weakjets.evaluation.closure.components import check_two_components
from weakjets.evaluation.closure.control import ControlJets
from weakjets.evaluation.closure.particles import ParticleChecks
from weakjets.evaluation.closure.positivity import check_positivity
from weakjets.evaluation.closure.regression import compute_percentiles
from weakjets.evaluation.closure.results import AllowedFractions, ClosureTest, TwoComponentFit
from weakjets.evaluation.closure.splits import check_split
from weakjets.evaluation.columns import DIRECTION_COLUMNS, PILEUP_COLUMNS
from weakjets.evaluation.measurement import Measurement
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.kinematics import Array


@dataclass(frozen=True)
class ClosureResults:
    """What the closure tests found.

    Attributes:
        tests: The outcomes, with the tests that name a specific cause first.
        allowed_fractions: The range that positivity allows.
        two_component_fit: For three or more mixtures, their common fit.
        multiplicity_sensitivity: With constituents, the AUC's change for 1% more in one mixture.
    """

    tests: list[ClosureTest]
    allowed_fractions: AllowedFractions | None = None
    two_component_fit: TwoComponentFit | None = None
    multiplicity_sensitivity: float | None = None


def run_closure_tests(
    scores: Array,
    unmixing: Unmixing,
    context: Mapping[str, Array],
    control: ControlJets,
    stated_auc: Measurement | None,
) -> ClosureResults:
    """Run every closure test that the jets allow.

    Args:
        scores: The scores of the unseen jets.
        unmixing: Their unmixing.
        context: Their columns from `collect_context_columns`.
        control: A subsample of the jets of all splits.
        stated_auc: The AUC for the stated fractions; None if there are none.
    """
    percentiles = compute_percentiles(scores, unmixing.weights)
    tests = [
        check_split(name, values, percentiles, unmixing, context.get("pt"))
        for name, values in context.items()
        if name in (*DIRECTION_COLUMNS, *PILEUP_COLUMNS)
    ]
    checks = ParticleChecks(control, percentiles) if control.particles else None
    if checks is None:
        tests.append(ClosureTest("soft_particles", "skipped", "the jets have no constituents"))
    else:
        tests += [checks.check_soft_particles(), checks.check_charged_fraction()]
    fit = None
    if unmixing.weights.shape[0] > 2:
        test, fit = check_two_components(scores, unmixing)
        tests.append(test)
    observables = {"the score": (scores, unmixing)}
    if (predicted := control.predict_scores(percentiles)) is not None:
        observables["the score's inputs"] = (predicted, control.unmixing)
    positivity, allowed = check_positivity(observables)
    tests.append(positivity)
    if checks is None:
        return ClosureResults(tests, allowed, fit)
    if stated_auc is not None:
        tests.append(checks.check_plausibility(stated_auc, positivity, allowed))
    return ClosureResults(tests, allowed, fit, checks.estimate_multiplicity_sensitivity())
