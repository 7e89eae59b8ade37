"""Studies on users' files, whose jobs run in this process."""

import awkward as ak
import numpy as np
import pytest

import weakjets as wj
from benchmarks.samples import run_missing_jobs
from tests.helpers import invoke_weakjets, make_toy_jets, save_parquet
from weakjets.io.trees import read_tree
from weakjets.workflow.planning.loading import load_plan
from weakjets.workflow.stages.index_lists import load_mixture_set

pytestmark = pytest.mark.xdist_group("learning")
TAGGER = {"features": "x", "epochs": 2}


@pytest.fixture(autouse=True)
def write_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("data", "simulation")):
        regions = [
            make_toy_jets(2000, fraction, 2 * seed + n, region=np.full(2000, n))
            for n, fraction in enumerate((0.8, 0.2))
        ]
        save_parquet(f"{name}.parquet", ak.without_field(ak.concatenate(regions), "event"))


def define_regions(sample, **settings):
    parts = [{"sample": sample, "cut": f"region == {n}"} for n in (0, 1)]
    return {"name": sample, "samples": parts, **settings}


def run_study(**settings):
    plan = load_plan({"name": "study", **settings})
    run_missing_jobs(plan, [path for path, job in plan.jobs.items() if job.stage != "report"])
    return plan


def test_two_samples_on_one_file_share_their_split():
    samples = [
        {"name": "data", "files": "data.parquet"},
        {"name": "hard", "files": "data.parquet", "selection": {"pt_min": 258}},
    ]
    plan = run_study(
        samples=samples,
        mixtures=[define_regions("data", fractions=[0.8, 0.2])],
        trainings=[{"name": "t", "mixtures": "data", "test": "hard", **TAGGER}],
    )
    labelled = load_mixture_set(plan.jobs[plan.rows[0]["evaluation"]].settings.labelled, ["x"])
    tagger = wj.load(plan.rows[0]["tagger"])
    assert sum(labelled.jet_counts) > 400
    assert not any(tagger.find_training_jets(sample).any() for sample in labelled.samples)


def test_a_studys_tagger_remembers_its_column_map():
    jets = ak.from_parquet("data.parquet")
    save_parquet("own.parquet", {"momentum": 1000 * jets.pt, "value": jets.x, "part": jets.region})
    columns = {"unit": "MeV", "jets": {"pt": "momentum", "x": "value", "region": "part"}}
    plan = run_study(
        samples=[{"name": "data", "files": "own.parquet", "source": {"columns": columns}}],
        mixtures=[define_regions("data", fractions=[0.8, 0.2])],
        trainings=[{"name": "t", "mixtures": "data", **TAGGER}],
    )
    invoke_weakjets("score", plan.rows[0]["tagger"], "own.parquet", "-o", "scores.root")
    expected = wj.load(plan.rows[0]["tagger"]).score(jets)
    np.testing.assert_allclose(read_tree("scores.root", "scores").score, expected, atol=1e-6)


def test_folds_a_simulation_and_an_earlier_training():
    plan = run_study(
        samples=[{"name": name, "files": f"{name}.parquet"} for name in ("data", "simulation")],
        mixtures=[define_regions("data"), define_regions("simulation", fractions="truth")],
        trainings=[
            {
                "name": "a",
                "mixtures": "data",
                "simulation": "simulation",
                "fold_count": 2,
                **TAGGER,
            },
            {"name": "b", "mixtures": "data", "initial_tagger": "a"},
        ],
    )
    first, second = (wj.load(row["tagger"]) for row in plan.rows)
    assert np.ravel(first.performance["fractions"]) == pytest.approx([0.8, 0.2], abs=0.04)
    assert first.performance["jets"] == pytest.approx([2000, 2000], abs=30)
    assert second.info.initial_tagger == first.hash and second.info.uses_simulation_labels
    assert second.config.features == ("x",)


def test_repeats_in_one_job_equal_those_in_separate_jobs():
    training = {"mixtures": "data", "repeats": 3, **TAGGER}
    plan = run_study(
        samples=[{"name": "data", "files": "data.parquet"}],
        mixtures=[define_regions("data", fractions=[0.8, 0.2])],
        trainings=[
            training | {"name": "apart"},
            training | {"name": "joint", "repeats_per_job": 2},
        ],
    )
    assert len(plan.list_outputs("train")) == 5
    hashes = [wj.load(row["tagger"]).hash for row in plan.rows]
    assert hashes[:3] == hashes[3:] and len(set(hashes)) == 3
