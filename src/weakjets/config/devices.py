"""Where networks run."""

from typing import Annotated, Literal

from pydantic import Field

from weakjets.config.base import BaseConfig, CaseInsensitive, Integer


class DeviceConfig(BaseConfig):
    """The device that trains or scores."""

    device: Annotated[Literal["auto", "gpu", "cpu"], CaseInsensitive] = Field(
        "auto", description="auto, gpu or cpu. With auto, a GPU is used if there is one."
    )
    trainings_per_gpu: Annotated[Integer, Field(ge=1, le=64)] = Field(
        4, description="How many jobs may share a GPU."
    )
