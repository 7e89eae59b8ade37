import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weakjets.encoding.cache import MAX_FREE_SPACE_FRACTION, EncodingCache
from weakjets.encoding.dataset import EncodedDataset
from weakjets.encoding.encoded_jets import EncodedJets, round_up_size
from weakjets.encoding.parallel import map_in_threads
from weakjets.errors import WeakjetsError


def make_block(counts, first_value):
    values = first_value + np.arange(2 * sum(counts), dtype=np.float32).reshape(-1, 2)
    return EncodedJets(values, np.array(counts, np.int64))


@given(
    st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=1, max_size=4),
    st.sampled_from([0, 60, 10**6]),
    st.randoms(),
)
def test_a_dataset_returns_each_jets_items(block_counts, max_resident_bytes, random):
    blocks = [make_block(counts, 100 * index) for index, counts in enumerate(block_counts)]
    expected = [
        b.values[s : s + n] for b in blocks for s, n in zip(b.starts, b.counts, strict=True)
    ]
    dataset = EncodedDataset.from_blocks(blocks, max_resident_bytes)
    assert dataset.is_mapped == (sum(b.values.nbytes for b in blocks) > max_resident_bytes)
    assert dataset.compute_digest() == EncodedDataset.from_blocks(blocks, 10**6).compute_digest()
    rows = np.array(random.sample(range(len(dataset)), len(dataset)), np.int64)
    for row, padded in zip(rows, dataset.read(rows).pad(np.arange(len(rows)), 5), strict=True):
        np.testing.assert_array_equal(padded[: len(expected[row])], expected[row])
        assert not padded[len(expected[row]) :].any()


def test_scattered_reads_map_only_a_window_of_the_file(monkeypatch):
    monkeypatch.setattr("weakjets.encoding.dataset.WINDOW_BYTES", 2**20)
    block = make_block([7] * 600_000, 0)
    dataset, process = EncodedDataset.from_blocks([block], 0), psutil.Process()
    rows, take, resident_sizes = np.arange(600_000)[::-50], EncodedJets.take, []
    expected = block.take(rows).values

    def take_and_measure(jets, indices):
        taken = take(jets, indices)
        resident_sizes.append(process.memory_info().shared)
        return taken

    monkeypatch.setattr(EncodedJets, "take", take_and_measure)
    initial_size = process.memory_info().shared
    np.testing.assert_array_equal(dataset.read(rows).values, expected)
    assert max(resident_sizes) - initial_size < block.values.nbytes / 3


def test_an_unwritable_temporary_directory_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(WeakjetsError, match=r"missing.*Set TMPDIR"):
        EncodedDataset.from_blocks([make_block([3], 0)], 0)


@given(st.integers(1, 10**9), st.sampled_from([1, 2, 8]))
def test_rounded_sizes_are_close_and_stable(size, steps):
    rounded = round_up_size(size, steps)
    assert size <= rounded <= size * (1 + 1 / steps)
    assert round_up_size(rounded, steps) == rounded


@pytest.mark.parametrize("thread_count", [1, 3])
def test_the_threaded_map_is_ordered_and_lazy(monkeypatch, thread_count):
    monkeypatch.setenv("OMP_NUM_THREADS", str(thread_count))
    items = iter(range(100))
    results = map_in_threads(lambda x: x * x, items)
    assert [next(results) for _ in range(5)] == [0, 1, 4, 9, 16]
    assert next(items) <= 5 + thread_count


@pytest.mark.parametrize("max_resident_bytes", [0, 10**6])
def test_a_cached_encoding_is_reused_and_equals_an_uncached_one(tmp_path, max_resident_bytes):
    blocks = [make_block([3, 0, 2], 0), make_block([4], 100)]
    expected, unused = EncodedDataset.from_blocks(blocks, max_resident_bytes), iter(blocks)
    for source in (blocks, unused):
        dataset = EncodingCache(tmp_path).load_or_encode("key", source, max_resident_bytes)
        assert dataset.compute_digest() == expected.compute_digest()
        assert dataset.is_mapped == expected.is_mapped
    assert len(list(unused)) == 2


def test_an_interrupted_encoding_is_not_reused(tmp_path):
    def iterate_blocks():
        yield make_block([3], 0)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        EncodingCache(tmp_path).load_or_encode("key", iterate_blocks(), 0)
    dataset = EncodingCache(tmp_path).load_or_encode("key", [make_block([1], 7)], 0)
    assert dataset.jets.values.tolist() == [[7, 8]]


def test_the_least_recently_used_encodings_are_removed_and_stay_readable(tmp_path, monkeypatch):
    block, cache, datasets = make_block([5], 0), EncodingCache(tmp_path), {}
    free_bytes = 2 * block.values.nbytes / MAX_FREE_SPACE_FRACTION
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free_bytes))
    for key in "abcad":
        datasets[key] = cache.load_or_encode(key, [block], 0)
        time.sleep(0.02)  # the resolution of modification times
    assert sorted(path.stem for path in tmp_path.glob("*.values")) == ["a", "c", "d"]
    np.testing.assert_array_equal(datasets["b"].read(np.arange(1)).values, block.values)
