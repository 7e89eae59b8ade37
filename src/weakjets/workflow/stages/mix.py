"""The mix stage: which jets go into which mixture."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from weakjets.config.expressions import find_column_names
from weakjets.config.jobs import MixJobConfig, PoolConfig, compute_mixture_counts
from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.duplicates import DuplicateFilter
from weakjets.jets.identity import hash_uint64
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import GLUON, QUARK, UNKNOWN
from weakjets.jets.table import apply_cut
from weakjets.mixtures.duplicates import remove_copies
from weakjets.mixtures.labels import CLASS_LABELS
from weakjets.mixtures.splitting import EventSplitter
from weakjets.progress import log
from weakjets.samples.building import SampleBuilder
from weakjets.samples.sample import Sample
from weakjets.workflow.stages.index_lists import IndexList, iterate_pool

_CANDIDATE = np.dtype([("pool", "i2"), ("row", "i8"), ("label", "i1"), ("weight", "f8")])


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write one index list."""
    job = MixJobConfig.parse(settings)
    pools = [_read_candidates(job, index) for index in range(len(job.pools))]
    if job.fractions is not None:
        pools = [p[p["label"] == label] for p, label in zip(pools, (QUARK, GLUON), strict=True)]
    mixtures = _draw_mixtures(job, pools) if job.sizes else pools
    descriptions = [f"jets in mixture {n + 1}" for n in range(len(mixtures))]
    if job.regroup_by_label:
        pooled = np.concatenate(mixtures)
        mixtures = [pooled[pooled["label"] == label] for label in CLASS_LABELS.values()]
        descriptions = [f"labelled {name}" for name in CLASS_LABELS]
    for description, mixture in zip(descriptions, mixtures, strict=True):
        if not len(mixture):
            raise WeakjetsError(
                f"there are no {job.split} {description}; check the cuts and the samples"
            )
    chosen = np.concatenate(mixtures)
    _check_exclusive(job, chosen)
    fractions = np.array([_count_quark_fraction(mixture) for mixture in mixtures])
    sizes = [len(mixture) for mixture in mixtures]
    mixture_indices = np.repeat(np.arange(len(mixtures), dtype=np.int16), sizes)
    IndexList(job, chosen["pool"], chosen["row"], mixture_indices, fractions).save(output)
    log.info("%s mixtures of %s jets; quark fractions %s", job.split, sizes, fractions.round(4))


def _read_candidates(job: MixJobConfig, pool_index: int) -> Array:
    """Return a pool's jets in this split, in an order that does not change as the pool grows."""
    pool = job.pools[pool_index]
    sample = _read_pool(pool)
    order = np.arange(len(sample))
    if pool.splitter is not None:
        splitter = EventSplitter(**pool.splitter.to_dict())
        sample = remove_copies(sample, pool.columns)
        sample = sample.select(splitter.find_split(sample.event_ids, job.split))
        # A user's files may be sorted by period or pT; simulated events are in random order.
        order = np.argsort(hash_uint64(hash_uint64(sample.event_ids, splitter.seed)), kind="stable")
    candidates = np.zeros(len(sample), _CANDIDATE)
    candidates["pool"], candidates["row"] = pool_index, sample.store_rows
    candidates["label"] = sample.columns.get("label", UNKNOWN)
    candidates["weight"] = sample.weights
    return candidates[order]


def _read_pool(pool: PoolConfig) -> Sample:
    """Return the table of the jets that pass the pool's cut; `store_rows` are their rows."""
    cut_columns = tuple(find_column_names(pool.cut)) if pool.cut else ()
    request = ReadRequest(constituents=False, features=cut_columns, optional_columns=pool.columns)
    builder, masks, duplicates = SampleBuilder(), [], DuplicateFilter()
    for _, chunk in iterate_pool(pool, request):
        is_selected = np.ones(chunk.jet_count, bool)
        if duplicates.applies_to(chunk):
            is_selected = duplicates.find_first_copies(chunk, is_selected)
        masks.append(is_selected & apply_cut(chunk.jets, pool.cut) if pool.cut else is_selected)
        builder.append(chunk.jets)
    return builder.build(pool.name).select(np.concatenate(masks))


def _draw_mixtures(job: MixJobConfig, pools: Sequence[Array]) -> list[Array]:
    available = np.array([len(pool) for pool in pools])

    def count_by_pool(jet_count: int) -> Array:
        return np.array(compute_mixture_counts(jet_count, job.sizes, job.fractions))

    jet_count = job.jet_count
    if jet_count is None:
        proportions = count_by_pool(10**9).sum(axis=0) / 10**9
        jet_count = int((available[proportions > 0] / proportions[proportions > 0]).min()) + 1
        while (count_by_pool(jet_count).sum(axis=0) > available).any():
            jet_count -= 1
    counts = count_by_pool(jet_count)
    for pool, required, present in zip(job.pools, counts.sum(axis=0), available, strict=True):
        if required > present:
            raise WeakjetsError(
                f"the {job.split} mixtures need {required} jets from {pool.name}, but there are "
                f"only {present}"
            )
    return [
        np.concatenate([p[end - n : end] for p, n, end in zip(pools, row, ends, strict=True)])
        for row, ends in zip(counts, counts.cumsum(axis=0), strict=True)
    ]


def _check_exclusive(job: MixJobConfig, chosen: Array) -> None:
    file_lists = [pool.files for pool in job.pools]
    sources = np.array([file_lists.index(files) for files in file_lists])[chosen["pool"]]
    positions = sources.astype(np.int64) << 40 | chosen["row"]
    # For distinct integers, sorting is 60 times as fast as `np.unique`.
    if repeated_count := np.count_nonzero(np.diff(np.sort(positions)) == 0):
        raise WeakjetsError(
            f"{repeated_count} jets would be in two mixtures; make their cuts exclusive"
        )


def _count_quark_fraction(jets: Array) -> float:
    quark, gluon = (jets["weight"][jets["label"] == label].sum() for label in (QUARK, GLUON))
    return float(quark / (quark + gluon)) if quark + gluon > 0 else np.nan
