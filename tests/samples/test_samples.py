import tracemalloc
from weakref import WeakKeyDictionary

import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.synthetic import make_synthetic_jets
from weakjets.samples import column_table, constituent_store
from weakjets.samples.building import SampleBuilder, build_sample, flatten_jets_in_memory
from weakjets.samples.content import is_momentum_name

JETS = flatten_jets_in_memory(make_synthetic_jets(120))


@given(st.integers(0, 1000), st.integers(1, 50), st.sampled_from([0, 30_000, 10**9]))
def test_blocks_hold_the_selected_jets_in_memory_and_on_disk(seed, block_size, resident_bytes):
    rng, builder = np.random.default_rng(seed), SampleBuilder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constituent_store, "BLOCK_JET_COUNT", 25)
        patch.setattr(constituent_store, "MAX_RESIDENT_BYTES", resident_bytes)
        for rows in np.split(np.arange(120), np.sort(rng.integers(0, 120, 6))):
            builder.append(JETS[rows])
        mask = rng.random(120) < rng.choice([0, 0.3, 1])
        blocks = list(builder.build("jets").select(mask).iterate_blocks(block_size))
    assert max(map(len, blocks)) <= block_size
    for name in ("pt", "event_id", "constituents"):
        assert ak.concatenate(blocks)[name].to_list() == JETS[name][mask].to_list()


@pytest.mark.parametrize("name", ["pt", "AK4_pt", "jetPt", "jetpt", "Jet.PT", "pT_1", "j_pt"])
def test_names_of_a_jets_pt(name):
    assert is_momentum_name(name)


@pytest.mark.parametrize("name", ["ptd", "Jet_ptD", "NumTrkPt500", "accept", "option", "width"])
def test_names_that_only_resemble_pt(name):
    assert not is_momentum_name(name)


@given(st.integers(0, 1000), st.sampled_from([0, 40, 1000]))
def test_shared_and_copied_selections_hold_the_same_columns(seed, min_shared_row_count):
    rng, sample = np.random.default_rng(seed), build_sample(JETS, "jets")
    expected = dict(sample.columns)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(column_table, "MIN_SHARED_ROW_COUNT", min_shared_row_count)
        for name in ("new", "weight", "pt"):
            mask = rng.random(len(sample)) < 0.7
            values = rng.random(mask.sum())
            sample = sample.select(mask).assign_columns(**{name: values})
            expected = {key: column[mask] for key, column in expected.items()} | {name: values}
    assert list(sample.columns) == list(expected)
    blocks = ak.concatenate(list(sample.iterate_blocks(25)))
    for name, values in expected.items():
        np.testing.assert_array_equal(sample.columns[name], values, strict=True)
        np.testing.assert_array_equal(blocks[name], values)


def test_a_large_selection_takes_eight_bytes_per_jet_for_any_number_of_columns():
    jet_count = 2 * column_table.MIN_SHARED_ROW_COUNT
    sample = build_sample({f"x{index}": np.zeros(jet_count) for index in range(10)}, "jets")
    mask = np.arange(jet_count) > 0
    tracemalloc.start()
    selected = sample.select(mask)
    byte_count, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert byte_count < 8.1 * len(selected)


def test_the_limit_on_resident_constituents_holds_for_all_stores_together(monkeypatch, tmp_path):
    records = ak.to_packed(JETS[["constituents"]])
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(constituent_store, "_resident_byte_counts", WeakKeyDictionary())
    monkeypatch.setattr(constituent_store, "BLOCK_JET_COUNT", len(records))
    monkeypatch.setattr(constituent_store, "MAX_RESIDENT_BYTES", 2.5 * records.nbytes)
    first, second = constituent_store.ConstituentStore(), constituent_store.ConstituentStore()
    file_counts = []
    for store in (first, second, second, first, second):
        store.append(records)
        file_counts.append(len(list(tmp_path.glob("*/*.npz"))))
    assert file_counts == [0, 0, 2, 2, 3]
