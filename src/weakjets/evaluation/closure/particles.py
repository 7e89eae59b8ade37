"""Closure tests of the constituents: do the mixtures differ in the way that flavours do?

A test fails only if the tagger's score also responds to the particles that are in excess.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from weakjets.evaluation.closure.control import ControlJets
from weakjets.evaluation.closure.particle_counts import (
    CHARGES,
    COUNT_NAMES,
    REGIONS,
    REGRESSOR_NAMES,
)
from weakjets.evaluation.closure.positivity import FRACTION_FAILURE_CAUSE
from weakjets.evaluation.closure.regression import WithinMixtureRegression
from weakjets.evaluation.closure.results import FAILURE_SIGNIFICANCE, AllowedFractions, ClosureTest
from weakjets.evaluation.measurement import Measurement
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.kinematics import Array

SOFT_REGIONS = ("soft_core", "soft_wide")
# For any jets: the soft particles' relative change is at most this multiple of the hard core's.
MAX_SOFT_EXPONENT = 4.0
# The tighter limits below apply if soft particles lie this much further from the axis than hard
# ones. That holds for parton showers and for pile-up, but not for toys with independent particles.
MIN_SHOWER_DISTANCE_RATIO = 1.4
# For gluon jets minus quark jets at REFERENCE_PT: soft particles per hard particle. These are
# particle-level values, and a detector's thresholds lower them.
SOFT_PER_HARD = {SOFT_REGIONS: 0.85, ("soft_wide",): 0.43}
SOFT_RATIO_MARGIN = 1.25
# The ratios fall as 1 / √pT above PLATEAU_PT, and are no higher below it.
REFERENCE_PT, PLATEAU_PT, MIN_JET_PT = 260.0, 200.0, 20.0
# The same difference's least number of wide soft particles per soft particle in the core.
MIN_WIDE_PER_CORE = 0.4
# Quark and gluon jets have nearly the same fraction of charged particles.
MAX_CHARGED_FRACTION_DIFFERENCE = 0.025
MIN_AUC_BIAS = 0.02
# The best published taggers reach 0.916 at 500 to 550 GeV, and less at a lower pT.
MAX_PLAUSIBLE_AUC, MAX_PLAUSIBILITY_PT = 0.92, 600.0
MIN_IMPLAUSIBLE_SIGNIFICANCE, MIN_SUPPORTING_SIGNIFICANCE = 1.0, 2.0


class ParticleChecks:
    """The tests that compare unmixed particle counts.

    Args:
        control: Jets with constituents.
        percentiles: The scores of all unseen jets, from `compute_percentiles`.
    """

    def __init__(self, control: ControlJets, percentiles: Array) -> None:
        self._particles, self._unmixing = control.particles, control.unmixing
        self._slopes = _fit_score_response(control, percentiles)
        soft_distance, hard_distance = (
            self._particles[f"{name}_distance_sum"].sum() / max(self._count(regions).sum(), 1)
            for name, regions in (("soft", SOFT_REGIONS), ("hard", ["hard"]))
        )
        self._is_shower_like = soft_distance > MIN_SHOWER_DISTANCE_RATIO * hard_distance

    def check_soft_particles(self) -> ClosureTest:
        """Test that the mixtures differ in soft particles no more than their hard cores explain."""
        pt = self._particles["pt_sum"]
        if np.median(pt) < MIN_JET_PT:
            message = f"the constituents' pT sums to less than {MIN_JET_PT:g} GeV"
            return ClosureTest("soft_particles", "skipped", message)
        hard_difference = self._measure_difference(self._count(["hard"]))[0]
        # Classes other than quarks and gluons may be in either order.
        sign = 1 if hard_difference >= 0 else -1
        findings = []
        # Without a shower, a wider jet has more wide soft particles, so only their total counts.
        for regions in SOFT_PER_HARD if self._is_shower_like else [SOFT_REGIONS]:
            soft = self._count(regions)
            low, expected, high = self._build_soft_limits(regions)
            excesses = [self._measure_difference(sign * x) for x in (soft - high, low - soft)]
            significance = max(value / error for value, error in excesses)
            findings.append((significance, self._estimate_soft_bias(regions, expected)))
        failures = [s for s, bias in findings if s > FAILURE_SIGNIFICANCE and bias > MIN_AUC_BIAS]
        significance = max(failures or [s for s, _ in findings])
        soft_difference = self._measure_difference(self._count(SOFT_REGIONS))[0]
        counts = (
            f"the unmixed gluon jets differ from the quark jets by {soft_difference:+.1f} soft and "
            f"{hard_difference:+.1f} hard particles"
        )
        if failures:
            message = (
                f"{counts}, which flavour does not explain ({significance:.1f}σ). The mixtures "
                "probably differ in pile-up, underlying event or thresholds; equalise pile-up with "
                "reweight_columns, or train without soft particles"
            )
            return ClosureTest("soft_particles", "failed", message, significance)
        return ClosureTest(
            "soft_particles", "passed", _explain_pass(counts, significance), significance
        )

    def check_charged_fraction(self) -> ClosureTest:
        """Test that the mixtures have the same fraction of charged particles."""
        charged, total = self._count(REGIONS, ["charged"]), self._count(REGIONS)
        if charged.sum() in (0, total.sum()):
            message = "the constituents are not both charged and neutral"
            return ClosureTest("charged_fraction", "skipped", message)
        difference, error = self._measure_difference(charged / np.maximum(total, 1))
        significance = (abs(difference) - MAX_CHARGED_FRACTION_DIFFERENCE) / error
        # A difference in soft particles alone is the subject of the other test.
        hard_fractions = self._count(["hard"], ["charged"]) / np.maximum(self._count(["hard"]), 1)
        hard_difference = np.sign(difference) * self._measure_difference(hard_fractions)[0]
        excess_fraction = difference * total.mean() ** 2 / (total - charged).mean() / charged.mean()
        names = [f"{region}_charged" for region in REGIONS]
        response = sum(self._slopes[name] * self._particles[name].mean() for name in names)
        finding = (
            f"the unmixed flavours' fractions of charged particles differ by {difference:+.3f} ± "
            f"{error:.3f}"
        )
        if (
            significance > FAILURE_SIGNIFICANCE
            and hard_difference > MAX_CHARGED_FRACTION_DIFFERENCE
            and abs(response * excess_fraction) > MIN_AUC_BIAS
        ):
            message = (
                f"{finding}, and flavour explains at most {MAX_CHARGED_FRACTION_DIFFERENCE:g}. The "
                "mixtures probably differ in tracking efficiency, for example through η, or in the "
                "selection of particles"
            )
            return ClosureTest("charged_fraction", "failed", message, significance)
        return ClosureTest(
            "charged_fraction", "passed", _explain_pass(finding, significance), significance
        )

    def check_plausibility(
        self, auc: Measurement, positivity: ClosureTest, allowed: AllowedFractions
    ) -> ClosureTest:
        """Test for an `auc` beyond any known tagger's, together with a hint from `positivity`."""
        if not self._is_shower_like or np.median(self._particles["pt_sum"]) > MAX_PLAUSIBILITY_PT:
            message = "no best AUC is known for such jets"
            return ClosureTest("plausibility", "skipped", message)
        significance = (auc.value - MAX_PLAUSIBLE_AUC) / max(auc.error, 1e-9)
        negativity = positivity.significance or 0
        if significance < MIN_IMPLAUSIBLE_SIGNIFICANCE or negativity < MIN_SUPPORTING_SIGNIFICANCE:
            message = "the unmixed separation is plausible for quark and gluon jets"
            return ClosureTest("plausibility", "passed", message, significance)
        message = (
            "the unmixed separation exceeds that of the best published quark/gluon taggers, and a "
            f"distribution is negative by {negativity:.1f}σ. {FRACTION_FAILURE_CAUSE}. "
            f"{allowed.describe()}"
        )
        return ClosureTest("plausibility", "failed", message, significance)

    def estimate_multiplicity_sensitivity(self) -> float:
        """Return the AUC's change if the most influential mixture has 1% more particles."""
        response = sum(slope * self._particles[name].mean() for name, slope in self._slopes.items())
        quark, gluon = self._unmixing.coefficients.sum(axis=2)
        return float(0.01 * abs(response) * np.abs(quark - gluon).max())

    def _count(self, regions: Sequence[str], charges: Sequence[str] = CHARGES) -> Array:
        names = [f"{region}_{charge}" for region in regions for charge in charges]
        return np.sum([self._particles[name] for name in names], axis=0)

    def _measure_difference(self, values: Array) -> tuple[float, float]:
        return _measure_flavour_difference(values, self._unmixing)

    def _build_soft_limits(self, regions: tuple[str, ...]) -> tuple[Array, Array, Array]:
        """Return per-jet values whose flavour differences bound that of the count in `regions`.

        They are the lower limit, the expectation and the upper limit.
        """
        hard, core, wide = (self._count([region]) for region in REGIONS)
        if self._is_shower_like:
            scale = np.sqrt(REFERENCE_PT / np.maximum(self._particles["pt_sum"], PLATEAU_PT))
            expected = SOFT_PER_HARD[regions] * scale * hard
            # Narrow jets and pile-up removal leave fewer wide particles to differ in.
            low = MIN_WIDE_PER_CORE * min(1, wide.sum() / max(core.sum(), 1)) * core
            return low, expected, SOFT_RATIO_MARGIN * expected
        # 1 / ptd² is the effective number of hard particles, which soft ones leave unchanged.
        multiplicity = -2 * np.log(self._particles["ptd"].clip(min=0.01))
        expected = self._count(regions).mean() * multiplicity
        return np.zeros_like(expected), expected, MAX_SOFT_EXPONENT * expected

    def _estimate_soft_bias(self, regions: Sequence[str], expected: Array) -> float:
        """Return by how much the soft particles beyond those `expected` change the AUC."""
        soft_mean = max(self._count(regions).mean(), 1e-12)
        bias = 0.0
        for name in (f"{region}_{charge}" for region in regions for charge in CHARGES):
            counts = self._particles[name]
            excess = counts - expected * counts.mean() / soft_mean
            bias += self._slopes[name] * self._measure_difference(excess)[0]
        return abs(bias)


def _explain_pass(finding: str, significance: float) -> str:
    if significance > FAILURE_SIGNIFICANCE:
        return f"{finding}; flavour does not explain that, but the score hardly responds to it"
    return f"{finding}, as flavour allows"


def _measure_flavour_difference(values: Array, unmixing: Unmixing) -> tuple[float, float]:
    """Return the mean of `values` for gluon jets minus that for quark jets, and its error."""
    error = unmixing.compute_statistical_error(-values, values)
    return float((unmixing.gluon - unmixing.quark) @ values), max(error, 1e-9)


def _fit_score_response(control: ControlJets, percentiles: Array) -> Mapping[str, float]:
    """Return the change of the score's percentile for one more particle of each kind."""
    count = control.unseen_count
    columns = np.array([control.particles[name][:count] for name in REGRESSOR_NAMES])
    weights = control.unmixing.weights
    unseen_weights = weights.select(np.arange(len(weights.raw)) < count)
    regression = WithinMixtureRegression.fit(
        percentiles[control.unseen_mask], columns, unseen_weights
    )
    return dict(zip(COUNT_NAMES, regression.slopes.tolist(), strict=False))
