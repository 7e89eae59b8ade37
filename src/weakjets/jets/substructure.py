"""The observables of a quark/gluon study."""

from collections.abc import Sequence

import awkward as ak
import numpy as np

from weakjets.config.training import OBSERVABLES
from weakjets.errors import WeakjetsError, format_nearest_names
from weakjets.jets import kinematics as kin
from weakjets.jets.constituents import Constituents, iterate_slices
from weakjets.jets.kinematics import Array

SUBJET_RADIUS = 0.1
# Σ z ΔR^β. They are not divided by a power of the jet radius, which a jet does not carry.
ANGULARITIES = {"lha": 0.5, "width": 1.0, "thrust": 2.0}


def observables(
    jets: ak.Array,
    min_pt: float = 0.0,
    *,
    hadrons_only: bool = False,
    names: Sequence[str] = OBSERVABLES,
) -> dict[str, Array]:
    """Return n, width, f0, mass, ptd, lha and thrust, from constituents above `min_pt` (GeV).

    `f0` is the leading R = 0.1 subjet's fraction of the pT, and always uses all constituents.
    With no constituent left, each observable is 0.
    """
    if unknown := [name for name in names if name not in OBSERVABLES]:
        nearest = format_nearest_names(unknown[0], OBSERVABLES)
        raise WeakjetsError(f"no observable {unknown[0]!r}; nearest: {nearest}")
    chunks = [
        _compute_chunk_observables(chunk, min_pt, hadrons_only, names)
        for chunk in iterate_slices(jets)
    ]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in names}


def _compute_chunk_observables(
    jets: ak.Array, min_pt: float, hadrons_only: bool, names: Sequence[str]
) -> dict[str, Array]:
    particles = Constituents(jets)
    is_counted = particles.pt > min_pt
    if hadrons_only:
        is_counted &= particles.classes() < 2
    pt = particles.pt * is_counted
    z = pt / particles.spread(np.maximum(particles.sums(pt), 1e-300))
    jet_rapidity, jet_phi = particles.axis()
    dy = particles.rapidity - particles.spread(jet_rapidity)
    dphi = kin.wrap_angle(particles.phi - particles.spread(jet_phi))
    distance = np.hypot(dy, dphi)

    values = {name: particles.sums(z * distance**beta) for name, beta in ANGULARITIES.items()}
    values["n"] = particles.sums(is_counted).astype(np.int32)
    values["ptd"] = np.sqrt(particles.sums(z * z))
    mass = particles.column("mass") if particles.has("mass") else 0.0
    momenta = kin.to_cartesian(particles.pt, dy, dphi, mass)
    values["mass"] = kin.compute_invariant_mass(
        *(particles.sums(p * is_counted) for p in momenta.values())
    )
    if "f0" in names:
        values["f0"] = _compute_leading_subjet_fraction(particles, momenta)
    return values


def _compute_leading_subjet_fraction(particles: Constituents, momenta: dict[str, Array]) -> Array:
    from weakjets.jets.clustering import cluster

    subjets = cluster(
        kin.build_ragged_records(momenta, particles.counts), SUBJET_RADIUS, 0, constituents=False
    )
    leading = np.asarray(ak.fill_none(ak.firsts(subjets["pt"]), 0.0))
    jet_pt = np.hypot(particles.sums(momenta["px"]), particles.sums(momenta["py"]))
    return leading / np.maximum(jet_pt, 1e-300)
