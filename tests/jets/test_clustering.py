import awkward as ak
import fastjet
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

import weakjets as wj
from weakjets.config.selection import SelectionConfig
from weakjets.jets.labels import compute_truth_columns
from weakjets.jets.selection import apply_selection, compute_event_context


def make_random_events(counts, seed=0):
    rng, total = np.random.default_rng(seed), sum(counts)
    px, py, pz = rng.normal(0, 6, (3, total))
    energy = np.sqrt(px**2 + py**2 + pz**2 + 0.02)
    return ak.unflatten(
        ak.zip({"px": px, "py": py, "pz": pz, "E": energy, "tag": np.arange(total)}), counts
    )


def assert_matches_fastjet(events, radius=0.4):
    clustered = wj.cluster(events, radius, 5).to_list()
    assert len(clustered) == len(events)
    for event, jets in zip(events.to_list(), clustered, strict=True):
        particles = []
        for p in filter(None, event or []):
            particles.append(fastjet.PseudoJet(p["px"], p["py"], p["pz"], p["E"]))
            particles[-1].set_user_index(p["tag"])
        if not particles:
            assert jets == []
            continue
        sequence = fastjet.ClusterSequence(
            particles, fastjet.JetDefinition(fastjet.antikt_algorithm, radius)
        )
        expected = fastjet.sorted_by_pt(sequence.inclusive_jets(5))
        assert len(jets) == len(expected)
        for jet, reference in zip(jets, expected, strict=True):
            actual = [jet[name] for name in ("pt", "rapidity", "eta", "phi", "mass")]
            assert actual == pytest.approx(
                [
                    reference.pt(),
                    reference.rap(),
                    reference.eta(),
                    reference.phi_std(),
                    reference.m(),
                ],
                abs=1e-7,
            )
            assert {c["tag"] for c in jet["constituents"]} == {
                c.user_index() for c in reference.constituents()
            }


@given(st.lists(st.integers(0, 40), min_size=1, max_size=5), st.sampled_from([0.4, 1.0]))
def test_agrees_with_the_one_event_interface(counts, radius):
    assert_matches_fastjet(make_random_events(counts), radius)


@pytest.mark.parametrize(
    "view",
    [
        lambda e: e[2:],
        lambda e: e[::-1],
        lambda e: e[[4, 0, 0, 3]],
        lambda e: e[:, 3:],
        lambda e: e[e.pz > 0],
        lambda e: e[ak.argsort(e.E)],
        lambda e: e[:0],
        lambda e: e[:, :0],
        lambda e: ak.mask(e, [True, False, True, True, True]),
        lambda e: ak.mask(e, e.pz > 0),
    ],
)
def test_sliced_reordered_and_missing_events(view):
    assert_matches_fastjet(view(make_random_events([30, 0, 45, 8, 60])))


def test_takes_vector_arrays_in_polar_coordinates():
    events = vector.zip(
        {"pt": [[30.0, 10]], "eta": [[1.0, 1]], "phi": [[2.0, 2]], "mass": [[0.0, 0]]}
    )
    assert wj.cluster(events).pt.to_list() == [[pytest.approx(40)]]


def test_bad_particles_are_refused():
    with pytest.raises(wj.WeakjetsError, match="px is missing, NaN"):
        wj.cluster(ak.Array([[{"px": np.nan, "py": 1.0, "pz": 1.0, "E": 2.0}]]))
    with pytest.raises(wj.WeakjetsError, match="need px, py, pz and E"):
        wj.cluster(ak.Array([[{"a": 1.0}]]))


def test_rank_and_other_leading_jet():
    context = compute_event_context(
        np.array([20.0, 50, 30, 7]), np.array([0.1, 0.2, 0.3, 0.4]), np.array([3, 0, 1])
    )
    assert context["rank"].tolist() == [2, 0, 1, 0]
    np.testing.assert_allclose(context["other_eta"], [0.2, 0.3, 0.2, np.nan])


def test_selection_limits_are_inclusive():
    jets = ak.Array(
        {
            "pt": [250.0, 275, 249.9, 260, 260],
            "rapidity": [-2, 2, 0, -2.1, 0],
            "rank": [0, 0, 0, 0, 1],
        }
    )
    selection = SelectionConfig(pt_min=250, pt_max=275, rapidity_max=2, leading=1)
    assert apply_selection(jets, selection).tolist() == [True, True, False, False, False]
    assert apply_selection(jets, SelectionConfig()).all()


def test_labels_follow_the_nearest_hard_parton_and_the_hardest_in_the_cone():
    def make_parton(pt, phi, pdg_id, status):
        return {
            "px": pt * np.cos(phi),
            "py": pt * np.sin(phi),
            "pz": 0.0,
            "mass": 0.0,
            "pdg_id": pdg_id,
            "status": status,
        }

    partons = [
        make_parton(200, 0, 21, -23),
        make_parton(100, -3.1, -2, -23),
        make_parton(150, 3.0, 21, -51),
    ]
    jets = ak.Array({"rapidity": [0.0, 0.0], "phi": [3.1, 1.0]})
    truth = compute_truth_columns(jets, ak.Array([partons, []]))
    assert truth["label"].tolist() == [1, -1]
    assert truth["parton_id"].tolist() == [-2, 0]
    assert truth["parton_dr"][0] == pytest.approx(2 * np.pi - 6.2, abs=1e-6)
    assert truth["cone_label"].tolist() == [0, -1]
