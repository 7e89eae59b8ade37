"""Mixtures from which a tagger would learn something other than flavour."""

import awkward as ak
import numpy as np
import pytest

import weakjets as wj
from tests.helpers import make_toy_jets

pytestmark = pytest.mark.xdist_group("learning")
FRACTIONS = [0.85, 0.15]


def make_toy_pair(size=4000):
    return [make_toy_jets(size, fraction, seed) for seed, fraction in enumerate(FRACTIONS)]


def pad_constituents(jets):
    padded = ak.pad_none(jets.constituents, 150, clip=True)
    fields = {name: ak.fill_none(padded[name], 0) for name in padded.fields}
    return ak.with_field(jets, ak.zip(fields), "constituents")


@pytest.mark.parametrize(
    "model", ["particles", "image_net", "dense", "paper_cnn", "dery", "histogram"]
)
def test_swapped_fractions_are_refused_for_every_model(mixtures, model):
    with pytest.raises(wj.TrainingFailed, match="fractions look swapped"):
        wj.fit(mixtures, FRACTIONS[::-1], model=model)


def test_swapped_samples_are_refused_with_padding_or_without_fractions(mixtures):
    with pytest.raises(wj.TrainingFailed, match="look swapped"):
        wj.fit([pad_constituents(jets) for jets in mixtures], FRACTIONS[::-1])
    with pytest.raises(wj.TrainingFailed, match=r"samples .* look swapped"):
        wj.fit(mixtures[::-1])


def test_a_track_count_reveals_swapped_fractions_without_constituents(mixtures):
    tables = [{"pt": jets.pt, "ntrk": ak.num(jets.constituents)} for jets in mixtures]
    with pytest.raises(wj.TrainingFailed, match="mean ntrk"):
        wj.fit(tables, FRACTIONS[::-1], features=["ntrk"])


def test_a_tagger_records_the_guards_that_ran(mixtures, labelled):
    guarded = wj.fit(mixtures, FRACTIONS, model="histogram")
    assert {"equalise", "check_order", "check_closure"} <= guarded.info.guards.keys()
    settings = {"equalise_pt": False, "check_order": False, "check_closure": False}
    unguarded = wj.fit(mixtures, FRACTIONS[::-1], model="histogram", **settings)
    assert list(unguarded.info.guards) == ["duplicates"]
    assert wj.roc(unguarded.score(labelled), labelled.label).auc < 0.3
    columns_only = [jets[["x"]] for jets in make_toy_pair()]
    assert wj.fit(columns_only, FRACTIONS, model="histogram", features="x").info.guards.keys() == {
        "duplicates",
        "check_closure",
    }


@pytest.mark.parametrize("name", ["AK4_pt", "jetPt", "Jet.PT", "pt_corr"])
def test_pt_under_another_name_is_refused_until_it_is_equalised(name):
    rng = np.random.default_rng(0)
    samples = [
        {name: 200 + rng.exponential(slope, 8000), "x": rng.normal(size=8000)} for slope in (80, 40)
    ]
    settings = {"model": "histogram", "features": ["x", name]}
    with pytest.raises(wj.WeakjetsError, match=f"'{name}' looks like one"):
        wj.fit(samples, FRACTIONS, **settings)
    with pytest.warns(wj.WeakjetsWarning, match="no significant separation"):
        wj.fit(samples, FRACTIONS, reweight_columns=[name], **settings)


def test_constituents_supply_a_missing_pt(mixtures):
    softer = mixtures[1].constituents
    softer = ak.Array({"constituents": ak.with_field(softer, softer.pt / 2, "pt")})
    with pytest.raises(wj.TrainingFailed, match="overlap by 0%"):
        wj.fit([mixtures[0][["constituents"]], softer], FRACTIONS)


def test_reweighting_removes_a_difference_in_pile_up():
    rng, samples = np.random.default_rng(0), []
    for seed, mean in enumerate((20, 26)):
        npv = rng.poisson(mean, 20_000)
        samples.append(make_toy_jets(20_000, 0.5, seed, npv=npv, y=rng.normal(npv, 3)))
    settings = {"model": "histogram", "features": "y", "check_closure": False}
    assert wj.fit(samples, FRACTIONS, **settings).performance["significance"] > 10
    with pytest.warns(wj.WeakjetsWarning, match="no significant separation"):
        tagger = wj.fit(samples, FRACTIONS, reweight_columns=["pt", "npv"], **settings)
    assert tagger.info.guards["equalise"].endswith("pt, npv")


@pytest.mark.parametrize(("weight", "message"), [(1e9, "effective size of 1.0"), (1e200, "limit")])
@pytest.mark.parametrize("row", range(0, 40, 8))
def test_one_dominant_weight_is_refused(weight, message, row):
    first, second = make_toy_pair()
    first["weight"] = np.where(np.arange(len(first)) == row, weight, 1.0)
    with pytest.raises(wj.WeakjetsError, match=message):
        wj.fit([first, second], FRACTIONS, features="x")


def test_every_excluded_jet_is_in_the_cut_flow():
    first, second = make_toy_pair()
    first["x"] = np.where(np.arange(len(first)) < 7, np.nan, first.x)
    first["pt"] = np.where(np.arange(len(first)) >= 3900, first.pt + 100, first.pt)
    first = ak.concatenate([first, first[100:130]])
    with pytest.warns(wj.WeakjetsWarning):
        tagger = wj.fit([first, second], FRACTIONS, model="histogram", features="x")
    counts = [step.jet_count for step in tagger.info.cut_flows[0]]
    # The steps: input, copies found in reading, unusable jets, and copies found in preparation.
    assert counts[:4] == [4030, 4000, 3993, 3993]
    used = [tagger.info.jets["training"], tagger.info.jets["validation"], tagger.performance.jets]
    assert counts[4] == sum(split[0] for split in used) <= 3893
    assert counts[5] == used[0][0]


@pytest.mark.parametrize("column", ["label", "event", "weight"])
def test_text_in_a_reserved_column_is_named(column):
    first, second = make_toy_pair(100)
    first[column] = ["text"] * 100
    with pytest.raises(wj.WeakjetsError, match=column):
        wj.fit([first, second], FRACTIONS, features="x")
