"""The measurement of scale factors, which the API, the command and the study stage all call."""

from collections.abc import Mapping, Sequence

import numpy as np

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.errors import WeakjetsError
from weakjets.scale_factors import tables, uncertainties
from weakjets.scale_factors.diagnostics import list_warnings
from weakjets.scale_factors.fit import ScaleFactorFit
from weakjets.scale_factors.inputs import JetColumns, Region, Scorer
from weakjets.scale_factors.overlays import build_overlay
from weakjets.scale_factors.reading import SampleReader
from weakjets.scale_factors.results import FittedFactors, ScaleFactorMeasurement
from weakjets.scale_factors.selections import choose_selections
from weakjets.scale_factors.spectrum import SpectrumReweighter
from weakjets.scale_factors.topics import estimate_topic_fractions, refit_with_topics
from weakjets.scale_factors.validation import explain_unmeasured


def measure_scale_factors(
    scorer: Scorer,
    data: Sequence[Region],
    simulation: Sequence[Region],
    alternatives: Mapping[str, Sequence[Region]],
    config: ScaleFactorConfig,
) -> ScaleFactorMeasurement:
    """Measure the factors. The nominal simulation is read twice, and all else once.

    Args:
        scorer: The tagger that is calibrated.
        data: The data's regions, whose labels are never read.
        simulation: The same regions in simulation, with labels.
        alternatives: The same regions for each variation in `config` that is a simulation.
        config: The bins, working points and variations.
    """
    config.check_region_counts(len(data), len(simulation))
    _check_scorer(scorer, config)
    data_reader = SampleReader(data, scorer, config, is_simulation=False)
    simulation_reader = SampleReader(simulation, scorer, config, is_simulation=True)
    alternative_readers = {
        name: SampleReader(regions, scorer, config, is_simulation=True)
        for name, regions in alternatives.items()
    }

    simulated_jets = simulation_reader.read_subsamples()
    selections = choose_selections(JetColumns.concatenate(simulated_jets), config)
    data_yields = data_reader.read_yields(selections)
    data_jets = data_reader.read_subsamples()
    reweighters = [
        SpectrumReweighter(simulated, observed, config.bin_count)
        for simulated, observed in zip(simulated_jets, data_jets, strict=True)
    ]
    simulated_yields = simulation_reader.read_yields(selections, config.variations, reweighters)
    alternative_yields = {
        name: reader.read_yields(selections) for name, reader in alternative_readers.items()
    }

    fit = ScaleFactorFit(data_yields, simulated_yields, selections.working_point_count)
    sources = uncertainties.compute_sources(fit, config.variations, alternative_yields)
    errors = uncertainties.compute_total_errors(sources)
    reasons = explain_unmeasured(fit, alternative_yields, errors, selections.working_point_count)
    nan_if_unmeasured = np.where(reasons == "", 1, np.nan)[..., None]
    factors = FittedFactors(
        selections=selections,
        values=fit.factors * nan_if_unmeasured,
        simulated_efficiencies=simulated_yields.nominal.pooled_efficiencies,
        sources={name: components * nan_if_unmeasured for name, components in sources.items()},
    )

    is_checked = fit.is_region_used & config.check_topics
    topics = {
        name: estimate_topic_fractions(jets, is_checked, selections.is_quark_high)
        for name, jets in (("data", data_jets), ("simulation", simulated_jets))
    }
    topic_factors = refit_with_topics(fit, topics["data"], topics["simulation"])
    table = tables.build_factor_table(config, factors, fit, topic_factors, reasons)
    jet_counts = tables.build_jet_count_table(
        {"data": data_reader, "simulation": simulation_reader}
        | {f"variation {name}": reader for name, reader in alternative_readers.items()}
    )
    region_names = [region.name for region in data]
    overlays = [
        build_overlay(name, observed, simulated, factors)
        for name, observed, simulated in zip(region_names, data_jets, simulated_jets, strict=True)
    ]
    return ScaleFactorMeasurement(
        table=table,
        regions=tables.build_region_table(config, region_names, fit, topics),
        jet_counts=jet_counts,
        overlays=tuple(overlay for overlay in overlays if overlay is not None),
        warnings=list_warnings(config, factors, table, jet_counts),
        config=config,
        factors=factors,
    )


def _check_scorer(scorer: Scorer, config: ScaleFactorConfig) -> None:
    for name, variation in config.variations.items():
        if variation.track_loss and not scorer.reads_constituents:
            raise WeakjetsError(
                f"variations.{name}.track_loss = {variation.track_loss} needs a tagger that reads "
                "constituents; for a column, name its varied copy, as in {columns: {qgl: qgl_down}}"
            )
