"""The data frames of a measurement."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.jets.kinematics import Array
from weakjets.scale_factors import uncertainties
from weakjets.scale_factors.binning import list_bin_limits
from weakjets.scale_factors.fit import ScaleFactorFit
from weakjets.scale_factors.inputs import FLAVOUR_NAMES, MEASURED_FLAVOURS
from weakjets.scale_factors.reading import SampleReader
from weakjets.scale_factors.results import FittedFactors, flatten_to_rows
from weakjets.scale_factors.topics import TopicFractions
from weakjets.scale_factors.yields import divide_or_zero


def build_factor_table(
    config: ScaleFactorConfig,
    factors: FittedFactors,
    fit: ScaleFactorFit,
    topic_factors: Array,
    reasons: Array,
) -> pd.DataFrame:
    """Return a row per working point, bin and flavour."""
    selections, bin_limits = factors.selections, list_bin_limits(config)
    keys = [
        {"working_point": name, "flavour": flavour, **limits}
        for name in config.working_point_names
        for limits in bin_limits
        for flavour in MEASURED_FLAVOURS
    ]
    is_measured = np.isfinite(factors.values)
    has_jets = fit.simulation.nominal.totals.sum(axis=-2)[..., :2] != 0
    columns = {
        "threshold": selections.thresholds[..., None],
        "efficiency_simulation": np.where(has_jets, factors.simulated_efficiencies, np.nan),
        "efficiency_data": factors.values * factors.simulated_efficiencies,
        "scale_factor": factors.values,
        "error": uncertainties.compute_total_errors(factors.sources),
        **{
            f"error_{name}": uncertainties.compute_errors(components)
            for name, components in factors.sources.items()
        },
        "scale_factor_topics": np.where(is_measured, topic_factors, np.nan),
        "chi2": np.where(fit.degrees_of_freedom > 0, fit.chi2, np.nan)[..., None],
        "degrees_of_freedom": np.maximum(fit.degrees_of_freedom, 0)[..., None],
        "p_value": uncertainties.compute_p_values(fit)[..., None],
        "passes": np.where(selections.passes_above, "above", "below")[None, :, None],
        "reason": reasons[..., None],
    }
    point_count = selections.working_point_count
    shape = (len(bin_limits), point_count, len(MEASURED_FLAVOURS))
    rows = {
        name: flatten_to_rows(np.broadcast_to(values[:, :point_count], shape), point_count)
        for name, values in columns.items()
    }
    return pd.concat([pd.DataFrame(keys), pd.DataFrame(rows)], axis=1)


def build_region_table(
    config: ScaleFactorConfig,
    names: Sequence[str],
    fit: ScaleFactorFit,
    topics: Mapping[str, TopicFractions],
) -> pd.DataFrame:
    """Return a row per bin and region; `topics` are those of `data` and `simulation`."""
    keys = [limits | {"region": name} for limits in list_bin_limits(config) for name in names]
    simulation = fit.simulation.nominal
    fractions = divide_or_zero(simulation.totals, simulation.region_totals[..., None])
    columns = {
        "effective_jets_data": fit.data.effective_sizes,
        "effective_jets_simulation": fit.simulation.effective_sizes,
        "is_used": fit.is_region_used,
        **{f"fraction_{name}": fractions[..., index] for index, name in enumerate(FLAVOUR_NAMES)},
    }
    for sample_name, estimate in topics.items():
        columns[f"topics_{sample_name}"] = estimate.fractions
        columns[f"topics_{sample_name}_error"] = estimate.errors
    rows = {name: values.ravel() for name, values in columns.items()}
    return pd.concat([pd.DataFrame(keys), pd.DataFrame(rows)], axis=1)


def build_jet_count_table(readers: Mapping[str, SampleReader]) -> pd.DataFrame:
    """Return a row per sample and region, with the jets that were read, left out and used."""
    return pd.DataFrame(
        {
            "sample": sample_name,
            "region": region.name,
            **{key: counts[key] for key in ("read", "training", "unscored", "used")},
        }
        for sample_name, reader in readers.items()
        for region, counts in zip(reader.regions, reader.jet_counts, strict=True)
    )
