"""The calibrate stage: a trained network's label-free performance and working points.

It is a job of its own so that new test jets or fraction errors retrain nothing.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from weakjets.config.jobs import CalibrateJobConfig
from weakjets.tagger.fitting import calibrate_tagger
from weakjets.tagger.tagger import Tagger
from weakjets.workflow.stages.failures import load_study_tagger, save_taggers_or_failure
from weakjets.workflow.stages.index_lists import load_splits


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write the complete tagger."""
    job = CalibrateJobConfig.parse(settings)
    save_taggers_or_failure(lambda: [_calibrate(job)], [output])


def _calibrate(job: CalibrateJobConfig) -> Tagger:
    tagger = load_study_tagger(job.network)
    return calibrate_tagger(tagger, load_splits(job.splits, tagger.config.requested_columns))
