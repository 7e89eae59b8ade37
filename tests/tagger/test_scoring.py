"""No score for input that the tagger cannot know."""

import pickle

import awkward as ak
import numpy as np
import pandas as pd
import pytest

import weakjets as wj
from tests.helpers import REPOSITORY, make_toy_jets

pytestmark = pytest.mark.xdist_group("learning")
STORED = REPOSITORY / "tests/stored/format-1"


@pytest.fixture(scope="module")
def toy_tagger():
    samples = [make_toy_jets(4000, fraction, seed) for seed, fraction in enumerate((0.8, 0.2))]
    return wj.fit(samples, [0.8, 0.2], features="x", epochs=2)


def replace_constituents(jets, **fields):
    columns = {name: jets.constituents[name] for name in jets.constituents.fields}
    return ak.with_field(jets, ak.zip(columns | fields), "constituents")


def select_constituents(jets, mask):
    return ak.with_field(jets, jets.constituents[mask], "constituents")


@pytest.mark.parametrize("model", ["particles", "image_net", "dense"])
def test_ghosts_and_missing_particles_are_padding(labelled, model):
    tagger, jets = wj.load(STORED / model), labelled[:50]
    ghosts = replace_constituents(
        jets, pt=0 * jets.constituents.pt + 1e-18, phi=jets.constituents.phi + 0.3
    )
    with_ghosts = ak.concatenate([jets.constituents, ghosts.constituents], axis=1)
    for constituents in (with_ghosts, ak.pad_none(jets.constituents, 150)):
        padded = ak.with_field(jets, constituents, "constituents")
        np.testing.assert_allclose(tagger.score(padded), tagger.score(jets), atol=1e-4)


def test_relative_coordinates_are_named_where_the_jet_axis_matters(labelled):
    particles = labelled.constituents
    relative = replace_constituents(
        labelled,
        rapidity=particles.rapidity - labelled.rapidity,
        phi=(particles.phi - labelled.phi + np.pi) % (2 * np.pi) - np.pi,
    )
    with pytest.raises(wj.WeakjetsError, match="relative to the jet axis"):
        wj.load(STORED / "dense").score(relative)
    tagger = wj.load(STORED / "particles")
    np.testing.assert_allclose(tagger.score(relative), tagger.score(labelled), atol=2e-3)


@pytest.mark.parametrize("model", ["particles", "dense"])
@pytest.mark.parametrize("field", ["phi", "rapidity"])
def test_constituents_outside_their_jet_are_refused(labelled, model, field):
    wrong = replace_constituents(labelled, **{field: labelled.constituents.pt})
    with pytest.raises(wj.WeakjetsError, match="outside their jet"):
        wj.load(STORED / model).score(wrong)


def test_missing_and_unknown_particle_classes_are_named(mixtures, labelled):
    tracks = select_constituents(labelled, labelled.constituents.charge != 0)
    on_observables = wj.fit(mixtures, [0.85, 0.15], model="histogram")
    for tagger in (wj.load(STORED / "particles"), on_observables):
        with pytest.raises(wj.WeakjetsError, match=r"lack classes.*neutral_hadron.*photon"):
            tagger.score(tracks)
    charged = [select_constituents(jets, jets.constituents.charge != 0) for jets in mixtures]
    with pytest.warns(wj.WeakjetsWarning, match="left out"):
        on_tracks = wj.fit(
            [ak.concatenate([charged[0], select_constituents(tracks[:1], [[]])]), charged[1]],
            [0.85, 0.15],
            model="histogram",
        )
    with pytest.raises(wj.WeakjetsError, match=r"did not have: neutral_hadron, photon"):
        on_tracks.score(labelled)


def test_a_jet_without_tracks_is_counted_in_training_and_scoring(mixtures):
    jets = mixtures[0]
    is_kept = (jets.constituents.charge == 0) | (np.arange(len(jets)) >= 20)
    jets = select_constituents(jets, is_kept)
    has_tracks = ak.any(jets.constituents.charge != 0, axis=1).to_numpy()
    with pytest.warns(wj.WeakjetsWarning, match=f"{(~has_tracks).sum()} of the 1500.*no charged"):
        tagger = wj.fit([jets, mixtures[1]], [0.85, 0.15], tracks_only=True, epochs=1, holdout=0)
    with pytest.warns(wj.WeakjetsWarning, match="no charged constituent"):
        np.testing.assert_array_equal(np.isfinite(tagger.score(jets)), has_tracks)


def test_one_oversized_jet_gets_nan(labelled):
    tagger, jets = wj.load(STORED / "particles"), labelled[:3]
    indices = [np.arange(5), np.arange(3000) % 5, np.arange(5)]
    with pytest.warns(wj.WeakjetsWarning, match="1 of 3 jets have over 2048 constituents"):
        scores = tagger.score(select_constituents(jets, ak.Array(indices)))
    assert np.isnan(scores).tolist() == [False, True, False]


@pytest.mark.parametrize("placeholder", [-999, -99, 9999, -12345.6])
def test_a_placeholder_gets_nan(toy_tagger, placeholder):
    x = np.where(np.arange(1000) < 9, placeholder, np.linspace(-1, 1, 1000).round(1))
    with pytest.warns(wj.WeakjetsWarning, match="9 of 1000 jets have a x that is a placeholder"):
        np.testing.assert_array_equal(np.isnan(toy_tagger.score({"x": x})), x == placeholder)


def test_masked_values_get_nan(toy_tagger):
    x = np.ma.array([0.5, 0.5, -0.5], mask=[False, True, False])
    for jets in ({"x": x}, pd.DataFrame({"x": pd.array([0.5, None, -0.5]), "name": list("abc")})):
        with pytest.warns(wj.WeakjetsWarning, match="1 of 3 jets"):
            assert np.isnan(toy_tagger.score(jets)).tolist() == [False, True, False]


def test_missing_jets_and_events_keep_their_position(toy_tagger):
    events = ak.unflatten(make_toy_jets(5, 0.5, 0), [2, 0, 3])
    expected = toy_tagger.score(events)
    np.testing.assert_array_equal(
        toy_tagger.score(ak.firsts(events)), [expected[0, 0], np.nan, expected[2, 0]]
    )
    masked = toy_tagger.score(ak.mask(events, [False, True, True]))
    assert masked.to_list() == [None, [], expected[2].to_list()]


def test_the_prior_may_be_an_array(toy_tagger):
    jets, prior = make_toy_jets(4, 0.5, 0), np.array([0.1, 0.3, 0.5, 0.9])
    expected = [toy_tagger.probability(jets, value)[n] for n, value in enumerate(prior)]
    np.testing.assert_allclose(toy_tagger.probability(jets, prior), expected, rtol=1e-6)
    by_event = toy_tagger.probability(ak.unflatten(jets, [1, 3]), ak.unflatten(prior, [1, 3]))
    np.testing.assert_allclose(ak.flatten(by_event), expected, rtol=1e-6)
    for bad_prior, message in (([0.5, 1.0, 0.5, 0.5], "prior = 1.0"), ([0.5] * 3, "3 values")):
        with pytest.raises(wj.WeakjetsError, match=message):
            toy_tagger.probability(jets, bad_prior)


def test_a_tagger_pickles(toy_tagger):
    copy, jets = pickle.loads(pickle.dumps(toy_tagger)), make_toy_jets(10, 0.5, 0)
    np.testing.assert_allclose(copy.score(jets), toy_tagger.score(jets), atol=1e-6)
    assert copy.hash == toy_tagger.hash
    assert copy.working_point(0.5) == toy_tagger.working_point(0.5)
