"""Studies on synthetic files, and their cost with that of their worker processes."""

import ctypes
import os
from contextlib import suppress

import yaml

from benchmarks.scoring import write_synthetic_file
from benchmarks.timing import Usage, run_python, run_weakjets

PR_SET_CHILD_SUBREAPER = 36
FRACTIONS = {"rich": 0.8, "poor": 0.2}


def write_mixture_files(directory, jet_count, prefix="", first_seed=0):
    """Return the paths of two new files of `FRACTIONS`, with `jet_count` jets in all."""
    paths = [directory / f"{prefix}{name}.root" for name in FRACTIONS]
    for seed, (path, fraction) in enumerate(zip(paths, FRACTIONS.values(), strict=True)):
        write_synthetic_file(path, jet_count // 2, fraction, first_seed + seed)
    return paths


def create_study(directory, paths, training, further_samples=(), further_mixtures=(), **settings):
    """Write a workflow with one `training` on the mixtures in `paths`."""
    run_weakjets("init", directory)
    samples = [{"name": n, "files": str(path)} for n, path in zip(FRACTIONS, paths, strict=True)]
    mixtures = {"name": "m", "samples": [*FRACTIONS], "fractions": [*FRACTIONS.values()]}
    study = {
        "name": "benchmark",
        "device": "cpu",
        "samples": [*samples, *further_samples],
        "mixtures": [mixtures, *further_mixtures],
        "trainings": [{"name": "t", "mixtures": "m", **training}],
        **settings,
    }
    (directory / "config.yaml").write_text(yaml.safe_dump(study))


def run_study(directory, *arguments):
    """Run Snakemake; the peak memory is that of the largest process."""
    # A worker outlives the job that started it, so only a subreaper receives its usage.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    usage = run_python("-m", "snakemake", *arguments, cwd=directory)
    with suppress(ChildProcessError):
        while True:
            worker = os.wait4(-1, 0)[2]
            cpu = usage.cpu + worker.ru_utime + worker.ru_stime
            usage = Usage(usage.wall, cpu, max(usage.peak_gb, worker.ru_maxrss / 1e6))
    return usage
