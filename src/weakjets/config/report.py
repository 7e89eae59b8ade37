"""The labels on a report's figures."""

from typing import Annotated

from pydantic import Field

from weakjets.config.base import BaseConfig, Positive

Label = Annotated[str, Field(max_length=60)]


class ReportConfig(BaseConfig):
    """The header of every figure. It is left out if nothing is set."""

    experiment: Label | None = Field(
        None, description="The experiment's name on every figure, such as CMS or ATLAS."
    )
    experiment_label: Label | None = Field(
        None, description="The text after the experiment's name, such as Preliminary."
    )
    luminosity: Positive | None = Field(
        None, description="The integrated luminosity on every figure, in inverse femtobarns."
    )
    energy: Positive | None = Field(
        None, description="The centre-of-mass energy on every figure, in TeV."
    )
