"""Initialisers and layers that several models share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.models.backend import Tensor, keras

Initializer = Callable[..., Array]
Weights = dict[str, Array]


def initialise_zeros(shape: tuple[int, ...], dtype: Any = None) -> Array:
    """Return zeros. Keras's own initialiser compiles a kernel for each shape on JAX."""
    return np.zeros(shape, np.float32)


class RandomInitializers:
    """Keras's initial distributions, drawn by NumPy: equal on all backends, with no compilation."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def draw_seed(self) -> int:
        """Return a seed for a Keras `SeedGenerator`."""
        return int(self._rng.integers(1, 2**31 - 1))

    def draw_glorot_uniform(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        """Return a dense kernel as `GlorotUniform` does."""
        limit = np.sqrt(6 / sum(shape))
        return self._rng.uniform(-limit, limit, shape).astype(np.float32)

    def draw_normal(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        """Return a kernel as `RandomNormal` does."""
        return self._rng.normal(0, 0.05, shape).astype(np.float32)

    def draw_variance_scaling(self, shape: tuple[int, ...], dtype: Any = None) -> Array:
        """Return a kernel as `VarianceScaling` does: truncated at 2σ, with variance 1 / fan-in."""
        values = self._rng.normal(size=shape)
        while (is_outside := np.abs(values) > 2).any():
            values[is_outside] = self._rng.normal(size=is_outside.sum())
        truncated_std = 0.87962566
        return (values / truncated_std / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)


def build_dense(
    name: str, input_size: int, unit_count: int, initializer: Initializer, activation: Any = None
) -> Any:
    """Return a `Dense` layer whose weights exist already."""
    layer = keras.layers.Dense(
        unit_count,
        activation,
        kernel_initializer=initializer,
        bias_initializer=initialise_zeros,
        name=name,
    )
    layer.build((None, input_size))
    return layer


class Standardisation(keras.layers.Layer):
    """Computes (x − mean) × factor. Its weights come from `build_standardisation_weights`."""

    def __init__(self, size: int) -> None:
        super().__init__(name="standardisation")
        self.mean = self.add_weight((size,), initialise_zeros, trainable=False, name="mean")
        self.factor = self.add_weight((size,), initialise_zeros, trainable=False, name="factor")
        self.built = True

    def call(self, values: Tensor) -> Tensor:
        """Return the standardised `values`."""
        return (values - self.mean) * self.factor

    def compute_output_shape(self, input_shape: Any) -> Any:
        """Return `input_shape`."""
        return input_shape


def build_standardisation_weights(mean: Array, scale: Array) -> Weights:
    """Return the weights of a `Standardisation`, by name. A constant input gets the factor 0."""
    factor = np.divide(1, scale, np.zeros_like(scale), where=scale > 1e-12)
    return {
        "standardisation/mean": mean.astype(np.float32),
        "standardisation/factor": factor.astype(np.float32),
    }
