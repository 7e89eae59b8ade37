"""Runs epochs and predictions as calls of fixed shapes, and feeds them from the dataset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from weakjets.encoding.dataset import EncodedDataset
from weakjets.encoding.encoded_jets import pad_rows, round_up_size
from weakjets.encoding.parallel import map_in_threads
from weakjets.jets.kinematics import Array
from weakjets.models import backend
from weakjets.models.backend import Tensor, keras, ops
from weakjets.training.batches import EpochPlan, pad_last_axis
from weakjets.training.splits import WeightedSplit
from weakjets.training.state import TrainingState
from weakjets.training.train_step import Chunks, TrainStep

# The most jets in one padded forward pass.
GPU_CHUNK_SIZE = 4096


@dataclass(frozen=True)
class DeviceStrategy:
    """How a training uses its device.

    Attributes:
        is_packed: Whether lists are packed or padded; see `models.batch_layouts`.
        max_replica_count: The number of replicas that share one compiled call.
        call_jet_count: Jets per replica and call; Python handles SIGINT only between calls.
        max_resident_bytes: The size beyond which the dataset is memory-mapped.
    """

    is_packed: bool
    max_replica_count: int
    call_jet_count: int
    max_resident_bytes: int


CPU_STRATEGY = DeviceStrategy(True, 1, 8192, 400_000_000)
GPU_STRATEGY = DeviceStrategy(False, 10 if backend.BACKEND == "jax" else 1, 32_768, 4_000_000_000)


def get_strategy() -> DeviceStrategy:
    """Return the strategy for the backend's device."""
    return GPU_STRATEGY if backend.ON_GPU else CPU_STRATEGY


@dataclass(frozen=True)
class _CallShape:
    """The static sizes of a compiled call.

    Attributes:
        chunk_count: The chunks in one batch.
        chunk_size: The jets in one chunk.
        item_capacity: The items that one chunk can hold.
    """

    chunk_count: int
    chunk_size: int
    item_capacity: int


class Executor:
    """Applies a `TrainStep` to the jets of one dataset. States go in and out as NumPy arrays."""

    def __init__(self, step: TrainStep, dataset: EncodedDataset, strategy: DeviceStrategy) -> None:
        self.step, self.dataset, self._strategy = step, dataset, strategy
        self._counts = dataset.jets.counts.astype(np.int32)
        self._width = round_up_size(max(self._counts.max(), 1), 2)
        self._max_chunk_size = step.spec.cpu_chunk_size
        self._resident_values = None
        if not step.is_packed:
            point_count = step.spec.max_padded_point_count
            self._max_chunk_size = min(GPU_CHUNK_SIZE, point_count // self._width)
        if not step.is_packed and not dataset.is_mapped:
            values = dataset.jets.values
            padding = round_up_size(len(values), 4) - len(values)
            self._resident_values = ops.pad(ops.convert_to_tensor(values), ((0, padding), (0, 0)))

    @property
    def shares_calls(self) -> bool:
        """Whether several replicas run in one compiled call."""
        return self._strategy.max_replica_count > 1

    def measure_item_capacity(self, plan: EpochPlan) -> int:
        """Return a chunk capacity that later epochs like `plan` are unlikely to exceed."""
        return self._choose_shape([plan], 0, margin=1.03).item_capacity

    def run_epoch(
        self, states: Sequence[TrainingState], plans: Sequence[EpochPlan], capacities: Sequence[int]
    ) -> list[tuple[TrainingState, float]]:
        """Return each replica's state after its plan, and its mean loss.

        `capacities` are from `measure_item_capacity`; with them, all epochs share a compilation.
        """
        results = []
        for group in self._group_replicas(len(states)):
            results += self._run_group(states[group], plans[group], max(capacities[group]))
        return results

    def predict(
        self, states: Sequence[TrainingState], splits: Sequence[WeightedSplit]
    ) -> list[tuple[Array, Array]]:
        """Return the logits and the loss terms of each replica's split."""
        results = []
        for group in self._group_replicas(len(states)):
            results += self._predict_group(states[group], splits[group])
        return results

    def _group_replicas(self, count: int) -> list[slice]:
        size = math.ceil(count / math.ceil(count / self._strategy.max_replica_count))
        return [slice(start, start + size) for start in range(0, count, size)]

    def _choose_shape(
        self, plans: Sequence[EpochPlan], min_capacity: int, margin: float = 1
    ) -> _CallShape:
        batch_size = max(plan.indices.shape[2] for plan in plans)
        chunk_count = math.ceil(batch_size / self._max_chunk_size)
        chunk_size = math.ceil(batch_size / chunk_count)
        if not self.step.is_packed:
            # Samples of similar size then find their code in the compilation cache.
            chunk_size = round_up_size(chunk_size, 4)
        if self._resident_values is not None:
            return _CallShape(chunk_count, chunk_size, 0)
        rows = (
            plan.split.rows[pad_last_axis(plan.indices, chunk_count * chunk_size, "wrap")]
            for plan in plans
        )
        capacity = max(self._measure_capacity(part, chunk_size, margin) for part in rows)
        return _CallShape(chunk_count, chunk_size, max(capacity, min_capacity))

    def _measure_capacity(self, rows: Array, chunk_size: int, margin: float = 1) -> int:
        if self.step.input_kind == "table":
            return chunk_size
        item_counts = self._counts[rows].reshape(-1, chunk_size).sum(axis=1)
        return round_up_size(margin * item_counts.max(), 8)

    def _get_static_size(self, item_capacity: int) -> int:
        return item_capacity if self.step.is_packed else self._width

    def _run_group(
        self, states: Sequence[TrainingState], plans: Sequence[EpochPlan], min_capacity: int
    ) -> list[tuple[TrainingState, float]]:
        shape = self._choose_shape(plans, min_capacity)
        update_jet_count = plans[0].indices.shape[1] * shape.chunk_count * shape.chunk_size
        call_length = max(self._strategy.call_jet_count // update_jet_count, 1)
        firsts = range(0, max(map(len, plans)), call_length)
        calls = map_in_threads(partial(self._prepare_updates, plans, shape, call_length), firsts)
        stacked, size = _stack_states(states), self._get_static_size(shape.item_capacity)
        losses: list[Tensor] = []
        for arguments in calls:
            stacked, loss = self.step.run_updates(stacked, *arguments, size=size)
            if losses:
                # This waits for the previous call, so that the queued inputs stay bounded.
                losses[-1] = np.asarray(losses[-1])
            losses.append(loss)
        totals = np.sum([np.asarray(loss) for loss in losses], axis=0, dtype=np.float64)
        mean_losses = np.divide(totals, [len(plan) for plan in plans]).tolist()
        return list(zip(_unstack_states(stacked), mean_losses, strict=True))

    def _prepare_updates(
        self, plans: Sequence[EpochPlan], shape: _CallShape, call_length: int, first: int
    ) -> tuple[Any, ...]:
        """Return the arguments of the call that starts at the update `first`."""
        update_count = min(call_length, max(map(len, plans)) - first)
        updates = np.arange(first, first + update_count)
        batch_size = shape.chunk_count * shape.chunk_size
        chunk_shape = (update_count, -1, shape.chunk_count, shape.chunk_size)
        rows, targets, weights, rates = [], [], [], []
        for plan in plans:
            # A replica with fewer updates repeats its last one, marked as skipped.
            own = np.minimum(updates, len(plan) - 1)
            indices = pad_last_axis(plan.indices[own], batch_size, "wrap").reshape(chunk_shape)
            rows.append(plan.split.rows[indices])
            targets.append(plan.split.targets.take(indices, axis=0))
            weights.append(pad_last_axis(plan.weights[own], batch_size, "constant"))
            rates.append(np.where(own == updates, plan.learning_rates[own], np.float32(-1)))
        all_rows = np.stack(rows, axis=1)
        chunk_total = call_length * math.prod(all_rows.shape[1:-1])
        values, starts = self._load_values(all_rows, chunk_total * shape.item_capacity)
        all_weights = np.stack(weights, axis=1).reshape(all_rows.shape)
        parts = [starts, self._counts[all_rows], np.stack(targets, axis=1), all_weights]
        chunks = Chunks(*(pad_rows(part, call_length) for part in parts))
        padded_rates = pad_rows(np.stack(rates, axis=1), call_length)
        return values, chunks, padded_rates, np.array(update_count, np.int32)

    def _load_values(self, rows: Array, item_capacity: int) -> tuple[Tensor, Array]:
        """Return values that include the jets at `rows`, and each jet's start in them."""
        if self._resident_values is not None:
            return self._resident_values, self.dataset.jets.starts[rows].astype(np.int32)
        jets = self.dataset.read(rows.ravel())
        return pad_rows(jets.values, item_capacity), jets.starts.reshape(rows.shape).astype(
            np.int32
        )

    def _predict_group(
        self, states: Sequence[TrainingState], splits: Sequence[WeightedSplit]
    ) -> list[tuple[Array, Array]]:
        chunk_size, stacked = self._max_chunk_size, _stack_states(states)
        total = math.ceil(max(map(len, splits)) / chunk_size) * chunk_size
        indices = [np.arange(total, dtype=np.int32) % len(split) for split in splits]
        rows = np.stack([split.rows[own] for split, own in zip(splits, indices, strict=True)])
        capacity = self._measure_capacity(rows, chunk_size)

        def prepare_chunk(start: int) -> tuple[Tensor, Chunks]:
            part = slice(start, start + chunk_size)
            values, starts = self._load_values(rows[:, part], len(splits) * capacity)
            pairs = zip(splits, indices, strict=True)
            targets = np.stack([split.targets[own[part]] for split, own in pairs])
            weights = np.ones(starts.shape, np.float32)
            return values, Chunks(starts, self._counts[rows[:, part]], targets, weights)

        size = self._get_static_size(capacity)
        outputs = [
            _convert_to_numpy(self.step.predict(stacked, *arguments, size=size))
            for arguments in map_in_threads(prepare_chunk, range(0, total, chunk_size))
        ]
        logits, terms = (np.concatenate(parts, axis=1) for parts in zip(*outputs, strict=True))
        return [(logits[k, : len(split)], terms[k, : len(split)]) for k, split in enumerate(splits)]


def _convert_to_numpy(structure: Any) -> Any:
    return keras.tree.map_structure(np.asarray, structure)


def _stack_states(states: Sequence[TrainingState]) -> TrainingState:
    return keras.tree.map_structure(lambda *parts: ops.convert_to_tensor(np.stack(parts)), *states)


def _unstack_states(stacked: TrainingState) -> list[TrainingState]:
    arrays = [np.asarray(tensor) for tensor in keras.tree.flatten(stacked)]
    return [
        keras.tree.pack_sequence_as(stacked, list(parts)) for parts in zip(*arrays, strict=True)
    ]
