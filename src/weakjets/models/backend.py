"""The operations that differ between Keras's TensorFlow and JAX backends.

Import Keras from here, so that the environment is set before either backend loads.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import platformdirs

from weakjets.errors import WeakjetsError
from weakjets.streams import redirect_native_output

__all__ = [
    "BACKEND",
    "ON_GPU",
    "Tensor",
    "compile_function",
    "compute_gradient",
    "describe_device",
    "keras",
    "map_replicas",
    "ops",
    "use_default_settings",
    "use_full_precision",
]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Allocate GPU memory on demand, so that several trainings can share a card.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if find_spec("tensorflow") is None:
    os.environ.setdefault("KERAS_BACKEND", "jax")

# TensorFlow's start-up messages ignore its log level.
with redirect_native_output(2, os.devnull):
    import keras
    from keras import ops

    BACKEND = keras.backend.backend()
    if BACKEND == "tensorflow":
        import tensorflow as tf

        ON_GPU = bool(tf.config.get_visible_devices("GPU"))
        # One trace for each shape is intended, but TensorFlow warns about it.
        logging.getLogger("tensorflow").addFilter(lambda record: "retracing" not in str(record.msg))
    elif BACKEND == "jax":
        import jax

        ON_GPU = jax.default_backend() == "gpu"
    else:
        raise WeakjetsError(f"KERAS_BACKEND must be tensorflow or jax, not {BACKEND}")

if BACKEND == "jax" and ON_GPU and jax.config.jax_compilation_cache_dir is None:
    jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("weakjets/jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

# No atomic additions, and no kernels chosen by timing: one seed then gives one result.
GPU_COMPILER_OPTIONS = {"xla_gpu_deterministic_ops": True}

Tensor = Any


def describe_device() -> str:
    """Return the device and the backend, such as "CPU (tensorflow)"."""
    return f"{'GPU' if ON_GPU else 'CPU'} ({BACKEND})"


@contextmanager
def use_default_settings() -> Iterator[None]:
    """Set Keras's global dtypes and image layout to their defaults, and restore them afterwards."""
    config = keras.config
    floatx, policy, layout = config.floatx(), config.dtype_policy(), config.image_data_format()
    config.set_floatx("float32")
    config.set_dtype_policy("float32")
    config.set_image_data_format("channels_last")
    try:
        yield
    finally:
        config.set_floatx(floatx)
        config.set_dtype_policy(policy)
        config.set_image_data_format(layout)


@contextmanager
def use_full_precision() -> Iterator[None]:
    """Multiply matrices in float32. By default, recent GPUs round the factors to 10 bits."""
    if BACKEND == "jax":
        with jax.default_matmul_precision("highest"):
            yield
        return
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)


def compile_function(
    function: Callable[..., Any], static_names: Sequence[str] = (), uses_xla_on_cpu: bool = True
) -> Any:
    """Compile a function of tensors, once for each combination of shapes and static arguments.

    Args:
        function: A function without side effects.
        static_names: Its keyword arguments that are Python integers.
        uses_xla_on_cpu: If false, TensorFlow runs the graph on a CPU without XLA.
    """
    if BACKEND == "jax":
        options = GPU_COMPILER_OPTIONS if ON_GPU else None
        return jax.jit(function, static_argnames=static_names, compiler_options=options)
    return tf.function(function, jit_compile=uses_xla_on_cpu or ON_GPU, autograph=False)


def compute_gradient(
    function: Callable[[Tensor], tuple[Tensor, Any]], weights: Tensor
) -> tuple[Tensor, Any]:
    """Return the gradient of the first result of `function` at `weights`, and its second result."""
    if BACKEND == "jax":
        return jax.grad(function, has_aux=True)(weights)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(weights)
        value, auxiliary = function(weights)
    return tape.gradient(value, weights), auxiliary


def map_replicas(function: Callable[..., Any], *arguments: Any) -> Any:
    """Apply `function` along the first axis of all `arguments`; only JAX takes several replicas."""
    if keras.tree.flatten(arguments)[0].shape[0] > 1:
        return jax.vmap(function)(*arguments)
    result = function(*keras.tree.map_structure(lambda x: ops.squeeze(x, 0), arguments))
    return keras.tree.map_structure(lambda x: ops.expand_dims(x, 0), result)
