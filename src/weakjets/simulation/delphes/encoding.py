"""Encoding final particles in the big-endian binary formats that Delphes reads."""

import struct
from collections.abc import Iterable, Iterator

import awkward as ak
import numpy as np

from weakjets.jets import kinematics as kin
from weakjets.jets import species
from weakjets.jets.kinematics import Array
from weakjets.simulation.generator import MOMENTUM_COLUMNS

# Particles beyond this |η| reach no detector, even from a displaced vertex.
ETA_MAX = 6.2
_INTEGER = struct.Struct(">i")
# An STDHEP block's type and size, its version string, the event number and the particle count.
_BLOCK_HEADER = struct.Struct(">iii4sii")
_EVENT_BLOCK_TYPE, _VERSION, _FINAL_STATUS = 101, b"5.06", 1
_PILEUP_PARTICLE = np.dtype([("pdg_id", ">i4"), ("vertex", ">f4", 4), ("momentum", ">f4", 4)])


def encode_events(chunks: Iterable[ak.Array]) -> Iterator[bytes]:
    """Yield an STDHEP block for each event in chunks of events × particles, numbered from 0."""
    for event_number, (pdg_id, momenta) in enumerate(_iterate_events(chunks, ETA_MAX)):
        count = len(pdg_id)
        # The particles have no mothers or daughters, and start at the origin.
        no_links = _INTEGER.pack(2 * count) + bytes(2 * count * _INTEGER.size)
        # The arrays of the HEPEVT record, each after its number of items.
        arrays = [
            _INTEGER.pack(count) + _INTEGER.pack(_FINAL_STATUS) * count,
            _INTEGER.pack(count) + pdg_id.tobytes(),
            no_links,
            no_links,
            _INTEGER.pack(momenta.size) + momenta.tobytes(),
            _INTEGER.pack(4 * count) + bytes(4 * count * momenta.itemsize),
        ]
        size = _BLOCK_HEADER.size + sum(map(len, arrays))
        header = _BLOCK_HEADER.pack(
            _EVENT_BLOCK_TYPE, size, len(_VERSION), _VERSION, event_number, count
        )
        yield b"".join([header, *arrays])


def encode_pileup_library(chunks: Iterable[ak.Array], eta_max: float) -> Iterator[bytes]:
    """Yield the blocks of a pile-up file with the particles within `eta_max` of each collision.

    The file equals that of Delphes's `stdhep2pileup`, whose start-up takes over half a second.
    """
    offsets, file_size = [], 0
    for pdg_id, momenta in _iterate_events(chunks, eta_max):
        particles = np.zeros(len(pdg_id), _PILEUP_PARTICLE)
        particles["pdg_id"], particles["momentum"] = pdg_id, momenta[:, :4]
        block = _INTEGER.pack(len(particles)) + particles.tobytes()
        offsets.append(file_size)
        file_size += len(block)
        yield block
    yield np.array([*offsets, len(offsets)], ">i8").tobytes()


def _iterate_events(chunks: Iterable[ak.Array], eta_max: float) -> Iterator[tuple[Array, Array]]:
    """Yield the ids and the (px, py, pz, energy, mass) of each event's detectable particles."""
    for particles in chunks:
        columns = [kin.flatten_to_numpy(particles[name]) for name in MOMENTUM_COLUMNS]
        pdg_id = kin.flatten_to_numpy(particles["pdg_id"])
        px, py, pz, _ = columns
        is_in_acceptance = np.abs(pz) < np.sinh(eta_max) * np.hypot(px, py)
        row_indices = np.flatnonzero(is_in_acceptance & species.is_visible(pdg_id))
        # Delphes takes a track's mass from its four-momentum, so the energy needs double precision.
        px, py, pz, mass = (column[row_indices].astype(np.float64) for column in columns)
        energy = np.sqrt(px * px + py * py + pz * pz + mass * mass)
        momenta = np.stack([px, py, pz, energy, mass], axis=1, dtype=">f8")
        pdg_id = pdg_id[row_indices].astype(">i4")
        start = 0
        for stop in np.searchsorted(row_indices, np.cumsum(kin.get_list_lengths(particles))):
            yield pdg_id[start:stop], momenta[start:stop]
            start = stop
