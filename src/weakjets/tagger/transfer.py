"""Continuing from another tagger: how far the weights may move."""

import math

from weakjets.config.fit import TaggerConfig
from weakjets.mixtures.information import compute_contrast
from weakjets.mixtures.mixture_set import MixtureSet

# The learning rate for batches that are worth one labelled jet.
UNIT_LEARNING_RATE = 0.00015
EPOCHS = 3


def adapt_schedule(config: TaggerConfig, training: MixtureSet) -> TaggerConfig:
    """Return `config` with a schedule for fine-tuning, where the user has not set one.

    Adam takes steps of one size, whether the gradient is signal or noise. So the learning rate
    follows a batch's signal-to-noise ratio. The start is kept if it is significantly better.
    """
    jet_count, contrast = sum(training.jet_counts), compute_contrast(training)
    schedule = config.build_schedule(jet_count, contrast)
    batch_size = min(schedule.batch_size or jet_count, jet_count)
    rate = min(UNIT_LEARNING_RATE * math.sqrt(contrast * batch_size), schedule.learning_rate / 2)
    return config.copy_with_overrides(
        epochs=config.epochs or EPOCHS, learning_rate=config.learning_rate or rate
    )
