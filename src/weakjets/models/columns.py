"""Networks on a few numbers per jet: observables, or a file's own columns."""

from typing import Any

import numpy as np

from weakjets.config.models import Architecture
from weakjets.encoding.encoded_jets import EncodedJets
from weakjets.models.backend import keras, ops
from weakjets.models.layers import (
    RandomInitializers,
    Standardisation,
    Weights,
    build_dense,
    build_standardisation_weights,
    initialise_zeros,
)

DENSE_WIDTH = 64


def build_dery_model(architecture: Architecture, random: RandomInitializers) -> Any:
    """Return Dery et al.'s network: one sigmoid layer, of 30 units for LLP and otherwise of 10."""
    size, width = architecture.column_count, 30 if architecture.is_llp_variant else 10
    activation = architecture.activation or "sigmoid"
    table = keras.Input((size,))
    hidden = Standardisation(size)(table)
    hidden = build_dense("hidden", size, width, random.draw_normal, activation)(hidden)
    return keras.Model(table, build_dense("head", width, 1, random.draw_normal)(hidden))


def fit_mean_standardisation(jets: EncodedJets) -> Weights:
    """Return weights that scale each column to mean 0 and variance 1 over all mixtures."""
    table = jets.values.astype(np.float64)
    return build_standardisation_weights(table.mean(axis=0), table.std(axis=0))


def build_dense_model(architecture: Architecture, random: RandomInitializers) -> Any:
    """Return the recommended network for columns. It tolerates long tails and values like -999."""
    size, width = architecture.column_count, DENSE_WIDTH
    activation = architecture.activation or "silu"
    table = keras.Input((size,))
    hidden = 2 * ops.arcsinh(Standardisation(size)(table))
    hidden = build_dense("first", size, width, random.draw_glorot_uniform, activation)(hidden)
    hidden = build_dense("second", width, width, random.draw_glorot_uniform, activation)(hidden)
    return keras.Model(table, build_dense("head", width, 1, initialise_zeros)(hidden))


def fit_quartile_standardisation(jets: EncodedJets) -> Weights:
    """Return weights that scale each column to median 0 and an interquartile range of 1."""
    table = jets.values.astype(np.float64)
    low, median, high = np.percentile(table, [25, 50, 75], axis=0)
    scale = np.where(high > low, high - low, table.std(axis=0))
    return build_standardisation_weights(median, scale)
