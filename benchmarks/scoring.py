"""Scoring on one core: the command's start-up, its throughput and memory, and arrays."""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import weakjets as wj
from benchmarks.synthetic import make_synthetic_jets
from benchmarks.timing import print_comparison, print_row, run_python, run_weakjets
from weakjets.io.trees import write_tree
from weakjets.training.devices import limit_threads

SMALL_JET_COUNT, ARRAY_JET_COUNT, LARGE_JET_COUNT = 1000, 20_000, 1_000_000
CHUNK_JET_COUNT = 25_000


def iterate_synthetic_chunks(jet_count, quark_fraction, seed):
    for index, start in enumerate(range(0, jet_count, CHUNK_JET_COUNT)):
        size = min(CHUNK_JET_COUNT, jet_count - start)
        yield make_synthetic_jets(size, quark_fraction, 1000 * seed + index)


def write_synthetic_file(path, jet_count, quark_fraction=0.5, seed=0):
    with write_tree(path, "jets") as tree:
        for jets in iterate_synthetic_chunks(jet_count, quark_fraction, seed):
            tree.extend(jets)


def measure_cpu_seconds(function):
    """Return the least CPU time of four calls; only the first compiles."""
    return min(timeit.repeat(function, timer=time.process_time, repeat=4, number=1))


def measure_commands(directory):
    small, large, tagger = directory / "small.root", directory / "large.root", directory / "tagger"
    write_synthetic_file(small, SMALL_JET_COUNT)
    write_synthetic_file(large, LARGE_JET_COUNT)
    options = ["-o", directory / "scores.root", "--overwrite", "--device", "cpu"]
    read = f"import uproot; uproot.open({str(small)!r})['jets'].arrays()"
    print_comparison(
        f"`weakjets score`, {SMALL_JET_COUNT:,} jets, against reading with uproot",
        "CPU ms",
        1000 * min(run_weakjets("score", tagger, small, *options).cpu for _ in range(3)),
        1000 * min(run_python("-c", read).cpu for _ in range(3)),
    )
    usage = run_weakjets("score", tagger, large, *options)
    print_row(
        f"`weakjets score`, {LARGE_JET_COUNT:,} jets",
        f"{1e6 * usage.cpu / LARGE_JET_COUNT:.0f} CPU µs per jet | {usage.peak_gb:.2f} GB",
    )


def measure_arrays(tagger):
    from benchmarks.stock_keras import build_stock_pfn, pad_particles

    jets, pfn = make_synthetic_jets(ARRAY_JET_COUNT, seed=3), build_stock_pfn()
    padded = pad_particles(jets)
    # 32 is the default of `predict`.
    for size in (32, 500):
        print_comparison(
            f"`Tagger.score` against a stock Keras PFN on padded arrays, in batches of {size}",
            "jets / CPU s",
            ARRAY_JET_COUNT / measure_cpu_seconds(partial(tagger.score, jets)),
            ARRAY_JET_COUNT / measure_cpu_seconds(partial(pfn.predict, padded, size, verbose=0)),
        )


def main():
    limit_threads(1)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        paths = [directory / "rich.root", directory / "poor.root"]
        for seed, (path, fraction) in enumerate(zip(paths, (0.8, 0.2), strict=True), 1):
            write_synthetic_file(path, 2000, fraction, seed)
        # A child's peak memory starts from its parent's, so this process loads Keras last.
        run_weakjets("fit", *paths, "--fractions=0.8,0.2", "--epochs=1", "-o", directory / "tagger")
        measure_commands(directory)
        measure_arrays(wj.load(directory / "tagger"))
