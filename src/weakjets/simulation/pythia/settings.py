"""Creating, configuring and seeding Pythia."""

import os
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from weakjets.config.simulation import PYTHIA_VERSION, SimulationConfig
from weakjets.errors import WeakjetsError
from weakjets.simulation.pythia.lines import read_user_line
from weakjets.streams import redirect_native_output

# The history check is a debugging aid. Energy, momentum and charge are still checked.
COMMON_SETTINGS = ("Print:quiet = on", "Check:history = off")
_INVISIBLE_Z = ["WeakZ0:gmZmode = 2", "23:onMode = off", "23:onIfAny = 12 14 16"]
_Z_QUARK, _Z_GLUON = "WeakBosonAndParton:qg2gmZq = on", "WeakBosonAndParton:qqbar2gmZg = on"
_PROCESS_SETTINGS = {
    "z_quark": [_Z_QUARK, *_INVISIBLE_Z],
    "z_gluon": [_Z_GLUON, *_INVISIBLE_Z],
    "z_jet": [_Z_QUARK, _Z_GLUON, *_INVISIBLE_Z],
    "dijet": ["HardQCD:all = on"],
}


def build_pythia_settings(process: str, simulation: SimulationConfig) -> list[str]:
    """Return the settings that precede the user's lines, `simulation.pythia`."""
    low, high = simulation.get_pthat_range(process)
    return [
        *COMMON_SETTINGS,
        # Excludes the Z from the veto's parton jets.
        "23:isVisible = off",
        f"Beams:eCM = {simulation.energy}",
        f"PhaseSpace:pTHatMin = {low}",
        f"PhaseSpace:pTHatMax = {high}",
        *_PROCESS_SETTINGS[process],
    ]


def create_pythia() -> Any:
    """Return an uninitialised Pythia of the pinned version."""
    import pythia8mc

    if (installed := metadata.version("pythia8mc")) != PYTHIA_VERSION:
        raise WeakjetsError(
            f"samples need pythia8mc {PYTHIA_VERSION}, but {installed} is installed"
        )
    # The wheel has its own data files; those of another installation would abort it.
    os.environ.pop("PYTHIA8DATA", None)
    return pythia8mc.Pythia("", False)


def start_pythia(process: str, simulation: SimulationConfig, hooks: Any = None) -> Any:
    """Return an initialised Pythia, or raise an error that quotes the rejected setting."""
    pythia = create_pythia()
    for line in build_pythia_settings(process, simulation):
        pythia.readString(line)
    for line in simulation.pythia:
        read_user_line(pythia, line)
    if hooks is not None:
        pythia.setUserHooksPtr(hooks)
    if not pythia.init():
        raise WeakjetsError(
            f"pythia: Pythia cannot start {process} with {list(simulation.pythia)} "
            f"and pTHat in {simulation.get_pthat_range(process)}"
        )
    return pythia


def seed_pythia(pythia: Any, entropy: int) -> None:
    """Fill the whole state of the random number generator from `entropy`.

    `Random:seed` has only 9×10⁸ values, so hashed seeds would collide among thousands of shards.
    The state is 97 fractions of 48 bits, which Pythia keeps at the end of its state file.
    """
    state = np.random.SeedSequence(entropy).generate_state(97, np.uint64)
    fractions = ((state >> np.uint64(16)) / 2.0**48).tobytes()
    with tempfile.TemporaryDirectory() as directory, redirect_native_output(1, os.devnull):
        file = Path(directory, "state")
        pythia.rndm.dumpState(str(file))
        file.write_bytes(file.read_bytes()[: -len(fractions)] + fractions)
        if not pythia.rndm.readState(str(file)):
            raise WeakjetsError(f"Pythia could not read its random state from {file}")
