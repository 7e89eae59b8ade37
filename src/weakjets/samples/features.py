"""Feature names, resolved once: to a sample's own columns, or to observables of constituents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import awkward as ak
import numpy as np

from weakjets.config.training import OBSERVABLES, ObservableConfig
from weakjets.errors import WeakjetsError
from weakjets.jets.kinematics import Array
from weakjets.jets.substructure import observables as compute_observables
from weakjets.jets.table import CACHED, get_column
from weakjets.samples.sample import Sample


@dataclass(frozen=True)
class FeatureSet:
    """The per-jet inputs of a model. It is empty for a model that reads constituents itself.

    Attributes:
        names: The features, in the model's order.
        computed: Those of `names` that are observables of the constituents. The rest are columns.
        observables: Which constituents enter the computed features.
    """

    names: tuple[str, ...]
    computed: tuple[str, ...]
    observables: ObservableConfig

    @classmethod
    def resolve(
        cls, names: Sequence[str], observables: ObservableConfig, samples: Sequence[Sample]
    ) -> Self:
        """Decide the source of each of `names`, which must be the same in all `samples`.

        A sample's own column takes precedence over the observable of that name. The exception is
        `mass`, which is computed wherever there are constituents, so that `observables` applies.
        """
        computed = []
        for name in names:
            is_computed = [_is_computed(name, sample) for sample in samples]
            if any(is_computed) and not all(is_computed):
                without, with_column = (samples[is_computed.index(v)].name for v in (True, False))
                raise WeakjetsError(
                    f"feature {name!r} would be computed from the constituents in {without}, but "
                    f"be a column in {with_column}; it must have one definition in all samples"
                )
            if any(is_computed):
                computed.append(name)
        return cls(tuple(names), tuple(computed), observables)

    @property
    def column_names(self) -> tuple[str, ...]:
        """The features that are read from the jets' own columns."""
        return tuple(name for name in self.names if name not in self.computed)

    def compute_table(self, jets: ak.Array) -> Array:
        """Return jets × features for a block of `jets`, with NaN for a missing value."""
        values = {name: get_column(jets, name) for name in self.column_names}
        cached = [name for name in self.computed if CACHED + name in jets.fields]
        values |= {name: get_column(jets, CACHED + name) for name in cached}
        if remaining := [name for name in self.computed if name not in cached]:
            values |= compute_observables(
                jets,
                self.observables.min_pt,
                hadrons_only=self.observables.hadrons_only,
                names=remaining,
            )
        return np.stack([values[name] for name in self.names], axis=1)


def _is_computed(name: str, sample: Sample) -> bool:
    has_column = name in sample.columns and name != "mass"
    return name in OBSERVABLES and sample.has_constituents and not has_column
