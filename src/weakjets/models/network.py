"""A registered model together with the sign of its output, and its weights by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from weakjets.config.models import Architecture
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array
from weakjets.models.backend import Tensor, keras, ops
from weakjets.models.layers import RandomInitializers, Weights
from weakjets.models.registry import get_model_spec
from weakjets.models.weight_files import SIGN_NAME


class Network(keras.Model):
    """Maps a batch to one logit per jet. The weight `output/sign` orients any model's score.

    Args:
        architecture: Selects the model from the registry.
        seed: Decides the initial weights and the dropout masks.
    """

    def __init__(self, architecture: Architecture, seed: int = 0) -> None:
        layer_name, weight_name = SIGN_NAME.split("/")
        super().__init__(name=layer_name)
        self.model = get_model_spec(architecture).build_model(
            architecture, RandomInitializers(seed)
        )
        self._has_own_names = architecture.definition is None
        self.sign = self.add_weight(
            (), lambda shape, dtype: np.ones(shape, np.float32), trainable=False, name=weight_name
        )
        self.built = True

    def call(self, inputs: Any, training: bool = False) -> Tensor:
        """Return one logit per jet; higher is more quark-like."""
        return ops.reshape(self.model(inputs, training=training), (-1,)) * self.sign

    def get_named_variables(self) -> dict[str, Any]:
        """Return the trainable and non-trainable variables by name, without random states."""
        if self._has_own_names:
            return {variable.path: variable for variable in self.weights}
        # The automatic names of a user's inner layers differ between processes, and can repeat.
        own = {f"keras/{index}": weight for index, weight in enumerate(self.model.model.weights)}
        return own | {v.path: v for v in (self.sign, *self.model.standardisation.weights)}

    def get_named_weights(self) -> Weights:
        """Return the values of `get_named_variables`."""
        return {name: np.array(v.numpy()) for name, v in self.get_named_variables().items()}

    def assign_named_weights(self, weights: Mapping[str, Array], is_complete: bool = True) -> None:
        """Assign `weights` by name. Unless `is_complete`, the other weights keep their values."""
        variables = self.get_named_variables()
        if weights.keys() - variables.keys() or (is_complete and len(weights) < len(variables)):
            raise WeakjetsError(
                f"the weights {sorted(weights)} are not those of the model: {sorted(variables)}"
            )
        for name, values in weights.items():
            if values.shape != tuple(variables[name].shape):
                raise WeakjetsError(
                    f"the weight {name} has shape {values.shape}, but the model needs "
                    f"{tuple(variables[name].shape)}"
                )
            variables[name].assign(values)
