"""Mixtures as lists of rows in jets files, and the jets that they point to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import awkward as ak
import numpy as np

from weakjets.config.base import SPLITS, Split, to_canonical_json
from weakjets.config.jobs import IndexListConfig, MixJobConfig, PoolConfig, get_features_path
from weakjets.config.training import OBSERVABLES, ObservableConfig
from weakjets.errors import WeakjetsError
from weakjets.evaluation.columns import CONTEXT_COLUMNS
from weakjets.io.atomic import write_atomically
from weakjets.io.readers.chunks import Chunk, ReadRequest
from weakjets.io.readers.samples import JetStream
from weakjets.io.trees import read_header, read_tree, wrap_read_errors
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.jets.kinematics import Array
from weakjets.jets.table import CACHED
from weakjets.mixtures.labels import CLASS_LABELS
from weakjets.mixtures.mixture_set import MixtureSet
from weakjets.mixtures.splitting import MixtureSplits, name_split_step
from weakjets.samples.building import SampleBuilder
from weakjets.samples.sample import Sample


@dataclass(frozen=True)
class IndexList:
    """The jets of a set of mixtures.

    Attributes:
        job: The settings that the list was made with.
        pool_indices: For each jet, its pool in `job`.
        rows: Its row in that pool's files, end to end.
        mixture_indices: Its mixture.
        fractions: The quark fraction of each mixture, counted from labels; NaN without labels.
    """

    job: MixJobConfig
    pool_indices: Array
    rows: Array
    mixture_indices: Array
    fractions: Array

    def save(self, path: Path) -> None:
        """Write the list as plain arrays."""
        with write_atomically(path) as draft, draft.open("wb") as handle:
            arrays: dict[str, Any] = vars(self) | {"job": to_canonical_json(self.job)}
            np.savez_compressed(handle, **arrays)

    @classmethod
    def load(cls, path: str) -> Self:
        """Return the list that `save` wrote to `path`."""
        with wrap_read_errors(path), np.load(path) as arrays:
            job = MixJobConfig.model_validate_json(str(arrays["job"]))
            return cls(job, **{name: arrays[name] for name in arrays if name != "job"})


def iterate_pool(pool: PoolConfig, request: ReadRequest) -> Iterator[tuple[int, Chunk]]:
    """Yield the jets of the pool's files as flat chunks, each with the row of its first jet."""
    start = 0
    try:
        for chunk in JetStream(pool.files, request).iterate_chunks():
            yield start, chunk
            start += chunk.jet_count
    except WeakjetsError as error:
        raise WeakjetsError(f"sample {pool.sample}: {error}") from None


def load_splits(splits: Mapping[Split, IndexListConfig], columns: Sequence[str]) -> MixtureSplits:
    """Return the mixtures of each of `splits`, training first; see `load_mixture_set`."""
    names = [name for name in SPLITS if name in splits]
    mixture_sets = _load_mixture_sets([splits[name] for name in names], columns)
    return dict(zip(names, mixture_sets, strict=True))


def load_mixture_set(config: IndexListConfig, columns: Sequence[str] = ()) -> MixtureSet:
    """Return the mixtures of an index list, with any precomputed observables.

    Args:
        config: The list, and the fractions to take it by.
        columns: The columns and expressions that a tagger needs, beside the usual ones.
    """
    return _load_mixture_sets([config], columns)[0]


def _load_mixture_sets(
    configs: Sequence[IndexListConfig], columns: Sequence[str]
) -> list[MixtureSet]:
    """Read each list of files once, however many splits and mixtures draw from it."""
    request = ReadRequest(features=tuple(columns), optional_columns=CONTEXT_COLUMNS)
    builders = [_MixtureSetBuilder(config) for config in configs]
    sources: dict[tuple[tuple[str, ...], ObservableConfig | None], PoolConfig] = {}
    for builder in builders:
        for pool in builder.index.job.pools:
            sources.setdefault((pool.files, builder.config.observables), pool)
    for (files, observables), pool in sources.items():
        selections = [
            selection
            for builder in builders
            if builder.config.observables == observables
            for selection in builder.list_selections(files)
        ]
        cached = _read_observables(files, observables) if observables else {}
        _append_selections(pool, request, cached, selections)
    return [builder.build() for builder in builders]


class _MixtureSetBuilder:
    """Collects the jets of one index list."""

    def __init__(self, config: IndexListConfig) -> None:
        self.config, self.index = config, IndexList.load(config.index)
        self._builders = [SampleBuilder() for _ in self.index.fractions]

    def list_selections(self, files: Sequence[str]) -> list[tuple[SampleBuilder, Array]]:
        """Return each mixture's builder, with its sorted rows in `files`."""
        index = self.index
        is_in_files = np.array([pool.files == files for pool in index.job.pools])[
            index.pool_indices
        ]
        return [
            (builder, np.sort(index.rows[is_in_files & (index.mixture_indices == mixture)]))
            for mixture, builder in enumerate(self._builders)
        ]

    def build(self) -> MixtureSet:
        """Return the mixtures, once all their jets have been appended."""
        index, stated = self.index, self.config.stated
        if self.config.uses_counted_fractions:
            if np.isnan(index.fractions).any():
                raise WeakjetsError("`fractions: truth` needs labels, and these mixtures have none")
            stated = stated.copy_with_overrides(fractions=index.fractions)
        pairs = zip(self._builders, _name_mixtures(index.job), strict=True)
        samples = [builder.build(name) for builder, name in pairs]
        return MixtureSet.from_config(_describe_origins(samples, index.job), stated)


def _append_selections(
    pool: PoolConfig,
    request: ReadRequest,
    observables: Mapping[str, Array],
    selections: Sequence[tuple[SampleBuilder, Array]],
) -> None:
    for start, chunk in iterate_pool(pool, request):
        jets = chunk.jets
        for builder, rows in selections:
            selected = rows[slice(*np.searchsorted(rows, [start, start + len(jets)]))]
            if len(selected):
                fields = {name: jets[name][selected - start] for name in jets.fields}
                fields |= {name: values[selected] for name, values in observables.items()}
                builder.append(ak.Array(fields, attrs=jets.attrs))


def _read_observables(files: Sequence[str], observables: ObservableConfig) -> dict[str, Array]:
    names = [CACHED + name for name in OBSERVABLES]
    tables = [read_tree(get_features_path(f, observables), "features", names) for f in files]
    return {n: np.concatenate([np.asarray(t[n]) for t in tables]) for n in tables[0].fields}


def _name_mixtures(job: MixJobConfig) -> list[str]:
    if job.regroup_by_label:
        return list(CLASS_LABELS)
    if job.fractions is None:
        return [pool.name for pool in job.pools]
    return [f"mixture {n + 1} ({100 * f:.3g}% quarks)" for n, f in enumerate(job.fractions)]


def _describe_origins(samples: Sequence[Sample], job: MixJobConfig) -> list[Sample]:
    """Return `samples` with their files, source settings and cut flows."""
    is_natural = job.fractions is None and not job.regroup_by_label
    origins = {pool.files: _read_origin(pool) for pool in job.pools}
    described = []
    for index, sample in enumerate(samples):
        pools = job.pools[index : index + 1] if is_natural else job.pools
        files = dict.fromkeys(file for pool in pools for file in origins[pool.files][0])
        reading_steps = origins[pools[0].files][1] if is_natural else []
        split_step = CutFlowStep.from_weights(name_split_step(job.split), sample.weights)
        cut_flow = (*reading_steps, split_step)
        described.append(
            replace(sample, files=tuple(files), source=pools[0].source, cut_flow=cut_flow)
        )
    return described


def _read_origin(pool: PoolConfig) -> tuple[Sequence[str], list[CutFlowStep]]:
    """Return the user's files behind `pool` and their summed cut flow, or its own files."""
    if pool.splitter is None:
        return pool.files, []
    headers = [read_header(path) for path in pool.files]
    totals: dict[str, CutFlowStep] = {}
    for step in (CutFlowStep(**step) for header in headers for step in header["cut_flow"]):
        totals[step.name] = totals[step.name].add(step) if step.name in totals else step
    return [file for header in headers for file in header["inputs"]], list(totals.values())
