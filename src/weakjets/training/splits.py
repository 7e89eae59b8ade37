"""The training or validation jets of one replica: their rows, weights and targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.sample import compute_effective_size
from weakjets.training.losses import CrossEntropy, Loss


@dataclass(frozen=True, eq=False)
class MaskedMixtures:
    """Some jets of a mixture set that is part of an encoded dataset.

    Attributes:
        mixtures: The whole set.
        masks: For each of its samples, which jets are included.
        first_row: The dataset's row of the set's first jet.
    """

    mixtures: MixtureSet
    masks: Sequence[Array]
    first_row: int

    @classmethod
    def from_masks(
        cls, mixtures: MixtureSet, masks: Sequence[Array] | None, first_row: int
    ) -> Self:
        """Validate the boolean `masks`; None includes every jet."""
        if masks is None:
            masks = [np.ones(count, bool) for count in mixtures.jet_counts]
        if [len(mask) for mask in masks] != mixtures.jet_counts:
            raise WeakjetsError(
                f"the masks have {[len(mask) for mask in masks]} entries, but the mixtures have "
                f"{mixtures.jet_counts} jets"
            )
        for sample, mask in zip(mixtures.samples, masks, strict=True):
            if not sample.weights[mask].sum() > 0:
                raise WeakjetsError(
                    f"a mask leaves {mask.sum()} jets of {sample.name}, whose weights sum to "
                    f"{sample.weights[mask].sum():g}; the sum must be positive"
                )
        return cls(mixtures, masks, first_row)

    def compute_rows(self) -> Array:
        """Return the dataset's rows of the included jets."""
        return (self.first_row + np.flatnonzero(np.concatenate(self.masks))).astype(np.int32)

    def select(self) -> MixtureSet:
        """Return the included jets as a mixture set."""
        return self.mixtures.select(self.masks)


@dataclass(frozen=True, eq=False)
class WeightedSplit:
    """Jets of several mixtures, end to end, as a loss needs them.

    Attributes:
        rows: Each jet's row in the encoded dataset.
        weights: Each jet's weight. A mixture's weights sum to its effective size.
        targets: Jets × 2, from `Loss.compute_targets`.
        jet_counts: The number of jets of each mixture.
        pooled_fractions: Per pT bin, the quark fraction to which the targets refer.
    """

    rows: Array
    weights: Array
    targets: Array
    jet_counts: list[int]
    pooled_fractions: Array

    @classmethod
    def from_mixtures(
        cls, jets: MaskedMixtures, loss: Loss, training_fractions: Array | None = None
    ) -> Self:
        """Return the split of `jets`; for validation, give the training's `pooled_fractions`."""
        mixtures, fractions = jets.mixtures, jets.mixtures.fractions.values
        weights, bin_indices, bin_sums = [], [], []
        per_sample = zip(
            mixtures.samples, mixtures.compute_pt_bin_indices(), jets.masks, strict=True
        )
        for sample, bins, mask in per_sample:
            raw = sample.weights[mask]
            # A mixture's total weight is its statistical power, whatever its cross section.
            weights.append((raw * (compute_effective_size(raw) / raw.sum())).astype(np.float32))
            bin_indices.append(bins[mask])
            bin_sums.append(np.bincount(bin_indices[-1], weights[-1], fractions.shape[1]))
        pooled = np.average(fractions, axis=0, weights=np.clip(bin_sums, 1e-12, None))
        if isinstance(loss, CrossEntropy):
            pooled = _compute_class_boundary(fractions, pooled, training_fractions)
        targets = [
            loss.compute_targets(own, pooled).astype(np.float32)[bins]
            for own, bins in zip(fractions, bin_indices, strict=True)
        ]
        jet_counts = [len(bins) for bins in bin_indices]
        return cls(
            jets.compute_rows(),
            np.concatenate(weights),
            np.concatenate(targets),
            jet_counts,
            pooled,
        )

    def __len__(self) -> int:
        return len(self.rows)

    def list_mixture_indices(self) -> list[Array]:
        """Return, for each mixture, the indices of its jets in this split."""
        return np.split(np.arange(len(self), dtype=np.int32), np.cumsum(self.jet_counts)[:-1])


def _compute_class_boundary(fractions: Array, pooled: Array, preferred: Array | None) -> Array:
    """Return, per pT bin, the fraction that separates CWoLa's signal mixtures from its background.

    The boundary lies midway between two mixtures, so that noise cannot move a mixture across it.
    The `preferred` boundary is kept where it separates these mixtures too.
    """
    is_signal = fractions > pooled
    lowest_signal = np.where(is_signal, fractions, 1).min(axis=0)
    boundary = (lowest_signal + np.where(is_signal, 0, fractions).max(axis=0)) / 2
    if preferred is None:
        return boundary
    separates = (fractions.min(axis=0) < preferred) & (preferred < fractions.max(axis=0))
    return np.where(separates, preferred, boundary)
