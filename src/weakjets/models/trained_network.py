"""A trained network: it computes logits, and converts to and from files. It imports no Keras."""

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import awkward as ak
import numpy as np

from weakjets.config.training import TrainingConfig
from weakjets.encoding.encoders import build_encoder
from weakjets.encoding.parallel import map_in_threads
from weakjets.errors import WeakjetsError
from weakjets.jets.constituents import iterate_slices
from weakjets.jets.kinematics import Array
from weakjets.models.onnx_session import GRAPH_FILE_NAME, OnnxSession, check_self_contained
from weakjets.models.weight_files import (
    WEIGHTS_FILE_NAME,
    WHITENING_NAME,
    deserialize_weights,
    serialize_weights,
)
from weakjets.samples.features import FeatureSet

NETWORK_FILE_NAMES = (WEIGHTS_FILE_NAME, GRAPH_FILE_NAME)


class TrainedNetwork:
    """A model with its trained weights.

    Args:
        config: The settings of its training.
        features: Its resolved per-jet features.
        weights: All its weights, by name.
        graph: Its ONNX graph. If None, it is converted from the Keras model when first needed.
    """

    def __init__(
        self,
        config: TrainingConfig,
        features: FeatureSet,
        weights: Mapping[str, Array],
        graph: bytes | None = None,
    ) -> None:
        self.config, self.features, self.weights = config, features, dict(weights)
        self.encoder = build_encoder(config, features)
        self._graph = graph
        self.architecture = config.architecture
        # Such weights come from tagger formats 1 and 2, and stay when those are saved again.
        if config.model == "particles" and WHITENING_NAME not in weights:
            self.architecture = replace(self.architecture, has_ranked_features=True)

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 digest of the weights. It is equal in all stored formats."""
        digest = hashlib.sha256()
        for name, values in sorted(self.weights.items()):
            digest.update(name.encode() + values.astype("<f4").tobytes())
        return digest.hexdigest()

    def get_graph(self) -> bytes:
        """Return the serialised ONNX graph from the encoder's batches to logits."""
        if self._graph is None:
            from weakjets.models.inference import build_graph

            self._graph = build_graph(self.architecture, self.weights, self.encoder)
        return self._graph

    @cached_property
    def _session(self) -> OnnxSession:
        return OnnxSession(self.get_graph(), self.encoder)

    def compute_logits(self, jets: ak.Array) -> Array:
        """Return one float32 logit for each of the flat, usable `jets`.

        They are computed on the GPU if this process has loaded a Keras backend that uses one, and
        otherwise by ONNX Runtime on the CPU. A user's own model always runs in Keras.
        """
        if not len(jets):
            return np.zeros(0, np.float32)
        # A table model is faster on the CPU than its inputs can be copied to a GPU.
        if self.config.keras_model or (_is_gpu_in_use() and not self.config.takes_columns):
            parts = map_in_threads(self._compute_logits_in_keras, iterate_slices(jets))
        else:
            blocks = map(self.encoder.encode, iterate_slices(jets))
            parts = map(self._session.compute_jet_outputs, blocks)
        return np.concatenate(list(parts))

    def _compute_logits_in_keras(self, jets: ak.Array) -> Array:
        from weakjets.models.inference import get_device_functions

        functions = get_device_functions(self.architecture)
        return functions.compute_logits(self.weights, self.encoder.encode(jets))

    def serialize(self) -> dict[str, bytes]:
        """Return the content of the network's files, by file name."""
        files = {WEIGHTS_FILE_NAME: serialize_weights(self.weights)}
        return files if self.config.keras_model else files | {GRAPH_FILE_NAME: self.get_graph()}

    @classmethod
    def deserialize(
        cls,
        files: Mapping[str, bytes],
        config: TrainingConfig,
        features: FeatureSet,
        format_version: int,
    ) -> Self:
        """Return the network that `files` hold. No code in them is run.

        Format 1 and a user's own model have no graph, so loading them imports Keras.
        """
        has_graph = format_version > 1 and not config.keras_model
        required = NETWORK_FILE_NAMES if has_graph else (WEIGHTS_FILE_NAME,)
        if missing := [name for name in required if name not in files]:
            raise WeakjetsError(f"the tagger has no {missing[0]}")
        weights = deserialize_weights(files[WEIGHTS_FILE_NAME], config.model, format_version)
        network = cls(config, features, weights, files[GRAPH_FILE_NAME] if has_graph else None)
        if config.keras_model:
            from weakjets.models.inference import build_network

            build_network(network.architecture, weights)
        else:
            check_self_contained(network.get_graph())
        return network

    def __reduce__(self) -> tuple[Any, ...]:
        # The graph is included, so that a worker process needs no Keras.
        graph = None if self.config.keras_model else self.get_graph()
        return type(self), (self.config, self.features, self.weights, graph)


def _is_gpu_in_use() -> bool:
    return getattr(sys.modules.get("weakjets.models.backend"), "ON_GPU", False)
