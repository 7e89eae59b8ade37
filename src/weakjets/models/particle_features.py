"""The features of each particle and of its neighbourhoods; `PARTICLE_FEATURES` names them.

A neighbourhood has a soft edge, so that rounding cannot move a score.
"""

from weakjets.config.models import KINEMATIC_FEATURES, PARTICLE_FEATURES, TYPE_FEATURES
from weakjets.models.backend import Tensor, ops
from weakjets.models.point_geometry import (
    MIN_DISTANCE2,
    Points,
    locate_points,
    subtract_pairs,
    sum_points,
)

CORE_ITERATION_COUNT, CORE_DISTANCE2 = 3, 2e-4
# The radius of the local neighbourhood, over the particle's distance from the core. That
# neighbourhood holds about one emission from the jet's parton, at any angle.
LOCAL_RADIUS_RATIO = 0.8
NARROW_RADIUS, WIDE_RADIUS = 0.025, 0.15


def compute_particle_features(batch: Tensor) -> dict[str, Tensor]:
    """Return the inputs of model `particles`.

    Args:
        batch: Jets × particles × channels, padded with zeros; see `locate_points`.

    Returns:
        `points`, as jets × particles × features, where the first feature is the pT fraction z; and
        `mask`, as jets × particles, which is 0 for padding and otherwise 1.
    """
    points = locate_points(batch)
    names = KINEMATIC_FEATURES + TYPE_FEATURES if points.types else KINEMATIC_FEATURES
    return _select_features(points, names)


def compute_all_particle_features(batch: Tensor) -> dict[str, Tensor]:
    """Return the same with all of `PARTICLE_FEATURES`; those of absent types are 0."""
    return _select_features(locate_points(batch), PARTICLE_FEATURES)


def _select_features(points: Points, names: tuple[str, ...]) -> dict[str, Tensor]:
    features, zeros = _compute_features(points), 0 * points.z
    stacked = ops.stack([features.get(name, zeros) for name in names], axis=1)
    return {"points": ops.transpose(stacked, (0, 2, 1)), "mask": points.mask}


def _compute_features(points: Points) -> dict[str, Tensor]:
    z, (dy, dphi) = points.z, _centre_on_core(points)
    radius = ops.sqrt(points.dy * points.dy + points.dphi * points.dphi + MIN_DISTANCE2)
    core_radius = ops.sqrt(dy * dy + dphi * dphi + MIN_DISTANCE2)
    ones = ops.ones_like(z)
    features = {
        "z": z,
        "log_z": ops.log(z + 1e-4),
        "radius": radius,
        "log_radius": ops.log(radius),
        "core_radius": core_radius,
        "log_core_radius": ops.log(core_radius),
        "log_jet_count": ones * ops.log(sum_points(points.mask) + 1),
        "log_jet_width": ones * ops.log(sum_points(z * core_radius) + 1e-4),
        "dy": dy,
        "dphi": dphi,
    }
    distance2 = ops.square(subtract_pairs(dy)) + ops.square(subtract_pairs(dphi))
    weights = ops.stack([points.mask, z, ops.sqrt(z), *points.types[:1]], axis=1)
    local_radius2 = ops.square(LOCAL_RADIUS_RATIO * core_radius)[:, None]
    sums = {
        "local": _sum_neighbours(weights, distance2, local_radius2),
        "narrow": _sum_neighbours(weights, distance2, NARROW_RADIUS**2),
        "wide": _sum_neighbours(weights, distance2, WIDE_RADIUS**2),
    }
    for name, values in sums.items():
        logarithms = ops.log(values[:, :3] + 1e-4)
        for index, quantity in enumerate(("count", "z", "sqrt_z")):
            features[f"log_{name}_{quantity}"] = logarithms[:, index]
    features["local_z_fraction"] = z / (sums["local"][:, 1] + 1e-9)
    if points.types:
        charge_product = points.types[0] * sums["local"][:, 3]
        features |= dict(zip(TYPE_FEATURES, [*points.types, charge_product], strict=True))
    return features


def _centre_on_core(points: Points) -> tuple[Tensor, Tensor]:
    """Return the rapidity and φ relative to the densest direction, found by mean shift.

    Unlike the centroid, that direction does not recoil against a wide emission.
    """
    dy, dphi = _centre_on_mean(points, points.z * points.z)
    for _ in range(CORE_ITERATION_COUNT):
        dy, dphi = _centre_on_mean(points, points.z / (dy * dy + dphi * dphi + CORE_DISTANCE2))
    return dy, dphi


def _centre_on_mean(points: Points, weights: Tensor) -> tuple[Tensor, Tensor]:
    total = sum_points(weights) + 1e-30
    dy, dphi = (x - sum_points(weights * x) / total for x in (points.dy, points.dphi))
    return dy, dphi


def _sum_neighbours(weights: Tensor, distance2: Tensor, radius2: Tensor | float) -> Tensor:
    """Return Σ weight / (1 + distance2 / radius2)² over all particles, for each particle."""
    return ops.matmul(weights, ops.reciprocal(ops.square(distance2 + radius2))) * (
        radius2 * radius2
    )
