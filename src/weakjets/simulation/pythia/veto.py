"""Pythia hooks that abandon an event while its shower is still cheap, if it cannot pass."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pythia8mc

from weakjets.config.simulation import QUARKS, SimulationConfig
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import HARD_OUTGOING
from weakjets.simulation.pythia.margins import CHECKPOINTS, Margins

_RESONANCE_SHOWER = 5  # Pythia's code for the position of a veto
_FIRST_OUTGOING_INDEX = 5  # in the record of the hard process
_ANTI_KT, _VISIBLE_PARTICLES, _ETA_MAX = -1, 2, 25.0  # arguments of SlowJet
_HEAVY_QUARKS = (4, 5)
# Pythia returns only with a complete event, so a veto of all events would never return.
_MAX_AUDIT_INTERVAL = 10_000
# The fraction of a charm or bottom quark's pT that neutrinos may yet remove from the jet.
_NEUTRINO_PT_FRACTION = 0.4


class EarlyVeto(pythia8mc.UserHooks):
    """Vetoes events by its margins, and records the jets' pT at each checkpoint.

    Attributes:
        margins: The current margins; None disables the veto.
        is_calibrating: Whether the records must be complete, for a calibration.
        on_hard_process: If set, it is called for each hard scattering, before any veto.
        trial_count: The number of hard scatterings with allowed flavours.
        vetoed_count: The number of those that were vetoed, including the audited ones.
    """

    def __init__(
        self, simulation: SimulationConfig, margins: Margins | None, is_calibrating: bool
    ) -> None:
        super().__init__()
        self.margins, self.is_calibrating = margins, is_calibrating
        self.on_hard_process: Callable[[], None] | None = None
        self.trial_count = self.vetoed_count = 0
        self._audit_every = min(simulation.audit_every, _MAX_AUDIT_INTERVAL)
        selection = simulation.generated_selection
        self._rapidity_max = min(selection.rapidity_max or np.inf, selection.eta_max or np.inf)
        self._excluded_quarks = {
            index + 1 for index, quark in enumerate(QUARKS) if quark not in simulation.flavours
        }
        jet_pt_min = simulation.generated_pt_range[0] / 4
        self._jet_finders = {
            radius: pythia8mc.SlowJet(
                _ANTI_KT, radius * simulation.radius, jet_pt_min, _ETA_MAX, _VISIBLE_PARTICLES
            )
            for checkpoint in CHECKPOINTS
            for radius in checkpoint.wide_radii + checkpoint.narrow_radii
        }
        self._records: list[tuple[bool, list[tuple[float, float]]]] = []
        self._reset_trial()

    def pop_records(self) -> tuple[Array, Array]:
        """Return, for each event since the last call, whether it is audited and its jets' pT."""
        audited, jet_pts = zip(*self._records, strict=True)
        self._records = []
        return np.array(audited), np.array(jet_pts)

    def _reset_trial(self) -> None:
        self._is_audited = False
        self._next_checkpoint = 0
        self._jet_pts = [(np.nan, np.nan)] * len(CHECKPOINTS)

    def _compute_wide_pt(self, radii: tuple[float, ...], event: Any) -> float:
        total = 0.0
        for radius in radii:
            jets = self._jet_finders[radius]
            jets.analyze(event)
            max_pt = 0.0
            for index in range(jets.sizeJet()):
                # The axis can still move, so the pT is scaled down linearly beyond the cut.
                excess = abs(jets.y(index)) - self._rapidity_max
                max_pt = max(max_pt, jets.pT(index) * (1 - max(excess, 0)))
                if excess <= 0:
                    break
            total += max_pt
        return total / len(radii)

    def _compute_narrow_pt(self, radii: tuple[float, ...], event: Any) -> float:
        total = 0.0
        for radius in radii:
            jets = self._jet_finders[radius]
            jets.analyze(event)
            if jets.sizeJet():
                partons = (event[index] for index in jets.constituents(0))
                heavy_pt = sum(parton.pT() for parton in partons if parton.idAbs() in _HEAVY_QUARKS)
                total += jets.pT(0) - _NEUTRINO_PT_FRACTION * heavy_pt
        return total / len(radii)

    def _evaluate_checkpoint(self, index: int, event: Any) -> bool:
        """Return whether to abandon `event` at the checkpoint `index`."""
        if self._is_audited or index < self._next_checkpoint or self.margins is None:
            return False
        self._next_checkpoint = index + 1
        checkpoint, (wide_min, narrow_max) = CHECKPOINTS[index], self.margins[index]
        wide_pt, narrow_pt = self._compute_wide_pt(checkpoint.wide_radii, event), 0.0
        if self.is_calibrating or wide_pt >= wide_min:
            narrow_pt = self._compute_narrow_pt(checkpoint.narrow_radii, event)
        self._jet_pts[index] = (wide_pt, narrow_pt)
        if wide_pt >= wide_min and narrow_pt <= narrow_max:
            return False
        self.vetoed_count += 1
        self._is_audited = self.vetoed_count % self._audit_every == 0
        return not self._is_audited

    # Pythia calls the methods below.

    def canVetoProcessLevel(self) -> bool:
        """Request `doVetoProcessLevel`."""
        return True

    def doVetoProcessLevel(self, process: Any) -> bool:
        """Reject an excluded quark flavour, or start a trial."""
        if self.on_hard_process is not None:
            self.on_hard_process()
        if self._excluded_quarks and any(
            process[index].idAbs() in self._excluded_quarks
            and process[index].statusAbs() == HARD_OUTGOING
            for index in range(_FIRST_OUTGOING_INDEX, process.size())
        ):
            return True
        self.trial_count += 1
        self._reset_trial()
        return False

    def canVetoMPIStep(self) -> bool:
        """Request `doVetoMPIStep` if there are margins."""
        return self.margins is not None

    def numberVetoMPIStep(self) -> int:
        """Request it after every interaction."""
        return 1000

    def doVetoMPIStep(self, interaction_count: int, event: Any) -> bool:
        """Evaluate the lowest checkpoint above the scale of the latest interaction."""
        if interaction_count == 1 or self._next_checkpoint >= len(CHECKPOINTS) - 1:
            return False
        scale = event.back().scale()
        reached_count = sum(scale < checkpoint.scale for checkpoint in CHECKPOINTS[:-1])
        return self._evaluate_checkpoint(reached_count - 1, event)

    def canVetoPT(self) -> bool:
        """Request `doVetoPT` if there are margins."""
        return self.margins is not None

    def scaleVetoPT(self) -> float:
        """Return the scale of the last checkpoint."""
        return CHECKPOINTS[-1].scale

    def doVetoPT(self, position: int, event: Any) -> bool:
        """Evaluate the last checkpoint."""
        is_main_shower = position != _RESONANCE_SHOWER
        return is_main_shower and self._evaluate_checkpoint(len(CHECKPOINTS) - 1, event)

    def onEndEvent(self, status: Any) -> None:
        """Record a fully simulated event."""
        self._records.append((self._is_audited, self._jet_pts))
