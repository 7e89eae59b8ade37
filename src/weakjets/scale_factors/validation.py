"""Why a bin or a working point cannot be measured."""

from collections.abc import Mapping

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.scale_factors.fit import MIN_REGION_JETS, ScaleFactorFit
from weakjets.scale_factors.histograms import SampleYields
from weakjets.scale_factors.inputs import GLUON, MEASURED_FLAVOURS, QUARK
from weakjets.scale_factors.yields import divide_or_zero

MIN_SELECTED_JETS = 10
MIN_FRACTION_SIGNIFICANCE = 5.0
MAX_UNPHYSICAL_SIGNIFICANCE = 3.0
# The difference between the flavours' efficiencies from which its sign is checked.
MIN_SEPARATION = 0.05


def explain_unmeasured(
    fit: ScaleFactorFit,
    alternatives: Mapping[str, SampleYields],
    errors: Array,
    working_point_count: int,
) -> Array:
    """Return the reasons as bins × selections, with an empty string for a valid measurement."""
    reasons = np.full(fit.chi2.shape, "", object)
    simulated_efficiencies = fit.simulation.nominal.pooled_efficiencies
    for index, bin_reasons in enumerate(reasons):
        reason = (
            _explain_too_few_regions(fit, index)
            or _explain_equal_fractions(fit, index)
            or _explain_missing_variation(fit, alternatives, index)
        )
        if reason:
            bin_reasons[:] = reason
            continue
        for selection in range(working_point_count):
            bin_reasons[selection] = _explain_too_few_selected(fit, index, selection)
        # One impossible efficiency shows that the bin's fractions are wrong for all selections.
        is_valid = bin_reasons == ""
        valid_points = np.flatnonzero(is_valid[:working_point_count])
        efficiencies = simulated_efficiencies[index, valid_points]
        fitted = fit.factors[index, valid_points] * efficiencies
        fitted_errors = errors[index, valid_points] * efficiencies
        bin_reasons[is_valid] = _explain_inversion(
            fitted, fitted_errors, efficiencies
        ) or _explain_unphysical(fitted, fitted_errors)
    return reasons


def _format_counts(counts: Array) -> str:
    return ", ".join(f"{count:.0f}" for count in counts)


def _explain_too_few_regions(fit: ScaleFactorFit, index: int) -> str:
    if fit.is_region_used[index].sum() >= 2:
        return ""
    return (
        f"too few jets: two regions need {MIN_REGION_JETS} effective jets each, but they have "
        f"{_format_counts(fit.data.effective_sizes[index, 0])} in data and "
        f"{_format_counts(fit.simulation.effective_sizes[index, 0])} in simulation"
    )


def _explain_equal_fractions(fit: ScaleFactorFit, index: int) -> str:
    is_used = fit.is_region_used[index, 0]
    totals = fit.simulation.nominal.totals[index, 0, is_used, :2]
    squares = fit.simulation.squares.totals[index, 0, is_used, :2]
    sums = totals.sum(axis=1)
    fractions = divide_or_zero(totals[:, QUARK], sums)
    variances = divide_or_zero(
        squares[:, QUARK] * (1 - fractions) ** 2 + squares[:, GLUON] * fractions**2, sums**2
    )
    fractions, variances = fractions[sums > 0], variances[sums > 0]
    differences = np.subtract.outer(fractions, fractions)
    if (differences**2 > MIN_FRACTION_SIGNIFICANCE**2 * np.add.outer(variances, variances)).any():
        return ""
    values = ", ".join(
        f"{fraction:.3f} ± {variance**0.5:.3f}"
        for fraction, variance in zip(fractions, variances, strict=True)
    )
    return (
        f"the regions' simulated quark fractions ({values}) differ by less than "
        f"{MIN_FRACTION_SIGNIFICANCE:g}σ"
    )


def _explain_missing_variation(
    fit: ScaleFactorFit, alternatives: Mapping[str, SampleYields], index: int
) -> str:
    is_used = fit.is_region_used[index, 0]
    for name, alternative in alternatives.items():
        sizes = alternative.effective_sizes[index, 0, is_used]
        if sizes.min() < MIN_REGION_JETS:
            return (
                f"the errors are unknown: variation {name} has {_format_counts(sizes)} effective "
                f"jets in the regions, and the minimum is {MIN_REGION_JETS}"
            )
    varied = fit.simulation.varied | {name: [a.nominal] for name, a in alternatives.items()}
    for name, members in varied.items():
        totals = np.array([member.totals[index, 0, is_used] for member in members])
        if totals.sum(axis=2).min() <= 0 or totals[..., :2].sum(axis=1).min() <= 0:
            return f"the errors are unknown: variation {name} leaves a region or a flavour empty"
    return ""


def _count_effective_jets(
    sample: SampleYields, is_used: Array, index: int, selection: int
) -> Array:
    """Return (Σw)²/Σw², summed over the used regions, as (passing, failing) × flavours."""
    parts = []
    for yields in (sample.nominal, sample.squares):
        passing = yields.passing[index, selection, is_used]
        parts.append(np.array([passing, yields.totals[index, 0, is_used] - passing]))
    sums, squares = parts
    # The threshold discards what rounding leaves of an empty difference.
    is_filled = squares > 1e-12 * sample.squares.totals[index, 0, is_used]
    return divide_or_zero(np.maximum(sums, 0) ** 2, squares * is_filled).sum(axis=1)


def _explain_too_few_selected(fit: ScaleFactorFit, index: int, selection: int) -> str:
    is_used = fit.is_region_used[index, 0]
    simulated = _count_effective_jets(fit.simulation, is_used, index, selection)[:, :2]
    counts = np.hstack([simulated, _count_effective_jets(fit.data, is_used, index, selection)])
    if counts.min() >= MIN_SELECTED_JETS - 1e-6:
        return ""
    outcome, kind = np.unravel_index(counts.argmin(), counts.shape)
    kinds = (*(f"simulated {flavour}" for flavour in MEASURED_FLAVOURS), "data")
    return (
        f"too few jets: {counts.min():.0f} effective {kinds[kind]} jets "
        f"{('pass', 'fail')[outcome]} the cut, and the minimum is {MIN_SELECTED_JETS}"
    )


def _explain_inversion(efficiencies: Array, errors: Array, simulated: Array) -> str:
    simulated_signs = np.sign(simulated[:, QUARK] - simulated[:, GLUON])
    is_separated = np.abs(simulated[:, QUARK] - simulated[:, GLUON]) > MIN_SEPARATION
    inversions = simulated_signs * (efficiencies[:, GLUON] - efficiencies[:, QUARK])
    if not (is_separated & (inversions > MAX_UNPHYSICAL_SIGNIFICANCE * errors.sum(axis=1))).any():
        return ""
    return (
        "the cut prefers quark jets in one of data and simulation, and gluon jets in the other; "
        "check that both list their regions in the same order"
    )


def _explain_unphysical(efficiencies: Array, errors: Array) -> str:
    excess = np.abs(efficiencies - np.clip(efficiencies, 0, 1))
    is_unphysical = excess > MAX_UNPHYSICAL_SIGNIFICANCE * errors
    if not is_unphysical.any():
        return ""
    selection, flavour = np.argwhere(is_unphysical)[0]
    return (
        f"a fitted {MEASURED_FLAVOURS[flavour]} efficiency in data is "
        f"{efficiencies[selection, flavour]:.3f} ± {errors[selection, flavour]:.3f}, outside 0 to "
        "1: the simulated quark fractions do not describe the data"
    )
