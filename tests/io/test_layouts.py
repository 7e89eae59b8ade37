"""The experiments' layouts, column maps, and layouts that are not known."""

import awkward as ak
import h5py
import numpy as np
import pytest
import yaml

import weakjets as wj
from tests.helpers import invoke_weakjets, save_parquet
from tests.io.fixtures import (
    JETS,
    PARTICLES,
    group_by_event,
    make_candidate_columns,
    make_dijet_events,
    write_dijet_physlite,
    write_nanoaod,
    write_rntuple,
    write_ttree,
)
from weakjets.config.sources import SourceConfig
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.samples import JetStream
from weakjets.io.readers.tables import join_name_parts
from weakjets.jets import species


def test_nanoaod_has_its_numbers_weights_and_labels(tmp_path):
    jets = wj.read_jets(write_nanoaod(tmp_path / "a.root", first_event=2**63))
    assert jets.event.to_list() == [2**63] * 3 + [2**63 + 2] * 4 + [2**63 + 3] * 5
    assert jets.weight.to_list() == [1] * 3 + [-3] * 4 + [4] * 5
    assert jets.label.to_list() == [0, 1, -1] * 4
    assert jets.parton_id.to_list() == [21, -2, 0] * 4
    assert jets.Jet_qgl.to_list() == pytest.approx(np.linspace(0, 1, 12))


def test_a_nanoaod_skim_keeps_its_weights_and_labels(tmp_path):
    removed = dict.fromkeys(["run", "luminosityBlock", "event", "Jet_phi", "Jet_mass"])
    jets = wj.read_jets(write_nanoaod(tmp_path / "a.root", **removed))
    assert jets.weight[-1] == 4
    assert jets.label.to_list() == [0, 1, -1] * 4


@pytest.mark.parametrize("is_puppi", [True, False])
def test_puppi_weights_apply_only_to_puppi_jets(tmp_path, is_puppi):
    columns = make_candidate_columns()
    columns["PFCands_puppiWeight"] = ak.where(columns["PFCands_pdgId"] == 22, 0.25, 1.0)
    expected = PARTICLES.pt * ak.where((PARTICLES.pdg_id == 22) & is_puppi, 0.25, 1)
    columns["Jet_pt"] = group_by_event(ak.sum(expected, axis=1) / 0.7)
    columns["Jet_rawFactor"] = columns["Jet_pt"] * 0 + 0.3
    jets = wj.read_jets(write_nanoaod(tmp_path / "a.root", **columns))
    np.testing.assert_allclose(ak.flatten(jets.constituents.pt), ak.flatten(expected), rtol=1e-6)


def test_ids_1_and_2_are_forward_deposits_only_in_cms_files(tmp_path):
    def get_types(jets):
        pdg_id, charge = (
            np.asarray(ak.flatten(jets.constituents[n])) for n in ("pdg_id", "charge")
        )
        return {species.CLASSES[index] for index in species.compute_classes(pdg_id, charge)}

    columns = make_candidate_columns()
    columns["PFCands_pdgId"] = ak.local_index(columns["PFCands_pt"]) % 2 + 1
    jets = wj.read_jets(write_nanoaod(tmp_path / "cms.root", **columns))
    assert get_types(jets) == {"neutral_hadron", "photon"}
    assert get_types(wj.read_jets(save_parquet(tmp_path / "a.parquet", jets))) == get_types(jets)

    partons = {f"constituents_{name}": [[1.0, 1.0]] for name in ("pt", "eta", "phi")}
    partons["constituents_pdg_id"] = [[1, 2]]
    jets = wj.read_jets(write_ttree(tmp_path / "partons.root", partons))
    assert jets.constituents.charge.to_list() == [[-1, 1]]
    path = write_ttree(tmp_path / "codes.root", partons | {"constituents_charge": [[0, 0]]})
    with pytest.warns(wj.WeakjetsWarning, match="2 particles.*unknown PDG id"):
        assert get_types(wj.read_jets(path)) == {"neutral_hadron"}


def test_physlite(tmp_path):
    path = write_dijet_physlite(tmp_path / "a.root", 20, seed=1, channel=364703)
    features = ["NumTrkPt500[0]", "AnalysisJetsAuxDyn.NumTrkPt500[0]"]
    jets, expected = wj.read_jets(path, features=features), make_dijet_events(20, seed=1)
    np.testing.assert_allclose(jets.pt, expected["pt"].ravel(), rtol=1e-6)
    assert jets[features[0]].to_list() == jets[features[1]].to_list()
    assert jets[features[0]].to_list() == expected["count"].ravel().tolist()
    assert set(jets.weight) == {2}
    labels = np.where(expected["count"] % 5, expected["flavour"] == 2, -1)
    assert jets.label.to_list() == labels.ravel().tolist()
    assert wj.read_jets(path)["AnalysisJetsAuxDyn.NumTrkPt500"].ndim == 2


def test_physlite_ttree_of_collision_data(tmp_path):
    columns = {f"AnalysisJetsAuxDyn.{name}": [[5e4], []] for name in ("pt", "eta", "phi", "m")}
    columns["AnalysisJetsAuxDyn.eta"] = [[1.0], []]
    columns["EventInfoAux.eventNumber"] = [8, 9]
    columns["EventInfoAuxDyn.mcEventWeights"] = ak.Array([[1.0], [1.0]])[:, :0]
    [jet] = wj.read_jets(write_ttree(tmp_path / "a.root", columns, "CollectionTree"))
    assert (jet.pt, jet.mass, jet.event, jet.weight, jet.label) == (50, 50, 8, 1, -1)


def test_simulated_atlas_channels_reuse_event_numbers(tmp_path):
    paths = [write_dijet_physlite(tmp_path / f"{n}.root", 10, seed=n, channel=n) for n in (1, 2)]
    jets = wj.read_jets(paths)
    assert (len(jets), len(set(jets.event_id))) == (40, 20)


def test_atlas_hdf5(tmp_path):
    jets = np.array([(5e4, 1.0, 7), (8e4, 0.0, 9)], [("pt", "f4"), ("eta", "f4"), ("n", "i4")])
    tracks = np.zeros((2, 3), [("deta", "f2"), ("dphi", "f4"), ("qOverP", "f4"), ("valid", "?")])
    tracks[0] = [(0.5, 0.1, -1e-4, True), (np.nan, np.nan, np.nan, False), (0, 0, 1, False)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["jets"], file["tracks"], file["metadata"] = jets, tracks, [1, 2, 3]
    read = wj.read_jets(tmp_path / "a.h5")
    assert (read.pt.to_list(), read.n.to_list()) == ([50, 80], [7, 9])
    assert "phi" not in read.fields
    assert ak.num(read.constituents).to_list() == [1, 0]
    expected = {"pt": 10 / np.cosh(1.5), "rapidity": 1.5, "phi": 0.1, "charge": -1}
    assert read.constituents[0, 0].to_list() == pytest.approx(expected)
    assert wj.read_jets(tmp_path / "a.h5", features=["n"]).n.to_list() == [7, 9]


def write_delphes(path, with_jets=True):
    """Write Delphes's layout as an RNTuple, as uproot cannot write a TRefArray."""
    direction = {"Eta": 1.0, "Phi": 2.0}
    track = {"PT": 10.0, "PID": -211, "Charge": -1, "Mass": 0.14, "fUniqueID": 5} | direction
    columns = {
        "Event": [[{"Number": 5, "Weight": 2.0}], [{"Number": 6, "Weight": 3.0}]],
        "EFlowTrack": [[track], []],
        "EFlowPhoton": [[{"ET": 10.0, "fUniqueID": 6} | direction], []],
        "EFlowNeutralHadron": [[{"ET": 10.0, "fUniqueID": 7} | direction], []],
    }
    jet = {"PT": 22.0, "Mass": 1.0, "Flavor": 21, "NCharged": 1} | direction
    if with_jets:
        columns["Jet"] = [[jet | {"Constituents": {"refs": [7, 5]}}], []]
    return write_rntuple(path, columns, "Delphes")


def test_delphes_gives_its_own_jets(tmp_path):
    [jet] = wj.read_jets(write_delphes(tmp_path / "a.root"), features=["Jet.NCharged"])
    assert (jet.pt, jet.event, jet.weight, jet.label, jet["Jet.NCharged"]) == (22, 5, 2, 0, 1)
    assert jet.constituents.pdg_id.to_list() == [130, -211]


def test_delphes_objects_can_be_clustered_again(tmp_path):
    path = write_delphes(tmp_path / "a.root")
    [jet] = wj.read_jets(path, radius=0.5)
    assert (jet.pt, jet.event, jet.weight) == (pytest.approx(30), 5, 2)
    assert sorted(jet.constituents.pdg_id) == [-211, 22, 130]
    assert wj.read_jets(write_delphes(tmp_path / "b.root", with_jets=False)).pt[0] == jet.pt
    with pytest.raises(wj.WeakjetsError, match=r"Jet\.NCharged belongs to the file's own jets"):
        wj.read_jets(path, radius=0.5, features=["Jet.NCharged"])


def make_momenta(*names):
    return {name: [[50.0, 40.0], [30.0]] for name in names}


UNKNOWN_LAYOUTS = {
    "Jets": make_momenta(*(f"Jets.fCoordinates.f{n}" for n in ("Pt", "Eta", "Phi", "E"))),
    "ScoutingPFJet": make_momenta(*(f"ScoutingPFJet_{n}" for n in ("pt", "eta", "phi", "m"))),
    "Jet": make_momenta("Jet.momentum.x", "Jet.momentum.y", "Jet.momentum.z", "Jet.mass"),
    "AK4": make_momenta("AK4Pt", "AK4Eta", "AK4Phi") | {"pt": [1.0, 2.0]},
}


@pytest.mark.parametrize("collection", UNKNOWN_LAYOUTS)
def test_an_unknown_layout_is_refused_with_a_map_that_works(tmp_path, collection):
    event = {"run": [1, 1], "EvtNum": [1, 2], "Weight": [2.0, 3.0], "HT": [90.0, 30.0]}
    path = write_ttree(tmp_path / "a.root", UNKNOWN_LAYOUTS[collection] | event, "Events")
    for features in (None, ["HT"]):
        with pytest.raises(wj.WeakjetsError, match=f"look like jets: {collection}.") as error:
            wj.read_jets(path, features=features)
    column_map = yaml.safe_load(str(error.value).split("\n\n")[1])
    for options in ({"columns": column_map}, {"collection": collection}):
        assert wj.read_jets(path, **options).weight.to_list() == [2, 2, 3]
    assert str(error.value).split("\n\n")[1] in invoke_weakjets("inspect", path)


@pytest.mark.parametrize("prefix", ["", "particles."])
def test_particles_are_not_taken_for_jets(tmp_path, prefix):
    columns = make_momenta(*(prefix + name for name in ("px", "py", "pz", "mass")))
    columns |= {f"{prefix}pid": [[211, 22], [22]], f"{prefix}status": [[1, 2], [1]]}
    path = write_ttree(tmp_path / "a.root", columns)
    with pytest.raises(wj.WeakjetsError, match="No collection is named like jets") as error:
        wj.read_jets(path)
    jets = wj.read_jets(path, columns=yaml.safe_load(str(error.value).split("\n\n")[1]))
    assert jets.constituents.pdg_id.to_list() == [[211], [22]]


def test_inspect_shows_collections_units_and_the_cut_flow(tmp_path):
    path = write_dijet_physlite(tmp_path / "a.root", 20, seed=1)
    output = invoke_weakjets("inspect", path, "--leading", "1", "--cut-flow")
    for expected in ("Tree EventData: 20 rows", "2.0 per row", "MeV", "Layout: physlite"):
        assert expected in output
    assert [line.split()[-2] for line in output.splitlines()[-3:]] == ["40", "20", "20"]


def test_plain_jets_take_conventional_event_columns(tmp_path):
    jets = [[{"pt": 50.0, "partonFlavour": 21}], [{"pt": 60.0, "partonFlavour": 1}]]
    columns = {"Jet": jets, "eventNumber": [7, 8], "genWeight": [2.0, 3.0]}
    read = wj.read_jets(write_rntuple(tmp_path / "a.root", columns | {"met": [{"phi": 1.0}] * 2}))
    assert read[["event", "weight", "label"]].to_list() == [
        {"event": 7, "weight": 2, "label": 0},
        {"event": 8, "weight": 3, "label": 1},
    ]
    with pytest.raises(wj.WeakjetsError, match="phi"):
        wj.read_jets(tmp_path / "a.root", cut="phi > 0")


def test_momenta_in_mev_need_a_unit(tmp_path):
    path = write_ttree(tmp_path / "a.root", {"jet_pt": JETS.pt * 1000})
    with pytest.raises(wj.WeakjetsError, match="looks like MeV; set `unit`"):
        wj.read_jets(path)
    np.testing.assert_allclose(wj.read_jets(path, unit="MeV").pt, JETS.pt, rtol=1e-6)


def test_members_of_equal_name_are_told_apart(tmp_path):
    columns = {"reco": [{"pt": 10.0, "n": 3}], "truth": [{"pt": 20.0}]}
    path = write_rntuple(tmp_path / "a.root", columns)
    for name, expected in (("reco.pt", 10), ("truth.pt", 20), ("truth/pt", 20)):
        jets = wj.read_jets(path, columns={"jets": {"pt": name, "count": "n"}})
        assert (jets.pt[0], jets["count"][0]) == (expected, 3)
    with pytest.raises(wj.WeakjetsError, match=r"ambiguous; write one of reco\.pt, truth\.pt"):
        wj.read_jets(path, columns={"jets": {"pt": "pt"}})


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("Jet/Jet.PT", "Jet.PT"),
        ("a/fCoordinates/fCoordinates.fPt", "a.fCoordinates.fPt"),
        ("Jets/Jets.fCoordinates.fPt", "Jets.fCoordinates.fPt"),
        ("EventInfoAux./EventInfoAux.runNumber", "EventInfoAux.runNumber"),
        ("EventInfoAux:/runNumber", "EventInfoAux.runNumber"),
        ("pt/pt", "pt.pt"),
    ],
)
def test_the_names_of_sub_branches(path, expected):
    assert join_name_parts(path.split("/")) == expected


def test_map_keys_take_any_letter_case_and_no_near_miss(tmp_path):
    path = write_ttree(tmp_path / "a.root", {"a": [10.0], "w": [3.0], "e": [5]})
    [jet] = wj.read_jets(path, columns={"Jets": {"PT": "a", "Weight": "w", "Event": "e", "ptd": 1}})
    assert (jet.pt, jet.weight, jet.event, jet.ptd) == (10, 3, 5, 1)
    for key in ("weights", "wieght", "Event_Number", "labels", "evt"):
        with pytest.raises(wj.WeakjetsError, match=f"{key!r} would be a custom column"):
            wj.read_jets(path, columns={"jets": {"pt": "a", key: "w"}})


def test_a_training_map_applies_where_it_fits(tmp_path):
    column_map = {"jets": {"pt": "a", "weight": "w", "flavour": "f"}}
    request = ReadRequest(
        training_source=SourceConfig.parse({"columns": column_map, "unit": "MeV"})
    )
    [chunk] = JetStream(write_ttree(tmp_path / "a.root", {"a": [1e4]}), request).iterate_chunks()
    assert chunk.jets.pt.to_list() == [10]
    [chunk] = JetStream(write_nanoaod(tmp_path / "b.root"), request).iterate_chunks()
    assert chunk.jets.pt.to_list() == JETS.pt.to_list()


def test_a_column_takes_precedence_over_an_expression_or_observable(tmp_path):
    path = save_parquet(tmp_path / "a.parquet", {"pt": [1.0], "pt*2": [7.0], "ptd": [0.3]})
    jets = wj.read_jets(path, features=["pt*2", "pt*3", "ptd", "width"])
    assert (jets["pt*2"][0], jets["pt*3"][0], jets.ptd[0]) == (7, 3, 0.3)
    assert "width" not in jets.fields
