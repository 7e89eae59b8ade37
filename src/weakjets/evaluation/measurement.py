"""A value with its errors by source."""

import math
from dataclasses import dataclass

from weakjets.results import Result


@dataclass(frozen=True)
class Measurement(Result):
    """A measured value.

    Attributes:
        value: The central value.
        errors: The standard deviation from each independent source, such as `statistics`.
    """

    value: float
    errors: dict[str, float]

    @property
    def error(self) -> float:
        """The total standard deviation: the sources' sum in quadrature."""
        return math.hypot(*self.errors.values())
