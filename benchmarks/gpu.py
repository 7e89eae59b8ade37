"""Training and scoring at sizes for a GPU, on synthetic jets. JAX alone is enough.

The measurements run twice, each time in a new process: with an empty compilation cache, and with
the cache that the first process left. Times exclude the import of Keras and the device's start-up.
"""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import weakjets as wj
from benchmarks.synthetic import make_synthetic_jets
from benchmarks.timing import print_row, run_python

FRACTIONS = [0.8, 0.2]
SMALL_JET_COUNT, LARGE_JET_COUNT, CNN_EPOCHS = 100_000, 1_000_000, 20


def make_mixtures(jet_count, seed):
    return [make_synthetic_jets(jet_count // 2, f, seed + k) for k, f in enumerate(FRACTIONS)]


def make_test_jets():
    return make_synthetic_jets(SMALL_JET_COUNT // 5, seed=5)


def time_call(function, *arguments, **settings):
    start = time.perf_counter()
    result = function(*arguments, **settings)
    return result, time.perf_counter() - start


def measure_all(output_directory):
    """Write the table's column, the taggers and their scores into `output_directory`."""
    from benchmarks.paper_cnn import measure_both_fits
    from weakjets.models.backend import describe_device, ops

    small, large = make_mixtures(SMALL_JET_COUNT, 1), make_mixtures(LARGE_JET_COUNT, 1)
    test, fit = make_test_jets(), wj.fit
    np.asarray(ops.convert_to_tensor(np.zeros(1, np.float32)))  # Starts the device.
    rows = {"Device": describe_device()}
    taggers = {}
    taggers["small"], small_seconds = time_call(fit, small, FRACTIONS)
    rows[f"Default `fit`, {SMALL_JET_COUNT:,} jets"] = f"{small_seconds:.1f} s"
    taggers["large"], seconds = time_call(fit, large, FRACTIONS)
    epoch_seconds = sum(taggers["large"].info.history["seconds"])
    rows[f"Default `fit`, {LARGE_JET_COUNT:,} jets"] = (
        f"{seconds:.1f} s; epochs {epoch_seconds:.1f} s"
    )
    seconds = sum(time_call(taggers["large"].score, jets)[1] for jets in large)
    rows["Scoring"] = f"{LARGE_JET_COUNT / seconds:,.0f} jets / s"
    _, seconds = time_call(fit, small, FRACTIONS, fold_count=10)
    rows["Ten folds against one network"] = f"{seconds:.1f} s; {seconds / small_seconds:.1f}×"
    validation = make_mixtures(SMALL_JET_COUNT // 10, 3)
    for method, (own, stock) in measure_both_fits(small, validation, test, CNN_EPOCHS).items():
        rows[f"Paper CNN, {method}: `fit` against stock Keras"] = (
            f"{own.seconds:.1f} s, {stock.seconds:.1f} s; {stock.seconds / own.seconds:.1f}×"
        )
        rows[f"  its epoch, {method}"] = f"{own.epoch_seconds:.3f} s, {stock.epoch_seconds:.3f} s"
        rows[f"  its AUC, {method}"] = f"{own.auc:.3f}, {stock.auc:.3f}"
    taggers["cnn"] = fit(small, FRACTIONS, model="paper_cnn", epochs=3, holdout=0)
    for name, tagger in taggers.items():
        tagger.save(Path(output_directory, name), report=False)
    scores = {name: tagger.score(test) for name, tagger in taggers.items()}
    np.savez(Path(output_directory, "scores.npz"), **scores)
    Path(output_directory, "rows.json").write_text(json.dumps(rows))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        directories = [Path(scratch, "cold"), Path(scratch, "warm")]
        for directory in directories:
            run_python(
                "-c", f"from benchmarks.gpu import measure_all; measure_all({str(directory)!r})"
            )
        cold, warm = (json.loads((path / "rows.json").read_text()) for path in directories)
        print_row("", "Empty cache | Warm cache")
        for name, value in cold.items():
            print_row(name, f"{value} | {warm[name]}")

        first, second = (dict(np.load(path / "scores.npz")) for path in directories)
        difference = max(np.abs(first[name] - second[name]).max() for name in first)
        print_row("The same seed twice: largest difference in score", f"{difference:.1e}")
        # This process has loaded no Keras backend, so it scores on the CPU.
        test = make_test_jets()
        for name, scores in second.items():
            difference = np.abs(wj.load(directories[1] / name).score(test) - scores).max()
            print_row(f"GPU against CPU, {name} tagger: largest difference", f"{difference:.1e}")
