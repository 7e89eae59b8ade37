"""What a tagger reads from a jet, and which jets it therefore cannot take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import awkward as ak
import numpy as np

from weakjets.config.training import TrainingConfig
from weakjets.errors import WeakjetsError
from weakjets.jets import constituent_checks
from weakjets.jets.constituents import MAX_CONSTITUENTS, Constituents
from weakjets.jets.kinematics import Array
from weakjets.jets.table import get_column
from weakjets.samples.features import FeatureSet
from weakjets.samples.sample import Sample

INVALID_VALUE = "no constituents, or a missing, NaN or infinite value"
NO_TRACKS = "no charged constituent"
OVERSIZED = f"over {MAX_CONSTITUENTS} constituents"
# What ntuples store where a quantity is undefined.
SENTINEL_VALUES = (-1, -9, -10, -99, -100, -999, -1000, -9999, -99999, 999, 9999, 99999)
# In widths of the training range: beyond the first margin a value is unusual, and beyond the
# second the tagger knows nothing about it.
RANGE_MARGIN, MAX_EXTRAPOLATION = 0.2, 100
# Conventions hold for a whole file, so this many jets of each block reveal them.
CHECKED_JET_COUNT = 300


@dataclass(frozen=True)
class TaggerInputs:
    """The inputs of a tagger and, once it is trained, the domain that it knows.

    Attributes:
        config: The model and its input settings.
        features: Its resolved per-jet features.
        training_range: The training jets' range in each feature column.
        particle_classes: The fraction of the training jets' constituents in each class.
        decorrelation_features: The values from which the score is decorrelated, if any.
    """

    config: TrainingConfig
    features: FeatureSet
    training_range: Mapping[str, Sequence[float]] = field(default_factory=dict)
    particle_classes: Mapping[str, float] = field(default_factory=dict)
    decorrelation_features: FeatureSet | None = None

    @classmethod
    def resolve(cls, config: TrainingConfig, samples: Sequence[Sample]) -> Self:
        """Return the inputs of a new tagger, or raise if one of `samples` lacks them."""
        for sample in samples:
            if not config.takes_columns and not sample.has_constituents:
                raise WeakjetsError(
                    f"model {config.model} needs constituents, but in {sample.name} "
                    f"{sample.missing_constituents_reason}. To train on per-jet columns, name "
                    "them as features."
                )
        return cls(config, FeatureSet.resolve(config.feature_names, config.observables, samples))

    @property
    def column_names(self) -> tuple[str, ...]:
        """The jets' own columns that the score depends on."""
        further = self.decorrelation_features.column_names if self.decorrelation_features else ()
        return tuple(dict.fromkeys([*self.features.column_names, *further]))

    @property
    def reads_constituents(self) -> bool:
        """Whether the model or any of its features needs the constituents."""
        further = self.decorrelation_features.computed if self.decorrelation_features else ()
        return not self.config.takes_columns or bool(self.features.computed or further)

    def find_unusable_jets(
        self, jets: ak.Array, particles: Constituents | None = None
    ) -> dict[str, Array]:
        """Return a mask of the flat `jets` for each reason why a jet cannot be scored.

        No jet has two reasons. Raises if the constituents as a whole do not fit the tagger.
        `particles` are the constituents of `jets`, if the caller has them already.
        """
        masks = {INVALID_VALUE: np.zeros(len(jets), bool)}
        if self.reads_constituents:
            masks = self._find_unusable_constituents(jets, particles or Constituents(jets))
        for name in self.column_names:
            values = get_column(jets, name)
            masks[INVALID_VALUE] |= ~(np.abs(values) <= np.finfo(np.float32).max)
            if name in self.training_range and name != "pt":
                reason = f"a {name} that is a placeholder, or far outside the training range"
                masks[reason] = _find_unknown_values(values, *self.training_range[name])
        has_reason = np.zeros(len(jets), bool)
        for mask in masks.values():
            mask &= ~has_reason
            has_reason |= mask
        return masks

    def _find_unusable_constituents(
        self, jets: ak.Array, particles: Constituents
    ) -> dict[str, Array]:
        is_valid = constituent_checks.find_valid_jets(particles)
        masks = {INVALID_VALUE: ~is_valid}
        is_particle_model = self.config.takes_particles
        if is_particle_model:
            masks[OVERSIZED] = particles.counts > MAX_CONSTITUENTS
        if self.config.tracks_only:
            masks[NO_TRACKS] = particles.sums(particles.charge() != 0) == 0
        candidates = np.flatnonzero(is_valid & (particles.counts <= MAX_CONSTITUENTS))
        if len(candidates):
            checked = jets[candidates[:: len(candidates) // CHECKED_JET_COUNT + 1]]
            constituent_checks.check_geometry(checked, uses_jet_axis=not is_particle_model)
            constituent_checks.check_particle_classes(Constituents(checked), self.particle_classes)
        return masks


def _find_unknown_values(values: Array, low: float, high: float) -> Array:
    excess, width = np.maximum(low - values, values - high), high - low
    is_sentinel = np.isin(values, SENTINEL_VALUES) & (excess > RANGE_MARGIN * width)
    return is_sentinel | ((excess > MAX_EXTRAPOLATION * width) & (width > 0))
