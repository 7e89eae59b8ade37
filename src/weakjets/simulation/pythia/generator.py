"""The event generator that runs Pythia."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.simulation import CALIBRATION_JETS, PYTHIA_VERSION, GenerateJobConfig
from weakjets.errors import WeakjetsError
from weakjets.io.trees import read_header
from weakjets.simulation.generator import MAX_BATCH_EVENTS, EventBatch, EventGenerator
from weakjets.simulation.pythia.margins import PAPER_MARGINS, Calibration, Margins
from weakjets.simulation.pythia.records import convert_records
from weakjets.simulation.pythia.settings import build_pythia_settings, seed_pythia, start_pythia
from weakjets.simulation.pythia.veto import EarlyVeto

PICOBARN_PER_MILLIBARN = 1e9


class PythiaGenerator(EventGenerator):
    """Events from Pythia. Without known margins, the veto is calibrated on the first jets."""

    _pythia: Any

    def __init__(self, job: GenerateJobConfig) -> None:
        super().__init__(job)
        self.calibration = Calibration(job.simulation)
        self.veto = EarlyVeto(job.simulation, *self._load_margins())
        # For each of Pythia's process codes, the weights of its hard scatterings.
        self._weight_sums: defaultdict[int, float] = defaultdict(float)

    def _load_margins(self) -> tuple[Margins | None, bool]:
        """Return the initial margins, and whether to calibrate them on this shard."""
        path = self.job.veto_from
        if not self.simulation.veto:
            return None, False
        if path is None and self.simulation.has_paper_settings:
            return PAPER_MARGINS, False
        if path is None:
            return self.calibration.margins, True
        header = read_header(path)
        if header.get("physics_key") != self.physics_key:
            raise WeakjetsError(
                f"veto_from = {path} has other settings, so its margins do not apply"
            )
        if not header["calibrated"]:
            raise WeakjetsError(
                f"veto_from = {path} has no final margins; they need {CALIBRATION_JETS} jets"
            )
        return header["margins"], False

    @contextmanager
    def start(self) -> Iterator[None]:
        """Initialise and seed Pythia."""
        self._pythia = start_pythia(self.job.process, self.simulation, self.veto)
        seed_pythia(self._pythia, self.entropy)
        if self._pythia.flag("PhaseSpace:bias2Selection"):
            self.veto.on_hard_process = self._add_trial_weight
        yield

    def choose_batch_size(self, missing_jet_count: int) -> int:
        """Return how many events to simulate next."""
        if self.veto.is_calibrating and self.counts.passed:
            # A constant size, so that the margins do not depend on the number of requested jets.
            return MAX_BATCH_EVENTS // 2
        return super().choose_batch_size(missing_jet_count)

    def generate_batch(self, event_count: int) -> EventBatch:
        """Simulate `event_count` events that the veto accepts or audits."""
        records = self._pythia.nextBatch(event_count, "none")
        audited, jet_pts = self.veto.pop_records()
        is_complete = ~np.asarray(ak.is_none(records))
        self.counts.failed += int((~is_complete).sum())
        self.counts.trials, self.counts.vetoed = self.veto.trial_count, self.veto.vetoed_count
        events = (
            convert_records(records, self._parton_pt_min) if is_complete.any() else ak.Array([])
        )
        batch = self._select_events(events, audited[is_complete])
        if self.veto.is_calibrating:
            self.calibration.add_events(jet_pts[is_complete], batch.passed, self.veto.trial_count)
            self.veto.margins = self.calibration.margins
            self.veto.is_calibrating = not self.calibration.is_final
        return batch

    def get_cross_section_per_weight(self) -> float:
        """Return the cross section in pb that one unit of event weight stands for."""
        info = self._pythia.infoPython()
        # Pythia scales each process's cross section by its unweighted fraction of events that
        # were not vetoed. So the total weight that matches it is scaled likewise.
        total_weight = float(self.counts.simulated)
        if self._weight_sums:
            total_weight = sum(
                weight * info.nAccepted(code) / info.nSelected(code)
                for code, weight in self._weight_sums.items()
            )
        return float(PICOBARN_PER_MILLIBARN * info.sigmaGen() / (total_weight or 1))

    def _add_trial_weight(self) -> None:
        info = self._pythia.infoPython()
        self._weight_sums[info.code()] += info.weight()

    def get_generator_header(self) -> dict[str, Any]:
        """Return Pythia's version and settings, and the margins of the veto."""
        return {
            "generator": f"Pythia {PYTHIA_VERSION}",
            "pythia_settings": [
                *build_pythia_settings(self.job.process, self.simulation),
                *self.simulation.pythia,
            ],
            "margins": self.veto.margins,
            "calibrated": self.simulation.veto and not self.veto.is_calibrating,
        }
