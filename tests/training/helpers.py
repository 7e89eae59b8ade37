import numpy as np

from tests.helpers import make_toy_jets
from weakjets.config.training import TrainingConfig
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.building import build_sample
from weakjets.samples.features import FeatureSet
from weakjets.training.fitting import Replica, train_networks

FRACTIONS = [0.85, 0.15]


def build_mixture_set(jets, fractions=FRACTIONS):
    samples = tuple(build_sample(part, f"samples[{index}]") for index, part in enumerate(jets))
    return MixtureSet(samples, QuarkFractions.parse(fractions, len(samples)))


def make_toy_mixtures(jet_count, seed, fractions=FRACTIONS):
    jets = [make_toy_jets(jet_count, f, seed + index) for index, f in enumerate(fractions)]
    return build_mixture_set(jets, fractions)


def train_replicas(training, validation, replicas=None, options=None, **settings):
    """Return the results of `train_networks`, whose further arguments are `options`."""
    config = TrainingConfig.parse(settings)
    features = FeatureSet.resolve(config.feature_names, config.observables, training.samples)
    replicas = replicas or [Replica(0)]
    return train_networks(config, features, training, validation, replicas, **(options or {}))


def assert_same_weights(first, second, tolerance=0):
    assert first.weights.keys() == second.weights.keys()
    for name, values in first.weights.items():
        np.testing.assert_allclose(values, second.weights[name], tolerance, tolerance, err_msg=name)
