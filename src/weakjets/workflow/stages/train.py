"""The train stage: repeats of one training, which sees no test jet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from weakjets.config.jobs import TrainJobConfig
from weakjets.io.provenance import Provenance
from weakjets.tagger.fitting import FitTask, train_taggers
from weakjets.tagger.tagger import Tagger
from weakjets.workflow.stages.failures import load_study_tagger, save_taggers_or_failure
from weakjets.workflow.stages.index_lists import load_splits


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write a tagger without a performance for each repeat."""
    job = TrainJobConfig.parse(settings)
    # Not a declared output, or Snakemake would delete it before a retry.
    checkpoint = output.with_name(output.name + ".checkpoint.npz")
    directories = [output, *(output / name for name in job.further_seeds)]
    save_taggers_or_failure(lambda: _train(job, checkpoint), directories)
    checkpoint.unlink(missing_ok=True)


def _train(job: TrainJobConfig, checkpoint: Path) -> list[Tagger]:
    columns = job.config.requested_columns
    splits = load_splits(job.splits, columns)
    provenance = Provenance.record(
        job.config.to_dict() | job.splits["train"].stated.to_dict(),
        [sample.files for sample in splits["train"].samples],
    )
    task = FitTask(
        splits,
        job.config,
        job.seed,
        provenance,
        initial_tagger=load_study_tagger(job.initial_tagger) if job.initial_tagger else None,
        simulation=load_splits(job.simulation, columns) or None,
        checkpoint=checkpoint,
    )
    return train_taggers(task, list(job.further_seeds.values()))
