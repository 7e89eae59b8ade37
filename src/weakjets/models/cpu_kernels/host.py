"""What the paper CNN's compiled loops share, and how a TensorFlow graph on the CPU calls them."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba
import numpy as np
import tensorflow as tf
from numpy import float32 as f32
from numpy import uint64 as u64

from weakjets.jets.kinematics import Array
from weakjets.models.cpu_kernels import FILTER_COUNT

compile_inline: Any = numba.njit(nogil=True, fastmath=True, forceinline=True)
BLOCK_SIZE = 8  # Images that are processed together, and so stay in the cache.

# More threads would have too few images each.
_THREAD_COUNT = min(int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or numba.get_num_threads(), 8)
_executor = ThreadPoolExecutor(_THREAD_COUNT)
# Numba's first call loads its extensions without a lock, so it must come before any threads.
numba.njit(lambda: None)()

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def compile_cached(function: Callable[..., Any]) -> Any:
    """Compile `function` with Numba, and cache it on disk where a directory is writable."""
    # Numba checks only the function's own file, but names its cache files after `__qualname__`.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return numba.njit(function, cache=True, nogil=True, fastmath=True)
    except RuntimeError:
        return numba.njit(function, nogil=True, fastmath=True)


def call_numpy(function: Callable[..., Any], inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
    """Call a `function` of NumPy arrays in a graph; `outputs` are the dtypes of its results."""
    return tf.numpy_function(function, inputs, outputs, stateful=False)


def map_image_ranges(loop: Callable[..., Any], image_count: int, *arguments: Any) -> list[Any]:
    """Return loop(first, last, *arguments), for one range of whole blocks per thread."""
    step = math.ceil(image_count / _THREAD_COUNT / BLOCK_SIZE) * BLOCK_SIZE
    own, *others = (
        (first, min(first + step, image_count)) for first in range(0, image_count, step)
    )
    futures = [_executor.submit(loop, *limits, *arguments) for limits in others]
    return [loop(*own, *arguments), *(future.result() for future in futures)]


@tf.custom_gradient
def apply_elu(values: Any) -> Any:
    """Return ELU(values). TensorFlow's own gradient computes the exponential a second time."""
    result = tf.nn.elu(values)
    return result, lambda upstream: tf.raw_ops.EluGrad(gradients=upstream, outputs=result)


def allocate_aligned(size: int, dtype: Any) -> Array:
    """Return an empty array at a multiple of 64 bytes, which TensorFlow uses without a copy."""
    buffer = np.empty(size + 64, dtype)
    return buffer[-buffer.ctypes.data % 64 // buffer.itemsize :][:size]


# The loops below only vectorise with flat arrays, unsigned indices and no branches.


@compile_inline
def copy_range(target: Array, offset: int, source: Array, start: int, length: int) -> None:
    """Copy `length` values from `source[start:]` to `target[offset:]`."""
    for index in range(length):
        target[u64(offset + index)] = source[u64(start + index)]


@compile_inline
def add_scaled(
    target: Array, offset: int, source: Array, start: int, length: int, factor: Any
) -> None:
    """Add `factor` times `length` values from `source[start:]` to `target[offset:]`."""
    for index in range(length):
        target[u64(offset + index)] += factor * source[u64(start + index)]


@compile_inline
def pool_cells(
    cells: Array, first: int, right: int, below: int, pooled: Array, corners: Array, out: int
) -> None:
    """For each filter, store the maximum of a square of four cells, and its index."""
    for index in range(FILTER_COUNT):
        i = first + index
        a, b = cells[u64(i)], cells[u64(i + right)]
        c, d = cells[u64(i + below)], cells[u64(i + below + right)]
        top, bottom = max(a, b), max(c, d)
        pooled[u64(out + index)] = max(top, bottom)
        lower = bottom > top
        corners[u64(out + index)] = 2 * lower + ((lower & (d > c)) | (~lower & (b > a)))


@compile_inline
def unpool_cells(
    cells: Array, first: int, right: int, below: int, upstream: Array, corners: Array, out: int
) -> None:
    """Store the gradient of `pool_cells` in `cells`."""
    for index in range(FILTER_COUNT):
        i, gradient, corner = first + index, upstream[u64(out + index)], corners[u64(out + index)]
        cells[u64(i)] = gradient * f32(corner == 0)
        cells[u64(i + right)] = gradient * f32(corner == 1)
        cells[u64(i + below)] = gradient * f32(corner == 2)
        cells[u64(i + below + right)] = gradient * f32(corner == 3)
