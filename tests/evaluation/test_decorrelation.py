"""Quantile maps, and the measurement of what they achieve."""

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.evaluation.toys import FRACTIONS, build_mixtures
from weakjets.evaluation.decorrelation import DecorrelationInputs, measure_decorrelation
from weakjets.evaluation.overfitting import estimate_training_biases
from weakjets.evaluation.performance import assess_performance
from weakjets.evaluation.quantile_map import QuantileMap
from weakjets.evaluation.unmixing import Unmixing


def draw_jets(rng, fraction, size):
    """Return jets whose score depends on mass / pt in both its mean and its width."""
    label = rng.random(size) < fraction
    pt = 200 + rng.exponential(100, size)
    ratio = rng.normal(np.where(label, -0.4, 0.4))
    score = 1.5 * label - np.tanh(ratio) + rng.normal(size=size) * np.exp(-0.2 * ratio)
    mass, event = 0.1 * pt * np.exp(0.4 * ratio), rng.integers(2**62, size=size)
    return {"score": score, "mass": mass, "pt": pt, "label": label, "event": event}


def build_inputs(rng, size, target="quark"):
    mixtures = build_mixtures([draw_jets(rng, fraction, size) for fraction in FRACTIONS])
    columns = {n: np.concatenate(mixtures.get_column(n)) for n in ("score", "mass", "pt")}
    return DecorrelationInputs(target, columns.pop("score"), columns), mixtures


def stack_columns(inputs):
    return np.column_stack(list(inputs.columns.values()))


def fit_map(size, target="quark"):
    inputs, mixtures = build_inputs(np.random.default_rng(0), size, target)
    weights = inputs.compute_target_weights(Unmixing.from_mixtures(mixtures))
    return QuantileMap.fit(inputs.scores, stack_columns(inputs), weights)


@pytest.fixture(scope="module")
def quark_map():
    return fit_map(30_000)


@pytest.mark.parametrize(("target", "fraction"), [("quark", 1), ("gluon", 0), (0.37, 0.37)])
def test_every_cut_is_flat_for_the_target_jets(target, fraction):
    jets = draw_jets(np.random.default_rng(1), fraction, 60_000)
    values = np.column_stack([jets["mass"], jets["pt"]])
    scores = fit_map(30_000, target).transform(jets["score"], values)
    # The ratio was not named, so it is flat only if the joint dependence is removed.
    for column in (jets["mass"], jets["pt"], jets["mass"] / jets["pt"]):
        quartiles = np.argsort(column).reshape(4, -1)
        for efficiency in (0.05, 0.3, 0.5, 0.8):
            passes = scores >= scipy.special.logit(1 - efficiency)
            assert passes[quartiles].mean(axis=1) == pytest.approx([efficiency] * 4, abs=0.025)


@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6))
def test_the_map_is_increasing_at_any_column_values(quark_map, mass, pt):
    scores = np.linspace(-30, 30, 601)
    assert (np.diff(quark_map.transform(scores, np.tile([mass, pt], (601, 1)))) > 0).all()


@given(arrays(np.int8, (40, 3), elements=st.integers(0, 2)))
def test_tied_and_constant_values_give_finite_scores(table):
    scores, values = table[:, 0].astype(float), table[:, 1:].astype(float)
    quantile_map = QuantileMap.fit(scores, values, np.tile([4.0, -1.0], 20))
    assert np.isfinite(quantile_map.transform(scores, values)).all()


def test_a_discrete_column_is_decorrelated():
    rng = np.random.default_rng(0)
    category = rng.choice(3, 20_000, p=[0.6, 0.3, 0.1])
    scores, values = rng.normal(np.array([0, 2, -1])[category]), category[:, None]
    mapped = QuantileMap.fit(scores, values, np.ones(20_000)).transform(scores, values)
    efficiencies = np.bincount(category, mapped > 0) / np.bincount(category)
    assert efficiencies == pytest.approx([0.5] * 3, abs=0.03)


@pytest.mark.parametrize(("trend", "tolerance"), [(0, 0.015), (0.5, 0.03)])
def test_a_trend_that_cancels_in_the_mixtures_is_removed_and_none_is_invented(trend, tolerance):
    rng = np.random.default_rng(0)
    is_quark, values = rng.random(20_000) < np.repeat([0.7, 0.3], 10_000), rng.random((20_000, 1))
    scores = rng.normal(np.where(is_quark, 1, -1) * (0.5 + trend * values[:, 0]))
    quantile_map = QuantileMap.fit(scores, values, np.repeat([0.7, -0.3], 10_000))
    new_values = np.linspace(0, 1, 100_000)
    mapped = quantile_map.transform(rng.normal(0.5 + trend * new_values), new_values[:, None])
    assert np.ptp((mapped > 0).reshape(4, -1).mean(axis=1)) < tolerance


def test_the_errors_match_the_spread_of_repeated_measurements(quark_map):
    rng, rows = np.random.default_rng(2), []
    for _ in range(40):
        inputs, mixtures = build_inputs(rng, 2000)
        scores = quark_map.transform(inputs.scores, stack_columns(inputs))
        result = measure_decorrelation(inputs, scores, Unmixing.from_mixtures(mixtures))
        changes = [result.auc_change, *(p.gluon_efficiency_change for p in result.points)]
        rows.append([(change.value, change.error) for change in changes])
        assert not result.warnings and not result.points[0].before["mass"].is_flat
    values, errors = np.transpose(rows, (2, 0, 1))
    assert values.std(axis=0) == pytest.approx(errors.mean(axis=0), rel=0.3)


@pytest.mark.parametrize("bias", [0.0, 0.3, -0.3])
def test_the_bias_of_training_scores_is_recovered_if_it_is_positive(bias):
    rng = np.random.default_rng(6)
    (seen, training), (unseen, validation) = (build_inputs(rng, size) for size in (10_000, 4000))
    true_biases = np.repeat([bias, -bias], 10_000)
    scores = np.r_[seen.scores + true_biases, unseen.scores]
    biases = estimate_training_biases(training, validation, scores, ["mass", "pt"])
    np.testing.assert_allclose(biases, true_biases if bias > 0 else 0, atol=0.04)


def test_a_score_that_is_not_flat_is_reported():
    inputs, mixtures = build_inputs(np.random.default_rng(3), 5000)
    result = measure_decorrelation(inputs, inputs.scores, Unmixing.from_mixtures(mixtures))
    assert "50% working point is not flat in mass" in result.warnings[0]
    assert (result.auc_change.value, result.auc_change.error) == (0, 0)


@pytest.mark.parametrize(("name", "shift"), [("abs(eta)", 0.4), ("jet charge", 3)])
def test_a_column_that_the_selection_shapes_is_reported(name, shift):
    rng = np.random.default_rng(4)
    inputs, mixtures = build_inputs(rng, 5000)
    inputs.columns[name] = rng.normal(np.repeat([0, shift], 5000))
    [message] = inputs.describe_unmixing_biases(Unmixing.from_mixtures(mixtures))
    assert f"differ in {name}" in message


def test_closure_tests_and_operational_fractions_use_the_networks_score(quark_map):
    inputs, mixtures = build_inputs(np.random.default_rng(5), 5000)
    scores = quark_map.transform(inputs.scores, stack_columns(inputs))
    plain = assess_performance(mixtures, np.split(inputs.scores, 2))
    mapped = assess_performance(mixtures, np.split(scores, 2), decorrelation=inputs)
    assert mapped.closure_tests == plain.closure_tests
    assert mapped.operational_fractions == plain.operational_fractions
    assert mapped.decorrelation.roc_before == plain.roc
    assert mapped.decorrelation.auc_change.value == pytest.approx(mapped.roc.auc - plain.roc.auc)
