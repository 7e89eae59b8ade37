"""The fit of the quark and gluon scale factors to the regions' passing fractions.

In region m, with fractions f and efficiencies ε from that region's own simulation,

    ε_m(data) = Σ_flavour f_m,flavour · SF_flavour · ε_m,flavour

where SF is 1 for heavy-flavour and unmatched jets. The model is linear in the two factors, so
generalised least squares solves it, for all bins and selections at once.
"""

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.scale_factors.histograms import EVENT_GROUP_COUNT, SampleYields
from weakjets.scale_factors.yields import Yields, divide_or_zero

MIN_REGION_JETS = 20
# The score's tails hold almost no jets of one flavour. A Gaussian constraint of this width on the
# second differences of the score bins' factors extrapolates into them. Working points have none.
CURVATURE_WIDTH = 0.2
# Keeps the normal equations regular in a bin without jets.
_RIDGE = 1e-8


class ScaleFactorFit:
    """The fitted factors of every bin and selection.

    Attributes:
        data: The data's yields.
        simulation: The nominal simulation's yields.
        is_region_used: Whether a region has enough jets in a bin, as bins × 1 × regions.
        factors: The quark and gluon factors, as bins × selections × 2.
        chi2: The χ² from statistical errors, as bins × selections.
        degrees_of_freedom: The number of used regions less two, as bins × 1.
        data_components: The shift of `factors` that is due to each event group of the data. The
            sum of the shifts' outer products is the statistical covariance.
        simulation_components: The same for the simulation.
    """

    def __init__(
        self, data: SampleYields, simulation: SampleYields, working_point_count: int
    ) -> None:
        self.data, self.simulation = data, simulation
        sizes = np.minimum(data.effective_sizes, simulation.effective_sizes)
        self.is_region_used = sizes >= MIN_REGION_JETS
        self.degrees_of_freedom = self.is_region_used.sum(axis=-1) - 2
        self.factors = np.ones_like(simulation.nominal.pooled_efficiencies)
        self._penalty = _build_penalty(self.factors.shape[1], working_point_count)

        # One jet's variance keeps the covariance regular where no jet passes.
        variance_floors = np.where(self.is_region_used, 1 / np.maximum(sizes, 1) ** 2, 1)
        floor = variance_floors[..., None] * np.eye(sizes.shape[-1])
        data_influences = self._compute_influences(data, np.ones(1))
        data_covariance = _sum_outer_products(data_influences) + floor
        # The simulation's part of the covariance depends on the factors, so the fit is repeated.
        for _ in range(2):
            influences = self._compute_influences(simulation, _append_fixed(self.factors))
            self._precision = np.linalg.inv(data_covariance + _sum_outer_products(influences))
            self.factors = self.refit()

        influences = self._compute_influences(simulation, _append_fixed(self.factors))
        self.data_components = self._solve(simulation.nominal, data_influences)
        self.simulation_components = self._solve(simulation.nominal, -influences)
        residuals = self._compute_residuals(data.nominal, simulation.nominal, self.factors)
        self.chi2 = np.vecdot(residuals, np.matvec(self._precision, residuals))

    def refit(self, *, data: Yields | None = None, simulation: Yields | None = None) -> Array:
        """Return the factors with other yields for the `data` or the `simulation`."""
        data, simulation = data or self.data.nominal, simulation or self.simulation.nominal
        return 1 + self._solve(simulation, self._compute_residuals(data, simulation, np.ones(2)))

    def _compute_residuals(self, data: Yields, simulation: Yields, factors: Array) -> Array:
        predicted = np.matvec(simulation.passing_fractions, _append_fixed(factors))
        return (data.passing_fractions.sum(axis=-1) - predicted) * self.is_region_used

    def _solve(self, simulation: Yields, residuals: Array) -> Array:
        """Return the shifts of the factors that best explain the regions' `residuals`."""
        design = simulation.passing_fractions[..., :2] * self.is_region_used[..., None]
        weighted_design = design.mT @ self._precision
        blocks = weighted_design @ design
        block_diagonal = np.einsum("bsij,st->bsitj", blocks, np.eye(blocks.shape[1]))
        information = block_diagonal.reshape(-1, *self._penalty.shape) + self._penalty
        gradients = np.matvec(weighted_design, residuals)
        shifts = np.matvec(np.linalg.inv(information), gradients.reshape(*gradients.shape[:-2], -1))
        return shifts.reshape(gradients.shape)

    def _compute_influences(self, sample: SampleYields, factors: Array) -> Array:
        """Return each event group's first-order effect on the regions' passing fractions."""
        passing = np.matvec(sample.by_group.passing, factors)
        fractions = np.matvec(sample.nominal.passing_fractions, factors)
        excess = passing - fractions * sample.by_group.region_totals
        bessel_factor = np.sqrt(EVENT_GROUP_COUNT / (EVENT_GROUP_COUNT - 1))
        scales = divide_or_zero(bessel_factor * self.is_region_used, sample.nominal.region_totals)
        return excess * scales


def _build_penalty(selection_count: int, working_point_count: int) -> Array:
    """Return the constraints' information matrix for one bin's flattened selections × 2."""
    identity = np.eye(selection_count)
    curvatures = np.diff(identity[working_point_count:], n=2, axis=0) / CURVATURE_WIDTH
    return np.kron(curvatures.T @ curvatures + _RIDGE * identity, np.eye(2))


def _append_fixed(factors: Array) -> Array:
    """Append the factors of heavy-flavour and unmatched jets, which are 1."""
    return np.concatenate([factors, np.ones_like(factors)], axis=-1)


def _sum_outer_products(influences: Array) -> Array:
    by_region = np.moveaxis(influences, 0, -1)
    return by_region @ by_region.mT
