"""`python -m weakjets.cli.worker DESCRIPTOR`: a process that runs jobs of a study in turn.

`weakjets.workflow.dispatch` starts it with a listening socket, and defines the protocol.
"""

import json
import os
import resource
import socket
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Sequence
from contextlib import suppress

from weakjets import cli
from weakjets.cli.stages import close_log
from weakjets.io.run_directory import get_run_directory
from weakjets.workflow.dispatch import READY, STANDARD_STREAMS

POLL_SECONDS, IDLE_TIMEOUT_SECONDS = 0.2, 60
# A worker that has used more exits after its job, so that the memory returns to the system.
MAX_PEAK_MEMORY_KB = 2_000_000
MAX_REQUEST_BYTES = 2**16


def main() -> None:
    """Serve jobs until the run ends, none comes, or the process is not fit for another."""
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        listener.set_inheritable(False)
        listener.settimeout(POLL_SECONDS)
        while connection := _accept_job(listener):
            with connection:
                status = _serve_job(connection)
            if status or not _is_reusable():
                return


def _accept_job(listener: socket.socket) -> socket.socket | None:
    deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
    while get_run_directory() and time.monotonic() < deadline:
        with suppress(TimeoutError):
            return listener.accept()[0]
    return None


def _serve_job(connection: socket.socket) -> int:
    """Run one client's command on its standard streams, and return the exit status."""
    connection.send(READY)
    request, streams, _, _ = socket.recv_fds(connection, MAX_REQUEST_BYTES, len(STANDARD_STREAMS))
    is_finished = threading.Event()
    watcher = threading.Thread(
        target=_exit_with_client, args=(connection, is_finished), daemon=True
    )
    watcher.start()
    _replace_standard_streams(streams)
    status = _run_command(json.loads(request))
    close_log()
    _replace_standard_streams([os.open(os.devnull, os.O_RDWR) for _ in STANDARD_STREAMS])
    is_finished.set()
    connection.send(bytes([status]))
    watcher.join()
    return status


def _exit_with_client(connection: socket.socket, is_finished: threading.Event) -> None:
    """End this process if the client is killed while its job runs."""
    with suppress(OSError):
        connection.recv(1)
    if not is_finished.is_set():
        os._exit(1)


def _replace_standard_streams(descriptors: Sequence[int]) -> None:
    for descriptor, stream in zip(descriptors, STANDARD_STREAMS, strict=True):
        os.dup2(descriptor, stream)
        os.close(descriptor)


def _run_command(arguments: Sequence[str]) -> int:
    sys.argv = ["weakjets", *arguments]
    try:
        # A warning that an earlier job has shown is shown again.
        with warnings.catch_warnings():
            cli.main()
    except SystemExit as request:
        return int(request.code or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def _is_reusable() -> bool:
    # A backend stays bound to its GPU, but each job must acquire a slot on whichever is free.
    uses_gpu = getattr(sys.modules.get("weakjets.models.backend"), "ON_GPU", False)
    return not uses_gpu and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < MAX_PEAK_MEMORY_KB


if __name__ == "__main__":
    main()
