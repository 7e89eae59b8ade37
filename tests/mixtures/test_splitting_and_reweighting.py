import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weakjets.config.base import SPLITS
from weakjets.mixtures.fractions import QuarkFractions
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.reweighting import equalise_mixtures
from weakjets.mixtures.splitting import EventSplitter
from weakjets.samples.building import build_sample


def build_mixtures(*tables):
    samples = tuple(build_sample(table, str(index)) for index, table in enumerate(tables))
    return MixtureSet(samples, QuarkFractions.parse(None, len(tables)))


@given(st.floats(0, 0.5), st.floats(0, 0.4), st.integers(0, 2**63 - 1))
def test_each_event_is_in_one_split_whatever_the_other_events(test, validation, seed):
    splitter, event_ids = EventSplitter(test, validation, seed), np.arange(20_000, dtype="u8")
    masks = np.array([splitter.find_split(event_ids, split) for split in SPLITS])
    assert (masks.sum(axis=0) == 1).all()
    assert masks.mean(axis=1) == pytest.approx([1 - test - validation, validation, test], abs=0.02)
    np.testing.assert_array_equal(splitter.find_split(event_ids[::-7], "test"), masks[2, ::-7])


@given(st.integers(0, 1000), st.floats(0.2, 0.8), st.sampled_from([2, 3]))
def test_reweighting_equalises_correlated_columns(seed, shift, mixture_count):
    rng, tables = np.random.default_rng(seed), []
    for index in range(mixture_count):
        offset = shift * index / (mixture_count - 1)
        eta = rng.normal(offset, 1, 6000)
        pt = 200 + rng.exponential(40 + 30 * offset + 5 * np.abs(eta))
        flag = rng.random(6000) < 0.05 + 0.1 * offset
        weight = rng.uniform(0.5, 1.5, 6000)
        tables.append({"pt": pt, "eta": eta, "flag": flag, "weight": weight})
    columns = ["pt", "eta", "flag"]
    equalised = equalise_mixtures(build_mixtures(*tables), columns)
    for name in columns:
        means = [np.average(s.get_column(name), weights=s.weights) for s in equalised.samples]
        assert np.ptp(means) < 0.02 * np.std(tables[0][name])
    assert min(sample.effective_size for sample in equalised.samples) > 2500
    assert [s.cut_flow[-1].jet_count for s in equalised.samples] == equalised.jet_counts
