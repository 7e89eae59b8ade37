"""A study's samples: from an event generator, from files or from a toy."""

import math
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from weakjets.config.base import BaseConfig, Fraction, JetCount, Name, OneOrMany, Seed
from weakjets.config.jobs import Distortion, Toy
from weakjets.config.selection import SelectionConfig
from weakjets.config.simulation import GeneratorName, Process
from weakjets.config.sources import Labelling, SourceConfig

_KEYS_BY_ORIGIN = {
    "process": ("jets", "generator", "seed", "simulation", "label", "distort"),
    "files": ("source", "selection", "split"),
    "toy": ("jets", "seed"),
}


class JetCountsConfig(BaseConfig):
    """The number of jets in each split, which is rounded up to whole shards."""

    train: JetCount = Field(0, description="The number of training jets.")
    validation: JetCount = Field(0, description="The number of validation jets.")
    test: JetCount = Field(0, description="The number of test jets.")


class SplitFractionsConfig(BaseConfig):
    """The fraction of the events in each split."""

    train: Fraction = Field(0.7, description="The fraction of events for training.")
    validation: Fraction = Field(0.1, description="The fraction of events for validation.")
    test: Fraction = Field(0.2, description="The fraction of events for testing.")

    @model_validator(mode="after")
    def _check_sum(self) -> Self:
        if not math.isclose(self.train + self.validation + self.test, 1):
            raise ValueError(f"the fractions {self.to_dict()} must sum to 1")
        return self


class SampleConfig(BaseConfig):
    """A simulated `process`, `files`, or a `toy`."""

    name: Name = Field(description="The name by which mixtures refer to the sample.")
    process: Process | None = Field(None, description="The hard process to simulate.")
    generator: GeneratorName | None = Field(
        None, description="Short for `simulation: {generator: ...}`."
    )
    jets: JetCountsConfig = Field(JetCountsConfig(), description="How many jets to make.")
    seed: Seed | None = Field(
        None, description="Replaces the study's seed, for events that no other sample has."
    )
    simulation: dict[str, Any] = Field({}, description="Changes to the study's `simulation`.")
    label: Labelling = Field("hard_parton", description="The definition of the truth label.")
    distort: Distortion = Field({}, description="Factors on the observables of gluon jets.")
    files: Annotated[tuple[str, ...], OneOrMany] = Field(
        (), description="Your own files: paths, directories, patterns or URLs."
    )
    source: SourceConfig = Field(SourceConfig(), description="How to read the files.")
    selection: SelectionConfig = Field(SelectionConfig(), description="The files' jets to keep.")
    split: SplitFractionsConfig = Field(
        SplitFractionsConfig(), description="How to divide the files' events."
    )
    toy: Toy = Field({}, description="Gaussian features, with (mean, width) for each class.")

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        origins = [origin for origin in _KEYS_BY_ORIGIN if getattr(self, origin)]
        if len(origins) != 1:
            raise ValueError(f"sample {self.name} needs either a process or files, or a toy")
        other_keys = set().union(*_KEYS_BY_ORIGIN.values()) - set(_KEYS_BY_ORIGIN[origins[0]])
        for key in sorted(other_keys):
            if getattr(self, key) != SampleConfig.model_fields[key].default:
                raise ValueError(f"{key} does not apply to a sample with `{origins[0]}`")
        if self.generator and self.simulation.get("generator", self.generator) != self.generator:
            raise ValueError(
                f"generator = {self.generator} contradicts "
                f"simulation.generator = {self.simulation['generator']}"
            )
        return self
