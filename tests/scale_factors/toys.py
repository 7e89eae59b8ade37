"""Toy regions with a Gaussian score, and a short call of the measurement."""

import numpy as np
import pytest

import weakjets as wj

PT_BINS = [200, 300, 500]
FRACTIONS = (0.8, 0.3)
DATA_MEANS = (0.9, -0.4)
IGNORE_WARNINGS = pytest.mark.filterwarnings("ignore::weakjets.errors.WeakjetsWarning")


def make_region(fraction, seed, means=(0.8, -0.8), jet_count=20_000):
    """Return columns whose `score` is a unit Gaussian about the quark or the gluon mean."""
    rng = np.random.default_rng(seed)
    is_quark = rng.random(jet_count) < fraction
    return {
        "score": rng.normal(np.where(is_quark, *means)),
        "label": is_quark.astype(np.int8),
        "pt": rng.uniform(200, 500, jet_count),
        "eta": rng.uniform(-2, 2, jet_count),
        "event": np.arange(jet_count) + seed * 10**7,
    }


def make_regions(seed, fractions=FRACTIONS, **options):
    return [make_region(f, 100 * seed + index, **options) for index, f in enumerate(fractions)]


def make_data(fractions=FRACTIONS, **options):
    return make_regions(1, fractions, **{"means": DATA_MEANS} | options)


def make_simulation(fractions=FRACTIONS, **options):
    return make_regions(2, fractions, **options)


def select_jets(region, mask):
    return {name: values[mask] for name, values in region.items()}


def join_regions(regions):
    return {name: np.concatenate([region[name] for region in regions]) for name in regions[0]}


def measure(data=None, simulation=None, tagger="score", **settings):
    settings = {"pt_bins": PT_BINS, "quark_efficiencies": [0.5], "check_topics": False} | settings
    return wj.measure_scale_factors(
        tagger, data=data or make_data(), simulation=simulation or make_simulation(), **settings
    )
