"""Time per jet and peak memory of `weakjets fit`, and the bytes per jet on disk.

`python -m benchmarks.scale 1000000 10000000` runs the default model with two folds at other sizes.
It needs 2.7 kB per jet in TMPDIR.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.samples import SHARD_SIZE, make_shards
from benchmarks.studies import write_mixture_files
from benchmarks.timing import print_row, run_weakjets

MODEL_OPTIONS = {
    "default": [],
    "two folds": ["--fold-count=2"],
    "paper CNN, LLP": ["--model=paper_cnn", "--method=llp"],
}


def print_usage(name, jet_count, usage):
    print_row(
        f"{name}, {jet_count:,} jets",
        f"{1e6 * usage.cpu / jet_count:.0f} CPU µs per jet | {usage.peak_gb:.2f} GB",
    )


def measure_fits(jet_count, model_names):
    with tempfile.TemporaryDirectory() as directory:
        paths = write_mixture_files(Path(directory), jet_count)
        options = ["--fractions=0.8,0.2", "--epochs=1", "--overwrite", "-o", Path(directory, "t")]
        for name in model_names:
            usage = run_weakjets("fit", *paths, *options, *MODEL_OPTIONS[name])
            print_usage(f"`fit`, {name}, one epoch", jet_count, usage)


def main():
    shards = [make_shards(process, "train", SHARD_SIZE)[0] for process in ("z_quark", "z_gluon")]
    for kind, paths in zip(("events", "jets"), zip(*shards, strict=True), strict=True):
        byte_count = sum(path.stat().st_size for path in paths)
        print_row(f"Bytes per jet, {kind}", round(byte_count / (2 * SHARD_SIZE)))
    for jet_count in (100_000, 1_000_000):
        measure_fits(jet_count, MODEL_OPTIONS)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure_fits(int(argument), ["two folds"])
