"""The scale-factor stage: from a tagger and jets files to a report and a correctionlib file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from weakjets.api.scale_factors import measure_samples
from weakjets.config.scale_factors import ScaleFactorConfig, ScaleFactorJobConfig
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.workflow.stages.failures import load_study_tagger


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Run a `ScaleFactorJobConfig`, and write its results into the directory `output`."""
    job = ScaleFactorJobConfig.parse(settings)
    study_entry = job.measurement

    def list_files(names: Sequence[str]) -> dict[str, Any]:
        return {name: job.files[name] for name in names}

    result = measure_samples(
        load_study_tagger(job.tagger) if job.tagger else str(study_entry.score),
        data=list_files(study_entry.data),
        simulation=list_files(study_entry.simulation),
        config=study_entry.extract(ScaleFactorConfig),
        source=SourceConfig(),
        selection=SelectionConfig(),
        alternatives={
            name: list_files(variation.simulation)
            for name, variation in study_entry.variations.items()
        },
    )
    result.save(output, overwrite=True, **job.report.to_dict())
