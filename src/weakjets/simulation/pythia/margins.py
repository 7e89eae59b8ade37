"""The checkpoints of the early veto, and the calibration of its margins."""

from dataclasses import dataclass

import numpy as np

from weakjets.config.simulation import CALIBRATION_JETS, SimulationConfig
from weakjets.jets.kinematics import Array

# For each checkpoint, the minimum wide-jet pT and the maximum narrow-jet pT, in GeV.
Margins = list[tuple[float, float]]


@dataclass(frozen=True)
class Checkpoint:
    """A shower scale at which the partons are clustered.

    A single radius would lose two-pronged jets that merge or split later. So wide jets decide
    whether the window can still be reached, and narrow ones whether it is already exceeded.

    Attributes:
        scale: The shower scale in GeV.
        wide_radii: The radii whose jets' pT is averaged, in units of the jet radius.
        narrow_radii: The same, for the narrow jets.
    """

    scale: float
    wide_radii: tuple[float, ...]
    narrow_radii: tuple[float, ...]


# Pythia can pause the shower at only one scale, the last. The others are evaluated at the first
# multiparton interaction below their scale.
CHECKPOINTS = (
    Checkpoint(12.0, wide_radii=(1.5,), narrow_radii=(0.75,)),
    Checkpoint(4.0, wide_radii=(1.5,), narrow_radii=(0.75,)),
    Checkpoint(2.0, wide_radii=(1.25, 1.5), narrow_radii=(0.75, 1.0)),
)
# From 5,000 unvetoed z_quark and z_gluon jets; audited for all four processes.
PAPER_MARGINS: Margins = [(234.0, 312.0), (241.0, 300.0), (245.0, 289.0)]

PROVISIONAL_JETS = 150
# The slope of a tail is estimated from this many of its most extreme values.
TAIL_SIZE = 20
# The distance of a margin from the most extreme jet, in decay lengths of the tail. Each decay
# length divides the expected loss by e.
PROVISIONAL_DECAY_LENGTHS, FINAL_DECAY_LENGTHS = 4.0, 2.0
MIN_VETOED_FRACTION = 0.25  # below which the veto costs more than it saves


def compute_initial_margins(simulation: SimulationConfig) -> Margins:
    """Return margins for the first jets of a calibration, far looser than any calibrated ones."""
    pt_min = simulation.generated_pt_range[0]
    underlying_event = 10 * (simulation.radius / 0.4) ** 2
    return [
        (max(0.85 * pt_min - 1.5 * checkpoint.scale - underlying_event, 0), simulation.energy)
        for checkpoint in CHECKPOINTS
    ]


class Calibration:
    """Margins from a sample's own jets: provisional ones early on, and then final ones.

    Attributes:
        margins: The current margins; None if a veto would not save time.
        is_final: Whether `CALIBRATION_JETS` events have passed.
    """

    def __init__(self, simulation: SimulationConfig) -> None:
        self.margins: Margins | None = compute_initial_margins(simulation)
        self.is_final = False
        self._is_provisional = False
        self._energy = simulation.energy
        self._jet_pts: list[Array] = []
        self._passed: list[Array] = []

    def add_events(self, jet_pts: Array, passed: Array, trial_count: int) -> None:
        """Add fully simulated events, and update the margins if there are enough.

        Args:
            jet_pts: Events × checkpoints × (wide, narrow); NaN at a skipped checkpoint.
            passed: Whether each event passed the selection.
            trial_count: The number of events so far, including the vetoed ones.
        """
        self._jet_pts.append(jet_pts)
        self._passed.append(passed)
        jet_pts, passed = np.concatenate(self._jet_pts), np.concatenate(self._passed)
        self.is_final = bool(passed.sum() >= CALIBRATION_JETS)
        if not self.is_final and (self._is_provisional or passed.sum() < PROVISIONAL_JETS):
            return
        self._is_provisional = True
        self.margins = [self._compute_margins(values) for values in jet_pts[passed].swapaxes(0, 1)]
        minima, maxima = np.transpose(self.margins)
        is_vetoed = ((jet_pts[..., 0] < minima) | (jet_pts[..., 1] > maxima)).any(axis=1)
        if self.is_final and (~is_vetoed).sum() > (1 - MIN_VETOED_FRACTION) * trial_count:
            self.margins = None

    def _compute_margins(self, values: Array) -> tuple[float, float]:
        evaluated = values[~np.isnan(values[:, 0])]
        if len(evaluated) < max(len(values) / 2, TAIL_SIZE + 1):
            return 0.0, self._energy
        decay_lengths = FINAL_DECAY_LENGTHS if self.is_final else PROVISIONAL_DECAY_LENGTHS
        return (
            -_extrapolate_maximum(-evaluated[:, 0], decay_lengths),
            _extrapolate_maximum(evaluated[:, 1], decay_lengths),
        )


def _extrapolate_maximum(values: Array, decay_lengths: float) -> float:
    """Return the maximum of `values` plus `decay_lengths` of their exponential upper tail."""
    threshold, *tail = np.sort(values)[-TAIL_SIZE - 1 :]
    return float(tail[-1] + decay_lengths * (np.mean(tail) - threshold))
