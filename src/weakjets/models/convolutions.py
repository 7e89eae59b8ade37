"""The paper CNN's layers in Keras operations: for GPUs, for JAX, and for ONNX.

`cpu_kernels` has functions with the same signatures, for TensorFlow on a CPU.
"""

from weakjets.models.backend import BACKEND, ON_GPU, Tensor, keras, ops


def apply_first_layer(images: Tensor, background: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """Return max_pool(conv(images + background, kernel), 2) + bias; `images` have no channels."""
    return _convolve_and_pool((images + background)[:, :, :, None], kernel) + bias


def apply_later_layer(maps: Tensor, factors: Tensor | None, kernel: Tensor) -> Tensor:
    """Return max_pool(conv(maps × factors, kernel), 2), where `factors` is images × channels."""
    return _convolve_and_pool(maps if factors is None else maps * factors[:, None, None], kernel)


def _convolve_and_pool(maps: Tensor, kernel: Tensor) -> Tensor:
    if keras.backend.is_keras_tensor(maps):
        return ops.max_pool(ops.conv(maps, kernel), 2, 2)
    if BACKEND == "jax" and not ON_GPU:
        return ops.max_pool(_convolve_in_one_layout(maps, kernel), 2, 2)
    # The gradient of `max_pool` is a scatter, which is slow where it must be deterministic.
    maps = ops.conv(maps, kernel)
    side, channel_count = maps.shape[1] // 2, maps.shape[3]
    return ops.max(ops.reshape(maps, (-1, side, 2, side, 2, channel_count)), axis=(2, 4))


@ops.custom_gradient
def _convolve_in_one_layout(maps: Tensor, kernel: Tensor) -> Tensor:
    """Inside a loop, XLA has fast CPU code only for convolutions in the forward pass's layout."""

    def compute_gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        edge = (kernel.shape[0] - 1,) * 2
        flipped = ops.transpose(kernel[::-1, ::-1], (0, 1, 3, 2))
        maps_gradient = ops.conv(ops.pad(upstream, ((0, 0), edge, edge, (0, 0))), flipped)
        kernel_gradient = ops.conv(
            ops.transpose(maps, (3, 1, 2, 0)), ops.transpose(upstream, (1, 2, 0, 3))
        )
        return maps_gradient, ops.transpose(kernel_gradient, (1, 2, 0, 3))

    return ops.conv(maps, kernel), compute_gradients
