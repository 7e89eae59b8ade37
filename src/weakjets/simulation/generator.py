"""The interface of the event generators, and the jet selection that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.selection import SelectionConfig
from weakjets.config.simulation import GenerateJobConfig, compute_physics_key
from weakjets.jets import kinematics as kin
from weakjets.jets.events import select_jets
from weakjets.jets.kinematics import Array
from weakjets.jets.selection import apply_selection
from weakjets.simulation.seeds import compute_entropy
from weakjets.simulation.truth_jets import build_truth_jets, get_truth_jet_definition

MAX_BATCH_EVENTS = 250
# Partons below this fraction of pt_min never decide a label, so they are not stored.
PARTON_PT_FRACTION = 0.1
MOMENTUM_COLUMNS = ("px", "py", "pz", "mass")


@dataclass(frozen=True)
class EventBatch:
    """Fully simulated events.

    Attributes:
        events: The `weight`, final `particles` and `partons` of each event. In a sample with a
            detector, also its `truth_jets`.
        passed: Whether the event has a jet that passes the generated selection.
        audited: Whether the veto rejected the event, which was simulated only for the audit.
        jet_counts: The number of the event's particle-level jets in the sample's window.
    """

    events: ak.Array
    passed: Array
    audited: Array
    jet_counts: Array


@dataclass
class EventCounts:
    """The numbers of events at each step of the generation.

    Attributes:
        trials: Hard scatterings.
        vetoed: Trials that the early veto rejected, including the audited ones.
        simulated: Trials that were simulated in full.
        failed: Trials that the generator could not complete.
        passed: Events that were not vetoed, and passed the selection.
        audited: Vetoed events that were simulated in full.
        lost: Audited events that passed the selection.
    """

    trials: int = 0
    vetoed: int = 0
    simulated: int = 0
    failed: int = 0
    passed: int = 0
    audited: int = 0
    lost: int = 0


class EventGenerator(ABC):
    """The random stream of events of one shard."""

    def __init__(self, job: GenerateJobConfig) -> None:
        self.job, self.simulation = job, job.simulation
        self.physics_key = compute_physics_key(job.process, job.simulation)
        self.entropy = compute_entropy(self.physics_key, job.seed, job.split, job.shard)
        self.counts = EventCounts()
        self._parton_pt_min = PARTON_PT_FRACTION * job.simulation.pt_min
        self._passed_weight = 0.0
        self._truth_jet_definition = (
            None if job.simulation.detector is None else get_truth_jet_definition(job.simulation)
        )

    @abstractmethod
    def start(self) -> AbstractContextManager[None]:
        """Return the context within which `generate_batch` can be called."""

    @abstractmethod
    def generate_batch(self, event_count: int) -> EventBatch:
        """Simulate up to `event_count` events in full."""

    @abstractmethod
    def get_cross_section_per_weight(self) -> float:
        """Return the cross section in pb that one unit of event weight stands for."""

    @abstractmethod
    def get_generator_header(self) -> dict[str, Any]:
        """Return the header keys that are specific to the generator."""

    def choose_batch_size(self, missing_jet_count: int) -> int:
        """Return how many events to simulate next."""
        if not self.counts.passed:
            return 40
        expected_count = missing_jet_count * self.counts.simulated / self.counts.passed
        return int(np.clip(expected_count, 10, MAX_BATCH_EVENTS))

    def get_header(self) -> dict[str, Any]:
        """Return the header of an events file with the events so far."""
        cross_section = self._passed_weight * self.get_cross_section_per_weight()
        return (
            self.job.model_dump(mode="json", exclude={"veto_from"})
            | {
                "physics_key": self.physics_key,
                "radius": self.simulation.radius,
                "selection": self.simulation.generated_selection.to_dict(),
                "truth_jets": self._truth_jet_definition,
                "counts": asdict(self.counts) | {"cross_section_pb": cross_section},
            }
            | self.get_generator_header()
        )

    def _select_events(self, events: ak.Array, audited: Array) -> EventBatch:
        """Apply the selection to simulated `events`, and add them to the counts."""
        jet_counts = np.zeros(len(events), np.int64)
        passed = np.zeros(len(events), bool)
        if len(events):
            jets, event_indices = self._cluster_events(events)
            is_selected = apply_selection(jets, self.simulation.generated_selection)
            passed[event_indices[is_selected]] = True
            in_window = is_selected & apply_selection(jets, self.simulation.selection)
            jet_counts = np.bincount(event_indices[in_window], minlength=len(events))
            self._passed_weight += float(np.asarray(events["weight"])[passed & ~audited].sum())
        self.counts.simulated += len(events)
        self.counts.passed += int((passed & ~audited).sum())
        self.counts.audited += int(audited.sum())
        self.counts.lost += int((passed & audited).sum())
        return EventBatch(events, passed, audited, jet_counts)

    def _cluster_events(self, events: ak.Array) -> tuple[ak.Array, Array]:
        """Return jets and their event indices. For a detector, add `truth_jets` to `events`."""
        radius, pt_min = self.simulation.radius, self.simulation.generated_pt_range[0]
        if self._truth_jet_definition is None:
            return select_jets(events["particles"], radius, SelectionConfig(pt_min=pt_min), False)
        truth_pt_min = self._truth_jet_definition["pt_min"]
        selection = SelectionConfig(pt_min=min(pt_min, truth_pt_min))
        jets, event_indices = select_jets(events["particles"], radius, selection, False)
        events["truth_jets"] = build_truth_jets(jets, event_indices, len(events), truth_pt_min)
        return jets, event_indices


def build_particle_lists(columns: Mapping[str, Array], counts: Array, mask: Array) -> ak.Array:
    """Return each event's list of the rows in `mask`, with momenta at the stored precision.

    Args:
        columns: The flat columns of all events' records.
        counts: The number of rows of each event.
        mask: Whether to keep each row.
    """
    row_indices = np.flatnonzero(mask)
    selected = {name: column[row_indices] for name, column in columns.items()}
    for name in MOMENTUM_COLUMNS:
        selected[name] = selected[name].astype(np.float32)
    selected_counts = np.diff(np.searchsorted(row_indices, np.cumsum(counts)), prepend=0)
    return kin.build_ragged_records(selected, selected_counts)
