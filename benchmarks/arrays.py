"""Images and clustering, against the libraries that a user would call directly."""

import awkward as ak
import fastjet
import numpy as np
from energyflow.utils import pixelate

import weakjets as wj
from benchmarks.samples import SHARD_SIZE, load_quarks_and_gluons, make_shards
from benchmarks.timing import measure_seconds, print_comparison
from weakjets.io.trees import iterate_tree
from weakjets.jets import kinematics as kin


def time_images(jets):
    lists = [jets.constituents[name] for name in ("pt", "rapidity", "phi", "pdg_id")]
    table = np.stack([kin.flatten_to_numpy(values, float) for values in lists], axis=1)
    # `pixelate` needs each jet whole across φ = ±π. That is done for it, outside the timing.
    axis = np.repeat(np.asarray(jets.phi), kin.get_list_lengths(lists[0]))
    table[:, 2] = axis + kin.wrap_angle(table[:, 2] - axis)
    per_jet = np.split(table, np.cumsum(kin.get_list_lengths(lists[0]))[:-1])
    times = (
        measure_seconds(lambda: wj.jet_images(jets), 5),
        measure_seconds(lambda: np.array([pixelate(j) for j in per_jet]), 2),
    )
    print_comparison(f"Images, {len(jets):,} jets", "jets / s", *(len(jets) / t for t in times))


def time_clustering(event_count):
    p = next(
        iterate_tree(make_shards("z_gluon", "train", SHARD_SIZE)[0][0], "events", event_count)
    ).particles
    p = ak.values_astype(p, np.float64)
    energy = np.sqrt(p.px**2 + p.py**2 + p.pz**2 + p.mass**2)
    particles = ak.zip({"px": p.px, "py": p.py, "pz": p.pz, "E": energy})

    def cluster_directly():
        sequence = fastjet.ClusterSequence(
            particles, fastjet.JetDefinition(fastjet.antikt_algorithm, 0.4)
        )
        return sequence.inclusive_jets(5), sequence.constituents(5)

    times = measure_seconds(lambda: wj.cluster(particles), 3), measure_seconds(cluster_directly, 3)
    print_comparison(
        f"`wj.cluster`, {event_count:,} events", "events / s", *(event_count / t for t in times)
    )


def main():
    jets = ak.concatenate(load_quarks_and_gluons("train", 50_000))
    for count in (1000, 50_000):
        time_images(ak.to_packed(jets[:: len(jets) // count]))
    for count in (100, 3000):
        time_clustering(count)
