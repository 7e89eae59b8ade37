"""The encoded jets of a training, which the trainings of one study run share."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence

import awkward as ak

from weakjets.config.models import Architecture
from weakjets.config.training import TrainingConfig
from weakjets.encoding.cache import EncodingCache
from weakjets.encoding.dataset import EncodedDataset
from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.encoding.encoders import build_encoder
from weakjets.encoding.parallel import map_in_threads
from weakjets.io.run_directory import get_run_directory
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.models.backend import describe_device
from weakjets.models.inference import compute_training_features
from weakjets.models.registry import get_model_spec
from weakjets.samples.features import FeatureSet
from weakjets.training import execution


def encode_mixtures(
    config: TrainingConfig,
    architecture: Architecture,
    features: FeatureSet,
    mixture_sets: Sequence[MixtureSet],
) -> EncodedDataset:
    """Return the model's inputs for all samples of `mixture_sets`, end to end."""
    encoder, strategy = build_encoder(config, features), execution.get_strategy()

    def iterate_blocks() -> Iterator[ak.Array]:
        for mixtures in mixture_sets:
            for sample in mixtures.samples:
                yield from sample.iterate_blocks()

    def encode_block(jets: ak.Array) -> EncodedJets:
        return compute_training_features(architecture, encoder, encoder.encode(jets))

    # On a CPU, the threads are already in use within each block.
    map_blocks = map if strategy.is_packed else map_in_threads
    encoded = map_blocks(encode_block, iterate_blocks())
    if (directory := get_run_directory()) is None:
        return EncodedDataset.from_blocks(encoded, strategy.max_resident_bytes)
    key = _compute_key(architecture, map_blocks(encoder.encode, iterate_blocks()))
    return EncodingCache(directory).load_or_encode(key, encoded, strategy.max_resident_bytes)


def _compute_key(architecture: Architecture, inputs: Iterable[EncodedJets]) -> str:
    """Return a digest of all that the training features of the encoder's `inputs` depend on."""
    compute_features = get_model_spec(architecture).compute_features
    function_name = compute_features.__qualname__ if compute_features else None
    digest = hashlib.sha256(repr((function_name, describe_device())).encode())
    for block in inputs:
        digest.update(repr((len(block), block.values.shape)).encode())
        digest.update(block.counts.tobytes())
        digest.update(block.values.tobytes())
    return digest.hexdigest()
