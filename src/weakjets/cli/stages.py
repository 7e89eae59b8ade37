"""The command that each workflow rule calls."""

import json
import logging
import os
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from weakjets.cli.options import Output
from weakjets.errors import WeakjetsError
from weakjets.io.atomic import write_text
from weakjets.progress import log
from weakjets.streams import redirect_native_output
from weakjets.training.devices import limit_threads, use_device
from weakjets.workflow.stages import STAGES, run_stage

# They outlast the command, so that a traceback reaches the log too.
_redirections = ExitStack()


def stage(
    name: Annotated[str, Argument(help=f"One of {', '.join(STAGES)}.")],
    job: Annotated[Path, Argument(help="A JSON file of the job's settings; - for standard input.")],
    output: Output,
    device: Annotated[str, Option(help="auto, gpu or cpu.")] = "cpu",
    per_gpu: Annotated[int, Option(help="How many trainings may share a GPU.")] = 4,
    threads: Annotated[int, Option(help="How many threads the job may use.")] = 1,
    log_file: Annotated[Path | None, Option("--log", help="Send the details here.")] = None,
) -> None:
    """Run one job of the workflow. Each job's log starts with its command."""
    if str(job) == "-":
        # A job that lists thousands of shards is too long for a command line.
        job = (log_file or output).with_suffix(".job.json")
        write_text(job, sys.stdin.read())
    if log_file:
        _redirect_to_log(log_file)
    words = ["weakjets", "stage", name, str(job), "-o", str(output), "--device", device]
    log.debug("command: %s", shlex.join(words))
    try:
        settings = json.loads(job.read_bytes())
    except (OSError, ValueError) as error:
        raise WeakjetsError(f"cannot read the job {job}: {error}") from error
    limit_threads(threads)
    with use_device(device, per_gpu):
        run_stage(name, settings, output)


def close_log() -> None:
    """End the output of a finished command, so that this process can run another."""
    sys.stdout.flush()
    sys.stderr.flush()
    log.handlers.clear()
    _redirections.close()


def _redirect_to_log(path: Path) -> None:
    """Send all output to `path`; progress and errors also reach the terminal."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("")
    _redirections.enter_context(redirect_native_output(1, path))
    original_stderr = _redirections.enter_context(redirect_native_output(2, path))
    stream = _redirections.enter_context(os.fdopen(os.dup(original_stderr), "w"))
    terminal = logging.StreamHandler(stream)
    terminal.setLevel(logging.INFO)
    log.addHandler(terminal)
    log.setLevel(logging.DEBUG)
