"""The simulated samples that the benchmarks share. Each is made once, under results/."""

import json
from pathlib import Path

import awkward as ak
import numpy as np

import weakjets as wj
from weakjets.config.study import StudyConfig
from weakjets.workflow.planning.plan import Plan
from weakjets.workflow.stages import run_stage

SHARD_SIZE = 5000


def run_missing_jobs(plan, outputs):
    """Run the jobs of missing `outputs` in this process; Snakemake would start one for each."""
    for path in outputs:
        if not Path(path).exists():
            run_stage(plan.jobs[path].stage, json.loads(plan.jobs[path].json), Path(path))


def make_shards(process, split, jet_count):
    """Return the (events, jets) files of a sample at the paper's settings, as studies make it."""
    sample = {"name": "a", "process": process, "jets": {split: jet_count}}
    study = {"name": "benchmarks", "shard_size": SHARD_SIZE, "samples": [sample]}
    plan = Plan(StudyConfig.parse(study))
    events, jets = plan.list_outputs("generate"), plan.list_outputs("cluster")
    run_missing_jobs(plan, events + jets)
    return list(zip(map(Path, events), map(Path, jets), strict=True))


def load_quarks_and_gluons(split, jet_count):
    """Return `jet_count` Z + quark jets, and as many Z + gluon jets."""
    return [
        wj.read_jets([path for _, path in make_shards(process, split, jet_count)])
        for process in ("z_quark", "z_gluon")
    ]


def draw_mixtures(quarks, gluons, sizes, fractions, seed=0):
    """Return mixtures at exact `fractions`, drawn without replacement."""
    rng = np.random.default_rng(seed)
    counts = np.rint(np.multiply(sizes, fractions)).astype(int)
    assert counts.sum() <= len(quarks) and (sizes - counts).sum() <= len(gluons)
    parts = [
        [jets[rows] for rows in np.split(rng.permutation(len(jets)), np.cumsum(n))[:-1]]
        for jets, n in ((quarks, counts), (gluons, sizes - counts))
    ]
    return [ak.to_packed(ak.concatenate(pair)) for pair in zip(*parts, strict=True)]
