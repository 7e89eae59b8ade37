"""The central values and their statistical errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

import weakjets as wj
from benchmarks.scale_factors import compute_pulls, measure_toy_tables
from tests.scale_factors import toys
from tests.scale_factors.toys import make_data, make_simulation, measure
from weakjets.samples import loading
from weakjets.scale_factors import reading

pytestmark = toys.IGNORE_WARNINGS


def test_factors_agree_with_the_analytic_efficiencies():
    table = measure(gluon_efficiencies=[0.6], eta_bins=[0, 1, 2]).table
    assert len(table) == 2 * 4 * 2
    is_quark, sign = table["flavour"] == "quark", np.where(table["passes"] == "above", 1, -1)
    expected_data, expected_simulation = (
        ndtr(sign * (np.where(is_quark, *means) - table["threshold"]))
        for means in (toys.DATA_MEANS, (0.8, -0.8))
    )
    pulls = (table["scale_factor"] - expected_data / expected_simulation) / table["error"]
    assert np.abs(pulls).max() < 3
    np.testing.assert_allclose(table["efficiency_simulation"], expected_simulation, atol=0.025)
    assert set(table.loc[sign < 0, "working_point"]) == {"gluon_60"}


def test_table_has_the_documented_columns():
    table = measure(variations={"herwig": toys.make_regions(3, (0.77, 0.33))}).table
    assert list(table.columns[:9]) == [
        *("working_point", "flavour", "pt_min", "pt_max", "threshold"),
        *("efficiency_simulation", "efficiency_data", "scale_factor", "error"),
    ]
    np.testing.assert_allclose(np.linalg.norm(table.filter(like="error_"), axis=1), table["error"])


def test_intervals_cover_the_true_factors():
    tables = measure_toy_tables((0.85, 0.3, 0.6), 1000, 1500, seed=7, negative_fraction=0.15)
    table = pd.concat(tables)
    for flavour in ("quark", "gluon"):
        pulls = compute_pulls(table, flavour)
        assert len(pulls) == 1000
        assert 0.63 <= np.mean(np.abs(pulls) < 1) <= 0.73
    assert table["chi2"].mean() == pytest.approx(1, abs=0.15)


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), region_count=st.integers(2, 4), per_bin=st.booleans())
def test_simulation_against_itself_gives_one(seed, region_count, per_bin):
    rng = np.random.default_rng(seed)
    regions = toys.make_regions(seed, np.linspace(0.8, 0.2, region_count), jet_count=4000)
    for region in regions:
        region["score"] += rng.normal(0, 0.2)
        region["weight"] = rng.normal(1, 0.7, 4000) * rng.lognormal()
        region["label"][:200] = -1
        region["parton_id"] = np.where(region["label"] == 1, rng.integers(1, 6, 4000), 21)
    result = measure(regions, regions, quark_efficiencies=[0.7], threshold_per_bin=per_bin)
    np.testing.assert_allclose(result.factors.values, 1, atol=1e-7)


def test_thresholds_give_the_requested_weighted_efficiency():
    simulation = make_simulation()
    for region in simulation:
        region["score"] += (region["pt"] - 300) / 300
        region["weight"] = np.exp(-0.3 * region["score"])
    jets = toys.join_regions(simulation)
    quarks = toys.select_jets(jets, jets["label"] == 1)
    (threshold,) = measure(simulation, simulation).table["threshold"].unique()
    efficiency = np.average(quarks["score"] >= threshold, weights=quarks["weight"])
    assert efficiency == pytest.approx(0.5, abs=1e-4)

    rows = measure(simulation, simulation, threshold_per_bin=True).table.query("flavour == 'quark'")
    np.testing.assert_allclose(rows["efficiency_simulation"], 0.5, atol=1e-3)
    assert rows["threshold"].diff().iloc[1] > 0.3


def test_integer_score_that_is_higher_for_gluon_jets():
    data, simulation = make_data(), make_simulation()
    for region in data + simulation:
        region["score"] = np.round(4 * region["score"])
        region["count"] = (20 - region["score"]).astype(np.int32)
    expected, result = measure(data, simulation), measure(data, simulation, tagger="count")
    np.testing.assert_allclose(result.table["scale_factor"], expected.table["scale_factor"])
    assert set(result.table["passes"]) == {"below"}
    assert (result.table["threshold"] % 1 == 0.5).all()


@pytest.mark.parametrize("sample", ["data", "simulation"])
def test_copies_of_a_jet_in_one_event_add_no_precision(sample):
    samples = {"data": make_data(), "simulation": make_simulation()}
    column = f"error_statistics_{sample}"
    expected = measure(**samples).table[column]
    samples[sample] = [toys.join_regions([region] * 4) for region in samples[sample]]
    np.testing.assert_allclose(measure(**samples).table[column], expected, rtol=1e-6)


def test_covariance_correlates_flavours_and_not_independent_bins():
    result = measure(variations={"fractions": {"fraction_shifts": [0.03, -0.03]}})
    np.testing.assert_allclose(np.diag(result.compute_covariance()), result.table["error"] ** 2)
    correlations = {}
    for source in ("statistics_data", "fractions"):
        errors = result.table[f"error_{source}"]
        correlations[source] = result.compute_covariance(source) / np.outer(errors, errors)
    assert correlations["statistics_data"][0, 1] < -0.4
    assert abs(correlations["statistics_data"][0, 2]) < 0.15
    np.testing.assert_allclose(correlations["fractions"][0], [1, -1, 1, -1])
    with pytest.raises(wj.WeakjetsError, match="nearest: fractions"):
        result.compute_covariance("fraction")


def test_labels_of_the_data_are_not_read():
    data = make_data()
    expected = measure(data).table
    for region in data:
        region["label"] = np.full(len(region["label"]), 7)
    pd.testing.assert_frame_equal(measure(data).table, expected)


def test_result_is_independent_of_the_chunk_size(monkeypatch):
    monkeypatch.setattr(reading, "SUBSAMPLE_JET_COUNT", 0)
    monkeypatch.setattr(reading, "MIN_BIN_CAPACITY", 2000)
    expected = measure().table
    monkeypatch.setattr(loading, "STREAMED_JET_COUNT", 3000)
    pd.testing.assert_frame_equal(measure().table, expected)
    np.testing.assert_allclose(expected["efficiency_simulation"][::2], 0.5, atol=0.03)


def test_disagreeing_regions_enlarge_the_error():
    fractions = (0.8, 0.3, 0.55)
    consistent = measure(make_data(fractions), make_simulation(fractions)).table
    assert (consistent["degrees_of_freedom"] == 1).all()
    assert (consistent["error_region_inconsistency"] == 0).all()

    result = measure(make_data((0.8, 0.3, 0.75)), make_simulation(fractions))
    table = result.table
    statistics = np.hypot(table["error_statistics_data"], table["error_statistics_simulation"])
    assert (table["p_value"] < 1e-6).all()
    np.testing.assert_allclose(table["error"], statistics * np.sqrt(table["chi2"]), rtol=1e-3)
    assert any("regions disagree" in message for message in result.warnings)


def test_topics_recover_fractions_that_the_simulation_has_wrong():
    means = (1.6, -1.6)
    data = make_data((0.74, 0.36), means=means, jet_count=40_000)
    simulation = make_simulation(means=means, jet_count=40_000)
    result = measure(
        data, simulation, pt_bins=[200, 500], quark_efficiencies=[0.9], check_topics=True
    )
    np.testing.assert_allclose(result.regions["topics_data"], [0.74, 0.36], atol=0.02)
    quark_row = result.table.iloc[0]
    assert quark_row["scale_factor"] < 0.92
    assert quark_row["scale_factor_topics"] == pytest.approx(1, abs=0.025)
