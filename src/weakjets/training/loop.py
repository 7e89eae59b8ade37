"""The training loop: the epochs of all replicas in step, with a checkpoint after each."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from weakjets.config.models import Schedule
from weakjets.encoding.parallel import map_in_threads
from weakjets.errors import TrainingFailed
from weakjets.evaluation.unmixing import Unmixing
from weakjets.io.atomic import write_atomically
from weakjets.io.trees import wrap_read_errors
from weakjets.models.backend import describe_device, keras
from weakjets.progress import log, track_progress
from weakjets.training import stopping
from weakjets.training.batches import EpochPlan, plan_epoch
from weakjets.training.execution import Executor
from weakjets.training.splits import WeightedSplit
from weakjets.training.state import TrainingState
from weakjets.training.stopping import History, ValidationMetrics


@dataclass(eq=False)
class ReplicaRun:
    """One replica's jets and settings, and its progress.

    Attributes:
        seed: Decides the order of the jets.
        schedule: The optimisation settings.
        training: The training jets.
        validation: The validation jets.
        unmixing: That of the validation jets if their AUC chooses the epoch, else None.
        state: The state after the last epoch.
        best_state: The state after `best_epoch`, including its non-trainable variables.
        best_epoch: The number of epochs behind `best_state`.
        initial_cost: The validation cost of the initial state, which is kept if that is
            significantly lower than each epoch's.
        history: The metrics of each epoch.
    """

    seed: int
    schedule: Schedule
    training: WeightedSplit
    validation: WeightedSplit
    unmixing: Unmixing | None
    state: TrainingState
    best_state: TrainingState
    best_epoch: int = 0
    initial_cost: float = math.inf
    history: History = field(init=False)

    def __post_init__(self) -> None:
        self.history = {"loss": [], "validation_loss": [], "seconds": []}
        if self.unmixing is not None:
            self.history["validation_auc"] = []

    @property
    def epoch_count(self) -> int:
        """The number of finished epochs."""
        return len(self.history["loss"])

    def record_epoch(self, loss: float, metrics: ValidationMetrics, seconds: float) -> None:
        """Add the epoch that led to `state` to the history, and keep it if it is the best."""
        if not math.isfinite(loss + metrics.loss):
            raise TrainingFailed(
                f"the training diverged in epoch {self.epoch_count + 1}: its scores are NaN, huge "
                "or all equal. Try a lower learning_rate, and check that the inputs vary."
            )
        if self.schedule.batch_size is None:
            # Like the validation loss, this is then the sum over the mixtures.
            loss *= len(self.training.jet_counts)
        self.history["loss"].append(loss)
        self.history["validation_loss"].append(metrics.loss)
        self.history["seconds"].append(seconds)
        if metrics.auc is not None:
            self.history["validation_auc"].append(metrics.auc)
        is_best = stopping.should_keep_last_epoch(self.history, self.schedule, metrics.margin)
        if is_best and metrics.cost < self.initial_cost + metrics.margin:
            self.best_state, self.best_epoch = self.state, self.epoch_count


def validate_runs(executor: Executor, runs: Sequence[ReplicaRun]) -> list[ValidationMetrics]:
    """Return the validation metrics of each run's current state."""
    outputs = executor.predict([run.state for run in runs], [run.validation for run in runs])
    return [
        stopping.compute_validation_metrics(
            run.validation, run.unmixing, executor.step.loss, *output
        )
        for run, output in zip(runs, outputs, strict=True)
    ]


def run_epochs(executor: Executor, runs: Sequence[ReplicaRun], checkpoint: "Checkpoint") -> float:
    """Train `runs` until each is finished; return the seconds spent before the checkpoint."""

    def plan_run(run: ReplicaRun) -> EpochPlan:
        options = executor.step.loss.is_per_mixture, executor.dataset.is_mapped
        return plan_epoch(run.training, run.schedule, *options, run.seed, run.epoch_count)

    # These are measured before resuming, so that a resumed training has the same shapes.
    capacities = [executor.measure_item_capacity(plan) for plan in map_in_threads(plan_run, runs)]
    checkpoint.restore(runs)
    epoch_count = max(run.epoch_count for run in runs)
    resumed_seconds = max(sum(run.history["seconds"]) for run in runs)
    log.info("training on %s, from epoch %d", describe_device(), epoch_count + 1)
    max_epoch_count = max(run.schedule.epochs for run in runs)
    with track_progress("epochs (at most)", max_epoch_count, epoch_count) as report_progress:
        while unfinished := _find_unfinished(runs):
            start = time.perf_counter()
            # On a GPU, finished replicas stay in the call, so that its shapes do not change.
            indices = range(len(runs)) if executor.shares_calls else unfinished
            active = [runs[index] for index in indices]
            plans = list(map_in_threads(plan_run, active))
            states = [run.state for run in active]
            results = executor.run_epoch(states, plans, [capacities[index] for index in indices])
            for run, (state, _) in zip(active, results, strict=True):
                run.state = state
            all_metrics = validate_runs(executor, active)
            seconds = time.perf_counter() - start
            for index, (_, loss), metrics in zip(indices, results, all_metrics, strict=True):
                if index in unfinished:
                    runs[index].record_epoch(loss, metrics, seconds)
            checkpoint.save(runs)
            report_progress(max(run.epoch_count for run in runs))
    return resumed_seconds


def _find_unfinished(runs: Sequence[ReplicaRun]) -> list[int]:
    return [k for k, run in enumerate(runs) if not stopping.is_finished(run.history, run.schedule)]


@dataclass(frozen=True)
class Checkpoint:
    """The progress of all replicas after the last epoch.

    Attributes:
        path: The file, or None to keep no checkpoint.
        digest: Identifies the training; a file with another digest is ignored.
    """

    path: Path | None = None
    digest: str = ""

    def save(self, runs: Sequence[ReplicaRun]) -> None:
        """Write the progress of `runs`."""
        if self.path is None:
            return
        arrays = keras.tree.flatten([(run.state, run.best_state) for run in runs])
        progress = json.dumps([(run.best_epoch, run.history) for run in runs])
        with write_atomically(self.path) as draft, draft.open("wb") as file:
            np.savez(file, *arrays, identity=self.digest, progress=progress)

    def restore(self, runs: Sequence[ReplicaRun]) -> None:
        """Set the progress of `runs` from the file, if it belongs to this training."""
        if self.path is None or not self.path.exists():
            return
        structure = [(run.state, run.best_state) for run in runs]
        with wrap_read_errors(self.path), np.load(self.path) as file:
            if str(file["identity"]) != self.digest:
                return
            arrays = [file[f"arr_{index}"] for index in range(len(keras.tree.flatten(structure)))]
            progress = json.loads(str(file["progress"]))
        states = keras.tree.pack_sequence_as(structure, arrays)
        for run, own_states, own_progress in zip(runs, states, progress, strict=True):
            run.state, run.best_state = own_states
            run.best_epoch, run.history = own_progress
