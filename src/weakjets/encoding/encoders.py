"""The encoders, which turn awkward arrays of jets into the inputs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import awkward as ak
import numpy as np

from weakjets.config.training import TrainingConfig
from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets import species
from weakjets.jets.constituents import MAX_CONSTITUENTS, Constituents
from weakjets.jets.images import PIXEL_COUNT, PIXEL_WIDTH, SIDE, compute_sparse_images
from weakjets.jets.kinematics import Array
from weakjets.samples.features import FeatureSet

KINEMATIC_CHANNELS = ("pt", "rapidity", "phi")
TYPE_CHANNELS = ("charge", "kind")
# A jet's padded width depends only on its own length, so its score does not depend on other jets.
WIDTH_STEP = 4
# Pairs of points per batch, so that the pairwise arrays stay in the CPU cache.
MAX_PAIR_COUNT = 2**18

Shape = tuple[int | None, ...]
# The indices of some jets, and their inputs as one array of shape (jets, *input_shape).
Batch = tuple[Array, Array]


class InputEncoder(ABC):
    """Converts jets to arrays. It has no trained parameters."""

    @property
    @abstractmethod
    def input_shape(self) -> Shape:
        """The shape of one jet's array in a batch; None is the padded axis."""

    @abstractmethod
    def encode(self, jets: ak.Array) -> EncodedJets:
        """Return the float32 inputs of the flat, usable `jets`."""

    @abstractmethod
    def iterate_batches(self, jets: EncodedJets) -> Iterator[Batch]:
        """Yield all `jets` in batches for inference on a CPU."""


def _split_rows(values: Array, batch_size: int) -> list[Array]:
    return [values[start : start + batch_size] for start in range(0, len(values), batch_size)]


def _stack_channels(channels: Sequence[Array]) -> Array:
    return np.stack(channels, axis=1, dtype=np.float32, casting="unsafe")


@dataclass(frozen=True)
class TableEncoder(InputEncoder):
    """One row of per-jet features for each jet."""

    features: FeatureSet

    @property
    def input_shape(self) -> Shape:
        """One value for each feature."""
        return (len(self.features.names),)

    def encode(self, jets: ak.Array) -> EncodedJets:
        """Return the table of `features`."""
        table = self.features.compute_table(jets).astype(np.float32)
        return EncodedJets(table, np.ones(len(table), np.int64))

    def iterate_batches(self, jets: EncodedJets) -> Iterator[Batch]:
        """Yield consecutive rows of the table."""
        for indices in _split_rows(np.arange(len(jets)), 2048):
            yield indices, jets.values[indices]


class PointEncoder(InputEncoder):
    """A list of points for each jet, with the channels pT, rapidity and φ first."""

    def iterate_batches(self, jets: EncodedJets) -> Iterator[Batch]:
        """Yield jets × points × channels, padded with zeros to one width."""
        widths = np.maximum(-(-jets.counts // WIDTH_STEP), 1) * WIDTH_STEP
        for width in np.unique(widths).tolist():
            indices = np.flatnonzero(widths == width)
            # Inference evicts the CPU cache, so padding each batch by itself would be slower.
            padded = jets.pad(indices, width)
            size = min(max(MAX_PAIR_COUNT // width**2, 1), 256)
            yield from zip(_split_rows(indices, size), _split_rows(padded, size), strict=True)


@dataclass(frozen=True)
class ParticleEncoder(PointEncoder):
    """The jet's constituents, optionally with their charges and classes."""

    has_types: bool
    tracks_only: bool

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The names of the channels, which are also the inputs of the exported graph."""
        return KINEMATIC_CHANNELS + TYPE_CHANNELS if self.has_types else KINEMATIC_CHANNELS

    @property
    def input_shape(self) -> Shape:
        """Any number of particles, with one value for each of `channel_names`."""
        return (None, len(self.channel_names))

    def encode(self, jets: ak.Array) -> EncodedJets:
        """Return the particles of `jets`, without padding and ghosts."""
        particles = Constituents(jets)
        channels = [particles.column(name, np.float32) for name in KINEMATIC_CHANNELS]
        if self.has_types or self.tracks_only:
            charge = particles.charge()
        if self.has_types:
            pdg_id = particles.column("pdg_id", np.int32)
            channels += [charge, species.compute_classes(pdg_id, charge)]
        values, counts = _stack_channels(channels), particles.counts
        if self.tracks_only:
            values, counts = values[charge != 0], particles.sums(charge != 0).astype(np.int64)
        if counts.max(initial=0) > MAX_CONSTITUENTS:
            raise WeakjetsError(
                f"a jet has {counts.max()} constituents, and the limit is {MAX_CONSTITUENTS}"
            )
        return EncodedJets(values, counts)


def _compute_pixel_lists(jets: ak.Array) -> tuple[Array, Array, Array]:
    """Return the index and value of each non-zero pixel, and their number in each jet."""
    images = compute_sparse_images(jets)
    pixels, values = (kin.flatten_to_numpy(images[name]) for name in ("pixel", "value"))
    return pixels, values, kin.get_list_lengths(images)


@dataclass(frozen=True)
class PixelEncoder(PointEncoder):
    """The non-zero pixels of the jet's image, as points at the pixels' positions."""

    @property
    def input_shape(self) -> Shape:
        """Any number of pixels, each with its value, rapidity and φ."""
        return (None, len(KINEMATIC_CHANNELS))

    def encode(self, jets: ak.Array) -> EncodedJets:
        """Return the non-zero pixels of `jets` as points."""
        pixels, values, counts = _compute_pixel_lists(jets)
        rows, columns = np.divmod(pixels, SIDE)
        channels = [values, columns * PIXEL_WIDTH, rows * PIXEL_WIDTH]
        return EncodedJets(_stack_channels(channels), counts)


@dataclass(frozen=True)
class ImageEncoder(InputEncoder):
    """The jet's image. It is stored as (pixel index, value) pairs, and dense in a batch."""

    @property
    def input_shape(self) -> Shape:
        """The rows and columns of an image."""
        return (SIDE, SIDE)

    def encode(self, jets: ak.Array) -> EncodedJets:
        """Return the index and the value of each non-zero pixel."""
        pixels, values, counts = _compute_pixel_lists(jets)
        return EncodedJets(_stack_channels([pixels, values]), counts)

    def iterate_batches(self, jets: EncodedJets) -> Iterator[Batch]:
        """Yield the dense images of consecutive jets."""
        for indices in _split_rows(np.arange(len(jets)), 16):
            part = jets.take(indices)
            images = np.zeros((len(part), PIXEL_COUNT), np.float32)
            pixels, values = part.values.T
            images[kin.compute_parent_indices(part.counts), pixels.astype(np.int64)] = values
            yield indices, images.reshape(len(part), SIDE, SIDE)


def build_encoder(config: TrainingConfig, features: FeatureSet) -> InputEncoder:
    """Return the encoder of the model that `config` names."""
    match config.traits.input_kind:
        case "table":
            return TableEncoder(features)
        case "particles":
            return ParticleEncoder(config.particle_types, config.tracks_only)
        case "pixels":
            return PixelEncoder()
        case "image":
            return ImageEncoder()
