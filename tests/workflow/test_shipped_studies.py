"""Each study in workflow/studies: planned at its full size, and run at a tiny one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import weakjets as wj
from benchmarks.samples import run_missing_jobs
from tests.helpers import REPOSITORY
from tests.workflow.studies import count_pending_jobs, create_study_directory
from weakjets.io.trees import read_tree
from weakjets.workflow.planning.loading import load_plan, merge_config_files
from weakjets.workflow.stages.index_lists import load_mixture_set

pytestmark = pytest.mark.xdist_group("learning")  # where Keras is loaded already
STUDIES = Path("workflow/studies")
NAMES = sorted(path.name for path in (REPOSITORY / STUDIES).glob("*.yaml"))
REDUCED = sorted(path.name for path in (REPOSITORY / STUDIES).glob("reduced/*.yaml"))
NEED_HERWIG = ("pseudo_data.yaml", "pretrained.yaml")  # which these tests must not require


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return create_study_directory(tmp_path_factory.mktemp("studies"))


@pytest.fixture(autouse=True)
def enter_directory(directory, monkeypatch):
    monkeypatch.chdir(directory)


def plan_tiny_study(name):
    """A few jets, one repeat, one epoch, and the first point of each sweep."""
    config = merge_config_files([STUDIES / name])
    shard, size = (4000, 4000) if "toy" in config["samples"][0] else (14, 42)
    largest = max(float(sample["jets"]["train"]) for sample in config["samples"])
    for sample in config["samples"]:
        # Each split of each mixture needs MIN_JETS jets.
        sample["jets"] = dict.fromkeys(sample["jets"], largest)
    # Events are four times as quick without multiparton interactions.
    for simulation in (config["simulation"], *(s.get("simulation") for s in config["samples"])):
        if simulation:
            simulation["pythia"] = [*simulation["pythia"], "PartonLevel:MPI = off"]
    # The automatic range would take many more trials, and this test has no veto.
    window = config["simulation"]
    window |= {"pthat_min": 0.8 * window["pt_min"], "pthat_max": 1.2 * window["pt_max"]}
    for mixtures in config["mixtures"]:
        if len(bags := mixtures.get("samples", [])) > 2:
            # The outer bags would be empty.
            mixtures["samples"] = [
                bags[0] | {"cut": f"abs(eta) {sign} abs(other_eta)"} for sign in "<>"
            ]
    for training in config["trainings"]:
        training["sweep"] = {key: values[:1] for key, values in training.get("sweep", {}).items()}
        if training.get("model") != "histogram":
            training["epochs"] = 1
    return load_plan(
        config | {"shard_size": shard, "scale": size / largest, "override": {"repeats": 1}}
    )


def run_plan(plan):
    run_missing_jobs(plan, plan.jobs)
    return pd.read_csv(Path(plan.study.output_directory, "summary.csv"))


def recompute_auc(plan, row):
    """Return the AUC of a summary row's tagger on the labelled test jets, through scikit-learn."""
    tagger = wj.load(row["tagger"])
    classes = load_mixture_set(
        plan.jobs[row["evaluation"]].settings.labelled, tagger.features.names
    )
    scores = np.concatenate([tagger.score_sample(sample) for sample in classes.samples])
    return roc_auc_score(np.repeat([1, 0], classes.jet_counts), scores)


@pytest.mark.parametrize("name", NAMES)
def test_a_study_dry_runs_at_its_full_size(directory, name):
    plan = load_plan(merge_config_files([STUDIES / name]))
    jobs = [job for job in plan.jobs.values() if job.stage == "train"]
    assert count_pending_jobs(directory, config=str(STUDIES / name))["train"] == len(jobs) > 0
    assert sum(1 + len(job.settings.further_seeds) for job in jobs) == len(plan.rows)


@pytest.mark.parametrize("name", REDUCED)
def test_a_reduced_study_is_smaller_and_has_its_own_results(name):
    full, reduced = (
        load_plan(merge_config_files([STUDIES / name, *more]))
        for more in ([], [STUDIES / "reduced" / name])
    )
    assert len(reduced.jobs) < len(full.jobs) and reduced.study.name != full.study.name


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"tiny.yaml", *NEED_HERWIG}))
def test_a_study_runs_at_a_tiny_size(name):
    plan = plan_tiny_study(name)
    summary = run_plan(plan)
    assert len(summary) == len(plan.rows) and (summary["status"] == "ok").all()
    for row in summary.to_dict("records"):
        assert row["auc"] == pytest.approx(recompute_auc(plan, row), abs=1e-6)
    for number, figure in enumerate(plan.study.figures, 1):
        assert Path(plan.study.output_directory, f"figures/{figure.kind}_{number}.pdf").exists()


def test_the_toy_has_its_stated_moments():
    plan = plan_tiny_study("dery_toys.yaml")
    summary = run_plan(plan).set_index("training")
    jets = read_tree(next(iter(plan.samples["toy"].sizes)), "jets")
    for name, feature in plan.study.samples[0].toy.items():
        for label, (mean, width) in ((1, feature.quark), (0, feature.gluon)):
            values = np.asarray(jets[name][jets.label == label])
            assert len(values) == 2000
            assert values.mean() == pytest.approx(mean, abs=0.1 * width)
            assert values.std() == pytest.approx(width, rel=0.07)
    assert summary.loc["histogram", "auc"] > 0.7


def test_pseudo_data_differ_only_in_the_named_observables_of_gluon_jets():
    plan = plan_tiny_study("dery_jets.yaml")
    run_plan(plan)
    observables = plan.study.expand_trainings()[0][0].observables
    paths = [next(iter(sample.sizes)) for sample in plan.samples.values()]
    before, after = (
        read_tree(sample.plan_features(path, observables), "features")
        for sample, path in zip(plan.samples.values(), paths, strict=True)
    )
    jets = read_tree(paths[1], "jets")
    assert jets.label.to_list() == jets.cone_label.to_list()
    factor = np.where(jets.label.to_numpy() == 0, 0.85, 1)
    assert 0 < (factor < 1).sum() < len(jets)
    np.testing.assert_allclose(after.cached_width, factor * before.cached_width, rtol=1e-6)
    counts = np.asarray(after.cached_n)
    assert (counts == counts.round()).all() and (
        abs(counts - factor * before.cached_n) < 1
    ).to_list() == [True] * len(jets)
    assert after.cached_f0.to_list() == before.cached_f0.to_list()
