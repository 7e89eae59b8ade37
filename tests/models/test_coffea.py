"""A tagger in a coffea processor, on a Dask cluster on the loopback address."""

import sys

import awkward as ak
import cloudpickle
import numpy as np
import uproot
from coffea import processor
from coffea.nanoevents import BaseSchema
from distributed import Client, LocalCluster

import weakjets as wj
from tests.helpers import REPOSITORY

FIELDS = ("pt", "rapidity", "phi", "pdg_id", "charge")


class ScoringProcessor(processor.ProcessorABC):
    def __init__(self, tagger):
        self.tagger = tagger

    def process(self, events):
        constituents = ak.zip({name: events[name] for name in FIELDS})
        scores = self.tagger.score(ak.Array({"constituents": constituents}))
        return {
            "scores": {events.metadata["entrystart"]: scores.tolist()},
            "keras_imports": int("keras" in sys.modules),
        }

    def postprocess(self, accumulator):
        return accumulator


def test_dask_workers_give_the_scores_of_a_single_process(labelled, tmp_path):
    tagger, jets = wj.load(REPOSITORY / "tests/stored/format-1/particles"), labelled[:600]
    with uproot.recreate(tmp_path / "jets.root") as file:
        file.mktree("Events", {name: jets.constituents[name] for name in FIELDS})
    # The workers cannot import this module.
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, **options)
    with cluster, Client(cluster) as client:
        executor = processor.DaskExecutor(client=client, status=False)
        runner = processor.Runner(executor, schema=BaseSchema, chunksize=150)
        files = {"jets": [str(tmp_path / "jets.root")]}
        result = runner(files, ScoringProcessor(tagger), treename="Events")
    scores = np.concatenate([part for _, part in sorted(result["scores"].items())])
    assert len(result["scores"]) == 4
    assert result["keras_imports"] == 0
    np.testing.assert_array_equal(scores, tagger.score(jets))
