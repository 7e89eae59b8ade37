"""The variables of a training, and the optimisers that update them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.models.backend import Tensor, ops
from weakjets.models.network import Network


class TrainingState(NamedTuple):
    """Everything that an update changes, as arrays or tensors.

    Attributes:
        weights: All trainable weights in one vector, so that an update is a few operations.
        non_trainable_variables: For example the standardisation and the dropout seeds.
        momentum: Adam's running mean of the gradient.
        variance: Adam's running mean of the squared gradient.
        update_count: The number of updates so far.
    """

    weights: Tensor
    non_trainable_variables: list[Tensor]
    momentum: Tensor
    variance: Tensor
    update_count: Tensor


def build_initial_state(network: Network) -> TrainingState:
    """Return the state, as NumPy arrays, that starts from the variables of `network`."""
    weights = np.concatenate([np.ravel(v.numpy()) for v in network.trainable_variables])
    non_trainable = [np.array(v.numpy()) for v in network.non_trainable_variables]
    zeros = np.zeros_like(weights)
    return TrainingState(weights, non_trainable, zeros, zeros, np.zeros((), np.float32))


def split_weights(network: Network, weights: Tensor, module: Any = ops) -> list[Tensor]:
    """Return the vector `weights` in the shapes of the trainable variables of `network`.

    `module` is `keras.ops` for tensors, or `numpy` for arrays.
    """
    shapes = [tuple(variable.shape) for variable in network.trainable_variables]
    ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
    parts = module.split(weights, ends)[:-1]
    return [module.reshape(part, shape) for part, shape in zip(parts, shapes, strict=True)]


def extract_named_weights(network: Network, state: TrainingState) -> Mapping[str, Array]:
    """Return the trainable and non-trainable weights of `state`, by their names in `network`."""
    variables = network.trainable_variables + network.non_trainable_variables
    values = split_weights(network, state.weights, np) + state.non_trainable_variables
    by_id = dict(zip(map(id, variables), values, strict=True))
    return {name: by_id[id(variable)] for name, variable in network.get_named_variables().items()}


def apply_adam(state: TrainingState, gradient: Tensor, learning_rate: Tensor) -> TrainingState:
    """Return `state` after Keras's Adam with its defaults; TensorFlow has no stateless form."""
    update_count = state.update_count + 1
    momentum = state.momentum + (gradient - state.momentum) * (1 - 0.9)
    variance = state.variance + (gradient * gradient - state.variance) * (1 - 0.999)
    step_size = learning_rate * ops.sqrt(1 - 0.999**update_count) / (1 - 0.9**update_count)
    weights = state.weights - step_size * momentum / (ops.sqrt(variance) + 1e-7)
    return TrainingState(weights, state.non_trainable_variables, momentum, variance, update_count)


def apply_sgd(state: TrainingState, gradient: Tensor, learning_rate: Tensor) -> TrainingState:
    """Return `state` after one step of plain gradient descent."""
    weights = state.weights - learning_rate * gradient
    return state._replace(weights=weights, update_count=state.update_count + 1)


OPTIMIZERS = {"adam": apply_adam, "sgd": apply_sgd}
