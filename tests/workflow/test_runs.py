import os
import re
import shlex
import shutil
import signal
import subprocess
import time

import awkward as ak
import numpy as np
import pandas as pd
import psutil
import pytest
import uproot

import weakjets as wj
from benchmarks.synthetic import make_synthetic_jets
from tests.helpers import run_weakjets, save_jets
from tests.workflow.studies import (
    RULES,
    STUDY,
    build_command,
    change_setting,
    count_pending_jobs,
    create_study_directory,
    read_outcome,
    run_snakemake,
    write_study,
)
from weakjets.io.trees import read_tree
from weakjets.workflow.stages.index_lists import IndexList

pytestmark = pytest.mark.xdist_group("workflow")


def test_the_chain_ends_in_a_report_and_has_nothing_left_to_do(finished):
    [row] = pd.read_csv(finished / "results/small/summary.csv").to_dict("records")
    assert (row["model"], row["method"], row["n_train"], row["repeat"], row["f1"]) == (
        "dery",
        "llp",
        160,
        0,
        0.9,
    )
    assert row["auc"] > 0.7 and row["status"] == "ok"
    page = (finished / "results/small/report.html").read_text()
    assert page.count("<img") == len(list(finished.glob("results/small/figures/*.pdf"))) >= 6
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "audited events" in page
    assert re.search(
        r"training on [CG]PU", (finished / row["tagger"]).with_name("train.log").read_text()
    )
    assert count_pending_jobs(finished) == {}


def test_snakemakes_own_report(copy):
    run_snakemake(copy, "--report", "whole.html")
    assert "roc.pdf" in (copy / "whole.html").read_text()


def test_mixtures_are_exact_and_share_no_event(finished):
    events = []
    for split in ("train", "validation"):
        [path] = finished.glob(f"results/small/mixtures/{split}-*.npz")
        index = IndexList.load(path)
        pools = [wj.read_jets([finished / name for name in pool.files]) for pool in index.job.pools]
        jets = [pools[pool][row] for pool, row in zip(index.pool_indices, index.rows, strict=True)]
        labels = np.array([jet.label for jet in jets])
        assert [labels[index.mixture_indices == k].sum() for k in (0, 1)] == [72, 8]
        events += [jet.event for jet in jets]
    events += [
        e
        for path in finished.glob("results/_samples/*/jets/test-*")
        for e in read_tree(path, "jets").event
    ]
    assert len(set(events)) == len(events) == 520


def test_labels_scrambled_after_mixing_change_nothing_and_the_logged_command_runs(copy):
    for path in copy.glob("results/_samples/*/jets/*.root"):
        jets = read_tree(path, "jets")
        save_jets(
            path, ak.with_field(jets, np.random.default_rng(0).integers(0, 2, len(jets)), "label")
        )
    [log] = copy.glob("results/small/trainings/*/*/train.log")
    before = wj.load(log.with_name("tagger")).score(jets)
    shutil.rmtree(log.with_name("network"))
    run_weakjets(*shlex.split(log.read_text().splitlines()[0])[2:], cwd=copy)
    np.testing.assert_array_equal(wj.load(log.with_name("network")).score(jets), before)


def kill_during(stage, directory):
    flags = ("--cores", "1", "--rerun-incomplete", "--quiet", "all")
    process = psutil.Popen(
        build_command(*flags), cwd=directory, start_new_session=True, stderr=subprocess.DEVNULL
    )
    # A stage that writes for a while is killed with its output half written.
    writing = "**/events/.partial-*/*" if stage == "generate" else f"**/{stage}*.log"
    while not any(directory.glob(f"results/{writing}")) or not any(
        directory.glob("results/*/*/events/*.root")
    ):
        assert process.poll() is None, f"the run ended before {stage}"
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def test_kills_at_every_stage_on_one_core_end_in_the_same_results(finished, tmp_path):
    directory, kept = create_study_directory(tmp_path / "killed"), {}
    for stage in RULES.values():
        kill_during(stage, directory)
        kept |= {
            p: p.stat().st_mtime_ns
            for p in directory.glob("results/*/*/events/*.root")
            if p not in kept
        }
        run_snakemake(directory, "--unlock")
    run_snakemake(directory, "--rerun-incomplete")
    assert read_outcome(directory) == read_outcome(finished)
    assert kept and all(path.stat().st_mtime_ns == then for path, then in kept.items())


def test_two_studies_at_once_corrupt_nothing(finished, tmp_path):
    store = tmp_path / "our 'store'"
    samples = [sample | {"jets": {"train": 100}} for sample in STUDY["samples"]]
    study = STUDY | {"store": str(store), "samples": samples, "trainings": [], "test": []}
    directories = [create_study_directory(tmp_path / name, study | {"name": name}) for name in "ab"]
    runs = [
        subprocess.Popen(build_command("cluster", "--cores", "1", "--quiet", "all"), cwd=directory)
        for directory in directories
    ]
    assert [run.wait() for run in runs] == [0, 0]
    made = list(store.glob("*/jets/*.root"))
    assert len(made) == 2
    for path in made:
        reference = finished / "results/_samples" / path.relative_to(store)
        assert (
            read_tree(path, "jets").constituents.to_list()
            == read_tree(reference, "jets").constituents.to_list()
        )


def test_a_truncated_shard_is_named_with_the_remedy(copy):
    shard = min(copy.glob("results/_samples/*/events/train-00000.root"))
    shard.write_bytes(shard.read_bytes()[:100_000])
    output = run_snakemake(copy, "cluster", check=False)
    assert re.search(rf"cannot read {shard.relative_to(copy)}.*delete it and rerun", output)
    shard.unlink()
    run_snakemake(copy, "cluster")
    assert len(read_tree(shard, "events")) == 100


def test_a_users_files_with_a_diverging_training_and_a_replaced_file(tmp_path):
    directory = tmp_path / "files"
    study = {
        "name": "small",
        "samples": [{"name": "data", "files": "my data/*.root"}],
        "mixtures": [
            {
                "name": "regions",
                "samples": [
                    {"sample": "data", "cut": "region == 0"},
                    {"sample": "data", "cut": "region == 1"},
                ],
                "fractions": [0.8, 0.2],
            }
        ],
        "scores": {"name": "all", "training": "t", "files": "my data", "quark_efficiencies": [0.5]},
        "trainings": [
            {
                "name": "t",
                "model": "dense",
                "mixtures": "regions",
                "epochs": 3,
                "sweep": {"learning_rate": [0.003, 1e30]},
            }
        ],
        "figures": [{"x": "learning_rate", "y": "auc_label_free", "title": "<script>$x^$"}],
    }
    create_study_directory(directory, study)
    regions = [
        ak.with_field(make_synthetic_jets(2000, f, k), k, "region")
        for k, f in enumerate((0.8, 0.2))
    ]
    data = save_jets(directory / "my data/$(a) {b}.root", ak.concatenate(regions))
    run_snakemake(directory)
    good, bad = pd.read_csv(directory / "results/small/summary.csv").to_dict("records")
    assert good["auc_label_free"] == pytest.approx(
        good["auc"], abs=3 * good["auc_label_free_error"]
    )
    assert "diverged" in bad["status"] and np.isnan(bad["auc"])
    page = (directory / "results/small/report.html").read_text()
    assert "learning_rate = 1e+30, repeat 0" in page and "<script>" not in page

    tagger = wj.load(directory / good["tagger"])
    [scores] = [
        uproot.open(path)["scores"] for path in directory.glob("results/*/scores/all/*.root")
    ]
    expected = tagger.score(ak.concatenate(regions))
    np.testing.assert_allclose(scores["score"].array(), expected, atol=1e-4)
    is_tagged = scores["score"].array() >= tagger.working_point(0.5).threshold
    assert scores["pass_quark_50"].array().to_list() == is_tagged.to_list()

    os.utime(save_jets(data, ak.concatenate(regions[::-1])), (0, 0))
    assert count_pending_jobs(directory)["train"] == 2
    write_study(directory, change_setting("mixtures.0.samples.1.cut", "region >= 0", study))
    assert "would be in two mixtures" in run_snakemake(directory, "mix", check=False)
    write_study(directory, change_setting("trainings.0.n_train", 10_000, study))
    assert re.search(r"need 5000 jets.*only \d+", run_snakemake(directory, "mix", check=False))


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (
            {key: value for key, value in STUDY.items() if key != "name"},
            "study.yaml needs its own `name`",
        ),
        (change_setting("simulation.pythia", ["Tune:pp = 99"]), "Tune:pp = 99"),
        (change_setting("simulation.raduis", 0.6), "'raduis' (set to 0.6)"),
    ],
)
def test_a_bad_config_stops_before_any_job(tmp_path, study, message):
    output = run_snakemake(create_study_directory(tmp_path / "bad", study), check=False)
    assert message in output and "Traceback" not in output
    assert not (tmp_path / "bad/results").exists()


def test_the_estimate_counts_the_jobs_that_would_run(tmp_path):
    directory = create_study_directory(tmp_path / "new")
    table = dict(
        re.findall(r"^(\w+) +\d+ +(\d+)", run_weakjets("estimate", cwd=directory).stdout, re.M)
    )
    assert count_pending_jobs(directory, config="config.yaml") == {
        stage: int(table[stage]) for stage in RULES.values()
    }
