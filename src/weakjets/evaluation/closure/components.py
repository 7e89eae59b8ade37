"""The fit of one quark and one gluon score distribution to several parts of the mixtures."""

from dataclasses import dataclass

import numpy as np
import scipy

from weakjets.evaluation.closure.results import FAILURE_SIGNIFICANCE, ClosureTest, TwoComponentFit
from weakjets.evaluation.profiles import bin_by_quantiles
from weakjets.evaluation.unmixing import Unmixing
from weakjets.evaluation.weights import StratifiedWeights
from weakjets.jets.kinematics import Array

# The RMS relative deviation of a part's histogram from the fit that is never a failure.
MISFIT_TOLERANCE = 0.03
MIN_JETS_PER_SCORE_BIN = 30
MAX_SCORE_BIN_COUNT = 10
MIN_JETS_PER_PART = 100


@dataclass(frozen=True)
class Misfit:
    """How badly two components describe the parts.

    Attributes:
        chi2: Pearson's χ², for the parts' effective sizes.
        degrees_of_freedom: Its degrees of freedom; 0 if there were too few parts or jets.
        effective_size: The sum of the parts' effective sizes.
    """

    chi2: float
    degrees_of_freedom: int
    effective_size: float

    @property
    def significance(self) -> float:
        """By how many standard deviations the misfit exceeds `MISFIT_TOLERANCE`."""
        noncentrality = self.effective_size * MISFIT_TOLERANCE**2
        p_value = scipy.stats.ncx2.sf(self.chi2, self.degrees_of_freedom, noncentrality)
        return float(scipy.stats.norm.isf(np.clip(p_value, 1e-300, 1 - 1e-15)))

    def describe(self) -> str:
        """Return the χ² as text."""
        return f"χ² = {self.chi2:.0f} for {self.degrees_of_freedom} degrees of freedom"


def check_two_components(
    scores: Array, unmixing: Unmixing
) -> tuple[ClosureTest, TwoComponentFit | None]:
    """Test that three or more mixtures are sums of two distributions, at the stated fractions."""
    pt_bin_indices = unmixing.weights.cell_indices % unmixing.weights.shape[1]
    misfit = fit_two_components(scores, unmixing, np.zeros_like(pt_bin_indices), pt_bin_indices)
    if not misfit.degrees_of_freedom:
        message = f"fewer than three mixtures have {MIN_JETS_PER_PART} unseen jets"
        return ClosureTest("two_components", "skipped", message), None
    p_value = float(scipy.stats.chi2.sf(misfit.chi2, misfit.degrees_of_freedom))
    fit = TwoComponentFit(misfit.chi2, misfit.degrees_of_freedom, p_value)
    if misfit.significance < FAILURE_SIGNIFICANCE:
        message = f"two distributions describe all mixtures within tolerance ({misfit.describe()})"
        return ClosureTest("two_components", "passed", message, misfit.significance), fit
    message = (
        f"one quark and one gluon distribution do not describe all mixtures ({misfit.describe()}). "
        "A fraction is wrong, or the mixtures differ in more than flavour"
    )
    return ClosureTest("two_components", "failed", message, misfit.significance), fit


def fit_two_components(
    scores: Array,
    unmixing: Unmixing,
    slice_indices: Array,
    stratum_indices: Array,
    has_free_fractions: bool = False,
) -> Misfit:
    """Fit the score histograms of all parts, where a part is one slice of one mixture.

    Args:
        scores: One per jet.
        unmixing: The jets' mixtures, weights and stated fractions.
        slice_indices: For each jet, its slice.
        stratum_indices: For each jet, its range of pT, within one pT bin of the fractions. Each
            stratum has its own two distributions.
        has_free_fractions: Whether each part's fraction is fitted, or is that of its mixture.
    """
    slice_count = int(slice_indices.max()) + 1
    part_indices = unmixing.weights.mixture_indices * slice_count + slice_indices
    residuals, nuisances, degrees_of_freedom, effective_size = [], [], 0, 0.0
    for stratum in np.unique(stratum_indices):
        mask = stratum_indices == stratum
        weights = unmixing.weights.select(mask)
        parts, histograms, sizes = _histogram_parts(scores[mask], weights, part_indices[mask])
        part_count, bin_count = histograms.shape
        pt_bin, mixtures = weights.cell_indices[0] % weights.shape[1], parts // slice_count
        if part_count < 3 or bin_count < 2 + has_free_fractions:
            continue
        if has_free_fractions:
            fractions, shifts = _find_principal_axis(histograms, sizes), 10 * np.eye(part_count)
        else:
            fractions = unmixing.fractions[mixtures, pt_bin]
            shifts = _build_fraction_shifts(unmixing, pt_bin)[mixtures]
        residual, nuisance = _fit_stratum(histograms, sizes, fractions, shifts)
        residuals.append(residual)
        nuisances.append(nuisance)
        degrees_of_freedom += (part_count - 2) * (bin_count - 1 - has_free_fractions)
        effective_size += sizes.sum()
    if not residuals:
        return Misfit(0.0, 0, 0.0)
    residual = np.concatenate(residuals)
    nuisance = scipy.linalg.block_diag(*nuisances) if has_free_fractions else np.vstack(nuisances)
    # The minimum over nuisance parameters with unit Gaussian constraints.
    projection = nuisance.T @ residual
    curvature = np.eye(len(projection)) + nuisance.T @ nuisance
    chi2 = residual @ residual - projection @ np.linalg.solve(curvature, projection)
    return Misfit(float(chi2), degrees_of_freedom, float(effective_size))


def _histogram_parts(
    scores: Array, weights: StratifiedWeights, part_indices: Array
) -> tuple[Array, Array, Array]:
    """Return the parts that have enough jets, their normalised histograms, and effective sizes."""
    part_count = int(part_indices.max()) + 1
    ranks = bin_by_quantiles(scores, MAX_SCORE_BIN_COUNT)[1]
    means, errors = weights.compute_group_means(ranks, part_indices, part_count)
    totals = np.bincount(part_indices, weights.raw)
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = np.bincount(part_indices, weights.raw * ranks**2) / totals - means**2
        # Correlations between the jets of an event reduce the size below (Σw)²/Σw².
        sizes = np.fmin(
            variances / errors**2, totals**2 / np.bincount(part_indices, weights.raw**2)
        )
    parts = np.flatnonzero((sizes >= MIN_JETS_PER_PART) & (totals > 0))
    bin_count = sizes[parts].min(initial=1e9) // MIN_JETS_PER_SCORE_BIN
    edges, bin_indices = bin_by_quantiles(scores, int(min(bin_count, MAX_SCORE_BIN_COUNT)))
    shape = (part_count, len(edges) - 1)
    sums = np.bincount(part_indices * shape[1] + bin_indices, weights.raw, shape[0] * shape[1])
    return parts, sums.reshape(shape)[parts] / totals[parts, None], sizes[parts]


def _find_principal_axis(histograms: Array, sizes: Array) -> Array:
    """Return each part's position in [0, 1] on the line that best describes `histograms`."""
    mean = np.average(histograms, axis=0, weights=sizes)
    deviations = (histograms - mean) / np.sqrt(mean.clip(min=1 / sizes.sum()))
    direction = np.linalg.svd(deviations * np.sqrt(sizes)[:, None], full_matrices=False)[2][0]
    positions = deviations @ direction
    return (positions - positions.min()) / max(np.ptp(positions), 1e-12)


def _build_fraction_shifts(unmixing: Unmixing, pt_bin: int) -> Array:
    """Return mixtures × independent nuisance parameters: each fraction's shift for 1σ."""
    blocks = []
    for errors, correlation in unmixing.fraction_uncertainties.values():
        variances, axes = np.linalg.eigh((1 - correlation) * np.eye(len(errors)) + correlation)
        blocks.append(errors[:, pt_bin, None] * axes * np.sqrt(variances.clip(min=0)))
    return np.hstack(blocks)


def _fit_stratum(
    histograms: Array, sizes: Array, fractions: Array, shifts: Array
) -> tuple[Array, Array]:
    """Return the fit's pulls, and their change for each column of the fractions' `shifts`."""
    design = np.stack([fractions, 1 - fractions], axis=1)
    observed = histograms.T[:, :, None]
    expected = np.average(observed, axis=1, weights=sizes, keepdims=True)
    # Pearson's variances are those of the expectation, which the fit itself gives.
    for _ in range(3):
        errors = np.sqrt(np.maximum(expected, 1 / sizes[:, None]) / sizes[:, None])
        solver = np.linalg.pinv(design / errors)
        pure = solver @ (observed / errors)
        expected = design @ pure
    changes = (pure[:, :1] - pure[:, 1:]) * shifts / errors
    changes -= (design / errors) @ (solver @ changes)
    return ((observed - expected) / errors).ravel(), changes.reshape(-1, shifts.shape[1])
