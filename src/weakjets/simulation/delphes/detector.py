"""Running Delphes on events, and reading its particle-flow candidates."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.simulation import SimulationConfig
from weakjets.errors import WeakjetsError
from weakjets.io.trees import open_root
from weakjets.jets import kinematics as kin
from weakjets.jets import species
from weakjets.simulation.delphes.card import (
    CANDIDATE_BRANCH,
    PILEUP_LIBRARY,
    VERTEX_BRANCH,
    build_job_card,
    has_pileup_module,
)
from weakjets.simulation.delphes.encoding import encode_events
from weakjets.simulation.delphes.pileup import write_pileup_library
from weakjets.simulation.programs import DELPHES, run_program

PION_MASS = 0.13957  # GeV
SEED_COUNT = 2**31 - 1  # Delphes reads the seed as a signed integer, and 0 selects the clock


class DetectorOutput:
    """The open output file of Delphes."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree

    def read_events(self, start: int, stop: int) -> ak.Array:
        """Return the `particles` and the number of vertices, `npv`, of a range of events.

        The candidates carry only what a detector knows: a class, a charge, and the pion's mass
        for all charged hadrons.
        """
        lists = {
            name: self._read_branch(f"{CANDIDATE_BRANCH}.{name}", start, stop)
            for name in ("PT", "Eta", "Phi", "PID", "Charge")
        }
        # Some cards emit candidates of zero pT, to which Delphes gives an η of 999.9.
        lists = {name: values[lists["PT"] > 0] for name, values in lists.items()}
        pt, eta, phi, true_id, charge = map(kin.flatten_to_numpy, lists.values())
        charge = np.sign(charge).astype(np.int8)
        class_ids = np.array(list(species.CLASS_IDS.values()), np.int32)
        pdg_id = class_ids[species.compute_classes(true_id, charge)]
        is_charged_hadron = pdg_id == species.CLASS_IDS["charged_hadron"]
        # A lepton of positive charge has a negative id.
        sign = np.where(is_charged_hadron, charge, np.where(charge > 0, -1, 1))
        columns = {
            "px": pt * np.cos(phi),
            "py": pt * np.sin(phi),
            "pz": pt * np.sinh(eta),
            "mass": np.where(is_charged_hadron, PION_MASS, 0).astype(np.float32),
            "pdg_id": (sign * pdg_id).astype(np.int32),
            "charge": charge,
        }
        counts = kin.get_list_lengths(lists["PT"])
        vertex_counts = np.ones(len(counts), np.int32)
        if VERTEX_BRANCH in self._tree:
            vertex_counts = np.asarray(self._read_branch(f"{VERTEX_BRANCH}_size", start, stop))
        return ak.Array(
            {"particles": kin.build_ragged_records(columns, counts), "npv": vertex_counts}
        )

    def _read_branch(self, name: str, start: int, stop: int) -> ak.Array:
        return self._tree[name].array(entry_start=start, entry_stop=stop)


@contextmanager
def run_delphes(
    card: str,
    simulation: SimulationConfig,
    chunks: Iterable[ak.Array],
    event_count: int,
    entropy: int,
) -> Iterator[DetectorOutput]:
    """Pipe `event_count` events through Delphes, and yield its temporary output.

    Args:
        card: The text of the detector's card.
        simulation: The pile-up, the collision energy and the jet radius.
        chunks: Arrays of events × final particles.
        event_count: The number of events in `chunks`.
        entropy: Seeds the detector response and the pile-up.
    """
    with tempfile.TemporaryDirectory(prefix="weakjets-delphes-") as name:
        directory = Path(name)
        seed = 1 + entropy % SEED_COUNT
        (directory / "card.tcl").write_text(build_job_card(card, simulation, seed), "utf-8")
        if has_pileup_module(card):
            write_pileup_library(directory / PILEUP_LIBRARY, simulation, event_count, entropy)
        arguments = ["card.tcl", "output.root"]
        run_program(DELPHES, arguments, encode_events(chunks), cwd=directory)
        with open_root(directory / "output.root") as file:
            tree = file["Delphes"]
            if tree.num_entries != event_count:
                raise WeakjetsError(f"Delphes simulated {tree.num_entries} of {event_count} events")
            yield DetectorOutput(tree)
