"""Checks of a simulation that run before its first event."""

from weakjets.config.simulation import SimulationConfig
from weakjets.simulation.delphes.card import load_detector_card
from weakjets.simulation.herwig.settings import build_herwig_settings, get_herwig_version
from weakjets.simulation.programs import DELPHES, find_program


def check_input_lines(process: str, simulation: SimulationConfig) -> None:
    """Raise if a line of `pythia` or `herwig` is invalid. This needs no external program."""
    if simulation.herwig:
        build_herwig_settings(process, simulation)
    if simulation.pythia:
        from weakjets.simulation.pythia.settings import start_pythia

        start_pythia(process, simulation)


def check_programs(simulation: SimulationConfig) -> None:
    """Raise if an external program that `simulation` needs is missing, or its card is unusable."""
    if simulation.generator == "herwig":
        get_herwig_version()
    if simulation.detector is not None:
        check_detector(simulation)


def check_detector(simulation: SimulationConfig) -> None:
    """Raise if Delphes is missing, or the card of `simulation` is unusable."""
    find_program(DELPHES)
    load_detector_card(simulation)
