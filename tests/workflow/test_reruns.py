"""Each key of the config is changed in turn: nothing stale, and nothing needless."""

import os
import shutil

import pytest

import weakjets
from tests.workflow.studies import RULES, STUDY, change_setting, count_pending_jobs, write_study
from weakjets.config.simulation import SimulationConfig
from weakjets.config.study import StudyConfig, StudyTrainingConfig
from weakjets.config.study_mixtures import MixtureSetConfig

pytestmark = pytest.mark.xdist_group("workflow")

REDRAW = {"report": 1}
REEVALUATE = REDRAW | {"evaluate": 1}
RECALIBRATE = REEVALUATE | {"calibrate": 1}
RETRAIN = RECALIBRATE | {"train": 1}
REMIX = RETRAIN | {"mix": 3}
EVERYTHING = RETRAIN | {"generate": 6, "cluster": 6, "features": 6, "mix": 4}


def count_shard_jobs(count):
    return dict.fromkeys(("generate", "cluster", "features"), count)


SIMULATION = {
    "energy": 14_000,
    "radius": 0.6,
    "pt_min": 240,
    "pt_max": 280,
    "rapidity_max": 1.7,
    "eta_max": 1.5,
    "other_eta_max": 2.1,
    "pthat_min": 150,
    "pthat_max": 400,
    "flavours": "uds",
    "pythia": ["PartonLevel:MPI = off"],
    "veto": False,
    "audit_every": 10,
    "generator": "herwig",
    "leading": 2,
}
TAGGER = {
    "model": "dense",
    "method": "cwola",
    "loss": "wce",
    "activation": "relu",
    "epochs": 3,
    "batch_size": 10,
    "learning_rate": 0.1,
    "patience": 2,
    "features": ["n"],
    "particle_types": False,
    "equalise_pt": False,
    "reweight_columns": ["eta"],
    "check_order": False,
    "check_closure": False,
    "fold_count": 2,
    "decorrelate": ["mass"],
    "stated_fractions": [0.8, 0.1],
    "name": "renamed",
}
BY_PT = STUDY["mixtures"][0] | {
    "samples": ["z_quark", "z_gluon"],
    "quark": None,
    "gluon": None,
    "fractions": None,
}
CASES = [
    ("name", "second", RETRAIN | {"mix": 4}),
    ("seed", 1, EVERYTHING),
    ("split_seed", 1, REDRAW),  # it only divides users' files
    ("report", {"experiment": "CMS"}, REDRAW),
    ("device", "cpu", REDRAW),
    ("trainings_per_gpu", 2, REDRAW),
    ("store", "elsewhere", EVERYTHING),
    ("shard_size", 200, EVERYTHING),
    ("scale", 0.5, RETRAIN | {"mix": 2}),
    ("override", {"repeats": 2}, RETRAIN),
    ("samples.0.label", "cone", RETRAIN | {"cluster": 3, "features": 3, "mix": 4}),
    ("samples.1.distort", {"n": 0.9}, RETRAIN | {"cluster": 3, "features": 3, "mix": 4}),
    *((f"simulation.{key}", value, EVERYTHING) for key, value in SIMULATION.items()),
    ("simulation.pthat_min", 200, REDRAW),
    ("samples.0.jets.train", 300, REDRAW | {"generate": 2, "cluster": 2}),
    ("samples.0.jets.test", 200, RECALIBRATE | count_shard_jobs(1) | {"mix": 2}),
    ("samples.0.process", "z_jet", RETRAIN | count_shard_jobs(3) | {"mix": 4}),
    ("samples.1.simulation", {"radius": 0.6}, RETRAIN | count_shard_jobs(3) | {"mix": 4}),
    ("mixtures.0.fractions", [0.1, 0.9], REMIX),
    ("mixtures.0.sizes", [1, 1.2], REMIX),
    ("mixtures.0.fraction_errors", [0.01, 0.02], RECALIBRATE),
    ("mixtures.0.fraction_correlation", 0.5, RECALIBRATE),
    ("mixtures.0.pt_bins", [250, 260, 275], RETRAIN),
    ("mixtures.0.quark", "z_gluon", REMIX),
    ("mixtures.0.gluon", "z_quark", REMIX),
    ("trainings.0.simulation", "mixed", RETRAIN | {"mix": 2}),
    (
        "mixtures.0",
        BY_PT | {"pt_bins": [250, 260, 275], "fractions_by_pt": [[1, 1], [0, 0]]},
        REMIX,
    ),
    ("test", ["z_gluon", "z_quark"], REEVALUATE | {"mix": 1}),
    *((f"trainings.0.{key}", value, RETRAIN) for key, value in TAGGER.items()),
    ("trainings.0", STUDY["trainings"][0] | {"model": "particles", "tracks_only": True}, REMIX),
    ("trainings.0.observables", {"min_pt": 0.5}, RETRAIN | {"features": 6, "mix": 4}),
    ("trainings.0.fractions", [0.8, 0.2], REMIX),
    ("trainings.0.n_train", 100, RETRAIN | {"mix": 1}),
    ("trainings.0.n_validation", 100, RETRAIN | {"mix": 1}),
    ("trainings.0.validation", "truth", RETRAIN | {"mix": 1}),
    ("trainings.0.test", [], REEVALUATE),
    ("trainings.0.repeats", 3, REDRAW | {"train": 2, "calibrate": 2, "evaluate": 2}),
    ("trainings.0.repeats_per_job", 3, REDRAW),
    ("trainings.0.sweep", {"epochs": [100, 3]}, RETRAIN),
    ("figures", [{"x": "n_train"}], REDRAW),
]


@pytest.mark.parametrize(("key", "value", "expected"), CASES, ids=[case[0] for case in CASES])
def test_a_changed_key_reruns_exactly(finished, key, value, expected):
    write_study(finished, change_setting(key, value), "changed.yaml")
    assert count_pending_jobs(finished, config="changed.yaml") == expected


# These need more than one changed key, and have tests of their own.
TESTED_ELSEWHERE = {
    StudyConfig: {"scores", "scale_factors"},
    SimulationConfig: {"herwig", "detector", "pileup", "pileup_distribution"}
    | {"generated_pt_min", "generated_pt_max"},
    MixtureSetConfig: {"name", "samples", "fractions_by_pt"},
    StudyTrainingConfig: {"mixtures", "tracks_only", "initial_tagger", "decorrelation_target"}
    | {"keras_model"},
}


@pytest.mark.parametrize(
    ("config_class", "prefix"),
    list(zip(TESTED_ELSEWHERE, ("", "simulation.", "mixtures.0.", "trainings.0."), strict=True)),
)
def test_every_key_is_changed_on_its_own(config_class, prefix):
    paths = [path.removeprefix(prefix) for path, _, _ in CASES if path.startswith(prefix)]
    changed_keys = {path.partition(".")[0] for path in paths}
    assert config_class.model_fields.keys() - changed_keys == TESTED_ELSEWHERE[config_class]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("workflow/stages/generate.py", {}),
        ("jets/clustering.py", {k: v for k, v in EVERYTHING.items() if k != "generate"}),
        ("jets/images.py", RETRAIN | {"features": 6, "mix": 4}),
        ("io/trees.py", {k: v for k, v in EVERYTHING.items() if k != "generate"}),
        ("mixtures/splitting.py", RETRAIN | {"mix": 4}),
        ("training/losses.py", RETRAIN),
        ("models/cpu_kernels/host.py", RETRAIN),
        ("evaluation/curves.py", RETRAIN),
        ("workflow/stages/evaluate.py", REEVALUATE),
        ("report/page.html.j2", REDRAW),
        ("cli/taggers.py", {}),
    ],
)
def test_changed_code_reruns_its_stage(finished, tmp_path, file, expected):
    package = shutil.copytree(weakjets.__path__[0], tmp_path / "weakjets")
    with (package / file).open("a") as source:
        source.write("# changed\n")
    assert count_pending_jobs(finished, env=os.environ | {"PYTHONPATH": str(tmp_path)}) == expected


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "generate_shard"])
def test_forcing_a_rule_reruns_its_stage_and_no_earlier_one(finished, rule):
    stages = list(RULES.values())
    expected = stages[stages.index(RULES[rule]) :]
    assert count_pending_jobs(finished, "--forcerun", rule) == {n: EVERYTHING[n] for n in expected}


def test_events_survive_edited_rules_new_environments_and_force(copy):
    rule = copy / "workflow/rules/generate.smk"
    rule.write_text(
        rule.read_text()
        .replace("printf", "true; printf")
        .replace("simulation.yaml", "training-cpu.yaml")
    )
    assert count_pending_jobs(copy) == {}
    assert "generate" not in count_pending_jobs(copy, "--forceall")


def test_a_model_without_observables_needs_features_only_of_the_test_jets(finished):
    study = change_setting("seed", 1, change_setting("trainings.0.model", "particles"))
    write_study(finished, study, "changed.yaml")
    assert "features" not in count_pending_jobs(finished, "train", config="changed.yaml")
    assert count_pending_jobs(finished, config="changed.yaml")["features"] == 2


def test_deleted_features_are_made_again_before_a_new_training(copy):
    shutil.rmtree(next(copy.glob("results/_samples/z_quark-*/features-*")))
    assert count_pending_jobs(copy) == {}
    write_study(copy, change_setting("trainings.0.repeats", 2))
    assert count_pending_jobs(copy)["features"] == 3
