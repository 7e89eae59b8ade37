"""Quark fractions from the mixtures themselves: jet topics (arXiv:1802.00008, 1809.01140)."""

from dataclasses import dataclass, replace

import numpy as np

from weakjets.errors import NoSeparation
from weakjets.evaluation.array_inputs import MixtureArrays, PerMixture
from weakjets.evaluation.curves import RocCurve, describe_no_separation
from weakjets.evaluation.stored_arrays import ArrayResult, StoredArray
from weakjets.evaluation.unmixing import Unmixing
from weakjets.evaluation.weights import StratifiedWeights
from weakjets.jets.kinematics import Array
from weakjets.mixtures.fractions import QuarkFractions

# A tail is chosen by its ratio plus this many errors. With fewer, a downward fluctuation in a
# small tail is sometimes chosen, and the result is off by many times its error.
ERROR_PENALTY = 9.0
TAIL_FRACTIONS = np.geomspace(0.002, 0.6, 40)
_DIFFERENCE_STEP = 1e-7


@dataclass(frozen=True, eq=False)
class EstimatedFractions(ArrayResult):
    """Operational fractions: they define the purest tails of the score to be quark and gluon.

    Attributes:
        fractions: The quark fraction of each mixture.
        errors: Their statistical standard deviations.
    """

    fractions: StoredArray
    errors: StoredArray

    def to_quark_fractions(self, stated: QuarkFractions) -> QuarkFractions:
        """Return the `stated` fractions, which are unknown, with these values and errors."""
        values, errors = self.fractions[:, None], self.errors[:, None]
        return replace(stated, values=values, errors=errors, correlation=0.0)


def estimate_fractions(
    scores: PerMixture, *, weights: PerMixture | None = None, events: PerMixture | None = None
) -> EstimatedFractions:
    """Return the operational quark fraction of each mixture. Masked jets are left out.

    Args:
        scores: One array per mixture; higher is more quark-like.
        weights: One array per mixture.
        events: One array per mixture. Jets with equal numbers count as correlated.

    Raises:
        NoSeparation: If the mixtures' scores differ by less than 3σ.
    """
    arrays = MixtureArrays.parse(scores, weights, events)
    return solve_topics(arrays.values, arrays.weights)


def solve_topics(scores: Array, weights: StratifiedWeights) -> EstimatedFractions:
    """Return `estimate_fractions` for validated `scores`, over all pT bins of `weights`."""
    weights = weights.regroup(weights.mixture_indices, weights.shape[0])
    ranks = np.unique(scores, return_inverse=True)[1]
    order = np.argsort(weights.sum_by_cell(weights.normalised * ranks).ravel())
    poorest, richest = int(order[0]), int(order[-1])

    nominal = np.full(len(order), 0.5)
    nominal[richest], nominal[poorest] = 1, 0
    contrast = RocCurve(scores, Unmixing(weights, QuarkFractions.parse(nominal, len(order))))
    if not contrast.separates:
        raise NoSeparation(describe_no_separation(contrast.significance))

    tails = np.stack(
        [
            _find_purest_tail(scores, weights, richest, poorest),
            _find_purest_tail(-scores, weights, poorest, richest),
        ],
        axis=1,
    )
    passing = np.hstack([weights.sum_by_cell(weights.normalised * tail) for tail in tails.T])
    fractions = _solve_fractions(passing, weights)
    jacobian = np.empty((len(fractions), *passing.shape))
    for index in np.ndindex(passing.shape):
        shifted = passing.copy()
        shifted[index] += _DIFFERENCE_STEP
        jacobian[:, *index] = (_solve_fractions(shifted, weights) - fractions) / _DIFFERENCE_STEP
    gradients = ((row[weights.mixture_indices] * tails).sum(axis=1) for row in jacobian)
    errors = [np.linalg.norm(weights.compute_influences(gradient)) for gradient in gradients]
    return EstimatedFractions(np.clip(fractions, 0, 1), np.array(errors))


def _find_purest_tail(scores: Array, weights: StratifiedWeights, rich: int, poor: int) -> Array:
    """Return the jets above the cut that leaves the least of mixture `poor` relative to `rich`."""
    cuts = np.unique(np.quantile(scores, 1 - TAIL_FRACTIONS, method="higher"))
    bin_indices = np.searchsorted(cuts, scores, side="right")

    def sum_above_cuts(mixture: int, power: int) -> Array:
        mask = weights.mixture_indices == mixture
        sums = np.bincount(bin_indices[mask], weights.normalised[mask] ** power, len(cuts) + 1)
        return np.cumsum(sums[::-1])[::-1][1:]

    denominator = np.maximum(sum_above_cuts(rich, 1), 1e-12)
    ratio = sum_above_cuts(poor, 1) / denominator
    # The variance of two more jets, since a tail without jets of `poor` would have no error.
    variance = sum_above_cuts(poor, 2) + 2 / weights.effective_sizes[poor, 0] ** 2
    error = np.sqrt(variance + ratio**2 * sum_above_cuts(rich, 2)) / denominator
    return scores >= cuts[np.argmin(ratio + ERROR_PENALTY * error)]


def _solve_fractions(passing: Array, weights: StratifiedWeights) -> Array:
    """Return f, given that the two tails' `passing` fractions are proportional to f and 1 - f."""
    precision = np.sqrt(weights.effective_sizes)
    scales = np.linalg.lstsq(passing * precision, precision[:, 0])[0]
    parts = passing * scales
    return parts[:, 0] / parts.sum(axis=1)
