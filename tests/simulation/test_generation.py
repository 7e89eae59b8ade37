"""Pythia shards: their jets, random streams, veto and settings."""

import awkward as ak
import numpy as np
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

import weakjets as wj
from tests.helpers import REPOSITORY
from weakjets.config.simulation import CALIBRATION_JETS, GenerateJobConfig, SimulationConfig
from weakjets.io.trees import read_header, read_tree
from weakjets.simulation.pythia.generator import PythiaGenerator
from weakjets.simulation.pythia.lines import read_user_line
from weakjets.simulation.pythia.margins import PAPER_MARGINS, Calibration
from weakjets.simulation.pythia.settings import create_pythia, seed_pythia, start_pythia
from weakjets.simulation.seeds import compute_entropy
from weakjets.simulation.summary import format_veto_loss, summarize_generation
from weakjets.workflow.stages import run_stage

pytestmark = pytest.mark.xdist_group("simulation")
NO_MPI = ["PartonLevel:MPI = off"]


def generate_shard(path, **settings):
    run_stage("generate", {"process": "z_quark", "jets": 5} | settings, path)
    return path


def run_generator(process, event_count, margins, **settings):
    job = GenerateJobConfig(process=process, jets=1, simulation=SimulationConfig(**settings))
    generator = PythiaGenerator(job)
    generator.veto.margins, generator.veto.is_calibrating = margins, False
    with generator.start():
        generator.generate_batch(event_count)
        return generator.get_header()["counts"]


@pytest.fixture(scope="module")
def pythia():
    return create_pythia()


@pytest.mark.parametrize(
    ("process", "label", "count", "count_std", "width"),
    [("z_quark", 1, 26.7, 9.9, 0.0469), ("z_gluon", 0, 40.7, 11.4, 0.0758)],
)
def test_samples_match_the_reference(tmp_path, process, label, count, count_std, width):
    path = generate_shard(tmp_path / "events.root", process=process, jets=250)
    jets = wj.read_jets(path)
    assert len(jets) == len(read_tree(path, "events")) == len(np.unique(jets.event)) == 250
    assert ak.all(
        (jets.pt >= 250) & (jets.pt <= 275) & (abs(jets.rapidity) <= 2) & (jets.label == label)
    )
    assert not set(abs(ak.flatten(jets.constituents.pdg_id))) & {12, 14, 16}
    values = wj.observables(jets)
    assert values["n"].mean() == pytest.approx(count, abs=3 * count_std / 250**0.5)
    assert values["width"].mean() == pytest.approx(width, abs=3 * 0.04 / 250**0.5)
    assert uproot.open(path).classname_of("events") == "TTree"
    header = read_header(path)
    assert header["counts"]["vetoed"] > header["counts"]["simulated"]
    assert "PhaseSpace:pTHatMin = 200.0" in header["pythia_settings"]
    assert (
        "200 to 330 GeV, as in the paper; leaves out" in summarize_generation([header]).pthat_note
    )


def test_a_shard_is_reproducible_and_the_start_of_a_larger_one(tmp_path):
    small, large = (
        read_tree(generate_shard(tmp_path / f"{count}.root", jets=count), "events")
        for count in (3, 25)
    )
    assert small.to_list() == large[:3].to_list()


def test_both_leading_jets_count_towards_a_shard(tmp_path):
    simulation = {"leading": 2, "pt_min": 200, "pt_max": 500, "pthat_min": 220, "pythia": NO_MPI}
    path = generate_shard(tmp_path / "a.root", process="dijet", jets=30, simulation=simulation)
    jets = wj.read_jets(path)
    assert len(jets) in (30, 31) and len(np.unique(jets.event)) < 28
    note = summarize_generation([read_header(path)]).pthat_note
    assert note == "above 220 GeV; may leave out over 1% of the jets"


def test_events_for_a_detector_store_truth_jets_and_keep_their_labels(tmp_path):
    simulation = {"detector": "cms", "pthat_min": 250, "pythia": NO_MPI}
    path = generate_shard(tmp_path / "events.root", simulation=simulation)
    assert read_header(path)["truth_jets"] == {"radius": 0.4, "pt_min": 62.5}
    jets, truth_jets = wj.read_jets(path), read_tree(path, "events").truth_jets
    assert ak.min(truth_jets.pt) >= 62.5 and set(jets.pt) <= set(ak.flatten(truth_jets.pt))
    assert ak.all(jets.label == 1) and "truth_pt" not in jets.fields


def test_streams_of_thousands_of_shards_and_adjacent_seeds_are_distinct():
    streams = [
        (key, seed, split, shard)
        for key in "ab"
        for seed in (0, 1)
        for split in ("train", "test")
        for shard in range(3000)
    ]
    assert len({compute_entropy(*stream) for stream in streams}) == len(streams)
    pythia, draws = start_pythia("dijet", SimulationConfig(pythia=NO_MPI)), []
    initial_state = pythia.rndm.getState()
    for stream in streams[::100] + streams[:1]:
        pythia.rndm.setState(initial_state)
        seed_pythia(pythia, compute_entropy(*stream))
        draws.append([pythia.rndm.flat() for _ in range(100)])
    assert draws.pop() == draws[0]
    assert len(np.unique(draws)) == np.size(draws)
    assert np.mean(draws) == pytest.approx(0.5, abs=0.01)


def test_flavours_and_a_stale_data_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHIA8DATA", str(tmp_path / "missing"))
    path = generate_shard(tmp_path / "a.root", simulation={"flavours": "s", "pythia": NO_MPI})
    assert set(np.abs(wj.read_jets(path).parton_id)) == {3}


def test_the_audit_finds_what_tight_margins_lose():
    losses = []
    for margins in (PAPER_MARGINS, [(0, 1e4), (0, 1e4), (275, 280)]):
        counts = run_generator("z_gluon", 800, margins, audit_every=1, pythia=NO_MPI)
        losses.append(counts["lost"] / (counts["lost"] + counts["passed"]))
    assert losses[0] < 0.03 < 0.5 < losses[1]


def test_the_cross_section_does_not_depend_on_a_bias_or_the_veto():
    bias = ["PhaseSpace:bias2Selection = on", "PhaseSpace:bias2SelectionRef = 100"]
    fast = [*NO_MPI, "HadronLevel:all = off"]
    window = {"pt_min": 250, "pt_max": 400, "pthat_min": 200, "pthat_max": 600}
    margins = [(235, 450)] * 3
    reference = run_generator("dijet", 1500, None, pythia=fast, **window)
    for lines in (fast, fast + bias):
        counts = run_generator("dijet", 600, margins, pythia=lines, **window)
        assert counts["vetoed"] > 200
        assert counts["cross_section_pb"] == pytest.approx(reference["cross_section_pb"], rel=0.15)


def test_other_settings_calibrate_their_own_margins(tmp_path, monkeypatch):
    monkeypatch.setattr("weakjets.simulation.pythia.margins.PROVISIONAL_JETS", 30)
    monkeypatch.setattr("weakjets.simulation.pythia.margins.CALIBRATION_JETS", 100)
    settings = {"simulation": {"pt_min": 100, "pt_max": 115, "pythia": NO_MPI}}
    calibrated = generate_shard(tmp_path / "a.root", jets=100, **settings)
    margins = read_header(calibrated)["margins"]
    assert 80 < margins[-1][0] < 102 and 110 < margins[-1][1] < 160
    reused = generate_shard(tmp_path / "b.root", shard=1, veto_from=str(calibrated), **settings)
    assert read_header(reused)["margins"] == margins and read_header(reused)["counts"]["vetoed"]
    note = summarize_generation([read_header(reused)]).pthat_note
    assert note.endswith("leaves out under 1% of the jets of the Z's own scattering")

    uncalibrated = generate_shard(tmp_path / "c.root", **settings)
    assert read_header(uncalibrated)["margins"][-1][0] < 80
    with pytest.raises(wj.WeakjetsError, match="no final margins"):
        generate_shard(tmp_path / "d.root", veto_from=str(uncalibrated), **settings)
    with pytest.raises(wj.WeakjetsError, match="other settings"):
        generate_shard(tmp_path / "d.root", veto_from=str(calibrated))


@pytest.mark.parametrize("pt", [50, 500])
def test_calibrated_margins_lose_under_three_per_mille_at_any_pt(pt):
    rng, losses = np.random.default_rng(0), []
    # Six independent tails, whose width does not scale with the pT.
    tested = pt + rng.laplace(scale=5, size=(50_000, 3, 2))
    for _ in range(20):
        calibration = Calibration(SimulationConfig())
        fitted = pt + rng.laplace(scale=5, size=(CALIBRATION_JETS, 3, 2))
        calibration.add_events(fitted, np.ones(CALIBRATION_JETS, bool), 10**6)
        minima, maxima = np.transpose(calibration.margins)
        losses.append(((tested[..., 0] < minima) | (tested[..., 1] > maxima)).any(axis=1).mean())
    assert np.mean(losses) < 0.0015 and max(losses) < 0.003


def test_a_veto_that_would_not_save_time_is_disabled():
    jet_pts = np.random.default_rng(0).uniform(200, 300, (4000, 3, 2))
    calibration = Calibration(SimulationConfig())
    calibration.add_events(jet_pts, np.arange(4000) < 2000, 4000)
    assert calibration.is_final and calibration.margins is None


def test_the_paper_window_keeps_the_authors_pthat_range():
    assert SimulationConfig().get_pthat_range("dijet") == (200, 330)
    assert SimulationConfig(pthat_min=100).get_pthat_range("z_jet") == (100, 330)
    assert SimulationConfig(detector="cms").get_pthat_range("z_jet")[0] < 150


@given(pt_min=st.floats(10, 3000), radius=st.floats(0.05, 2))
def test_the_automatic_pthat_range_is_open_above_and_wide_below(pt_min, radius):
    simulation = SimulationConfig(pt_min=pt_min, pt_max=pt_min + 11, radius=radius)
    for process, max_fraction in (("dijet", 0.53), ("z_quark", 0.66)):
        low, high = simulation.get_pthat_range(process)
        assert 1 < low < max_fraction * pt_min and high == 6500


@pytest.mark.parametrize("veto", [True, False])
def test_an_impossible_selection_stops_and_leaves_no_file(tmp_path, monkeypatch, veto):
    monkeypatch.setattr("weakjets.workflow.stages.generate.ZERO_ACCEPTANCE_EVENTS", 100)
    lines = [*NO_MPI, "PartonLevel:ISR = off"]
    simulation = {"pthat_min": 20, "pthat_max": 25, "pythia": lines, "veto": veto}
    with pytest.raises(wj.WeakjetsError, match=r"none of \d+ dijet events with 20 < pTHat < 25"):
        generate_shard(tmp_path / "a.root", process="dijet", simulation=simulation)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "line",
    [
        "PartonLevel:MPi2 = off",
        "PartonLevel:MPI = of",
        "Tune:pp = 99",
        "StringZ:aLund = 0,5",
        "TimeShower:alphaSvalue = 1.3",
        "Random:seed = 3",
        "Beams:frameType = 2",
        "Beams:eA = 4000",
        "310:mayDecay = tru",
        "310:mayDecai = off",
        "6:m0 = 172,5",
        "23:onMode = of",
        "23:onIfAny = 12,14",
        "23:3:bRatio = 0,5",
        "23:addChannel = 1 0,5 0 11 -11",
        "99999:m0 = 3",
        "Bottomonium:states(3S1) = {553, 10x}",
        "# x",
    ],
)
def test_invalid_pythia_lines_are_quoted(pythia, line):
    with pytest.raises(wj.WeakjetsError) as error:
        read_user_line(pythia, line)
    assert line in str(error.value)


def test_valid_pythia_lines_are_applied(pythia):
    for line in (
        "310:mayDecay = off",
        "6:m0 = 1.725e2 ! the pole mass",
        "23:onIfAny = 11 13",
        "23:addChannel = 1 0.5 0 11 -11",
        "TimeShower:alphaSvalue 0.118",
        "UncertaintyBands:List = {a fsr:muRfac=2, b fsr:muRfac=0.5}",
        "Bottomonium:states(3S1) = {553, 100553, 200553}",
    ):
        read_user_line(pythia, line)
    assert pythia.particleData.m0(6) == 172.5 and not pythia.particleData.mayDecay(310)
    assert pythia.parm("TimeShower:alphaSvalue") == 0.118


def test_veto_loss_and_its_limit():
    counts = {"passed": 9700, "vetoed": 80_000, "audited": 800, "lost": 0}
    assert format_veto_loss([counts]).startswith("< 3.00%")
    assert format_veto_loss([counts | {"lost": 3}]).startswith("3.00%, <")
    assert format_veto_loss([counts | {"vetoed": 0}]) == "no veto"


def test_a_released_events_file_is_summarized():
    summary = summarize_generation([read_header(REPOSITORY / "tests/stored/format-1/events.root")])
    assert summary.origin.startswith("Pythia 8.317.2, ") and summary.trial_count > 0
