"""The library of non-diffractive collisions from which Delphes draws pile-up."""

from collections.abc import Iterator
from pathlib import Path

import awkward as ak

from weakjets.config.simulation import SimulationConfig
from weakjets.errors import WeakjetsError
from weakjets.simulation.delphes.encoding import ETA_MAX, encode_pileup_library
from weakjets.simulation.generator import MAX_BATCH_EVENTS
from weakjets.simulation.pythia.records import convert_records
from weakjets.simulation.pythia.settings import COMMON_SETTINGS, create_pythia, seed_pythia

# Each shard has its own library, with about one collision for four events. Delphes rotates a
# collision at random each time that it is drawn.
EVENTS_PER_COLLISION = 4
MIN_LIBRARY_SIZE, MAX_LIBRARY_SIZE = 250, 5000
# Pile-up is simulated up to this |η| beyond the edge of any selected jet. The rest of it would
# double Delphes's time.
ETA_MARGIN = 0.6


def write_pileup_library(
    path: Path, simulation: SimulationConfig, event_count: int, entropy: int
) -> None:
    """Write the library for a shard of `event_count` events; without pile-up it is empty."""
    library_size = min(max(event_count // EVENTS_PER_COLLISION, MIN_LIBRARY_SIZE), MAX_LIBRARY_SIZE)
    chunks = _generate_collisions(simulation.energy, library_size, entropy)
    jet_eta_max = max(simulation.eta_max or simulation.rapidity_max, simulation.other_eta_max or 0)
    eta_max = min(jet_eta_max + simulation.radius + ETA_MARGIN, ETA_MAX)
    with path.open("wb") as file:
        file.writelines(encode_pileup_library(chunks if simulation.pileup else (), eta_max))


def _generate_collisions(energy: float, count: int, entropy: int) -> Iterator[ak.Array]:
    pythia = create_pythia()
    for line in (*COMMON_SETTINGS, "SoftQCD:nonDiffractive = on", f"Beams:eCM = {energy}"):
        pythia.readString(line)
    if not pythia.init():
        raise WeakjetsError(f"pileup: Pythia cannot start minimum bias at energy = {energy:g}")
    seed_pythia(pythia, entropy)
    for start in range(0, count, MAX_BATCH_EVENTS):
        records = pythia.nextBatch(min(count - start, MAX_BATCH_EVENTS), "none")
        yield convert_records(records, energy)["particles"]
