"""`weakjets-dispatch stage NAME ...`: the command `weakjets stage NAME ...`, in a resident worker.

A worker (`weakjets.cli.worker`) runs jobs of one stage, one at a time, and keeps its imports and
compiled code between them. Snakemake still schedules each job, and sees this process as the job.
Outside a local run, this process becomes the command. It imports only the standard library.

The protocol, on a Unix socket in the run directory: the worker sends `READY`, the client sends the
arguments with its standard streams, and the worker sends the exit status as one byte.
"""

import fcntl
import itertools
import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from weakjets.io.run_directory import get_run_directory

READY = b"r"
STANDARD_STREAMS = (0, 1, 2)
INTERRUPT_TIMEOUT_SECONDS = 5
# -P keeps the working directory, with the user's own modules, out of `sys.path`.
_RUN_MODULE = (sys.executable, "-P", "-m")


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    arguments, directory = sys.argv[1:], get_run_directory()
    if directory is not None:
        # Before a worker has the job, an OSError means that TMPDIR supports no locks or sockets,
        # or that its path is too long for a socket.
        with (
            suppress(OSError),
            _acquire_slot(directory, arguments[1]) as address,
            _connect_or_start_worker(address) as connection,
        ):
            sys.exit(_run_in_worker(connection, arguments))
    os.execv(sys.executable, [*_RUN_MODULE, "weakjets", *arguments])


@contextmanager
def _acquire_slot(directory: Path, stage: str) -> Iterator[Path]:
    """Lock the first slot of `stage` that no other job holds, and yield its socket's address."""
    for index in itertools.count():
        with (directory / f"{stage}-{index}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield directory / f"{stage}-{index}"
            return


def _connect_or_start_worker(address: Path) -> socket.socket:
    """Return a connection to the worker at `address`, which is started if none answers."""
    with suppress(OSError):
        return _wait_until_ready(_connect(address))
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(address))
        listener.listen()
        connection = _connect(address)
        command = [*_RUN_MODULE, "weakjets.cli.worker", str(listener.fileno())]
        subprocess.Popen(command, pass_fds=[listener.fileno()])
    return _wait_until_ready(connection)


def _connect(address: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.connect(str(address))
    return connection


def _wait_until_ready(connection: socket.socket) -> socket.socket:
    if connection.recv(1) != READY:
        raise ConnectionResetError("the worker exited before it accepted the job")
    return connection


def _run_in_worker(connection: socket.socket, arguments: Sequence[str]) -> int:
    """Return the exit status of the command."""
    socket.send_fds(connection, [json.dumps(arguments).encode()], STANDARD_STREAMS)
    try:
        with suppress(OSError):
            if status := connection.recv(1):
                return status[0]
    except KeyboardInterrupt:
        # The worker has the same signal. It is given time to remove its partial output.
        connection.settimeout(INTERRUPT_TIMEOUT_SECONDS)
        with suppress(OSError):
            connection.recv(1)
        return 130
    message = "error: the job's worker process crashed or was killed, as by a memory limit"
    print(message, file=sys.stderr)
    return 1


if __name__ == "__main__":
    main()
