"""The result of a scale-factor measurement."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from weakjets.config.scale_factors import ScaleFactorConfig
from weakjets.errors import WeakjetsError, format_nearest_names
from weakjets.jets.kinematics import Array
from weakjets.scale_factors.selections import ScoreSelections


@dataclass(frozen=True, eq=False)
class SimulatedHistogram:
    """A simulated score distribution, and its agreement with the data.

    Attributes:
        sums: The sums of weights, as flavours × histogram bins.
        errors: The statistical errors of all flavours together.
        chi2: The χ² against the data, from the statistical errors of both.
    """

    sums: Array
    errors: Array
    chi2: float


@dataclass(frozen=True, eq=False)
class ScoreOverlay:
    """One region's score in data and in simulation, summed over the measured bins.

    In each bin of pT and |η|, the simulation is normalised to the data.

    Attributes:
        region: The name of the data's region.
        edges: The histograms' edges; the outer bins hold the jets beyond them.
        data: The data's sums of weights.
        data_errors: Their statistical errors.
        before: The simulation as it is.
        after: The simulation with the continuous correction.
    """

    region: str
    edges: Array
    data: Array
    data_errors: Array
    before: SimulatedHistogram
    after: SimulatedHistogram


@dataclass(frozen=True, eq=False)
class FittedFactors:
    """The factors of all selections, from which the table and the corrections are made.

    Attributes:
        selections: The working points, followed by the score bins.
        values: The quark and gluon factors, as bins × selections × 2; NaN if not measured.
        simulated_efficiencies: The efficiencies of all regions together, in the same shape.
        sources: For each source of error, independent signed shifts of `values`.
    """

    selections: ScoreSelections
    values: Array
    simulated_efficiencies: Array
    sources: dict[str, Array]


@dataclass(frozen=True, eq=False)
class ScaleFactorMeasurement:
    """Data/simulation scale factors for quark and gluon jets.

    Attributes:
        table: A row per working point, bin and flavour, with the factor and its errors by source.
        regions: A row per bin and region, with the numbers of jets, the simulated flavour
            fractions, and the quark fractions from jet topics.
        jet_counts: A row per sample and region, with the jets that were read, used and left out.
        overlays: The score's distribution in each region, before and after the correction.
        warnings: What limits the result, such as the bins that were not measured.
        config: The settings.
        factors: The arrays behind `table`, and the factors of the score bins.
    """

    table: pd.DataFrame
    regions: pd.DataFrame = field(repr=False)
    jet_counts: pd.DataFrame = field(repr=False)
    overlays: tuple[ScoreOverlay, ...] = field(repr=False)
    warnings: tuple[str, ...]
    config: ScaleFactorConfig = field(repr=False)
    factors: FittedFactors = field(repr=False)

    @property
    def source_names(self) -> tuple[str, ...]:
        """The sources of error; `table` has a column `error_<source>` for each."""
        return tuple(self.factors.sources)

    def compute_covariance(self, source: str | None = None) -> Array:
        """Return the covariance between the rows of `table`, from one `source` or from all."""
        if source is not None and source not in self.source_names:
            nearest = format_nearest_names(source, self.source_names)
            raise WeakjetsError(f"source = {source!r} is unknown; nearest: {nearest}")
        names = self.source_names if source is None else [source]
        working_point_count = self.factors.selections.working_point_count
        shifts = [
            flatten_to_rows(self.factors.sources[name], working_point_count) for name in names
        ]
        components = np.concatenate(shifts)
        return components.T @ components


def flatten_to_rows(values: Array, working_point_count: int) -> Array:
    """Return the working points of `values` (… × bins × selections × 2) in the table's order."""
    by_working_point = values[..., :working_point_count, :].swapaxes(-3, -2)
    return by_working_point.reshape(*values.shape[:-3], -1)
