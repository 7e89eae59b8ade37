"""Toy mixtures whose true efficiencies are known."""

import awkward as ak
import numpy as np
from scipy.stats import norm

from weakjets.evaluation.performance import assess_performance
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.samples.building import build_sample

SHIFT = 1.5
TRUE_AUC = norm.cdf(SHIFT / 2**0.5)
FRACTIONS = (0.8, 0.2)


def draw_scores(rng, fractions, size):
    """Return scores that are normal, with mean SHIFT for quark jets and 0 for gluon jets."""
    return [rng.normal(SHIFT * (rng.random(size) < fraction)) for fraction in fractions]


def draw_columns(rng, fractions=FRACTIONS, size=5000):
    """Return each mixture's columns, of which only `score` depends on flavour."""
    return [
        {
            "score": scores,
            "pt": rng.uniform(200, 300, size),
            "eta": rng.uniform(-2, 2, size),
            "npv": rng.poisson(20, size),
            "event": np.arange(size) + index * size,
        }
        for index, scores in enumerate(draw_scores(rng, fractions, size))
    ]


def build_mixtures(columns, fractions=FRACTIONS, **settings):
    samples = tuple(build_sample(jets, f"mixture {n}") for n, jets in enumerate(columns))
    return MixtureSet(samples, QuarkFractions.parse(fractions, len(samples), **settings))


def assess(mixtures, **options):
    return assess_performance(mixtures, mixtures.get_column("score"), **options)


def draw_jets(rng, fraction, size=4000, extra_soft=0, track_loss=0.0):
    """Return jets with Pythia's mean numbers of hard and soft particles at 260 GeV.

    The score is minus the number of particles, and `hard_score` counts only the hard ones.
    """
    is_gluon = rng.random(size) >= fraction
    activity = rng.gamma(12, 1 / 12, size)
    hard = 1 + rng.poisson(activity * (15 + 7.5 * is_gluon))
    soft = rng.poisson(activity * (11 + 6 * is_gluon) + extra_soft)
    counts = hard + soft
    is_hard = ak.flatten(ak.local_index(ak.unflatten(np.zeros(counts.sum()), counts)) < hard)
    is_hard = is_hard.to_numpy()
    fields = {
        "pt": np.where(is_hard, np.repeat(250 / hard, counts), 0.7),
        "rapidity": rng.uniform(0, np.where(is_hard, 0.1, 0.39)),
        "phi": np.zeros(counts.sum()),
        "charge": rng.integers(0, 2, counts.sum()),
    }
    particles = ak.unflatten(ak.zip(fields), counts)
    is_lost = (fields["charge"] != 0) & (rng.random(counts.sum()) < track_loss)
    particles = particles[~ak.unflatten(is_lost, counts)]
    columns = {
        "score": -ak.num(particles).to_numpy(),
        "hard_score": -ak.sum(particles.pt > 2, axis=1).to_numpy(),
        "pt": rng.uniform(250, 275, size),
        "rapidity": np.zeros(size),
        "phi": np.zeros(size),
        "event": rng.integers(2**62, size=size),
    }
    return ak.Array(columns | {"constituents": particles})
