"""Jobs that are dispatched to resident workers, with the quick `toy` stage."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from weakjets.io.run_directory import RUN_DIRECTORY_VARIABLE
from weakjets.io.trees import read_tree

TOY = {"x": {"quark": [1, 1], "gluon": [0, 1]}}
JOB = {"toy": TOY, "jets": 100, "seed": 0, "split": "train", "shard": 0}


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def list_workers():
    directory = os.environ[RUN_DIRECTORY_VARIABLE]
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "weakjets.cli.worker" in (process.info["cmdline"] or ())
        and (process.info["environ"] or {}).get(RUN_DIRECTORY_VARIABLE) == directory
    ]


@pytest.fixture(autouse=True)
def use_run_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # pytest's own paths can be too long for a socket.
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.setenv(RUN_DIRECTORY_VARIABLE, directory)
        yield
    wait_until(lambda: not list_workers())


def start_job(name):
    """Return a client whose job waits for its settings on the standard input."""
    arguments = ["stage", "toy", "-", "-o", f"{name}.root", "--log", f"{name}.log"]
    command = [sys.executable, "-m", "weakjets.workflow.dispatch", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish_job(client, **changes):
    _, errors = client.communicate(json.dumps(JOB | changes), timeout=60)
    return client.returncode, errors


def wait_until_job_runs(worker):
    wait_until(lambda: os.readlink(f"/proc/{worker.pid}/fd/0").startswith("pipe"))


def read_values(name):
    return read_tree(f"{name}.root", "jets").x.to_list()


def test_jobs_in_turn_share_a_worker_and_concurrent_jobs_do_not():
    assert finish_job(start_job("first"), seed=1) == (0, "")
    [worker] = list_workers()
    descriptor_count, waiting = worker.num_fds(), start_job("reused")
    wait_until_job_runs(worker)
    assert finish_job(start_job("fresh")) == finish_job(waiting) == (0, "")
    assert len(list_workers()) == 2
    wait_until(lambda: worker.num_fds() == descriptor_count)
    assert read_values("reused") == read_values("fresh") != read_values("first")
    for name in ("first", "reused"):
        [line] = Path(f"{name}.log").read_text().splitlines()
        assert line.startswith(f"command: weakjets stage toy {name}.job.json")


def test_an_error_or_a_killed_process_ends_only_its_own_job():
    status, errors = finish_job(start_job("invalid"), jets=-1)
    assert status == 1 and errors.count("error:") == 1
    wait_until(lambda: not list_workers())

    client = start_job("killed_worker")
    wait_until(list_workers)
    [worker] = list_workers()
    wait_until(lambda: worker.num_threads() > 1)
    worker.kill()
    status, errors = finish_job(client)
    assert status == 1 and "worker process crashed or was killed" in errors

    assert finish_job(start_job("next")) == (0, "")
    with start_job("killed_client") as client:
        wait_until_job_runs(*list_workers())
        client.kill()
        wait_until(lambda: not list_workers())
    assert [path.name for path in Path().glob("*.root")] == ["next.root"]


def test_a_job_runs_in_its_own_process_if_no_socket_can_be_made(tmp_path, monkeypatch):
    directory = tmp_path / ("long" * 30)
    directory.mkdir()
    monkeypatch.setenv(RUN_DIRECTORY_VARIABLE, str(directory))
    assert finish_job(start_job("alone")) == (0, "")
    assert len(read_values("alone")) == 100 and not list_workers()


@pytest.mark.parametrize("ending", ["pass", f"os.killpg(0, {signal.SIGKILL.value})"])
def test_the_run_directory_is_removed_however_the_run_ends(ending):
    code = (
        "import os; from weakjets.io import run_directory as r; r.create_run_directory();"
        f"d = r.get_run_directory(); (d / 'file').touch(); print(d, flush=True); {ending}"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, start_new_session=True
    )
    assert "weakjets-run-" in done.stdout
    wait_until(lambda: not Path(done.stdout.strip()).exists())
