"""Cheap stand-ins for jets, of realistic size: gluon jets have more and wider constituents."""

import awkward as ak
import numpy as np

from weakjets.jets import kinematics as kin


def make_synthetic_jets(size, quark_fraction=0.5, seed=0, pt=None):
    """Return `size` labelled jets, of which about `quark_fraction` are quark jets."""
    rng = np.random.default_rng(seed)
    quark = rng.random(size) < quark_fraction
    counts = 3 + rng.negative_binomial(9, 9 / (9 + np.where(quark, 24, 38)))
    jet = kin.compute_parent_indices(counts)
    pt = rng.uniform(250, 275, size) if pt is None else pt
    y, phi = rng.uniform(-2, 2, size), rng.uniform(-np.pi, np.pi, size)
    pt_fraction = rng.exponential(size=len(jet)) ** 2 + 1e-3
    spread = np.where(quark, 0.07, 0.09)[jet] * rng.uniform(0.5, 1.5, size)[jet]
    pdg_id = rng.choice(np.array([211, -211, 22, 130], np.int32), len(jet))
    constituents = {
        "pt": (pt[jet] * pt_fraction / kin.sum_lists(pt_fraction, counts)[jet]).astype("f4"),
        "rapidity": rng.normal(y[jet], spread).astype("f4"),
        "phi": kin.wrap_angle(rng.normal(phi[jet], spread)).astype("f4"),
        "pdg_id": pdg_id,
        "charge": (np.sign(pdg_id) * (np.abs(pdg_id) == 211)).astype(np.int8),
    }
    return ak.Array(
        {
            "pt": pt.astype("f4"),
            "rapidity": y.astype("f4"),
            "phi": phi.astype("f4"),
            "event": np.arange(size) + seed * 10**8,
            "label": quark.astype(np.int8),
            "constituents": kin.build_ragged_records(constituents, counts),
        }
    )
