"""The coordinates of a jet's points, from which all their features are computed.

These are tensor operations, so the ONNX graph contains them. The points are on the last axis,
where loops are longest.
"""

import math
from typing import NamedTuple

from weakjets.jets.species import CLASSES
from weakjets.models.backend import Tensor, ops

# The square of the distance below which two directions count as equal.
MIN_DISTANCE2 = 1e-5


class Points(NamedTuple):
    """Arrays of jets × points. None depends on a jet's direction, and only `pt` on its pT.

    Attributes:
        pt: Each point's pT; 0 for padding.
        mask: 0 for padding, and otherwise 1.
        z: Its fraction of the jet's pT.
        dy: Its rapidity relative to the pT-weighted centroid.
        dphi: Its azimuth relative to that centroid.
        types: Its charge, and an indicator for each class; empty if the input has neither.
    """

    pt: Tensor
    mask: Tensor
    z: Tensor
    dy: Tensor
    dphi: Tensor
    types: list[Tensor]


def locate_points(batch: Tensor) -> Points:
    """Return the points of `batch`, which is jets × points × channels and padded with zeros.

    The channels are pT, rapidity, φ and, optionally, charge and class.
    """
    channels = ops.transpose(batch, (0, 2, 1))
    pt = channels[:, 0]
    mask = ops.cast(pt > 0, "float32")
    z = pt / ops.maximum(sum_points(pt), 1e-30)
    dy, dphi = (
        mask * (coordinate - sum_points(z * coordinate))
        for coordinate in (channels[:, 1], _unwrap_azimuth(channels[:, 2], pt))
    )
    types = []
    if batch.shape[2] > 3:
        kind = channels[:, 4]
        classes = [ops.cast(ops.equal(kind, index), "float32") for index in range(len(CLASSES))]
        types = [channels[:, 3], *classes]
    return Points(pt, mask, z, dy, dphi, types)


def sum_points(values: Tensor) -> Tensor:
    """Return the sums over the last axis, which is kept."""
    return ops.sum(values, axis=-1, keepdims=True)


def subtract_pairs(values: Tensor) -> Tensor:
    """Return each point's value minus each other point's, as jets × other points × points.

    In that layout, a weighted sum over the other points is one matrix product.
    """
    return values[:, None] - values[:, :, None]


def _unwrap_azimuth(phi: Tensor, pt: Tensor) -> Tensor:
    """Return φ relative to the hardest point, which keeps a jet contiguous across ±π."""
    is_softer = ops.cast(pt < ops.max(pt, axis=1, keepdims=True), "float32")
    phi = phi - ops.max(phi - 100 * is_softer, axis=1, keepdims=True)
    return phi - 2 * math.pi * ops.round(phi / (2 * math.pi))
