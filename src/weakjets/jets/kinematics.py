"""Four-momenta and ragged lists, on flat NumPy arrays."""

from collections.abc import Mapping
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def wrap_angle(angle: Array) -> Array:
    """Return the same angle in [-π, π]."""
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))


def compute_rapidity(pt: Array, pz: Array, mass: Array | float) -> Array:
    """Return the rapidity; for a `mass` of 0, the pseudorapidity."""
    # Unlike log((E + pz) / (E - pz)), this does not cancel in the forward region.
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.arcsinh(pz / np.sqrt(pt * pt + mass * mass))


def compute_invariant_mass(px: Array, py: Array, pz: Array, energy: Array) -> Array:
    """Return the mass, or 0 where rounding makes its square negative."""
    return np.sqrt(np.maximum(energy * energy - px * px - py * py - pz * pz, 0))


def to_polar(px: Array, py: Array, pz: Array, mass: Array) -> dict[str, Array]:
    """Return `pt`, `rapidity`, `phi` and `mass`."""
    pt = np.sqrt(px * px + py * py)
    return {
        "pt": pt,
        "rapidity": compute_rapidity(pt, pz, mass),
        "phi": np.arctan2(py, px),
        "mass": mass,
    }


def to_cartesian(pt: Array, y: Array, phi: Array, mass: Array | float) -> dict[str, Array]:
    """Return `px`, `py`, `pz` and `E` for the rapidity `y`."""
    transverse_mass = np.sqrt(pt * pt + mass * mass)
    return {
        "px": pt * np.cos(phi),
        "py": pt * np.sin(phi),
        "pz": transverse_mass * np.sinh(y),
        "E": transverse_mass * np.cosh(y),
    }


def compute_jet_axis(px: Array, py: Array, pz: Array, energy: Array) -> dict[str, Array]:
    """Return the kinematic columns of jets with these four-momenta."""
    polar = to_polar(px, py, pz, compute_invariant_mass(px, py, pz, energy))
    return polar | {"eta": compute_rapidity(polar["pt"], pz, 0.0)}


def flatten_to_numpy(lists: ak.Array, dtype: Any = None) -> Array:
    """Return the items of all `lists` end to end."""
    return np.asarray(ak.to_numpy(ak.flatten(lists), allow_missing=False), dtype=dtype)


def get_list_lengths(lists: ak.Array) -> Array:
    """Return the number of items in each of `lists`."""
    return np.asarray(ak.num(lists, axis=1), dtype=np.int64)


def build_ragged_records(
    columns: Mapping[str, Any], counts: Array, name: str | None = None
) -> ak.Array:
    """Return lists of `counts` records each, from flat `columns`."""
    contents = [
        ak.contents.NumpyArray(column) if type(column) is np.ndarray else ak.to_layout(column)
        for column in columns.values()
    ]
    parameters = {"__record__": name} if name else None
    records = ak.contents.RecordArray(contents, list(columns), parameters=parameters)
    return ak.Array(ak.contents.ListOffsetArray(compute_offset_index(counts), records))


def compute_offset_index(counts: Array) -> ak.index.Index64:
    """Return the offsets of an awkward list layout with these `counts`."""
    return ak.index.Index64(np.concatenate([[0], np.cumsum(counts, dtype=np.int64)]))


def compute_start_offsets(counts: Array) -> Array:
    """Return the flat index of each list's first item."""
    return np.cumsum(counts) - counts


def compute_parent_indices(counts: Array) -> Array:
    """Return, for each item, the index of its list."""
    return np.repeat(np.arange(len(counts)), counts)


def compute_local_indices(counts: Array) -> Array:
    """Return, for each item, its index within its list."""
    return np.arange(counts.sum()) - np.repeat(compute_start_offsets(counts), counts)


def sum_lists(values: Array, counts: Array) -> Array:
    """Return the sum of `values` in each list, as float64."""
    sums = np.zeros(len(counts))
    is_nonempty = counts > 0
    sums[is_nonempty] = np.add.reduceat(
        values, compute_start_offsets(counts)[is_nonempty], dtype=np.float64
    )
    return sums
