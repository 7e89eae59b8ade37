"""Settings that decide which jets a simulated sample holds."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from weakjets.config.base import (
    BaseConfig,
    CaseInsensitive,
    Integer,
    OneOrMany,
    Positive,
    Seed,
    ShardSize,
    Split,
    compute_digest,
)
from weakjets.config.selection import Radius, SelectionConfig
from weakjets.errors import WeakjetsError

PYTHIA_VERSION = "8.317.2"
HERWIG_VERSION = "7.3"
HERWIG_PDF_SET = "NNPDF31_lo_as_0130"
# Increment with any change to the distribution of the events that given settings produce.
EVENTS_REVISION = 1
# The same, for the detector stage's output.
DETECTOR_REVISION = 1
# A new jet lies beyond the most extreme of N with probability 1/(N+1), at each margin of the veto.
CALIBRATION_JETS = 2000
QUARKS = "duscb"  # in the order of their PDG ids
CMS_CARD = "cms"
PAPER_PTHAT_RANGE = (200.0, 330.0)
# The pT in GeV that one pile-up collision adds to an R = 0.4 jet, including fluctuations.
PILEUP_PT_PER_COLLISION = 0.3
MAX_CARD_BYTES, MAX_CARD_DEPTH = 10_000_000, 10

Process = Annotated[Literal["z_quark", "z_gluon", "z_jet", "dijet"], CaseInsensitive]
GeneratorName = Annotated[Literal["pythia", "herwig"], CaseInsensitive]


def _normalize_flavours(letters: str) -> str:
    if not letters or not set(letters) <= set(QUARKS):
        raise ValueError("expected letters from 'udscb', such as 'uds'")
    return "".join(quark for quark in "udscb" if quark in letters)


def _normalize_card_name(card: str) -> str:
    return CMS_CARD if card.lower() == CMS_CARD else card


class SimulationConfig(BaseConfig):
    """The generator, the detector and the jet window. The defaults are those of Komiske et al."""

    generator: GeneratorName = Field("pythia", description="The event generator: pythia or herwig.")
    energy: float = Field(13_000.0, ge=100, le=200_000, description="The collision energy in GeV.")
    radius: Radius = Field(0.4, description="The radius of the anti-kt jets.")
    pt_min: float = Field(250.0, ge=10, description="The minimum jet pT in GeV.")
    pt_max: Positive = Field(275.0, description="The maximum jet pT in GeV.")
    rapidity_max: Positive = Field(2.0, description="The maximum |y| of a jet.")
    eta_max: Positive | None = Field(None, description="The maximum |η| of a jet.")
    other_eta_max: Positive | None = Field(
        None, description="The maximum |η| of the other of the two leading jets."
    )
    leading: Integer = Field(
        1, ge=1, le=2, description="How many of an event's hardest jets may be selected: 1 or 2."
    )
    pthat_min: Positive | None = Field(
        None, description="The minimum pT of the hard scattering; follows the window unless set."
    )
    pthat_max: Positive | None = Field(
        None, description="The maximum pT of the hard scattering; follows the window unless set."
    )
    flavours: Annotated[str, CaseInsensitive, AfterValidator(_normalize_flavours)] = Field(
        "udscb", description="The quarks that the hard process may emit, such as uds."
    )
    pythia: Annotated[tuple[str, ...], OneOrMany] = Field(
        (),
        description="Further Pythia settings, such as 'PartonLevel:MPI = off'.",
        json_schema_extra={"split_commas": False},
    )
    herwig: Annotated[tuple[str, ...], OneOrMany] = Field(
        (),
        description="Further Herwig input lines: 'set /Herwig/OBJECT:NAME VALUE'.",
        json_schema_extra={"split_commas": False},
    )
    veto: bool = Field(True, description="Abandon Pythia events that cannot reach the window.")
    audit_every: Integer = Field(
        100, ge=1, description="Simulate every Nth vetoed event, to measure the veto's loss."
    )
    detector: Annotated[str, AfterValidator(_normalize_card_name)] | None = Field(
        None, description="Simulate a detector with Delphes: 'cms', or the path of a card."
    )
    pileup: float = Field(
        0.0, ge=0, le=250, description="The mean number of pile-up collisions; needs a detector."
    )
    pileup_distribution: Annotated[Literal["poisson", "uniform"], CaseInsensitive] = Field(
        "poisson",
        description="Their distribution: poisson, or uniform from 0 to 2 × pileup.",
    )
    generated_pt_min: Positive | None = Field(
        None,
        description="The minimum jet pT before the detector; follows the window unless set.",
    )
    generated_pt_max: Positive | None = Field(
        None,
        description="The maximum jet pT before the detector; follows the window unless set.",
    )

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.pt_min >= self.pt_max:
            raise ValueError(f"pt_min = {self.pt_min:g} must be below pt_max = {self.pt_max:g}")
        if self.pt_min >= self.energy / 2:
            raise ValueError(
                f"pt_min = {self.pt_min:g} cannot be reached at energy = {self.energy:g} (in GeV)"
            )
        low, high = self.generated_pt_range
        if low > self.pt_min or high < self.pt_max:
            raise ValueError(
                f"generated_pt_min = {low:g} and generated_pt_max = {high:g} must enclose "
                f"pt_min = {self.pt_min:g} and pt_max = {self.pt_max:g}"
            )
        low, high = self.get_pthat_range("z_jet")
        if low >= high:
            raise ValueError(f"pthat_min = {low:g} must be below pthat_max = {high:g}")
        return self

    @model_validator(mode="after")
    def _check_settings_apply(self) -> Self:
        other_generator = "herwig" if self.generator == "pythia" else "pythia"
        if lines := getattr(self, other_generator):
            raise ValueError(
                f"{other_generator} = {list(lines)} does not apply to generator = {self.generator}"
            )
        for name in ("pileup", "generated_pt_min", "generated_pt_max"):
            if self.detector is None and getattr(self, name):
                raise ValueError(
                    f"{name} = {getattr(self, name):g} needs a detector, such as detector = cms"
                )
        if self.pileup_distribution == "uniform" and (2 * self.pileup) % 1:
            raise ValueError(
                f"pileup = {self.pileup:g} must be a multiple of 0.5 for a uniform distribution"
            )
        return self

    @property
    def selection(self) -> SelectionConfig:
        """The cuts on the sample's jets, which are reconstructed jets if there is a detector."""
        names = {"pt_min", "pt_max", "rapidity_max", "eta_max", "other_eta_max", "leading"}
        return SelectionConfig(**self.model_dump(include=names))

    @property
    def generated_pt_range(self) -> tuple[float, float]:
        """The pT range of the particle-level jets that a detector can move into the window."""
        if self.detector is None:
            return self.pt_min, self.pt_max
        pileup_pt = PILEUP_PT_PER_COLLISION * self.pileup * (self.radius / 0.4) ** 2
        low = max(0.65 * self.pt_min - 5 - pileup_pt, 5)
        high = 1.4 * self.pt_max + 15
        return self.generated_pt_min or round(low, 1), self.generated_pt_max or round(high, 1)

    @property
    def generated_selection(self) -> SelectionConfig:
        """The cuts that one particle-level jet must pass for its event to be stored."""
        if self.detector is None:
            return self.selection
        # A detector can reorder the jets, so there is no cut on their rank.
        low, high = self.generated_pt_range
        rapidity_max = min(self.rapidity_max, self.eta_max or math.inf) + 0.2
        return SelectionConfig(pt_min=low, pt_max=high, rapidity_max=round(rapidity_max, 6))

    def get_pthat_range(self, process: str) -> tuple[float, float]:
        """Return the pT range of the hard scattering.

        Outside the paper's window, the automatic range leaves out under 1% of the jets of the hard
        scattering. It excludes the events in which a second scattering makes the hardest jet while
        a Z recoils against a soft parton, because the process does not label that jet.
        """
        low, high = PAPER_PTHAT_RANGE
        if not self.has_paper_window:
            # A jet exceeds the hard scattering's pT through initial-state radiation, which matters
            # more for the steeper dijet spectrum, and through the underlying event.
            fraction = 0.53 if process == "dijet" else 0.66
            relative_radius = max(self.radius / 0.4, 1)
            # A detector adds its own upward fluctuations.
            pt_min = (2 * self.pt_min + self.generated_pt_range[0]) / 3
            low = fraction * pt_min / relative_radius**0.15 - 9 * relative_radius
            low, high = round(max(low, 0.2 * pt_min), 1), self.energy / 2
        return self.pthat_min or low, self.pthat_max or high

    @property
    def uses_veto(self) -> bool:
        """Whether events are vetoed early; Herwig has no such hook."""
        return self.veto and self.generator == "pythia"

    @property
    def has_paper_window(self) -> bool:
        """Whether the jets have the radius and the pT window of Komiske et al."""
        return (*self.generated_pt_range, self.radius) == (250, 275, 0.4)

    @property
    def has_paper_settings(self) -> bool:
        """Whether the events are those of Komiske et al."""
        return self.get_event_settings("dijet") == SimulationConfig().get_event_settings("dijet")

    def get_event_settings(self, process: str) -> dict[str, Any]:
        """Return the normalized settings that determine the distribution of stored events.

        The result is hashed into the paths of samples. A key that is added here must be absent
        at its default value, or existing samples are no longer found.
        """
        names = {"energy", "radius", "pt_min", "pt_max", "rapidity_max", "eta_max", "other_eta_max"}
        settings = self.model_dump(mode="json", include={*names, "flavours"})
        settings["pthat_min"], settings["pthat_max"] = self.get_pthat_range(process)
        if self.generator == "pythia":
            settings["pythia"] = [
                " ".join(line.replace("=", " ").lower().split()) for line in self.pythia
            ]
        else:
            settings["herwig"] = [" ".join(line.split()) for line in self.herwig]
        if self.leading != 1:
            settings["leading"] = self.leading
        if self.detector is not None:
            generated = self.generated_selection
            settings["generated"] = [generated.pt_min, generated.pt_max, generated.rapidity_max]
        return settings


def compute_physics_key(process: str, simulation: SimulationConfig) -> str:
    """Return the hash of everything that determines the distribution of a sample's events."""
    versions = {"pythia": PYTHIA_VERSION, "herwig": [HERWIG_VERSION, HERWIG_PDF_SET]}
    return compute_digest(
        [
            process,
            simulation.get_event_settings(process),
            versions[simulation.generator],
            EVENTS_REVISION,
        ]
    )


def compute_detector_key(simulation: SimulationConfig) -> str:
    """Return the hash of the detector settings. A user's card counts by content, not by path."""
    assert simulation.detector is not None
    card = CMS_CARD if simulation.detector == CMS_CARD else read_card(Path(simulation.detector))
    pileup = [simulation.pileup, simulation.pileup_distribution, PYTHIA_VERSION]
    return compute_digest([card, pileup if simulation.pileup else None, DETECTOR_REVISION])


def read_card(path: Path, depth: int = 0) -> str:
    """Return the text of a Delphes card, with each `source FILE` line replaced by that file."""
    if depth > MAX_CARD_DEPTH:
        raise WeakjetsError(f"detector: {path} is sourced over {MAX_CARD_DEPTH} levels deep")
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            text = file.read(MAX_CARD_BYTES + 1)
    except OSError as error:
        raise WeakjetsError(
            f"detector: cannot read the Delphes card {path} ({error.strerror}); "
            f"expected {CMS_CARD!r} or the path of a card"
        ) from error
    if len(text) > MAX_CARD_BYTES:
        raise WeakjetsError(f"detector: the card {path} exceeds {MAX_CARD_BYTES} bytes")
    return re.sub(
        r"(?m)^[ \t]*source[ \t]+(\S+)[ \t]*$",
        lambda match: read_card(path.parent / match[1], depth + 1),
        text,
    )


class ShardConfig(BaseConfig):
    """The process, size and random stream of one shard of events."""

    process: Process = Field(description="The hard process: z_quark, z_gluon, z_jet or dijet.")
    jets: ShardSize = Field(description="How many selected jets to generate.")
    seed: Seed = Field(0, description="Different seeds never share events.")
    split: Split = Field("train", description="The split that the shard belongs to.")
    shard: Integer = Field(0, ge=0, description="The index of the shard in its split.")
    veto_from: str | None = Field(None, description="Reuse the veto margins of this events file.")


class GenerateJobConfig(ShardConfig):
    """One job of the generate stage."""

    simulation: SimulationConfig = SimulationConfig()


class DetectorJobConfig(BaseConfig):
    """One job of the detector stage."""

    path: str = Field(description="The events file.")
    simulation: SimulationConfig
