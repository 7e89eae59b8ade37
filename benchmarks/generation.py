"""The speed of generation against the bare programs.

python -m benchmarks.generation pythia|herwig|delphes
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.timing import print_comparison, run_python, run_weakjets
from weakjets.config.simulation import DetectorJobConfig, GenerateJobConfig, SimulationConfig
from weakjets.io.trees import read_header, read_tree
from weakjets.simulation.delphes.encoding import encode_events
from weakjets.simulation.programs import DELPHES, find_program, run_program
from weakjets.simulation.pythia.settings import start_pythia
from weakjets.workflow.stages.detector import simulate_detector
from weakjets.workflow.stages.generate import generate_events

JET_COUNT, DETECTOR_JET_COUNT, BARE_EVENT_COUNT = 1500, 3000, 2000
WIDE_WINDOW = SimulationConfig(pt_min=200, pt_max=500, pthat_min=200, leading=2, veto=False)


def measure_pythia(process):
    """Return the CPU seconds per jet of `weakjets generate`, and of a bare `next()` loop."""
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/events.root"
        usage = run_weakjets(
            "generate", "--process", process, "--jets", JET_COUNT, "--seed", 202, "-o", path
        )
        counts = read_header(path)["counts"]
    pythia = start_pythia(process, SimulationConfig())
    start = time.process_time()
    for _ in range(BARE_EVENT_COUNT):
        pythia.next()
    seconds_per_event = (time.process_time() - start) / BARE_EVENT_COUNT
    return usage.cpu / JET_COUNT, seconds_per_event * counts["trials"] / counts["passed"]


def measure_cpu_seconds(function, *arguments):
    """Return the CPU seconds of a call, and the part of them that its subprocesses took."""

    def read_usage():
        return time.process_time(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = read_usage()
    function(*arguments)
    own, children = (end - start for start, end in zip(before, read_usage(), strict=True))
    return own + children, children


def compare_pythia():
    """Print the jets per CPU-second at the paper's settings."""
    processes = ("z_quark", "z_gluon")
    with ProcessPoolExecutor() as pool:
        costs = dict(zip(processes, pool.map(measure_pythia, processes), strict=True))
    costs["both"] = [sum(column) / len(processes) for column in zip(*costs.values(), strict=True)]
    for name, (own, bare) in costs.items():
        print_comparison(f"`generate`, {name}", "jets / CPU s", 1 / own, 1 / bare)


def compare_herwig(directory):
    """Print the cost of a Herwig job, and of the Herwig processes within it."""
    simulation = WIDE_WINDOW.copy_with_overrides(generator="herwig")
    job = GenerateJobConfig(process="dijet", jets=JET_COUNT, simulation=simulation)
    costs = measure_cpu_seconds(generate_events, job, directory / "events.root")
    print_comparison("Herwig job, against Herwig within it", "CPU s", *costs)


def compare_delphes(directory):
    """Print the cost of detector jobs, and of Delphes with its unchanged CMS card."""
    events, output = directory / "events.root", directory / "output.root"
    simulation = WIDE_WINDOW.copy_with_overrides(detector="cms")
    job = GenerateJobConfig(process="dijet", jets=DETECTOR_JET_COUNT, simulation=simulation)
    generate_events(job, events)
    stdhep = directory / "events.hep"
    stdhep.write_bytes(b"".join(encode_events([read_tree(events, "events")["particles"]])))
    card = find_program(DELPHES).parents[1] / "cards/delphes_card_CMS.tcl"
    _, bare = measure_cpu_seconds(run_program, DELPHES, [card, directory / "bare.root", stdhep])
    start_up = run_python("-c", "import weakjets.cli, weakjets.workflow.stages.detector, fastjet")
    for pileup in (0, 20):
        job = DetectorJobConfig(
            path=str(events), simulation=simulation.copy_with_overrides(pileup=pileup)
        )
        total, children = measure_cpu_seconds(simulate_detector, job, output)
        name = f"Detector job with pile-up {pileup}"
        print_comparison(f"{name}, against Delphes within it", "CPU s", total, children)
        total += start_up.cpu
        print_comparison("The same with Python's start-up", "CPU s", total, children)
        if not pileup:
            print_comparison("The same, against Delphes with its CMS card", "CPU s", total, bare)


def main(program: Annotated[str, typer.Argument()] = "pythia"):
    """Run the comparison for `program`."""
    with tempfile.TemporaryDirectory() as directory:
        if program == "herwig":
            compare_herwig(Path(directory))
        elif program == "delphes":
            compare_delphes(Path(directory))
        else:
            compare_pythia()


if __name__ == "__main__":
    typer.run(main)
