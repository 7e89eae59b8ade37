"""The selection of events and jets at reading."""

import os
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from weakjets.config.base import BaseConfig, Integer, Positive
from weakjets.config.expressions import Cut


def _convert_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


PathText = Annotated[str, BeforeValidator(_convert_path)]
Radius = Annotated[float, Field(ge=0.05, le=2)]


class SelectionConfig(BaseConfig):
    """Cuts on events and jets. Limits are inclusive, and a cut that is not set is not applied."""

    pt_min: Annotated[float, Field(ge=0)] | None = Field(
        None, description="The minimum jet pT, in GeV."
    )
    pt_max: Positive | None = Field(None, description="The maximum jet pT, in GeV.")
    rapidity_max: Positive | None = Field(None, description="The maximum |rapidity| of a jet.")
    eta_max: Positive | None = Field(None, description="The maximum |eta| of a jet.")
    other_eta_max: Positive | None = Field(
        None, description="The maximum |eta| of the event's other leading jet."
    )
    leading: Annotated[Integer, Field(ge=1)] | None = Field(
        None, description="Keep only this many of each event's highest-pT jets."
    )
    cut: Cut | None = Field(
        None,
        description="A condition on event and jet columns, such as "
        "'HLT_PFJet200 and Jet_jetId & 4'.",
    )
    lumi_mask: PathText | None = Field(
        None,
        description="A golden JSON file, or an ATLAS good runs list, of the luminosity blocks to "
        "keep in collision data.",
    )
    keep_duplicates: bool = Field(
        False, description="Keep every copy of an event that occurs twice, as in two streams."
    )

    @model_validator(mode="after")
    def _check_pt_range(self) -> Self:
        if self.pt_min is not None and self.pt_max is not None and self.pt_min >= self.pt_max:
            raise ValueError(f"pt_min = {self.pt_min:g} must be below pt_max = {self.pt_max:g}")
        return self
