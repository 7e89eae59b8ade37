"""Which jets each update sees, with which weights and at which learning rate."""

import math
from dataclasses import dataclass

import numpy as np

from weakjets.config.models import Schedule
from weakjets.jets.kinematics import Array
from weakjets.training.splits import WeightedSplit

# A memory-mapped dataset is shuffled in runs of consecutive jets, and then within windows.
RUN_LENGTH, WINDOW_LENGTH = 32, 16_384


@dataclass(frozen=True, eq=False)
class EpochPlan:
    """The updates of one epoch.

    Attributes:
        split: The training jets.
        indices: Updates × batches × jets, as indices into `split`.
        weights: In the same shape, each jet's weight in its batch; 0 for padding.
        learning_rates: One for each update.
    """

    split: WeightedSplit
    indices: Array
    weights: Array
    learning_rates: Array

    def __len__(self) -> int:
        return len(self.indices)


def plan_epoch(
    split: WeightedSplit,
    schedule: Schedule,
    is_per_mixture: bool,
    is_mapped: bool,
    seed: int,
    epoch: int,
) -> EpochPlan:
    """Return the plan of `epoch`, counted from 0.

    An update has one batch of pooled jets or, if `is_per_mixture`, one from each mixture. With no
    batch size it has one whole mixture. If `is_mapped`, nearby updates read nearby rows.
    """
    rng = np.random.default_rng([seed, epoch])
    pools = split.list_mixture_indices()
    if schedule.batch_size is None:
        batches = [pool[None] for pool in pools]
    else:
        if not is_per_mixture:
            pools = [np.concatenate(pools)]
        update_count = math.ceil(max(map(len, pools)) / schedule.batch_size)
        batches = [
            _draw_batches(pool, update_count, min(schedule.batch_size, len(pool)), is_mapped, rng)
            for pool in pools
        ]
    weights = [_normalise_weights(split, part, is_per_mixture) for part in batches]
    size, axis = max(part.shape[1] for part in batches), 1
    indices = np.stack([pad_last_axis(part, size, "wrap") for part in batches], axis)
    padded_weights = np.stack([pad_last_axis(part, size, "constant") for part in weights], axis)
    if schedule.batch_size is None:
        indices, padded_weights = indices.swapaxes(0, 1), padded_weights.swapaxes(0, 1)
    rates = compute_learning_rates(schedule, epoch, len(indices))
    return EpochPlan(split, indices, padded_weights, rates)


def pad_last_axis(values: Array, size: int, mode: str) -> Array:
    """Return `values` with a last axis of length `size`; `mode` is that of `numpy.pad`."""
    if size == values.shape[-1]:
        return values
    widths = np.zeros((values.ndim, 2), int)
    widths[-1, 1] = size - values.shape[-1]
    return np.pad(values, widths, mode)  # type: ignore[call-overload]


def compute_learning_rates(schedule: Schedule, epoch: int, update_count: int) -> Array:
    """Return each update's learning rate: constant, or a warm-up and then half a cosine."""
    if not schedule.anneal:
        return np.full(update_count, schedule.learning_rate, np.float32)
    progress = (epoch + (np.arange(update_count) + 0.5) / update_count) / schedule.epochs
    factors = np.minimum(progress / 0.05, 1) * np.cos(np.pi / 2 * progress) ** 2
    return (schedule.learning_rate * factors).astype(np.float32)


def _draw_batches(
    pool: Array, batch_count: int, batch_size: int, is_mapped: bool, rng: np.random.Generator
) -> Array:
    """Return `batch_count` × `batch_size` jets, from as many shuffles of `pool` as that takes."""
    jet_count = batch_count * batch_size
    shuffles = [
        _shuffle_in_runs(pool, rng) if is_mapped else rng.permutation(pool)
        for _ in range(math.ceil(jet_count / len(pool)))
    ]
    return np.concatenate(shuffles)[:jet_count].reshape(batch_count, batch_size)


def _shuffle_in_runs(pool: Array, rng: np.random.Generator) -> Array:
    run_starts = RUN_LENGTH * rng.permutation(math.ceil(len(pool) / RUN_LENGTH))
    positions = (run_starts[:, None] + np.arange(RUN_LENGTH)).ravel()
    shuffled = pool[positions[positions < len(pool)]]
    for start in range(0, len(shuffled), WINDOW_LENGTH):
        rng.shuffle(shuffled[start : start + WINDOW_LENGTH])
    return shuffled


def _normalise_weights(split: WeightedSplit, batches: Array, is_per_mixture: bool) -> Array:
    weights = split.weights[batches]
    if not is_per_mixture:
        # Dividing by the batch's own sum would bias the gradient against jets of large weight.
        return weights / (split.weights.mean() * batches.shape[1])
    # LLP needs a true mean. Negative weights could bring its denominator near zero.
    totals = np.maximum(weights.sum(axis=1), 0.05 * np.abs(weights).sum(axis=1))
    return weights / np.maximum(totals, np.finfo(np.float32).tiny)[:, None]
