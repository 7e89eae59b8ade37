"""How far a network's scores of its own training jets are biased towards their mixtures."""

from collections.abc import Sequence

import numpy as np

from weakjets.evaluation.closure.control import MAX_SURROGATE_COLUMNS, standardise
from weakjets.evaluation.closure.particle_counts import REGRESSOR_NAMES, summarize_particles
from weakjets.jets.kinematics import Array
from weakjets.mixtures.mixture_set import MixtureSet


def estimate_training_biases(
    training: MixtureSet, validation: MixtureSet, scores: Array, input_columns: Sequence[str]
) -> Array:
    """Return by how much each training jet scores higher than a new jet of its mixture would.

    The bias is taken to be proportional to the mixture's quark fraction, less the mean fraction.
    It is the difference between the two splits in the scores' dependence on that fraction. Simple
    observables, which a network cannot memorise, are regressed out to halve the error.

    Args:
        training: The jets that the network was trained on.
        validation: Other jets of the same mixtures.
        scores: The network's scores of the jets of `training`, and then of `validation`.
        input_columns: The columns that the network reads.
    """
    samples = (*training.samples, *validation.samples)
    summaries = summarize_particles(samples)
    variables = [summaries[name] for name in REGRESSOR_NAMES if summaries]
    for name in input_columns[:MAX_SURROGATE_COLUMNS]:
        variables.append(np.concatenate([sample.get_column(name) for sample in samples]))
    linear = [standardise(np.nan_to_num(values, posinf=0, neginf=0)) for values in variables]

    by_mixture = training.fractions.values.mean(axis=1)
    fractions = np.repeat(np.tile(by_mixture - by_mixture.mean(), 2), list(map(len, samples)))
    is_training = np.arange(len(scores)) < sum(training.jet_counts)
    terms = [is_training * fractions, is_training, fractions, np.ones(len(scores))]
    design = np.array([*terms, *linear, *np.square(linear)])
    inverse = np.linalg.pinv(design @ design.T, 1e-10)
    coefficients = inverse @ (design @ scores)
    slope, variance = coefficients[0], inverse[0, 0] * np.var(scores - coefficients @ design)
    # James-Stein shrinkage: a slope within its error, or a negative one, is taken to be zero.
    shrunk = slope - variance / slope if slope > np.sqrt(variance) else 0.0
    return shrunk * fractions[is_training]
