"""Checks that constituents are complete, and lie where their jets are."""

from collections.abc import Mapping

import awkward as ak
import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.constituents import Constituents
from weakjets.jets.kinematics import Array
from weakjets.jets.species import CLASSES

MAX_JET_RADIUS = 2.0
# A class with more than this fraction of the constituents shapes a tagger's score.
MIN_CLASS_FRACTION = 0.05
# Fewer expected constituents of a class could all be absent by chance.
MIN_EXPECTED_COUNT = 30


def find_valid_jets(particles: Constituents) -> Array:
    """Return a mask of the jets that have constituents, all with finite and positive momenta."""
    with np.errstate(invalid="ignore"):
        # Every NaN or infinity survives the sum, so the particles need no test of their own.
        is_valid = np.isfinite(particles.sums(particles.pt + particles.rapidity + particles.phi))
        is_valid &= np.isfinite(sum(particles.axis()))
        if (particles.pt < 0).any():
            is_valid &= particles.sums(particles.pt < 0) == 0
    return is_valid & (particles.counts > 0)


def check_geometry(jets: ak.Array, uses_jet_axis: bool) -> None:
    """Raise if the constituents of the valid `jets` are in another coordinate convention.

    Without `uses_jet_axis`, only the constituents' positions relative to each other matter.
    """
    particles = Constituents(jets)
    centroid = particles.compute_centroid()
    axis = particles.axis() if uses_jet_axis else centroid
    offsets = _compute_distances(centroid, axis)
    from_origin = _compute_distances(centroid, (np.zeros(len(jets)), np.zeros(len(jets))))
    relative_count = int(((offsets > 0.4) & (from_origin < 0.5 * offsets)).sum())
    if relative_count > len(jets) / 2:
        raise WeakjetsError(
            f"in {relative_count} of {len(jets)} checked jets, the constituents' rapidity and phi "
            "are centred on 0 and not on the jet, so they seem to be relative to the jet axis. Add "
            "the jet's rapidity and phi to them, or name them deta and dphi in a column map"
        )
    distances = _compute_distances(
        (particles.rapidity, particles.phi), (particles.spread(axis[0]), particles.spread(axis[1]))
    )
    is_scattered = particles.sums(distances > MAX_JET_RADIUS) > 0.1 * particles.counts
    if is_scattered.sum() > len(jets) / 5:
        raise WeakjetsError(
            f"in {is_scattered.sum()} of {len(jets)} checked jets, the constituents lie outside "
            f"their jet (ΔR > {MAX_JET_RADIUS:g}); check that their rapidity (or eta) and phi come "
            "from the right columns, in radians"
        )


def _compute_distances(first: tuple[Array, Array], second: tuple[Array, Array]) -> Array:
    return np.hypot(first[0] - second[0], kin.wrap_angle(first[1] - second[1]))


def count_particle_classes(particles: Constituents) -> dict[str, int]:
    """Return the number of constituents in each class that their fields tell apart."""
    counts = {}
    if particles.has("pdg_id"):
        by_class = np.bincount(particles.classes(), minlength=len(CLASSES))
        counts = dict(zip(CLASSES, by_class.tolist(), strict=True))
    if particles.has("pdg_id") or particles.has("charge"):
        charged_count = int(np.count_nonzero(particles.charge()))
        counts |= {"charged": charged_count, "neutral": len(particles.pt) - charged_count}
    return counts


def check_particle_classes(particles: Constituents, expected: Mapping[str, float]) -> None:
    """Raise if a common class is absent from either `particles` or the `expected` fractions."""
    total = len(particles.pt)
    counts = {n: count for n, count in count_particle_classes(particles).items() if n in expected}
    least_count = max(MIN_CLASS_FRACTION * total, MIN_EXPECTED_COUNT)
    missing = [n for n in counts if counts[n] == 0 and expected[n] * total > least_count]
    if missing:
        described = ", ".join(f"{name} ({expected[name]:.0%})" for name in missing)
        raise WeakjetsError(
            f"the jets' constituents lack classes that the tagger was trained with: {described}. "
            "Supply all particles, or train a tagger on these constituents (see tracks_only)"
        )
    if unknown := [name for name in counts if expected[name] == 0 and counts[name] > least_count]:
        raise WeakjetsError(
            f"the jets' constituents include classes that the tagger's training jets did not have: "
            f"{', '.join(unknown)}. Supply the same kinds of constituent, or train another tagger"
        )
