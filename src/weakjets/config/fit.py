"""The settings of `fit` and `evaluate`, composed from those of their steps."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from weakjets.config.base import CaseInsensitive, Integer, Seed
from weakjets.config.mixtures import FractionsConfig, GuardConfig, SplitConfig
from weakjets.config.training import InputColumns, TrainingConfig

MAX_FOLDS = 20
MAX_DECORRELATED_COLUMNS = 5
DecorrelationTarget = Literal["quark", "gluon"] | float
_INHERITED_SETTINGS = (
    *("model", "keras_model", "activation", "features", "observables"),
    *("particle_types", "tracks_only"),
)
# These two inputs are objects in the API, locations on the command line, and names in a study.
INITIAL_TAGGER_HELP = (
    "The tagger to continue from, or `pretrained`. Its model and inputs carry over."
)
SIMULATION_HELP = (
    "the same regions in a labelled simulation. The tagger trains on them first, and takes the "
    "fractions from them if none are given."
)


def _check_decorrelated_columns(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > MAX_DECORRELATED_COLUMNS:
        raise ValueError(f"the limit is {MAX_DECORRELATED_COLUMNS} columns")
    if len(set(names)) < len(names):
        raise ValueError("a column is named twice")
    return names


def _parse_decorrelation_target(value: Any) -> Any:
    if (name := str(value).strip().lower()) in ("quark", "gluon"):
        return name
    with suppress(ValueError):
        if 0 <= float(name) <= 1:
            return float(name)
    raise ValueError("expected quark, gluon, or a quark fraction from 0 to 1")


class TaggerConfig(GuardConfig, TrainingConfig):
    """How a tagger is trained, on any mixtures. A tagger stores it as its `recipe`."""

    validation: Annotated[Literal["mixtures", "truth"], CaseInsensitive] = Field(
        "mixtures",
        description="What early stopping watches: held-out mixtures, or with `truth` the labels "
        "of the same jets, as Komiske et al. do.",
    )

    fold_count: Annotated[Integer, Field(ge=2, le=MAX_FOLDS)] | None = Field(
        None,
        description="Train this many networks, and score each event by the one that never saw it. "
        "All events then serve the performance, and `holdout` does not apply.",
    )

    decorrelate: Annotated[InputColumns, AfterValidator(_check_decorrelated_columns)] = Field(
        (),
        description="Columns, observables or expressions, such as mass and pt, in which the "
        "efficiency of every working point is made flat.",
    )
    decorrelation_target: Annotated[
        DecorrelationTarget, BeforeValidator(_parse_decorrelation_target)
    ] = Field(
        "quark",
        description="The jets whose efficiency decorrelate makes flat: quark, gluon, or a "
        "background with this quark fraction.",
    )

    @model_validator(mode="after")
    def _check_target_applies(self) -> Self:
        if self.decorrelation_target != "quark" and not self.decorrelate:
            raise ValueError(
                f"decorrelation_target = {self.decorrelation_target!r} needs columns in decorrelate"
            )
        return self

    @property
    def requested_columns(self) -> tuple[str, ...]:
        """The columns and expressions that the features, reweighting and decorrelation name."""
        names = [*self.feature_names, *self.reweight_columns, *self.decorrelate]
        return tuple(dict.fromkeys(names))


class FitConfig(SplitConfig, TaggerConfig, FractionsConfig):
    """All settings of `wj.fit` and `weakjets fit`."""

    seed: Seed = Field(0, description="Decides the initial weights and the order of the batches.")


def inherit_settings(settings: Mapping[str, Any], parent: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` with the model and inputs of a `parent` tagger where they are not given."""
    given = {key: value for key, value in settings.items() if value is not None}
    return {key: parent[key] for key in _INHERITED_SETTINGS if key in parent} | given
