"""The Delphes card of a job: a detector's card up to particle flow, then jets and the output."""

import re
from pathlib import Path

from weakjets.config.simulation import CMS_CARD, SimulationConfig, read_card
from weakjets.errors import WeakjetsError
from weakjets.simulation.programs import DELPHES, find_program

PILEUP_LIBRARY = "minimum_bias.pileup"
CANDIDATE_BRANCH, VERTEX_BRANCH = "Candidate", "Vertex"
_CMS_CARD_FILE = "delphes_card_CMS_PileUp.tcl"
_PILEUP_DISTRIBUTIONS = {"poisson": 0, "uniform": 1}
_JET_PT_MIN = 20.0
# Only the candidates in jets are written, which makes the output ten times smaller.
_OUTPUT_MODULES = """
set RandomSeed {seed}
set MaxEvents 0
set SkipEvents 0
set ExecutionPath {{{modules} WeakjetsJetFinder WeakjetsFilter WeakjetsWriter}}
module FastJetFinder WeakjetsJetFinder {{
  set InputArray EFlowMerger/eflow
  set OutputArray jets
  set JetAlgorithm 6
  set ParameterR {radius}
  set JetPTMin {jet_pt_min}
}}
module ConstituentFilter WeakjetsFilter {{
  add JetInputArray WeakjetsJetFinder/jets
  add ConstituentInputArray EFlowMerger/eflow eflow
}}
module TreeWriter WeakjetsWriter {{
  add Branch WeakjetsFilter/eflow {candidate_branch} ParticleFlowCandidate
  {vertex_line}
}}
"""
_PILEUP_MODULE = """
namespace eval PileUpMerger {{
  set PileUpFile {library}
  set MeanPileUp {mean}
  set PileUpDistribution {distribution}
}}
"""


def load_detector_card(simulation: SimulationConfig) -> str:
    """Return the text of `simulation.detector`, which must have the modules that a job needs."""
    assert simulation.detector is not None
    card = read_card(
        _find_cms_card() if simulation.detector == CMS_CARD else Path(simulation.detector)
    )
    if not _list_modules(card):
        raise WeakjetsError(
            f"detector = {simulation.detector} has no module EFlowMerger in its ExecutionPath; "
            "jets are made from the particle-flow candidates in EFlowMerger/eflow"
        )
    if simulation.pileup and not has_pileup_module(card):
        raise WeakjetsError(
            f"pileup = {simulation.pileup:g} needs a module PileUpMerger in the ExecutionPath of "
            f"detector = {simulation.detector}"
        )
    return card


def has_pileup_module(card: str) -> bool:
    """Return whether `card` merges pile-up, so that it needs a library and provides vertices."""
    return "PileUpMerger" in _list_modules(card)


def build_job_card(card: str, simulation: SimulationConfig, seed: int) -> str:
    """Return the detector's `card` with the job's seed, pile-up, jets and output."""
    vertex_line = ""
    if has_pileup_module(card):
        vertex_line = f"add Branch PileUpMerger/vertices {VERTEX_BRANCH} Vertex"
        card += _PILEUP_MODULE.format(
            library=PILEUP_LIBRARY,
            mean=simulation.pileup,
            distribution=_PILEUP_DISTRIBUTIONS[simulation.pileup_distribution],
        )
    return card + _OUTPUT_MODULES.format(
        seed=seed,
        modules=" ".join(_list_modules(card)),
        radius=simulation.radius,
        jet_pt_min=min(_JET_PT_MIN, simulation.pt_min / 4),
        candidate_branch=CANDIDATE_BRANCH,
        vertex_line=vertex_line,
    )


def _list_modules(card: str) -> list[str]:
    """Return the card's ExecutionPath up to EFlowMerger; it is empty without that module."""
    execution_path = re.search(r"(?m)^\s*set\s+ExecutionPath\s+\{([^}]*)\}", card)
    modules = re.sub("#.*", "", execution_path[1]).split() if execution_path else []
    return modules[: modules.index("EFlowMerger") + 1] if "EFlowMerger" in modules else []


def _find_cms_card() -> Path:
    # A source build keeps `cards` beside the program, and an installation beside `bin`.
    program = find_program(DELPHES)
    directory = program.parents[1] if program.parent.name == "bin" else program.parent
    return directory / "cards" / _CMS_CARD_FILE
