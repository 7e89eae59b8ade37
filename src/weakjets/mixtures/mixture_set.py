"""Samples together with their quark fractions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weakjets.config.mixtures import FractionsConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.samples.sample import Sample


@dataclass(frozen=True, eq=False)
class MixtureSet:
    """Two or more mixtures of quark and gluon jets.

    Attributes:
        samples: The jets of each mixture.
        fractions: Their quark fractions, with a row per sample.
        reweighted_columns: The columns in which the samples' weights were equalised.
        excluded_weight_fractions: For each sample, the fraction of its weight that preparation
            removed (unusable jets, and those outside the overlap); empty before preparation.
    """

    samples: tuple[Sample, ...]
    fractions: QuarkFractions
    reweighted_columns: tuple[str, ...] = ()
    excluded_weight_fractions: tuple[float, ...] = ()

    @classmethod
    def from_config(cls, samples: Sequence[Sample], config: FractionsConfig) -> Self:
        """Return `samples` as mixtures with the fractions that `config` states."""
        return cls(tuple(samples), QuarkFractions.from_config(config, len(samples)))

    @property
    def names(self) -> list[str]:
        """The name of each mixture."""
        return [sample.name for sample in self.samples]

    @property
    def jet_counts(self) -> list[int]:
        """The number of jets in each mixture."""
        return [len(sample) for sample in self.samples]

    def has_column(self, name: str) -> bool:
        """Return whether every sample has the column `name`."""
        return all(name in sample.columns for sample in self.samples)

    def get_column(self, name: str) -> list[Array]:
        """Return the column `name` of each sample, as float64."""
        return [sample.get_column(name) for sample in self.samples]

    def replace_samples(self, samples: Iterable[Sample]) -> Self:
        """Return other `samples` under the same fractions."""
        return replace(self, samples=tuple(samples))

    def select(self, masks: Iterable[Array], step_name: str | None = None) -> Self:
        """Return the jets where each sample's boolean mask is true; see `Sample.select`."""
        pairs = zip(self.samples, masks, strict=True)
        return self.replace_samples(sample.select(mask, step_name) for sample, mask in pairs)

    def compute_pt_bin_indices(self) -> list[Array]:
        """Return, for each sample, each jet's column in `fractions.values`."""
        edges = self.fractions.pt_bins
        if edges is None or not self.fractions.depends_on_pt:
            return [np.zeros(len(sample), np.int64) for sample in self.samples]
        indices = []
        for sample in self.samples:
            pt = sample.get_column("pt")
            if outside_count := int(((pt < edges[0]) | (pt > edges[-1])).sum()):
                raise WeakjetsError(
                    f"{outside_count} jets of {sample.name} lie outside pt_bins = "
                    f"{edges.tolist()}, and so have no fraction; select that range, or widen the "
                    "bins"
                )
            indices.append(np.searchsorted(edges[1:-1], pt, side="right"))
        return indices
