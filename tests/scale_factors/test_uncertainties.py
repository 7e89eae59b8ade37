"""Each systematic error has the size of the bias that it stands for."""

import awkward as ak
import numpy as np
import pytest

from benchmarks.synthetic import make_synthetic_jets
from tests.scale_factors import toys
from tests.scale_factors.toys import make_data, make_simulation, measure
from weakjets.jets.constituents import Constituents
from weakjets.scale_factors.variations import remove_tracks, scale_momenta

pytestmark = toys.IGNORE_WARNINGS


def compute_shift(data, nominal, varied, **settings):
    """Return the change of the factors when the measurement is repeated with `varied`."""
    first, second = (measure(data, sample, **settings).table for sample in (nominal, varied))
    return (second["scale_factor"] - first["scale_factor"]).to_numpy()


FIXED_CUT = {"quark_efficiencies": [], "thresholds": [0.8]}


def test_other_fractions_give_a_fraction_error_and_no_non_closure():
    data, simulation = make_data(), make_simulation()
    alternative = [region | {"weight": 1 + 0.3 * region["label"]} for region in simulation]
    table = measure(data, simulation, variations={"other": alternative}, **FIXED_CUT).table
    expected = compute_shift(data, simulation, alternative, **FIXED_CUT)
    np.testing.assert_allclose(table["error_other_fractions"], np.abs(expected), rtol=1e-6)
    assert table["error_other_non_closure"].max() < 0.1 * table["error_other_fractions"].min()


def test_non_closure_is_the_bias_with_the_alternative_as_data():
    simulation = make_simulation()
    alternative = [simulation[0] | {"score": simulation[0]["score"] + 0.1}, simulation[1]]
    table = measure(
        alternative, simulation, variations={"other": alternative}, pt_bins=[200, 500]
    ).table
    jets = toys.join_regions(alternative)
    passes = jets["score"] >= table["threshold"][0]
    true_efficiencies = [passes[jets["label"] == label].mean() for label in (1, 0)]
    bias = (table["efficiency_data"] - true_efficiencies) / table["efficiency_simulation"]
    assert np.abs(bias).min() > 0.02
    np.testing.assert_allclose(table["error_other_non_closure"], np.abs(bias), rtol=1e-6)
    np.testing.assert_allclose(table["error_other_fractions"], 0, atol=1e-9)


def test_weight_columns_combine_by_the_stated_rule():
    data, simulation = make_data(), make_simulation()
    for region in simulation:
        for index, size in enumerate((0.1, -0.2, 0.05)):
            region[f"pdf{index}"] = 1 + size * region["label"]
    rules = ("envelope", "hessian", "replicas")
    variations = {rule: {"weights": "pdf0..2", "combine": rule} for rule in rules}
    table = measure(data, simulation, variations=variations, **FIXED_CUT).table
    members = [[r | {"weight": r[f"pdf{index}"]} for r in simulation] for index in range(3)]
    shifts = np.array([compute_shift(data, simulation, m, **FIXED_CUT) for m in members])
    np.testing.assert_allclose(table["error_envelope"], np.abs(shifts).max(axis=0), rtol=1e-6)
    np.testing.assert_allclose(table["error_hessian"], np.linalg.norm(shifts, axis=0), rtol=1e-6)
    np.testing.assert_allclose(table["error_replicas"], shifts.std(axis=0, ddof=1), rtol=1e-6)


def test_input_variations_equal_a_measurement_with_the_varied_inputs():
    data, simulation = make_data(), make_simulation()
    variations = {
        "tracks": {"columns": {"score": "score + 0.1"}},
        "jes": {"energy_scale_error": 0.05},
        "unused": {"columns": {"eta": "eta * 2"}},
    }
    result = measure(data, simulation, variations=variations, **FIXED_CUT)
    shifted = [region | {"score": region["score"] + 0.1} for region in simulation]
    expected = compute_shift(data, simulation, shifted, **FIXED_CUT)
    np.testing.assert_allclose(result.table["error_tracks"], np.abs(expected), rtol=1e-6)
    scaled = [[r | {"pt": r["pt"] * factor} for r in simulation] for factor in (1.05, 0.95)]
    shifts = [compute_shift(data, simulation, member, **FIXED_CUT) for member in scaled]
    np.testing.assert_allclose(result.table["error_jes"], np.abs(shifts).max(axis=0), rtol=1e-6)
    assert [m for m in result.warnings if "changes no factor" in m] == [
        "The variation unused changes no factor; check that it varies what is used."
    ]


def test_fraction_shift_covers_a_wrong_fraction():
    simulation = make_simulation(jet_count=50_000)
    data = make_data((0.75, 0.35), means=(0.8, -0.8), jet_count=50_000)
    variations = {"fractions": {"fraction_shifts": [-0.05, 0.05]}}
    table = measure(data, simulation, variations=variations, pt_bins=[200, 500]).table
    np.testing.assert_allclose(table["error_fractions"], abs(table["scale_factor"] - 1), rtol=0.2)


@pytest.mark.parametrize(("source", "pdg_id"), [("heavy_flavour", -4), ("unmatched", 0)])
def test_fixed_flavours_have_an_error_that_covers_their_effect(source, pdg_id):
    data, simulation = make_data(means=(1.3, -0.8)), make_simulation()
    expected = measure(data, simulation, **FIXED_CUT).table
    for region in simulation:
        quark_ids = np.where(region["event"] % 5 == 0, pdg_id, 2)
        region["Jet_partonFlavour"] = np.where(region.pop("label") == 1, quark_ids, 21)
    result = measure(data, simulation, flavour_column="Jet_partonFlavour", **FIXED_CUT)
    assert result.regions[f"fraction_{source}"][0] == pytest.approx(0.16, abs=0.01)
    assert (expected[f"error_{source}"] < 1e-12).all()
    bias = np.abs(result.table["scale_factor"] - expected["scale_factor"])
    assert bias[0] > 0.05
    assert (result.table[f"error_{source}"] >= bias - 1e-6).all()


def test_different_pt_spectra_within_a_bin_give_an_error():
    simulation = make_simulation()
    for region in simulation:
        region["score"] += (region["pt"] - 350) / 200
    data = [region | {"prescale": (region["pt"] / 200) ** -2} for region in simulation]
    table = measure(data, simulation, data_weight="prescale", pt_bins=[200, 500]).table
    assert (table["scale_factor"] < 0.9).all()
    np.testing.assert_allclose(table["error_pt_spectrum"], 1 - table["scale_factor"], rtol=0.15)


def test_track_loss_removes_only_charged_constituents():
    jets = ak.with_field(make_synthetic_jets(1000), np.arange(1000), "event_id")
    varied = remove_tracks(jets, 0.1)
    before, after = (Constituents(sample).charge() for sample in (jets, varied))
    assert (after == 0).sum() == (before == 0).sum()
    assert (after != 0).sum() / (before != 0).sum() == pytest.approx(0.9, abs=0.01)
    assert ak.array_equal(remove_tracks(jets[500:], 0.1), varied[500:])


def test_energy_scale_moves_jets_and_constituents_together():
    jets = make_synthetic_jets(100)
    varied = scale_momenta(jets, 1.02)
    np.testing.assert_allclose(varied["pt"], 1.02 * jets["pt"])
    np.testing.assert_allclose(ak.sum(varied["constituents", "pt"], axis=1), varied["pt"], 1e-5)
