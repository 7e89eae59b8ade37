"""Whole networks, from an encoder's batch to logits: as ONNX graphs, or compiled by Keras."""

import threading
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from weakjets.config.models import MODEL_TRAITS, Architecture
from weakjets.encoding.encoded_jets import EncodedJets, pad_rows, round_up_size
from weakjets.encoding.encoders import InputEncoder
from weakjets.jets.kinematics import Array
from weakjets.models import backend
from weakjets.models.backend import Tensor, ops
from weakjets.models.batch_layouts import build_model_input, gather_padded
from weakjets.models.network import Network
from weakjets.models.onnx_conversion import convert_to_onnx
from weakjets.models.onnx_session import OnnxSession
from weakjets.models.registry import get_model_spec
from weakjets.models.user_model import export_user_graph

# Half precision halves a dataset. Its rounding is far below the noise of a training.
FEATURE_DTYPE = "float16"
# The fixed shapes of GPU calls: the flat values, the padded widths, and the jets in one call.
MIN_ITEM_CAPACITY, MIN_WIDTH, MAX_PAIR_COUNT, MAX_JET_COUNT = 2**20, 64, 2**25, 4096
# Keras's settings are global, and two threads would compile one function twice.
_BACKEND_LOCK = threading.RLock()


def build_network(architecture: Architecture, weights: Mapping[str, Array]) -> Network:
    """Return the network with `weights`, or raise if they are not those of `architecture`."""
    with _BACKEND_LOCK, backend.use_default_settings():
        network = Network(architecture)
        network.assign_named_weights(weights)
    return network


def build_graph(
    architecture: Architecture, weights: Mapping[str, Array], encoder: InputEncoder
) -> bytes:
    """Return the ONNX graph from the batches of `encoder` to logits."""
    compute_features = get_model_spec(architecture).compute_features or (lambda inputs: inputs)
    # Products of weights are computed now, on the backend's device, and stored as constants.
    with _BACKEND_LOCK, backend.use_default_settings(), backend.use_full_precision():
        network = build_network(architecture, weights)
        if architecture.definition is not None:
            feature_graph = convert_to_onnx(compute_features, encoder.input_shape)
            return export_user_graph(network, feature_graph)
        return convert_to_onnx(lambda x: network.call(compute_features(x)), encoder.input_shape)


def compute_training_features(
    architecture: Architecture, encoder: InputEncoder, jets: EncodedJets
) -> EncodedJets:
    """Return `jets` after the model's `compute_features`, which has no weights."""
    compute_features = get_model_spec(architecture).compute_features
    if compute_features is None:
        return jets
    if backend.ON_GPU:
        return get_device_functions(architecture).compute_features(jets)
    with _BACKEND_LOCK:
        session = _get_feature_session(compute_features, encoder)
    return session.compute_point_outputs(jets, FEATURE_DTYPE)


@cache
def _get_feature_session(compute_features: Any, encoder: InputEncoder) -> OnnxSession:
    with backend.use_default_settings():
        graph = convert_to_onnx(lambda x: compute_features(x)["points"], encoder.input_shape)
    return OnnxSession(graph, encoder)


class DeviceFunctions:
    """An architecture's inference, compiled for a few fixed shapes. The weights are arguments."""

    def __init__(self, architecture: Architecture) -> None:
        self._kind = MODEL_TRAITS[architecture.model].input_kind
        self._spec = get_model_spec(architecture)
        self._feature_function: Any = self._spec.compute_features
        self._network = Network(architecture)
        self._compiled_logits = backend.compile_function(
            self._trace_logits, ["width"], self._spec.uses_xla_on_cpu
        )
        self._compiled_features = backend.compile_function(self._trace_features, ["width"])

    def compute_logits(self, weights: Mapping[str, Array], jets: EncodedJets) -> Array:
        """Return the logit of each of `jets` under `weights`."""
        values = _upload_values(jets)
        calls = list(_plan_calls(jets, self._spec.max_padded_point_count))
        tensors = {name: ops.convert_to_tensor(array) for name, array in weights.items()}
        with _BACKEND_LOCK, backend.use_default_settings(), backend.use_full_precision():
            results = [
                self._compiled_logits(tensors, values, starts, counts, width=width)
                for _, starts, counts, width in calls
            ]
        logits = np.empty(len(jets), np.float32)
        for (indices, *_), result in zip(calls, results, strict=True):
            logits[indices] = np.asarray(result)[: len(indices)]
        return logits

    def compute_features(self, jets: EncodedJets) -> EncodedJets:
        """Return the features of each point of `jets`."""
        values, features = _upload_values(jets), None
        calls = list(_plan_calls(jets, self._spec.max_padded_point_count))
        with _BACKEND_LOCK, backend.use_default_settings(), backend.use_full_precision():
            for _, starts, counts, width in calls:
                part = self._compiled_features(values, starts, counts, width=width)
                # Each call fills other rows, and leaves zeros elsewhere.
                features = part if features is None else features + part
        return EncodedJets(np.asarray(features)[: len(jets.values)], jets.counts)

    def _trace_logits(
        self, weights: dict[str, Tensor], values: Tensor, starts: Tensor, counts: Tensor, width: int
    ) -> Tensor:
        if self._feature_function is None:
            inputs = build_model_input(self._kind, values, starts, counts, width, is_packed=False)
        else:
            inputs = self._feature_function(gather_padded(values, starts, counts, width)[0])
        network = self._network
        by_id = {id(v): weights[name] for name, v in network.get_named_variables().items()}
        trainable = [by_id[id(variable)] for variable in network.trainable_variables]
        others = [by_id.get(id(v), v.value) for v in network.non_trainable_variables]
        return network.stateless_call(trainable, others, inputs)[0]

    def _trace_features(self, values: Tensor, starts: Tensor, counts: Tensor, width: int) -> Tensor:
        points = self._feature_function(gather_padded(values, starts, counts, width)[0])["points"]
        rows = ops.reshape(ops.cast(points, FEATURE_DTYPE), (-1, points.shape[2]))
        # `starts` increases, so the jet of each row of `values` is found by bisection.
        indices = ops.arange(values.shape[0], dtype="int32")
        jet_indices = ops.zeros_like(indices)
        for exponent in reversed(range(starts.shape[0].bit_length())):
            candidates = ops.minimum(jet_indices + 2**exponent, starts.shape[0] - 1)
            jet_indices = ops.where(
                ops.take(starts, candidates) <= indices, candidates, jet_indices
            )
        positions = indices - ops.take(starts, jet_indices)
        is_own = ops.logical_and(positions >= 0, positions < ops.take(counts, jet_indices))
        own_rows = ops.take(rows, (jet_indices * width + positions) * ops.cast(is_own, "int32"), 0)
        return own_rows * ops.cast(is_own, FEATURE_DTYPE)[:, None]


@lru_cache(maxsize=16)
def _build_device_functions(architecture: Architecture) -> DeviceFunctions:
    with backend.use_default_settings():
        return DeviceFunctions(architecture)


def get_device_functions(architecture: Architecture) -> DeviceFunctions:
    """Return the `DeviceFunctions` that all networks of `architecture` share."""
    with _BACKEND_LOCK:
        return _build_device_functions(architecture)


def _upload_values(jets: EncodedJets) -> Tensor:
    capacity = round_up_size(max(len(jets.values), MIN_ITEM_CAPACITY))
    return ops.convert_to_tensor(pad_rows(jets.values, capacity))


def _plan_calls(
    jets: EncodedJets, max_point_count: int
) -> Iterator[tuple[Array, Array, Array, int]]:
    """Yield each call's jet indices, their padded starts and counts, and their padded width."""
    widths = 2 ** np.ceil(np.log2(np.maximum(jets.counts, MIN_WIDTH))).astype(np.int64)
    for width in np.unique(widths).tolist():
        jet_count = min(MAX_PAIR_COUNT // width**2, max_point_count // width, MAX_JET_COUNT)
        selected = np.flatnonzero(widths == width)
        for first in range(0, len(selected), jet_count):
            indices = selected[first : first + jet_count]
            starts = np.full(jet_count, len(jets.values), np.int32)
            starts[: len(indices)] = jets.starts[indices]
            yield indices, starts, pad_rows(jets.counts[indices].astype(np.int32), jet_count), width
