"""Bins that cannot be measured, and bad input."""

import numpy as np
import pytest

import weakjets as wj
from tests.scale_factors import toys
from tests.scale_factors.toys import make_data, make_simulation, measure

pytestmark = toys.IGNORE_WARNINGS
SIMULATION = make_simulation()


def replace_column(name, value):
    return [region | {name: np.full(len(region["pt"]), value)} for region in SIMULATION]


def remove_column(name):
    return [{key: region[key] for key in region if key != name} for region in SIMULATION]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"simulation": make_simulation((0.5, 0.5))}, "quark fractions .* differ by less than 5σ"),
        ({"data": make_data(jet_count=15)}, "two regions need 20 effective jets"),
        ({"quark_efficiencies": [0.002]}, "simulated gluon jets pass the cut"),
        ({"data": make_data((0.3, 0.8))}, "same order"),
        ({"simulation": make_simulation((0.6, 0.45))}, "gluon efficiency in data is -0"),
        ({"variations": {"small": make_simulation(jet_count=15)}}, "variation small has"),
        ({"variations": {"zero": {"weights": "0 * pt"}}}, "variation zero leaves"),
    ],
)
def test_unmeasured_bins_are_nan_and_state_the_reason(arguments, reason):
    with pytest.warns(wj.WeakjetsWarning, match=reason):
        table = measure(**arguments).table
    assert table["reason"].str.contains(reason).all()
    assert table[["scale_factor", "efficiency_data", "error"]].isna().all(axis=None)


def test_an_empty_bin_leaves_the_others_unchanged():
    table = measure(pt_bins=[200, 300, 500, 900]).table
    np.testing.assert_allclose(table["scale_factor"][:4], measure().table["scale_factor"])
    assert list(table["reason"] != "") == [False, False, False, False, True, True]
    assert table["efficiency_simulation"][4:].isna().all()


def test_a_region_without_jets_in_a_bin_is_left_out_of_its_fit():
    data, simulation = make_data((0.8, 0.3, 0.5)), make_simulation((0.8, 0.3, 0.5))
    data[2] = toys.select_jets(data[2], data[2]["pt"] < 300)
    table = measure(data, simulation).table
    assert list(table["degrees_of_freedom"]) == [1, 1, 0, 0]
    assert table["scale_factor"].notna().all()


def test_jets_without_a_score_are_counted_and_left_out():
    data = make_data()
    expected = measure([toys.select_jets(data[0], slice(100, None)), data[1]]).table
    data[0]["score"][:100] = np.nan
    with pytest.warns(wj.WeakjetsWarning, match=r"100 of 20000 jets in data\[0\] have no finite"):
        result = measure(data)
    np.testing.assert_allclose(result.table["scale_factor"], expected["scale_factor"])


def test_missing_fraction_error_is_reported():
    with pytest.warns(wj.WeakjetsWarning, match="none on the simulated quark fractions"):
        measure()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": make_data((0.8,))}, "data has 1 region"),
        ({"data": make_data((0.8, 0.5, 0.3))}, "simulation has 2 region.*data has 3"),
        ({"variations": {"herwig": SIMULATION[:1]}}, "variations.herwig has 1 region"),
        ({"variations": {"a": {"fraction_shifts": [0.1]}}}, "fraction_shifts has 1 region"),
        ({"variations": {"a": {"track_loss": 0.02}}}, "needs a tagger that reads constituents"),
        ({"variations": {"a": {"energy_scale_error": 1.02}}}, "energy_scale_error = 1.02"),
        ({"variations": {"a": {"weights": "w", "track_loss": 0.1}}}, "exactly one of"),
        ({"variations": {"a": {"weights": "w[0..99999999999]"}}}, "1 to 1200 indices"),
        ({"variations": {"a": {"columns": {"scor": "pt"}}}}, "no column 'scor'"),
        ({"variations": {"unmatched": {"weights": "pt"}}}, "two error sources"),
        ({"variations": [SIMULATION]}, "dict by name"),
        ({"tagger": "scores"}, r"simulation\[0\]: .*'scores'"),
        ({"tagger": "missing/"}, "missing/ is not a tagger"),
        ({"tagger": np.zeros(3)}, "not ndarray"),
        ({"pt_bins": [300, 200]}, "increasing bin edges"),
        ({"pt_bins": [1000, 2000]}, r"20000 are outside pt_bins = \[1000"),
        ({"pt_bins": range(1000)}, "999 bins; the limit is 200"),
        ({"quark_efficiencies": [50]}, r"quark_efficiencies\[0\] = 50"),
        ({"quark_efficiencies": [0.5, 0.5]}, "different working points"),
        ({"cut": "eta > 0"}, r"cut = 'eta > 0' applies to files, but data\[0\] is in memory"),
        ({"simulation": remove_column("label")}, "need a `label`"),
        ({"simulation": replace_column("label", 21)}, "label = 21"),
        ({"simulation": replace_column("label", 1)}, "0 gluon jets"),
        ({"simulation": replace_column("score", 0.5)}, "the same score"),
        ({"simulation": replace_column("weight", np.nan)}, "must be finite"),
        (
            {"data": dict(zip("ab", SIMULATION, strict=True)), "simulation": {"a": 1, "c": 2}},
            r"simulation has \['a', 'c'\]",
        ),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(wj.WeakjetsError, match=message):
        measure(**arguments)
