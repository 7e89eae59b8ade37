"""The score stage: the scores of one of a user's files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from weakjets.config.jobs import ScoreJobConfig
from weakjets.tagger.file_scoring import write_scores
from weakjets.workflow.stages.failures import load_study_tagger


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write one scores file."""
    job = ScoreJobConfig.parse(settings)
    tagger = load_study_tagger(job.tagger)
    write_scores(tagger, job.file, job.source, job.scoring, output, overwrite=True)
