"""The fraction of jets that the early veto loses.

python -m benchmarks.veto_audit z_quark --jets 4000 --pt-min 45 --pt-max 55

Events are simulated with very loose margins, and the real ones are applied afterwards. Outside
the paper's settings, they are calibrated on random subsets of the jets and tested on the rest.
"""

import awkward as ak
import numpy as np
import typer

import weakjets as wj
from benchmarks.timing import print_row
from weakjets.cli.options import add_config_options
from weakjets.config.simulation import CALIBRATION_JETS, GenerateJobConfig, SimulationConfig
from weakjets.jets.events import cluster_and_label_events
from weakjets.simulation.pythia.generator import PythiaGenerator
from weakjets.simulation.pythia.margins import PAPER_MARGINS, Calibration
from weakjets.simulation.summary import format_veto_loss

SEED, CALIBRATION_COUNT = 101, 100


class Recorder(Calibration):
    """A calibration that keeps its initial margins, and records the events that pass."""

    def __init__(self, simulation):
        super().__init__(simulation)
        self.passed_jet_pts = []

    def add_events(self, jet_pts, passed, trial_count):
        """Record the checkpoints' pT of the events that passed."""
        self.passed_jet_pts.append(jet_pts[passed])


def simulate_jets(process, simulation, jet_count, seed):
    """Return selected jets, their events' pT at the checkpoints, and the generator's counts."""
    job = GenerateJobConfig(process=process, jets=jet_count, seed=seed, simulation=simulation)
    generator = PythiaGenerator(job)
    generator.calibration = recorder = Recorder(simulation)
    generator.veto.margins, generator.veto.is_calibrating = recorder.margins, True
    parts = []
    with generator.start():
        while generator.counts.passed < jet_count:
            batch = generator.generate_batch(250)
            events = batch.events[batch.passed]
            parts += cluster_and_label_events(events, simulation.radius, simulation.selection)[:1]
        counts = generator.get_header()["counts"]
    return ak.concatenate(parts), np.concatenate(recorder.passed_jet_pts), counts


def find_vetoed(jet_pts, margins):
    """Return whether `margins` reject each event."""
    minima, maxima = np.transpose(margins)
    return ((jet_pts[..., 0] < minima) | (jet_pts[..., 1] > maxima)).any(axis=1)


def measure_calibrated_losses(jet_pts, simulation):
    """Return the loss of each of several calibrations, on the jets that it did not use."""
    rng, losses = np.random.default_rng(SEED), []
    for _ in range(CALIBRATION_COUNT):
        fitted, tested = np.split(rng.permutation(jet_pts), [CALIBRATION_JETS])
        calibration = Calibration(simulation)
        calibration.add_events(fitted, np.ones(len(fitted), bool), trial_count=np.inf)
        losses.append(find_vetoed(tested, calibration.margins).mean())
    return losses


@add_config_options()
def main(process: str, simulation: SimulationConfig, jets: int = 10_000, seed: int = SEED):
    """Print the loss, and the unvetoed means of two observables."""
    selected, jet_pts, counts = simulate_jets(process, simulation, jets, seed)
    print_row(
        f"{process}, {len(jet_pts)} jets: lost to the loose margins", format_veto_loss([counts])
    )
    if simulation.has_paper_settings:
        print_row(
            "lost to the built-in margins", f"{find_vetoed(jet_pts, PAPER_MARGINS).mean():.2%}"
        )
    else:
        losses = measure_calibrated_losses(jet_pts, simulation)
        print_row(
            "lost after a calibration", f"mean {np.mean(losses):.2%}, worst {max(losses):.2%}"
        )
    for name, values in wj.observables(selected).items():
        if name in ("n", "width"):
            print_row(name, f"{values.mean():.4f} ± {values.std() / len(values) ** 0.5:.4f}")


if __name__ == "__main__":
    typer.run(main)
