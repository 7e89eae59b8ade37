"""A study: its samples, mixtures, trainings and figures, as one closed model."""

import itertools
import math
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from weakjets.config.base import (
    Integer,
    JetCount,
    Name,
    OneOrMany,
    Seed,
    ShardSize,
)
from weakjets.config.devices import DeviceConfig
from weakjets.config.figures import FigureConfig
from weakjets.config.fit import INITIAL_TAGGER_HELP, SIMULATION_HELP, TaggerConfig
from weakjets.config.mixtures import MIN_JETS, SplitConfig
from weakjets.config.report import ReportConfig
from weakjets.config.samples import SampleConfig
from weakjets.config.scale_factors import StudyScaleFactorConfig
from weakjets.config.scoring import StudyScoringConfig
from weakjets.config.simulation import SimulationConfig
from weakjets.config.study_mixtures import Fractions, MixtureSetConfig, check_fractions
from weakjets.errors import WeakjetsError, format_nearest_names

MAX_REPEATS, MAX_TRAININGS = 1000, 20_000
TrainingSize = Annotated[JetCount, Field(ge=2 * MIN_JETS)]


class StudyTrainingConfig(TaggerConfig):
    """A tagger's settings, its jets, and the settings to sweep."""

    name: Name = Field(description="The name of the training in paths, tables and figures.")
    mixtures: Name = Field(description="The name of the mixtures to train on.")
    fractions: Fractions | None = Field(
        None, description="Other quark fractions for artificial mixtures."
    )
    stated_fractions: Fractions | None = Field(
        None, description="The fractions that the training is told, in place of the true ones."
    )
    n_train: TrainingSize | None = Field(
        None, description="The training jets in all mixtures together; by default, all."
    )
    n_validation: TrainingSize | None = Field(
        None, description="The validation jets in all mixtures together; by default, all."
    )
    test: Annotated[tuple[Name, ...], OneOrMany] | None = Field(
        None, description="Other labelled test samples than the study's."
    )
    initial_tagger: str | None = Field(
        None,
        description=f"{INITIAL_TAGGER_HELP} It is a directory, or the name of an earlier training.",
    )
    simulation: Name | None = Field(None, description=f"The name of mixtures: {SIMULATION_HELP}")
    repeats: Annotated[Integer, Field(ge=1, le=MAX_REPEATS)] = Field(
        1, description="The number of trainings on the same jets, with different seeds."
    )
    repeats_per_job: Annotated[Integer, Field(ge=1, le=MAX_REPEATS)] = Field(
        1,
        description="How many repeats one job trains together. They share its start-up, encoding "
        "and compilation, which pays on a cluster or a GPU, and they fail together.",
    )
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(
        {},
        description="Lists of values for any keys but `name` and `repeats`; every combination is "
        "trained.",
    )

    @model_validator(mode="after")
    def _check_sweep(self) -> Self:
        check_fractions("fractions", self.fractions)
        check_fractions("stated_fractions", self.stated_fractions)
        settings = StudyTrainingConfig.model_fields.keys() - {
            "name",
            "sweep",
            "repeats",
            "repeats_per_job",
        }
        for key, values in self.sweep.items():
            if key not in settings:
                hint = format_nearest_names(key, settings)
                raise ValueError(f"sweep: unknown key {key!r}; nearest: {hint}")
            if len(set(map(repr, values))) < len(values):
                raise ValueError(f"sweep: {key} = {values} has a value twice")
        return self

    @property
    def training_count(self) -> int:
        """The number of trainings, over all sweep points and repeats."""
        return self.repeats * math.prod(map(len, self.sweep.values()))


class StudyConfig(DeviceConfig):
    """A whole study."""

    name: Name = Field(description="Results go to `results/<name>/`.")
    seed: Seed = Field(0, description="Decides the simulated events and the networks' seeds.")
    split_seed: Annotated[Seed, SplitConfig.model_fields["split_seed"]] = 0
    store: str = Field("results/_samples", description="Where samples are kept, for all studies.")
    shard_size: ShardSize = Field(
        1000,
        description="Jets per generation job. Sample sizes are rounded up to it. Studies share a "
        "sample only if this and `seed` agree.",
    )
    scale: Annotated[float, Field(gt=0, le=1)] = Field(
        1.0, description="Multiplies each sample's `jets`, and each `n_train` and `n_validation`."
    )
    simulation: SimulationConfig = Field(
        SimulationConfig(), description="The settings of all simulated samples."
    )
    samples: tuple[SampleConfig, ...] = Field(description="The samples of jets.")
    mixtures: tuple[MixtureSetConfig, ...] = Field((), description="The sets of mixtures.")
    test: Annotated[tuple[Name, ...], OneOrMany] = Field(
        (), description="The samples on whose labelled test jets all taggers are compared."
    )
    # Validated point by point, since a sweep may supply a required setting.
    trainings: tuple[dict[str, Any], ...] = Field((), description="The taggers to train.")
    override: dict[str, Any] = Field(
        {},
        description="Settings for all trainings, such as `{repeats: 3}`. A value ends a sweep of "
        "its key; a list under `sweep` replaces the study's own.",
    )
    scores: Annotated[tuple[StudyScoringConfig, ...], OneOrMany] = Field(
        (), description="Files to score, as one job per file."
    )
    scale_factors: Annotated[tuple[StudyScaleFactorConfig, ...], OneOrMany] = Field(
        (), description="Data/simulation scale factors to measure."
    )
    figures: Annotated[tuple[FigureConfig, ...], OneOrMany] = Field(
        (), description="Further figures for the report."
    )
    report: ReportConfig = Field(ReportConfig(), description="The labels on the figures.")

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for key, names in (
            ("samples", [sample.name for sample in self.samples]),
            ("mixtures", [mixtures.name for mixtures in self.mixtures]),
            ("scores", [scoring.name for scoring in self.scores]),
            ("scale_factors", [measurement.name for measurement in self.scale_factors]),
            ("trainings", [str(training.get("name")) for training in self.trainings]),
        ):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(f"{key}: the name {name!r} is used {count} times")
        sweeps = [training.get("sweep") for training in self.trainings]
        swept = {key for sweep in sweeps if isinstance(sweep, dict) for key in sweep}
        lists = self.override.get("sweep")
        if isinstance(lists, dict) and (unswept := sorted(lists.keys() - swept)):
            raise ValueError(f"override.sweep: no training sweeps {unswept[0]!r}")
        if set(self.store) & set("{}\n") or not self.store.strip():
            raise ValueError(
                f"store = {self.store!r} must be a directory with no braces in its name"
            )
        return self

    @property
    def output_directory(self) -> str:
        """The directory of the study's own results."""
        return f"results/{self.name}"

    def expand_trainings(self) -> list[tuple[StudyTrainingConfig, dict[str, Any]]]:
        """Return every training at every point of its sweep, with the swept values."""
        points, total = [], 0
        for index, given in enumerate(map(self._apply_override, self.trainings)):
            key_path = f"trainings[{index}]{' with the override' if self.override else ''}"
            sweep = given.get("sweep") or {}
            lists = sweep.items() if isinstance(sweep, dict) else ()
            first = {key: values[0] for key, values in lists if isinstance(values, list) and values}
            training = StudyTrainingConfig.parse(given | first | {"sweep": sweep}, key_path)
            if (total := total + training.training_count) > MAX_TRAININGS:
                raise WeakjetsError(
                    f"{key_path}: {total} trainings with repeats; the limit is {MAX_TRAININGS}"
                )
            for values in itertools.product(*training.sweep.values()):
                point = StudyTrainingConfig.parse(
                    given | dict(zip(sweep, values, strict=True)) | {"sweep": {}}, key_path
                )
                if self.scale < 1:
                    point = self._scale_sizes(point)
                points.append((point, {key: point.to_dict()[key] for key in sweep}))
        return points

    def _scale_sizes(self, training: StudyTrainingConfig) -> StudyTrainingConfig:
        """Multiply `n_train` and `n_validation` by `scale`, down to a usable size."""
        counts = {mixtures.name: mixtures.mixture_count for mixtures in self.mixtures}
        mixture_count = len(training.fractions or ()) or counts.get(training.mixtures, 2)
        # With a margin for the jets that the pT equalisation drops.
        minimum = round(1.5 * MIN_JETS) * mixture_count
        return training.copy_with_overrides(
            **{
                key: max(round(size * self.scale), minimum)
                for key in ("n_train", "n_validation")
                if (size := getattr(training, key))
            }
        )

    def _apply_override(self, training: dict[str, Any]) -> dict[str, Any]:
        """A fixed value ends a sweep of its key. A sweep's list replaces only an existing one."""
        own, other = training.get("sweep") or {}, self.override.get("sweep") or {}
        if not isinstance(own, dict) or not isinstance(other, dict):
            return training | self.override
        sweep = {key: other.get(key, own[key]) for key in own if key not in self.override}
        return training | self.override | {"sweep": sweep}
