"""The record of how many jets remain after each selection step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weakjets.jets.kinematics import Array


@dataclass(frozen=True)
class CutFlowStep:
    """The jets that remain after one step.

    Attributes:
        name: The cut, or the requirement that the step applies.
        jet_count: The number of remaining jets.
        weight_sum: The sum of their finite weights.
    """

    name: str
    jet_count: int
    weight_sum: float

    @classmethod
    def from_weights(cls, name: str, weights: Array) -> Self:
        """Return the step after which jets with these `weights` remain."""
        return cls(name, len(weights), float(weights[np.isfinite(weights)].sum()))

    def add(self, other: Self) -> Self:
        """Return this step for the jets of both samples together."""
        return type(self)(
            self.name, self.jet_count + other.jet_count, self.weight_sum + other.weight_sum
        )
