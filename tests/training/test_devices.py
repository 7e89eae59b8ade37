import os
import sys
import threading
from contextlib import ExitStack

import pytest

from weakjets.errors import WeakjetsError
from weakjets.models import backend
from weakjets.training import devices

pytestmark = pytest.mark.xdist_group("learning")


@pytest.fixture
def show_gpus(tmp_path, monkeypatch):
    """Return a function that makes a mock nvidia-smi list the given UUIDs."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(devices, "POLL_SECONDS", 0.01)

    def write_program(*uuids):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {' '.join(uuids)}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return write_program


def test_trainings_spread_over_gpus_and_wait_for_a_slot(show_gpus):
    show_gpus("GPU-a", "GPU-b")
    gpus, names = devices.list_visible_gpus(), []
    stacks = [ExitStack() for _ in range(4)]
    names += [stack.enter_context(devices.acquire_gpu_slot(gpus, 2)) for stack in stacks]
    assert names == ["GPU-a", "GPU-b", "GPU-a", "GPU-b"]

    def train():
        with devices.acquire_gpu_slot(gpus, 2) as name:
            names.append(name)

    fifth = threading.Thread(target=train, daemon=True)
    fifth.start()
    fifth.join(0.2)
    assert len(names) == 4
    stacks[1].close()
    fifth.join(30)
    assert names[4] == "GPU-b"


def forbid_waiting(monkeypatch):
    monkeypatch.setattr(devices.time, "sleep", lambda seconds: pytest.fail("waited for a slot"))


def test_jobs_that_each_see_their_card_as_0_do_not_share_a_lock(show_gpus, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(backend, "ON_GPU", True)
    forbid_waiting(monkeypatch)
    show_gpus("GPU-a")
    with devices.use_device("gpu", 1):
        show_gpus("GPU-b")
        with devices.use_device("gpu", 1):
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


def test_an_unusable_gpu_limits_no_cpu_training(show_gpus, monkeypatch, caplog):
    monkeypatch.setattr(backend, "ON_GPU", False)
    forbid_waiting(monkeypatch)
    show_gpus("GPU-a")
    with devices.use_device("auto", 1), devices.use_device("auto", 1):
        assert "Install the `gpu` extra" in caplog.text
    with pytest.raises(WeakjetsError, match="`gpu` extra"), devices.use_device("gpu"):
        pass


def test_a_missing_gpu_is_refused_in_advance(show_gpus, monkeypatch):
    devices.check_device_available("auto")
    with pytest.raises(WeakjetsError, match="shows no GPU"):
        devices.check_device_available("gpu")
    show_gpus("GPU-a")
    devices.check_device_available("gpu", checks_backend=False)
    monkeypatch.setattr(sys, "executable", "/bin/false")
    with pytest.raises(WeakjetsError, match="`gpu` extra"):
        devices.check_device_available("gpu")


def test_a_schedulers_choice_and_the_cpu_are_respected(show_gpus, monkeypatch):
    show_gpus("GPU-a", "GPU-b")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with devices.use_device("cpu"):
        assert devices.list_visible_gpus() == {}
    assert devices.list_visible_gpus() == {"1": "GPU-b"}
