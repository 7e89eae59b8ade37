"""The evaluate stage: a tagger's own results, and its curve on the labelled test jets, as JSON."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from weakjets.config.jobs import EvaluateJobConfig, IndexListConfig
from weakjets.errors import TrainingFailed, WeakjetsError
from weakjets.evaluation.curves import RocCurve
from weakjets.evaluation.decorrelation import measure_decorrelation
from weakjets.evaluation.training_evaluation import TrainingEvaluation, histogram_outputs
from weakjets.evaluation.unmixing import FLAVOURS, Unmixing
from weakjets.io.atomic import write_text
from weakjets.tagger.tagger import Tagger
from weakjets.workflow.stages.failures import load_study_tagger
from weakjets.workflow.stages.index_lists import load_mixture_set


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write a `TrainingEvaluation`."""
    job = EvaluateJobConfig.parse(settings)
    write_text(output, json.dumps(_evaluate_training(job).to_dict()))


def _evaluate_training(job: EvaluateJobConfig) -> TrainingEvaluation:
    try:
        tagger = load_study_tagger(job.tagger)
    except TrainingFailed as error:
        return TrainingEvaluation(failure=str(error))
    evaluation = TrainingEvaluation(
        tagger_hash=tagger.hash, info=tagger.info, label_free=tagger.performance
    )
    if job.labelled is None:
        return evaluation
    return _add_labelled_results(evaluation, tagger, job.labelled)


def _add_labelled_results(
    evaluation: TrainingEvaluation, tagger: Tagger, labelled: IndexListConfig
) -> TrainingEvaluation:
    classes = load_mixture_set(labelled, tagger.config.requested_columns)
    # A test sample may be a file that the training used too.
    classes = classes.select(~tagger.find_training_jets(sample) for sample in classes.samples)
    all_scores = [tagger.score_sample(sample) for sample in classes.samples]
    masks = [
        np.isfinite(scores) & np.isfinite(sample.weights)
        for scores, sample in zip(all_scores, classes.samples, strict=True)
    ]
    classes = classes.select(masks)
    if not all(classes.jet_counts):
        raise WeakjetsError(
            f"test: {classes.jet_counts} labelled quark and gluon jets remain that the tagger can "
            "score and was not trained on; both must be positive"
        )
    scores = [values[mask] for values, mask in zip(all_scores, masks, strict=True)]
    joined, unmixing = np.concatenate(scores), Unmixing.from_mixtures(classes)
    curve = RocCurve(joined, unmixing)
    if inputs := tagger.collect_decorrelation_inputs(classes.samples):
        result = measure_decorrelation(inputs, joined, unmixing)
        evaluation = replace(evaluation, labelled_decorrelation=result)
    outputs = {
        flavour: histogram_outputs(values, sample.weights)
        for flavour, values, sample in zip(FLAVOURS, scores, classes.samples, strict=True)
    }
    return replace(evaluation, labelled=curve.summarize(), outputs=outputs)
