"""Runs a network's ONNX graph on the CPU, without importing Keras or the `onnx` package."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime
from google.protobuf import empty_pb2, message, unknown_fields

from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.encoding.encoders import Batch, InputEncoder
from weakjets.encoding.parallel import map_in_threads
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array

GRAPH_FILE_NAME = "network.onnx"
INPUT_NAME, OUTPUT_NAME = "inputs", "outputs"

# The field numbers of onnx.proto that a graph may use, and the message type of those that need
# checking. This excludes custom operators, functions, subgraphs (loops) and external data.
_ALLOWED_FIELDS: dict[str, dict[int, str | None]] = {
    # ir_version, graph, opset_import
    "ModelProto": {1: None, 7: "GraphProto", 8: None},
    # node, name, initializer, input, output
    "GraphProto": {1: "NodeProto", 2: None, 5: "TensorProto", 11: None, 12: None},
    # input, output, op_type, attribute
    "NodeProto": {1: None, 2: None, 4: None, 5: "AttributeProto"},
    # name, i, ints, type
    "AttributeProto": {1: None, 3: None, 8: None, 20: None},
    # dims, data_type, name, raw_data
    "TensorProto": {1: None, 2: None, 8: None, 9: None},
}


def check_self_contained(content: bytes, message_type: str = "ModelProto") -> None:
    """Raise unless the graph `content` has only standard operators and embedded constants."""
    try:
        fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(content))
    except (message.DecodeError, TypeError) as error:
        raise WeakjetsError(f"{GRAPH_FILE_NAME} is not an ONNX graph: {error}") from error
    allowed = _ALLOWED_FIELDS[message_type]
    for field in fields:
        if field.field_number not in allowed:
            raise WeakjetsError(
                f"{GRAPH_FILE_NAME} uses field {field.field_number} of {message_type}; a tagger's "
                "graph must have no custom operators, subgraphs or external data"
            )
        if field_type := allowed[field.field_number]:
            check_self_contained(field.data, field_type)


class OnnxSession:
    """A loaded graph, and the encoder whose batches it takes. It is thread-safe."""

    def __init__(self, graph: bytes, encoder: InputEncoder) -> None:
        self._encoder = encoder
        options = onnxruntime.SessionOptions()
        # Batches are small enough for the cache, so threads work on different batches instead.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exception types have no other common base.
            raise WeakjetsError(f"cannot load {GRAPH_FILE_NAME}: {error}") from error

    def compute_jet_outputs(self, jets: EncodedJets) -> Array:
        """Return the output of a graph that gives one number for each of `jets`."""
        outputs = np.empty(len(jets), np.float32)
        for indices, values in self._run_batches(jets):
            outputs[indices] = values
        return outputs

    def compute_point_outputs(self, jets: EncodedJets, dtype: Any) -> EncodedJets:
        """Return the output of a graph that gives one row for each point of `jets`."""
        size = self._session.get_outputs()[0].shape[-1]
        outputs = np.empty((len(jets.values), size), dtype)
        for indices, values in self._run_batches(jets):
            mask = jets.compute_mask(indices, values.shape[1])
            outputs[jets.compute_item_indices(indices)] = values[mask]
        return EncodedJets(outputs, jets.counts)

    def _run_batches(self, jets: EncodedJets) -> Iterator[tuple[Array, Array]]:
        def run_batch(batch: Batch) -> tuple[Array, Array]:
            indices, inputs = batch
            return indices, self._session.run(None, {INPUT_NAME: inputs})[0]

        return map_in_threads(run_batch, self._encoder.iterate_batches(jets))
