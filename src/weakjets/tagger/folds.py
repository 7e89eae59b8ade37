"""Cross-validation: each event is scored by the one network that never saw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.jets import identity
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.jets.kinematics import Array
from weakjets.mixtures.cut_flows import combine_cut_flows
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.splitting import MixtureSplits, assign_folds, list_samples
from weakjets.models.trained_network import TrainedNetwork
from weakjets.results import Result
from weakjets.samples import content
from weakjets.samples.building import concatenate_samples
from weakjets.samples.sample import Sample
from weakjets.tagger.training_events import FOLD_COLUMN, TrainingEvents

ALIGNMENT_JET_COUNT = 5000
# An assessment takes 500 bytes per jet. At this size, an AUC's statistical error is below 0.001.
MAX_ASSESSED_JET_COUNT = 2_000_000


@dataclass(frozen=True)
class FoldScheme(Result):
    """How a tagger with folds picks a network for a jet, and aligns the networks' scores.

    Attributes:
        column: The column whose value decides the fold: `event`, else `event_id`.
        scales: For each fold, the factor on its network's logit.
        offsets: For each fold, what is then added.
    """

    column: str
    scales: list[float]
    offsets: list[float]

    @classmethod
    def align(cls, networks: Sequence[TrainedNetwork], samples: Sequence[Sample]) -> Self:
        """Return the scheme in which all `networks` have one mean and spread on `samples`."""
        stride = sum(map(len, samples)) // ALIGNMENT_JET_COUNT + 1
        blocks = [block for sample in samples for block in sample.thin(stride).iterate_blocks()]
        logits = np.array(
            [np.concatenate([*map(network.compute_logits, blocks)]) for network in networks],
            np.float64,
        )
        means, spreads = logits.mean(axis=1), logits.std(axis=1)
        scales = np.divide(spreads.mean(), spreads, np.ones(len(networks)), where=spreads > 0)
        offsets = means.mean() - scales * means
        return cls(select_fold_column(samples), scales.tolist(), offsets.tolist())

    def assign(self, sample: Sample, training_events: TrainingEvents) -> Array:
        """Return the fold of each jet. A copy of a training jet keeps its fold, whatever its id."""
        if self.column == "event" and "event" in sample.columns:
            return assign_folds(sample.columns["event"], len(self.scales))
        numbers = sample.event_ids
        if (sample.columns["event_scope"] == identity.POSITIONAL_SCOPE).any():
            # A jet's score must not depend on its row.
            sample = content.add_constituent_columns(sample)
            key_columns = [name for key in training_events.keys for name in key.columns]
            names = content.list_common_columns([sample], key_columns)
            numbers = content.hash_content([sample.columns[n] for n in names]) if names else numbers
        known_folds = training_events.look_up_folds(sample)
        return np.where(known_folds < 0, assign_folds(numbers, len(self.scales)), known_folds)


def select_fold_column(samples: Sequence[Sample]) -> str:
    """Return `event` if it numbers the events of all `samples`, else `event_id`."""
    has_numbers = all(identity.has_event_numbers(sample.columns) for sample in samples)
    return "event" if has_numbers else "event_id"


def add_fold_columns(splits: MixtureSplits, fold_count: int) -> MixtureSplits:
    """Return `splits` with each jet's fold in `FOLD_COLUMN`."""
    column = select_fold_column(list_samples(splits))
    return {
        split: mixtures.replace_samples(
            sample.assign_columns(**{FOLD_COLUMN: assign_folds(sample.columns[column], fold_count)})
            for sample in mixtures.samples
        )
        for split, mixtures in splits.items()
    }


def check_folds_are_recognisable(training_events: TrainingEvents) -> None:
    """Raise if `score` could not find a training jet's fold again."""
    if not training_events.has_all_ids and not training_events.keys:
        raise WeakjetsError(
            "fold_count needs to recognise each jet again, but these have no event numbers and "
            "only coarse columns; add an `event` column, or train from files"
        )


def merge_splits(splits: MixtureSplits) -> MixtureSet:
    """Return the jets of all prepared `splits` that hold the training's mixtures.

    A mixture beyond its part of `MAX_ASSESSED_JET_COUNT` is subsampled.
    """
    training = splits["train"]
    parts = [mixtures for mixtures in splits.values() if mixtures.names == training.names]
    sizes = np.array([mixtures.jet_counts for mixtures in parts])[:, :, None]
    values = (sizes * [m.fractions.values for m in parts]).sum(axis=0) / sizes.sum(axis=0)
    excluded = np.average([m.excluded_weight_fractions for m in parts], 0, sizes[:, :, 0])
    max_jet_count = MAX_ASSESSED_JET_COUNT // len(training.samples)
    samples = [
        _merge_samples([mixtures.samples[index] for mixtures in parts], steps[:-1], max_jet_count)
        for index, steps in enumerate(combine_cut_flows(splits))
    ]
    return replace(
        training,
        samples=tuple(samples),
        fractions=replace(parts[-1].fractions, values=values),
        excluded_weight_fractions=tuple(excluded.tolist()),
    )


def _merge_samples(
    parts: Sequence[Sample], cut_flow: Sequence[CutFlowStep], max_jet_count: int
) -> Sample:
    """Return the jets of all `parts`, or a random subsample of up to about `max_jet_count`."""
    stride = math.ceil(sum(map(len, parts)) / max_jet_count)
    merged = concatenate_samples([part.thin(stride) for part in parts], parts[0].name)
    if stride > 1:
        cut_flow = [*cut_flow, CutFlowStep.from_weights("random subsample", merged.weights)]
    return replace(merged, cut_flow=tuple(cut_flow))
