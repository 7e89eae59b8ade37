import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weakjets as wj
from benchmarks.synthetic import make_synthetic_jets
from weakjets.jets import species
from weakjets.jets.images import compute_sparse_images
from weakjets.jets.kinematics import wrap_angle

P = 0.8 / 33


def jet(particles, rapidity=0.0, phi=0.0):
    names = ("pt", "rapidity", "phi", "pdg_id")
    constituents = [dict(zip(names, p, strict=False)) for p in particles]
    return ak.Array([{"rapidity": rapidity, "phi": phi, "constituents": constituents}])


def lit(image):
    return {
        tuple(place): pytest.approx(image[tuple(place)]) for place in np.argwhere(image).tolist()
    }


def test_image_by_hand():
    # The centroid is at y = 1 pixel and φ = 40.3 pixels; the last particle falls outside.
    jets = jet(
        [(60.0, 0, 40 * P), (30.0, 0, 41 * P), (9.0, 7.7 * P, 40 * P), (1.0, 30.7 * P, 40 * P)],
        phi=40 * P,
    )
    assert lit(wj.jet_images(jets)[0]) == {(16, 15): 60 / 99, (17, 15): 30 / 99, (16, 23): 9 / 99}


def test_image_across_pi():
    # π is 129.59 pixels: the particles lie at 127.53 and 131.65, and their centroid at 128.56.
    jets = jet([(75.0, 0, np.pi - 0.05), (25.0, 0, -np.pi + 0.05)], phi=np.pi - 0.025)
    assert lit(wj.jet_images(jets)[0]) == {(15, 16): 0.75, (19, 16): 0.25}


def test_grid_is_fixed_in_phi_from_zero_to_two_pi():
    # At 2π = 259.18 pixels, these lie at 249.18 and 249.58. Around φ = 0 they would share a pixel.
    jets = jet([(75.0, 0, -10 * P), (25.0, 0, -9.6 * P)], phi=-9.9 * P)
    assert lit(wj.jet_images(jets)[0]) == {(16, 16): 0.75, (17, 16): 0.25}


@given(st.integers(0, 1000))
def test_images_sum_to_one_and_equal_their_sparse_form(seed):
    jets = make_synthetic_jets(6, seed=seed)[[5, 0, 3]]
    images = wj.jet_images(jets)
    np.testing.assert_allclose(images.sum(axis=(1, 2)), 1, rtol=1e-5)
    for image, pixels in zip(images, compute_sparse_images(jets), strict=True):
        assert np.flatnonzero(image).tolist() == pixels.pixel.to_list()
        np.testing.assert_allclose(image[image > 0], pixels.value, rtol=1e-5)


@pytest.mark.parametrize("axis", [0.0, np.pi, -3.1])
def test_observables_by_hand(axis):
    particles = [
        (60.0, 1.0, axis, 211),
        (30.0, 1.0, wrap_angle(axis - 0.25), 22),
        (10.0, 1.04, axis, 130),
    ]
    jets = jet(particles, 1.0, axis)
    values = {name: column[0] for name, column in wj.observables(jets).items()}
    pairs = (
        1800 * (1 - np.cos(0.25)) + 600 * (np.cosh(0.04) - 1) + 300 * (np.cosh(0.04) - np.cos(0.25))
    )
    assert values == pytest.approx(
        {
            "n": 3,
            "width": 0.3 * 0.25 + 0.1 * 0.04,
            "lha": 0.3 * 0.5 + 0.1 * 0.2,
            "thrust": 0.3 * 0.0625 + 0.1 * 0.0016,
            "ptd": np.sqrt(0.46),
            "mass": np.sqrt(2 * pairs),
            "f0": 70 / np.hypot(70 + 30 * np.cos(0.25), 30 * np.sin(0.25)),
        }
    )
    assert wj.observables(jets, min_pt=20)["width"][0] == pytest.approx(0.25 / 3)
    assert wj.observables(jets, hadrons_only=True)["width"][0] == pytest.approx(0.04 / 7)


def test_an_empty_jet_gives_zeros_and_no_jets_give_nothing():
    jets = make_synthetic_jets(3)
    jets["constituents"] = jets.constituents[
        ak.broadcast_arrays([True, False, True], jets.constituents.pt)[0]
    ]
    assert wj.jet_images(jets).sum(axis=(1, 2)) == pytest.approx([1, 0, 1])
    assert all(column[1] == 0 and column[2] > 0 for column in wj.observables(jets).values())
    assert wj.jet_images(jets[:0]).shape == (0, 33, 33)
    assert len(wj.observables(jets[:0])["f0"]) == 0


def test_particle_classes():
    ids = np.array([211, -321, 2212, 130, 2112, 22, -11, 13, 1, 2, 0])
    # CMS gives the ids 1 and 2 to neutral deposits in its forward calorimeter.
    charges = np.where(np.isin(ids, (1, 2)), 0, species.compute_charges(ids))
    assert charges.tolist() == [1, -1, 1, 0, 0, 0, 1, -1, 0, 0, 0]
    assert species.compute_classes(ids, charges).tolist() == [0, 0, 0, 1, 1, 2, 3, 4, 1, 2, 1]
    assert species.count_unknown(ids) == 1
