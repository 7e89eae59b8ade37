"""The compiled functions of a training. Their arguments have a leading axis of replicas."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from weakjets.config.models import MODEL_TRAITS, Architecture
from weakjets.models import backend
from weakjets.models.backend import Tensor, keras, ops
from weakjets.models.batch_layouts import build_model_input
from weakjets.models.network import Network
from weakjets.models.registry import get_model_spec
from weakjets.training.losses import Loss
from weakjets.training.state import OPTIMIZERS, TrainingState, split_weights


class Chunks(NamedTuple):
    """Per-jet arrays of equal leading axes. The jets of the last one share a forward pass.

    Attributes:
        starts: The index of each jet's first item in the values.
        counts: The number of its items.
        targets: Its two targets, on a further axis.
        weights: Its weight in its batch.
    """

    starts: Tensor
    counts: Tensor
    targets: Tensor
    weights: Tensor

    def take(self, index: Tensor) -> "Chunks":
        """Return the entry at `index` on the first axis."""
        return Chunks(*(ops.take(part, index, axis=0) for part in self))


class TrainStep:
    """Functions that all trainings with equal arguments share, and so compile only once.

    Args:
        architecture: Selects the network. Its own variables are never used.
        loss: The loss.
        optimizer: A key of `OPTIMIZERS`.
        is_packed: Whether to pack lists, if the model takes that; see `models.batch_layouts`.
    """

    def __init__(
        self, architecture: Architecture, loss: Loss, optimizer: str, is_packed: bool
    ) -> None:
        self.spec, self.network = get_model_spec(architecture), Network(architecture)
        self.loss, self.is_packed = loss, is_packed and self.spec.takes_packed_lists
        self.input_kind = MODEL_TRAITS[architecture.model].input_kind
        self._apply_optimizer = OPTIMIZERS[optimizer]
        uses_xla = self.spec.uses_xla_on_cpu
        self.run_updates = backend.compile_function(self._run_updates, ["size"], uses_xla)
        self.predict = backend.compile_function(self._predict, ["size"], uses_xla)

    def _predict(
        self, states: TrainingState, values: Tensor, chunks: Chunks, size: int
    ) -> tuple[Tensor, Tensor]:
        """Return the logits and the loss terms of `chunks`, which are replicas × jets."""

        def predict_replica(state: TrainingState, chunk: Chunks) -> tuple[Tensor, Tensor]:
            logits, _ = self.network.stateless_call(
                split_weights(self.network, state.weights),
                state.non_trainable_variables,
                self._build_input(values, chunk, size),
            )
            return logits, self.loss.compute_terms(logits, chunk.targets)

        return backend.map_replicas(predict_replica, states, chunks)

    def _run_updates(
        self,
        states: TrainingState,
        values: Tensor,
        chunks: Chunks,
        learning_rates: Tensor,
        update_count: Tensor,
        size: int,
    ) -> tuple[TrainingState, Tensor]:
        """Return the states after the first `update_count` updates, and the sums of their losses.

        `chunks` are updates × replicas × batches × chunks × jets, and `learning_rates` are
        updates × replicas. A replica skips an update whose learning rate is negative.
        """

        def run_update(index: Tensor, carried: Any) -> Any:
            update = partial(self._update_replica, values, size)
            rates = ops.take(learning_rates, index, axis=0)
            states, losses = backend.map_replicas(update, carried[0], chunks.take(index), rates)
            return states, carried[1] + losses

        initial = states, ops.zeros(learning_rates.shape[1:])
        return ops.fori_loop(0, update_count, run_update, initial)

    def _update_replica(
        self,
        values: Tensor,
        size: int,
        state: TrainingState,
        batches: Chunks,
        learning_rate: Tensor,
    ) -> tuple[TrainingState, Tensor]:
        def add_batch(index: Tensor, carried: Any) -> Any:
            gradient, variables, total_loss = carried
            current = state._replace(non_trainable_variables=variables)
            mean_gradient, means, variables = self._sum_chunks(
                values, size, current, batches.take(index)
            )
            loss, derivative = self.loss.combine_means(means)
            return gradient + derivative * mean_gradient, variables, total_loss + loss

        initial = ops.zeros_like(state.weights), state.non_trainable_variables, ops.zeros(())
        gradient, variables, loss = _repeat(batches.starts.shape[0], add_batch, initial)
        current = state._replace(non_trainable_variables=variables)
        updated = self._apply_optimizer(current, gradient, learning_rate), loss
        select = partial(ops.where, learning_rate >= 0)
        return keras.tree.map_structure(select, updated, (state, ops.zeros(())))

    def _sum_chunks(self, values: Tensor, size: int, state: TrainingState, chunks: Chunks) -> Any:
        """Return the gradient of a batch's first mean term, its mean terms, and its variables."""

        def add_chunk(index: Tensor, carried: Any) -> Any:
            gradient, means, variables = carried
            chunk = chunks.take(index)
            inputs = self._build_input(values, chunk, size)
            forward = partial(self._compute_term_sums, variables, inputs, chunk)
            chunk_gradient, (sums, variables) = backend.compute_gradient(forward, state.weights)
            return gradient + chunk_gradient, means + sums, variables

        zeros = ops.zeros_like(state.weights), ops.zeros((self.loss.term_count,))
        return _repeat(chunks.starts.shape[0], add_chunk, (*zeros, state.non_trainable_variables))

    def _compute_term_sums(
        self, variables: list[Tensor], inputs: Any, chunk: Chunks, weights: Tensor
    ) -> tuple[Tensor, Any]:
        logits, variables = self.network.stateless_call(
            split_weights(self.network, weights), variables, inputs, training=True
        )
        terms = self.loss.compute_terms(logits, chunk.targets)
        sums = ops.sum(chunk.weights[:, None] * terms, axis=0)
        return sums[0], (sums, list(variables))

    def _build_input(self, values: Tensor, chunk: Chunks, size: int) -> Any:
        return build_model_input(
            self.input_kind, values, chunk.starts, chunk.counts, size, self.is_packed
        )


def _repeat(count: int, body: Callable[[Tensor, Any], Any], initial: Any) -> Any:
    return body(0, initial) if count == 1 else ops.fori_loop(0, count, body, initial)


@lru_cache(maxsize=32)
def get_train_step(
    architecture: Architecture, loss: Loss, optimizer: str, is_packed: bool
) -> TrainStep:
    """Return this process's `TrainStep` for these arguments."""
    return TrainStep(architecture, loss, optimizer, is_packed)
