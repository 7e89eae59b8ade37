"""A subsample of all splits' jets, for the closure tests that need more jets than are unseen."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from weakjets.evaluation.closure.particle_counts import REGRESSOR_NAMES, summarize_particles
from weakjets.evaluation.profiles import MixtureHistograms, histogram_mixtures
from weakjets.evaluation.unmixing import Unmixing
from weakjets.evaluation.weights import StratifiedWeights
from weakjets.jets.identity import hash_uint64
from weakjets.jets.kinematics import Array
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.sample import Sample

# The jets of all mixtures together. Beyond this, the tests' tolerances exceed their errors.
MAX_CONTROL_JETS = 60_000
MIN_UNSEEN_CONTROL_JETS = 5_000
MAX_SURROGATE_COLUMNS = 40
MAX_INTERACTING_COLUMNS = 10
MIN_JETS_PER_SURROGATE_TERM = 10
_SUBSAMPLE_SALT = 0xC105
_DRAWN_SUMMARIES = {"n": "n", "width": "hard_width", "ptd": "hard_ptd"}


@dataclass(frozen=True, eq=False)
class ControlJets:
    """Jets of all splits, chosen by a hash of their events. The unseen ones come first.

    Attributes:
        unmixing: Their mixtures and weights. Each split counts for its effective size.
        columns: The tagger's input columns.
        particles: The result of `summarize_particles`; empty without constituents.
        unseen_mask: Which jets of the unseen mixtures, end to end, are among them.
    """

    unmixing: Unmixing
    columns: dict[str, Array]
    particles: dict[str, Array]
    unseen_mask: Array

    @classmethod
    def collect(
        cls,
        unseen: MixtureSet,
        others: Sequence[MixtureSet],
        input_columns: Sequence[str],
        unmixing: Unmixing,
    ) -> Self:
        """Return the subsample of `unseen` and of those `others` that have the same fractions.

        Args:
            unseen: The mixtures that have scores.
            others: The other splits.
            input_columns: The columns that the tagger reads.
            unmixing: The unmixing of `unseen`, whose fractions apply.
        """
        splits = [unseen, *(split for split in others if _has_same_mixtures(split, unseen))]
        masks = _choose_jets(splits)
        subsamples = [split.select(mask) for split, mask in zip(splits, masks, strict=True)]
        samples = [sample for split in subsamples for sample in split.samples]
        cell_indices = [split.compute_pt_bin_indices() for split in subsamples]
        shape = unmixing.weights.shape
        weights = StratifiedWeights(
            shape,
            np.concatenate(
                [m * shape[1] + bins for split in cell_indices for m, bins in enumerate(split)]
            ),
            np.concatenate([_scale_to_effective_size(sample) for sample in samples]),
            np.concatenate([sample.event_ids for sample in samples]),
        )
        columns = {
            name: np.concatenate([sample.get_column(name) for sample in samples])
            for name in input_columns
            if all(name in sample.columns for sample in samples)
        }
        particles = summarize_particles(samples)
        return cls(unmixing.replace_weights(weights), columns, particles, np.concatenate(masks[0]))

    @property
    def unseen_count(self) -> int:
        """The number of unseen jets among these."""
        return int(self.unseen_mask.sum())

    def histogram_inputs(self) -> dict[str, MixtureHistograms]:
        """Return each mixture's distributions of the input columns, or of particle summaries."""
        inputs = self.columns
        if self.particles and not inputs:
            inputs = {title: self.particles[name] for name, title in _DRAWN_SUMMARIES.items()}
        weights = self.unmixing.weights
        return {name: histogram_mixtures(values, weights) for name, values in inputs.items()}

    def predict_scores(self, percentiles: Array) -> Array | None:
        """Return a regression's estimate of each jet's score, or None if there is none.

        The training jets' own scores look purer than they are, because of overfitting. A
        polynomial that is fitted to the unseen jets' `percentiles` has no such bias.
        """
        summaries = [self.particles[name] for name in REGRESSOR_NAMES if self.particles]
        variables = (list(self.columns.values()) or summaries)[:MAX_SURROGATE_COLUMNS]
        linear = [standardise(values) for values in variables]
        pairs = [(row, row) for row in linear]
        if len(linear) <= MAX_INTERACTING_COLUMNS:
            pairs += itertools.combinations(linear, 2)
        terms = linear
        if self.unseen_count >= MIN_JETS_PER_SURROGATE_TERM * (len(linear) + len(pairs)):
            terms = [*linear, *(first * second for first, second in pairs)]
        if not terms or self.unseen_count == len(terms[0]):
            return None
        design = np.array([np.ones_like(terms[0]), *terms])
        fitted = design[:, : self.unseen_count]
        targets = scipy.special.ndtri(percentiles[self.unseen_mask].clip(0.002, 0.998))
        return np.linalg.lstsq(fitted @ fitted.T, fitted @ targets, 1e-10)[0] @ design


def _has_same_mixtures(first: MixtureSet, second: MixtureSet) -> bool:
    # Fractions that were counted from labels differ slightly between the splits.
    a, b = first.fractions.values, second.fractions.values
    return a.shape == b.shape and bool(np.allclose(a, b, rtol=0, atol=0.002))


def _choose_jets(splits: Sequence[MixtureSet]) -> list[list[Array]]:
    """Return a mask for each split and mixture. It does not depend on the jets' order."""
    counts = np.array([split.jet_counts for split in splits]).clip(min=1)
    mixture_count = counts.shape[1]
    probabilities = np.tile(MAX_CONTROL_JETS / mixture_count / counts.sum(axis=0), (len(splits), 1))
    unseen_minimum = MIN_UNSEEN_CONTROL_JETS / mixture_count / counts[0]
    probabilities[0] = np.maximum(probabilities[0], unseen_minimum)
    return [
        [
            hash_uint64(sample.event_ids, _SUBSAMPLE_SALT) / 2.0**64 <= probability
            for sample, probability in zip(split.samples, row, strict=True)
        ]
        for split, row in zip(splits, probabilities, strict=True)
    ]


def _scale_to_effective_size(sample: Sample) -> Array:
    total = sample.weights.sum()
    return sample.weights * (sample.effective_size / total if total > 0 else 0)


def standardise(values: Array) -> Array:
    """Return `values` with mean 0 and width 1, without outliers, and on a log scale if skewed."""
    low, median, high = np.quantile(values[:: len(values) // 5000 + 1], [0.002, 0.5, 0.998])
    clipped = values.clip(low, high)
    if low >= 0 and high - median > 1.5 * (median - low):
        clipped = np.log(clipped + 0.2 * median + 1e-3 * high)
    return (clipped - clipped.mean()) / max(clipped.std(), 1e-12)
