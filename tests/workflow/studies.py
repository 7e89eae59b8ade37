"""A study of a few hundred jets, in a directory of its own."""

import copy
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import yaml

from tests.helpers import run_weakjets
from tests.workflow.forked import run_forked_snakemake
from weakjets.io.trees import read_tree

COUNTS = {"train": 100, "validation": 100, "test": 100}
STUDY = {
    "name": "small",
    "shard_size": 100,
    "samples": [
        {"name": name, "process": name, "jets": dict(COUNTS)} for name in ("z_quark", "z_gluon")
    ],
    "mixtures": [
        {"name": "mixed", "quark": "z_quark", "gluon": "z_gluon", "fractions": [0.9, 0.1]}
    ],
    "test": ["z_quark", "z_gluon"],
    "trainings": [
        {
            "name": "t",
            "model": "dery",
            "method": "llp",
            "mixtures": "mixed",
            "n_train": 160,
            "n_validation": 160,
            "epochs": 100,
        }
    ],
    "figures": [],
}


def create_study_directory(directory, study=STUDY):
    run_weakjets("init", directory)
    write_study(directory, study)
    return directory


def write_study(directory, study, name="study.yaml"):
    (directory / name).write_text(yaml.safe_dump(study))


def change_setting(path, value, study=STUDY):
    study = parent = copy.deepcopy(study)
    *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in keys:
        parent = parent[key] if isinstance(key, int) else parent.setdefault(key, {})
    parent[last] = value
    return study


def build_command(*arguments, config="study.yaml"):
    return [sys.executable, "-m", "snakemake", *arguments, "--configfile", config]


def run_snakemake(directory, *arguments, config="study.yaml", check=True, **options):
    done = subprocess.run(
        build_command("--cores", "2", *arguments, config=config),
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        **options,
    )
    assert (done.returncode == 0) == check, done.stdout[-4000:]
    return done.stdout


RULES = {
    "generate_shard": "generate",
    "cluster_shard": "cluster",
    "features_shard": "features",
    "mix_jets": "mix",
    "train_tagger": "train",
    "calibrate_tagger": "calibrate",
    "evaluate_tagger": "evaluate",
    "write_report": "report",
}


def count_pending_jobs(directory, *arguments, config="study.yaml", env=None):
    if env:
        output = run_snakemake(directory, "--dry-run", *arguments, config=config, env=env)
    else:
        words = ["--cores", "2", "--dry-run", *arguments, "--configfile", config]
        code, output = run_forked_snakemake(directory, words)
        assert code == 0, output[-4000:]
    table = dict(re.findall(r"^(\w+) +(\d+)$", output, re.M))
    assert table or "Nothing to be done" in output
    return {stage: int(table[rule]) for rule, stage in RULES.items() if rule in table}


def read_outcome(directory):
    """Everything that must be identical between two runs of one config."""
    results = directory / "results"
    jets = {
        str(p.relative_to(results)): read_tree(p, "jets").constituents.to_list()
        for p in results.glob("_samples/*/jets/*.root")
    }
    mixtures = {
        p.name: {k: v.tobytes() for k, v in np.load(p).items()}
        for p in results.glob("small/mixtures/*.npz")
    }
    assert jets and mixtures
    return jets, mixtures, pd.read_csv(results / "small/summary.csv")["auc"].tolist()
