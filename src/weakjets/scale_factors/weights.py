"""Per-jet weights from the fitted factors. They keep each flavour's sum of weights in each bin."""

from collections.abc import Iterator

import numpy as np

from weakjets.jets.kinematics import Array
from weakjets.scale_factors.inputs import GLUON, QUARK
from weakjets.scale_factors.results import FittedFactors
from weakjets.scale_factors.uncertainties import compute_errors, compute_total_errors
from weakjets.scale_factors.yields import divide_or_zero


def compute_working_point_weights(factors: FittedFactors, values: Array) -> tuple[Array, Array]:
    """Return the weights of passing and of failing jets, each as bins × working points × 2.

    `values` are limited to the range in which neither weight is negative.
    """
    points = slice(factors.selections.working_point_count)
    simulated = factors.simulated_efficiencies[:, points]
    efficiencies = np.clip(values[:, points] * simulated, 0, 1)
    return divide_or_zero(efficiencies, simulated), divide_or_zero(1 - efficiencies, 1 - simulated)


def compute_continuous_weights(factors: FittedFactors, values: Array) -> Array:
    """Return the non-negative weights of the score bins, as bins × score bins × 2."""
    score_bins = slice(factors.selections.working_point_count, None)
    weights = np.maximum(values[:, score_bins], 0)
    means = (weights * factors.simulated_efficiencies[:, score_bins]).sum(axis=1, keepdims=True)
    return weights / np.where(means > 0, means, np.nan)


def iterate_systematics(factors: FittedFactors) -> Iterator[tuple[str, Array]]:
    """Yield the name and the factors of `central`, `up`, `down`, and each source's pair."""
    yield "central", factors.values
    directions = _compute_directions(factors)
    shifts = {"": directions * compute_total_errors(factors.sources)}
    for name, components in factors.sources.items():
        shifts[f"_{name}"] = _reduce_to_shift(factors, components, directions)
    for suffix, shift in shifts.items():
        yield f"up{suffix}", factors.values + shift
        yield f"down{suffix}", factors.values - shift


def _compute_directions(factors: FittedFactors) -> Array:
    """Return the signs of an upward shift: + for a working point, and a tilt of the score bins.

    A shift of all score bins in one direction would cancel in the normalisation. So the weights
    rise on the quark-like side of a flavour's median, and fall on the other.
    """
    score_bins = slice(factors.selections.working_point_count, None)
    probabilities = factors.simulated_efficiencies[:, score_bins]
    is_above_median = np.cumsum(probabilities, axis=1) - probabilities / 2 > 0.5
    directions = np.ones_like(factors.values)
    directions[:, score_bins] = np.where(is_above_median == factors.selections.is_quark_high, 1, -1)
    return directions


def _reduce_to_shift(factors: FittedFactors, components: Array, directions: Array) -> Array:
    """Return one shift with the source's standard deviations.

    If the source has several components, the quark factors rise, and the gluon factors move as
    they are correlated with them.
    """
    if len(components) == 1:
        return components[0]
    covariances = (components[..., QUARK] * components[..., GLUON]).sum(axis=0)
    score_bins = slice(factors.selections.working_point_count, None)
    covariances[:, score_bins] = covariances[:, score_bins].sum(axis=1, keepdims=True)
    shift = directions * compute_errors(components)
    shift[..., GLUON] *= np.where(covariances < 0, -1, 1)
    return shift
