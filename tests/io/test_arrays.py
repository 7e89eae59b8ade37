"""Jets in memory score as the same jets from a file do."""

import awkward as ak
import numpy as np
import pandas as pd
import pytest

import weakjets as wj
from tests.helpers import REPOSITORY
from tests.io.fixtures import (
    JETS,
    JETS_PER_EVENT,
    PARTICLES,
    group_by_event,
    make_candidate_columns,
    make_nanoaod_columns,
    write_ttree,
)
from weakjets.io.arrays import convert_to_jets
from weakjets.jets.table import get_column

pytestmark = pytest.mark.xdist_group("learning")
AXIS = {name: np.asarray(JETS[name]) for name in ("pt", "rapidity", "phi")}


@pytest.fixture(scope="module")
def tagger():
    return wj.load(REPOSITORY / "tests/stored/format-1/particles")


def make_frame_of_lists():
    lists = {f"constituents_{name}": PARTICLES[name].to_list() for name in PARTICLES.fields}
    unused = {"sample": "qcd", "kind": pd.Categorical(["a"] * 12), "mixed": [1, "b"] * 6}
    return pd.DataFrame(AXIS | lists | unused | {"date": pd.Timestamp("2024-01-01", tz="UTC")})


def make_frame_of_records():
    return pd.DataFrame(AXIS | {"constituents": PARTICLES.to_list()})


def make_padded_dict():
    padded = ak.pad_none(PARTICLES, 120, clip=True)
    return AXIS | {"constituents": {name: padded[name].to_numpy() for name in PARTICLES.fields}}


def make_cms_names():
    fields = {"pt": "pt", "eta": "rapidity", "phi": "phi", "pdgId": "pdg_id"}
    return AXIS | {"constituents": ak.zip({name: PARTICLES[key] for name, key in fields.items()})}


@pytest.mark.parametrize(
    "make_jets", [make_frame_of_lists, make_frame_of_records, make_padded_dict, make_cms_names]
)
def test_containers_give_the_same_scores(tagger, make_jets):
    np.testing.assert_allclose(tagger.score(make_jets()), tagger.score(JETS), atol=1e-4)


def test_missing_values_become_nan():
    frame = pd.DataFrame({"n": pd.array([1, None], "Int64"), "half": np.array([1, 2], "f2")})
    np.testing.assert_equal(get_column(convert_to_jets(frame), "n * half"), [1, np.nan])
    masked = {"n": np.ma.array([1, 2], mask=[False, True])}
    np.testing.assert_equal(get_column(convert_to_jets(masked), "n"), [1, np.nan])


def test_columns_of_lists_are_events_of_jets():
    jets = convert_to_jets({"pt": [[1.0, 2.0], []], "event": [5, 6], "muon_pt": [[], [3.0]]})
    assert jets.to_list() == [[{"pt": 1, "event": 5}, {"pt": 2, "event": 5}], []]


@pytest.mark.parametrize("value", ["a.root", 3, [1.0], {"pt": [1], "eta": [1, 2]}, None])
def test_anything_else_is_refused(value):
    with pytest.raises(wj.WeakjetsError, match="jets"):
        convert_to_jets(value)


@pytest.mark.filterwarnings("ignore:Missing cross-reference")
def test_nanoevents_jets_score_as_they_are(tmp_path, tagger):
    from coffea.nanoevents import NanoEventsFactory, PFNanoAODSchema

    columns = make_nanoaod_columns() | make_candidate_columns()
    columns["PFCands_charge"] = ak.flatten(group_by_event(PARTICLES.charge), axis=2)[:, ::-1]
    columns["Jet_nConstituents"] = group_by_event(ak.num(PARTICLES))
    for prefix in ("Jet", "PFCands", "JetPFCands", "Muon"):
        names = [name for name in columns if name.startswith(f"{prefix}_")]
        columns[prefix] = ak.zip({name[len(prefix) + 1 :]: columns.pop(name) for name in names})
    columns.pop("Muon")
    path = write_ttree(tmp_path / "a.root", columns, "Events")
    jets = NanoEventsFactory.from_root({path: "Events"}, schemaclass=PFNanoAODSchema).events().Jet

    expected = ak.unflatten(tagger.score(wj.read_jets(path)), JETS_PER_EVENT)
    assert ak.all(abs(tagger.score(jets) - expected) < 1e-4)
    is_selected = jets.qgl > 0.5
    assert ak.all(abs(tagger.score(jets[is_selected]) - expected[is_selected]) < 1e-4)
    first_scores = ak.fill_none(ak.firsts(expected), np.nan)
    np.testing.assert_allclose(tagger.score(ak.firsts(jets)), first_scores, atol=1e-4)
    assert convert_to_jets(jets)["Jet_qgl"].to_list() == jets.qgl.to_list()
