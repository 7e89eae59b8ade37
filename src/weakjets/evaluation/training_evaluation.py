"""What a study records about one repeat of one training."""

from dataclasses import dataclass, field

import numpy as np
import scipy

from weakjets.evaluation.curves import RocSummary
from weakjets.evaluation.decorrelation import DecorrelationResult
from weakjets.evaluation.performance import Performance
from weakjets.evaluation.tagger_info import TaggerInfo
from weakjets.jets.kinematics import Array
from weakjets.results import Result

OUTPUT_BIN_COUNT = 25


@dataclass(frozen=True)
class TrainingEvaluation(Result):
    """The output of a study's evaluate job.

    Attributes:
        failure: Why the training failed; all other fields are then empty.
        tagger_hash: The tagger's hash.
        info: The record of its training.
        label_free: Its performance on the unseen jets of its own mixtures.
        labelled: Its curve on the study's labelled test samples.
        outputs: For `quark` and `gluon`, the distribution of expit(score) in those samples.
        labelled_decorrelation: For a decorrelated tagger, its flatness and cost in those samples.
    """

    failure: str | None = None
    tagger_hash: str | None = None
    info: TaggerInfo | None = None
    label_free: Performance | None = None
    labelled: RocSummary | None = None
    outputs: dict[str, list[float]] = field(default_factory=dict)
    labelled_decorrelation: DecorrelationResult | None = None

    @property
    def truth_curve(self) -> RocSummary | None:
        """The curve from labels: of the test samples, or else of the unseen mixtures."""
        if self.labelled is None and self.label_free is not None:
            return self.label_free.truth
        return self.labelled

    @property
    def label_free_curve(self) -> RocSummary | None:
        """The curve from stated fractions. An operational one measures something else."""
        if self.label_free is None or self.label_free.operational:
            return None
        return self.label_free.roc


def histogram_outputs(scores: Array, weights: Array) -> list[float]:
    """Return the normalised distribution of expit(`scores`) over [0, 1]."""
    normalised = weights / weights.sum()
    return np.histogram(scipy.special.expit(scores), OUTPUT_BIN_COUNT, (0, 1), weights=normalised)[
        0
    ].tolist()
