"""Files, taggers, the command line and studies."""

import json
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot

import weakjets as wj
from benchmarks.samples import run_missing_jobs
from benchmarks.synthetic import make_synthetic_jets
from tests.helpers import invoke_weakjets, save_parquet
from tests.scale_factors import toys
from tests.scale_factors.toys import make_data, make_simulation, measure
from weakjets.config.study import StudyConfig
from weakjets.scale_factors.variations import scale_momenta
from weakjets.workflow.planning.plan import Plan

pytestmark = toys.IGNORE_WARNINGS
NETWORK_LIBRARIES = {"keras", "tensorflow", "jax", "onnxruntime"}
SETTINGS = {"pt_bins": [200, 300, 500], "quark_efficiencies": [0.6], "check_topics": False}
PDF_VARIATION = {"weights": "1 + 0.1 * label"}


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Write two regions each of data, simulation and herwig into the working directory."""
    monkeypatch.chdir(tmp_path)
    samples = {
        "data": make_data(jet_count=4000),
        "simulation": make_simulation(jet_count=4000),
        "herwig": toys.make_regions(3, (0.77, 0.33), jet_count=4000),
    }
    return {
        name: [
            str(save_parquet(Path(f"{name}_{index}.parquet"), ak.Array(region)))
            for index, region in enumerate(regions)
        ]
        for name, regions in samples.items()
    }


def measure_files(files):
    variations = {"herwig": files["herwig"], "pdf": PDF_VARIATION}
    return measure(files["data"], files["simulation"], variations=variations, **SETTINGS).table


def assert_saved_table_equals(directory, expected):
    table = pd.read_csv(Path(directory, "table.csv"), dtype={"reason": str}).fillna({"reason": ""})
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-5)


def list_sample_options(files):
    return [f"--{name}={path}" for name in ("data", "simulation") for path in files[name]]


def test_command_equals_the_api_and_loads_no_network_library(files):
    arguments = ["scale-factors", "score", *list_sample_options(files), "-o", "output"]
    arguments += ["--pt-bins", "200,300,500", "--quark-efficiencies", "0.6", "--no-check-topics"]
    arguments += ["--variations", f"herwig={','.join(files['herwig'])}"]
    arguments += ["--variations", f"pdf={json.dumps(PDF_VARIATION)}"]
    command = [sys.executable, "-X", "importtime", "-m", "weakjets", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "correctionlib" in imported
    assert not imported & NETWORK_LIBRARIES
    assert "quark_60" in process.stdout
    assert_saved_table_equals("output", measure_files(files))
    with pytest.raises(wj.WeakjetsError, match="output exists"):
        invoke_weakjets(*arguments)


def make_study(files, **changes):
    names = {kind: [Path(path).stem for path in paths] for kind, paths in files.items()}
    measurement = SETTINGS | {
        "name": "qgl",
        "score": "score",
        "data": names["data"],
        "simulation": names["simulation"],
        "variations": {"herwig": names["herwig"], "pdf": PDF_VARIATION},
    }
    paths = [path for sample_paths in files.values() for path in sample_paths]
    samples = [{"name": Path(path).stem, "files": path} for path in paths]
    study = {"name": "study", "samples": samples, "scale_factors": [measurement | changes]}
    return StudyConfig.parse(study)


def test_study_reads_the_measurements_columns_from_its_files(files):
    plan = Plan(make_study(files, score="Jet_qgl", data_weight="prescale"))
    columns = {
        name: {column for path in sample.sizes for column in plan.jobs[path].settings.columns}
        for name, sample in plan.samples.items()
    }
    [measurement] = plan.study.scale_factors
    assert columns[measurement.data[0]] == {"Jet_qgl", "prescale"}
    assert "Jet_qgl" in columns[measurement.simulation[0]]
    assert "prescale" not in columns[measurement.simulation[0]]


def test_study_equals_the_api(files):
    plan = Plan(make_study(files))
    run_missing_jobs(plan, plan.list_outputs("cluster", "scale_factors"))
    assert_saved_table_equals("results/study/scale_factors/qgl", measure_files(files))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": ["data_0", "data_2"]}, "scale_factors.qgl: sample = 'data_2' is not defined"),
        ({"data": ["data_0"]}, "scale_factors.qgl: data has 1 region"),
        ({"training": "weak"}, "exactly one of training and score"),
        ({"training": "weak", "score": None}, "training = 'weak' is not defined"),
    ],
)
def test_study_is_checked_before_it_runs(files, changes, message):
    with pytest.raises(wj.WeakjetsError, match=message):
        Plan(make_study(files, **changes))


def test_nanoaod_with_cuts_flavours_and_weight_lists(tmp_path):
    event_count, paths, arrays = 6000, {}, {}
    for name, regions in (
        ("data", make_data(jet_count=event_count)),
        ("simulation", make_simulation(jet_count=event_count)),
    ):
        regions[0]["eta"], regions[1]["eta"] = np.full((event_count, 2), [1.5, 0.5]).T
        regions[1]["event"] = regions[0]["event"]
        columns = {key: np.stack([r[key] for r in regions], axis=1) for key in regions[0]}
        jets = {"pt": columns["pt"], "eta": columns["eta"], "qgl": columns["score"]}
        jets |= dict.fromkeys(("phi", "mass"), np.zeros((event_count, 2)))
        events = {"event": regions[0]["event"], "run": np.ones(event_count, int)}
        events["luminosityBlock"] = events["run"]
        if name == "simulation":
            jets["partonFlavour"] = np.where(columns["label"] == 1, -1, 21)
            factors = 1 + np.multiply.outer(columns["label"][:, 0], [0.1, -0.2])
            events["LHEScaleWeight"] = ak.from_regular(factors)
            events["genWeight"] = np.random.default_rng(0).normal(1, 0.5, event_count)
            for region in regions:
                region |= {
                    "weight": 2 * events["genWeight"],
                    "w0": factors[:, 0],
                    "w1": factors[:, 1],
                }
        paths[name], arrays[name] = tmp_path / f"{name}.root", regions
        with uproot.recreate(paths[name]) as file:
            file.mktree("Events", events | {"Jet": ak.from_regular(ak.zip(jets))})

    table = measure(
        **paths,
        tagger="Jet_qgl",
        weight="2 * genWeight",
        region_cuts=["abs(eta) > abs(other_eta)", "abs(eta) < abs(other_eta)"],
        variations={"scale": {"weights": "LHEScaleWeight[0..1]"}},
    ).table
    expected = measure(**arrays, variations={"scale": {"weights": "w0..1"}}).table
    columns = ["threshold", "scale_factor", "error_scale"]
    np.testing.assert_allclose(table[columns], expected[columns], rtol=1e-3)
    np.testing.assert_allclose(table["error"], expected["error"], rtol=0.15)


def test_tagger_leaves_out_its_training_events_on_both_sides(tmp_path):
    def make_regions(seed):
        return [make_synthetic_jets(1500, f, seed + index) for index, f in enumerate((0.85, 0.15))]

    seen, data, simulation = make_regions(10), make_regions(20), make_regions(30)
    wj.fit(seen, [0.85, 0.15], model="histogram", features=["n"], holdout=0).save(
        tmp_path, report=False
    )
    settings = {"pt_bins": [250, 275], "variations": {"tracks": {"track_loss": 0.1}}}
    expected = measure(data, simulation, wj.load(tmp_path), **settings).table
    with_seen = [
        [ak.concatenate(pair) for pair in zip(seen, sample, strict=True)]
        for sample in (data, simulation)
    ]
    result = measure(*with_seen, str(tmp_path), **settings)
    pd.testing.assert_frame_equal(result.table, expected)
    assert list(result.jet_counts["training"]) == [1500] * 4
    assert expected["error_tracks"][0] > 0.03
    with pytest.raises(wj.WeakjetsError, match="1500 are in the tagger's training events"):
        measure(seen, simulation, tmp_path, **settings)


def test_variations_reach_an_input_that_is_an_expression(files):
    variations = {"shift": {"columns": {"score": "score + 0.1"}}}
    settings = {"pt_bins": [250, 400], "check_topics": False, "variations": variations}
    samples = files["data"], files["simulation"]
    plain, doubled = (measure(*samples, s, **settings).table for s in ("score", "2 * score"))
    assert plain["error_shift"][0] > 0.01
    np.testing.assert_allclose(doubled["error_shift"], plain["error_shift"], rtol=1e-3)
    jets = ak.Array({"pt": [100.0], "mass": [10.0], "mass / pt": [0.1], "log10(pt)": [2.0]})
    assert scale_momenta(jets, 10).to_list() == [
        {"pt": 1000, "mass": 100, "mass / pt": 0.1, "log10(pt)": 3}
    ]
