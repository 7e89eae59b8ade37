"""Dividing events between training, early stopping and the performance."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weakjets.config.base import SPLITS, Split
from weakjets.config.mixtures import SplitConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.identity import hash_to_unit_interval
from weakjets.jets.kinematics import Array
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.sample import Sample

# Early stopping gains little from more jets than this.
TARGET_VALIDATION_JETS = 2000
FOLD_MODULUS, FOLD_MULTIPLIER = 2_147_483_647, 1_103_515_245
MixtureSplits = dict[Split, MixtureSet]


def list_samples(splits: MixtureSplits) -> list[Sample]:
    """Return the samples of each of `splits` in turn."""
    return [sample for mixtures in splits.values() for sample in mixtures.samples]


def assign_folds(event_numbers: Array, fold_count: int) -> Array:
    """Return the fold of each event number.

    The multiplication spreads numbers that have a period, such as only even ones. Unlike a
    64-bit hash, it is easy to repeat in ONNX or C++.
    """
    residues = event_numbers.astype(np.uint64) % np.uint64(FOLD_MODULUS)
    return (residues * np.uint64(FOLD_MULTIPLIER) % FOLD_MODULUS % fold_count).astype(np.uint8)


def name_split_step(split: Split) -> str:
    """Return the name of the cut-flow step that selects `split`."""
    return f"{split} split"


@dataclass(frozen=True)
class EventSplitter:
    """Assigns each event to a split by a hash of its id, whatever other events there are.

    Attributes:
        test_fraction: The fraction of the events that training never sees.
        validation_fraction: The fraction of the events for early stopping.
        seed: The seed of the hash, which is independent of the networks' seeds.
    """

    test_fraction: float
    validation_fraction: float
    seed: int

    @classmethod
    def from_config(cls, config: SplitConfig, jet_count: int) -> Self:
        """Return the splitter for `jet_count` jets in all mixtures together."""
        automatic = float(np.clip(TARGET_VALIDATION_JETS / max(jet_count, 1), 0.05, 0.1))
        splitter = cls(config.holdout, config.validation_fraction or automatic, config.split_seed)
        if splitter.test_fraction + splitter.validation_fraction >= 1:
            raise WeakjetsError(
                f"holdout = {config.holdout} and validation_fraction = "
                f"{config.validation_fraction} leave no events for training"
            )
        return splitter

    def find_split(self, event_ids: Array, split: Split) -> Array:
        """Return a mask of the `event_ids` that belong to `split`."""
        low, high = self._get_range(split)
        positions = hash_to_unit_interval(event_ids, self.seed)
        return (low <= positions) & (positions < high)

    def split_mixtures(self, mixtures: MixtureSet) -> MixtureSplits:
        """Return the part of `mixtures` in each split that has a fraction above zero."""
        return {
            split: mixtures.replace_samples(self._select(s, split) for s in mixtures.samples)
            for split in SPLITS
            if np.ptp(self._get_range(split)) > 0
        }

    def _select(self, sample: Sample, split: Split) -> Sample:
        return sample.select(self.find_split(sample.event_ids, split), name_split_step(split))

    def _get_range(self, split: Split) -> tuple[float, float]:
        training_start = self.test_fraction + self.validation_fraction
        ranges = {
            "test": (0.0, self.test_fraction),
            "validation": (self.test_fraction, training_start),
            "train": (training_start, 1.0),
        }
        return ranges[split]
