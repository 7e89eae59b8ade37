"""`weakjets score` on one core, beside another version of weakjets with its own default tagger.

`python -m benchmarks.versions OTHER_CHECKOUT`. That version must run in this environment.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import uproot

from benchmarks.scoring import LARGE_JET_COUNT, iterate_synthetic_chunks
from benchmarks.timing import print_comparison, print_row, run_weakjets
from weakjets.training.devices import limit_threads


def write_plain_tree(path, jet_count, quark_fraction=0.5, seed=0):
    """Write a file without a format version, which every version therefore reads."""
    with uproot.recreate(path) as file:
        for index, jets in enumerate(iterate_synthetic_chunks(jet_count, quark_fraction, seed)):
            branches = {name: jets[name] for name in jets.fields}
            if index == 0:
                file.mktree("jets", {name: b.type.content for name, b in branches.items()})
            file["jets"].extend(branches)


def measure_version(checkout, mixtures, path):
    source = {"PYTHONPATH": str(Path(checkout, "src").resolve())}
    with tempfile.TemporaryDirectory() as directory, patch.dict(os.environ, source):
        tagger = Path(directory, "tagger")
        run_weakjets("fit", *mixtures, "--fractions=0.8,0.2", "--epochs=1", "-o", tagger)
        return run_weakjets("score", tagger, path, "-o", Path(directory, "scores.root"))


def main(other_checkout):
    limit_threads(1)
    with tempfile.TemporaryDirectory() as directory:
        large, *mixtures = (Path(directory, f"{name}.root") for name in ("large", "rich", "poor"))
        write_plain_tree(large, LARGE_JET_COUNT)
        for seed, (path, fraction) in enumerate(zip(mixtures, (0.8, 0.2), strict=True), 1):
            write_plain_tree(path, 2000, fraction, seed)
        own, other = (
            measure_version(checkout, mixtures, large)
            for checkout in (Path(__file__).parents[1], other_checkout)
        )
    name = f"`weakjets score`, {LARGE_JET_COUNT:,} jets"
    print_comparison(name, "jets / CPU s", LARGE_JET_COUNT / own.cpu, LARGE_JET_COUNT / other.cpu)
    print_row(name, f"{own.peak_gb:.2f} GB | {other.peak_gb:.2f} GB")


if __name__ == "__main__":
    main(sys.argv[1])
