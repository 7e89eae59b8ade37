"""The temporary directory that the jobs of one local Snakemake run share."""

import atexit
import os
import subprocess
import tempfile
from pathlib import Path

RUN_DIRECTORY_VARIABLE = "WEAKJETS_RUN_DIRECTORY"


def create_run_directory() -> None:
    """Create a private directory for this process's descendants; it is removed when this ends."""
    directory = tempfile.mkdtemp(prefix="weakjets-run-")
    # The pipe closes however this process ends, and no signal to its group reaches the new session.
    remover = subprocess.Popen(
        ["sh", "-c", 'read -r line; rm -rf -- "$0"', directory],
        stdin=subprocess.PIPE,
        start_new_session=True,
    )
    atexit.register(remover.communicate)
    os.environ[RUN_DIRECTORY_VARIABLE] = directory


def get_run_directory() -> Path | None:
    """Return the directory of the run that this process belongs to, or None if there is none."""
    directory = os.environ.get(RUN_DIRECTORY_VARIABLE, "")
    return Path(directory) if os.path.isdir(directory) else None
