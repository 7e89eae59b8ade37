"""Converting Pythia's event records to the stored columns."""

import awkward as ak
import numpy as np

from weakjets.jets import kinematics as kin
from weakjets.jets.labels import HARD_OUTGOING, UNKNOWN, compute_labels
from weakjets.simulation.generator import build_particle_lists


def convert_records(records: ak.Array, parton_pt_min: float) -> ak.Array:
    """Return the `weight`, final `particles` and `partons` of Pythia's complete event records."""
    entries = ak.drop_none(records["prt"], axis=0)
    counts = kin.get_list_lengths(entries)
    columns = {name: kin.flatten_to_numpy(entries["p", name]) for name in ("px", "py", "pz")}
    columns["mass"] = kin.flatten_to_numpy(entries["m"])
    columns["pdg_id"] = kin.flatten_to_numpy(entries["id"])
    status = kin.flatten_to_numpy(entries["status"], np.int16)
    is_energetic = columns["px"] ** 2 + columns["py"] ** 2 > parton_pt_min**2
    is_parton = (compute_labels(columns["pdg_id"]) != UNKNOWN) & (
        is_energetic | (np.abs(status) == HARD_OUTGOING)
    )
    weights = ak.drop_none(records["info", "weights"], axis=0)
    return ak.Array(
        {
            "weight": np.asarray(weights[:, 0], dtype=np.float64),
            "particles": build_particle_lists(columns, counts, status > 0),
            "partons": build_particle_lists(columns | {"status": status}, counts, is_parton),
        }
    )
