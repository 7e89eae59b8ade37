"""Each point's ranks and neighbourhood sums: the inputs of `image_net`.

Taggers of model `particles` from version 0.1.0 have them too.
"""

from weakjets.jets.species import CLASSES
from weakjets.models.backend import Tensor, ops
from weakjets.models.point_geometry import MIN_DISTANCE2, locate_points, subtract_pairs, sum_points

COUNT_RADII, PT_RADII = (0.008, 0.02, 0.06, 0.15, 0.35), (0.02, 0.06, 0.15)
KINEMATIC_FEATURE_COUNT = 8 + len(COUNT_RADII) + 2 * len(PT_RADII)
TYPE_FEATURE_COUNT = 1 + len(CLASSES)


def compute_ranked_features(batch: Tensor) -> dict[str, Tensor]:
    """Return `points` and `mask`, like `compute_particle_features`."""
    pt, mask, z, dy, dphi, types = locate_points(batch)
    radius = ops.sqrt(dy * dy + dphi * dphi + MIN_DISTANCE2)
    distance2 = ops.square(subtract_pairs(dy)) + ops.square(subtract_pairs(dphi))
    features = [
        ops.stack([z, ops.log(z + 1e-4), radius, ops.log(radius)], axis=1),
        *_compute_ranks(pt, z, radius, mask, distance2),
        *_compute_densities(z, mask, distance2),
        *(values[:, None] for values in types),
    ]
    return {"points": ops.transpose(ops.concatenate(features, axis=1), (0, 2, 1)), "mask": mask}


def _compute_ranks(
    pt: Tensor, z: Tensor, radius: Tensor, mask: Tensor, distance2: Tensor
) -> list[Tensor]:
    """Return each point's ranks in pT and in radius, and its distance from a harder point."""
    is_not_harder = ops.cast(pt[:, :, None] <= pt[:, None], "float32")
    weights = ops.stack([mask, z], axis=1)
    harder_sums = sum_points(weights) - ops.matmul(weights, is_not_harder)
    order = ops.matmul(mask[:, None], ops.softsign(subtract_pairs(radius / 0.002)))
    inner_count = (sum_points(mask[:, None]) - 1 + order) / 2
    # A point that is not harder counts as at least 1 away; the point itself gives exactly 1.
    nearest_harder = ops.min(ops.maximum(distance2, is_not_harder), axis=1, keepdims=True)
    return [
        ops.log(harder_sums[:, 0:1] + 1),
        harder_sums[:, 1:2],
        ops.log(inner_count + 1),
        ops.log(nearest_harder + MIN_DISTANCE2),
    ]


def _compute_densities(z: Tensor, mask: Tensor, distance2: Tensor) -> list[Tensor]:
    """Return the logarithms of Σ w / (1 + (distance / radius)⁴) over the other points."""
    index = ops.cumsum(ops.ones_like(z[:1, :]), axis=1)
    is_self = ops.cast(ops.equal(subtract_pairs(index), 0), "float32")
    # A large distance from itself removes a point from its own sums.
    distance4 = ops.square(distance2) + 1e12 * is_self
    weights = ops.stack([mask, z, ops.sqrt(z)], axis=1)
    sums = {}
    for radius in COUNT_RADII:
        radius_weights = weights if radius in PT_RADII else mask[:, None]
        sums[radius] = ops.matmul(radius_weights, ops.reciprocal(distance4 + radius**4)) * radius**4
    return [
        ops.log(ops.concatenate([sums[radius][:, k : k + 1] for radius in radii], axis=1) + floor)
        for k, radii, floor in ((0, COUNT_RADII, 0.3), (1, PT_RADII, 1e-3), (2, PT_RADII, 1e-2))
    ]
