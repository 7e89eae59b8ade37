"""Numba kernels for the paper CNN's convolutions, under TensorFlow on a CPU."""

# A compile-time constant, so that the loops over filters are unrolled and vectorised.
FILTER_COUNT = 32
