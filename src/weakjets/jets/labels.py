"""Truth labels from generator partons: 1 for a quark, 0 for a gluon, -1 for unknown."""

import awkward as ak
import numpy as np

from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array

QUARK, GLUON, UNKNOWN = 1, 0, -1
HARD_OUTGOING = 23  # Pythia's status code
CONE_RADIUS = 0.3
MATCHING_RADIUS_FRACTION = 0.75  # of the jet radius


def compute_labels(pdg_id: Array) -> Array:
    """Return the label of each PDG id; top quarks and all other particles are unknown."""
    is_quark = (np.abs(pdg_id) >= 1) & (np.abs(pdg_id) <= 5)
    return np.select([is_quark, pdg_id == 21], [QUARK, GLUON], UNKNOWN).astype(np.int8)


def compute_truth_columns(jets: ak.Array, partons: ak.Array) -> dict[str, Array]:
    """Return the truth columns of `jets`, each from its own list of `partons`.

    `label` follows the nearest outgoing parton of the hard process (Komiske et al.), and
    `cone_label` the most energetic parton in a cone around the jet (Dery et al.).
    """
    counts = kin.get_list_lengths(partons)
    px, py, pz, mass = (
        kin.flatten_to_numpy(partons[name], np.float64) for name in ("px", "py", "pz", "mass")
    )
    polar = kin.to_polar(px, py, pz, mass)
    distance = _compute_distances(jets, polar["rapidity"], polar["phi"], counts)
    is_hard = np.abs(kin.flatten_to_numpy(partons["status"])) == HARD_OUTGOING
    nearest = _find_minima(distance, is_hard, counts)
    in_cone = _find_minima(-(px**2 + py**2 + pz**2 + mass**2), distance < CONE_RADIUS, counts)
    # The index -1, for no candidate, selects the value that is appended here.
    pdg_id = np.append(kin.flatten_to_numpy(partons["pdg_id"], np.int32), np.int32(0))
    return {
        "label": compute_labels(pdg_id[nearest]),
        "parton_id": pdg_id[nearest],
        "parton_dr": np.append(distance, np.nan)[nearest].astype(np.float32),
        "cone_label": compute_labels(pdg_id[in_cone]),
    }


def compute_matched_truth_columns(
    jets: ak.Array, partons: ak.Array, truth_jets: ak.Array, radius: float
) -> dict[str, Array]:
    """Return the truth columns of reconstructed `jets`, with the matched jet's `truth_pt`.

    A jet with none of its `truth_jets` nearby comes from pile-up, and has no label.
    """
    counts = kin.get_list_lengths(truth_jets)
    pt, rapidity, phi = (kin.flatten_to_numpy(truth_jets[n]) for n in ("pt", "rapidity", "phi"))
    distance = _compute_distances(jets, rapidity, phi, counts)
    match = _find_minima(distance, distance < MATCHING_RADIUS_FRACTION * radius, counts)
    columns = compute_truth_columns(jets, partons)
    unmatched_values = {
        "label": UNKNOWN,
        "cone_label": UNKNOWN,
        "parton_id": 0,
        "parton_dr": np.nan,
    }
    for name, value in unmatched_values.items():
        columns[name][match < 0] = value
    return columns | {"truth_pt": np.append(pt, np.nan)[match].astype(np.float32)}


def _compute_distances(jets: ak.Array, rapidity: Array, phi: Array, counts: Array) -> Array:
    """Return the ΔR between each jet and its `counts` consecutive directions."""
    distances: Array = np.hypot(
        rapidity - np.repeat(np.asarray(jets["rapidity"]), counts),
        kin.wrap_angle(phi - np.repeat(np.asarray(jets["phi"]), counts)),
    )
    return distances


def _find_minima(costs: Array, is_allowed: Array, counts: Array) -> Array:
    """Return each list's flat index of the allowed item with the lowest cost, or -1."""
    row_indices = np.flatnonzero(is_allowed)
    parent_indices = kin.compute_parent_indices(counts)[row_indices]
    order = np.lexsort((costs[row_indices], parent_indices))
    found, first = np.unique(parent_indices[order], return_index=True)
    minima = np.full(len(counts), -1)
    minima[found] = row_indices[order[first]]
    return minima
