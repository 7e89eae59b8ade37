"""The settings of unmixed distributions."""

from pydantic import Field, field_validator

from weakjets.config.base import BaseConfig
from weakjets.config.mixtures import Numbers

PARTICLE_PREFIX = "constituents."


class DistributionConfig(BaseConfig):
    """What to unmix, and in which bins."""

    observable: str = Field(
        description="A column, an expression, a built-in observable such as width, or a "
        "per-particle one: constituents.z, constituents.delta_r or constituents.FIELD."
    )
    bins: Numbers = Field(
        (30,), description="The number of equal bins, or the edges, as in 0,10,20,40."
    )

    @field_validator("bins")
    @classmethod
    def _check_count_is_whole(cls, bins: tuple[float, ...]) -> tuple[float, ...]:
        if len(bins) == 1 and not float(bins[0]).is_integer():
            raise ValueError("expected a whole number of bins, or two or more edges")
        return bins

    @property
    def count_or_edges(self) -> int | tuple[float, ...]:
        """`bins`, as `distributions_from_mixtures` takes it."""
        return int(self.bins[0]) if len(self.bins) == 1 else self.bins
