"""How much a set of mixtures can tell about flavour."""

import numpy as np

from weakjets.mixtures.mixture_set import MixtureSet

# That of Z+jet against dijets; it is assumed if the fractions are unknown.
TYPICAL_CONTRAST = 0.25


def compute_contrast(mixtures: MixtureSet) -> float:
    """Return how many labelled jets one jet of `mixtures` is worth: (f₁ − f₂)² for two."""
    sizes = np.array([sample.effective_size for sample in mixtures.samples])
    contrast = TYPICAL_CONTRAST
    if mixtures.fractions.is_known:
        fractions = mixtures.fractions.values
        deviations = fractions - np.average(fractions, axis=0, weights=sizes)
        contrast = 4 * np.average(np.square(deviations).mean(axis=1), weights=sizes)
    return float(contrast * sizes.sum() / sum(mixtures.jet_counts))
