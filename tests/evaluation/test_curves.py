import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import weakjets as wj
from tests.evaluation.toys import SHIFT, TRUE_AUC, draw_scores
from weakjets.evaluation.array_inputs import MixtureArrays
from weakjets.evaluation.curves import RocCurve
from weakjets.evaluation.unmixing import Unmixing
from weakjets.evaluation.working_points import EfficiencyTarget


def build_curve(scores, fractions, weights=None, events=None, **fraction_settings):
    """Return the curve without the closure tests, which would bias a test of coverage."""
    arrays = MixtureArrays.parse(scores, weights, events)
    return RocCurve(arrays.values, Unmixing.from_arrays(arrays, fractions, **fraction_settings))


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 6]))
def test_auc_agrees_with_scikit_learn_with_ties_and_weights(seed, digits):
    rng = np.random.default_rng(seed)
    labels = np.arange(200) % 2
    scores, weights = rng.normal(labels).round(digits), rng.exponential(size=200)
    assert wj.roc(scores, labels).auc == pytest.approx(roc_auc_score(labels, scores))
    assert wj.roc(scores, labels, weights).auc == pytest.approx(
        roc_auc_score(labels, scores, sample_weight=weights)
    )


def test_rejection_and_working_points_of_eight_jets():
    curve = wj.roc([9, 8, 7, 6, 5, 4, 3, 2, 99], [1, 0, 1, 1, 0, 0, 1, 0, -1])
    assert curve.rejection(0.5) == pytest.approx(4)
    assert curve.rejection(0.25) == np.inf
    assert curve.working_point(0.5).threshold == 7
    gluon_tag = curve.working_point(gluon_efficiency=0.5)
    assert (gluon_tag.threshold, gluon_tag.quark_efficiency) == (5, 0.25)


@given(st.integers(0, 1000), st.sampled_from([0, 1, 6]), st.floats(0.01, 1), st.booleans())
def test_a_working_point_states_the_efficiencies_of_its_cut(seed, digits, efficiency, tags_quarks):
    rng = np.random.default_rng(seed)
    labels = np.arange(3000) % 2
    scores, weights = rng.normal(labels).round(digits), rng.exponential(size=3000)
    curve = wj.roc(scores, labels, weights)
    target = EfficiencyTarget("quark" if tags_quarks else "gluon", efficiency)
    exact = curve.working_point(**{f"{target.flavour}_efficiency": efficiency})
    stored = curve.summarize().find_working_point(target)
    # Only a continuous score is interpolated between the stored cuts.
    for point, tolerance in ((exact, 1e-9), (stored, 0.01 if digits == 6 else 1e-9)):
        passes = target.select_jets(scores, point.threshold)
        quark, gluon = (np.average(passes, weights=weights * (labels == n)) for n in (1, 0))
        assert point.quark_efficiency == pytest.approx(quark, abs=tolerance)
        assert point.gluon_efficiency == pytest.approx(gluon, abs=tolerance)
        assert point[f"{target.flavour}_efficiency"] >= efficiency - 1e-8


def test_stored_errors_equal_those_computed_jet_by_jet():
    rng, fractions = np.random.default_rng(0), (0.8, 0.5, 0.2)
    weights = [rng.normal(1, 0.7, 2000) for _ in fractions]
    events = [rng.integers(1500, size=2000) for _ in fractions]
    scores = draw_scores(rng, fractions, 2000)
    curve = build_curve(
        scores, fractions, weights, events, fraction_errors=0.02, fraction_correlation=0.5
    )
    for stored in curve.summarize().working_points:
        direct = curve.working_point(stored.target_efficiency)
        assert stored.threshold == direct.threshold
        for name in ("quark_efficiency_errors", "gluon_efficiency_errors"):
            assert stored[name] == pytest.approx(direct[name], abs=1e-7)


def test_a_limit_replaces_the_rejection_where_no_gluon_jet_passes():
    labels = np.arange(600) % 2
    point = wj.roc(labels + np.linspace(0, 0.5, 600), labels).working_point(0.5)
    assert point.rejection is None
    assert point.rejection_limit == pytest.approx(100)


@given(st.floats(0.6, 1), st.floats(0, 0.3))
def test_two_mixtures_follow_the_closed_formula(high, low):
    scores = draw_scores(np.random.default_rng(0), (high, low), 2000)
    between = roc_auc_score(np.repeat([1, 0], 2000), np.concatenate(scores))
    expected = 0.5 + (between - 0.5) / (high - low)
    assert wj.roc_from_mixtures(scores, [high, low]).auc == pytest.approx(expected)


def draw_case(rng, case):
    true = np.array([0.8, 0.5, 0.2] if case == "three mixtures" else [0.8, 0.25])
    if case == "labels":
        true = np.array([1, 0])
    scores = draw_scores(rng, true, 1000)
    if case == "weights and events":
        weights = [np.tile(rng.exponential(size=1000), 2) for _ in true]
        events = [np.tile(np.arange(1000), 2) + 1000 * index for index in (0, 1)]
        return build_curve([np.tile(values, 2) for values in scores], true, weights, events)
    if case == "correlated fraction errors":
        stated = true + 0.03 * (0.6**0.5 * rng.normal() + 0.4**0.5 * rng.normal(size=2))
        return build_curve(scores, stated, fraction_errors=0.03, fraction_correlation=0.6)
    return build_curve(scores, true)


@pytest.mark.parametrize(
    "case",
    ["plain", "labels", "three mixtures", "weights and events", "correlated fraction errors"],
)
def test_intervals_cover_and_pulls_have_unit_width(case):
    rng, auc_pulls, rows = np.random.default_rng(5), [], []
    names = ["threshold", "quark_efficiency", "gluon_efficiency"]
    names += ["quark_efficiency_error", "gluon_efficiency_error"]
    # With labels, fewer than 5 of the 1,000 gluon jets would pass the 10% cut.
    efficiencies = (0.2 if case == "labels" else 0.1, 0.5, 0.95)
    for _ in range(1000):
        curve = draw_case(rng, case)
        auc_pulls.append((curve.auc - TRUE_AUC) / curve.auc_error)
        points = map(curve.working_point, efficiencies)
        rows.append([[point[name] for name in names] for point in points])
    table = np.array(rows)
    true = norm.sf(table[..., :1] - [SHIFT, 0])
    pulls = (table[..., 1:3] - true) / table[..., 3:]
    assert np.mean(np.abs(auc_pulls) < 1) == pytest.approx(0.68, abs=0.05)
    assert np.mean(np.abs(pulls[:, 1]) < 1, axis=0) == pytest.approx([0.68] * 2, abs=0.05)
    assert np.sqrt(np.mean(pulls**2, axis=0)) == pytest.approx(np.ones((3, 2)), abs=0.1)


def test_the_band_covers_the_true_curve():
    rng, pulls = np.random.default_rng(6), []
    indices = np.array([40, 100, 160])
    true = norm.sf(norm.isf(indices / 200) + SHIFT)
    for _ in range(150):
        summary = build_curve(draw_scores(rng, (0.8, 0.2), 2000), (0.8, 0.2)).summarize()
        values, errors = np.array([summary.gluon_efficiency, summary.gluon_efficiency_error])
        pulls.append((values[indices] - true) / errors[indices])
    assert np.sqrt(np.mean(np.square(pulls))) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_fraction_errors_equal_finite_differences(correlation):
    fractions, errors = np.array([0.8, 0.55, 0.2]), np.array([0.01, 0.03, 0.02])
    scores = draw_scores(np.random.default_rng(1), (0.8, 0.4, 0.2), 3000)
    curve = build_curve(scores, fractions, fraction_errors=errors, fraction_correlation=correlation)
    shifted = [build_curve(scores, fractions + 1e-6 * step).auc for step in np.eye(3)]
    shifts = (np.array(shifted) - curve.auc) / 1e-6 * errors
    expected = np.sqrt(shifts @ (correlation + (1 - correlation) * np.eye(3)) @ shifts)
    assert curve.auc_errors["fractions"] == pytest.approx(expected, rel=1e-3)


def test_fraction_errors_need_no_solution_per_mixture(monkeypatch):
    fractions = np.linspace(0.1, 0.9, 200)
    scores = draw_scores(np.random.default_rng(0), fractions, 100)
    curve = wj.roc_from_mixtures(scores, fractions, fraction_errors=0.02)
    monkeypatch.delattr(Unmixing, "__init__")
    assert curve.summarize().auc_errors["fractions"] > 0


def test_equal_mixtures_give_no_curve():
    scores = draw_scores(np.random.default_rng(0), (0.5, 0.5), 5000)
    with pytest.raises(wj.NoSeparation, match=r"no significant separation.*σ"):
        wj.roc_from_mixtures(scores, [0.8, 0.2])
    with pytest.raises(wj.NoSeparation, match=r"no significant separation.*σ"):
        wj.estimate_fractions(scores)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("stated", [(0.6, 0.4), (0.7, 0.2), (0.8, 0.3)])
def test_an_impossible_curve_is_refused(stated, sign):
    scores = [sign * part for part in draw_scores(np.random.default_rng(0), (0.8, 0.2), 20_000)]
    assert abs(wj.roc_from_mixtures(scores, (0.8, 0.2)).auc - 0.5) > 0.3
    with pytest.raises(wj.WeakjetsError, match=r"negative.*The data allow"):
        wj.roc_from_mixtures(scores, stated)


def test_masked_entries_are_left_out():
    rng = np.random.default_rng(0)
    labels, is_masked = np.arange(2000) % 2, rng.random(2000) < 0.1
    scores = rng.normal(labels)
    expected = wj.roc(scores[~is_masked], labels[~is_masked]).auc
    hidden = np.ma.array(np.where(is_masked, np.nan, scores), mask=is_masked)
    assert wj.roc(hidden, labels).auc == expected
    assert wj.roc(ak.from_numpy(hidden), labels).auc == expected
    assert wj.roc(scores, np.ma.array(labels + 7 * is_masked, mask=is_masked)).auc == expected
    assert wj.roc(scores, labels, np.ma.array(1 + 1e9 * is_masked, mask=is_masked)).auc == expected

    plain = draw_scores(rng, (0.8, 0.2), 2000)
    masked = [np.ma.array(np.where(is_masked, 99, part), mask=is_masked) for part in plain]
    kept = [part[~is_masked] for part in plain]
    curve, reference = (wj.roc_from_mixtures(s, (0.8, 0.2)) for s in (masked, kept))
    assert curve.auc == reference.auc
    assert curve.auc_errors["excluded_jets"] > 0.01
    assert wj.estimate_fractions(masked) == wj.estimate_fractions(kept)
    distributions = [wj.distributions_from_mixtures(s, (0.8, 0.2)) for s in (masked, kept)]
    assert distributions[0].quark == pytest.approx(distributions[1].quark)


@pytest.mark.parametrize(
    "function",
    [
        lambda scores, **options: wj.roc_from_mixtures(scores, (0.8, 0.2), **options),
        lambda scores, **options: wj.distributions_from_mixtures(scores, (0.8, 0.2), **options),
        wj.estimate_fractions,
        lambda scores, **options: wj.roc(
            np.concatenate(scores),
            np.repeat([1, 0], 1000),
            **{name: np.concatenate(values) for name, values in options.items()},
        ),
    ],
)
def test_constant_events_and_a_dominant_weight_are_refused(function):
    scores = draw_scores(np.random.default_rng(0), (0.8, 0.2), 1000)
    with pytest.raises(wj.WeakjetsError, match=r"events has 1 distinct value.*1000 jets"):
        function(scores, events=[np.zeros(1000), np.ones(1000)])
    with pytest.raises(wj.WeakjetsError, match=r"effective size of 1\.0.*1e\+09"):
        function(scores, weights=[np.ones(1000), np.r_[1e9, np.ones(999)]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wj.roc([1, np.nan], [1, 0]), "NaN"),
        (lambda: wj.roc([1, 2], [1, 1]), "quark and gluon"),
        (lambda: wj.roc([1, 2], [1, 21]), "21"),
        (lambda: wj.roc([1, 2, 3], [1, 0]), "shape"),
        (lambda: wj.roc(["a", "b"], [1, 0]), "scores: expected a flat array"),
        (lambda: wj.roc([1, 2], [1, 0]).working_point(50), r"quark_efficiency = 50.*\(0, 1\]"),
        (lambda: wj.roc([1, 2], [1, 0]).working_point(), "exactly one"),
        (lambda: wj.roc_from_mixtures([[1], [2]], [0.5, 0.5]), "all equal"),
        (lambda: wj.roc_from_mixtures([[1], [2]], [88, 37]), r"\[0, 1\]"),
        (lambda: wj.roc_from_mixtures([[1], [2]], None), "fractions = None"),
        (lambda: wj.roc_from_mixtures([[1], []], [1, 0]), r"scores\[1\] has no jets"),
        (lambda: wj.roc_from_mixtures([[1], [2]], [1, 0], weights=[[1]]), "weights: got"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(wj.WeakjetsError, match=message):
        call()


@pytest.mark.parametrize("fractions", [(0.8, 0.2), (0.37, 0.88), (0.6, 0.4), (0.7, 0.2, 0.5)])
def test_fractions_close_on_toys_with_pure_regions(fractions):
    rng = np.random.default_rng(2)

    def estimate_from_toy(size):
        return wj.estimate_fractions(
            [rng.uniform(size=size) + 0.4 * (rng.random(size) < f) for f in fractions]
        )

    # With this many jets the statistical error, about 0.004, is small enough to reveal a bias.
    size = round(20_000 / np.ptp(fractions) ** 2)
    for _ in range(4):
        assert estimate_from_toy(size).fractions == pytest.approx(fractions, abs=0.02)
    estimates = map(estimate_from_toy, [size // 8] * 60)
    pulls = [(estimate.fractions - fractions) / estimate.errors for estimate in estimates]
    assert 0.7 < np.sqrt(np.mean(np.square(pulls))) < 1.4
