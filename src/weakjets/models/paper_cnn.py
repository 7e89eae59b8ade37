"""The convolutional network of Komiske et al., in an order of operations that is cheaper."""

from typing import Any

import numpy as np

from weakjets.config.models import Architecture
from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.jets.images import PIXEL_COUNT, SIDE
from weakjets.models import convolutions
from weakjets.models.backend import BACKEND, ON_GPU, Tensor, keras, ops
from weakjets.models.cpu_kernels import FILTER_COUNT
from weakjets.models.layers import (
    RandomInitializers,
    Standardisation,
    Weights,
    build_dense,
    build_standardisation_weights,
    initialise_zeros,
)

KERNEL_SIZES, UNIT_COUNT, DROPOUT_RATE = (8, 4, 4), 128, 0.1


class PaperCnn(keras.Model):
    """Three convolutions with max-pooling and a dense layer, on images × 33 × 33."""

    def __init__(self, architecture: Architecture, random: RandomInitializers) -> None:
        super().__init__(name="cnn")
        self.uses_cpu_kernels = BACKEND == "tensorflow" and not ON_GPU
        self.activation = keras.activations.get(architecture.activation or "elu")
        self.standardisation = Standardisation(PIXEL_COUNT)
        self.kernels, self.biases = [], []
        for index, size in enumerate(KERNEL_SIZES):
            shape = (size, size, FILTER_COUNT if index else 1, FILTER_COUNT)
            kernel = self.add_weight(shape, random.draw_variance_scaling, name=f"kernel_{index}")
            self.kernels.append(kernel)
            self.biases.append(self.add_weight(shape[3:], initialise_zeros, name=f"bias_{index}"))
        glorot = random.draw_glorot_uniform
        self.hidden = build_dense("hidden", FILTER_COUNT, UNIT_COUNT, glorot, self.activation)
        self.head = build_dense("head", UNIT_COUNT, 2, glorot)
        self.dropout_seed = keras.random.SeedGenerator(random.draw_seed())
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        """Return the difference of the paper's two output logits."""
        apply_first_layer, apply_later_layer, activate = self._choose_functions(images)
        factor = ops.reshape(self.standardisation.factor, (SIDE, SIDE))
        background = -ops.reshape(self.standardisation.mean, (SIDE, SIDE)) * factor
        kernels = [ops.convert_to_tensor(kernel) for kernel in self.kernels]
        biases = [ops.convert_to_tensor(bias) for bias in self.biases]
        # A bias and an increasing activation commute with max-pooling, which leaves a quarter.
        maps = activate(apply_first_layer(images * factor, background, kernels[0], biases[0]))
        for kernel, bias in zip(kernels[1:], biases[1:], strict=True):
            # Spatial dropout has one factor for each image and channel.
            factors = None
            if training:
                factors = self._apply_dropout(ops.ones((maps.shape[0], FILTER_COUNT)), training)
            maps = activate(apply_later_layer(maps, factors, kernel) + bias)
        hidden = self.hidden(self._apply_dropout(ops.reshape(maps, (-1, FILTER_COUNT)), training))
        logits = self.head(self._apply_dropout(hidden, training))
        return logits[:, 1] - logits[:, 0]

    def compute_output_spec(self, images: Any, training: bool = False) -> Any:
        """Return the symbolic output, without tracing `call`."""
        return keras.KerasTensor((None,))

    def _choose_functions(self, images: Tensor) -> tuple[Any, Any, Any]:
        """Return the functions for the first layer, the later layers and the activation."""
        if not self.uses_cpu_kernels or keras.backend.is_keras_tensor(images):
            return convolutions.apply_first_layer, convolutions.apply_later_layer, self.activation
        from weakjets.models.cpu_kernels import host, sparse_conv, winograd

        activate = host.apply_elu if self.activation is keras.activations.elu else self.activation
        return sparse_conv.apply_first_layer, winograd.apply_later_layer, activate

    def _apply_dropout(self, values: Tensor, training: bool) -> Tensor:
        if not training:
            return values
        return keras.random.dropout(values, DROPOUT_RATE, seed=self.dropout_seed)


def fit_pixel_standardisation(jets: EncodedJets) -> Weights:
    """Return weights that scale each pixel to mean 0 and variance 1, as in the paper."""
    pixels, values = jets.values[:, 0].astype(np.int64), jets.values[:, 1].astype(np.float64)
    mean = np.bincount(pixels, values, PIXEL_COUNT) / len(jets)
    variance = np.bincount(pixels, values * values, PIXEL_COUNT) / len(jets) - mean**2
    return build_standardisation_weights(mean, np.sqrt(np.maximum(variance, 0)) + 1e-5)
