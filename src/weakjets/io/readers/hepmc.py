"""HepMC2 and HepMC3 events, such as Herwig's and Sherpa's."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import awkward as ak
import numpy as np
import pyhepmc
from xopen import xopen

from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.io.locations import open_binary
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.rows import EVENTS_PER_CLUSTERING, Rows, get_radius, iterate_clustered_rows
from weakjets.jets import kinematics as kin
from weakjets.jets.labels import HARD_OUTGOING, UNKNOWN, compute_labels

FINAL_STATUS = 1
MIN_PARTON_PT = 5
# The names that generators give to the nominal weight, in lowercase and in order of precedence.
NOMINAL_WEIGHT_NAMES = ("weight", "nominal", "default", "0", "", "baseline")
_READERS = {b"HepMC::Asciiv3": "hepmc3", b"HepMC::IO_GenEvent": "hepmc2"}


def iterate_hepmc_rows(path: str, request: ReadRequest) -> Iterator[Rows]:
    """Yield the jets of a HepMC file, labelled from its partons."""
    if request.source.unit:
        raise WeakjetsError("it states its own momentum unit; leave the unit out")
    version, expected_count = _scan_file(path)
    event_count = 0
    with (
        open_binary(path) as stream,
        xopen(stream, "rb", threads=0) as decompressed,
        pyhepmc.open(decompressed, format=version) as file,
    ):
        events = map(_convert_event, file)
        while batch := list(itertools.islice(events, EVENTS_PER_CLUSTERING)):
            event_count += len(batch)
            for rows in iterate_clustered_rows(_concatenate_events(batch), request):
                yield _complete_labels(rows, get_radius(request))
    # HepMC's reader takes a damaged event for the end of the file.
    if event_count < expected_count:
        raise WeakjetsError(
            f"it is truncated or damaged at event {event_count + 1} of {expected_count}"
        )


def _scan_file(path: str) -> tuple[str, int]:
    """Return the file's version and its number of events, after checking that it is complete."""
    with open_binary(path) as stream:
        is_compressed = b"HepMC::" not in stream.read(1000)
    with open_binary(path) as stream, xopen(stream, "rb", threads=0) as file:
        tail = file.read(1000)
        versions = [version for marker, version in _READERS.items() if marker in tail]
        if not versions:
            raise WeakjetsError("it is empty, or is not a HepMC2 or HepMC3 text file")
        event_count = tail.count(b"\nE ")
        while block := file.read(2**22):
            event_count += (tail[-2:] + block).count(b"\nE ")
            tail = tail[-1000:] + block
    if not event_count:
        raise WeakjetsError("it holds no events")
    if b"END_EVENT_LISTING" in tail[tail.rfind(b"\nP ") + 1 :]:
        return versions[0], event_count
    # A compressed stream that was cut off has failed above, so this one was written as it is. The
    # reader checks a HepMC3 event against its stated number of particles.
    if not (is_compressed and tail.endswith(b"\n") and versions == ["hepmc3"]):
        raise WeakjetsError(
            f"it is truncated: it ends in or after event {event_count}, without END_EVENT_LISTING"
        )
    message = f"{path} has no END_EVENT_LISTING, but its compressed stream is complete"
    warnings.warn(message, WeakjetsWarning, stacklevel=2)
    return versions[0], event_count


def _find_nominal_weight(event: Any) -> float:
    weights = event.weights
    if len(weights) < 2:
        return float(weights[0]) if len(weights) else 1.0
    names = [name.strip().lower() for name in event.run_info.weight_names] if event.run_info else []
    index = next((names.index(name) for name in NOMINAL_WEIGHT_NAMES if name in names), 0)
    return float(weights[index])


def _convert_event(event: Any) -> dict[str, Any]:
    to_gev = 0.001 if event.momentum_unit == pyhepmc.Units.MEV else 1.0
    record = event.numpy.particles
    px, py, pz, energy = (to_gev * p for p in (record.px, record.py, record.pz, record.e))
    pdg_id, status = record.pid, record.status
    mass = kin.compute_invariant_mass(px, py, pz, energy)
    columns = {"px": px, "py": py, "pz": pz, "mass": mass, "pdg_id": pdg_id}
    is_parton = (compute_labels(pdg_id) != UNKNOWN) & (
        (status == HARD_OUTGOING) | (np.hypot(px, py) > MIN_PARTON_PT)
    )
    return {
        "event": event.event_number,
        "weight": _find_nominal_weight(event),
        "particles": {name: values[status == FINAL_STATUS] for name, values in columns.items()},
        "partons": {
            name: values[is_parton] for name, values in (columns | {"status": status}).items()
        },
    }


def _concatenate_events(batch: Sequence[dict[str, Any]]) -> ak.Array:
    events: dict[str, Any] = {
        key: np.array([event[key] for event in batch]) for key in ("event", "weight")
    }
    for key in ("particles", "partons"):
        columns = {
            name: np.concatenate([event[key][name] for event in batch]) for name in batch[0][key]
        }
        counts = np.array([len(event[key]["px"]) for event in batch])
        events[key] = kin.build_ragged_records(columns, counts)
    return ak.Array(events)


def _complete_labels(rows: Rows, radius: float) -> Rows:
    """Give the cone label to jets that contain no hard parton; only Pythia marks those."""
    columns = dict(rows.chunk.columns)
    has_hard_parton = columns["parton_dr"] < radius
    columns["label"] = np.where(has_hard_parton, columns["label"], columns["cone_label"])
    columns["parton_id"] = np.where(has_hard_parton, columns["parton_id"], np.int32(0))
    return replace(rows, chunk=replace(rows.chunk, columns=columns))
