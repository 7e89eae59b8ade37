"""A sweep of small trainings with shared workers, against a process for each job.

`python -m benchmarks.sweeps 10` runs ten repeats at each of the three learning rates.
"""

import csv
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.studies import create_study, run_study, write_mixture_files
from benchmarks.timing import print_comparison

JET_COUNT = 4000
LEARNING_RATES = [0.002, 0.004, 0.006]


def measure_sweep(directory, *options):
    """Return the usage of the jobs from `train` to `evaluate`, and the resulting AUCs."""
    usage = run_study(directory, "evaluate", "--cores=2", *options)
    run_study(directory, "--cores=1")
    with (directory / "results/benchmark/summary.csv").open() as summary:
        return usage, [row["auc_label_free"] for row in csv.DictReader(summary)]


def main(repeat_count=3):
    with tempfile.TemporaryDirectory() as name:
        shared, separate = Path(name, "shared"), Path(name, "separate")
        training = {"repeats": repeat_count, "sweep": {"learning_rate": LEARNING_RATES}}
        create_study(shared, write_mixture_files(Path(name), JET_COUNT), training)
        run_study(shared, "mix", "--cores=2")
        shutil.copytree(shared, separate)
        ours, our_aucs = measure_sweep(shared)
        # Without its `onstart` hook, the workflow has no run directory, and so no workers.
        baseline, baseline_aucs = measure_sweep(separate, "--no-hooks")
    assert all(our_aucs) and our_aucs == baseline_aucs
    what = f"{len(our_aucs)} trainings on {JET_COUNT:,} jets, against a process for each job"
    print_comparison(what, "CPU s", ours.cpu, baseline.cpu)
    print_comparison(what, "s on two cores", ours.wall, baseline.wall)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
