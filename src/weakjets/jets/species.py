"""What a detector can tell about a particle: its charge, and one of five classes."""

from functools import cache

import numpy as np

from weakjets.jets.kinematics import Array

CLASSES = ("charged_hadron", "neutral_hadron", "photon", "electron", "muon")
# The ids by which particle-flow reconstruction names the classes.
CLASS_IDS = dict(zip(CLASSES, (211, 130, 22, 11, 13), strict=True))
NEUTRINOS = (12, 14, 16)
UNKNOWN_ID = 0
# CMS gives the ids of the d and u quarks to deposits in its forward calorimeter, which has no
# tracker in front of it. A charge of 0 tells them from the quarks.
CMS_FORWARD_HADRON, CMS_FORWARD_PHOTON = 1, 2
_IS_COMMON_ID = np.isin(np.arange(2214), [*CLASS_IDS.values(), 321, 2112, 2212])


@cache
def _look_up_charge(pdg_id: int) -> int | None:
    from particle.pdgid import three_charge

    thirds = three_charge(pdg_id)
    return None if thirds is None else int(np.sign(thirds))


def compute_charges(pdg_id: Array) -> Array:
    """Return the sign of each particle's charge. A particle with an unknown id is neutral."""
    ids = np.unique(pdg_id)
    signs = np.array([_look_up_charge(value) or 0 for value in ids.tolist()], np.int8)
    return signs[np.searchsorted(ids, pdg_id)]


def compute_classes(pdg_id: Array, charge: Array) -> Array:
    """Return indices into `CLASSES`. All but photons, electrons and muons count as hadrons."""
    absolute_id, is_neutral = np.abs(pdg_id), charge == 0
    is_photon = (absolute_id == 22) | ((absolute_id == CMS_FORWARD_PHOTON) & is_neutral)
    # A sum of bytes is several times faster than `numpy.select`.
    classes = is_neutral.astype(np.int8)
    for index, is_member in enumerate((is_photon, absolute_id == 11, absolute_id == 13), 2):
        classes += is_member * (index - classes)
    return classes


def is_visible(pdg_id: Array) -> Array:
    """Return which particles are not neutrinos."""
    return ~np.isin(np.abs(pdg_id), NEUTRINOS)


def count_unknown(pdg_id: Array) -> int:
    """Return the number of particles whose id is not in the PDG numbering scheme."""
    # Sorting all ids would take a fifth as long as reading them.
    rare = pdg_id[~_IS_COMMON_ID.take(np.abs(pdg_id), mode="clip")]
    ids, counts = np.unique(rare, return_counts=True)
    return int(counts[[_look_up_charge(value) is None for value in ids.tolist()]].sum())
