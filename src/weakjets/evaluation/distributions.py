"""The quark and gluon distributions of an observable, unmixed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from weakjets.errors import WeakjetsError
from weakjets.evaluation.stored_arrays import ArrayResult, StoredArray
from weakjets.evaluation.unmixing import UnmixedSums, combine_errors
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.jets.kinematics import Array

# The covariance has (2 × bins)² entries for each source of error.
MAX_BIN_COUNT = 1000


@dataclass(frozen=True, eq=False)
class PureDistributions(ArrayResult):
    """The fraction of quark jets and of gluon jets in each bin. Noise can make one negative.

    For a per-particle observable, the values are particles per jet.

    Attributes:
        edges: The bin edges. The last bin includes its upper edge.
        quark: The quark jets' distribution.
        gluon: The gluon jets' distribution.
        quark_error: The total standard deviation of `quark`.
        gluon_error: The total standard deviation of `gluon`.
        covariances: For each source of error, the covariance of `quark` and `gluon` end to end.
            It is empty for the scores in a tagger's performance.
    """

    edges: StoredArray
    quark: StoredArray
    gluon: StoredArray
    quark_error: StoredArray
    gluon_error: StoredArray
    covariances: dict[str, StoredArray] = field(default_factory=dict)

    @property
    def covariance(self) -> Array:
        """The total covariance of `quark` and `gluon` end to end."""
        return np.sum(list(self.covariances.values()), axis=0)


@dataclass(frozen=True, eq=False, kw_only=True)
class JetDistributions(PureDistributions):
    """`PureDistributions` of an observable of jets, at the mixtures' common pT spectrum.

    Attributes:
        observable: The observable's name.
        is_per_particle: Whether the values are particles per jet.
        sample_names: The name of each mixture.
        reweighted_columns: The columns in which the mixtures were equalised.
        cut_flows: For each mixture, the jets that remained after each step.
        pt_bins: The edges of `by_pt` in GeV, if any were given.
        by_pt: The distributions in each pT bin; None where a mixture has no jets.
    """

    observable: str
    is_per_particle: bool
    sample_names: list[str]
    reweighted_columns: list[str]
    cut_flows: list[list[CutFlowStep]]
    pt_bins: list[float] | None
    by_pt: list[PureDistributions | None]


def describe_distributions(sums: UnmixedSums, edges: Array) -> dict[str, Any]:
    """Return the fields of `PureDistributions`, from the `sums` in the bins between `edges`."""
    bin_count = len(edges) - 1
    covariances = {
        source: covariance.reshape(2 * bin_count, -1)
        for source, covariance in sums.covariances.items()
    }
    # One more jet, as in UnmixedSums.compute_errors.
    one_jet = np.diag(np.repeat(sums.jet_weights**2, bin_count))
    covariances["statistics"] = covariances["statistics"] + one_jet
    return {
        "edges": edges,
        "quark": sums.values[0],
        "gluon": sums.values[1],
        "quark_error": combine_errors(sums.compute_errors(1, 0)),
        "gluon_error": combine_errors(sums.compute_errors(0, 1)),
        "covariances": covariances,
    }


def parse_bin_edges(values: Array, bins: ArrayLike | int) -> Array:
    """Return the edges for `bins`: a number of equal bins over `values`, or the edges."""
    is_count = isinstance(bins, int | np.integer)
    bin_count = bins if isinstance(bins, int | np.integer) else np.size(bins) - 1
    if not 1 <= bin_count <= MAX_BIN_COUNT:
        raise WeakjetsError(f"bins gives {bin_count} bins; the range is 1 to {MAX_BIN_COUNT}")
    if is_count:
        return np.histogram_bin_edges(values, int(bin_count))
    edges = np.asarray(bins)
    if edges.ndim != 1 or edges.dtype.kind not in "iuf" or not (np.diff(edges) > 0).all():
        raise WeakjetsError(f"bins = {bins!r} must be a number of bins, or increasing edges")
    return edges.astype(np.float64)


def count_entries(values: Array, edges: Array, counts: Array | None = None) -> Any:
    """Return sparse jets × bins: how many of each jet's `values` lie in each bin.

    Args:
        values: One per jet, or those of all jets' particles end to end.
        edges: The bin edges.
        counts: For particles, their number in each jet.
    """
    counts = np.ones(len(values), np.int64) if counts is None else counts
    is_inside = (values >= edges[0]) & (values <= edges[-1])
    jet_indices = np.repeat(np.arange(len(counts)), counts)[is_inside]
    bin_indices = np.searchsorted(edges[1:-1], values[is_inside], side="right")
    entries = (np.ones(len(bin_indices)), (jet_indices, bin_indices))
    return scipy.sparse.csr_array(entries, (len(counts), len(edges) - 1))


def choose_display_edges(values: Array, bin_count: int = 30) -> Array:
    """Return edges over the bulk of the finite `values`; for whole numbers, between them."""
    low, high = np.quantile(values, [0.001, 0.999])
    if np.array_equal(values, np.rint(values)):
        step = max(np.ceil((high - low) / bin_count), 1)
        return np.floor(low) - 0.5 + step * np.arange((high - np.floor(low)) // step + 2)
    return np.histogram_bin_edges([low, high], bin_count)
