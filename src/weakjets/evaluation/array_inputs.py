"""Validation of the plain arrays that the array-level functions take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from weakjets.errors import WeakjetsError
from weakjets.evaluation.weights import StratifiedWeights
from weakjets.jets.kinematics import Array

PerMixture = Sequence[ArrayLike]


def convert_to_masked(values: Any, parameter: str) -> Any:
    """Return `values` as a flat NumPy masked array of numbers; None in an awkward array masks."""
    try:
        array = np.ma.asarray(ak.to_numpy(values) if isinstance(values, ak.Array) else values)
    except ValueError:
        array = None
    if array is None or array.ndim != 1 or array.dtype.kind not in "biuf":
        raise WeakjetsError(f"{parameter}: expected a flat array with one number per jet")
    return array


@dataclass(frozen=True, eq=False)
class MixtureArrays:
    """The values of two or more mixtures end to end, without the jets that have a masked entry.

    Attributes:
        values: One finite number per jet.
        weights: The jets' weights, mixtures and events.
        excluded_weight_fractions: For each mixture, the fraction of its weight that was masked.
    """

    values: Array
    weights: StratifiedWeights
    excluded_weight_fractions: Array

    @classmethod
    def parse(
        cls,
        values: PerMixture,
        weights: PerMixture | None,
        events: PerMixture | None,
        parameter: str = "scores",
        names: list[str] | None = None,
    ) -> Self:
        """Validate one array per mixture. Errors call `values` `parameter`, and use `names`."""
        if len(values) < 2:
            raise WeakjetsError(f"at least two mixtures are needed, not {len(values)}")
        names = names or [f"{parameter}[{index}]" for index in range(len(values))]
        given = {parameter: values, "weights": weights, "events": events}
        columns, jet_counts = _concatenate_columns(given)
        mixture_indices = np.repeat(np.arange(len(values)), jet_counts)
        is_kept = ~np.any([np.ma.getmaskarray(column) for column in columns.values()], axis=0)
        kept = {name: _check_finite(column.data[is_kept], name) for name, column in columns.items()}

        raw = kept.get("weights", np.ones(is_kept.sum())).astype(np.float64)
        stratified = StratifiedWeights(
            (len(values), 1), mixture_indices[is_kept], raw, kept.get("events")
        )
        if (totals := stratified.totals[:, 0]).min() <= 0:
            name = names[totals.argmin()]
            raise WeakjetsError(f"{name} has no jets, or their weights sum to zero or less")
        if reason := stratified.describe_insufficient_statistics(names):
            raise WeakjetsError(reason)
        # Where weights themselves are masked, the jets are counted instead.
        excluded = 1 - np.bincount(mixture_indices[is_kept]) / jet_counts
        if weights is not None and not np.ma.is_masked(columns["weights"]):
            magnitudes = np.abs(np.nan_to_num(columns["weights"].data, posinf=0, neginf=0))
            sums = [np.bincount(mixture_indices, magnitudes * mask) for mask in (~is_kept, True)]
            excluded = sums[0] / sums[1]
        return cls(kept[parameter].astype(np.float64), stratified, excluded)


def _concatenate_columns(given: dict[str, PerMixture | None]) -> tuple[dict[str, Any], list[int]]:
    """Return each given parameter's arrays end to end, and the number of jets in each mixture."""
    columns, jet_counts = {}, list[int]()
    for parameter, parts in given.items():
        if parts is None:
            continue
        arrays = [
            convert_to_masked(part, f"{parameter}[{index}]") for index, part in enumerate(parts)
        ]
        lengths = [len(array) for array in arrays]
        jet_counts = jet_counts or lengths
        if lengths != jet_counts:
            raise WeakjetsError(f"{parameter}: got {lengths} values for {jet_counts} jets")
        columns[parameter] = np.ma.concatenate(arrays)
    return columns, jet_counts


def _check_finite(values: Array, parameter: str) -> Array:
    if invalid_count := int((~np.isfinite(values)).sum()):
        raise WeakjetsError(
            f"{parameter}: {invalid_count} of {len(values)} values are NaN or infinite"
        )
    return values
