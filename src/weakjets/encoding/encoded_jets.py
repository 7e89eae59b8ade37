"""A block of jets as one array: a row per jet, or a list of rows per jet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array


@dataclass(frozen=True, eq=False)
class EncodedJets:
    """The inputs of some jets.

    Attributes:
        values: Items × channels. An item is a particle, a non-zero pixel, or a whole jet.
        counts: The number of consecutive items of each jet; all 1 for a table.
    """

    values: Array
    counts: Array

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> Array:
        """The index of each jet's first item."""
        return kin.compute_start_offsets(self.counts)

    def compute_item_indices(self, jet_indices: Array) -> Array:
        """Return the indices in `values` of the items of the jets at `jet_indices`, end to end."""
        counts = self.counts[jet_indices]
        offsets = self.starts[jet_indices] - kin.compute_start_offsets(counts)
        return np.repeat(offsets, counts) + np.arange(counts.sum())

    def take(self, jet_indices: Array) -> "EncodedJets":
        """Return a copy of the jets at `jet_indices`."""
        values = self.values.take(self.compute_item_indices(jet_indices), axis=0)
        return EncodedJets(values, self.counts[jet_indices])

    def compute_mask(self, jet_indices: Array, width: int) -> Array:
        """Return jets × `width` booleans, which are true where `pad` puts an item."""
        return np.arange(width) < self.counts[jet_indices, None]

    def pad(self, jet_indices: Array, width: int) -> Array:
        """Return the jets at `jet_indices` as jets × `width` × channels, padded with zeros."""
        if not len(self.values):
            return np.zeros((len(jet_indices), width, self.values.shape[1]), self.values.dtype)
        item_indices = self.starts[jet_indices, None] + np.arange(width)
        padded = self.values.take(item_indices, axis=0, mode="clip")
        padded[~self.compute_mask(jet_indices, width)] = 0
        return padded


def pad_rows(values: Array, row_count: int) -> Array:
    """Return `values` followed by zeros, with `row_count` rows in all."""
    padded = np.zeros((row_count, *values.shape[1:]), values.dtype)
    padded[: len(values)] = values
    return padded


def round_up_size(size: float, steps_per_doubling: int = 1) -> int:
    """Return the least size of a geometric series that is at least `size`.

    XLA compiles once for each shape, so array lengths are taken from such a series.
    `steps_per_doubling` is a power of two.
    """
    size = max(int(np.ceil(size)), 1)
    step = max(2 ** (size.bit_length() - 1) // steps_per_doubling, 1)
    return -(-size // step) * step
