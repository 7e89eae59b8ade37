"""Weighted jet counts per selection, and the changes of flavour composition that errors need."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.scale_factors.inputs import GLUON, HEAVY, QUARK
from weakjets.scale_factors.selections import ScoreSelections


def divide_or_zero(numerator: Array, denominator: Array) -> Array:
    """Return the quotient, and 0 where `denominator` is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


@dataclass(frozen=True)
class Yields:
    """Sums of weights. Data have a single flavour. Further leading axes are allowed.

    Attributes:
        passing: The sums over the selected jets, as bins × selections × regions × flavours.
        totals: The sums over all jets, as bins × 1 × regions × flavours.
    """

    passing: Array
    totals: Array

    @classmethod
    def from_histogram(cls, histogram: Array, selections: ScoreSelections) -> Self:
        """Return the yields of a `histogram` of bins × intervals × regions × flavours."""
        *leading_shape, region_count, flavour_count = histogram.shape
        passing = selections.membership @ histogram.reshape(*leading_shape, -1)
        passing = passing.reshape(*passing.shape[:-1], region_count, flavour_count)
        return cls(passing, histogram.sum(axis=-3, keepdims=True))

    @property
    def region_totals(self) -> Array:
        """The sums over all flavours, as bins × 1 × regions."""
        return self.totals.sum(axis=-1)

    @property
    def passing_fractions(self) -> Array:
        """The fraction of a region's jets that have a flavour and pass a selection."""
        return divide_or_zero(self.passing, self.region_totals[..., None])

    @property
    def pooled_efficiencies(self) -> Array:
        """The quark and gluon efficiencies of all regions together, as bins × selections × 2."""
        return divide_or_zero(self.passing.sum(axis=-2), self.totals.sum(axis=-2))[..., :2]

    @property
    def quark_fractions(self) -> Array:
        """The fraction of light and heavy quarks among the matched jets, as bins × 1 × regions."""
        quarks = self.totals[..., QUARK] + self.totals[..., HEAVY]
        return divide_or_zero(quarks, quarks + self.totals[..., GLUON])

    def scale_flavours(self, factors: dict[int, Array | float]) -> Self:
        """Return the yields with the weights of each flavour in `factors` multiplied."""
        all_factors = np.ones_like(self.totals)
        for flavour, factor in factors.items():
            all_factors[..., flavour] = factor
        return type(self)(self.passing * all_factors, self.totals * all_factors)

    def with_quark_fractions(self, fractions: Array) -> Self:
        """Return the yields with other `quark_fractions`, and the same efficiencies."""
        fractions = np.clip(fractions, 0, 1)
        quark_factors = divide_or_zero(fractions, self.quark_fractions)
        gluon_factors = divide_or_zero(1 - fractions, 1 - self.quark_fractions)
        changed = self.scale_flavours(
            {QUARK: quark_factors, HEAVY: quark_factors, GLUON: gluon_factors}
        )
        # A region that lacks a flavour takes that flavour's efficiencies from the other regions.
        for flavour, fraction, is_missing in (
            (QUARK, fractions, self.quark_fractions == 0),
            (GLUON, 1 - fractions, self.quark_fractions == 1),
        ):
            added = is_missing * fraction * self.totals[..., [QUARK, GLUON, HEAVY]].sum(axis=-1)
            changed.totals[..., flavour] += added
            changed.passing[..., flavour] += added * self.pooled_efficiencies[..., flavour, None]
        return changed

    def merge_flavour(self, source: int, target: int) -> Self:
        """Return the yields with the jets of the flavour `source` counted as `target`."""
        transfer = np.eye(self.totals.shape[-1])
        transfer[source] = transfer[target]
        return type(self)(self.passing @ transfer, self.totals @ transfer)
