"""Parsing Herwig's HepMC2 stream.

Only the lines of final particles and partons are converted. Building each event's whole graph
with the HepMC library would add a quarter to the cost of generating it.
"""

import re
from collections.abc import Iterator, Sequence
from typing import IO

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv

from weakjets.errors import WeakjetsError
from weakjets.jets import kinematics as kin
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import HARD_OUTGOING
from weakjets.simulation.generator import build_particle_lists

INTERMEDIATE_STATUS = 11  # Herwig's status of all partons
_READ_BYTES = 2**16
_PARTON_PATTERN = re.compile(rb"\nP \d+ ((?:-?[1-5]|21) \S+ \S+ \S+ \S+ \S+)")
_PARTON_COLUMNS = ("pdg_id", "px", "py", "pz", "energy", "mass")
_FINAL_COLUMNS = ("key", "barcode", *_PARTON_COLUMNS, "status", "theta", "phi", "vertex", "flows")
_COLUMN_TYPES = {"px": "f8", "py": "f8", "pz": "f8", "mass": "f8", "pdg_id": "i4"}


def iterate_records(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the text of each event that is followed by another, without its leading `E `."""
    pending, has_preamble = b"", True
    while block := stream.read(_READ_BYTES):
        *records, pending = (pending + block).split(b"\nE ")
        if records and has_preamble:
            records, has_preamble = records[1:], False
        yield from records


def parse_cross_section(record: bytes) -> float:
    """Return Herwig's estimate of the total cross section at this event, in pb."""
    start = record.index(b"\nC ")
    return float(record[start : start + 100].split()[1])


def parse_events(
    records: Sequence[bytes], hard_parton_count: int, pthat_min: float, parton_pt_min: float
) -> ak.Array:
    """Return the `weight`, final `particles` and `partons` of each record.

    The `hard_parton_count` outgoing partons of the hard process get Pythia's status code.
    """
    # A final particle's line ends with no decay vertex and no colour flow.
    final_lines = [
        [line for line in record.split(b"\n") if line.endswith(b" 0 0") and line.startswith(b"P")]
        for record in records
    ]
    particles, particle_counts = _parse_lines(final_lines, _FINAL_COLUMNS)
    partons, parton_counts = _parse_lines(
        [_PARTON_PATTERN.findall(record) for record in records], _PARTON_COLUMNS
    )
    is_hard = _find_hard_partons(partons, parton_counts, hard_parton_count, pthat_min)
    partons["status"] = np.where(is_hard, HARD_OUTGOING, INTERMEDIATE_STATUS).astype(np.int16)
    # Space-like partons, of negative mass, are exchanged and do not become jets.
    is_energetic = (np.hypot(partons["px"], partons["py"]) > parton_pt_min) & (partons["mass"] >= 0)
    return ak.Array(
        {
            "weight": np.array([_parse_weight(record) for record in records]),
            "particles": build_particle_lists(
                particles, particle_counts, np.ones(particle_counts.sum(), bool)
            ),
            "partons": build_particle_lists(partons, parton_counts, is_hard | is_energetic),
        }
    )


def _parse_weight(record: bytes) -> float:
    fields = record[: record.index(b"\n")].split()
    random_state_count = int(fields[10])
    return float(fields[12 + random_state_count])


def _parse_lines(
    lines_by_event: Sequence[Sequence[bytes]], column_names: Sequence[str]
) -> tuple[dict[str, Array], Array]:
    table = pyarrow.csv.read_csv(
        pa.BufferReader(b"\n".join(b"\n".join(lines) for lines in lines_by_event)),
        pyarrow.csv.ReadOptions(column_names=column_names, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=" "),
        pyarrow.csv.ConvertOptions(column_types=_COLUMN_TYPES, include_columns=[*_COLUMN_TYPES]),
    )
    columns = {name: table[name].to_numpy() for name in _COLUMN_TYPES}
    return columns, np.array([len(lines) for lines in lines_by_event])


def _find_hard_partons(
    partons: dict[str, Array], counts: Array, hard_parton_count: int, pthat_min: float
) -> Array:
    """Return a mask of the outgoing partons of the hard process.

    Herwig does not mark them. They are exactly massless, unlike the partons of the shower, and
    they precede those of further interactions. In a dijet event they balance each other.
    """
    px, py = partons["px"], partons["py"]
    is_candidate = (partons["mass"] == 0) & (np.hypot(px, py) > 0.999 * pthat_min)
    is_hard = np.zeros(len(px), bool)
    for start, count in zip(kin.compute_start_offsets(counts), counts, strict=True):
        candidates = start + np.flatnonzero(is_candidate[start : start + count])
        if len(candidates) < hard_parton_count:
            raise WeakjetsError(
                f"a Herwig event has {len(candidates)} massless partons above pthat_min = "
                f"{pthat_min:g} GeV, and {hard_parton_count} are needed for its labels; "
                "remove the `herwig` lines that change the hard process"
            )
        first = candidates[0]
        is_hard[first] = True
        if hard_parton_count == 2:
            imbalance = np.hypot(px[candidates] + px[first], py[candidates] + py[first])
            is_hard[candidates[imbalance.argmin()]] = True
    return is_hard
