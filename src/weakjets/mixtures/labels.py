"""Pure samples from truth labels, and quark fractions that are counted from them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from weakjets.errors import WeakjetsError
from weakjets.jets.labels import GLUON, QUARK
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.splitting import MixtureSplits
from weakjets.samples.building import concatenate_samples
from weakjets.samples.sample import Sample

CLASS_LABELS = {"quark jets": QUARK, "gluon jets": GLUON}


def regroup_by_label(samples: Sequence[Sample]) -> MixtureSet:
    """Return the quark jets and the gluon jets of all `samples`, as two pure mixtures."""
    classes = []
    for name, label in CLASS_LABELS.items():
        parts = [sample.select(sample.get_column("label") == label) for sample in samples]
        classes.append(concatenate_samples(parts, name))
        if not len(classes[-1]):
            names = ", ".join(sample.name for sample in samples)
            raise WeakjetsError(f"there are no labelled {name} in {names}")
    return MixtureSet(tuple(classes), QuarkFractions.parse([1, 0], 2))


def count_fractions(simulation: MixtureSet) -> QuarkFractions:
    """Return the quark fractions among the labelled jets, with their statistical errors.

    They are counted per pT bin if `simulation.fractions` has bins.
    """
    edges = simulation.fractions.pt_bins
    bin_count = 1 if edges is None else len(edges) - 1
    values, errors = [], []
    for sample in simulation.samples:
        labels, bins = sample.get_column("label"), np.zeros(len(sample), np.int64)
        if edges is not None:
            bins = np.searchsorted(edges[1:-1], sample.get_column("pt"), side="right")
        weights = sample.weights * np.isin(labels, (QUARK, GLUON))
        totals = np.bincount(bins, weights, bin_count)
        if (totals <= 0).any():
            where = "" if edges is None else f" in pT bin {np.argmax(totals <= 0) + 1}"
            raise WeakjetsError(f"{sample.name} has no labelled jets{where} to count a fraction")
        fractions = np.bincount(bins, weights * (labels == QUARK), bin_count) / totals
        residuals = weights * ((labels == QUARK) - fractions[bins])
        values.append(fractions.clip(0, 1))
        errors.append(np.sqrt(np.bincount(bins, residuals**2, bin_count)) / totals)
    counted = QuarkFractions.parse(values, len(values), edges, errors)
    return replace(counted, correlation=simulation.fractions.correlation)


def apply_counted_fractions(
    splits: MixtureSplits, values: ArrayLike | None, errors: ArrayLike | None
) -> MixtureSplits:
    """Return `splits` with these fractions where none are known; stated errors add to theirs."""

    def apply(mixtures: MixtureSet) -> MixtureSet:
        stated = mixtures.fractions
        if stated.is_known:
            return mixtures
        counted = QuarkFractions.parse(
            values, len(mixtures.samples), stated.pt_bins, errors, stated.correlation
        )
        total_errors = np.hypot(counted.errors, stated.errors)
        return replace(mixtures, fractions=replace(counted, errors=total_errors))

    return {split: apply(mixtures) for split, mixtures in splits.items()}
