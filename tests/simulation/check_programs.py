"""Herwig and Delphes themselves, from the PATH: `pytest tests/simulation/check_programs.py`."""

import shutil
import subprocess
import sys
import tempfile

import awkward as ak
import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

import weakjets as wj
from tests.helpers import REPOSITORY
from weakjets.cli import app
from weakjets.config.simulation import DetectorJobConfig, GenerateJobConfig, SimulationConfig
from weakjets.io.trees import read_header, read_tree, write_tree
from weakjets.simulation.delphes.encoding import ETA_MAX, encode_events, encode_pileup_library
from weakjets.simulation.programs import DELPHES, find_program
from weakjets.workflow.stages.detector import simulate_detector
from weakjets.workflow.stages.generate import generate_events

# An explicit pthat_min keeps the acceptance high.
WINDOW = {"pt_min": 200, "pt_max": 330, "pthat_min": 200}
DETECTOR = SimulationConfig(**WINDOW, veto=False, detector="cms")


@pytest.fixture(autouse=True)
def check_no_temporary_file_is_left(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    yield
    assert not list(directory.iterdir())


@pytest.fixture(scope="module")
def pythia_events(tmp_path_factory):
    path = tmp_path_factory.mktemp("pythia") / "events.root"
    generate_events(GenerateJobConfig(process="z_gluon", jets=60, simulation=DETECTOR), path)
    return path


def reconstruct(events, output, **changes):
    job = DetectorJobConfig(path=str(events), simulation=DETECTOR.copy_with_overrides(**changes))
    simulate_detector(job, output)
    return output


@pytest.mark.parametrize(
    ("process", "label", "expected_count", "flavours"),
    [("z_quark", 1, 23.7, "uds"), ("z_gluon", 0, 34.6, "udscb")],
)
def test_herwig_jets_match_the_reference(tmp_path, process, label, expected_count, flavours):
    path = tmp_path / "events.root"
    options = [f"--{key.replace('_', '-')}={value}" for key, value in WINDOW.items()]
    options += ["--generator=herwig", f"--process={process}", f"--flavours={flavours}"]
    result = CliRunner().invoke(app, ["generate", *options, "--jets=60", "-o", str(path)])
    assert result.exit_code == 0, result.exception
    jets = wj.read_jets(path)
    assert len(jets) == len(np.unique(jets.event)) == 60
    assert ak.all((jets.pt >= 200) & (jets.pt <= 330) & (jets.label == label))
    assert set(np.abs(jets.parton_id)) <= {1, 2, 3, 21}
    assert np.median(np.asarray(jets.parton_dr)) < 0.2
    assert ak.mean(ak.num(jets.constituents)) == pytest.approx(expected_count, abs=3 * 10 / 60**0.5)
    header = read_header(path)
    assert header["generator"].startswith("Herwig 7.3")
    assert header["pdf_set"] == "NNPDF31_lo_as_0130"
    assert 0.3 < header["counts"]["cross_section_pb"] < 10


def test_a_line_that_herwig_rejects_is_reported_and_leaves_no_file(tmp_path):
    simulation = SimulationConfig(generator="herwig", herwig="set /Herwig/Shower/Missing:Value 1")
    job = GenerateJobConfig(process="dijet", jets=1, simulation=simulation)
    with pytest.raises(wj.WeakjetsError, match="/Herwig/Shower/Missing"):
        generate_events(job, tmp_path / "events.root")
    assert not list(tmp_path.iterdir())


def test_reconstructed_jets_are_selected_matched_and_reproducible(pythia_events, tmp_path):
    path = reconstruct(pythia_events, tmp_path / "first.root")
    jets = wj.read_jets(path)
    assert 45 < len(jets) == read_header(path)["detector"]["jets"] < 75
    assert ak.all((jets.pt >= 200) & (jets.pt <= 330) & (jets.label == 0) & (jets.npv == 1))
    response = np.asarray(jets.pt / jets.truth_pt)
    assert np.median(response) == pytest.approx(1, abs=0.06) and 0.02 < response.std() < 0.2
    assert set(ak.flatten(jets.constituents.pdg_id)) <= {211, -211, 22, 130, 11, -11, 13, -13}
    again = reconstruct(pythia_events, tmp_path / "second.root")
    assert read_tree(path, "events").to_list() == read_tree(again, "events").to_list()


def test_an_events_file_without_truth_jets_gives_the_same_jets(pythia_events, tmp_path):
    path = tmp_path / "events.root"
    with write_tree(path, "events") as tree:
        tree.extend(ak.without_field(read_tree(pythia_events, "events"), "truth_jets"))
        tree.header = read_header(pythia_events)
        del tree.header["truth_jets"]
    expected, clustered = (
        read_tree(reconstruct(events, tmp_path / name), "events").to_list()
        for events, name in ((pythia_events, "stored.root"), (path, "clustered.root"))
    )
    assert clustered == expected


@pytest.mark.parametrize("event_count", [0, 20])
def test_the_pileup_library_equals_that_of_the_converter(pythia_events, tmp_path, event_count):
    chunks = [read_tree(pythia_events, "events")["particles"][:event_count]]
    path = tmp_path / "library.pileup"
    events = b"".join(encode_events(chunks))
    subprocess.run(["stdhep2pileup", path], input=events, capture_output=True, check=True)
    assert b"".join(encode_pileup_library(chunks, ETA_MAX)) == path.read_bytes()


def test_charged_pileup_is_subtracted(pythia_events, tmp_path):
    clean, piled_up = (
        wj.read_jets(reconstruct(pythia_events, tmp_path / f"{pileup}.root", pileup=pileup))
        for pileup in (0, 60)
    )
    assert ak.mean(piled_up.npv) == pytest.approx(61, abs=4)

    def count_extra_constituents(charge):
        before, after = (
            ak.mean(ak.sum(abs(jets.constituents.charge) == charge, axis=1))
            for jets in (clean, piled_up)
        )
        return after - before

    # Without the subtraction, about 20 tracks would be added.
    assert abs(count_extra_constituents(charge=1)) < 3
    assert count_extra_constituents(charge=0) > 2


def test_a_users_card_is_applied(pythia_events, tmp_path):
    card = (find_program(DELPHES).parents[1] / "cards/delphes_card_ATLAS.tcl").read_text()
    path = tmp_path / "poor tracker.tcl"
    path.write_text(
        card + "\nnamespace eval ChargedHadronTrackingEfficiency {set EfficiencyFormula 0.1}\n"
    )
    jets = wj.read_jets(reconstruct(pythia_events, tmp_path / "out.root", detector=str(path)))
    assert len(jets) > 30 and ak.mean(ak.sum(jets.constituents.charge != 0, axis=1)) < 5

    path.write_text(card + "\nno_such_command\n")
    with pytest.raises(wj.WeakjetsError, match="no_such_command"):
        reconstruct(pythia_events, tmp_path / "failed.root", detector=str(path))
    assert not (tmp_path / "failed.root").exists()


def test_a_study_runs_herwig_and_delphes_once(tmp_path):
    for name in ("workflow", "envs"):
        shutil.copytree(REPOSITORY / name, tmp_path / name, symlinks=True)
    shutil.copy(REPOSITORY / "Snakefile", tmp_path)
    sample = {"name": "data", "process": "dijet", "generator": "herwig", "jets": {"test": 40}}
    simulation = WINDOW | {"leading": 2, "detector": "cms", "pileup": 10}
    study = {"name": "data", "shard_size": 40, "simulation": simulation, "samples": [sample]}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(study))

    def run_snakemake(*arguments, **options):
        command = [sys.executable, "-m", "snakemake", "cluster", "--cores=1", *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        return result.returncode, result.stdout + result.stderr

    status, output = run_snakemake(env={"PATH": "/usr/bin:/bin", "PYTHONPATH": REPOSITORY / "src"})
    assert status and "--sdm conda" in output and not (tmp_path / "results").exists()

    status, output = run_snakemake()
    assert status == 0, output
    [path] = tmp_path.glob("results/_samples/*/jets/test-00000.root")
    jets = wj.read_jets(path)
    assert set(jets["rank"]) == {0, 1} and {0, 1} <= set(jets.label) and ak.mean(jets.npv) > 5
    assert np.mean(jets.label == jets.cone_label) > 0.8
    assert not list(tmp_path.rglob("*.hepmc"))

    _, output = run_snakemake("--dry-run", "--forceall")
    assert "cluster_shard" in output
    assert "generate_shard" not in output and "simulate_detector_shard" not in output
