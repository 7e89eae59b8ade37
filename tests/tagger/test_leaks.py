"""No measurement includes an event that the tagger was trained on, and none loses a new one."""

import awkward as ak
import numpy as np
import pytest

import weakjets as wj
from tests.helpers import make_toy_jets, save_parquet
from weakjets.samples.building import build_sample

pytestmark = pytest.mark.xdist_group("learning")
FRACTIONS, SIZE = [0.8, 0.2], 3000
SETTINGS = {"model": "histogram", "features": "x", "equalise_pt": False, "check_closure": False}


def make_pair(seed=0, coarse=False, **columns):
    samples = []
    for index, fraction in enumerate(FRACTIONS):
        jets = make_toy_jets(SIZE, fraction, 2 * seed + index, **columns)
        rng = np.random.default_rng([seed, index, 1])
        jets["eta"], jets["phi"] = rng.uniform(-2, 2, (2, SIZE))
        jets["event"] = np.arange(SIZE) + index * SIZE
        samples.append(ak.with_field(jets, np.round(jets.x), "x") if coarse else jets)
    return samples


def scale_pt(jets):
    return ak.with_field(jets, 1.01 * jets.pt, "pt")


def count_evaluated_jets(tagger, samples):
    return tagger.evaluate(samples, FRACTIONS)["jets"]


CHANGES = {
    "nothing": lambda jets: jets,
    "energy scale": scale_pt,
    "no phi": lambda jets: ak.without_field(jets, "phi"),
    "energy scale and no phi": lambda jets: scale_pt(ak.without_field(jets, "phi")),
    "order": lambda jets: jets[::-1],
    "no event numbers": lambda jets: jets[[name for name in jets.fields if name != "event"]],
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("has_numbers", [True, False])
def test_training_jets_are_recognised_after_a_change(change, has_numbers):
    samples = [jets if has_numbers else ak.without_field(jets, "event") for jets in make_pair()]
    tagger = wj.fit(samples, FRACTIONS, **SETTINGS)
    changed = [CHANGES[change](jets) for jets in samples]
    assert count_evaluated_jets(tagger, changed) == tagger.performance["jets"]


def test_constituents_identify_jets_whose_energy_scale_changed(mixtures):
    samples = [jets[["constituents"]] for jets in mixtures]
    tagger = wj.fit(samples, [0.85, 0.15], model="histogram", equalise_pt=False)
    scaled = [ak.Array({"constituents": scale_pt(jets.constituents)}) for jets in samples]
    assert tagger.evaluate(scaled, [0.85, 0.15])["jets"] == tagger.performance["jets"]


def test_event_numbers_identify_jets_in_which_every_column_changed():
    samples = [jets[["event", "x"]] for jets in make_pair()]
    tagger = wj.fit(samples, FRACTIONS, **SETTINGS)
    shifted = [ak.with_field(jets, jets.x + 0.01, "x") for jets in samples]
    assert count_evaluated_jets(tagger, shifted) == tagger.performance["jets"]


def test_coarse_columns_need_event_numbers_or_files(tmp_path):
    numbered = [jets[["event", "x"]] for jets in make_pair(coarse=True)]
    tagger = wj.fit(numbered, FRACTIONS, **SETTINGS)
    assert count_evaluated_jets(tagger, numbered) == tagger.performance["jets"]
    anonymous = [jets[["x"]] for jets in numbered]
    with pytest.raises(wj.WeakjetsError, match=r"cannot tell.*`event` column"):
        tagger.evaluate(anonymous, FRACTIONS)
    with pytest.raises(wj.WeakjetsError, match="cannot tell"):
        wj.fit(anonymous, FRACTIONS, **SETTINGS).evaluate(anonymous, FRACTIONS)

    paths = [
        save_parquet(tmp_path / f"{index}.parquet", jets[["pt", "x"]])
        for index, jets in enumerate(make_pair(coarse=True))
    ]
    tagger = wj.fit(paths, FRACTIONS, **SETTINGS)
    rescaled = [scale_pt(wj.read_jets(path)) for path in paths]
    assert count_evaluated_jets(tagger, rescaled) == tagger.performance["jets"]


@pytest.mark.parametrize("coarse", [False, True])
def test_another_simulation_may_reuse_the_event_numbers(coarse):
    tagger = wj.fit(make_pair(0, coarse), FRACTIONS, **SETTINGS)
    assert count_evaluated_jets(tagger, make_pair(1, coarse)) == [SIZE, SIZE]


@pytest.mark.parametrize("run", [1, 300_000])
def test_another_luminosity_block_has_other_events(run):
    old, new = (make_pair(n, run=np.full(SIZE, run), lumi=np.full(SIZE, n)) for n in (0, 1))
    tagger = wj.fit(old, FRACTIONS, **SETTINGS)
    both = [ak.concatenate(pair) for pair in zip(old, new, strict=True)]
    assert count_evaluated_jets(tagger, both) == [SIZE + n for n in tagger.performance["jets"]]


def test_other_jets_of_a_training_event_are_left_out(tmp_path):
    paths = []
    for index, pair in enumerate(zip(make_pair(0), make_pair(1), strict=True)):
        jets = ak.concatenate([ak.with_field(jets, n, "position") for n, jets in enumerate(pair)])
        paths.append(save_parquet(tmp_path / f"{index}.parquet", jets))
    first, second = ([wj.read_jets(p, cut=f"position == {n}") for p in paths] for n in (0, 1))
    tagger = wj.fit(first, FRACTIONS, **SETTINGS)
    assert count_evaluated_jets(tagger, second) == tagger.performance["jets"]


@pytest.mark.parametrize("is_coarse", [False, True])
def test_duplicate_rows_give_noise_no_separation(is_coarse):
    rng, names = np.random.default_rng(0), [f"noise{n}" for n in range(20)]
    tables = [rng.normal(0, 3, (20, 400)) for _ in FRACTIONS]
    samples = [
        dict(zip(names, np.tile(table.round() if is_coarse else table, 4), strict=True))
        for table in tables
    ]
    with pytest.warns(wj.WeakjetsWarning) as warned:
        tagger = wj.fit(samples, FRACTIONS, features=names, epochs=40)
    assert "1200 jets of samples[0] are copies" in str(warned[0].message)
    assert "no significant separation" in tagger.performance["verdict"]


def test_equal_values_of_coarse_columns_are_no_duplicates():
    samples = [{"x": np.round(jets.x), "y": np.round(jets.x) ** 2} for jets in make_pair()]
    tagger = wj.fit(samples, FRACTIONS, **SETTINGS | {"features": ["x", "y"]})
    assert [flow[-2].jet_count for flow in tagger.info.cut_flows] == [SIZE, SIZE]


def test_the_same_jets_in_two_mixtures_are_refused(mixtures):
    first, second = make_pair()
    with pytest.raises(wj.WeakjetsError, match=r"same jets are in samples\[0\] and samples\[1\]"):
        wj.fit([first, ak.concatenate([second, first[:30]])], FRACTIONS, **SETTINGS)
    with pytest.raises(wj.WeakjetsError, match=r"same jets.*\(1 of them"):
        wj.fit([mixtures[0], ak.concatenate([mixtures[1], mixtures[0][:1]])])
    with pytest.raises(wj.WeakjetsError, match="same jets"):
        wj.fit([mixtures[0][["constituents"]]] * 2)
    with pytest.raises(wj.WeakjetsError, match="same jets"):
        wj.fit([{"x": np.round(first.x)}] * 2, FRACTIONS, **SETTINGS)
    validation = [(first[:500], 0.8), (second[:500], 0.2)]
    with pytest.raises(wj.WeakjetsError, match=r"validation\[0\]"):
        wj.fit([first, second], FRACTIONS, validation=validation, **SETTINGS)


def test_evaluating_the_training_files_repeats_the_performance():
    samples = make_pair()
    tagger = wj.fit(samples, FRACTIONS, model="histogram", features="x")
    again = tagger.evaluate(samples, FRACTIONS)
    assert again["jets"] == tagger.performance["jets"]
    assert again["roc"]["auc"] == tagger.performance["roc"]["auc"]


def test_one_labelled_sample_is_evaluated_without_its_training_jets():
    samples = make_pair()
    tagger = wj.fit(samples, FRACTIONS, **SETTINGS)
    pooled = ak.concatenate(samples)
    is_seen = tagger.find_training_jets(build_sample(pooled, "pooled"))
    assert (~is_seen).sum() == sum(tagger.performance["jets"])
    unseen = pooled[~is_seen]
    expected = wj.roc(tagger.score(unseen), unseen.label).auc
    assert tagger.evaluate(pooled)["roc"]["auc"] == pytest.approx(expected)
