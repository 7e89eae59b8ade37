"""Every event used through folds; simulation or another tagger as the start."""

import awkward as ak
import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weakjets as wj
from tests.helpers import TOY_AUC, make_toy_jets
from weakjets.mixtures.splitting import assign_folds

pytestmark = pytest.mark.xdist_group("learning")
FRACTIONS, NOISE = [0.8, 0.2], [f"noise{n}" for n in range(20)]
TEST = make_toy_jets(20_000, 0.5, 99)


def make_pair(size, seed=0, fractions=FRACTIONS):
    return [make_toy_jets(size, f, 2 * seed + index) for index, f in enumerate(fractions)]


@pytest.fixture(scope="module")
def folded():
    return wj.fit(make_pair(4000), FRACTIONS, features="x", fold_count=3, method="cwola", epochs=2)


@given(st.integers(0, 2**40), st.sampled_from([1, 2, 6, 30, 1000, 2**20]), st.integers(2, 10))
def test_periodic_event_numbers_fill_all_folds(first, period, fold_count):
    counts = np.bincount(assign_folds(first + period * np.arange(3000), fold_count))
    assert counts == pytest.approx([3000 / fold_count] * fold_count, rel=0.2)


def test_folds_measure_on_all_events_with_a_third_of_the_error(folded):
    held_out = wj.fit(make_pair(4000), FRACTIONS, features="x", epochs=2)
    curve = folded.performance["roc"]
    assert folded.performance["jets"] == pytest.approx([4000, 4000], abs=30)
    assert held_out.performance["roc"]["auc_error"] / curve["auc_error"] == pytest.approx(
        3.2, abs=0.5
    )
    assert curve["auc"] == pytest.approx(TOY_AUC, abs=3 * curve["auc_error"])
    assert folded.evaluate(make_pair(4000), FRACTIONS)["jets"] == pytest.approx([4000] * 2, abs=30)


def test_folds_subsample_only_a_mixture_beyond_the_assessment_limit(monkeypatch):
    monkeypatch.setattr("weakjets.tagger.folds.MAX_ASSESSED_JET_COUNT", 4000)
    samples = [make_toy_jets(1500, 0.8, 0), make_toy_jets(6000, 0.2, 1)]
    performance = wj.fit(samples, FRACTIONS, features="x", fold_count=2, epochs=2).performance
    assert performance.jets == pytest.approx([1500, 2000], rel=0.05)
    assert [steps[-1].name == "random subsample" for steps in performance.cut_flows] == [0, 1]
    assert performance.roc.auc == pytest.approx(TOY_AUC, abs=3 * performance.roc.auc_error)


def test_the_folds_scores_share_one_scale(folded):
    scores, folds = folded.score(TEST), assign_folds(np.asarray(TEST.event), 3)
    threshold = folded.working_point(0.5).threshold
    passing = [np.mean(scores[(folds == n) & (TEST.label == 1)] >= threshold) for n in range(3)]
    assert np.ptp(passing) < 0.04


@pytest.mark.parametrize("has_numbers", [True, False])
def test_pure_noise_has_no_separation_on_the_training_jets(has_numbers):
    rng = np.random.default_rng(0)
    samples = [ak.Array(dict(zip(NOISE, rng.normal(size=(20, 600)), strict=True))) for _ in "ab"]
    if has_numbers:
        samples = [
            ak.with_field(s, 600 * n + np.arange(600), "event") for n, s in enumerate(samples)
        ]
    # Early stopping on these would keep the first epoch, before any memorisation.
    settings = {"model": "dery", "method": "cwola", "learning_rate": 1.0, "activation": "relu"}
    with pytest.warns(wj.WeakjetsWarning, match="no significant separation"):
        tagger = wj.fit(samples, FRACTIONS, features=NOISE, fold_count=3, **settings)
    labels = np.repeat([1, 0], 600)
    jets = ak.concatenate(samples)
    assert wj.roc(tagger.networks[0].compute_logits(jets), labels).auc > 0.6
    order = rng.permutation(1200)
    for columns in (jets.fields, NOISE):
        scores = tagger.score(jets[columns][order])
        assert wj.roc(scores, labels[order]).auc == pytest.approx(0.5, abs=0.06)
        np.testing.assert_allclose(scores, tagger.score(jets)[order], atol=1e-5)


def test_folds_need_recognisable_jets():
    coarse = [{"x": np.round(jets.x)} for jets in make_pair(500)]
    with pytest.raises(wj.WeakjetsError, match="fold_count needs to recognise"):
        wj.fit(coarse, FRACTIONS, features="x", fold_count=2)


def test_folds_survive_saving_and_export(folded, tmp_path):
    jets = ak.with_field(TEST[:300], np.arange(300, dtype="u8") + 2**63, "event")
    folded.save(tmp_path / "tagger", report=False)
    np.testing.assert_array_equal(wj.load(tmp_path / "tagger").score(jets), folded.score(jets))
    folded.export(tmp_path / "tagger.onnx")
    inputs = {"features": np.asarray(jets.x, "f4")[:, None], "event": np.asarray(jets.event)}
    [scores] = onnxruntime.InferenceSession(tmp_path / "tagger.onnx").run(["score"], inputs)
    np.testing.assert_allclose(scores, folded.score(jets), atol=1e-4)


def test_a_tagger_inherits_its_parents_inputs_and_training_events(tmp_path):
    earlier, later = make_pair(3000), make_pair(300, 1)
    parent = wj.fit(earlier, FRACTIONS, features="x", epochs=3)
    parent.save(tmp_path / "parent", report=False)
    wj.fit(later, FRACTIONS, initial_tagger=tmp_path / "parent", holdout=0).save(
        tmp_path / "child", report=False
    )
    child = wj.load(tmp_path / "child")
    assert child.config.features == ("x",) and child.info.initial_tagger == parent.hash
    assert np.abs(child.score(TEST) - parent.score(TEST)).mean() < 0.1
    assert child.evaluate(earlier, FRACTIONS)["jets"] == parent.performance["jets"]
    with pytest.raises(wj.WeakjetsError, match="initial tagger has"):
        wj.fit(later, FRACTIONS, initial_tagger=parent, features=["x", "pt"])


def test_the_performance_leaves_out_what_the_parent_saw():
    samples = make_pair(3000)
    parent = wj.fit(samples, FRACTIONS, features="x", epochs=1, holdout=0.5)
    child = wj.fit(samples, FRACTIONS, initial_tagger=parent, holdout=0.5, split_seed=1)
    assert child.performance["jets"] == pytest.approx([750, 750], rel=0.12)


def test_a_simulation_gives_the_start_and_the_fractions():
    data = [ak.without_field(jets, "label") for jets in make_pair(2000, fractions=[0.7, 0.3])]
    tagger = wj.fit(data, simulation=make_pair(4000, 1, [0.7, 0.3]), features="x", holdout=0.5)
    errors = np.ravel(tagger.info.simulated_fraction_errors)
    # The simulation is split like the data, so 40% of its jets are counted.
    assert errors == pytest.approx([np.sqrt(0.21 / 1600)] * 2, rel=0.1)
    assert np.ravel(tagger.info.fractions) == pytest.approx([0.7, 0.3], abs=3 * errors.max())
    assert tagger.info.uses_simulation_labels
    assert wj.roc(tagger.score(TEST), TEST.label).auc > TOY_AUC - 0.005
    assert tagger.performance["roc"]["auc"] == pytest.approx(
        TOY_AUC, abs=3 * tagger.performance["roc"]["auc_error"]
    )
    with pytest.raises(wj.WeakjetsError, match="label"):
        wj.fit(data, simulation=data, features="x")
