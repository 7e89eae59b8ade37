"""The cross-check of the simulated quark fractions with jet topics."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.evaluation.topics import estimate_fractions
from weakjets.jets.kinematics import Array
from weakjets.scale_factors.fit import ScaleFactorFit
from weakjets.scale_factors.inputs import JetColumns


@dataclass(frozen=True)
class TopicFractions:
    """Operational quark `fractions` and their `errors` as bins × regions; NaN if not found."""

    fractions: Array
    errors: Array


def estimate_topic_fractions(
    regions: Sequence[JetColumns], is_region_used: Array, is_quark_high: bool
) -> TopicFractions:
    """Return the operational fractions of the used `regions` in each bin, without any label."""
    fractions, errors = np.full((2, len(is_region_used), len(regions)), np.nan)
    for index, is_used in enumerate(is_region_used[:, 0]):
        if is_used.sum() < 2:
            continue
        parts = [jets.select(jets.bins == index) for jets in compress(regions, is_used)]
        # A bin whose regions the score does not separate has no topics.
        with suppress(WeakjetsError):
            estimate = estimate_fractions(
                [jets.scores if is_quark_high else -jets.scores for jets in parts],
                weights=[jets.weights for jets in parts],
                events=[jets.event_hashes for jets in parts],
            )
            fractions[index, is_used], errors[index, is_used] = estimate.fractions, estimate.errors
    return TopicFractions(fractions, errors)


def refit_with_topics(
    fit: ScaleFactorFit, data: TopicFractions, simulation: TopicFractions
) -> Array:
    """Return the factors with the quark fractions shifted by the topics' data − simulation.

    Operational fractions differ from the labels' ones. Taking only their difference between data
    and simulation removes that offset, as far as the score's tails are equally pure in both.
    """
    shifts = np.where(fit.is_region_used, (data.fractions - simulation.fractions)[:, None], 0)
    nominal = fit.simulation.nominal
    shifted = nominal.with_quark_fractions(nominal.quark_fractions + np.nan_to_num(shifts))
    has_topics = np.isfinite(shifts).all(axis=-1, keepdims=True)
    return np.where(has_topics, fit.refit(simulation=shifted), np.nan)
