"""Delphes's input and the matching of its jets, without the program."""

import struct

import awkward as ak
import numpy as np
import pytest

from weakjets.config.simulation import SimulationConfig, compute_detector_key
from weakjets.errors import WeakjetsError
from weakjets.jets.labels import compute_matched_truth_columns
from weakjets.simulation.delphes.card import build_job_card, load_detector_card
from weakjets.simulation.delphes.encoding import encode_events
from weakjets.simulation.delphes.pileup import write_pileup_library


def build_particle(pdg_id, px, pz, mass=0.0):
    return {"px": px, "py": 0.0, "pz": pz, "mass": mass, "pdg_id": pdg_id}


def write_card(directory, modules="Tracker EFlowMerger BTagging", resolution=0.1):
    directory.mkdir(exist_ok=True)
    (directory / "resolution.tcl").write_text(f"set Resolution {resolution}\n")
    path = directory / "card.tcl"
    path.write_text(f"set ExecutionPath {{\n# PileUpMerger\n{modules}\n}}\nsource resolution.tcl\n")
    return str(path)


def read_stdhep_block(block):
    """Return the event number, and the six arrays of the HEPEVT record."""
    block_type, size, _, _, event_number, particle_count = struct.unpack_from(">iii4sii", block)
    assert (block_type, size) == (101, len(block))
    arrays, offset = [], 24
    for dtype, width in ((">i4", 1), (">i4", 1), (">i4", 2), (">i4", 2), (">f8", 5), (">f8", 4)):
        assert struct.unpack_from(">i", block, offset) == (width * particle_count,)
        arrays.append(np.frombuffer(block, dtype, width * particle_count, offset + 4).tolist())
        offset += 4 + np.dtype(dtype).itemsize * width * particle_count
    assert offset == len(block)
    return event_number, arrays


def test_encoded_events_hold_only_detectable_particles():
    pion = build_particle(211, 3.0, 4.0, 0.14)
    neutrino, beam_remnant = build_particle(12, 9.0, 0.0), build_particle(2212, 0.1, 900.0)
    chunks = [ak.Array([[pion, neutrino, beam_remnant], [neutrino]]), ak.Array([[pion, pion]])]
    event_numbers, events = zip(*map(read_stdhep_block, encode_events(chunks)), strict=True)
    assert event_numbers == (0, 1, 2)
    for count, arrays in zip((1, 0, 2), events, strict=True):
        status, pdg_id, mothers, daughters, momenta, vertices = arrays
        assert status == [1] * count and pdg_id == [211] * count
        assert momenta == pytest.approx([3, 0, 4, np.hypot(5, 0.14), 0.14] * count, rel=1e-12)
        assert not any(mothers + daughters + vertices)


@pytest.mark.parametrize(
    ("pileup", "event_count", "expected_size"), [(0, 9, 0), (5, 9, 3), (5, 21, 5), (5, 99, 7)]
)
def test_the_pileup_library_follows_the_shard(
    tmp_path, monkeypatch, pileup, event_count, expected_size
):
    for name, value in (("MIN_LIBRARY_SIZE", 3), ("MAX_LIBRARY_SIZE", 7), ("MAX_BATCH_EVENTS", 4)):
        monkeypatch.setattr(f"weakjets.simulation.delphes.pileup.{name}", value)
    path = tmp_path / "library.pileup"
    write_pileup_library(path, SimulationConfig(detector="cms", pileup=pileup), event_count, 1)
    assert struct.unpack(">q", path.read_bytes()[-8:]) == (expected_size,)


def test_a_jet_without_a_particle_level_match_has_no_label():
    jets = ak.Array({"rapidity": [0.0, 0.0], "phi": [0.1, 2.0]})
    partons = ak.Array([[build_particle(21, 200.0, 0.0) | {"status": 23}]] * 2)
    truth_jets = ak.Array([[{"pt": 190.0, "rapidity": 0.0, "phi": 0.0}]] * 2)
    columns = compute_matched_truth_columns(jets, partons, truth_jets, radius=0.4)
    assert columns["label"].tolist() == columns["cone_label"].tolist() == [0, -1]
    assert columns["parton_id"].tolist() == [21, 0]
    np.testing.assert_array_equal(columns["truth_pt"], [190, np.nan])


def test_a_card_is_hashed_by_its_content_and_sourced_files(tmp_path):
    first, copy, changed = (
        compute_detector_key(SimulationConfig(detector=write_card(tmp_path / name, **changes)))
        for name, changes in (("a", {}), ("b", {}), ("c", {"resolution": 0.2}))
    )
    assert first == copy != changed


def test_a_job_card_stops_at_particle_flow(tmp_path):
    simulation = SimulationConfig(detector=write_card(tmp_path), radius=0.8)
    card = build_job_card(load_detector_card(simulation), simulation, seed=5)
    assert "set Resolution 0.1" in card and "set ParameterR 0.8" in card
    assert "set ExecutionPath {Tracker EFlowMerger WeakjetsJetFinder" in card
    assert "MeanPileUp" not in card


@pytest.mark.parametrize(
    ("modules", "pileup", "message"),
    [
        ("Tracker", 0, "no module EFlowMerger"),
        ("EFlowMerger", 20, "pileup = 20 needs a module PileUpMerger"),
    ],
)
def test_a_card_without_a_required_module_is_refused(tmp_path, modules, pileup, message):
    with pytest.raises(WeakjetsError, match=message):
        load_detector_card(SimulationConfig(detector=write_card(tmp_path, modules), pileup=pileup))


def test_a_missing_or_recursive_card_is_refused(tmp_path):
    path = tmp_path / "card.tcl"
    with pytest.raises(WeakjetsError, match="cannot read the Delphes card"):
        load_detector_card(SimulationConfig(detector=str(path)))
    path.write_text("source card.tcl\n")
    with pytest.raises(WeakjetsError, match="levels deep"):
        load_detector_card(SimulationConfig(detector=str(path)))
