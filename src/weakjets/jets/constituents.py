"""Flat views of jets' constituents."""

from collections.abc import Iterator
from functools import cached_property

import awkward as ak
import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets import species
from weakjets.jets.kinematics import Array

MAX_CONSTITUENTS = 2048
# A particle below this fraction of its jet's summed pT is a ghost, and counts as padding.
GHOST_PT_FRACTION = 1e-9


class Constituents:
    """The constituents of flat `jets`, end to end. Padding, ghosts and None are left out.

    Attributes:
        counts: The number of constituents in each jet.
        pt: The pT of each constituent.
    """

    def __init__(self, jets: ak.Array) -> None:
        if "constituents" not in jets.fields:
            raise WeakjetsError(
                f"this needs constituents, but {explain_missing_constituents(jets)}"
            )
        if jets.ndim != 1:
            raise WeakjetsError("expected one jet per row; flatten events × jets with ak.flatten")
        self._jets = jets
        self._records = ak.flatten(jets["constituents"])
        self.counts = np.asarray(ak.fill_none(ak.num(jets["constituents"]), 0), dtype=np.int64)
        self._kept: Array | slice = slice(None)
        self.pt = self.column("pt")
        if self._records.layout.is_option:
            self.pt = np.where(find_present(self._records), self.pt, 0)
        self._remove_padding()

    def _remove_padding(self) -> None:
        limits = GHOST_PT_FRACTION * np.nan_to_num(self.sums(self.pt), posinf=0).clip(min=0)
        if self.pt.min(initial=np.inf) > limits.max(initial=0):
            return
        self._kept = ~(np.abs(self.pt) <= self.spread(limits))
        self.counts = self.sums(self._kept).astype(np.int64)
        self.pt = self.pt[self._kept]

    @cached_property
    def rapidity(self) -> Array:
        """The rapidity of each constituent."""
        return self.column("rapidity")

    @cached_property
    def phi(self) -> Array:
        """The azimuth of each constituent."""
        return self.column("phi")

    def has(self, name: str) -> bool:
        """Return whether the constituents have the field `name`."""
        return name in self._records.fields

    def column(self, name: str, dtype: type = np.float64) -> Array:
        """Return the field `name`; a missing value is NaN, or 0 for an integer `dtype`."""
        if not self.has(name):
            raise WeakjetsError(
                f"this needs the constituents' {name}; they have {self._records.fields}"
            )
        values = ak.to_numpy(self._records[name]).astype(dtype, copy=False)
        return np.ma.filled(values, np.nan if values.dtype.kind == "f" else 0)[self._kept]

    def charge(self) -> Array:
        """Return the sign of each constituent's charge."""
        if self.has("charge") or not self.has("pdg_id"):
            return np.sign(self.column("charge"))
        return species.compute_charges(self.column("pdg_id", np.int64))

    def classes(self) -> Array:
        """Return each constituent's index in `species.CLASSES`."""
        return species.compute_classes(self.column("pdg_id", np.int64), self.charge())

    def sums(self, values: Array) -> Array:
        """Return the sum of per-constituent `values` in each jet."""
        return kin.sum_lists(values, self.counts)

    def spread(self, per_jet: Array) -> Array:
        """Return each jet's value once for each of its constituents."""
        return np.repeat(per_jet, self.counts)

    def mean(self, values: Array) -> Array:
        """Return the pT-weighted mean in each jet, 0 for an empty one."""
        return self.sums(self.pt * values) / np.maximum(self.sums(self.pt), 1e-300)

    def compute_centroid(self) -> tuple[Array, Array]:
        """Return the pT-weighted rapidity and φ of each jet's constituents."""
        phi = np.arctan2(self.mean(np.sin(self.phi)), self.mean(np.cos(self.phi)))
        return self.mean(self.rapidity), phi

    def axis(self) -> tuple[Array, Array]:
        """Return each jet's rapidity and φ: its own columns, else its constituents' centroid."""
        names = ("rapidity", "phi")
        own = {
            name: np.ma.filled(ak.to_numpy(self._jets[name]).astype(np.float64), np.nan)
            for name in names
            if name in self._jets.fields
        }
        if len(own) < len(names):
            own = dict(zip(names, self.compute_centroid(), strict=True)) | own
        return own["rapidity"], own["phi"]


def find_present(array: ak.Array) -> Array:
    """Return a mask of the elements that are not None; `ak.is_none` would descend into records."""
    if not array.layout.is_option:
        return np.ones(len(array), bool)
    return np.asarray(array.layout.mask_as_bool(valid_when=True))


def explain_missing_constituents(jets: ak.Array) -> str:
    """Return the reader's reason why `jets` have no constituents, or list their fields."""
    return str(jets.attrs.get("no_constituents", f"the jets only have {', '.join(jets.fields)}"))


def iterate_slices(jets: ak.Array, size: int = 20_000) -> Iterator[ak.Array]:
    """Yield slices that keep temporary arrays small; always at least one."""
    for start in range(0, max(len(jets), 1), size):
        yield jets[start : start + size]
