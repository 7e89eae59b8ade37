"""Builds a Keras model from its JSON definition, if that names only layers and operations.

Keras's own `safe_mode` admits layers that open files, so a list of allowed classes precedes it.
"""

import json
import random
from collections.abc import Iterator
from typing import Any

from weakjets.errors import WeakjetsError
from weakjets.models.backend import keras

_CONTAINER_CLASSES = {
    *("__keras_tensor__", "__tensor__", "__numpy__"),
    *("__tuple__", "__slice__", "__ellipsis__"),
}
_MODEL_CLASSES = {
    ("keras", "Sequential"),
    ("keras", "DTypePolicy"),
    ("keras.src.models.functional", "Functional"),
}
# All classes of these modules only compute.
_MODULES = {
    "keras.initializers",
    *("keras.src.ops.core", "keras.src.ops.math", "keras.src.ops.nn", "keras.src.ops.numpy"),
}
ALLOWED_LAYERS = {
    *("InputLayer", "Dense", "EinsumDense", "Conv1D", "TimeDistributed", "Embedding", "Identity"),
    *("Activation", "ReLU", "LeakyReLU", "PReLU", "ELU", "Softmax", "Rescaling"),
    *("BatchNormalization", "LayerNormalization", "RMSNormalization", "UnitNormalization"),
    *("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "SpatialDropout1D"),
    *("Attention", "AdditiveAttention", "MultiHeadAttention", "GroupQueryAttention"),
    *("Masking", "GlobalAveragePooling1D", "GlobalMaxPooling1D"),
    *("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate", "Dot"),
    *("Flatten", "Reshape", "Permute", "RepeatVector"),
}


def build_defined_model(definition: str, seed: int) -> Any:
    """Return the model of `definition`, with the initial weights that `seed` decides."""
    config = json.loads(definition)
    for entry in _iterate_mappings(config):
        _check_entry(entry)
    # Keras draws the seed of each initialiser and dropout layer from this global generator.
    state = random.getstate()
    random.seed(seed)
    try:
        return keras.saving.deserialize_keras_object(config, safe_mode=True)
    except Exception as error:  # Each layer validates its arguments in its own way.
        raise WeakjetsError(f"keras_model: Keras cannot build it: {error}") from error
    finally:
        random.setstate(state)


def _iterate_mappings(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from _iterate_mappings(part)


def _check_entry(entry: dict[str, Any]) -> None:
    if entry.get("trainable") is False:
        raise WeakjetsError(
            f"keras_model: the layer {entry.get('name')!r} has trainable = False, but only the "
            "model's definition is used, so its weights would stay random"
        )
    for key, value in entry.items():
        if value and key.endswith(("_regularizer", "_constraint")):
            raise WeakjetsError(
                f"keras_model: the layer {entry.get('name')!r} has a {key}, which the training "
                "would not apply"
            )
    if "class_name" not in entry:
        return
    module, name = str(entry.get("module")), str(entry["class_name"])
    registered = keras.saving.get_custom_objects().get(str(entry.get("registered_name")))
    is_allowed = (
        name in _CONTAINER_CLASSES
        or (module, name) in _MODEL_CLASSES
        or (module == "keras.layers" and name in ALLOWED_LAYERS)
        or (module in _MODULES and name[:1].isupper())
        # This process has defined the class, so its code does not come from the definition.
        or (isinstance(registered, type) and registered.__name__ == name and module != "None")
    )
    if not is_allowed:
        raise WeakjetsError(
            f"keras_model: {module}.{name} is not among the allowed Keras layers and operations. "
            "Define your own as a class with @keras.saving.register_keras_serializable(), and "
            "import it before you train or load the tagger."
        )
