"""Pure quark and gluon distributions as signed sums of mixtures, with their errors by source.

Every mixture is f × quark + (1 - f) × gluon. Solving that by weighted least squares gives each
jet a quark weight and a gluon weight. Labelled jets are the special case of fractions (1, 0).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.evaluation.array_inputs import MixtureArrays
from weakjets.evaluation.weights import StratifiedWeights, build_indicators
from weakjets.jets.kinematics import Array
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet

FLAVOURS = ("quark", "gluon")


def combine_errors(errors: dict[str, Any]) -> Any:
    """Return the sum in quadrature of the `errors` of all sources, as numbers or as arrays."""
    return np.sqrt(sum(np.square(error) for error in errors.values()))


@dataclass(frozen=True, eq=False)
class UnmixedSums:
    """Per-jet quantities, averaged over quark jets and over gluon jets.

    Attributes:
        values: Flavours × quantities, quarks first.
        covariances: For each source of error, flavours × quantities × flavours × quantities.
        jet_weights: For each flavour, the weight of a typical jet.
    """

    values: Array
    covariances: dict[str, Array]
    jet_weights: Array

    def transform(self, matrix: Array) -> Self:
        """Return the linear combinations in the rows of `matrix`, for both flavours."""
        covariances = {
            source: np.einsum("ik,akbl,jl->aibj", matrix, covariance, matrix, optimize=True)
            for source, covariance in self.covariances.items()
        }
        return replace(self, values=self.values @ matrix.T, covariances=covariances)

    def accumulate(self) -> Self:
        """Return the cumulative sums over the quantities."""
        covariances = {
            source: covariance.cumsum(axis=1).cumsum(axis=3)
            for source, covariance in self.covariances.items()
        }
        return replace(self, values=self.values.cumsum(axis=1), covariances=covariances)

    def compute_errors(self, quark_factors: Any, gluon_factors: Any) -> dict[str, Array]:
        """Return, by source, each quantity's error of the given combination of its two values.

        The statistical variance includes one more jet, so that a count of zero has an error.
        """
        factors = np.empty(self.values.shape)
        factors[0], factors[1] = quark_factors, gluon_factors
        variances = {
            source: np.einsum("ak,akbk,bk->k", factors, covariance, factors).clip(min=0)
            for source, covariance in self.covariances.items()
        }
        variances["statistics"] += np.square(factors * self.jet_weights[:, None]).sum(axis=0)
        return {source: np.sqrt(variance) for source, variance in variances.items()}


class Unmixing:
    """The solution of the mixtures for pure quark and gluon jets.

    Args:
        weights: The jets of all mixtures.
        fractions: Their quark fractions, with errors.
        excluded_weight_fractions: For each mixture, the fraction of its weight that was removed
            after its quark fraction was stated.

    Attributes:
        fractions: The quark fractions, as mixtures × pT bins.
        spectrum: The fraction of the unmixed jets in each pT bin.
        coefficients: Flavours × mixtures × pT bins: each cell's factor in the pure distributions.
        quark: Per-jet weights that sum to 1, and give the distributions of quark jets.
        gluon: The same for gluon jets.
    """

    def __init__(
        self,
        weights: StratifiedWeights,
        fractions: QuarkFractions,
        excluded_weight_fractions: Sequence[float] | Array = (),
    ) -> None:
        if not weights.is_filled.any():
            raise WeakjetsError(
                f"the mixtures' weights sum to {weights.totals.sum(axis=1).tolist()}, and no pT "
                "bin has a positive sum in all of them"
            )
        self.weights, self.fractions = weights, fractions.values
        self._stated, self._excluded = fractions, excluded_weight_fractions
        totals = weights.totals * weights.is_filled
        self.spectrum = (totals / totals.sum(axis=1, keepdims=True)).mean(axis=0)
        self._design = np.stack([self.fractions, 1 - self.fractions])
        weighted = self._design * weights.effective_sizes
        self._inverse_normal = np.linalg.inv(np.einsum("amb,cmb->bac", weighted, self._design))
        self._solution = np.einsum("bac,cmb->amb", self._inverse_normal, weighted)
        self.coefficients = self._solution * self.spectrum
        self._jet_coefficients = self.coefficients.reshape(2, -1)[:, weights.cell_indices]
        self.quark, self.gluon = self._jet_coefficients * weights.normalised

    @classmethod
    def from_arrays(
        cls,
        arrays: MixtureArrays,
        fractions: Any,
        fraction_errors: Any = None,
        fraction_correlation: float = 0.0,
    ) -> Self:
        """Return the unmixing of plain `arrays`, with one of `fractions` for each mixture."""
        if fractions is None:
            raise WeakjetsError("fractions = None: give one per mixture, or use estimate_fractions")
        stated = QuarkFractions.parse(
            fractions, arrays.weights.shape[0], None, fraction_errors, fraction_correlation
        )
        return cls(arrays.weights, stated, arrays.excluded_weight_fractions)

    @classmethod
    def from_mixtures(cls, mixtures: MixtureSet) -> Self:
        """Return the unmixing of the jets of all `mixtures`, end to end."""
        mixture_count, bin_count = mixtures.fractions.values.shape
        mixture_indices = np.repeat(np.arange(mixture_count), mixtures.jet_counts)
        weights = StratifiedWeights(
            (mixture_count, bin_count),
            mixture_indices * bin_count + np.concatenate(mixtures.compute_pt_bin_indices()),
            np.concatenate([sample.weights for sample in mixtures.samples]),
            np.concatenate([sample.event_ids for sample in mixtures.samples]),
        )
        return cls(weights, mixtures.fractions, mixtures.excluded_weight_fractions)

    def select(self, mask: Array) -> Self | None:
        """Return the unmixing of the jets where `mask` is true; None if a mixture has none."""
        weights = self.weights.select(mask)
        return self.replace_weights(weights) if weights.is_filled.any() else None

    def replace_weights(self, weights: StratifiedWeights) -> Self:
        """Return the unmixing of other jets of the same mixtures."""
        return type(self)(weights, self._stated, self._excluded)

    @property
    def is_pure(self) -> bool:
        """Whether each mixture has only one flavour, as for labelled jets."""
        return bool(np.isin(self.fractions, (0, 1)).all())

    @property
    def mean_fractions(self) -> Array:
        """The quark fraction of each mixture, averaged over the pT bins."""
        return self.fractions @ self.spectrum

    @cached_property
    def jet_weights(self) -> Array:
        """For each flavour, the magnitude of a typical jet's weight."""
        return np.array([np.square(w).sum() / np.abs(w).sum() for w in (self.quark, self.gluon)])

    @cached_property
    def fraction_uncertainties(self) -> dict[str, tuple[Array, float]]:
        """For each source: the fractions' errors, and their correlation between mixtures."""
        sources = {"fractions": (self._stated.errors, self._stated.correlation)}
        if np.any(self._excluded):
            errors = _compute_exclusion_errors(self.fractions, np.array(self._excluded)[:, None])
            sources["excluded_jets"] = (errors, 0.0)
        return sources

    def compute_statistical_error(self, quark_gradients: Any, gluon_gradients: Any) -> float:
        """Return a quantity's error, from its gradients in the jets' quark and gluon weights."""
        quark_coefficients, gluon_coefficients = self._jet_coefficients
        gradients = quark_coefficients * quark_gradients + gluon_coefficients * gluon_gradients
        return float(np.linalg.norm(self.weights.compute_influences(gradients)))

    def compute_fraction_gradients(self, quark_gradients: Any, gluon_gradients: Any) -> Array:
        """Return that quantity's derivatives in the fractions, as mixtures × pT bins."""
        means = [
            self.weights.sum_by_cell(self.weights.normalised * gradients)
            for gradients in (quark_gradients, gluon_gradients)
        ]
        return np.einsum("mbaa->mb", self._differentiate(np.stack(means, axis=-1)))

    def compute_errors(self, quark_gradients: Any, gluon_gradients: Any) -> dict[str, float]:
        """Return that quantity's errors by source."""
        derivatives = self.compute_fraction_gradients(quark_gradients, gluon_gradients)
        covariances = self._propagate_fraction_errors(derivatives[:, :, None])
        errors = {"statistics": self.compute_statistical_error(quark_gradients, gluon_gradients)}
        return errors | {source: max(c.item(), 0) ** 0.5 for source, c in covariances.items()}

    def unmix_entries(self, entries: Any) -> UnmixedSums:
        """Return each flavour's means of `entries`, a sparse matrix of jets × quantities."""
        coefficients, shape = self.coefficients.reshape(2, -1), self.weights.shape
        means = self.weights.compute_cell_means(entries)
        statistical = self.weights.compute_covariance(coefficients, entries)
        derivatives = self._differentiate(means.reshape(*shape, -1)).reshape(*shape, -1)
        covariances = {"statistics": statistical}
        for source, covariance in self._propagate_fraction_errors(derivatives).items():
            covariances[source] = covariance.reshape(statistical.shape)
        return UnmixedSums(coefficients @ means, covariances, self.jet_weights)

    def unmix_histogram(self, bin_indices: Array, bin_count: int) -> UnmixedSums:
        """Return the fraction of each flavour's jets that has each of the `bin_indices`."""
        return self.unmix_entries(build_indicators(bin_indices, bin_count))

    def _differentiate(self, means: Array) -> Array:
        """Return mixtures × pT bins × flavours × quantities: d(unmixed means)/d(fraction)."""
        pure = np.einsum("amb,mbk->abk", self._solution, means)
        residuals = means - np.einsum("amb,abk->mbk", self._design, pure)
        # The derivative of the normal equations, in which only one mixture's row depends on f.
        change = np.einsum("a,mbk->mbak", np.array([1.0, -1.0]), residuals)
        change -= np.einsum("amb,bk->mbak", self._design, pure[0] - pure[1])
        change *= (self.weights.effective_sizes * self.spectrum)[:, :, None, None]
        return np.einsum("bac,mbck->mbak", self._inverse_normal, change)

    def _propagate_fraction_errors(self, derivatives: Array) -> dict[str, Array]:
        """Return each source's covariance. A mixture's pT bins vary together."""
        covariances = {}
        for source, (errors, correlation) in self.fraction_uncertainties.items():
            shifts = np.einsum("mb,mbk->mk", errors, derivatives)
            common = shifts.sum(axis=0)
            covariances[source] = (1 - correlation) * (shifts.T @ shifts)
            covariances[source] += correlation * np.outer(common, common)
        return covariances


def _compute_exclusion_errors(fractions: Array, excluded: Array) -> Array:
    """Return the RMS change of `fractions` if the `excluded` jets have any possible composition."""
    kept = np.maximum(1 - excluded, 1e-9)
    low, high = ((fractions - excluded) / kept).clip(0, 1), (fractions / kept).clip(0, 1)
    return np.hypot((low + high) / 2 - fractions, (high - low) / np.sqrt(12))
