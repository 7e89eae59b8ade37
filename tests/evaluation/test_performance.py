import dataclasses
import json
import re

import awkward as ak
import numpy as np
import pytest
from scipy.stats import norm

import weakjets as wj
from tests.evaluation.toys import SHIFT, TRUE_AUC, assess, build_mixtures, draw_columns
from tests.helpers import REPOSITORY
from weakjets.evaluation.performance import Performance, assess_labelled_performance
from weakjets.samples.building import build_sample


def compute_offset(pt):
    return -1.2 * np.log(pt / 200)


def draw_falling_spectrum(seed, size=30_000, offset=0.0):
    """Return mixtures whose scores fall with pT, from 200 to 1500 GeV."""
    rng = np.random.default_rng(seed)
    columns = draw_columns(rng, size=size)
    for jets in columns:
        jets["pt"] = 200 * rng.uniform(7.5**-3, 1, size) ** (-1 / 3)
        jets["score"] += compute_offset(jets["pt"]) + offset
    return columns


@pytest.fixture(scope="module")
def performance():
    return assess(build_mixtures(draw_falling_spectrum(0)))


def test_results_are_frozen_and_take_the_released_subscripts(performance):
    assert performance["verdict"] is None
    assert performance["jets"] == [30_000, 30_000]
    assert performance["roc"]["auc"] == performance.roc.auc
    assert "roc" in performance
    assert "two_component_fit" not in performance
    assert performance.get("by_pt")[0]["roc"]["working_points"][8]["target_efficiency"] == 0.5
    with pytest.raises(dataclasses.FrozenInstanceError):
        performance.verdict = "changed"


def test_results_survive_strict_json(performance):
    stored = json.dumps(performance.to_dict(), allow_nan=False)
    assert Performance.from_stored(json.loads(stored), 2) == performance


def read_format_1():
    path = REPOSITORY / "tests/stored/format-1/dense/tagger.json"
    return json.loads(path.read_bytes())["performance"]


def assert_contains(actual, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


def test_a_format_1_performance_loads_whole():
    stored = read_format_1()
    loaded = Performance.from_stored(stored, 1)
    assert_contains(loaded, stored)
    assert_contains(loaded.get_working_point(0.5, pt=260), stored["roc"]["working_points"][8])
    assert Performance.from_stored(loaded.to_dict(), 2) == loaded
    assert loaded.get_working_point(0.52).quark_efficiency == pytest.approx(0.52)
    with pytest.raises(wj.WeakjetsError, match=r"stored range, 0\.1 to 0\.95"):
        loaded.get_working_point(0.05)


def test_an_impossible_format_1_auc_is_withheld():
    stored = read_format_1()
    stored["roc"]["auc"] = 1.055
    with pytest.raises(wj.WeakjetsError, match="cannot be right"):
        Performance.from_stored(stored, 1).get_working_point(0.5)


@pytest.mark.parametrize(
    ("flavour", "efficiency"), [("quark", 0.5), ("quark", 0.683), ("gluon", 0.7)]
)
def test_a_smooth_threshold_keeps_the_efficiency_flat(performance, flavour, efficiency):
    pt = np.geomspace(200, 1200, 25)

    def compute_true_efficiencies(smooth):
        request = {f"{flavour}_efficiency": efficiency}
        points = performance.get_working_point(pt=pt, smooth=smooth, **request)
        above = norm.sf(points.threshold - compute_offset(pt) - np.array([[SHIFT], [0]]))
        return points, above if flavour == "quark" else 1 - above

    points, (quark, gluon) = compute_true_efficiencies(None)
    assert (np.abs(points.quark_efficiency - quark) < 3.5 * points.quark_efficiency_error).all()
    assert (np.abs(points.gluon_efficiency - gluon) < 3.5 * points.gluon_efficiency_error).all()
    index = ("quark", "gluon").index(flavour)
    assert np.abs((quark, gluon)[index] - efficiency).max() < 0.04
    assert np.abs(compute_true_efficiencies(False)[1][index] - efficiency).max() > 0.08


@pytest.mark.parametrize("smooth", [True, False])
def test_pt_may_be_an_array_of_any_shape(performance, smooth):
    pt = ak.Array([[210.0, 900.0], [], [100.0, None]])
    with pytest.warns(wj.WeakjetsWarning, match="1 of 4 values of pt lie outside"):
        points = performance.get_working_point(0.5, pt, smooth=smooth)
    assert ak.num(points.threshold).tolist() == [2, 0, 2]
    assert np.isnan(points.threshold[2].tolist()).all()
    single = performance.get_working_point(0.5, 900, smooth=smooth)
    for name in ("threshold", "gluon_efficiency_error", "quark_efficiency"):
        assert getattr(points, name)[0, 1] == pytest.approx(single[name])
    scores = single.threshold + np.array([[0.01, -0.01], [np.nan, 1]])
    passes = performance.select_jets(scores, 0.5, np.full((2, 2), 900), smooth=smooth)
    assert passes.tolist() == [[True, False], [False, True]]
    with pytest.raises(wj.WeakjetsError, match=r"pt = 100 GeV is outside.*200 to 1500"):
        performance.get_working_point(0.5, 100, smooth=smooth)


def test_the_described_polynomial_is_the_smooth_threshold(performance):
    smooth = performance.describe_working_points()["smooth"][8]
    threshold = np.polyval(smooth["coefficients"][::-1], np.log(400 / smooth["pt_reference"]))
    assert threshold == pytest.approx(performance.get_working_point(0.5, 400).threshold)


def test_stated_bins_and_tied_scores_give_each_bins_own_cut():
    columns = draw_falling_spectrum(1, 5000)
    binned = assess(build_mixtures(columns, pt_bins=[200, 300, 1500, 2000]))
    assert binned.get_working_point(0.5, 300) == binned.by_pt[1].roc.working_points[8]
    with pytest.raises(wj.WeakjetsError, match="pt = 1800 GeV: a mixture has no jets"):
        binned.get_working_point(0.5, 1800)
    tied = assess(build_mixtures([jets | {"score": jets["score"].round()} for jets in columns]))
    assert tied.get_working_point(0.5, 333).threshold % 1 == 0
    with pytest.raises(wj.WeakjetsError, match="tied"):
        tied.get_working_point(0.5, 333, smooth=True)


def test_evaluation_reports_the_stored_cuts_first(performance):
    evaluation = assess(build_mixtures(draw_falling_spectrum(2, offset=-0.25)), stored=performance)
    expected = norm.sf(0.25)
    assert re.match(r"AUC from the mixtures alone: .*50% cut keeps 0\.[34]", evaluation.summarize())
    assert {cuts.kind for cuts in evaluation.stored_cuts} == {"global", "binned", "smooth"}
    for cuts in evaluation.stored_cuts:
        [point] = [point for point in cuts.working_points if point.target_efficiency == 0.5]
        tolerance = 0.015 + 4 * point.quark_efficiency_error
        assert point.quark_efficiency == pytest.approx(expected, abs=tolerance)
        if cuts.kind != "smooth":
            stored = performance.get_working_point(0.5, cuts.pt_min, smooth=False)
            assert point.threshold == stored.threshold
    assert [b.pt_min for b in evaluation.by_pt] == [b.pt_min for b in performance.by_pt]


def test_one_labelled_sample_is_evaluated_from_its_labels(performance):
    rng = np.random.default_rng(3)
    labels = rng.integers(-1, 2, 6000)
    scores = rng.normal(SHIFT * labels)
    sample = build_sample({"label": labels}, "simulation")
    result = assess_labelled_performance(sample, scores, stored=performance)
    point = result.stored_cuts[0].working_points[8]
    assert point.gluon_efficiency == pytest.approx((scores[labels == 0] >= point.threshold).mean())
    assert result.roc.auc == pytest.approx(wj.roc(scores, labels).auc)
    assert "from labels" in result.summarize()
    with pytest.raises(wj.WeakjetsError, match=r"0 with label 0 \(gluon\)"):
        assess_labelled_performance(sample.select(labels == 1), scores[labels == 1])


def test_labels_change_nothing_but_the_truth_curve():
    columns = draw_columns(np.random.default_rng(4), size=1000)
    labelled = assess(build_mixtures([jets | {"label": jets["event"] % 2} for jets in columns]))
    assert labelled.truth.auc == pytest.approx(0.5, abs=0.05)
    assert dataclasses.replace(labelled, truth=None) == assess(build_mixtures(columns))


def test_fractions_per_pt_bin_are_applied_in_their_bins():
    rng, fractions = np.random.default_rng(5), np.array([[0.6, 0.9], [0.1, 0.4]])
    columns = draw_columns(rng, size=10_000)
    for jets, row in zip(columns, fractions, strict=True):
        jets["score"] = rng.normal(SHIFT * (rng.random(10_000) < row[(jets["pt"] >= 250) * 1]))
    result = assess(build_mixtures(columns, fractions, pt_bins=[200, 250, 300]))
    for curve in (result.roc, *(pt_bin.roc for pt_bin in result.by_pt)):
        assert curve.auc == pytest.approx(TRUE_AUC, abs=3 * curve.auc_error)


def test_efficiency_profiles_agree_with_the_labels():
    rng, columns = np.random.default_rng(6), []
    for fraction in (0.8, 0.2):
        labels = rng.random(20_000) < fraction
        mass = rng.gamma(5, np.where(labels, 3, 5))
        columns.append({"label": labels, "mass": mass, "score": rng.normal(labels - mass / 10)})
    profile = assess(build_mixtures(columns)).efficiency_profiles["mass"]
    mass, scores, labels = (np.r_[columns[0][n], columns[1][n]] for n in ("mass", "score", "label"))
    counts = [
        np.histogram(mass[labels & x], profile.edges)[0]
        for x in (scores >= profile.threshold, True)
    ]
    values, errors = np.array(profile.quark).T
    assert (np.abs(values - counts[0] / counts[1]) < 3 * errors).all()
    assert values[0] - values[-1] > 0.5
