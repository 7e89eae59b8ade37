"""Closure tests of the fractions: no unmixed distribution is negative, and no AUC exceeds 1."""

from collections.abc import Mapping

import numpy as np

from weakjets.evaluation.closure.results import FAILURE_SIGNIFICANCE, AllowedFractions, ClosureTest
from weakjets.evaluation.unmixing import FLAVOURS, UnmixedSums, Unmixing, combine_errors
from weakjets.evaluation.weights import StratifiedWeights
from weakjets.jets.kinematics import Array

# An error of every fraction in this test only, so that a mistake of about 0.01 never fails it.
MIN_FRACTION_ERROR = 0.003
# Up to this multiple of a mixture's mean weight, its jets sample every interval well enough.
MAX_ORDINARY_WEIGHT = 10
_LOWER_QUANTILES = np.array([0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
_QUANTILES = np.r_[_LOWER_QUANTILES, 0.5, 1 - _LOWER_QUANTILES[::-1]]
FRACTION_FAILURE_CAUSE = (
    "The stated fractions lie too close together, or the mixtures differ in more than flavour"
)

Observables = Mapping[str, tuple[Array, Unmixing]]


def check_positivity(observables: Observables) -> tuple[ClosureTest, AllowedFractions]:
    """Test that both flavours have a non-negative probability in every interval of `observables`.

    Args:
        observables: For each name in messages, the per-jet values and their unmixing.
    """
    significance, location, ratio_limits = -np.inf, "", np.ones(2)
    for name, (values, unmixing) in observables.items():
        sums = _unmix_intervals(values, unmixing)
        significances = _compute_negative_significances(sums, unmixing)
        if significances.max() > significance:
            flavour_index, _ = np.unravel_index(significances.argmax(), significances.shape)
            significance = float(significances.max())
            location = f"the unmixed {FLAVOURS[flavour_index]} distribution of {name}"
        ratio_limits = np.minimum(ratio_limits, _compute_ratio_limits(sums, unmixing))
    allowed = _describe_allowed_fractions(unmixing.mean_fractions, ratio_limits)
    if significance < FAILURE_SIGNIFICANCE:
        message = "no unmixed distribution is significantly negative"
        return ClosureTest("positivity", "passed", message, significance), allowed
    finding = f"{location} is negative by {significance:.1f}σ"
    message = f"{finding}. {FRACTION_FAILURE_CAUSE}. {allowed.describe()}"
    return ClosureTest("positivity", "failed", message, significance), allowed


def check_auc_range(auc: float, error: float, allowed: AllowedFractions | None) -> ClosureTest:
    """Test that the unmixed `auc` lies in [0, 1]. The message does not state it."""
    excess = abs(auc - 0.5) - 0.5
    significance = excess / max(error, 1e-9)
    if excess <= 1e-9:
        return ClosureTest("auc_range", "passed", "the unmixed AUC is possible", significance)
    message = f"the unmixed AUC lies {significance:.1f}σ outside [0, 1]. {FRACTION_FAILURE_CAUSE}"
    if significance < 2:
        message += ", or there are too few unseen jets"
    if allowed is not None:
        message += f". {allowed.describe()}"
    return ClosureTest("auc_range", "failed", message, significance)


def _unmix_intervals(values: Array, unmixing: Unmixing) -> UnmixedSums:
    """Return each flavour's probability in every interval between two quantiles of `values`."""
    edges = np.unique(np.quantile(values, _QUANTILES, method="lower"))
    bin_count = len(edges) + 1
    histogram = unmixing.unmix_histogram(np.searchsorted(edges, values), bin_count)
    first, last = np.triu_indices(bin_count)
    bin_indices = np.arange(bin_count)
    return histogram.transform((first[:, None] <= bin_indices) & (bin_indices <= last[:, None]))


def _compute_negative_significances(sums: UnmixedSums, unmixing: Unmixing) -> Array:
    """Return flavours × intervals: by how many errors each probability lies below zero."""
    weights, significances = unmixing.weights, []
    excess_weights = _compute_excess_weights(weights)
    unevenness = (1 - 2 * weights.effective_sizes / weights.jet_counts.clip(min=1)).clip(min=0)
    for index, factors in enumerate(np.eye(2)):
        errors = sums.compute_errors(*factors)
        coefficients, other = unmixing.coefficients[index], sums.values[1 - index].clip(0, 1)
        # A mixture with few jets in an interval understates its variance. The variance that is
        # expected if only the other flavour lies there is a lower bound.
        other_fractions = unmixing.fractions if index else 1 - unmixing.fractions
        scales = coefficients**2 * other_fractions / weights.effective_sizes
        # The bound omits the fluctuation of a mixture's composition, which evenly weighted jets
        # measure well. It is restored as the effective size falls below half of the jets.
        composition_scale = (scales * (1 - other_fractions) * unevenness).sum()
        expected = np.sqrt(scales.sum() * other * (1 - other) + composition_scale * other**2)
        errors["statistics"] = np.maximum(errors["statistics"], expected)
        # If weights depend on the observable, as prescales may, then a deficit can be a few absent
        # jets of the largest weight. This is their Poisson variance.
        deficits = (-sums.values[index]).clip(min=0)
        errors["absent_jets"] = np.sqrt(deficits * (coefficients * excess_weights).max(initial=0))
        errors["tolerance"] = MIN_FRACTION_ERROR * np.linalg.norm(coefficients.sum(axis=1)) * other
        significances.append(-sums.values[index] / combine_errors(errors))
    return np.array(significances)


def _compute_excess_weights(weights: StratifiedWeights) -> Array:
    """Return mixtures × pT bins: how far the largest normalised weight exceeds ordinary ones."""
    largest = np.zeros(weights.totals.size)
    np.maximum.at(largest, weights.cell_indices, weights.normalised)
    means = weights.sum_by_cell(np.abs(weights.normalised)) / weights.jet_counts.clip(min=1)
    return (largest.reshape(weights.shape) - MAX_ORDINARY_WEIGHT * means).clip(min=0)


def _compute_ratio_limits(sums: UnmixedSums, unmixing: Unmixing) -> Array:
    """Return upper limits on the least ratios richest / poorest and poorest / richest mixture."""
    fractions = unmixing.mean_fractions
    high, low = fractions.argmax(), fractions.argmin()
    excess_weights = (_compute_excess_weights(unmixing.weights) * unmixing.spectrum).max(axis=1)
    limits = []
    for numerator, denominator in ((high, low), (low, high)):
        top, bottom = (np.array([f, 1 - f]) for f in fractions[[numerator, denominator]])
        probabilities = np.maximum(bottom @ sums.values, 1e-12)
        ratios = (top @ sums.values).clip(min=0) / probabilities
        factors = top[:, None] - ratios.clip(max=1) * bottom[:, None]
        errors = sums.compute_errors(*factors)["statistics"] / probabilities
        # The upper limit for a count of zero is FAILURE_SIGNIFICANCE² jets.
        absent = FAILURE_SIGNIFICANCE * excess_weights[numerator] / probabilities
        limits.append((ratios + FAILURE_SIGNIFICANCE * np.hypot(errors, absent)).min())
    return np.array(limits)


def _describe_allowed_fractions(stated: Array, ratio_limits: Array) -> AllowedFractions:
    # Positivity is (1 - f_high) / (1 - f_low) ≤ rich_ratio, and f_low / f_high ≤ poor_ratio.
    rich_ratio, poor_ratio = ratio_limits.clip(0, 1 - 1e-6).tolist()
    high = (1 - rich_ratio) / (1 - rich_ratio * poor_ratio)
    return AllowedFractions(
        richest=int(stated.argmax()),
        poorest=int(stated.argmin()),
        richest_min=1 - rich_ratio,
        poorest_max=poor_ratio,
        closest=[high, poor_ratio * high],
    )
