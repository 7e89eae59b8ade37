"""Simulation and data together: Herwig is the data, and Pythia the labelled simulation.

The jets are at particle level, from the events of the pseudo-data study with more Herwig dijets.
"""

from pathlib import Path

import awkward as ak
import numpy as np

import weakjets as wj
from benchmarks.samples import draw_mixtures, run_missing_jobs
from benchmarks.timing import print_row
from weakjets.config.study import StudyConfig
from weakjets.workflow.planning.loading import merge_config_files
from weakjets.workflow.planning.plan import Plan

STUDY = Path("workflow/studies/pseudo_data.yaml")
JET_COUNTS, FRACTIONS = (3000, 20_000, 100_000), ([0.8, 0.2], [0.6, 0.4])
TEST_JET_COUNT = 5500  # of each flavour
SEEDS = range(3)


def load_flavours(generator):
    """Return the quark jets and the gluon jets of `generator`, sorted by event."""
    config = merge_config_files([STUDY]) | {"mixtures": [], "trainings": [], "scale_factors": []}
    parts = []
    for sample in config["samples"]:
        if sample.get("generator", "pythia") != generator:
            continue
        if sample["name"] == "data_dijet":
            sample = sample | {"jets": sample["jets"] | {"train": 36_000}}
        plan = Plan(StudyConfig.parse(config | {"samples": [sample], "test": []}))
        run_missing_jobs(plan, events := plan.list_outputs("generate"))
        leading = 2 if sample["process"] == "dijet" else 1
        parts.append(wj.read_jets(events, pt_min=150, rapidity_max=2.5, leading=leading))
    jets = ak.concatenate(parts)
    jets = jets[np.argsort(np.asarray(jets.event_id), kind="stable")]
    return [ak.to_packed(jets[jets.label == label]) for label in (1, 0)]


def load_data():
    """Return the flavours for training, and the labelled test jets."""
    flavours = load_flavours("herwig")
    # The jets are sorted by event, so a limit on event_id keeps each event on one side.
    limit = max(jets.event_id[TEST_JET_COUNT] for jets in flavours)
    masks = [np.asarray(jets.event_id) < np.uint64(limit) for jets in flavours]
    pairs = list(zip(flavours, masks, strict=True))
    test = ak.concatenate([jets[is_test] for jets, is_test in pairs])
    return [ak.to_packed(jets[~is_test]) for jets, is_test in pairs], test


def main():
    pure, labelled = load_data()
    print_row("Quark and gluon jets for training", str([len(jets) for jets in pure]))

    def measure_auc(jet_count, fractions, seeds=SEEDS, **settings):
        aucs = []
        for seed in seeds:
            mixtures = draw_mixtures(*pure, np.array([jet_count // 2] * 2), fractions, seed)
            tagger = wj.fit(mixtures, fractions, seed=seed, check_closure=False, **settings)
            aucs.append(wj.roc(tagger.score(labelled), labelled.label).auc)
        return f"{np.mean(aucs):.4f} (least {min(aucs):.4f})"

    # This is the first step of `simulation=`, made once for all rows.
    simulation = wj.fit(load_flavours("pythia"), [1, 0])
    curve = wj.roc(simulation.score(labelled), labelled.label)
    print_row("Simulation alone", f"{curve.auc:.4f} ± {curve.auc_error:.4f}")
    print_row("The data's labels", measure_auc(JET_COUNTS[-1], [1, 0], seeds=[0]))
    print_row("", "Data alone | From the simulation")
    for fractions in FRACTIONS:
        for jet_count in JET_COUNTS:
            aucs = [measure_auc(jet_count, fractions, initial_tagger=t) for t in (None, simulation)]
            print_row(f"{jet_count:,} jets, {fractions}", " | ".join(aucs))
    print_row("", "Data alone | From the pretrained tagger")
    for fractions in FRACTIONS:
        aucs = [measure_auc(2000, fractions, initial_tagger=t) for t in (None, "pretrained")]
        print_row(f"2,000 jets, {fractions}", " | ".join(aucs))
