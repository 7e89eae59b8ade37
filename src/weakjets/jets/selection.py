"""One jet per row, its context in the event, and the kinematic cuts on those rows."""

from collections.abc import Callable, Iterator, Mapping

import awkward as ak
import numpy as np

from weakjets.config.selection import SelectionConfig
from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array

AXIS = ("pt", "rapidity", "eta", "phi", "mass")
DIJET_COLUMNS = ("dijet_dphi", "dijet_balance", "dijet_pt", "third_jet_fraction")
# For each limit of a `SelectionConfig`: its column, its cut flow step, and the comparison.
_LIMITS: dict[str, tuple[str, str, Callable[[Array, float], Array]]] = {
    "leading": ("rank", "rank < {:g}", np.less),
    "pt_min": ("pt", "pt >= {:g}", np.greater_equal),
    "pt_max": ("pt", "pt <= {:g}", np.less_equal),
    **{
        f"{name}_max": (name, f"abs({name}) <= {{:g}}", lambda values, limit: abs(values) <= limit)
        for name in ("rapidity", "eta", "other_eta")
    },
}


def compute_ranks(pt: Array, counts: Array) -> Array:
    """Return each jet's rank in its event by pT; 0 is the hardest."""
    ranks = kin.compute_local_indices(counts).astype(np.int32)
    if not ((pt[1:] <= pt[:-1]) | (ranks[1:] == 0)).all():
        ranks[np.lexsort((-pt, kin.compute_parent_indices(counts)))] = ranks.copy()
    return ranks


def get_ranked_values(values: Array, ranks: Array, counts: Array, rank: int) -> Array:
    """Return, per event, the value of the jet of this `rank`, or NaN if there is no such jet."""
    selected = np.full(len(counts), np.nan, np.result_type(values, np.float32))
    selected[counts > rank] = values[ranks == rank]
    return selected


def get_other_values(values: Array, ranks: Array, counts: Array) -> Array:
    """Return the second jet's value for each leading jet, and the leading jet's for the rest."""
    other = np.repeat(get_ranked_values(values, ranks, counts, 0), counts)
    other[ranks == 0] = get_ranked_values(values, ranks, counts, 1)[counts > 0]
    return other


def compute_event_context(pt: Array, eta: Array | None, counts: Array) -> dict[str, Array]:
    """Return each jet's `rank` and, given `eta`, the other leading jet's as `other_eta`."""
    ranks = compute_ranks(pt, counts)
    if eta is None:
        return {"rank": ranks}
    return {"rank": ranks, "other_eta": get_other_values(eta, ranks, counts)}


def compute_dijet_column(name: str, get_values: Callable[[str], Array], counts: Array) -> Array:
    """Return one of `DIJET_COLUMNS` per event; NaN for an event with fewer than two jets."""
    values, ranks = get_values("phi" if name == "dijet_dphi" else "pt"), get_values("rank")
    first, second, third = (get_ranked_values(values, ranks, counts, rank) for rank in range(3))
    match name:
        case "dijet_dphi":
            return np.abs(kin.wrap_angle(first - second))
        case "dijet_balance":
            return (first - second) / (first + second)
        case "dijet_pt":
            return (first + second) / 2
    return 2 * np.nan_to_num(third) / (first + second)


def flatten_jets(clustered: ak.Array) -> tuple[ak.Array, Array]:
    """Flatten clustered events to jets at the stored precision, with the index of their event."""
    counts = kin.get_list_lengths(clustered)
    columns = {name: kin.flatten_to_numpy(clustered[name], np.float32) for name in AXIS}
    jets = ak.Array(columns | compute_event_context(columns["pt"], columns["eta"], counts))
    if "constituents" in clustered.fields:
        jets["constituents"] = ak.flatten(clustered["constituents"])
    return jets, kin.compute_parent_indices(counts)


def iterate_limit_masks(
    columns: Mapping[str, Array], selection: SelectionConfig
) -> Iterator[tuple[str, Array]]:
    """Yield the description of each limit that `selection` sets, and which jets pass it."""
    for setting, (name, description, compare) in _LIMITS.items():
        if (limit := getattr(selection, setting)) is None:
            continue
        if name not in columns:
            raise WeakjetsError(f"{setting} = {limit:g} needs the jets' {name}, which they lack")
        yield description.format(limit), compare(np.asarray(columns[name], np.float64), limit)


def apply_selection(jets: ak.Array, selection: SelectionConfig) -> Array:
    """Return which of the flat `jets` pass the kinematic limits of `selection`."""
    is_selected = np.ones(len(jets), bool)
    for _, mask in iterate_limit_masks({name: jets[name] for name in jets.fields}, selection):
        is_selected &= mask
    return is_selected
