"""Histograms of the score, whose size does not depend on the number of jets."""

from dataclasses import dataclass

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.scale_factors.inputs import JetColumns
from weakjets.scale_factors.selections import ScoreSelections
from weakjets.scale_factors.yields import Yields, divide_or_zero

# Events are hashed into groups, whose scatter gives the statistical covariance. The errors then
# have a relative precision of 1/√(2 × EVENT_GROUP_COUNT).
EVENT_GROUP_COUNT = 512


@dataclass(frozen=True)
class SampleYields:
    """The histograms of the data, or of one simulation.

    Attributes:
        nominal: The sums of weights.
        squares: The sums of squared weights.
        by_group: The sums of weights, with the event group as the leading axis.
        varied: For each variation of weights or inputs, the sums of weights of each member.
    """

    nominal: Yields
    squares: Yields
    by_group: Yields
    varied: dict[str, list[Yields]]

    @property
    def effective_sizes(self) -> Array:
        """(Σw)²/Σw² as bins × 1 × regions; 0 where the sum of weights is negative."""
        totals = np.maximum(self.nominal.region_totals, 0)
        return divide_or_zero(totals**2, self.squares.region_totals)


class Histograms:
    """Flat arrays of sums, whose cells have the axes bins × intervals × regions × flavours."""

    def __init__(self, shape: tuple[int, int, int, int], selections: ScoreSelections) -> None:
        self._shape, self._selections = shape, selections
        self._cell_count = int(np.prod(shape))
        self._by_group = np.zeros(EVENT_GROUP_COUNT * self._cell_count)
        self._squares = np.zeros(self._cell_count)
        self._varied: dict[str, list[Array]] = {}

    def find_cells(self, jets: JetColumns, region_index: int) -> Array:
        """Return the flat index of the cell of each of the `jets` of one region."""
        _, interval_count, region_count, flavour_count = self._shape
        rows = jets.bins * interval_count + self._selections.find_intervals(jets.scores, jets.bins)
        return (rows * region_count + region_index) * flavour_count + jets.flavours

    def fill_nominal(self, cells: Array, jets: JetColumns) -> None:
        """Add `jets`, which lie in `cells`, to the nominal sums."""
        groups = (jets.event_hashes % np.uint64(EVENT_GROUP_COUNT)).astype(np.intp)
        np.add.at(self._by_group, groups * self._cell_count + cells, jets.weights)
        np.add.at(self._squares, cells, jets.weights**2)

    def fill_varied(self, name: str, member: int, cells: Array, weights: Array) -> None:
        """Add `weights` to the sums of one `member` of the variation `name`."""
        members = self._varied.setdefault(name, [])
        if member == len(members):
            members.append(np.zeros(self._cell_count))
        np.add.at(members[member], cells, weights)

    def to_yields(self) -> SampleYields:
        """Return the sums for each selection, without the jets that were left out."""
        by_group = self._by_group.reshape(EVENT_GROUP_COUNT, -1)
        return SampleYields(
            nominal=self._project(by_group.sum(axis=0)),
            squares=self._project(self._squares),
            by_group=self._project(by_group),
            varied={name: list(map(self._project, sums)) for name, sums in self._varied.items()},
        )

    def _project(self, sums: Array) -> Yields:
        histogram = sums.reshape(*sums.shape[:-1], *self._shape)
        return Yields.from_histogram(histogram[..., :-1, :, :, :], self._selections)
