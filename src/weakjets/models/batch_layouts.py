"""Builds a model's input on the device, from flat values and each jet's range in them.

On a CPU, lists are packed end to end, which wastes no arithmetic. On a GPU they are padded to one
width, which needs no atomic additions and so is deterministic.
"""

from typing import Any

from weakjets.config.models import InputKind
from weakjets.jets.images import PIXEL_COUNT, SIDE
from weakjets.models.backend import Tensor, ops


def gather_padded(values: Tensor, starts: Tensor, counts: Tensor, width: int) -> tuple[Tensor, ...]:
    """Return the float32 jets × `width` × channels, padded with zeros, and their mask."""
    positions = ops.arange(width, dtype="int32")
    is_used = positions < counts[:, None]
    indices = (starts[:, None] + positions) * ops.cast(is_used, "int32")
    mask = ops.cast(is_used, "float32")
    return ops.cast(ops.take(values, indices, axis=0), "float32") * mask[:, :, None], mask


def _gather_packed(
    values: Tensor, starts: Tensor, counts: Tensor, capacity: int
) -> tuple[Tensor, ...]:
    """Return the float32 `capacity` × channels of consecutive jets, their mask and jet indices."""
    ends = ops.cumsum(counts)
    # `searchsorted` would be shorter, but under XLA it compares all pairs.
    boundaries = ops.segment_sum(ops.ones_like(ends[:-1]), ends[:-1], capacity + 1)
    jet_indices = ops.cumsum(boundaries[:-1])
    positions = ops.arange(capacity, dtype="int32")
    is_used = positions < ends[-1]
    indices = (starts[0] + positions) * ops.cast(is_used, "int32")
    items = ops.cast(ops.take(values, indices, axis=0), "float32")
    return items, ops.cast(is_used, "float32"), jet_indices


def build_model_input(
    kind: InputKind, values: Tensor, starts: Tensor, counts: Tensor, size: int, is_packed: bool
) -> Any:
    """Return the input of a model for one chunk of jets.

    Args:
        kind: What the model reads.
        values: Items × channels of these and other jets.
        starts: The index of each jet's first item.
        counts: The number of items of each jet.
        size: The number of items that the chunk can hold or, unless `is_packed`, that a jet can.
        is_packed: Whether to pack the lists. The jets must then be consecutive in `values`.
    """
    if kind == "table":
        return ops.take(values, starts, axis=0)
    if kind == "image":
        return _build_images(values, starts, counts, size, is_packed)
    if is_packed:
        points, mask, jet_indices = _gather_packed(values, starts, counts, size)
        return {"points": points, "mask": mask, "jet_indices": jet_indices, "counts": counts}
    points, mask = gather_padded(values, starts, counts, size)
    return {"points": points, "mask": mask}


def _build_images(
    values: Tensor, starts: Tensor, counts: Tensor, size: int, is_packed: bool
) -> Tensor:
    if is_packed:
        items, mask, jet_indices = _gather_packed(values, starts, counts, size)
        indices = jet_indices * PIXEL_COUNT + ops.cast(items[:, 0], "int32")
        images = ops.segment_sum(items[:, 1] * mask, indices, counts.shape[0] * PIXEL_COUNT)
        return ops.reshape(images, (-1, SIDE, SIDE))
    items, _ = gather_padded(values, starts, counts, size)
    pixels, positions = ops.cast(items[:, :, :1], "int32"), ops.arange(SIDE, dtype="int32")
    rows = ops.cast(ops.equal(pixels // SIDE, positions), "float32") * items[:, :, 1:]
    columns = ops.cast(ops.equal(pixels % SIDE, positions), "float32")
    return ops.matmul(ops.transpose(rows, (0, 2, 1)), columns)
