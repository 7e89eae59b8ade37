"""How a sample was generated, from the headers of its events files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scipy import stats

from weakjets.config.simulation import PAPER_PTHAT_RANGE, SimulationConfig

# The fraction of the jets in the paper's window that its pTHat range leaves out.
PAPER_PTHAT_LOSS = {"z_quark": 0.13, "z_gluon": 0.09, "z_jet": 0.13, "dijet": 0.23}


@dataclass(frozen=True)
class GenerationSummary:
    """The origin of a simulated sample, and the jets that its generation leaves out.

    Attributes:
        origin: The generator, the process and the detector.
        trial_count: The number of hard scatterings.
        simulated_count: The number of events that were simulated in full.
        veto_loss: The fraction of jets that the early veto lost, with its upper limit.
        pthat_note: The pTHat range, and the fraction of jets outside it.
    """

    origin: str
    trial_count: int
    simulated_count: int
    veto_loss: str
    pthat_note: str


def summarize_generation(headers: Sequence[Mapping[str, Any]]) -> GenerationSummary:
    """Return the summary of one sample's events files, given their `headers`."""
    first = headers[0]
    simulation = SimulationConfig.parse(first["simulation"])
    # Older files do not name their generator.
    generator = first.get("generator") or f"Pythia {first['versions']['pythia8mc']}"
    origin = f"{generator}, {first['process']}"
    if simulation.detector is not None:
        origin += f", Delphes ({simulation.detector})"
    if simulation.pileup:
        origin += f", pile-up {simulation.pileup:g}"
    counts = [header["counts"] for header in headers]
    return GenerationSummary(
        origin=origin,
        trial_count=sum(shard["trials"] for shard in counts),
        simulated_count=sum(shard["simulated"] for shard in counts),
        veto_loss=format_veto_loss(counts),
        pthat_note=_describe_pthat_range(first, simulation),
    )


def format_veto_loss(counts: Sequence[Mapping[str, int]]) -> str:
    """Return the fraction of jets that the veto lost, from the shards' audited events."""
    passed, vetoed, audited, lost = (
        sum(shard[key] for shard in counts) for key in ("passed", "vetoed", "audited", "lost")
    )
    if not vetoed:
        return "no veto"
    if not audited:
        return "not audited"
    # The Poisson upper limit at 95% confidence.
    estimate, limit = (n * vetoed / audited for n in (lost, stats.gamma.ppf(0.95, lost + 1)))
    text = f"< {limit / (passed + limit):.2%} ({lost} in {audited} audited events)"
    return f"{estimate / (passed + estimate):.2%}, {text}" if lost else text


def _describe_pthat_range(header: Mapping[str, Any], simulation: SimulationConfig) -> str:
    low, high = _read_pthat_range(header)
    text = f"above {low:g} GeV" if high >= simulation.energy / 2 else f"{low:g} to {high:g} GeV"
    if simulation.has_paper_window and (low, high) == PAPER_PTHAT_RANGE:
        loss = PAPER_PTHAT_LOSS[header["process"]]
        return f"{text}, as in the paper; leaves out about {loss:.0%} of the jets"
    defaults = simulation.model_copy(update={"pthat_min": None, "pthat_max": None})
    automatic = defaults.get_pthat_range(header["process"])
    if not simulation.has_paper_window and low <= automatic[0] and high >= automatic[1]:
        text += "; leaves out under 1% of the jets"
        # Pythia lets a further scattering be harder than the first only if that one has a Z.
        return text if header["process"] == "dijet" else f"{text} of the Z's own scattering"
    return f"{text}; may leave out over 1% of the jets"


def _read_pthat_range(header: Mapping[str, Any]) -> tuple[float, float]:
    """Return the range that the generator was given; the automatic one depends on the release."""
    lines = "\n".join(header.get("pythia_settings") or header["herwig_settings"])
    low, high = re.findall(r"(?:pTHatM.. =|JetKtCut:M..KT) ([\d.]+)", lines)
    return float(low), float(high)
