"""The fraction of the selected jets that a sample's pTHat range leaves out.

python -m benchmarks.pthat dijet --pt-min 45 --pt-max 55

With `--detector cms`, it is instead the fraction of reconstructed jets whose event has no
particle-level jet in the generated window.
"""

import tempfile
import time
from pathlib import Path

import awkward as ak
import numpy as np
import typer

import weakjets as wj
from benchmarks.timing import print_row
from weakjets.cli.options import add_config_options
from weakjets.config.simulation import DetectorJobConfig, GenerateJobConfig, SimulationConfig
from weakjets.io.trees import read_tree
from weakjets.simulation.pythia.generator import PythiaGenerator
from weakjets.simulation.pythia.margins import compute_initial_margins
from weakjets.workflow.stages.detector import simulate_detector
from weakjets.workflow.stages.generate import generate_events

# The reference extends this far below the automatic range. It cannot reach 0, where the cross
# section diverges.
REFERENCE_FRACTION = 0.8
# A part of the range ends early with this many jets, which give its cross section to 7%.
SUFFICIENT_JET_COUNT = 200


def measure_cross_section(process, simulation, pthat_range, seconds):
    """Return the selected cross section within `pthat_range`, and its error, in pb."""
    simulation = simulation.copy_with_overrides(
        pthat_min=pthat_range[0], pthat_max=pthat_range[1], audit_every=10**9
    )
    generator = PythiaGenerator(GenerateJobConfig(process=process, jets=1, simulation=simulation))
    generator.veto.is_calibrating = False
    generator.veto.margins = [
        (low, 1.4 * simulation.pt_max + 30) for low, _ in compute_initial_margins(simulation)
    ]
    with generator.start():
        deadline = time.process_time() + seconds
        while time.process_time() < deadline and generator.counts.passed < SUFFICIENT_JET_COUNT:
            generator.generate_batch(20)
        per_event, count = generator.get_cross_section_per_weight(), generator.counts.passed
    return per_event * count, per_event * max(count, 1) ** 0.5


def report_pthat_loss(process, simulation, seconds):
    """Print the fraction of jets from below and above the range."""
    low, high = simulation.get_pthat_range(process)
    open_window = simulation.copy_with_overrides(pt_max=simulation.pt_max + 1, pthat_min=None)
    floor = REFERENCE_FRACTION * open_window.get_pthat_range(process)[0]
    ranges = [(low, high), (floor, low)]
    if high < simulation.energy / 2:
        ranges.append((high, simulation.energy / 2))
    values, errors = np.transpose(
        [measure_cross_section(process, simulation, limits, seconds) for limits in ranges]
    )
    loss = values[1:].sum() / values.sum()
    error = np.hypot(loss * errors[0], (1 - loss) * np.linalg.norm(errors[1:])) / values.sum()
    print_row(f"{process}, pTHat {low:g} to {high:g} GeV", f"{loss:.2%} ± {error:.2%}")


def report_migration_loss(process, simulation, jet_count):
    """Print the fraction of reconstructed events that only a wider generated window has."""
    low, high = simulation.generated_pt_range
    wider = simulation.copy_with_overrides(
        generated_pt_min=0.6 * low,
        generated_pt_max=2 * high,
        pthat_min=simulation.get_pthat_range(process)[0],
    )
    with tempfile.TemporaryDirectory() as directory:
        generated, reconstructed = Path(directory, "events.root"), Path(directory, "detector.root")
        job = GenerateJobConfig(process=process, jets=jet_count, simulation=wider)
        generate_events(job, generated)
        simulate_detector(DetectorJobConfig(path=str(generated), simulation=wider), reconstructed)
        truth_jets, jets = (
            read_tree(reconstructed, "events").truth_jets,
            wj.read_jets(reconstructed),
        )
    is_central = abs(truth_jets.rapidity) <= simulation.generated_selection.rapidity_max
    is_kept = ak.any((truth_jets.pt >= low) & (truth_jets.pt <= high) & is_central, axis=1)
    # A jet without a particle-level match comes from pile-up, and no window retains those.
    is_matched = np.isfinite(jets.truth_pt)
    print_row(
        f"{process}, generated {low:g} to {high:g} GeV",
        f"{ak.sum(is_matched & ~is_kept[jets.entry])} of {ak.sum(is_matched)} matched jets; "
        f"{ak.sum(~is_matched)} pile-up jets",
    )


@add_config_options()
def main(process: str, simulation: SimulationConfig, seconds: float = 30, jets: int = 1000):
    """Measure each part of the range for up to `seconds`, or use `jets` with a detector."""
    if simulation.detector is None:
        report_pthat_loss(process, simulation, seconds)
    else:
        report_migration_loss(process, simulation, jets)


if __name__ == "__main__":
    typer.run(main)
