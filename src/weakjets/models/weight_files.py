"""The file weights.npz: arrays by name, or by position in tagger format 1."""

import io
import zipfile
from collections.abc import Mapping

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array

WEIGHTS_FILE_NAME = "weights.npz"
SIGN_NAME, WHITENING_NAME = "output/sign", "deep_set/whitening"
MAX_WEIGHT_BYTES = 200_000_000


def _list_dense_weights(*layer_names: str) -> tuple[str, ...]:
    return tuple(f"{layer}/{weight}" for layer in layer_names for weight in ("kernel", "bias"))


_STANDARDISATION = ("standardisation/mean", "standardisation/factor")
_CONVOLUTIONS = tuple(
    f"cnn/{weight}_{index}" for index in range(3) for weight in ("kernel", "bias")
)
_FORMAT_1_ORDER = {
    "particles": _STANDARDISATION + _list_dense_weights("embed", "hidden", "head"),
    "image_net": _STANDARDISATION + _list_dense_weights("embed", "hidden", "head"),
    "dense": _STANDARDISATION + _list_dense_weights("first", "second", "head"),
    "paper_cnn": _CONVOLUTIONS + _STANDARDISATION + _list_dense_weights("hidden", "head"),
    "dery": _STANDARDISATION + _list_dense_weights("hidden", "head"),
    "histogram": ("grid/scores", "grid/edges", "grid/strides"),
}


def serialize_weights(weights: Mapping[str, Array]) -> bytes:
    """Return the content of weights.npz."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **weights)
    return buffer.getvalue()


def deserialize_weights(content: bytes, model: str, format_version: int) -> dict[str, Array]:
    """Return the finite float32 arrays of weights.npz, under their names."""
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_WEIGHT_BYTES:
                raise ValueError(f"it expands to over {MAX_WEIGHT_BYTES} bytes")
            weights = {name: archive[name].astype(np.float32) for name in archive.files}
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise WeakjetsError(f"cannot read {WEIGHTS_FILE_NAME}: {error}") from error
    if format_version == 1:
        weights = _name_positional_weights(weights, model)
    if invalid := [name for name, values in weights.items() if not np.isfinite(values).all()]:
        raise WeakjetsError(f"{WEIGHTS_FILE_NAME} has NaN or infinite values in {invalid[0]}")
    return weights


def _name_positional_weights(arrays: Mapping[str, Array], model: str) -> dict[str, Array]:
    names = {f"arr_{index}": name for index, name in enumerate(_FORMAT_1_ORDER[model])}
    if arrays.keys() != names.keys():
        raise WeakjetsError(
            f"{WEIGHTS_FILE_NAME} has the arrays {sorted(arrays)}, but model {model} in format 1 "
            f"has arr_0 to arr_{len(names) - 1}"
        )
    # Format 1 stored the score's sign in the last layer's weights.
    return {name: arrays[key] for key, name in names.items()} | {SIGN_NAME: np.ones((), np.float32)}
