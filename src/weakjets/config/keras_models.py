"""A user's Keras model as a setting: the JSON definition of its layers. Nothing imports Keras."""

import json
import os
import zipfile
from typing import Annotated, Any

from pydantic import BeforeValidator

MAX_DEFINITION_BYTES = 2_000_000


def is_keras_model(value: Any) -> bool:
    """Return whether `value` is a Keras model, or the path of a .keras file."""
    if isinstance(value, str | os.PathLike):
        return str(value).endswith(".keras")
    return hasattr(value, "to_json") and hasattr(value, "layers")


def read_definition(value: Any) -> Any:
    """Return the canonical JSON definition of a Keras model, a .keras file or such a definition."""
    if not is_keras_model(value):
        text = value
    elif isinstance(value, str | os.PathLike):
        text = _read_archive(value)
    else:
        text = value.to_json()
    try:
        definition = json.loads(text) if len(text) <= MAX_DEFINITION_BYTES else None
    except (ValueError, TypeError, RecursionError):
        definition = None
    if not isinstance(definition, dict):
        raise ValueError(
            f"expected a Keras model or .keras file, defined in under {MAX_DEFINITION_BYTES} bytes"
        )
    # The optimiser and the loss are those of the method.
    definition.pop("compile_config", None)
    return json.dumps(definition, sort_keys=True, separators=(",", ":"))


def _read_archive(path: Any) -> bytes:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("config.json") as file:
            return file.read(MAX_DEFINITION_BYTES + 1)
    except (OSError, KeyError, zipfile.BadZipFile) as error:
        raise ValueError(f"cannot read the Keras model: {error}") from error


KerasDefinition = Annotated[str, BeforeValidator(read_definition)]
