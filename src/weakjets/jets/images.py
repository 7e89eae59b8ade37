"""Jet images as in Komiske et al.: 33×33 pixels over 0.8×0.8, with axes [φ, rapidity]."""

import awkward as ak
import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.constituents import Constituents, iterate_slices
from weakjets.jets.kinematics import Array

SIDE = 33
PIXEL_COUNT = SIDE * SIDE
PIXEL_WIDTH = 0.8 / SIDE


def _compute_deposits(jets: ak.Array) -> tuple[Array, Array]:
    """Return `jet * PIXEL_COUNT + pixel` and the pT fraction of each particle inside its image."""
    particles = Constituents(jets)
    if not np.isfinite(particles.pt + particles.rapidity + particles.phi).all():
        raise WeakjetsError("a constituent's pt, rapidity or phi is NaN or infinite")
    # The grid is fixed in the detector, and 2π is not a whole number of pixels.
    jet_phi = particles.spread(particles.axis()[1] % (2 * np.pi))
    phi = jet_phi + kin.wrap_angle(particles.phi - jet_phi)

    def compute_index(x: Array) -> Array:
        centre = np.ceil(particles.mean(x) / PIXEL_WIDTH - 0.5) - SIDE // 2
        return (np.ceil(x / PIXEL_WIDTH - 0.5) - particles.spread(centre)).astype(np.int64)

    row, column = compute_index(phi), compute_index(particles.rapidity)
    inside = (np.minimum(row, column) >= 0) & (np.maximum(row, column) < SIDE) & (particles.pt > 0)
    jet = kin.compute_parent_indices(particles.counts)[inside]
    fractions = particles.pt[inside] / particles.sums(particles.pt * inside)[jet]
    return jet * PIXEL_COUNT + (row * SIDE + column)[inside], fractions


def jet_images(jets: ak.Array) -> Array:
    """Return the image of each jet.

    Args:
        jets: Flat jets with constituents.

    Returns:
        A float32 array of shape (jets, 33, 33). Each image sums to 1, or is all zeros if no
        particle lies inside it.
    """
    images = np.zeros(len(jets) * PIXEL_COUNT, np.float32)
    start = 0
    for chunk in iterate_slices(jets, 5000):
        indices, fractions = _compute_deposits(chunk)
        np.add.at(images[start * PIXEL_COUNT :], indices, fractions.astype(np.float32))
        start += len(chunk)
    return images.reshape(-1, SIDE, SIDE)


def compute_sparse_images(jets: ak.Array) -> ak.Array:
    """Return the images as lists of (pixel, value), where pixel = 33 × row + column."""
    deposit_indices, fractions = _compute_deposits(jets)
    indices, inverse = np.unique(deposit_indices, return_inverse=True)
    values = np.bincount(inverse, fractions, len(indices)).astype(np.float32)
    columns = {"pixel": (indices % PIXEL_COUNT).astype(np.int16), "value": values}
    counts = np.bincount(indices // PIXEL_COUNT, minlength=len(jets))
    return kin.build_ragged_records(columns, counts)
