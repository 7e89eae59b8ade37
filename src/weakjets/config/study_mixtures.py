"""A study's sets of mixtures."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from weakjets.config.base import BaseConfig, Fraction, Name, Positive
from weakjets.config.expressions import Cut
from weakjets.config.mixtures import MAX_MIXTURES, FractionsConfig, NumberTable, parse_number_table

Fractions = Annotated[tuple[Fraction, ...], Field(max_length=MAX_MIXTURES)]


def check_fractions(key: str, fractions: Any, mixture_count: int | None = None) -> None:
    """Raise unless `fractions`, the value of `key`, are None or valid for `mixture_count`."""
    if fractions is None:
        return
    if not all(0 <= value <= 1 for value in fractions):
        raise ValueError(f"{key} = {list(fractions)} must lie in [0, 1]")
    if len(set(fractions)) < 2:
        raise ValueError(f"{key} = {list(fractions)} needs at least two different values")
    if mixture_count is not None and len(fractions) != mixture_count:
        raise ValueError(
            f"{key} = {list(fractions)} needs one value for each of {mixture_count} mixtures"
        )


class MixtureConfig(BaseConfig):
    """One natural mixture. A sample's name alone stands for all its jets."""

    sample: Name = Field(description="The sample that the jets come from.")
    cut: Cut | None = Field(None, description="The condition that they must meet.")


def _expand_sample_name(value: Any) -> Any:
    return {"sample": value} if isinstance(value, str) else value


def _parse_study_fractions(value: Any) -> Any:
    return value if isinstance(value, str) and value == "truth" else parse_number_table(value)


class MixtureSetConfig(FractionsConfig):
    """Artificial mixtures of a `quark` and a `gluon` sample, or natural ones: `samples`."""

    name: Name = Field(description="The name by which trainings refer to the set.")
    quark: Name | None = Field(None, description="The sample that supplies labelled quark jets.")
    gluon: Name | None = Field(None, description="The sample that supplies labelled gluon jets.")
    samples: tuple[Annotated[MixtureConfig, BeforeValidator(_expand_sample_name)], ...] = Field(
        (), description="Natural mixtures: for each, a sample's name, or a `sample` and a `cut`."
    )
    fractions: Annotated[Any, PlainValidator(_parse_study_fractions)] = Field(
        None,
        description="The quark fractions. For natural mixtures, `truth` counts them from labels; "
        "if they are left out, list the most quark-rich mixture first.",
    )
    fractions_by_pt: NumberTable = Field(
        None, description="In place of `fractions`: for each mixture, a fraction per pT bin."
    )
    sizes: tuple[Positive, ...] | None = Field(
        None,
        description="Relative sizes. They are equal by default, but natural mixtures are taken "
        "whole if a training has no `n_train`.",
    )

    @model_validator(mode="after")
    def _check_mixtures(self) -> Self:
        has_sources = self.quark and self.gluon and isinstance(self.fractions, tuple)
        if not (has_sources if self.is_artificial else not (self.quark or self.gluon)):
            raise ValueError(
                f"mixtures {self.name} need quark, gluon and fractions; or two or more samples"
            )
        if not 2 <= self.mixture_count <= MAX_MIXTURES:
            raise ValueError(
                f"{self.name} has {self.mixture_count} mixtures, and needs 2 to {MAX_MIXTURES}"
            )
        if self.fractions and self.fractions_by_pt:
            raise ValueError("fractions_by_pt replaces fractions; give only one of them")
        if self.sizes is not None and len(self.sizes) != self.mixture_count:
            raise ValueError(f"sizes = {list(self.sizes)} needs {self.mixture_count} values")
        errors = self.fraction_errors or (0,)
        if len(errors) not in (1, self.mixture_count):
            raise ValueError(f"fraction_errors = {list(errors)}: give one, or one per mixture")
        self._check_stated_fractions()
        return self

    def _check_stated_fractions(self) -> None:
        stated, edges = self.stated_fractions, self.pt_bins or ()
        if list(edges) != sorted(set(edges)) or len(edges) == 1:
            raise ValueError(f"pt_bins = {list(edges)} must be two or more increasing edges")
        if not stated or not isinstance(stated[0], tuple):
            check_fractions("fractions", stated, self.mixture_count)
            return
        if self.is_artificial or any(len(row) != len(edges) - 1 for row in stated):
            raise ValueError(
                "fractions per pT bin are for natural mixtures, and need a value for each bin of "
                f"pt_bins = {list(edges)}"
            )
        for column in zip(*stated, strict=True):
            check_fractions("the fractions in a pT bin", column, self.mixture_count)

    @property
    def is_artificial(self) -> bool:
        """Whether the mixtures are drawn from labelled jets at exact fractions."""
        return not self.samples

    @property
    def mixture_count(self) -> int:
        """The number of mixtures in the set."""
        return len(self.samples or self.fractions or ())

    @property
    def stated_fractions(self) -> Any:
        """The fractions as numbers, overall or per pT bin; None if they are unknown or counted."""
        return self.fractions_by_pt or (None if self.fractions == "truth" else self.fractions)

    @property
    def sample_names(self) -> list[str]:
        """The sample of each natural mixture, or the quark source and the gluon source."""
        return [part.sample for part in self.samples] or [str(self.quark), str(self.gluon)]
