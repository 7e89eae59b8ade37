"""The API, the command line and a study give the same tagger and the same results."""

import contextlib
import tempfile
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import weakjets as wj
from benchmarks.samples import run_missing_jobs
from benchmarks.synthetic import make_synthetic_jets
from tests.helpers import invoke_weakjets, save_parquet
from weakjets.workflow.planning.loading import load_plan
from weakjets.workflow.stages.failures import load_study_tagger

pytestmark = pytest.mark.xdist_group("learning")
PATHS, FRACTIONS = ["rich.parquet", "poor.parquet"], [0.9, 0.1]
TAGGERS = [
    {"model": "histogram", "features": ["ptd", "n"]},
    {"model": "histogram", "features": ["width"], "observables": {"min_pt": 1.0}},
    {"features": ["ptd", "mass"], "epochs": 2, "reweight_columns": ["npv"]},
    {
        "features": ["n"],
        "method": "cwola",
        "epochs": 2,
        "validation": "truth",
        "equalise_pt": False,
    },
]


def write_samples(seed, columns):
    rng = np.random.default_rng(seed)
    for index, (path, fraction) in enumerate(zip(PATHS, FRACTIONS, strict=True)):
        jets = make_synthetic_jets(1200, fraction, 2 * seed + index)
        jets["event"] = jets.event // 2
        jets["weight"], jets["npv"] = rng.uniform(0.5, 1.5, 1200), rng.poisson(20, 1200)
        jets["ptd"] = rng.normal(2 * np.asarray(jets.label))
        save_parquet(
            path, jets[["pt", "rapidity", "phi", "label", "npv", "constituents", *columns]]
        )


def convert_to_options(config, prefix="--"):
    options = []
    for key, value in config.items():
        name = key.replace("_", "-")
        if isinstance(value, dict):
            options += convert_to_options(value, f"{prefix}{name}-")
        elif isinstance(value, bool):
            options.append(f"{prefix}{name}" if value else f"{prefix}no-{name}")
        else:
            text = ",".join(map(str, value)) if isinstance(value, list) else value
            options.append(f"{prefix}{name}={text}")
    return options


def run_study(tagger, stated, split, seeds):
    fractions = {"test": split["holdout"], "validation": split["validation_fraction"]}
    fractions["train"] = 1 - sum(fractions.values())
    plan = load_plan(
        {
            "name": "study",
            **seeds,
            "samples": [{"name": Path(p).stem, "files": p, "split": fractions} for p in PATHS],
            "mixtures": [{"name": "both", "samples": [Path(p).stem for p in PATHS], **stated}],
            "trainings": [{"name": "tagger", "mixtures": "both", **tagger}],
        }
    )
    run_missing_jobs(plan, plan.list_outputs("cluster", "features", "mix", "train", "calibrate"))
    return load_study_tagger(plan.rows[0]["tagger"])


def describe_results(tagger):
    performance = tagger.performance.to_dict()
    return {
        "config": tagger.config,
        "hash": tagger.hash,
        "training events": tagger.training_events.event_ids.tolist(),
        "guards": tagger.info.guards,
        "scores": tagger.score(wj.read_jets(PATHS[0])).tolist(),
        **{key: performance[key] for key in ("jets", "verdict", "roc", "by_pt")},
    }


@settings(max_examples=5, phases=[Phase.explicit, Phase.generate])
@example(TAGGERS[2], 0, 0, 0.2, ["ptd", "event"], None)
@example(TAGGERS[3], 1, 2, 0.3, [], [0.01, 0.02])
@given(
    tagger=st.sampled_from(TAGGERS),
    seed=st.integers(0, 100),
    split_seed=st.integers(0, 100),
    holdout=st.sampled_from([0.2, 0.4]),
    columns=st.lists(st.sampled_from(["event", "weight", "ptd"]), unique=True),
    fraction_errors=st.sampled_from([None, [0.01, 0.02]]),
)
def test_all_interfaces_agree(tagger, seed, split_seed, holdout, columns, fraction_errors):
    stated = {"fractions": FRACTIONS}
    if fraction_errors:
        stated |= {"fraction_errors": fraction_errors, "fraction_correlation": 0.5}
    split = {"holdout": holdout, "validation_fraction": 0.15}
    seeds = {"seed": seed, "split_seed": split_seed}
    config = tagger | stated | split | seeds
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_samples(seed, columns)
        from_api = wj.fit([wj.read_jets(path) for path in PATHS], **config)
        with pytest.MonkeyPatch.context() as patch:
            # Drawing takes longer than everything else here, and has tests of its own.
            patch.setattr(
                "weakjets.report.tagger_report.write_tagger_report", lambda *_, **__: None
            )
            invoke_weakjets("fit", *PATHS, *convert_to_options(config), "-o", "tagger")
        expected = describe_results(from_api)
        assert expected["roc"]["working_points"]
        assert ("ptd" in from_api.features.column_names) == (
            "ptd" in columns and "ptd" in from_api.config.feature_names
        )
        assert describe_results(wj.load("tagger")) == expected
        assert describe_results(run_study(tagger, stated, split, seeds)) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [("swap", "look swapped"), ("weight", "only one has weight")],
)
def test_all_interfaces_refuse_alike(tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    write_samples(0, ["weight", "ptd"])
    fractions = FRACTIONS[::-1] if change == "swap" else FRACTIONS
    if change == "weight":
        jets = ak.from_parquet(PATHS[0])
        Path(PATHS[0]).unlink()
        Path(PATHS[0]).mkdir()
        save_parquet(Path(PATHS[0], "a.parquet"), jets[:600])
        save_parquet(Path(PATHS[0], "b.parquet"), ak.without_field(jets[600:], "weight"))
    split = {"holdout": 0.2, "validation_fraction": 0.1}
    with pytest.raises(wj.WeakjetsError, match=message):
        wj.fit([wj.read_jets(path) for path in PATHS], fractions, features="ptd")
    with pytest.raises(wj.WeakjetsError, match=message):
        options = convert_to_options({"fractions": fractions, "features": "ptd"})
        invoke_weakjets("fit", *PATHS, *options, "-o", "tagger")
    with pytest.raises(wj.WeakjetsError, match=message):
        run_study({"features": "ptd"}, {"fractions": fractions}, split, {})
