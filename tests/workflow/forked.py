"""Snakemake in a forked process, because importing it takes longer than a dry run does."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        "snakemake.cli",
        "snakemake.workflow",
        "jsonschema",
        "pulp",
        "weakjets.workflow.planning.loading",
    ]
)


def _main(directory, arguments, log):
    from snakemake.cli import main

    os.chdir(directory)
    descriptor = os.open(log, os.O_WRONLY)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.argv = ["snakemake", *arguments]
    main(arguments)


def run_forked_snakemake(directory, arguments):
    """Its exit code and its output."""
    with tempfile.NamedTemporaryFile() as log:
        process = _context.Process(target=_main, args=(directory, arguments, log.name))
        process.start()
        process.join(600)
        process.kill()
        return process.exitcode, Path(log.name).read_text()
