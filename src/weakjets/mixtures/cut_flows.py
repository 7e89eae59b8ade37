"""Summaries of the cut flows that `prepare_mixtures` leaves in its samples."""

from dataclasses import replace
from functools import reduce

import numpy as np

from weakjets.jets.cut_flow import CutFlowStep
from weakjets.mixtures.splitting import MixtureSplits, list_samples, name_split_step
from weakjets.samples.sample import Sample

USABLE_STEP, DISTINCT_STEP, ALL_SPLITS_STEP = "usable by the tagger", "no duplicate", "in any split"


def combine_cut_flows(splits: MixtureSplits) -> list[list[CutFlowStep]]:
    """Return, for each training mixture, its steps from the reading to the training jets.

    The steps after the splitting are summed over the splits, so every excluded jet is counted.
    """
    samples = list_samples(splits)
    cut_flows = []
    for training in splits["train"].samples:
        parts = [_list_preparation_steps(s) for s in samples if s.name == training.name]
        reading = training.cut_flow[: -len(parts[0])]
        totals = [reduce(CutFlowStep.add, steps) for steps in zip(*parts, strict=True)]
        totals[0] = replace(totals[0], name=ALL_SPLITS_STEP)
        if reading and reading[-1].jet_count == totals[0].jet_count:
            del totals[0]
        in_training = replace(training.cut_flow[-1], name=name_split_step("train"))
        cut_flows.append([*reading, *totals, in_training])
    return cut_flows


def compute_excluded_fraction(sample: Sample) -> float:
    """Return the fraction of the weight that was unusable or outside the mixtures' overlap."""
    initial, usable, distinct, *later = (s.weight_sum for s in _list_preparation_steps(sample))
    # A removed copy takes no jet out of the mixture.
    remaining = usable / initial * (later[-1] / distinct if later else 1)
    return float(np.clip(1 - remaining, 0, 1))


def _list_preparation_steps(sample: Sample) -> tuple[CutFlowStep, ...]:
    """Return the step that `prepare_mixtures` started from, and those that it added."""
    names = [step.name for step in reversed(sample.cut_flow)]
    return sample.cut_flow[-names.index(USABLE_STEP) - 2 :]
