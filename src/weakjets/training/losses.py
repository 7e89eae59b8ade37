"""Each method's loss.

A loss is a function of per-jet terms averaged over a batch. In that form, a batch of any size can
be processed in small chunks and still give the exact gradient.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from weakjets.jets.kinematics import Array
from weakjets.models.backend import Tensor, ops

# Replaces the infinite logit of a pure sample's fraction.
_MAX_TARGET_LOGIT = 30.0
# With negative weights, an unbounded logit would let the loss decrease without limit.
NEGATIVE_WEIGHT_LOGIT_BOUND = 8.0


@dataclass(frozen=True)
class Loss(ABC):
    """A loss whose batch value is the weighted mean of a per-jet term.

    Attributes:
        logit_bound: A soft limit on the magnitude of the logits, or None.
    """

    logit_bound: float | None = None
    term_count: ClassVar[int] = 1
    is_per_mixture: ClassVar[bool] = False

    @abstractmethod
    def compute_targets(self, fractions: Array, pooled_fractions: Array) -> Array:
        """Return two targets per row, from a mixture's quark fraction and that of all mixtures."""

    @abstractmethod
    def _list_terms(self, logits: Tensor, targets: Tensor) -> list[Tensor]:
        """Return each term's per-jet values."""

    def compute_terms(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return jets × terms. The gradient is taken of the first term only."""
        if self.logit_bound:
            logits = self.logit_bound * ops.tanh(logits / self.logit_bound)
        return ops.stack(self._list_terms(logits, targets), axis=1)

    def combine_means(self, means: Tensor, module: Any = ops) -> tuple[Tensor, Tensor]:
        """Return a batch's loss, and its derivative with respect to the first of the `means`.

        `module` is `keras.ops` for tensors, or `numpy` for arrays.
        """
        return means[0], 1.0


class CrossEntropy(Loss):
    """CWoLa: the mixtures richer in quarks than the average are the signal, the rest background."""

    def compute_targets(self, fractions: Array, pooled_fractions: Array) -> Array:
        """Return whether the mixture is signal, and the class boundary."""
        return np.stack([fractions > pooled_fractions, pooled_fractions], axis=1)

    def _list_terms(self, logits: Tensor, targets: Tensor) -> list[Tensor]:
        return [ops.softplus(logits * (1 - 2 * targets[:, 0]))]


class MixtureLikelihood(Loss):
    """-log[P(mixture | jet) / P(mixture)], when the logit is the quark/gluon log-likelihood ratio.

    With r = exp(logit), that ratio of probabilities is (f r + 1 - f) / (π r + 1 - π).
    """

    def compute_targets(self, fractions: Array, pooled_fractions: Array) -> Array:
        """Return the logits of both fractions."""
        logits = logit(np.stack([fractions, pooled_fractions], axis=1))
        return np.clip(logits, -_MAX_TARGET_LOGIT, _MAX_TARGET_LOGIT)

    def _list_terms(self, logits: Tensor, targets: Tensor) -> list[Tensor]:
        own, pooled = (
            ops.softplus(logits + targets[:, k]) - ops.softplus(targets[:, k]) for k in (0, 1)
        )
        return [pooled - own]


class ProportionLoss(Loss):
    """LLP: compares the mean output on a batch from one mixture with its quark fraction."""

    term_count = 3
    is_per_mixture = True

    def compute_targets(self, fractions: Array, pooled_fractions: Array) -> Array:
        """Return both fractions."""
        return np.stack([fractions, pooled_fractions], axis=1)

    def _list_terms(self, logits: Tensor, targets: Tensor) -> list[Tensor]:
        # Both h and 1 - h come from logarithms, so neither loses precision when h saturates.
        return [ops.exp(-ops.softplus(-logits)), ops.exp(-ops.softplus(logits)), targets[:, 0]]


class WeakCrossEntropy(ProportionLoss):
    """Komiske et al., Eq. 3."""

    def combine_means(self, means: Tensor, module: Any = ops) -> tuple[Tensor, Tensor]:
        """Return the cross-entropy of the mean output, and its derivative."""
        # Negative weights can take a mean to zero or below; the floor keeps the loss bounded.
        floor = 1e-3 if self.logit_bound else 1e-30
        quark, gluon = module.maximum(means[0], floor), module.maximum(means[1], floor)
        fraction = means[2]
        loss = -fraction * module.log(quark) - (1 - fraction) * module.log(gluon)
        return loss, (1 - fraction) / gluon - fraction / quark


class WeakSquaredError(ProportionLoss):
    """Komiske et al., Eq. 2, and Dery et al.'s loss."""

    def combine_means(self, means: Tensor, module: Any = ops) -> tuple[Tensor, Tensor]:
        """Return the squared error of the mean output, and its derivative."""
        return module.square(means[0] - means[2]), 2 * (means[0] - means[2])


def build_loss(method: str, llp_loss: str, has_negative_weights: bool) -> Loss:
    """Return the loss of `method`; `llp_loss` is "wce" or "wmse"."""
    logit_bound = NEGATIVE_WEIGHT_LOGIT_BOUND if has_negative_weights else None
    if method == "likelihood":
        return MixtureLikelihood(logit_bound)
    if method != "llp":
        return CrossEntropy(logit_bound)
    return WeakCrossEntropy(logit_bound) if llp_loss == "wce" else WeakSquaredError(logit_bound)
