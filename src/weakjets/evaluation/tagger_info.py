"""The record of a tagger's training."""

from dataclasses import dataclass, field
from typing import Any

from weakjets.io.provenance import Provenance
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.results import Result


@dataclass(frozen=True)
class TaggerInfo(Result):
    """What a tagger was trained on, and how.

    Attributes:
        fractions: The quark fractions, as mixtures × pT bins; None if they were not given.
        pt_bins: The edges of the pT bins in GeV, if any were given.
        is_log_likelihood_ratio: Whether the score is the quark/gluon log-likelihood ratio.
        training_range: For `pt` and each feature column, the range of 99.9% of the training jets.
        jets: The number of jets in each mixture, under `training` and `validation`.
        effective_jets: (Σw)²/Σw² of each mixture's training jets.
        schedule: The epochs, batch size, learning rate and stopping rule that applied.
        history: Per epoch: `loss`, `validation_loss`, `seconds` and, if it was used for early
            stopping, `validation_auc`.
        provenance: The command, settings, input files and software versions.
        sample_names: The name of each mixture.
        guards: The guards that really ran, each with a description of what it did.
        cut_flows: For each mixture, the jets that remained after each step up to the training.
        particle_classes: The fraction of the training jets' constituents in each particle class.
        uses_simulation_labels: Whether truth labels entered the training, its early stopping,
            or the tagger that it continued from.
        initial_tagger: The hash of the tagger that the training continued from, if any.
        simulated_fraction_errors: If `fractions` were counted in a simulation, their statistical
            errors.
    """

    fractions: list[list[float]] | None
    pt_bins: list[float] | None
    is_log_likelihood_ratio: bool
    training_range: dict[str, list[float]]
    jets: dict[str, list[int]]
    effective_jets: list[float]
    schedule: dict[str, Any]
    history: dict[str, list[float]]
    provenance: Provenance
    sample_names: list[str]
    guards: dict[str, str] = field(default_factory=dict)
    cut_flows: list[list[CutFlowStep]] = field(default_factory=list)
    particle_classes: dict[str, float] = field(default_factory=dict)
    uses_simulation_labels: bool = False
    initial_tagger: str | None = None
    simulated_fraction_errors: list[list[float]] | None = None
