import json
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

import weakjets as wj
from tests.evaluation.toys import (
    FRACTIONS,
    SHIFT,
    TRUE_AUC,
    assess,
    build_mixtures,
    draw_columns,
    draw_jets,
    draw_scores,
)
from weakjets.evaluation.closure.components import fit_two_components
from weakjets.evaluation.closure.positivity import check_positivity
from weakjets.evaluation.performance import assess_performance
from weakjets.evaluation.unmixing import Unmixing
from weakjets.mixtures.reweighting import equalise_mixtures


def list_failures(performance):
    return [test.name for test in performance.closure_tests if test.status == "failed"]


def assert_withheld(performance, message):
    assert message in performance.verdict
    stored = json.dumps(performance.to_dict())
    assert '"auc"' not in stored
    assert '"threshold' not in stored
    assert performance.pure_scores is performance.sensitivity is None
    assert performance.summarize() == performance.verdict
    assert performance.describe_working_points() == {}
    with pytest.raises(wj.WeakjetsError, match="there is no working point"):
        performance.get_working_point(0.5)


@pytest.mark.parametrize("stated", [(0.6, 0.2), (0.7, 0.2), (0.8, 0.3), (0.6, 0.4)])
def test_fractions_that_lie_too_close_are_withheld_with_the_allowed_range(stated):
    columns = draw_columns(np.random.default_rng(0), size=10_000)
    performance = assess(build_mixtures(columns, stated))
    assert_withheld(performance, "The data allow")
    allowed = performance.allowed_fractions
    assert 0.6 < allowed.richest_min < 0.8
    assert 0.2 < allowed.poorest_max < 0.4
    assert 0.45 < allowed.closest[0] - allowed.closest[1] < 0.6


def test_fractions_that_lie_too_far_apart_are_bounded_by_the_sensitivity():
    columns = draw_columns(np.random.default_rng(0))
    right, shifted, pure = (
        assess(build_mixtures(columns, stated)) for stated in (FRACTIONS, (0.81, 0.2), (1, 0))
    )
    assert right.sensitivity.min_auc == pytest.approx(pure.roc.auc)
    assert right.sensitivity.fractions[0] == pytest.approx(
        shifted.roc.auc - right.roc.auc, rel=0.03
    )


@pytest.mark.parametrize("closure_tests", [True, False])
@pytest.mark.parametrize(
    ("true", "stated", "message"),
    [
        ((0.2, 0.8), FRACTIONS, "inverted"),
        ((0.2, 0.8), None, "inverted"),
        ((0.5, 0.5), FRACTIONS, "no significant separation"),
        (FRACTIONS, (0.6, 0.4), "auc_range"),
    ],
)
def test_an_impossible_auc_is_always_withheld(true, stated, message, closure_tests):
    mixtures = build_mixtures(draw_columns(np.random.default_rng(1), true), stated)
    assert_withheld(assess(mixtures, closure_tests=closure_tests), message)


def test_the_control_jets_reveal_what_the_unseen_columns_cannot():
    rng = np.random.default_rng(2)
    unseen, control = (
        build_mixtures(draw_columns(rng, size=n), (0.73, 0.2)) for n in (800, 20_000)
    )
    assert assess(unseen, input_columns=["score"]).verdict is None
    assert_withheld(assess(unseen, input_columns=["score"], control=[control]), "score's inputs")


def draw_prescaled_mixtures(rng, case, stated=FRACTIONS, size=600):
    """Return mixtures with weights of 1 to 1000, whose weighted distributions are unbiased."""
    if case == "prescales that follow the score":
        first, second = draw_scores(rng, FRACTIONS, 40 * size)
        prescales = 10 ** np.clip(1.4 - 1.2 * first, 0, 3)
        is_kept = rng.random(len(first)) < 1 / prescales
        columns = [
            {"score": first[is_kept], "weight": prescales[is_kept]},
            {"score": second[:size]},
        ]
        return build_mixtures(columns, stated)
    columns = [
        {
            "score": rng.normal(4 * (rng.random(size) < fraction)),
            "weight": 10.0 ** rng.choice(4, size, p=[0.4, 0.3, 0.25, 0.05]),
        }
        for fraction in FRACTIONS
    ]
    return build_mixtures(columns, stated)


def check_score_positivity(mixtures):
    scores = np.concatenate(mixtures.get_column("score"))
    return check_positivity({"the score": (scores, Unmixing.from_mixtures(mixtures))})


@pytest.mark.parametrize("case", ["prescales that follow the score", "independent prescales"])
def test_positivity_allows_for_prescales_and_still_finds_wrong_fractions(case):
    rng = np.random.default_rng(0)
    for _ in range(40):
        test, allowed = check_score_positivity(draw_prescaled_mixtures(rng, case))
        assert test.status == "passed"
        assert allowed.richest_min < FRACTIONS[0]
    wrong = draw_prescaled_mixtures(rng, case, (0.65, 0.35), size=5000)
    assert check_score_positivity(wrong)[0].status == "failed"


def draw_null_case(rng, case):
    """Return scores with pure tails, and their unmixing at fractions that are right."""
    true = np.array([0.8, 0.5, 0.2])
    columns = [{"score": rng.uniform(size=1500) + 0.4 * (rng.random(1500) < f)} for f in true]
    stated, errors = true, None
    if case == "weights and events":
        for index, jets in enumerate(columns):
            jets |= {"weight": rng.normal(1, 0.8, 1500), "event": np.arange(1500) + 1500 * index}
            jets |= {name: np.repeat(values, 2) for name, values in jets.items()}
    if case == "fraction errors":
        stated, errors = rng.normal(true, 0.03), 0.03
    mixtures = build_mixtures(columns, stated, fraction_errors=errors)
    return np.concatenate(mixtures.get_column("score")), Unmixing.from_mixtures(mixtures)


@pytest.mark.parametrize("case", ["plain", "weights and events", "fraction errors"])
def test_the_statistics_are_calibrated(case):
    rng, failure_count, reduced_chi2 = np.random.default_rng(3), 0, []
    for _ in range(100):
        scores, unmixing = draw_null_case(rng, case)
        failure_count += check_positivity({"": (scores, unmixing)})[0].status == "failed"
        slices = unmixing.weights.event_indices % 3
        fits = [
            fit_two_components(scores, unmixing, slices, np.zeros_like(slices), is_free)
            for is_free in (False, True)
        ]
        reduced_chi2.append([fit.chi2 / fit.degrees_of_freedom for fit in fits])
    assert failure_count <= 2
    assert np.mean(reduced_chi2, axis=0) == pytest.approx([1, 1], abs=0.08)


def test_a_third_component_is_withheld():
    rng, fractions = np.random.default_rng(3), (0.8, 0.5, 0.2)
    columns = draw_columns(rng, fractions)
    assert assess(build_mixtures(columns, fractions)).two_component_fit.p_value > 0.01
    columns[1]["score"] *= 1.3
    performance = assess(build_mixtures(columns, fractions))
    assert "two_components" in list_failures(performance)
    assert performance.two_component_fit.p_value < 1e-4


def draw_pileup_columns(means):
    rng = np.random.default_rng(4)
    columns = draw_columns(rng, size=10_000)
    for jets, mean in zip(columns, means, strict=True):
        jets["npv"] = rng.poisson(rng.gamma(12, mean / 12, 10_000))
        jets["score"] -= 0.05 * jets["npv"]
    return columns


def test_a_difference_in_pileup_is_withheld_until_it_is_equalised():
    mixtures = build_mixtures(draw_pileup_columns((20, 23)))
    assert_withheld(assess(mixtures), "add npv to reweight_columns")
    equalised = assess(equalise_mixtures(mixtures, ["npv"]))
    common = assess(build_mixtures(draw_pileup_columns((21, 21))))
    assert equalised.roc.auc == pytest.approx(common.roc.auc, abs=3 * common.roc.auc_error)


@pytest.mark.parametrize(("slope", "is_withheld"), [(0, False), (0.02, False), (0.6, True)])
def test_forward_and_central_mixtures_fail_only_for_a_response_that_matters(slope, is_withheld):
    rng, columns, fractions = np.random.default_rng(5), [], []
    for mode in (2, 0):
        eta = rng.triangular(0, mode, 2, 50_000)
        is_quark = rng.random(50_000) < 0.15 + 0.2 * eta + 0.1 * mode
        columns.append({"eta": eta, "score": rng.normal(SHIFT * is_quark + slope * eta)})
        fractions.append(is_quark.mean())
    performance = assess(build_mixtures(columns, fractions))
    assert ("split_eta" in list_failures(performance)) == is_withheld
    if not is_withheld:
        assert performance.roc.auc == pytest.approx(TRUE_AUC, abs=0.025)
        assert performance.efficiency_profiles["eta"].quark is None


def test_a_response_in_one_mixtures_forward_region_is_withheld():
    columns = draw_columns(np.random.default_rng(6), size=10_000)
    columns[1]["score"] -= 0.8 * (np.abs(columns[1]["eta"]) > 1.4)
    assert "split_eta" in list_failures(assess(build_mixtures(columns)))


@pytest.mark.parametrize(
    ("true", "rich", "poor", "expected"),
    [
        (FRACTIONS, {}, {}, None),
        (FRACTIONS, {"extra_soft": 10}, {"extra_soft": 10}, None),
        (FRACTIONS, {"track_loss": 0.1}, {"track_loss": 0.1}, None),
        (FRACTIONS, {}, {"extra_soft": 3}, "soft_particles"),
        ((0.5, 0.5), {}, {"extra_soft": 3}, "soft_particles"),
        (FRACTIONS, {"track_loss": 0.15}, {}, "charged_fraction"),
    ],
)
def test_differences_in_the_particles_are_withheld(true, rich, poor, expected):
    rng = np.random.default_rng(7)
    jets = [draw_jets(rng, true[0], **rich), draw_jets(rng, true[1], **poor)]
    performance = assess(build_mixtures(jets))
    assert list_failures(performance)[:1] == ([expected] if expected else [])


def test_a_separation_beyond_the_best_taggers_needs_less_negativity():
    rng = np.random.default_rng(7)
    jets = [draw_jets(rng, fraction, 3000) for fraction in FRACTIONS]
    failures = [
        list_failures(assess(build_mixtures(jets, (0.5 + half, 0.5 - half))))
        for half in (0.3, 0.195)
    ]
    assert failures == [[], ["plausibility"]]


def test_soft_particles_that_the_score_ignores_withhold_nothing():
    rng = np.random.default_rng(8)
    mixtures = build_mixtures([draw_jets(rng, 0.8), draw_jets(rng, 0.2, extra_soft=3)])
    performance = assess_performance(mixtures, mixtures.get_column("hard_score"))
    assert performance.verdict is None
    assert "hardly responds" in performance.closure_tests[0].message


def test_the_multiplicity_sensitivity_predicts_a_small_track_loss():
    def assess_with_loss(loss):
        rich = draw_jets(np.random.default_rng(9), 0.8, 10_000, track_loss=loss)
        return assess(build_mixtures([rich, draw_jets(np.random.default_rng(10), 0.2, 10_000)]))

    clean, lossy = assess_with_loss(0), assess_with_loss(0.02)
    assert lossy.roc.auc - clean.roc.auc == pytest.approx(clean.sensitivity.multiplicity, rel=0.3)


def test_excluded_jets_enter_the_errors():
    mixtures = build_mixtures(draw_columns(np.random.default_rng(0)))
    assert "excluded_jets" not in assess(mixtures).roc.auc_errors
    errors = assess(replace(mixtures, excluded_weight_fractions=(0.05, 0))).roc.auc_errors
    # The remaining fraction lies between 0.75 / 0.95 and 0.8 / 0.95.
    fraction_error = np.sqrt(np.mean((np.linspace(0.75, 0.8, 1000) / 0.95 - 0.8) ** 2))
    expected = (TRUE_AUC - 0.5) / 0.6 * fraction_error
    assert errors["excluded_jets"] == pytest.approx(expected, rel=0.1)


def test_a_dominant_weight_among_the_unseen_jets_withholds_the_result():
    scores = draw_scores(np.random.default_rng(0), FRACTIONS, 1000)
    columns = [{"score": values, "weight": np.r_[1e9, np.ones(999)]} for values in scores]
    assert_withheld(assess(build_mixtures(columns)), "effective size of 1.0")


def draw_independent_particles(rng, fraction, draw_pt, widths, extra_soft=0):
    """Return jets with 22 or 38 particles on average, whose pT fractions are independent."""
    is_gluon = rng.random(3000) >= fraction
    counts = 2 + rng.poisson(np.where(is_gluon, 36, 20))
    pt = ak.unflatten(draw_pt(rng, counts.sum()), counts)
    pt = ak.concatenate([260 * pt / ak.sum(pt, axis=1), np.full((3000, extra_soft), 0.5)], axis=1)
    counts = counts + extra_soft
    angles = rng.normal(0, np.repeat(np.take(widths, is_gluon), counts), (2, counts.sum()))
    rapidity, phi = (ak.unflatten(values, counts) for values in angles)
    return {"score": -counts, "constituents": ak.zip({"pt": pt, "rapidity": rapidity, "phi": phi})}


@pytest.mark.parametrize("widths", [(0.1, 0.1), (0.1, 0.2)])
@pytest.mark.parametrize(
    "draw_pt",
    [
        lambda rng, size: rng.exponential(size=size),
        lambda rng, size: rng.exponential(size=size) ** 2,
        lambda rng, size: rng.gamma(3, size=size),
        lambda rng, size: rng.uniform(size=size),
    ],
)
def test_toys_of_independent_particles_fail_only_without_a_difference_in_the_core(draw_pt, widths):
    rng = np.random.default_rng(11)
    jets = [draw_independent_particles(rng, f, draw_pt, widths) for f in FRACTIONS]
    assert "soft_particles" not in list_failures(assess(build_mixtures(jets)))
    jets = [draw_independent_particles(rng, 0.5, draw_pt, widths, count) for count in (0, 3)]
    assert "soft_particles" in list_failures(assess(build_mixtures(jets)))


def test_cross_validated_scores_need_a_larger_separation():
    mixtures = build_mixtures(
        draw_columns(np.random.default_rng(0), (0.535, 0.465), 3000), FRACTIONS
    )
    assert 3 < assess(mixtures).roc.significance < 4.2
    assert_withheld(assess(mixtures, is_cross_validated=True), "needs 4.2σ")
