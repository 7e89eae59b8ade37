"""A user's Keras model on the particle features."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from weakjets.config.models import PARTICLE_FEATURES, Architecture
from weakjets.errors import WeakjetsError
from weakjets.models.backend import Tensor, keras, ops
from weakjets.models.layers import RandomInitializers, Standardisation
from weakjets.models.onnx_session import OUTPUT_NAME
from weakjets.models.safe_definitions import build_defined_model

FEATURE_COUNT = len(PARTICLE_FEATURES)
INPUT_SHAPES = {"points": (None, FEATURE_COUNT), "mask": (None,)}


class UserModel(keras.Model):
    """Standardises the features, and passes them and their mask to the user's model."""

    def __init__(self, architecture: Architecture, random: RandomInitializers) -> None:
        super().__init__(name="user_model")
        assert architecture.definition is not None
        self.standardisation = Standardisation(FEATURE_COUNT)
        self.model = build_defined_model(architecture.definition, random.draw_seed())
        shapes = [tuple(tensor.shape[1:]) for tensor in getattr(self.model, "inputs", ())]
        expected = list(INPUT_SHAPES.values())
        if shapes not in (expected[:1], expected):
            raise WeakjetsError(
                f"keras_model has inputs of shapes {shapes}; expected keras.Input({expected[0]}) "
                f"for the features and, optionally, keras.Input({expected[1]}) for their mask"
            )
        output_shapes = [tuple(tensor.shape[1:]) for tensor in self.model.outputs]
        if output_shapes not in ([()], [(1,)]):
            raise WeakjetsError(
                f"keras_model has outputs of shapes {output_shapes}; expected one logit per jet"
            )
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        """Return one logit per jet."""
        mask = inputs["mask"]
        features = self.standardisation(inputs["points"]) * mask[:, :, None]
        # `__call__` would warn that the model's output has no mask.
        if len(self.model.inputs) > 1:
            logits = self.model.call([features, mask], training=training, mask=[mask > 0, None])
        else:
            logits = self.model.call(features, training=training, mask=mask > 0)
        return ops.cast(logits, "float32")

    def compute_output_spec(self, inputs: Any, training: bool = False) -> Any:
        """Return the symbolic output, without tracing `call`."""
        return keras.KerasTensor((None, 1))


def check_user_model(architecture: Architecture) -> None:
    """Raise unless the model's output is a logit that does not depend on the padding."""
    model, rng = UserModel(architecture, RandomInitializers(0)), np.random.default_rng(0)
    last_layer = model.model.layers[-1]
    if getattr(last_layer, "activation", None) in (
        keras.activations.sigmoid,
        keras.activations.softmax,
    ):
        raise WeakjetsError(
            f"keras_model ends in the activation {last_layer.activation.__name__}; remove it, "
            "because the output must be a logit"
        )
    if not model.trainable_variables:
        raise WeakjetsError("keras_model has no trainable weights")
    # Biases start at 0, which would hide the padding.
    for variable in [model.standardisation.factor, *model.trainable_variables]:
        variable.assign(variable.numpy() + rng.normal(0, 0.3, variable.shape).astype(np.float32))
    points = rng.normal(size=(8, 6, FEATURE_COUNT)).astype(np.float32)
    mask = np.broadcast_to(np.arange(6) < 2, (8, 6)).astype(np.float32)
    unpadded, padded = (
        np.asarray(model({"points": points[:, :width], "mask": mask[:, :width]}))
        for width in (2, 6)
    )
    if not np.abs(padded - unpadded).max() <= 0.01 * np.abs(unpadded).max():
        raise WeakjetsError(
            "the output of keras_model depends on the number of padded particles. Pool with "
            "GlobalAveragePooling1D, or multiply by a second input, the mask, before a sum."
        )


def export_user_graph(network: Any, feature_graph: bytes) -> bytes:
    """Return the ONNX graph of `network` after `feature_graph`, whose outputs are its inputs."""
    features = onnx.load_from_string(feature_graph)
    [opset] = features.opset_import
    signature = {
        name: keras.InputSpec("float32", (None, *shape), name=name)
        for name, shape in INPUT_SHAPES.items()
    }
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "network.onnx")
        network.export(path, "onnx", False, [signature], opset_version=opset.version)
        graph = onnx.compose.add_prefix_graph(onnx.load(path).graph, "user_")
    links = [(name, f"user_{name}") for name in INPUT_SHAPES]
    merged = onnx.compose.merge_graphs(features.graph, graph, links)
    merged.node.append(onnx.helper.make_node("Identity", [merged.output[0].name], [OUTPUT_NAME]))
    merged.output[0].name = OUTPUT_NAME
    features.graph.CopyFrom(merged)
    return features.SerializeToString()
