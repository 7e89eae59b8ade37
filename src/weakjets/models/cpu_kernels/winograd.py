"""The paper's later convolutions and poolings, for TensorFlow on the CPU.

Winograd's minimal filtering needs six times fewer multiplications. A convolution is a product of
polynomials: evaluate both at a few points, multiply there, and interpolate. With at most eight
points, float32 keeps five digits.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy import float32 as f32
from numpy import uint64 as u64

from weakjets.jets.kinematics import Array
from weakjets.models.cpu_kernels import FILTER_COUNT
from weakjets.models.cpu_kernels.host import (
    BLOCK_SIZE,
    add_scaled,
    allocate_aligned,
    call_numpy,
    compile_cached,
    map_image_ranges,
    pool_cells,
    unpool_cells,
)

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # and infinity
CELL = BLOCK_SIZE * FILTER_COUNT  # One position in a block of images


class Transforms(NamedTuple):
    """Matrices that act on one axis: of one tile, or of a whole row as (point, tile)."""

    tile_in: Array
    tile_out: Array
    row_in: Array
    row_out: Array


@cache
def _build_transforms(side: int, size: int) -> tuple[Transforms, Array]:
    """Return the transforms of the maps, and the matrix that evaluates one axis of the kernel."""
    outputs = side - size + 1
    tile = min(outputs, len(_POINTS) + 2 - size)
    points, tiles = tile + size - 1, outputs // tile

    def build_evaluation(terms: int) -> Array:
        finite = np.vander(_POINTS[: points - 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    def build_row_matrix(matrix: Array, length: int) -> Array:
        shifted = [matrix @ np.eye(matrix.shape[1], length, n * tile) for n in range(tiles)]
        return np.stack(shifted, axis=1).reshape(-1, length)

    tile_in, tile_out = np.linalg.inv(build_evaluation(points)).T, build_evaluation(tile)
    matrices = (
        tile_in,
        tile_out.T,
        build_row_matrix(tile_in, side),
        build_row_matrix(tile_out, outputs).T,
    )
    return Transforms(*(np.ascontiguousarray(m, f32) for m in matrices)), build_evaluation(size)


@compile_cached
def _copy_block(
    maps: Array, factors: Array, block: Array, first: int, last: int, is_backward: bool
) -> None:
    """Copy images, with dropout, into the layout (position, image, filter), or back from it."""
    position_count = len(block) // CELL
    for n in range(first, last):
        for position in range(position_count):
            image_offset, block_offset = (
                (n * position_count + position) * FILTER_COUNT,
                position * CELL + (n - first) * FILTER_COUNT,
            )
            for index in range(FILTER_COUNT):
                factor = factors[u64(n * FILTER_COUNT + index)]
                if is_backward:
                    maps[u64(image_offset + index)] = factor * block[u64(block_offset + index)]
                else:
                    block[u64(block_offset + index)] = factor * maps[u64(image_offset + index)]


@compile_cached
def _pool_block(
    cells: Array, side: int, pooled: Array, corners: Array, first: int, last: int, is_backward: bool
) -> None:
    half = side // 2
    for n in range(first, last):
        for position in range(half * half):
            corner = (
                2 * (position // half * side + position % half) * CELL + (n - first) * FILTER_COUNT
            )
            out = (n * half * half + position) * FILTER_COUNT
            if is_backward:
                unpool_cells(cells, corner, CELL, side * CELL, pooled, corners, out)
            else:
                pool_cells(cells, corner, CELL, side * CELL, pooled, corners, out)


@compile_cached
def _run_forward(
    first: int,
    last: int,
    t: Transforms,
    maps: Array,
    factors: Array,
    kernel: Array,
    pooled: Array,
    corners: Array,
) -> None:
    (tile, points), side, outputs = t.tile_out.shape, t.row_in.shape[1], len(t.row_out)
    block, result = np.zeros((side, side * CELL), f32), np.empty((outputs, outputs * CELL), f32)
    before, after = np.empty((points, side, CELL), f32), np.empty((points, outputs, CELL), f32)
    row = np.empty((points, outputs // tile * BLOCK_SIZE, FILTER_COUNT), f32)
    product = np.empty_like(row)
    for start in range(first, last, BLOCK_SIZE):
        end = min(start + BLOCK_SIZE, last)
        _copy_block(maps, factors, block.ravel(), start, end, False)
        for top in range(0, outputs, tile):
            np.dot(t.tile_in, block[top : top + points], before.reshape(points, -1))
            for i in range(points):
                np.dot(t.row_in, before[i], row.reshape(-1, CELL))
                for j in range(points):
                    np.dot(row[j], kernel[i, j], product[j])
                np.dot(t.row_out, product.reshape(-1, CELL), after[i])
            np.dot(t.tile_out, after.reshape(points, -1), result[top : top + tile])
        _pool_block(result.ravel(), outputs, pooled, corners, start, end, False)


@compile_cached
def _run_backward(
    first: int,
    last: int,
    t: Transforms,
    maps: Array,
    factors: Array,
    transposed: Array,
    maps_gradient: Array,
    upstream: Array,
    corners: Array,
) -> Array:
    """Each step of `_run_forward`, transposed. Returns the gradient of the kernel.

    Transforming the maps again is cheaper than fetching them from memory.
    """
    (tile, points), side, outputs = t.tile_out.shape, t.row_in.shape[1], len(t.row_out)
    before, after = np.empty((points, side, CELL), f32), np.empty((points, outputs, CELL), f32)
    row = np.empty((points, outputs // tile * BLOCK_SIZE, FILTER_COUNT), f32)
    product = np.empty_like(row)
    inputs = np.zeros((side, side * CELL), f32)
    window, terms = np.empty((points, side * CELL), f32), np.empty_like(transposed[0])
    kernel_gradient = np.zeros(transposed.size, f32)
    for start in range(first, last, BLOCK_SIZE):
        end = min(start + BLOCK_SIZE, last)
        block, result = np.zeros(side * side * CELL, f32), np.zeros((outputs, outputs * CELL), f32)
        _pool_block(result.ravel(), outputs, upstream, corners, start, end, True)
        _copy_block(maps, factors, inputs.ravel(), start, end, False)
        for top in range(0, outputs, tile):
            np.dot(t.tile_in, inputs[top : top + points], before.reshape(points, -1))
            np.dot(t.tile_out.T, result[top : top + tile], after.reshape(points, -1))
            for i in range(points):
                np.dot(t.row_in, before[i], row.reshape(-1, CELL))
                np.dot(t.row_out.T, after[i], product.reshape(-1, CELL))
                for j in range(points):
                    np.dot(row[j].T, product[j], terms[j])
                    np.dot(product[j], transposed[i, j], row[j])
                add_scaled(kernel_gradient, i * terms.size, terms.ravel(), 0, terms.size, f32(1))
                np.dot(t.row_in.T, row.reshape(-1, CELL), before[i])
            np.dot(t.tile_in.T, before.reshape(points, -1), window)
            add_scaled(block, top * side * CELL, window.ravel(), 0, window.size, f32(1))
        _copy_block(maps_gradient, factors, block, start, end, True)
    return kernel_gradient


def _compute_pooled(t: Transforms, maps: Array, factors: Array, kernel: Array) -> list[Array]:
    size = len(maps) * (len(t.row_out) // 2) ** 2 * FILTER_COUNT
    results = [allocate_aligned(size, f32), allocate_aligned(size, np.uint8)]
    map_image_ranges(_run_forward, len(maps), t, maps.ravel(), factors.ravel(), kernel, *results)
    return results


def _compute_gradients(
    t: Transforms, maps: Array, factors: Array, kernel: Array, upstream: Array, corners: Array
) -> list[Array]:
    maps_gradient = allocate_aligned(maps.size, f32)
    transposed = np.ascontiguousarray(kernel.swapaxes(2, 3))
    arrays = maps.ravel(), factors.ravel(), transposed, maps_gradient, upstream.ravel(), corners
    return [
        maps_gradient,
        np.sum(map_image_ranges(_run_backward, len(factors), t, *arrays), axis=0),
    ]


def apply_later_layer(maps: Any, factors: Any, kernel: Any) -> Any:
    """Return max_pool(conv(maps × factors, kernel), 2), where `factors` is images × channels."""
    if factors is None:
        factors = tf.ones((maps.shape[0], FILTER_COUNT))
    t, evaluation = _build_transforms(maps.shape[1], kernel.shape[0])
    half = len(t.row_out) // 2

    @tf.custom_gradient
    def apply(maps: Any, evaluated: Any) -> Any:
        inputs = [maps, factors, evaluated]
        pooled, corners = call_numpy(partial(_compute_pooled, t), inputs, [tf.float32, tf.uint8])

        def compute_gradients(upstream: Any) -> Any:
            maps_gradient, kernel_gradient = call_numpy(
                partial(_compute_gradients, t), [*inputs, upstream, corners], [tf.float32] * 2
            )
            return tf.reshape(maps_gradient, maps.shape), tf.reshape(
                kernel_gradient, evaluated.shape
            )

        return tf.reshape(pooled, (maps.shape[0], half, half, FILTER_COUNT)), compute_gradients

    both_axes, points = np.kron(evaluation, evaluation).astype(f32), len(evaluation)
    evaluated = tf.matmul(both_axes, tf.reshape(kernel, (-1, FILTER_COUNT * FILTER_COUNT)))
    return apply(maps, tf.reshape(evaluated, (points, points, FILTER_COUNT, FILTER_COUNT)))
