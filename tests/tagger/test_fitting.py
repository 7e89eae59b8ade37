from contextlib import contextmanager
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

import weakjets as wj
from benchmarks.synthetic import make_synthetic_jets
from tests.helpers import TOY_AUC, make_toy_jets
from weakjets.config.fit import TaggerConfig
from weakjets.io.provenance import Provenance
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.splitting import EventSplitter
from weakjets.samples.building import build_sample
from weakjets.tagger.fitting import FitTask, fit_tagger

pytestmark = pytest.mark.xdist_group("learning")
TEST = make_toy_jets(20_000, 0.5, 99)


def fit_toy(samples, fractions=(0.8, 0.2), **options):
    return wj.fit(
        samples, fractions, features=options.pop("features", ["x"]), **{"epochs": 5} | options
    )


def measure_auc(tagger):
    return wj.roc(tagger.score(TEST), TEST.label).auc


@pytest.fixture(scope="module")
def pair():
    return [make_toy_jets(20_000, 0.8, 1), make_toy_jets(20_000, 0.2, 2)]


@pytest.mark.parametrize("method", ["likelihood", "cwola", "llp"])
def test_scrambled_labels_change_nothing(pair, method):
    scrambled = [
        ak.with_field(m, np.random.default_rng(0).permutation(m.label), "label") for m in pair
    ]
    first, second = (
        fit_toy(samples, method=method, epochs=2).score(TEST) for samples in (pair, scrambled)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("sizes", "fractions"),
    [
        ((20_000, 20_000), (0.8, 0.2)),
        ((40_000, 4000), (0.37, 0.88)),
        ((8000,) * 5, (0.1, 0.3, 0.5, 0.7, 0.9)),
    ],
)
def test_the_score_is_the_log_likelihood_ratio(sizes, fractions):
    tagger = fit_toy(
        [
            make_toy_jets(n, f, seed)
            for seed, (n, f) in enumerate(zip(sizes, fractions, strict=True))
        ],
        fractions,
    )
    x = np.linspace(-1, 1, 5)
    np.testing.assert_allclose(tagger.score({"x": x}), 1.5 * x, atol=0.25)
    rare = make_toy_jets(20_000, 0.2, 7)
    assert tagger.probability(rare, prior=0.2).mean() == pytest.approx(0.2, abs=0.02)
    curve, point = tagger.performance["roc"], tagger.working_point(0.5)
    assert curve["auc"] == pytest.approx(TOY_AUC, abs=3 * curve["auc_error"])
    passing = np.mean(tagger.score(TEST[TEST.label == 1]) >= point.threshold)
    assert passing == pytest.approx(0.5, abs=3 * point.quark_efficiency_error)
    assert ("two_component_fit" in tagger.performance) == (len(sizes) > 2)


@pytest.mark.parametrize("middle", [(0.51, 0.49), (0.49, 0.51)])
def test_cwola_pools_a_middle_mixture_alike_in_training_and_validation(middle):
    training, validation = (
        [(make_toy_jets(3000, f, 10 * part + k), f) for k, f in enumerate((0.8, own, 0.2))]
        for part, own in enumerate(middle)
    )
    history = wj.fit(
        *zip(*training, strict=True), features="x", method="cwola", validation=validation
    ).info["history"]
    assert history["validation_loss"][-1] == pytest.approx(history["loss"][-1], abs=0.03)


def test_unknown_fractions_give_an_operational_curve(pair):
    tagger = fit_toy(pair, None)
    assert measure_auc(tagger) > TOY_AUC - 0.01
    assert tagger.performance["operational"]
    with pytest.raises(wj.WeakjetsError, match="known fractions"):
        tagger.probability(TEST)


def make_falling_spectrum(size, fraction, seed, slope):
    return make_toy_jets(
        size, fraction, seed, pt=200 + np.random.default_rng([seed, 1]).exponential(slope, size)
    )


def test_different_spectra_do_not_make_a_pt_tagger():
    samples = [make_falling_spectrum(20_000, 0.5, 1, 80), make_falling_spectrum(20_000, 0.5, 2, 40)]
    unguarded = fit_toy(samples, features=["x", "pt"], equalise_pt=False)
    assert unguarded.performance["significance"] > 10
    with pytest.warns(wj.WeakjetsWarning, match="no significant separation"):
        tagger = fit_toy(samples, features=["x", "pt"])
    assert "roc" not in tagger.performance
    assert np.std(tagger.score(samples[0])) < 0.15
    with pytest.raises(wj.WeakjetsError, match="no significant separation"):
        tagger.working_point(0.5)


def test_spectra_that_do_not_overlap_are_refused(pair):
    with pytest.raises(wj.TrainingFailed, match="overlap by 0%"):
        fit_toy([pair[0], ak.with_field(pair[1], pair[1].pt * 1000, "pt")])


def test_fractions_per_pt_bin():
    table = [[0.9, 0.3], [0.2, 0.8]]

    def make_mixture(number):
        low, high = (make_toy_jets(10_000, table[number][b], 2 * number + b) for b in (0, 1))
        return ak.concatenate([low, ak.with_field(high, high.pt + 25, "pt")])

    samples = [make_mixture(0), make_mixture(1)]
    tagger = fit_toy(samples, table, pt_bins=[250, 275, 300])
    assert measure_auc(tagger) > TOY_AUC - 0.01
    for pt in (260, 290):
        point = tagger.working_point(0.5, pt)
        assert point.gluon_efficiency == pytest.approx(0.067, abs=3 * point.gluon_efficiency_error)
    with pytest.raises(wj.WeakjetsError, match="outside pt_bins"):
        fit_toy(samples, table, pt_bins=[250, 275, 290])


@pytest.mark.parametrize("fractions", [(0.2, 0.4), (0.4, 0.2)])
def test_llp_gives_the_quark_score_whatever_the_order_of_the_jets(fractions):
    def make_alternating(fraction, seed):
        # The even rows hold all quarks of the poorer mixture, and none of the richer one.
        jets = make_toy_jets(24_000, fraction, seed)
        ranked = np.argsort(np.asarray(jets.label) * (1 if fraction > 0.3 else -1))
        return jets[ranked.reshape(2, -1).T.ravel()]

    samples = [make_alternating(f, seed) for seed, f in enumerate(fractions)]
    validation = [(make_toy_jets(100, f, 5 + seed), f) for seed, f in enumerate(fractions)]
    tagger = fit_toy(samples, fractions, model="dery", validation=validation, holdout=0)
    assert measure_auc(tagger) > TOY_AUC - 0.01


def test_llp_gives_the_quark_score_when_the_richer_mixture_depends_on_pt():
    table = [[0.9, 0.3], [0.2, 0.8]]

    def make_mixture(number):
        low, high = (
            make_toy_jets(n, table[number][b], 2 * number + b) for b, n in enumerate((500, 10_000))
        )
        return ak.concatenate([low, ak.with_field(high, high.pt + 25, "pt")])

    tagger = fit_toy(
        [make_mixture(0), make_mixture(1)], table, pt_bins=[250, 275, 300], method="llp"
    )
    assert measure_auc(tagger) > TOY_AUC - 0.02


def test_prescales_over_three_decades_are_undone():
    def make_prescaled(fraction, seed):
        jets = make_toy_jets(1_000_000, fraction, seed)
        # Only the first mixture loses its high tail, so ignoring weights would invert the tagger.
        prescale = (
            10 ** np.clip(1.2 * np.asarray(jets.x) + 0.5, 0, 3)
            if seed == 1
            else np.full(len(jets), 30.0)
        )
        keep = np.random.default_rng(seed).permutation(len(jets)) < len(jets) / prescale
        return ak.with_field(jets, prescale, "weight")[keep][:60_000]

    tagger = fit_toy([make_prescaled(0.8, 1), make_prescaled(0.2, 2)])
    assert measure_auc(tagger) > TOY_AUC - 0.01
    assert tagger.info["effective_jets"][0] < 0.1 * tagger.info["jets"]["training"][0]


@pytest.mark.parametrize("method", ["likelihood", "cwola", "llp"])
def test_negative_weights(pair, method):
    signs = np.where(np.random.default_rng(0).random(20_000) < 0.3, -1.0, 1.0)
    tagger = fit_toy([ak.with_field(m, signs, "weight") for m in pair], method=method)
    assert measure_auc(tagger) > TOY_AUC - 0.02
    assert min(tagger.info["history"]["loss"]) > -1
    assert tagger.info["effective_jets"][0] == pytest.approx(
        0.16 * tagger.info["jets"]["training"][0], rel=0.1
    )


def test_jets_of_one_event_stay_together(pair):
    grouped = [ak.with_field(m, np.arange(20_000) // 4, "event") for m in pair]
    tagger = fit_toy(grouped, equalise_pt=False, epochs=1)
    for part in (*tagger.info["jets"].values(), tagger.performance["jets"]):
        assert part[0] == part[1] and part[0] % 4 == 0


def test_unusable_jets_are_counted(pair):
    def add_nans(count):
        return ak.with_field(pair[0], np.where(np.arange(20_000) < count, np.nan, pair[0].x), "x")

    with pytest.warns(wj.WeakjetsWarning, match="7 of the 20000 jets in samples.0."):
        tagger = fit_toy([add_nans(7), pair[1]], epochs=1)
    with pytest.warns(wj.WeakjetsWarning, match="7 of 20000 jets.*NaN"):
        assert np.flatnonzero(np.isnan(tagger.score(add_nans(7)))).tolist() == list(range(7))
    with pytest.raises(wj.WeakjetsError, match="5000 of the 20000"):
        fit_toy([add_nans(5000), pair[1]])
    with pytest.warns(wj.WeakjetsWarning, match="Is the file in MeV"):
        tagger.score(ak.with_field(TEST, TEST.pt * 1000, "pt"))


def test_tracks_only_and_no_types(mixtures, labelled):
    tracks = wj.fit(mixtures, [0.85, 0.15], tracks_only=True, epochs=2, holdout=0)
    charged = ak.with_field(
        labelled, labelled.constituents[labelled.constituents.charge != 0], "constituents"
    )
    filled = ak.num(charged.constituents) > 0
    np.testing.assert_allclose(
        tracks.score(charged[filled]), tracks.score(labelled[filled]), atol=1e-5
    )

    def remove_types(jets):
        return ak.with_field(jets, jets.constituents[["pt", "rapidity", "phi"]], "constituents")

    plain = wj.fit([remove_types(m) for m in mixtures], [0.85, 0.15], epochs=2, holdout=0)
    assert wj.roc(plain.score(labelled), labelled.label).auc > 0.75
    with pytest.raises(wj.WeakjetsError, match="constituents' charge"):
        tracks.score(remove_types(labelled))


def test_a_divergence_is_an_error(pair):
    with pytest.raises(wj.TrainingFailed, match="diverged"):
        fit_toy(pair, learning_rate=1e30)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["y"]}, "no column 'y'.*x"),
        ({"features": ["label"]}, "generator truth"),
        ({"features": []}, "needs constituents"),
        ({"method": "llp", "fractions": None}, "needs the fractions"),
        ({"method": "supervised"}, "pure samples"),
        ({"pt_min": 260}, r"pt_min would apply when files are read, but samples\[0\]"),
        ({"epoch": 3}, "nearest: epochs"),
        ({"model": "resnet"}, "resnet"),
        ({"fractions": [0.8, 0.2, 0.1]}, "2 mixtures, but 3 fractions"),
    ],
)
def test_bad_requests_are_named(pair, options, message):
    with pytest.raises(wj.WeakjetsError, match=message):
        fit_toy(pair, **options)


def test_an_interrupted_training_resumes_to_the_same_result(tmp_path, monkeypatch):
    samples = [
        build_sample(make_synthetic_jets(300, f, seed), str(f)) for seed, f in enumerate((0.9, 0.1))
    ]
    mixtures = MixtureSet(tuple(samples), QuarkFractions.parse([0.9, 0.1], 2))
    splits = EventSplitter(0, 0.1, 0).split_mixtures(mixtures)
    config = TaggerConfig(model="paper_cnn", epochs=4, batch_size=100)
    checkpoint = tmp_path / "checkpoint.npz"
    task = FitTask(splits, config, 0, Provenance.record({}), checkpoint=checkpoint)
    uninterrupted = fit_tagger(replace(task, checkpoint=None))

    @contextmanager
    def interrupt_after_two_epochs(description, total, completed=0):
        def report(epoch):
            if epoch == 2:
                raise KeyboardInterrupt

        yield report

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("weakjets.training.loop.track_progress", interrupt_after_two_epochs)
        fit_tagger(task)
    stored = checkpoint.read_bytes()
    resumed = fit_tagger(task)
    checkpoint.write_bytes(stored)
    resumed_again = fit_tagger(task)
    seconds, seconds_again = (t.info.history["seconds"] for t in (resumed, resumed_again))
    assert seconds[:2] == seconds_again[:2] and seconds[2:] != seconds_again[2:]
    assert resumed.info.provenance.seconds > sum(seconds)
    assert resumed.hash == uninterrupted.hash


def test_repeats_share_the_test_set_unless_the_split_seed_differs(pair):
    first, repeat, resplit = (
        fit_toy(pair, epochs=1, **settings) for settings in ({}, {"seed": 1}, {"split_seed": 1})
    )
    assert first.hash != repeat.hash
    assert first.performance["jets"] == repeat.performance["jets"] != resplit.performance["jets"]


def test_truth_validation_is_recorded(pair):
    tagger = fit_toy(pair, method="cwola", validation="truth", epochs=1)
    assert tagger.info.uses_simulation_labels and "validation_auc" in tagger.info.history
    assert not fit_toy(pair, epochs=1).info.uses_simulation_labels
