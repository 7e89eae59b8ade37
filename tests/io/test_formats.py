"""Every format gives the same jets, and a damaged file is named."""

import gzip
import lzma
import shutil

import awkward as ak
import h5py
import numpy as np
import pyarrow as pa
import pyhepmc
import pytest
from pyarrow import parquet

import weakjets as wj
from tests.helpers import REPOSITORY, save_jets, save_parquet
from tests.io.fixtures import (
    JETS,
    PARTICLES,
    group_by_event,
    make_candidate_columns,
    make_nanoaod_columns,
    write_rntuple,
    write_ttree,
)
from weakjets.jets.kinematics import wrap_angle

pytestmark = pytest.mark.xdist_group("learning")
MAP = {
    "unit": "MeV",
    "jets": {"pt": "jpt", "eta": "jeta", "phi": "jphi"},
    "constituents": {"pt": "cpt", "eta": "ceta", "phi": "cphi", "pdg_id": "cid"},
}
# In MeV, with φ in [0, 2π).
COLUMNS = {
    "jpt": JETS.pt * 1000,
    "jeta": JETS.rapidity,
    "jphi": JETS.phi % (2 * np.pi),
    "cpt": PARTICLES.pt * 1000,
    "ceta": PARTICLES.rapidity,
    "cphi": PARTICLES.phi % (2 * np.pi),
    "cid": PARTICLES.pdg_id,
}
EVENT_COLUMNS = {name: group_by_event(values) for name, values in COLUMNS.items()}


def pad_with_zeros(lists):
    return ak.fill_none(ak.pad_none(lists, 120, clip=True), 0).to_numpy()


def write_own(directory):
    return save_jets(directory / "a.root", JETS), {}


def write_own_as_parquet(directory):
    ak.to_parquet(JETS, directory / "a.parquet")
    return directory / "a.parquet", {}


def write_parquet_of_nested_events(directory):
    ak.to_parquet(group_by_event(JETS), directory / "a.parquet")
    return directory / "a.parquet", {}


def write_mapped_ttree(directory):
    return write_ttree(directory / "a: b.root", COLUMNS), {"columns": MAP}


def write_rntuple_of_events(directory):
    return write_rntuple(directory / "a.root", EVENT_COLUMNS), {"columns": MAP}


def write_parquet_of_events(directory):
    return save_parquet(directory / "a.parquet", EVENT_COLUMNS), {"columns": MAP}


def write_padded_ttree(directory):
    columns = {k: v if v.ndim == 1 else pad_with_zeros(v) for k, v in COLUMNS.items()}
    return write_ttree(directory / "a.root", columns), {"columns": MAP}


def write_relative_hdf5(directory):
    with h5py.File(directory / "a.h5", "w") as file:
        relative = {"ceta": PARTICLES.rapidity - JETS.rapidity, "cphi": PARTICLES.phi - JETS.phi}
        for name, values in (COLUMNS | relative).items():
            file[name] = np.asarray(values) if values.ndim == 1 else pad_with_zeros(values)
    constituents = {"pt": "cpt", "deta": "ceta", "dphi": "cphi", "pdg_id": "cid"}
    return directory / "a.h5", {"columns": MAP | {"constituents": constituents}}


def write_indexed_members(directory):
    columns = {k: v if k[0] == "j" else ak.flatten(v, axis=2) for k, v in EVENT_COLUMNS.items()}
    indices = ak.flatten(ak.local_index(columns["cpt"]))
    columns["members"] = group_by_event(ak.unflatten(indices, ak.num(PARTICLES)))
    column_map = MAP | {"links": {"members": "members"}}
    return write_rntuple(directory / "a.root", columns), {"columns": column_map}


def write_pfnano(directory):
    columns = make_nanoaod_columns() | make_candidate_columns()
    return write_ttree(directory / "a.root", columns, "Events"), {}


def write_pfnano_rntuple(directory):
    columns = make_nanoaod_columns() | make_candidate_columns()
    return write_rntuple(directory / "a.root", columns, "Events"), {}


def write_nanoaod_v15(directory):
    columns = make_nanoaod_columns()
    columns |= {f"Fat{name}": columns[name] for name in ("Jet_pt", "Jet_eta", "Jet_phi")}
    columns |= make_candidate_columns("PFCand", "FatJetPFCand", "pfCandIdx")
    return write_ttree(directory / "a.root", columns, "Events"), {"collection": "FatJet"}


def write_jetclass(directory):
    pt, y, phi = PARTICLES.pt, PARTICLES.rapidity, PARTICLES.phi
    columns = {"part_px": pt * np.cos(phi), "part_py": pt * np.sin(phi)}
    columns |= {"part_pz": pt * np.sinh(y), "part_energy": pt * np.cosh(y)}
    columns |= {"part_charge": PARTICLES.charge, "part_isPhoton": PARTICLES.pdg_id == 22}
    return write_ttree(directory / "a.root", columns), {}


def write_energyflow(directory):
    lists = (PARTICLES.pt, PARTICLES.rapidity, PARTICLES.phi + 2 * np.pi, PARTICLES.pdg_id)
    table = np.stack(list(map(pad_with_zeros, lists)), axis=2)
    np.savez_compressed(directory / "a.npz", X=table, y=np.asarray(JETS.label, float))
    return directory / "a.npz", {}


WRITERS = [
    write_own,
    write_own_as_parquet,
    write_parquet_of_nested_events,
    write_mapped_ttree,
    write_rntuple_of_events,
    write_parquet_of_events,
    write_padded_ttree,
    write_relative_hdf5,
    write_indexed_members,
    write_pfnano,
    write_pfnano_rntuple,
    write_nanoaod_v15,
    write_jetclass,
    write_energyflow,
]


@pytest.fixture(scope="module")
def tagger():
    return wj.load(REPOSITORY / "tests/stored/format-1/particles")


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_the_same_jets_and_scores(tmp_path, tagger, write):
    path, options = write(tmp_path)
    jets = wj.read_jets(path, **options)
    particles = jets.constituents
    assert particles.pdg_id.to_list() == PARTICLES.pdg_id.to_list()
    assert particles.charge.to_list() == PARTICLES.charge.to_list()
    np.testing.assert_allclose(ak.flatten(particles.pt), ak.flatten(PARTICLES.pt), rtol=1e-5)
    phi_differences = np.asarray(ak.flatten(particles.phi - PARTICLES.phi))
    np.testing.assert_allclose(wrap_angle(phi_differences), 0, atol=1e-5)
    np.testing.assert_allclose(jets.pt, JETS.pt, rtol=0.02)
    np.testing.assert_allclose(tagger.score(jets), tagger.score(JETS), atol=1e-3)


@pytest.mark.parametrize("write", WRITERS)
def test_a_copy_or_a_url_gives_the_same_event_identities(tmp_path, write):
    path, options = write(tmp_path)
    copy = shutil.copy(path, tmp_path / f"copy{path.suffix}")
    jets, copied = wj.read_jets(path, **options), wj.read_jets(f"file://{copy}", **options)
    for name in ("pt", "event_id", "event_scope"):
        assert jets[name].to_list() == copied[name].to_list()


@pytest.mark.parametrize("write", WRITERS)
def test_empty_and_truncated_files_are_named(tmp_path, write):
    path, options = write(tmp_path)
    content = path.read_bytes()
    for fraction in (0, 0.5, 0.97):
        path.write_bytes(content[: int(fraction * len(content))])
        with pytest.raises(wj.WeakjetsError, match=f"{path.name}: it is empty, truncated"):
            wj.read_jets(path, **options)


def test_what_is_missing_is_named_with_its_neighbours(tmp_path):
    path, _ = write_mapped_ttree(tmp_path)
    with pytest.raises(wj.WeakjetsError, match="no tree 'Tree'; nearest: tree"):
        wj.read_jets(path, tree="Tree")
    with pytest.raises(wj.WeakjetsError, match="no jet_pt; nearest: jpt"):
        wj.read_jets(path, columns={"jets": {"pt": "jet_pt"}})
    path = write_ttree(tmp_path / "n.root", make_nanoaod_columns(), "Events")
    with pytest.raises(wj.WeakjetsError, match=r"no PFCands_pt.*JetPFCands_jetIdx"):
        wj.read_jets(path, constituents=True)
    with pytest.raises(wj.WeakjetsError, match=r"no PFCands_pt.*JetPFCands_jetIdx"):
        wj.jet_images(wj.read_jets(path)[1:])


def test_unknown_particle_ids_are_counted(tmp_path):
    columns = COLUMNS | {"cid": ak.where(ak.local_index(PARTICLES.pt) == 0, 0, PARTICLES.pdg_id)}
    with pytest.warns(wj.WeakjetsWarning, match="12 particles.*unknown PDG id"):
        wj.read_jets(write_ttree(tmp_path / "a.root", columns), columns=MAP)


def test_parquet_columns_of_any_type(tmp_path):
    table = {
        "sample": pa.array(["a", "b"]).dictionary_encode(),
        "tags": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int32())),
        "pt": pa.array([100, 200]).cast(pa.decimal128(22, 2)),
        "ntrk": pa.array([7, None]).dictionary_encode(),
        "half": pa.array(np.array([0.5, 2], "f2")),
        "time": pa.array([1, 2], pa.timestamp("s")),
    }
    parquet.write_table(pa.table(table), tmp_path / "a.parquet")
    jets = wj.read_jets(tmp_path / "a.parquet")
    assert (jets.pt.to_list(), jets.half.to_list()) == ([100, 200], [0.5, 2])
    np.testing.assert_equal(jets.ntrk.to_numpy(), [7, np.nan])
    with pytest.raises(wj.WeakjetsError, match="sample must hold numbers, but holds string"):
        wj.read_jets(tmp_path / "a.parquet", features=["sample"])


@pytest.mark.parametrize("name", ["label", "event", "weight"])
def test_text_in_a_known_column_is_named(tmp_path, name):
    path = save_parquet(tmp_path / "a.parquet", {"pt": [1.0], name: ["quark"]})
    with pytest.raises(wj.WeakjetsError, match=f"a.parquet: the column {name} must hold numbers"):
        wj.read_jets(path)


CSV_ROWS = "pt,ntrk,event,trigger\n1250.5,7,9007199254740993,TRUE\n300.25,,2,FALSE\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CSV_ROWS, "utf-8"),
        (CSV_ROWS.replace("\n", "\r\n"), "utf-8-sig"),
        (CSV_ROWS.replace(",", "\t"), "utf-16"),
        ("sep=;\n" + CSV_ROWS.replace(",", ";").replace(".", ","), "cp1252"),
        (CSV_ROWS.replace(",", ";").replace(".", ",").replace("1250", "1.250"), "utf-8"),
        (CSV_ROWS.replace("1250.5", '"1,250.5"').replace(",,", ",#N/A,"), "utf-8"),
        ("Jets über 200 GeV,,,\n,,,\n" + CSV_ROWS + ",,,\n\nTotal,7,,\n", "cp1252"),
        (CSV_ROWS.replace(",", " , ").replace("\n", ",,\n"), "utf-8"),
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    jets = wj.read_jets(tmp_path / "a.csv")
    assert jets.pt.to_list() == [1250.5, 300.25]
    assert jets.event.to_list() == [2**53 + 1, 2]
    assert jets.trigger.to_list() == [1, 0]
    np.testing.assert_equal(jets.ntrk.to_numpy(), [7, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pt;ntrk\n1,250;7\n", "'1,250' in line 2, whose separator may mark decimals or thousands"),
        ("pt,ntrk\n250.5,7\n260 GeV,8\n", "'260 GeV' in line 3"),
        ("pt,ntrk\n250.5,7\n260,5,8\n", "line 3 has more cells than the header"),
        ("pt,ntrk\n250.5,7\n260.", "truncated: its last line has fewer cells"),
        ("pt,event\n250.5,1.23457E+11\n", "'1.23457E\\+11' in line 2"),
        ("250.5,7\n260.5,8\n", "no header row"),
        ("pt,pt\n1,2\n", "two columns of that name"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*is not read")
def test_ambiguous_csv_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(wj.WeakjetsError, match=message):
        wj.read_jets(tmp_path / "a.csv")


def test_a_numeric_csv_column_is_never_dropped_silently(tmp_path):
    (tmp_path / "a.csv").write_text("pt,x,name\n250,1.5,a\n260,2.5?,b\n")
    with pytest.warns(wj.WeakjetsWarning, match=r"column x is not read.*'2\.5\?' in line 3"):
        assert "x" not in wj.read_jets(tmp_path / "a.csv").fields


def write_hepmc(path, version, weights=None, parton_status=11):
    run_info = pyhepmc.GenRunInfo()
    run_info.weight_names = list(weights or {})
    with pyhepmc.open(path, "w", format=version) as file:
        for number in range(3):
            event = pyhepmc.GenEvent(pyhepmc.Units.MEV, pyhepmc.Units.MM)
            event.event_number, event.run_info = number, run_info
            event.weights = list((weights or {}).values())
            vertex = pyhepmc.GenVertex()
            for sign in (1, -1):
                vertex.add_particle_in(pyhepmc.GenParticle((0, 0, sign * 1e6, 1e6), 2212, 4))
            parton = (21 if number else 2, parton_status)
            for pdg_id, status in ((211, 1), (22, 1), (12, 1), (111, 2), parton):
                vertex.add_particle_out(pyhepmc.GenParticle((20e3, 0, 0, 20e3), pdg_id, status))
            event.add_vertex(vertex)
            file.write(event)
    return path


@pytest.mark.parametrize("version", ["hepmc2", "hepmc3"])
@pytest.mark.parametrize("name", ["a.hepmc", "a.hepmc.gz", "a.hepmc.zst", "a.dat"])
def test_hepmc_uses_visible_final_particles_in_the_files_unit(tmp_path, version, name):
    path = write_hepmc(tmp_path / name, version)
    jets = wj.read_jets(path, format="hepmc" if name == "a.dat" else None)
    assert jets.pt.to_list() == pytest.approx([40] * 3)
    assert jets.event.to_list() == [0, 1, 2]


@pytest.mark.parametrize("version", ["hepmc2", "hepmc3"])
@pytest.mark.parametrize("parton_status", [11, 23])
def test_hepmc_has_the_named_nominal_weight_and_labels(tmp_path, version, parton_status):
    weights = {"MEWeight": 1e-10, "Weight": 250.0, "WeightNormalisation": 3.0}
    jets = wj.read_jets(write_hepmc(tmp_path / "a.hepmc", version, weights, parton_status))
    assert jets.weight.to_list() == [250] * 3
    assert jets.label.to_list() == [1, 0, 0]


@pytest.mark.filterwarnings("ignore:.*no END_EVENT_LISTING")
@pytest.mark.parametrize("version", ["hepmc2", "hepmc3"])
def test_damaged_hepmc_is_never_read_in_part(tmp_path, version):
    text = write_hepmc(tmp_path / "whole.hepmc", version).read_bytes()
    last_line, last_event = text.rindex(b"\nP ") + 1, text.rindex(b"\nE ") + 1
    for name, content in {
        "events.hepmc": text[:last_event],
        "lines.hepmc": text[:last_line],
        "lines.hepmc.gz": gzip.compress(text[:last_line]),
        "digits.hepmc": text[: last_line + 30],
        "empty.hepmc": b"",
        "a.hepmc.gz": gzip.compress(text)[:-30],
        "a.hepmc.xz": lzma.compress(text)[:-30],
    }.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(wj.WeakjetsError, match=f"{name}.*(truncated|empty)"):
            wj.read_jets(tmp_path / name)


def test_a_complete_compressed_stream_may_lack_the_end_marker(tmp_path):
    text = write_hepmc(tmp_path / "whole.hepmc", "hepmc3").read_bytes()
    (tmp_path / "a.hepmc.gz").write_bytes(gzip.compress(text[: text.rindex(b"HepMC::")]))
    with pytest.warns(wj.WeakjetsWarning, match="no END_EVENT_LISTING"):
        assert len(wj.read_jets(tmp_path / "a.hepmc.gz")) == 3
