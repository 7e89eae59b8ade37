"""How much of the unmixed AUC follows other columns, from regression within each mixture."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from weakjets.evaluation.weights import StratifiedWeights
from weakjets.jets.kinematics import Array


def compute_percentiles(scores: Array, weights: StratifiedWeights) -> Array:
    """Return each score's position in [0, 1] among all `scores`, with ties at their middle.

    The mean for quark jets minus that for gluon jets is the AUC minus one half.
    """
    ranks = np.unique(scores, return_inverse=True)[1]
    totals = np.bincount(ranks, weights.normalised)
    return ((totals.cumsum() - totals / 2) / totals.sum())[ranks]


@dataclass(frozen=True, eq=False)
class WithinMixtureRegression:
    """A linear regression in which every cell has its own intercept.

    A difference between the mixtures therefore has no effect on the slopes.

    Attributes:
        slopes: One per column.
        covariance: Their statistical covariance, by event.
    """

    slopes: Array
    covariance: Array

    @classmethod
    def fit(cls, targets: Array, columns: Array, weights: StratifiedWeights) -> Self:
        """Return the regression of the per-jet `targets` on `columns`, as columns × jets."""
        variables = np.vstack([columns, targets])
        means = np.array([weights.sum_by_cell(weights.normalised * row) for row in variables])
        centred = variables - means.reshape(len(variables), -1)[:, weights.cell_indices]
        precisions = weights.normalised * weights.effective_sizes.ravel()[weights.cell_indices]
        weighted = centred[:-1] * precisions
        solver = np.linalg.pinv(weighted @ centred[:-1].T, 1e-10, hermitian=True) @ weighted
        slopes = solver @ centred[-1]
        residuals = centred[-1] - slopes @ centred[:-1]
        influences = np.array([np.bincount(weights.event_indices, r * residuals) for r in solver])
        return cls(slopes, influences @ influences.T)

    def compute_error(self, changes: Array) -> float:
        """Return the error of `slopes @ changes`."""
        return float(np.sqrt(max(changes @ self.covariance @ changes, 0)))
