"""The inputs of a measurement: regions, a scorer, and the per-jet columns taken from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Protocol, Self

import awkward as ak
import numpy as np

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.errors import WeakjetsError
from weakjets.jets import labels
from weakjets.jets.identity import hash_uint64
from weakjets.jets.kinematics import Array
from weakjets.jets.table import get_column
from weakjets.scale_factors.binning import find_bin_indices

QUARK, GLUON, HEAVY, UNMATCHED = range(4)
FLAVOUR_NAMES = ("quark", "gluon", "heavy_flavour", "unmatched")
MEASURED_FLAVOURS = FLAVOUR_NAMES[:2]
HEAVY_PDG_IDS = (4, 5)
# Differs from any usual split seed, so that the hash is independent of a tagger's split.
_EVENT_HASH_SALT = 0x5CA1EFAC7025


@dataclass(frozen=True)
class Region:
    """The jets of one event selection, in data or in one simulation.

    Attributes:
        name: The name in messages and reports.
        iterate_chunks: Returns flat chunks of jets with `event_id`; the same ones at each call.
    """

    name: str
    iterate_chunks: Callable[[], Iterable[ak.Array]]


class Scorer(Protocol):
    """The tagger that is calibrated."""

    @property
    def reads_constituents(self) -> bool:
        """Whether the scores are computed from the jets' constituents."""

    def compute_scores(self, jets: ak.Array) -> Array:
        """Return one score per jet, with NaN for a jet that cannot be scored."""

    def find_training_jets(self, jets: ak.Array) -> Array:
        """Return a mask of the jets whose events the tagger was trained on."""


@dataclass(frozen=True)
class ColumnScorer:
    """Takes the scores from the column or expression `name`."""

    name: str
    reads_constituents: bool = False

    def compute_scores(self, jets: ak.Array) -> Array:
        """Return the column's values."""
        return get_column(jets, self.name)

    def find_training_jets(self, jets: ak.Array) -> Array:
        """Return an empty mask, since a column has no record of its training."""
        return np.zeros(len(jets), bool)


@dataclass(frozen=True)
class JetColumns:
    """What the measurement uses of each jet.

    Attributes:
        scores: The tagger's output.
        pt: The transverse momentum in GeV.
        bins: The index of the pT and |η| bin; the number of bins for a jet that is left out.
        flavours: An index into `FLAVOUR_NAMES` in simulation, and 0 in data.
        weights: The weights, which may be negative.
        event_hashes: A uniform 64-bit hash, equal for the jets of one event.
    """

    scores: Array
    pt: Array
    bins: Array
    flavours: Array
    weights: Array
    event_hashes: Array

    def select(self, rows: Array) -> Self:
        """Return the jets at `rows`, which are indices or a boolean mask."""
        indices = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(*(getattr(self, field.name)[indices] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Return the jets of all `parts`."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


def assign_bins(
    jets: ak.Array, scores: Array, is_training: Array, config: ScaleFactorConfig
) -> Array:
    """Return `JetColumns.bins`: training jets and jets without a finite score are left out."""
    eta = get_column(jets, "eta") if config.eta_bins else None
    bins = find_bin_indices(get_column(jets, "pt"), eta, config)
    bins[is_training | ~np.isfinite(scores)] = config.bin_count
    return bins


def extract_columns(
    jets: ak.Array, scores: Array, bins: Array, config: ScaleFactorConfig, is_simulation: bool
) -> JetColumns:
    """Return the columns of one chunk. Truth labels are read only if `is_simulation`."""
    is_used = bins < config.bin_count
    expression = "weight" if "weight" in jets.fields else None
    if not is_simulation:
        expression = config.data_weight or expression
    return JetColumns(
        scores=scores,
        pt=get_column(jets, "pt"),
        bins=bins,
        flavours=_read_flavours(jets, config) if is_simulation else np.zeros(len(jets), np.int8),
        weights=read_weights(jets, expression, is_used) if expression else np.ones(len(jets)),
        event_hashes=hash_uint64(np.asarray(jets["event_id"]), _EVENT_HASH_SALT),
    )


def read_weights(jets: ak.Array, expression: str, is_used: Array) -> Array:
    """Return the values of `expression`, which must be finite for the jets that are used."""
    weights = get_column(jets, expression)
    is_finite = np.isfinite(weights)
    if is_finite.all():
        return weights
    if (invalid := weights[is_used & ~is_finite]).size:
        raise WeakjetsError(f"the weight {expression!r} must be finite, but is {invalid[0]}")
    return np.where(is_finite, weights, 0)


def _read_flavours(jets: ak.Array, config: ScaleFactorConfig) -> Array:
    """Return each simulated jet's index into `FLAVOUR_NAMES`."""
    pdg_ids = np.zeros(len(jets))
    has_pdg_ids = bool(config.flavour_column) or "parton_id" in jets.fields
    if has_pdg_ids:
        pdg_ids = get_column(jets, config.flavour_column or "parton_id")
    if "label" in jets.fields and not config.flavour_column:
        jet_labels = get_column(jets, "label")
    elif has_pdg_ids:
        jet_labels = labels.compute_labels(pdg_ids)
    else:
        raise WeakjetsError(
            "simulated jets need a `label` (1 quark, 0 gluon, -1 unknown) or a `parton_id`; "
            "or name their column of PDG ids in flavour_column"
        )
    is_quark, is_gluon = jet_labels == labels.QUARK, jet_labels == labels.GLUON
    is_valid = is_quark | is_gluon | (jet_labels == labels.UNKNOWN) | np.isnan(jet_labels)
    if not is_valid.all():
        raise WeakjetsError(
            f"label = {jet_labels[~is_valid][0]:g}: expected 1 (quark), 0 (gluon) or -1 (unknown); "
            "for a column of PDG ids, set flavour_column"
        )
    is_heavy = is_quark & np.isin(np.abs(pdg_ids), HEAVY_PDG_IDS)
    flavours = np.select([is_heavy, is_quark, is_gluon], [HEAVY, QUARK, GLUON], UNMATCHED)
    return flavours.astype(np.int8)
