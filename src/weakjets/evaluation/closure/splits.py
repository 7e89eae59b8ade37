"""Closure tests that split each mixture in η or in pile-up.

Every real detector's response depends on both, which is harmless if the mixtures have the same
spectrum. A test therefore fails only if the parts do not fit two distributions, and that also
changes the result.
"""

import itertools

import numpy as np

from weakjets.evaluation.closure.components import fit_two_components
from weakjets.evaluation.closure.regression import WithinMixtureRegression
from weakjets.evaluation.closure.results import FAILURE_SIGNIFICANCE, ClosureTest
from weakjets.evaluation.columns import DIRECTION_COLUMNS
from weakjets.evaluation.profiles import bin_by_quantiles
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.kinematics import Array

SLICE_COUNT = 3
MAX_PT_STRATUM_COUNT = 4
MIN_MIXTURE_JETS_PER_STRATUM = 2500
# The part of the AUC that may follow the column, and the AUC's allowed variation between slices.
AUC_BIAS_TOLERANCE = 0.01
AUC_VARIATION_TOLERANCE = 0.1
MIN_EFFECT_SIGNIFICANCE = 2.0


def check_split(
    name: str, values: Array, percentiles: Array, unmixing: Unmixing, pt: Array | None
) -> ClosureTest:
    """Test the mixtures' slices in the column `name`.

    Args:
        name: A direction or pile-up column.
        values: That column, for the jets of all mixtures.
        percentiles: The jets' scores, from `compute_percentiles`.
        unmixing: The jets' mixtures, weights and fractions.
        pt: The jets' pT, if they have one.
    """
    # The quark fraction depends on the direction, but not on pile-up.
    is_direction = name in DIRECTION_COLUMNS
    label = f"|{name}|" if is_direction else name
    values = np.abs(values) if is_direction else values
    is_finite = np.isfinite(values)
    values = np.where(is_finite, values, np.median(values[is_finite]))
    slice_indices = bin_by_quantiles(values, SLICE_COUNT)[1]
    strata = _choose_pt_strata(unmixing, pt)
    misfit = fit_two_components(percentiles, unmixing, slice_indices, strata, is_direction)
    test_name = f"split_{name}"
    if not misfit.degrees_of_freedom:
        return ClosureTest(test_name, "skipped", f"too few unseen jets to split in {label}")
    significance = misfit.significance
    bias, error = _estimate_auc_bias(values, percentiles, unmixing)
    if significance < FAILURE_SIGNIFICANCE:
        message = (
            f"the slices in {label} fit two distributions within tolerance ({misfit.describe()})"
        )
        if is_direction and abs(bias) > AUC_BIAS_TOLERANCE:
            message += (
                f". {bias:.2f} of the AUC follows the mixtures' difference in {label}; no test can "
                "tell a response that mimics flavour from flavour"
            )
        return ClosureTest(test_name, "passed", message, significance)

    finding = f"the slices in {label} do not fit the same two distributions ({misfit.describe()})"
    effect_significance = (abs(bias) - AUC_BIAS_TOLERANCE) / max(error, 1e-9)
    if effect_significance > MIN_EFFECT_SIGNIFICANCE:
        message = (
            f"{finding}, and the mixtures differ in {label}, which shifts the AUC by about "
            f"{bias:+.2f}. The score follows {label}, and not only flavour; add {name} to "
            "reweight_columns, or select a range in which the detector's response is uniform"
        )
        return ClosureTest(test_name, "failed", message, significance)
    if _compute_variation_significance(slice_indices, percentiles, unmixing) > FAILURE_SIGNIFICANCE:
        message = (
            f"{finding}, and the mixtures' separation changes strongly with {label}. They may "
            f"differ in the detector's response in one range of {label}; evaluate each range alone"
        )
        return ClosureTest(test_name, "failed", message, significance)
    message = f"the score depends on {label}, but that shifts the AUC by {bias:+.3f} ± {error:.3f}"
    return ClosureTest(test_name, "passed", message, effect_significance)


def _choose_pt_strata(unmixing: Unmixing, pt: Array | None) -> Array:
    """Return each jet's range of pT. The slices' spectra differ, and the score depends on pT."""
    weights = unmixing.weights
    if pt is None or weights.shape[1] > 1:
        return weights.cell_indices % weights.shape[1]
    count = len(pt) // weights.shape[0] // MIN_MIXTURE_JETS_PER_STRATUM
    return bin_by_quantiles(pt, int(np.clip(count, 1, MAX_PT_STRATUM_COUNT)))[1]


def _estimate_auc_bias(
    values: Array, percentiles: Array, unmixing: Unmixing
) -> tuple[float, float]:
    """Return the part of the AUC that a difference in `values` explains, and its error."""
    clipped = values.clip(*np.quantile(values, [0.005, 0.995]))
    standardised = (clipped - clipped.mean()) / max(clipped.std(), 1e-12)
    columns = np.stack([standardised, standardised**2])
    regression = WithinMixtureRegression.fit(percentiles, columns, unmixing.weights)
    differences = columns @ (unmixing.quark - unmixing.gluon)
    return float(regression.slopes @ differences), regression.compute_error(differences)


def _compute_variation_significance(
    slice_indices: Array, percentiles: Array, unmixing: Unmixing
) -> float:
    """Return by how many errors two slices' AUCs differ by more than the tolerance."""
    separations = []
    for index in np.unique(slice_indices):
        mask = slice_indices == index
        if part := unmixing.select(mask):
            error = part.compute_statistical_error(percentiles[mask], -percentiles[mask])
            separations.append(((part.quark - part.gluon) @ percentiles[mask], error))
    significances = [
        (abs(first - second) - AUC_VARIATION_TOLERANCE) / max(np.hypot(error, other_error), 1e-9)
        for (first, error), (second, other_error) in itertools.combinations(separations, 2)
    ]
    return float(max(significances, default=0))
