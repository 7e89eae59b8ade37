"""What is written when files are scored."""

from typing import Annotated

from pydantic import Field

from weakjets.config.base import BaseConfig, Name, OneOrMany
from weakjets.config.sources import SourceConfig

Efficiencies = Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], OneOrMany]


class ScoringConfig(BaseConfig):
    """The pass/fail branches that are written beside the score."""

    quark_efficiencies: Efficiencies = Field(
        (), description="Write a branch such as pass_quark_50 for each of these efficiencies."
    )
    gluon_efficiencies: Efficiencies = Field(
        (), description="Write a branch such as pass_gluon_50 for each of these efficiencies."
    )
    by_pt: bool = Field(False, description="Use thresholds that depend on each jet's pT.")


class StudyScoringConfig(ScoringConfig):
    """Files that a study scores, with one job and one output for each."""

    name: Name = Field(description="The scores go to `results/<study>/scores/<name>/`.")
    training: Name | None = Field(None, description="The training whose first repeat scores.")
    tagger: str | None = Field(None, description="In place of `training`: a tagger's directory.")
    files: Annotated[tuple[str, ...], OneOrMany, Field(min_length=1)] = Field(
        description="Paths, directories, patterns, URLs or file lists."
    )
    source: SourceConfig = Field(
        SourceConfig(), description="How to read them, if not like the tagger's training files."
    )
