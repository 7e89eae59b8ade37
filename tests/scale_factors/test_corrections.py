"""The correctionlib file, evaluated by correctionlib and in a coffea processor."""

import gzip
import json

import awkward as ak
import correctionlib
import numpy as np
import pandas as pd
import pytest
import uproot

import weakjets as wj
from tests.scale_factors import toys
from tests.scale_factors.toys import make_data, make_simulation, measure

pytestmark = [toys.IGNORE_WARNINGS, pytest.mark.xdist_group("scale_factor_corrections")]
JETS = toys.join_regions(make_simulation())
FLAVOUR_IDS = {"quark": 2, "gluon": 21}


@pytest.fixture(scope="module")
def result():
    return measure(
        {"<b>Z+jet</b> $x^$": make_data()[0], "dijet": make_data()[1]},
        gluon_efficiencies=[0.5],
        pt_bins=[200, 300, 500, 800],
        variations={"pdf": {"fraction_shifts": [0.02, -0.02]}},
        check_topics=True,
        name="qgl",
    )


@pytest.fixture(scope="module")
def output_directory(result, tmp_path_factory):
    directory = tmp_path_factory.mktemp("scale_factors")
    result.save(directory)
    return directory


@pytest.fixture(scope="module")
def corrections(output_directory):
    return correctionlib.CorrectionSet.from_file(str(output_directory / "scale_factors.json.gz"))


def evaluate_weights(correction, jets, *keys):
    flavours = np.where(jets["label"] == 1, 1, 21)
    return correction.evaluate(*keys, jets["score"], flavours, np.abs(jets["eta"]), jets["pt"])


def test_saved_files(result, output_directory):
    table = pd.read_csv(output_directory / "table.csv", dtype={"reason": str}).fillna(
        {"reason": ""}
    )
    pd.testing.assert_frame_equal(table, result.table, check_dtype=False, rtol=1e-5)
    covariance = np.loadtxt(output_directory / "covariance.csv", delimiter=",")
    np.testing.assert_allclose(covariance, result.compute_covariance())
    page = (output_directory / "report.html").read_text()
    assert "500–800 GeV is not measured" in page
    assert "&lt;b&gt;Z+jet" in page
    assert "<b>Z+jet" not in page
    figures = {path.stem for path in (output_directory / "figures").iterdir()}
    assert {"factors_quark_50", "errors_gluon_50", "overlay_2", "correlations"} <= figures
    text = gzip.decompress((output_directory / "scale_factors.json.gz").read_bytes())
    assert json.loads(text, parse_constant=pytest.fail)["schema_version"] == 2
    with pytest.raises(wj.WeakjetsError, match="exists"):
        result.save(output_directory)


def test_layout_is_that_of_cms(corrections):
    inputs = {name: [v.name for v in corrections[name].inputs] for name in corrections}
    assert inputs == {
        "qgl_wp_values": ["working_point"],
        "qgl_shape": ["systematic", "working_point", "QvG", "absflavor", "abseta", "pt"],
        "qgl_continuous": ["systematic", "QvG", "absflavor", "abseta", "pt"],
    }


def test_passing_jets_get_the_factors_and_errors_of_the_table(result, corrections):
    for row in result.table.dropna(subset="scale_factor").itertuples():
        assert corrections["qgl_wp_values"].evaluate(row.working_point) == row.threshold
        score = row.threshold if row.passes == "above" else row.threshold - 1e-9
        jet = (row.working_point, score, FLAVOUR_IDS[row.flavour], 0.5, row.pt_min)
        weights = {
            name: corrections["qgl_shape"].evaluate(name, *jet) - row.scale_factor
            for name in ("central", "up", "down")
        }
        assert weights == pytest.approx({"central": 0, "up": row.error, "down": -row.error})
        for source in result.source_names:
            up, down = (
                corrections["qgl_shape"].evaluate(f"{s}_{source}", *jet) for s in ("up", "down")
            )
            assert abs(up - down) / 2 == pytest.approx(getattr(row, f"error_{source}"), abs=1e-12)


@pytest.mark.parametrize("source", ["pdf", "statistics_data"])
def test_source_keeps_the_anticorrelation_of_the_flavours(corrections, source):
    up, central = (
        corrections["qgl_shape"].evaluate(name, "quark_50", 3.0, np.array([1, 21]), 0.0, 250.0)
        for name in (f"up_{source}", "central")
    )
    assert np.prod(up - central) < 0


@pytest.mark.parametrize("systematic", ["central", "up", "down", "up_pdf", "down_statistics_data"])
def test_weights_keep_each_flavours_normalisation_in_each_bin(corrections, systematic):
    groups = 2 * (JETS["pt"] >= 300) + JETS["label"]
    for name, *keys in (("qgl_shape", "quark_50"), ("qgl_shape", "gluon_50"), ("qgl_continuous",)):
        weights = evaluate_weights(corrections[name], JETS, systematic, *keys)
        np.testing.assert_allclose(np.bincount(groups, weights), np.bincount(groups))
        assert weights.min() >= 0
        assert weights.std() > 0.05


def test_reweighted_simulation_describes_the_data(result, corrections):
    threshold = corrections["qgl_wp_values"].evaluate("quark_50")
    for data, jets, overlay in zip(make_data(), make_simulation(), result.overlays, strict=True):
        weights = evaluate_weights(corrections["qgl_shape"], jets, "central", "quark_50")
        passing = np.average(jets["score"] >= threshold, weights=weights)
        assert passing == pytest.approx(np.mean(data["score"] >= threshold), abs=0.002)
        weights = evaluate_weights(corrections["qgl_continuous"], jets, "central")
        assert data["score"].mean() - jets["score"].mean() > 0.14
        assert np.average(jets["score"], weights=weights) == pytest.approx(
            data["score"].mean(), abs=0.02
        )
        assert overlay.before.chi2 > 200
        assert overlay.after.chi2 < 2 * len(overlay.data)


def test_special_jets(corrections):
    def evaluate(flavour, pt, score=3.0):
        return corrections["qgl_shape"].evaluate("up", "quark_50", score, flavour, 0.0, pt)

    assert [evaluate(flavour, 250.0) for flavour in (0, 4, 5)] == [1, 1, 1]
    assert evaluate(21, 20.0, score=1e9) == evaluate(21, 250.0)
    assert np.isnan(evaluate(21, 600.0))
    assert np.isnan(corrections["qgl_continuous"].evaluate("central", 0.0, 1, 0.0, 600.0))
    with pytest.raises(IndexError):
        evaluate(-1, 250.0)


def test_thresholds_and_factors_per_eta_bin():
    result = measure(eta_bins=[0, 0.8, 2], threshold_per_bin=True)
    corrections = correctionlib.CorrectionSet.from_string(result.format_corrections())
    for row in result.table.itertuples():
        position = (row.eta_min + 0.1, row.pt_min + 1)
        threshold = corrections["quark_gluon_wp_values"].evaluate("quark_50", *position)
        assert threshold == row.threshold
        keys = ("central", "quark_50", threshold, FLAVOUR_IDS[row.flavour], *position)
        assert corrections["quark_gluon_shape"].evaluate(*keys) == pytest.approx(row.scale_factor)


@pytest.mark.filterwarnings("ignore:Missing cross-reference")
def test_coffea_processor_applies_the_file(corrections, output_directory, tmp_path):
    from coffea import processor
    from coffea.analysis_tools import Weights
    from coffea.nanoevents import NanoAODSchema

    class TaggedJetCounter(processor.ProcessorABC):
        def process(self, events):
            path = str(output_directory / "scale_factors.json.gz")
            correction_set, jets = correctionlib.CorrectionSet.from_file(path), events.Jet
            inputs = ("quark_50", jets.qgl, abs(jets.partonFlavour), abs(jets.eta), jets.pt)
            central, up, down = (
                ak.prod(correction_set["qgl_shape"].evaluate(name, *inputs), axis=1)
                for name in ("central", "up", "down")
            )
            weights = Weights(len(events))
            weights.add("qgl", central, up, down)
            counts = ak.sum(
                jets.qgl >= correction_set["qgl_wp_values"].evaluate("quark_50"), axis=1
            )
            return {name: float(ak.sum(counts * weights.weight(name))) for name in (None, "qglUp")}

        def postprocess(self, accumulator):
            return accumulator

    jet_count = len(JETS["pt"])
    branches = {"pt": JETS["pt"], "eta": JETS["eta"], "qgl": JETS["score"]}
    branches |= {name: np.zeros(jet_count) for name in ("phi", "mass")}
    branches["partonFlavour"] = np.where(JETS["label"] == 1, -2, 21).astype(np.int32)
    numbers = {name: np.arange(jet_count // 2) for name in ("run", "luminosityBlock", "event")}
    with uproot.recreate(tmp_path / "nano.root") as file:
        file.mktree(
            "Events", {"Jet": ak.from_regular(ak.unflatten(ak.zip(branches), 2)), **numbers}
        )
    runner = processor.Runner(processor.IterativeExecutor(status=False), schema=NanoAODSchema)
    counts = runner({"toy": [str(tmp_path / "nano.root")]}, TaggedJetCounter(), treename="Events")

    threshold = corrections["qgl_wp_values"].evaluate("quark_50")
    data_count = (toys.join_regions(make_data())["score"] >= threshold).sum()
    assert counts[None] == pytest.approx(data_count, rel=0.01)
    assert (JETS["score"] >= threshold).sum() < 0.9 * counts[None] < 0.9 * counts["qglUp"]
