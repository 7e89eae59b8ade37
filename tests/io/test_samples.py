"""Samples of several files: locations, identity, consistency, selections and weights."""

import json
import shutil

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

import weakjets as wj
from tests.helpers import REPOSITORY, save_jets, save_parquet
from tests.io.fixtures import (
    JETS,
    group_by_event,
    make_nanoaod_columns,
    write_dijet_physlite,
    write_nanoaod,
    write_ttree,
)
from weakjets.config.sources import ClusterJobConfig, SourceConfig
from weakjets.io.branches import read_plain_branch
from weakjets.io.readers import tables
from weakjets.io.readers.chunks import Chunk, ReadRequest
from weakjets.io.readers.duplicates import DuplicateFilter
from weakjets.io.readers.files import find_files, group_files
from weakjets.io.readers.samples import JetStream
from weakjets.io.trees import open_root, read_header, read_tree, write_tree
from weakjets.jets.identity import GLOBAL_SCOPE
from weakjets.workflow.stages.cluster import write_jets


def write_one_jet(path, pt, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_ttree(path, {"Jet_PT": [float(pt)], **columns})


def test_directories_include_grid_downloads(tmp_path):
    for pt, name in enumerate(["a.root", "b.root.1", "sub/c.root", "sub/failed/d.root", ".e.root"]):
        write_one_jet(tmp_path / name, pt)
    (tmp_path / "notes.txt").write_text("")
    (tmp_path / "link.root").symlink_to(tmp_path / "a.root")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert wj.read_jets(tmp_path).pt.to_list() == [0, 1, 2]
    assert wj.read_jets(f"{tmp_path}/*.root").pt.to_list() == [0]
    with pytest.raises(wj.WeakjetsError, match="matches no file"):
        wj.read_jets(f"{tmp_path}/*.npz")


def test_brackets_in_an_existing_directory_are_literal(tmp_path):
    write_one_jet(tmp_path / "run[1]/a.root", 10)
    write_one_jet(tmp_path / "run1/a.root", 20)
    assert wj.read_jets(f"{tmp_path}/run[1]/*.root").pt.to_list() == [10]
    assert wj.read_jets(f"{tmp_path}/run[12]/*.root").pt.to_list() == [20]
    assert wj.read_jets(f"{tmp_path}/**/*.root").pt.to_list() == [20, 10]


def test_file_lists_and_tree_names(tmp_path):
    write_ttree(tmp_path / "a.root", {"pt": [1.0]}, "nominal", up={"pt": [2.0]})
    write_one_jet(tmp_path / "sub/b.root", 3)
    with pytest.raises(wj.WeakjetsError, match="name the one to read"):
        wj.read_jets(tmp_path / "a.root")
    assert wj.read_jets(f"{tmp_path}/a.root:up").attrs["source"]["tree"] == "up"
    lines = ["# signal", "a.root:up", "", f"file://{tmp_path}/sub", "a.root:nominal  # last"]
    (tmp_path / "files.txt").write_text("\r\n".join(lines), "utf-8-sig")
    assert wj.read_jets(tmp_path / "files.txt").pt.to_list() == [2, 3, 1]
    (tmp_path / "files.txt").write_text("a.root:up\nc.root\n")
    with pytest.raises(wj.WeakjetsError, match=r"line 2, c\.root matches no file"):
        wj.read_jets(tmp_path / "files.txt")


@pytest.mark.parametrize("features", [None, ["x"]])
def test_a_weight_in_only_one_file_is_an_error(tmp_path, features):
    write_one_jet(tmp_path / "a.root", 1, x=[1], weight=[2.0])
    write_one_jet(tmp_path / "b.root", 1, x=[1])
    with pytest.raises(wj.WeakjetsError, match=r"b\.root and .*a\.root.*only one has weight"):
        wj.read_jets(tmp_path, features=features)


def test_the_first_files_dtypes_truncate_nothing(tmp_path):
    small = {name: np.array([1], "i4") for name in ("event", "weight", "x")}
    write_one_jet(tmp_path / "in/a.root", 1, **small)
    write_one_jet(tmp_path / "in/b.root", 2, event=np.array([2**63 + 1]), weight=[0.5], x=[2.5])
    write_jets(ClusterJobConfig(files=(str(tmp_path / "in"),)), tmp_path / "jets.root")
    for jets in (wj.read_jets(tmp_path / "in"), wj.read_jets(tmp_path / "jets.root")):
        assert jets.event.to_list() == [1, 2**63 + 1]
        assert (jets.weight.to_list(), jets.x.to_list()) == ([1, 0.5], [1, 2.5])


def test_the_writer_widens_earlier_records(tmp_path):
    parts = [
        {"a": np.array([1], "i4"), "b": [1], "list": [[{"x": 1}]]},
        {"a": np.array([2**63 + 1], "u8"), "b": [0.5], "list": [[{"x": 0.5}, {"x": 2}]]},
        {"a": np.array([3], "i1"), "b": [2], "list": [[{"x": 3}]]},
    ]
    with write_tree(tmp_path / "a.root", "jets") as tree:
        for part in parts:
            tree.extend(ak.Array(part))
    expected = [record for part in parts for record in ak.Array(part).to_list()]
    assert read_tree(tmp_path / "a.root", "jets").to_list() == expected
    assert read_header(tmp_path / "a.root")["entries"] == 3


def test_the_writer_keeps_any_name_and_float16(tmp_path):
    columns = {"tau[2]": 1.0, "tau_2_": 2.0, "a/b": 3.0, "nconstituents": 4, "constituents_pt": 5}
    jets = JETS
    for name, value in (columns | {"half": np.float16(0.5)}).items():
        jets = ak.with_field(jets, np.full(len(JETS), value), name)
    assert read_tree(save_jets(tmp_path / "a.root", jets), "jets").to_list() == jets.to_list()


@pytest.mark.parametrize("is_one_file", [True, False])
def test_sorted_class_numbers_are_never_labels(tmp_path, monkeypatch, is_one_file):
    monkeypatch.setattr(tables, "MIN_ROW_BYTES", 10**9)
    classes = np.repeat(np.arange(5), 2)
    for index, labels in enumerate([classes] if is_one_file else np.split(classes, 5)):
        save_parquet(tmp_path / f"{index}.parquet", {"pt": labels + 50.0, "label": labels})
    assert wj.read_jets(tmp_path).label.to_list() == [-1] * 10


def test_a_null_label_leaves_only_its_jet_unlabelled(tmp_path):
    path = save_parquet(tmp_path / "a.parquet", {"pt": [1.0, 2, 3], "label": [1, None, 0]})
    assert wj.read_jets(path).label.to_list() == [1, -1, 0]


@pytest.mark.parametrize("has_numbers", [True, False])
def test_identity_is_fixed_before_any_cut(tmp_path, monkeypatch, has_numbers):
    changes = {} if has_numbers else {"event": None}
    columns = {k: v for k, v in (make_nanoaod_columns() | changes).items() if v is not None}
    path = save_parquet(tmp_path / "a.parquet", columns)
    names = ["event_id", "event_scope"]
    jets = wj.read_jets(path)
    assert len(set(jets.event_id)) == 3
    expected = jets[jets.Jet_qgl > 0.4][names].to_list()
    monkeypatch.setattr(tables, "MIN_ROW_BYTES", 10**9)
    assert wj.read_jets(path, cut="Jet_qgl > 0.4")[names].to_list() == expected
    job = ClusterJobConfig.parse({"files": [str(path)], "selection": {"cut": "Jet_qgl > 0.4"}})
    write_jets(job, tmp_path / "jets.root")
    ak.to_parquet(wj.read_jets(tmp_path / "jets.root"), tmp_path / "jets.parquet")
    assert wj.read_jets(tmp_path / "jets.parquet")[names].to_list() == expected
    other = wj.read_jets(write_nanoaod(tmp_path / "b.root", **changes))
    assert not any(identity in expected for identity in other[names].to_list())


@pytest.mark.parametrize("name", ["format-1/jets.root", "format-2/jets.root"])
def test_stored_jets_have_the_identity_of_their_events(name):
    events = wj.read_jets(REPOSITORY / "tests/stored/format-1/events.root")
    jets = wj.read_jets(REPOSITORY / "tests/stored" / name)
    assert set(jets.event_scope) == {GLOBAL_SCOPE}
    assert jets[events.fields].to_list()[0]["constituents"] == events[0].to_list()["constituents"]
    assert jets.event_id.to_list() == events.event_id.to_list()


@pytest.mark.parametrize("step", [1, 3, 100])
def test_chunks_are_independent_of_the_basket_boundaries(tmp_path, step):
    columns = {name: ak.Array(values) for name, values in make_nanoaod_columns().items()}
    with uproot.recreate(tmp_path / "a.root") as file:
        tree = file.mktree("Events", {name: v.type.content for name, v in columns.items()})
        for rows in (slice(0, 1), slice(1, 2), slice(2, 4)):
            tree.extend({name: values[rows] for name, values in columns.items()})
    request = ReadRequest(chunk_bytes=step * tables.MIN_ROW_BYTES)
    [jets] = JetStream(tmp_path / "a.root", request).iterate_selected()
    assert jets.pt.to_list() == JETS.pt.to_list()
    with open_root(tmp_path / "a.root") as file:
        for name in ("Jet_jetId", "HLT_PFJet200"):
            column = read_plain_branch(file["Events"][name], 1, 3)
            assert column.to_awkward().to_list() == columns[name][1:3].to_list()


def test_chunks_are_merged_across_files_row_for_row(tmp_path):
    write_nanoaod(tmp_path / "b.root")
    shutil.copy(tmp_path / "b.root", tmp_path / "c.root")
    no_jets = {k: v[:, :0] if v.ndim > 1 else v for k, v in make_nanoaod_columns().items()}
    write_nanoaod(tmp_path / "a.root", **no_jets)
    [chunk] = JetStream(tmp_path, ReadRequest()).iterate_chunks()
    assert chunk.counts.tolist() == [0] * 4 + [3, 0, 4, 5] * 2
    assert chunk.ids["event"].tolist() == [0, 1, 2, 3] * 3
    assert chunk.jets.pt.to_list() == JETS.pt.to_list() * 2


def test_cuts_mix_event_and_jet_columns_and_give_a_cut_flow(tmp_path):
    cut = "HLT_PFJet200 and Jet_jetId & 4 and event % 2 == 1"
    path = write_nanoaod(tmp_path / "a.root")
    jets = wj.read_jets(path, cut=cut, weight="genWeight * puWeight", pt_min=0)
    assert (jets.pt.to_list(), jets.weight.to_list()) == ([JETS.pt[9]], [8])
    assert [tuple(step.values()) for step in jets.attrs["cut_flow"]] == [
        ("input", 12, 29.5),
        ("HLT_PFJet200", 8, 41.5),
        ("Jet_jetId & 4", 2, 8.5),
        ("event % 2 == 1", 1, 8),
        ("pt >= 0", 1, 8),
        ("no duplicate event", 1, 8),
    ]
    assert len(wj.read_jets(path, cut="sum(Muon_pt > 20) == 1 and Muon_pt[0] < 28")) == 4
    assert len(wj.read_jets(path, pt_min=1000)) == 0
    with pytest.raises(wj.WeakjetsError, match="not one number per jet or per event"):
        wj.read_jets(path, cut="Muon_pt > 20")
    with pytest.raises(wj.WeakjetsError, match="no HLT_PFJet20; nearest: HLT_PFJet200"):
        wj.read_jets(path, cut="HLT_PFJet20")


def test_quantities_of_the_two_leading_jets(tmp_path):
    columns = {
        "jet_pt": [[20.0, 100.0, 60.0], [50.0]],
        "jet_eta": [[0.0, 1.0, -2.0], [0.0]],
        "jet_phi": [[0.0, 3.0, -3.0], [0.0]],
        "jet_id": [[1, 2, 3], [4]],
    }
    expected = {
        "dijet_dphi": [2 * np.pi - 6] * 3,
        "dijet_balance": [0.25] * 3,
        "dijet_pt": [80] * 3,
        "third_jet_fraction": [0.25] * 3,
        "other_eta": [1, -2, 1],
        "other_jet_id": [2, 3, 2],
    }
    path = write_ttree(tmp_path / "a.root", columns)
    jets = wj.read_jets(path, features=list(expected))
    for name, values in expected.items():
        np.testing.assert_allclose(jets[name], [*values, np.nan], rtol=1e-5)
    assert wj.read_jets(path, leading=1).pt.to_list() == [100, 50]


GOOD_RUNS_LIST = """<?xml version="1.0"?><LumiRangeCollection><NamedLumiRange><LumiBlockCollection>
<Run>300000</Run><LBRange Start="2" End="3"/><LBRange Start="9" End="9"/>
</LumiBlockCollection></NamedLumiRange></LumiRangeCollection>"""


def test_luminosity_masks(tmp_path):
    mask = tmp_path / "golden.json"
    mask.write_text(json.dumps({"7": [[3, 9], [1, 1]], "8": [[2, 2]]}))
    for run, expected in ((7, [1, 3]), (8, [2]), (9, []), (1, [1, 2, 3])):
        jets = wj.read_jets(write_nanoaod(tmp_path / "a.root", run), lumi_mask=mask)
        assert sorted(set(jets.lumi)) == expected
    (tmp_path / "grl.xml").write_text(GOOD_RUNS_LIST)
    path = write_dijet_physlite(tmp_path / "b.root", 20, seed=1)
    assert set(wj.read_jets(path, lumi_mask=tmp_path / "grl.xml").lumi) == {2, 3, 9}
    mask.write_text('{"7": [3, 9]}')
    with pytest.raises(wj.WeakjetsError, match=r"cannot read lumi_mask = .*golden\.json"):
        wj.read_jets(path, lumi_mask=mask)


def test_an_event_in_two_streams_counts_once(tmp_path):
    other_jets = {"Jet_pt": group_by_event(JETS.pt + 1)}
    streams = [
        write_nanoaod(tmp_path / "a.root", run_number=7),
        write_nanoaod(
            tmp_path / "b.root", run_number=7, event=np.array([0, 1, 2, 9]), **other_jets
        ),
    ]
    assert wj.read_jets(streams).event.to_list() == [0] * 3 + [2] * 4 + [3] * 5 + [9] * 5
    assert len(wj.read_jets(streams, keep_duplicates=True)) == 24
    simulations = [
        write_nanoaod(tmp_path / "c.root"),
        write_nanoaod(tmp_path / "d.root", **other_jets),
    ]
    assert len(wj.read_jets(simulations)) == 24


@given(st.lists(st.lists(st.integers(0, 30), max_size=12), max_size=8))
def test_the_duplicate_filter_keeps_exactly_the_first_copies(batches):
    duplicates, kept = DuplicateFilter(), []
    for batch in batches:
        ids = np.array(batch, np.uint64)
        chunk = Chunk({"event_id": ids, "run": ids * 0 + 7, "pt": np.ones(len(ids))})
        kept += ids[duplicates.find_first_copies(chunk, np.ones(len(ids), bool))].tolist()
    assert kept == list(dict.fromkeys(value for batch in batches for value in batch))


def test_each_file_set_sums_to_its_cross_section(tmp_path):
    for name in ("JZ1", "JZ10"):
        (tmp_path / name).mkdir()
    write_dijet_physlite(tmp_path / "JZ1/a.root", 10, seed=1, channel=1)
    write_dijet_physlite(tmp_path / "JZ1/b.root", 30, seed=2, channel=1)
    write_dijet_physlite(tmp_path / "JZ10/a.root", 5, seed=3, channel=2)
    cross_sections = {"JZ1": 80, "JZ10": {"cross_section": 3, "sum_of_weights": 100}}
    jets = wj.read_jets(tmp_path, cross_sections=cross_sections, leading=1, cut="lumi < 4")
    assert jets.weight.to_list() == pytest.approx([2] * 6 + [0.06] * 3)
    source = SourceConfig.parse({"cross_sections": cross_sections})
    assert list(map(len, group_files(find_files(tmp_path, source), source))) == [2, 1]
    with pytest.raises(wj.WeakjetsError, match=r"JZ10.*matches no key of cross_sections"):
        wj.read_jets(tmp_path, cross_sections={"JZ1": 80})


def test_an_unknown_sum_of_weights_is_refused(tmp_path):
    path = write_ttree(tmp_path / "a.root", {"jet_pt": [[50.0]], "w": [2.0]})
    with pytest.raises(wj.WeakjetsError, match="which part of weight = 'w' is the generator's"):
        wj.read_jets(path, cross_sections={"a.root": 1}, weight="w")
    with pytest.raises(wj.WeakjetsError, match="its rows are not whole events"):
        wj.read_jets(write_one_jet(tmp_path / "b.root", 50), cross_sections={"b.root": 1})


def test_a_nanoaod_skim_is_normalised_to_all_generated_events(tmp_path):
    runs = {"genEventSumw": [30.0, 70.0]}
    path = write_ttree(tmp_path / "qcd.root", make_nanoaod_columns(), "Events", Runs=runs)
    jets = wj.read_jets(path, cross_sections={"qcd*": 50}, weight="genWeight * puWeight")
    assert jets.weight[-1] == pytest.approx(4 * 2 * 50 / 100)


def test_the_cluster_stage_stores_settings_cut_flow_and_requested_columns(tmp_path):
    settings = {
        "files": [str(write_nanoaod(tmp_path / "a.root"))],
        "source": {"weight": "puWeight"},
        "selection": {"cut": "HLT_PFJet200"},
        "columns": ["Muon_pt[0]", "dijet_dphi", "absent"],
    }
    write_jets(ClusterJobConfig.parse(settings), tmp_path / "jets.root")
    header = read_header(tmp_path / "jets.root")
    assert header["source"]["weight"] == "puWeight"
    assert [step["jet_count"] for step in header["cut_flow"]] == [12, 8, 8]
    jets = wj.read_jets(tmp_path / "jets.root", cut="Muon_pt[0] > 20 and dijet_dphi >= 0")
    assert jets.Jet_jetId.to_list() == [6, 2, 0]
