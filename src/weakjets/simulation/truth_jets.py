"""The particle-level jets to which a detector's jets are matched."""

import awkward as ak
import numpy as np

from weakjets.config.simulation import SimulationConfig
from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array

# A reconstructed jet is matched only to particle-level jets above this fraction of pt_min.
TRUTH_JET_PT_FRACTION = 0.25


def get_truth_jet_definition(simulation: SimulationConfig) -> dict[str, float]:
    """Return the `radius` and `pt_min` of the truth jets, as an events file's header has them."""
    return {"radius": simulation.radius, "pt_min": TRUTH_JET_PT_FRACTION * simulation.pt_min}


def build_truth_jets(
    jets: ak.Array, event_indices: Array, event_count: int, pt_min: float
) -> ak.Array:
    """Return each event's list of the flat `jets` above `pt_min`."""
    mask = np.asarray(jets["pt"], np.float64) >= pt_min
    return kin.build_ragged_records(
        {name: np.asarray(jets[name])[mask] for name in ("pt", "rapidity", "phi")},
        np.bincount(event_indices[mask], minlength=event_count),
    )
