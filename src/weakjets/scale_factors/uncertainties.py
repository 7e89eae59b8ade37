"""The errors of the scale factors, by source.

A source is an array of independent components, each a signed shift of all factors:
components × bins × selections × 2. The sum of their outer products is the source's covariance.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtrc

from weakjets.config.scale_factors import VariationConfig
from weakjets.jets.kinematics import Array
from weakjets.scale_factors.fit import ScaleFactorFit
from weakjets.scale_factors.histograms import SampleYields
from weakjets.scale_factors.inputs import GLUON, HEAVY, QUARK, UNMATCHED
from weakjets.scale_factors.yields import Yields, divide_or_zero

# The assumed relative error on the numbers of heavy-flavour and of unmatched jets.
FIXED_FLAVOUR_RATE_ERROR = 0.5
# The regions disagree if their χ² is less probable than a 3σ fluctuation.
MIN_P_VALUE = 0.0027


def compute_sources(
    fit: ScaleFactorFit,
    variations: Mapping[str, VariationConfig],
    alternatives: Mapping[str, SampleYields],
) -> dict[str, Array]:
    """Return the components of every source, by its name."""
    sources = {
        "statistics_data": fit.data_components,
        "statistics_simulation": fit.simulation_components,
    }
    nominal = fit.simulation.nominal
    for name, variation in variations.items():
        if variation.simulation:
            fractions_name, non_closure_name = variation.list_source_names(name)
            alternative = alternatives[name].nominal
            members = [nominal.with_quark_fractions(alternative.quark_fractions)]
            sources[fractions_name] = _combine_members(fit, members)
            sources[non_closure_name] = _compute_non_closure(fit, alternative)[None]
        elif variation.fraction_shifts:
            fractions = nominal.quark_fractions + variation.fraction_shifts
            sources[name] = _combine_members(fit, [nominal.with_quark_fractions(fractions)])
        else:
            sources[name] = _combine_members(fit, fit.simulation.varied[name], variation.combine)
    sources["pt_spectrum"] = _combine_members(fit, fit.simulation.varied["pt_spectrum"])
    sources["heavy_flavour"] = _combine_members(fit, _vary_heavy_flavour(nominal))
    sources["unmatched"] = _combine_members(fit, _vary_unmatched(nominal))
    if nominal.totals.shape[-2] > 2:
        sources["region_inconsistency"] = _compute_inconsistency(fit)
    return sources


def compute_errors(components: Array) -> Array:
    """Return the standard deviations of a source."""
    return np.sqrt(np.square(components).sum(axis=0))


def compute_total_errors(sources: Mapping[str, Array]) -> Array:
    """Return the sum in quadrature of all `sources`."""
    return compute_errors(np.array([compute_errors(source) for source in sources.values()]))


def compute_p_values(fit: ScaleFactorFit) -> Array:
    """Return the probability of each χ², with NaN where there is no degree of freedom."""
    return chdtrc(np.where(fit.degrees_of_freedom > 0, fit.degrees_of_freedom, np.nan), fit.chi2)


def _combine_members(fit: ScaleFactorFit, members: list[Yields], rule: str = "envelope") -> Array:
    """Refit with each of the varied simulations `members`, and return the source's components."""
    shifts = np.array([fit.refit(simulation=member) - fit.factors for member in members])
    if rule == "hessian":
        return shifts
    if rule == "replicas":
        return (shifts - shifts.mean(axis=0)) / np.sqrt(len(shifts) - 1)
    # One member sets all signs, so that an up/down pair keeps its correlations. It is the first,
    # usually `up`, unless that has less than half the effect of another.
    sizes = np.median(np.abs(shifts).reshape(len(shifts), -1), axis=1)
    leading_member = np.argmax(sizes >= sizes.max() / 2)
    return np.copysign(np.abs(shifts).max(axis=0), shifts[leading_member])[None]


def _compute_non_closure(fit: ScaleFactorFit, alternative: Yields) -> Array:
    """Return the true less the fitted factors, with `alternative` in the role of the data.

    The alternative's quark and gluon jets are weighted to the nominal fractions, whose error is
    a source of its own. What remains is the difference in sample dependence.
    """
    nominal = fit.simulation.nominal
    efficiencies = np.where(
        alternative.totals[..., :2] > 0,
        divide_or_zero(alternative.passing, alternative.totals)[..., :2],
        alternative.pooled_efficiencies[..., None, :],
    )
    passing = nominal.passing.copy()
    passing[..., :2] = efficiencies * nominal.totals[..., :2]
    pseudo_data = Yields(passing, nominal.totals)
    fitted_factors = fit.refit(data=pseudo_data)
    bias = pseudo_data.pooled_efficiencies - fitted_factors * nominal.pooled_efficiencies
    return divide_or_zero(bias, nominal.pooled_efficiencies)


def _vary_heavy_flavour(nominal: Yields) -> list[Yields]:
    """Let heavy-flavour jets share the quark factor; or let more of the quark jets be heavy."""
    heavy_ratio = divide_or_zero(nominal.totals[..., HEAVY], nominal.totals[..., QUARK])
    increase = np.minimum(FIXED_FLAVOUR_RATE_ERROR, divide_or_zero(np.full(1, 0.5), heavy_ratio))
    more_heavy = nominal.scale_flavours({HEAVY: 1 + increase, QUARK: 1 - increase * heavy_ratio})
    return [nominal.merge_flavour(HEAVY, QUARK), more_heavy]


def _vary_unmatched(nominal: Yields) -> list[Yields]:
    """Let unmatched jets share the gluon factor or the quark factor; or let there be more."""
    return [
        nominal.merge_flavour(UNMATCHED, GLUON),
        nominal.merge_flavour(UNMATCHED, QUARK),
        nominal.scale_flavours({UNMATCHED: 1 + FIXED_FLAVOUR_RATE_ERROR}),
    ]


def _compute_inconsistency(fit: ScaleFactorFit) -> Array:
    """Return what enlarges the statistical errors by √(χ²/ndf) where the regions disagree."""
    reduced_chi2 = fit.chi2 / np.maximum(fit.degrees_of_freedom, 1)
    excess = np.where(compute_p_values(fit) < MIN_P_VALUE, reduced_chi2 - 1, 0)
    statistics = np.concatenate([fit.data_components, fit.simulation_components])
    return statistics * np.sqrt(excess)[..., None]
