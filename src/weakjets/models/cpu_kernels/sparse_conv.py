"""The paper's first convolution and pooling, on mostly empty images, for TensorFlow on the CPU.

A standardised image is (a few non-zero pixels) + (one background, the same for all images), and
convolution is linear. So only those pixels cost work: 2% of the dense multiplications.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from numpy import float32 as f32

from weakjets.jets.kinematics import Array
from weakjets.models.cpu_kernels import FILTER_COUNT
from weakjets.models.cpu_kernels.host import (
    add_scaled,
    allocate_aligned,
    call_numpy,
    compile_cached,
    copy_range,
    map_image_ranges,
    pool_cells,
    unpool_cells,
)

# The paper's first layer: kernel size, and the side before and after pooling.
SIZE, SIDE, POOLED = 8, 26, 13
ROW = SIDE * FILTER_COUNT


@compile_cached
def _scatter_pixels(
    image: Array, pixels: Array, taps: Array, pair: Array, top: int, backward: bool
) -> None:
    """Add each pixel times the flipped kernel to a pair of rows or, `backward`, the transpose.

    `taps` and `pair` have their columns and filters in one axis, so that the inner loop is long.
    """
    for y, x in pixels:
        left, right = max(x - SIZE + 1, 0), min(x + 1, SIDE)
        for row in range(max(y - SIZE + 1, top), min(y + 1, top + 2)):
            tap = ((row - y + SIZE - 1) * SIZE + left - x + SIZE - 1) * FILTER_COUNT
            cell, length = (row - top) * ROW + left * FILTER_COUNT, (right - left) * FILTER_COUNT
            if backward:
                add_scaled(taps, tap, pair, cell, length, image[y, x])
            else:
                add_scaled(pair, cell, taps, tap, length, image[y, x])


@compile_cached
def _find_nonzero_pixels(image: Array) -> Any:
    side = len(image)
    return [divmod(i, side) for i, value in enumerate(image.ravel()) if value]


@compile_cached
def _run_forward(
    first: int,
    last: int,
    images: Array,
    background_maps: Array,
    taps: Array,
    pooled: Array,
    corners: Array,
) -> None:
    pair = np.empty(2 * ROW, f32)
    for n in range(first, last):
        image = images[n]
        pixels = _find_nonzero_pixels(image)
        for row in range(POOLED):
            copy_range(pair, 0, background_maps, row * 2 * ROW, 2 * ROW)
            _scatter_pixels(image, pixels, taps, pair, 2 * row, False)
            for column in range(POOLED):
                out = ((n * POOLED + row) * POOLED + column) * FILTER_COUNT
                pool_cells(pair, 2 * column * FILTER_COUNT, FILTER_COUNT, ROW, pooled, corners, out)


@compile_cached
def _run_backward(first: int, last: int, images: Array, upstream: Array, corners: Array) -> Any:
    taps, background_maps = np.zeros(SIZE * SIZE * FILTER_COUNT, f32), np.zeros(SIDE * ROW, f32)
    pair = np.empty(2 * ROW, f32)
    for n in range(first, last):
        image = images[n]
        pixels = _find_nonzero_pixels(image)
        for row in range(POOLED):
            for column in range(POOLED):
                out = ((n * POOLED + row) * POOLED + column) * FILTER_COUNT
                unpool_cells(
                    pair, 2 * column * FILTER_COUNT, FILTER_COUNT, ROW, upstream, corners, out
                )
            add_scaled(background_maps, row * 2 * ROW, pair, 0, 2 * ROW, f32(1))
            _scatter_pixels(image, pixels, taps, pair, 2 * row, True)
    return taps, background_maps


def _compute_pooled(images: Array, background_maps: Array, taps: Array) -> tuple[Array, Array]:
    size = len(images) * POOLED * POOLED * FILTER_COUNT
    results = allocate_aligned(size, f32), allocate_aligned(size, np.uint8)
    map_image_ranges(
        _run_forward, len(images), images, background_maps.ravel(), taps.ravel(), *results
    )
    return results


def _compute_gradients(images: Array, upstream: Array, corners: Array) -> list[Array]:
    parts = map_image_ranges(_run_backward, len(images), images, upstream.ravel(), corners)
    return [np.sum(part, axis=0) for part in zip(*parts, strict=True)]


def apply_first_layer(images: Any, background: Any, kernel: Any, bias: Any) -> Any:
    """Return max_pool(conv(images + background, kernel), 2) + bias; `images` have no channels."""

    @tf.custom_gradient
    def apply(taps: Any, background_maps: Any) -> Any:
        pooled, corners = call_numpy(
            _compute_pooled, [images, background_maps, taps], [tf.float32, tf.uint8]
        )

        def compute_gradients(upstream: Any) -> Any:
            taps_gradient, background_gradient = call_numpy(
                _compute_gradients, [images, upstream, corners], [tf.float32] * 2
            )
            return tf.reshape(taps_gradient, taps.shape), tf.reshape(
                background_gradient, background_maps.shape
            )

        return tf.reshape(
            pooled, (images.shape[0], POOLED, POOLED, FILTER_COUNT)
        ), compute_gradients

    indices = np.arange(SIDE)[:, None] + np.arange(SIZE)
    patches = tf.gather(tf.gather(background, indices), indices, axis=2)
    background_maps = tf.einsum("yixj,ijf->yxf", patches, kernel[:, :, 0]) + bias
    return apply(kernel[::-1, ::-1], background_maps)
