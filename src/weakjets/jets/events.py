"""From events of particles to rows of selected jets."""

import awkward as ak
import numpy as np

from weakjets.config.selection import SelectionConfig
from weakjets.jets import kinematics as kin
from weakjets.jets import species
from weakjets.jets.clustering import cluster
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import UNKNOWN, compute_matched_truth_columns, compute_truth_columns
from weakjets.jets.selection import apply_selection, flatten_jets

MIN_JET_PT = 5.0


def select_jets(
    particles: ak.Array, radius: float, selection: SelectionConfig, constituents: bool = True
) -> tuple[ak.Array, Array]:
    """Return the selected jets of events × (px, py, pz, mass, pdg_id), and their event indices."""
    counts = kin.get_list_lengths(particles)
    columns = {name: kin.flatten_to_numpy(particles[name]) for name in particles.fields}
    if "pdg_id" in columns:
        visible = species.is_visible(columns["pdg_id"])
        counts = kin.sum_lists(visible, counts).astype(np.int64)
        columns = {name: column[visible] for name, column in columns.items()}
    columns["E"] = np.sqrt(
        sum(np.square(columns[name], dtype=np.float64) for name in ("px", "py", "pz", "mass"))
    )
    min_pt = MIN_JET_PT if selection.pt_min is None else min(MIN_JET_PT, selection.pt_min)
    clustered = cluster(
        kin.build_ragged_records(columns, counts), radius, min_pt, constituents=constituents
    )
    jets, event = flatten_jets(clustered)
    is_selected = apply_selection(jets, selection)
    return ak.to_packed(jets[is_selected]), event[is_selected]


def cluster_and_label_events(
    events: ak.Array, radius: float, selection: SelectionConfig
) -> tuple[ak.Array, Array]:
    """Return selected jets, with event columns and any truth labels, and their event indices."""
    jets, event = select_jets(events["particles"], radius, selection)
    jets["constituents"] = convert_constituents_for_storage(jets["constituents"])
    for name in events.fields:
        if name not in ("particles", "partons", "truth_jets"):
            jets[name] = events[name][event]
    if "npv" in events.fields:  # Only reconstructed events have vertices.
        partons, truth_jets = events["partons"][event], events["truth_jets"][event]
        truth = compute_matched_truth_columns(jets, partons, truth_jets, radius)
    elif "partons" in events.fields:
        truth = compute_truth_columns(jets, events["partons"][event])
    else:
        truth = {"label": np.full(len(jets), UNKNOWN, np.int8)}
    for name, column in truth.items():
        jets[name] = column
    return jets, event


def convert_constituents_for_storage(constituents: ak.Array) -> ak.Array:
    """Return the polar momenta and the types of `constituents`, at the stored precision."""
    columns = {
        name: kin.flatten_to_numpy(constituents[name], np.float32)
        for name in ("pt", "rapidity", "phi", "mass")
    }
    if "pdg_id" in constituents.fields:
        columns["pdg_id"] = kin.flatten_to_numpy(constituents["pdg_id"], np.int32)
    if "charge" in constituents.fields:
        columns["charge"] = np.sign(kin.flatten_to_numpy(constituents["charge"])).astype(np.int8)
    elif "pdg_id" in columns:
        columns["charge"] = species.compute_charges(columns["pdg_id"])
    return kin.build_ragged_records(columns, kin.get_list_lengths(constituents))
