"""The detector stage: the events of a shard whose reconstructed jets pass the selection."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.selection import SelectionConfig
from weakjets.config.simulation import DetectorJobConfig, compute_detector_key
from weakjets.io.trees import iterate_tree, read_header, write_tree
from weakjets.jets.events import select_jets
from weakjets.progress import log, track_progress
from weakjets.simulation.delphes.card import load_detector_card
from weakjets.simulation.delphes.detector import run_delphes
from weakjets.simulation.seeds import compute_entropy
from weakjets.simulation.truth_jets import build_truth_jets, get_truth_jet_definition

CHUNK_EVENTS = 1000
STAMP_KEYS = {"kind", "format", "versions", "entries"}  # which write_tree adds to each header


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Simulate the detector for the shard that `settings` describe."""
    simulate_detector(DetectorJobConfig.parse(settings), output)


def simulate_detector(job: DetectorJobConfig, output: Path, overwrite: bool = True) -> None:
    """Write an events file whose `particles` are the particle-flow candidates in jets.

    Each event keeps its number, weight, partons and `truth_jets`, and gains `npv`. If the input has
    no `truth_jets`, they are clustered here.
    """
    simulation, header = job.simulation, read_header(job.path)
    card, event_count = load_detector_card(simulation), header["entries"]
    stream = [header[key] for key in ("physics_key", "seed", "split", "shard")]
    entropy = compute_entropy(*stream, compute_detector_key(simulation))
    truth_jet_definition = get_truth_jet_definition(simulation)
    has_truth_jets = header.get("truth_jets") == truth_jet_definition
    fields = ["event", "weight", "partons", "truth_jets" if has_truth_jets else "particles"]
    jet_count = 0
    with (
        write_tree(output, "events", overwrite) as tree,
        track_progress("Delphes", event_count) as report_progress,
        run_delphes(
            card, simulation, _iterate_particles(job.path, report_progress), event_count, entropy
        ) as detector_output,
    ):
        for index, events in enumerate(iterate_tree(job.path, "events", CHUNK_EVENTS, fields)):
            start = index * CHUNK_EVENTS
            reconstructed = detector_output.read_events(start, start + len(events))
            _, event_indices = select_jets(
                reconstructed["particles"], simulation.radius, simulation.selection, False
            )
            jet_count += len(event_indices)
            row_indices = np.unique(event_indices)
            events, reconstructed = events[row_indices], reconstructed[row_indices]
            if not has_truth_jets:
                events["truth_jets"] = _cluster_truth_jets(
                    events["particles"], **truth_jet_definition
                )
            for name in reconstructed.fields:
                events[name] = reconstructed[name]
            tree.extend(events)
        tree.header = {key: header[key] for key in header.keys() - STAMP_KEYS} | {
            "simulation": simulation.to_dict(),
            "selection": simulation.selection.to_dict(),
            "truth_jets": truth_jet_definition,
            "detector": {
                "card_sha256": hashlib.sha256(card.encode()).hexdigest(),
                "events": event_count,
                "jets": jet_count,
            },
        }
    log.info("Delphes: %d jets from %d events", jet_count, event_count)


def _iterate_particles(path: str, report_progress: Callable[[int], None]) -> Iterator[ak.Array]:
    for index, events in enumerate(iterate_tree(path, "events", CHUNK_EVENTS, ["particles"])):
        report_progress(index * CHUNK_EVENTS)
        yield events["particles"]


def _cluster_truth_jets(particles: ak.Array, radius: float, pt_min: float) -> ak.Array:
    jets, event_indices = select_jets(particles, radius, SelectionConfig(pt_min=pt_min), False)
    return build_truth_jets(jets, event_indices, len(particles), pt_min)
