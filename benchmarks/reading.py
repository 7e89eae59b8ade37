"""Reading, against uproot's CPU time for the same branches.

python -m benchmarks.reading [FILE_COUNT]
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

import weakjets as wj
from benchmarks.synthetic import make_synthetic_jets
from weakjets.config.scoring import ScoringConfig
from weakjets.config.sources import SourceConfig
from weakjets.io.trees import write_tree
from weakjets.jets import kinematics as kin

JETS_PER_EVENT = 5
BASKET_ROWS = 2000
FEATURES = [f"Jet_x{index}" for index in range(5)]
STORED_TAGGER = Path(__file__).parent.parent / "tests/stored/format-1/particles"


def measure_cpu_seconds(function, repeats=5):
    return min(timeit.repeat(function, timer=time.process_time, repeat=repeats, number=1))


def print_row(work, seconds, baseline_seconds):
    ratio = baseline_seconds / seconds
    print(f"| {work} | {seconds:.3f} | {baseline_seconds:.3f} | CPU s | {ratio:.2f}× |", flush=True)


def write_table(path, columns, is_rntuple=False):
    """Write `columns` with uproot's default compression, in baskets of a typical size."""
    records = ak.Array(columns)
    with uproot.recreate(path) as file:
        if is_rntuple:
            table = file.mkrntuple("Events", records[:0].layout.form)
        else:
            table = file.mktree("Events", {n: records[n].type.content for n in records.fields})
        step = 10 * BASKET_ROWS if is_rntuple else BASKET_ROWS
        for start in range(0, len(records), step):
            part = ak.to_packed(records[start : start + step])
            table.extend(part if is_rntuple else {name: part[name] for name in part.fields})
    return path


def make_nanoaod_columns(jet_count):
    rng = np.random.default_rng(0)
    event_count = jet_count // JETS_PER_EVENT
    shape = (event_count, JETS_PER_EVENT)
    jets = {name: rng.normal(size=shape) for name in ("Jet_eta", "Jet_phi", *FEATURES)}
    jets |= {"Jet_pt": 20 - np.sort(-rng.exponential(50, shape)), "Jet_mass": rng.random(shape)}
    columns = {name: ak.from_regular(values.astype("f4")) for name, values in jets.items()}
    return columns | {
        "Jet_partonFlavour": ak.from_regular(rng.choice(np.array([0, 1, 21], "i2"), shape)),
        "run": np.ones(event_count, "u4"),
        "luminosityBlock": np.arange(event_count, dtype="u4") // 1000,
        "event": rng.integers(2**40, size=event_count).astype("u8"),
        "genWeight": rng.random(event_count, "f4"),
    }


def make_pfnano_columns(jets):
    columns = make_nanoaod_columns(len(jets))
    by_event = ak.unflatten(jets.constituents, JETS_PER_EVENT)
    candidates = ak.flatten(ak.from_regular(by_event), axis=2)
    members = {"pt": "pt", "eta": "rapidity", "phi": "phi", "pdgId": "pdg_id", "charge": "charge"}
    columns |= {f"PFCands_{name}": candidates[field] for name, field in members.items()}
    jet_indices = np.repeat(np.arange(len(jets)) % JETS_PER_EVENT, ak.num(jets.constituents))
    columns["JetPFCands_jetIdx"] = ak.unflatten(jet_indices.astype("i4"), ak.num(candidates))
    columns["JetPFCands_pFCandsIdx"] = ak.values_astype(ak.local_index(candidates), "i4")
    return columns


def make_jetclass_columns(jets):
    particles = jets.constituents
    polar = (kin.flatten_to_numpy(particles[name]) for name in ("pt", "rapidity", "phi"))
    momenta = kin.to_cartesian(*polar, np.float32(0))
    momenta["energy"] = momenta.pop("E")
    columns = {f"part_{n}": ak.unflatten(v, ak.num(particles)) for n, v in momenta.items()}
    columns |= {"part_pid": particles.pdg_id, "part_charge": particles.charge}
    return columns | {"jet_pt": jets.pt, "jet_eta": jets.rapidity, "jet_phi": jets.phi}


def read_with_uproot(path, tree="Events"):
    with uproot.open(path) as file:
        return file[tree].arrays(filter_name=lambda name: not name.startswith("n"))


def time_large_files(directory):
    jets, nanoaod = make_synthetic_jets(50_000), make_nanoaod_columns(1_000_000)
    for work, columns, is_rntuple in (
        ("NanoAOD TTree", nanoaod, False),
        ("NanoAOD RNTuple", nanoaod, True),
        ("PFNano TTree", make_pfnano_columns(jets), False),
        ("JetClass TTree", make_jetclass_columns(jets), False),
    ):
        path = write_table(directory / "large.root", columns, is_rntuple)
        seconds = measure_cpu_seconds(lambda path=path: wj.read_jets(path))
        baseline = measure_cpu_seconds(lambda path=path: read_with_uproot(path))
        print_row(f"`wj.read_jets`, {work}", seconds, baseline)
    with write_tree(directory / "own.root", "jets") as tree:
        for start in range(0, len(jets), 5000):
            tree.extend(jets[start : start + 5000])
    seconds = measure_cpu_seconds(lambda: wj.read_jets(directory / "own.root"))
    baseline = measure_cpu_seconds(lambda: read_with_uproot(directory / "own.root", "jets"))
    print_row("`wj.read_jets`, own jets file", seconds, baseline)


def time_small_files(directory, file_count):
    from weakjets.tagger.file_scoring import write_scores

    columns = make_jetclass_columns(make_synthetic_jets(25))
    content = write_table(directory / "small.root", columns).read_bytes()
    paths = [directory / f"{index:05d}.root" for index in range(file_count)]
    for path in paths:
        path.write_bytes(content)
    tagger, output = wj.load(STORED_TAGGER), directory / "scores.root"

    def score_files(files):
        write_scores(tagger, files, SourceConfig(), ScoringConfig(), output, overwrite=True)

    score_files(paths[:1])
    seconds = measure_cpu_seconds(lambda: score_files(paths), 1)
    baseline = measure_cpu_seconds(lambda: list(map(read_with_uproot, paths)), 1)
    print_row(f"Scoring {file_count:,} files of 25 jets, against only reading", seconds, baseline)
    baseline = measure_cpu_seconds(lambda: [uproot.open(p)["Events"].num_entries for p in paths], 1)
    print_row("The same, against only opening each tree", seconds, baseline)


def main(file_count=2000):
    with tempfile.TemporaryDirectory() as directory:
        time_large_files(Path(directory))
        time_small_files(Path(directory), file_count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
