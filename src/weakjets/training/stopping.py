"""The validation metrics of each epoch: which weights to keep, and when to stop."""

import math
from dataclasses import dataclass

import numpy as np

from weakjets.config.models import Schedule
from weakjets.evaluation.curves import RocCurve
from weakjets.evaluation.unmixing import Unmixing
from weakjets.jets.kinematics import Array
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.samples.sample import compute_effective_size
from weakjets.training.losses import Loss
from weakjets.training.splits import WeightedSplit

History = dict[str, list[float]]
MAX_MEDIAN_LOGIT = 1e4
# The most by which counted fractions differ between the splits of one mixture.
FRACTION_TOLERANCE = 0.05
# A difference in the summed loss, in nats, that is significant at 2σ.
SIGNIFICANT_LOSS_DIFFERENCE = 8


def should_stop_on_auc(method: str, training: QuarkFractions, validation: QuarkFractions) -> bool:
    """Return whether the validation AUC chooses the epoch, instead of the loss.

    The outputs of CWoLa and LLP fit only the mixtures that they were trained on. On purer jets
    their losses reward overconfidence, and can fall while the tagger gets worse.
    """
    if method not in ("cwola", "llp") or not validation.is_known:
        return False
    if training.values.shape != validation.values.shape:
        return True
    differs = np.abs(training.values - validation.values).max() > FRACTION_TOLERANCE
    return bool(differs or np.isin(validation.values, (0, 1)).all())


@dataclass(frozen=True)
class ValidationMetrics:
    """A network's quality on the validation jets.

    Attributes:
        loss: The loss; NaN if the logits are huge or constant, which a bounded loss would hide.
        auc: The AUC if it chooses the epoch, else None.
        margin: The least difference in `cost` from another epoch that is significant.
    """

    loss: float
    auc: float | None
    margin: float

    @property
    def cost(self) -> float:
        """The quantity whose minimum marks the best epoch."""
        return self.loss if self.auc is None else -self.auc


def compute_validation_metrics(
    split: WeightedSplit, unmixing: Unmixing | None, loss: Loss, logits: Array, terms: Array
) -> ValidationMetrics:
    """Return the metrics of `logits` and their loss `terms`; with `unmixing`, also the AUC."""
    if not np.median(np.abs(logits)) < MAX_MEDIAN_LOGIT or not np.ptp(logits) > 0:
        return ValidationMetrics(math.nan, None, 0)
    weights = split.weights.astype(np.float64)
    batches = split.list_mixture_indices() if loss.is_per_mixture else [np.arange(len(split))]
    means = (np.average(terms[batch], axis=0, weights=weights[batch]) for batch in batches)
    total = sum(float(loss.combine_means(mean, np)[0]) for mean in means)
    if unmixing is None:
        margin = SIGNIFICANT_LOSS_DIFFERENCE / compute_effective_size(weights)
        return ValidationMetrics(total, None, margin)
    curve = RocCurve(logits, unmixing)
    # Two epochs' AUCs share most of their error.
    return ValidationMetrics(total, curve.auc, curve.auc_statistical_error)


def should_keep_last_epoch(history: History, schedule: Schedule, margin: float) -> bool:
    """Return whether the last epoch in `history` replaces the one that was kept so far.

    Annealing makes later epochs better, so there an earlier one must be better by `margin`.
    """
    *earlier, last = _list_costs(history)
    tolerance = margin if schedule.anneal else 0
    return not schedule.keep_best or last < min(earlier, default=math.inf) + tolerance


def is_finished(history: History, schedule: Schedule) -> bool:
    """Return whether the epochs in `history` exhaust the schedule's epochs or patience."""
    costs = _list_costs(history)
    epochs_since_best = len(costs) - 1 - int(np.argmin(costs)) if costs else 0
    return len(costs) >= schedule.epochs or epochs_since_best >= (schedule.patience or math.inf)


def _list_costs(history: History) -> list[float]:
    if "validation_auc" in history:
        return [-auc for auc in history["validation_auc"]]
    return history["validation_loss"]
