"""What generation and detector jobs cost on one core, from the measurements in the manual."""

from weakjets.config.simulation import SimulationConfig

EVENT_BYTES, RECONSTRUCTED_EVENT_BYTES = 6100, 2500
# The cross section above a hard scattering's pT falls about as this power of it.
_SPECTRUM_POWER = 3.5


def estimate_generation_cost(
    process: str, jet_count: int, simulation: SimulationConfig
) -> dict[str, float]:
    """Return the `seconds`, `memory_mb` and `disk_mb` of a shard of `jet_count` jets."""
    low = simulation.get_pthat_range(process)[0]
    acceptance = 0.6 * (
        min(low / simulation.pt_min, 1) ** _SPECTRUM_POWER
        - min(low / simulation.pt_max, 0.95) ** _SPECTRUM_POWER
    )
    trial_count = jet_count / max(acceptance, 0.005)
    event_count = _estimate_event_count(jet_count, simulation)
    if simulation.generator == "herwig":
        seconds = 25 + 0.03 * trial_count
    elif simulation.veto:
        seconds = 3 + 0.001 * trial_count + 0.015 * event_count
    else:
        seconds = 3 + 0.008 * trial_count
    return {"seconds": seconds, "memory_mb": 700, "disk_mb": event_count * EVENT_BYTES / 1e6}


def estimate_detector_cost(jet_count: int, simulation: SimulationConfig) -> dict[str, float]:
    """Return the `seconds`, `memory_mb` and `disk_mb` of Delphes on a shard of `jet_count` jets."""
    seconds_per_event = 0.005 + 0.0005 * simulation.pileup
    return {
        "seconds": 5 + _estimate_event_count(jet_count, simulation) * seconds_per_event,
        "memory_mb": 1000,
        "disk_mb": jet_count * RECONSTRUCTED_EVENT_BYTES / 1e6,
    }


def _estimate_event_count(jet_count: int, simulation: SimulationConfig) -> float:
    """Return the number of stored events, which include the margins for a detector."""
    low, high = (pt**-_SPECTRUM_POWER for pt in simulation.generated_pt_range)
    window = simulation.pt_min**-_SPECTRUM_POWER - simulation.pt_max**-_SPECTRUM_POWER
    return float(jet_count * (low - high) / window)
