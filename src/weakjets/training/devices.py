"""Chooses the device of a process before its backend loads. It imports no NumPy."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from weakjets.errors import WeakjetsError
from weakjets.progress import log

POLL_SECONDS = 1.0
_UNUSABLE_GPU = (
    "the Keras backend cannot use a GPU here. Install the `gpu` extra "
    "(pip install 'weakjets[gpu]'), and check nvidia-smi."
)


def limit_threads(thread_count: int) -> None:
    """Limit the thread pools of TensorFlow, XLA and this package; call it before they start."""
    for name in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS", "NPROC"):
        os.environ[name] = str(thread_count)


def list_visible_gpus() -> dict[str, str]:
    """Return each GPU that this process may use: its name for CUDA, and its UUID if known.

    Under Slurm's cgroups every job has a GPU named 0, and only the UUID tells the cards apart.
    """
    selection = os.environ.get("CUDA_VISIBLE_DEVICES")
    if selection is None:
        return {uuid: uuid for uuid in _query_gpu_uuids()}
    names = [name.strip() for name in selection.split(",")]
    names = [name for name in names if name and not name.startswith("-")]
    uuids = {str(index): uuid for index, uuid in enumerate(_query_gpu_uuids())} if names else {}
    return {name: uuids.get(name, name) for name in names}


def _query_gpu_uuids() -> list[str]:
    if (program := shutil.which("nvidia-smi")) is None:
        return []
    command = [program, "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False)
    return listing.stdout.split() if listing.returncode == 0 else []


def check_device_available(device: str, checks_backend: bool = True) -> None:
    """Raise if `device` is gpu and this machine has none, without loading a backend here.

    Args:
        device: auto, gpu or cpu.
        checks_backend: Also check, in a subprocess, that the installed backend can use the GPU.
    """
    if device != "gpu":
        return
    if not list_visible_gpus():
        raise WeakjetsError(
            "device = gpu, but this machine shows no GPU. Check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES, or choose device auto or cpu."
        )
    if checks_backend:
        code = "from weakjets.models.backend import ON_GPU; raise SystemExit(not ON_GPU)"
        probe = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
        if probe.returncode:
            raise WeakjetsError(f"device = gpu, but {_UNUSABLE_GPU}")


@contextmanager
def use_device(device: str, trainings_per_gpu: int = 4) -> Iterator[None]:
    """Train and score on `device` within this context, which must precede the import of Keras.

    Args:
        device: auto, gpu or cpu. With auto, a GPU is used if the backend can use one.
        trainings_per_gpu: The number of this user's processes that may share a GPU. Further ones
            wait here.
    """
    if device not in ("auto", "gpu", "cpu"):
        raise WeakjetsError(f"device = {device!r} must be auto, gpu or cpu")
    if device == "cpu":
        with _set_environment({"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}):
            yield
        return
    check_device_available(device, checks_backend=False)
    with ExitStack() as stack:
        if gpus := list_visible_gpus():
            name = stack.enter_context(acquire_gpu_slot(gpus, trainings_per_gpu))
            stack.enter_context(_set_environment({"CUDA_VISIBLE_DEVICES": name}))
            from weakjets.models import backend

            if not backend.ON_GPU and device == "gpu":
                raise WeakjetsError(f"device = gpu, but {_UNUSABLE_GPU}")
            if not backend.ON_GPU:
                log.warning("using the CPU: this machine has a GPU, but %s", _UNUSABLE_GPU)
                stack.close()
        yield


@contextmanager
def acquire_gpu_slot(gpus: Mapping[str, str], slots_per_gpu: int) -> Iterator[str]:
    """Hold a slot on one of `gpus`, from `list_visible_gpus`, and yield that GPU's name."""
    lock_directory = Path(tempfile.gettempdir(), f"weakjets-gpus-{os.getuid()}")
    lock_directory.mkdir(mode=0o700, exist_ok=True)
    for attempt in itertools.count():
        # Every GPU gets its first training before any gets a second.
        for slot, (name, uuid) in itertools.product(range(slots_per_gpu), gpus.items()):
            # The kernel releases the lock however the process ends.
            lock = filelock.FileLock(lock_directory / f"{uuid.replace('/', '-')}-{slot}")
            try:
                held_lock = lock.acquire(blocking=False)
            except filelock.Timeout:
                continue
            with held_lock:
                yield name
            return
        if not attempt:
            log.info("waiting: each GPU already runs %d trainings", slots_per_gpu)
        time.sleep(POLL_SECONDS)


@contextmanager
def _set_environment(variables: Mapping[str, str]) -> Iterator[None]:
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous)
