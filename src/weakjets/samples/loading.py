"""Samples from what users give: jets in memory, or the location of files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.expressions import find_column_names
from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.files import Location
from weakjets.io.readers.samples import JetStream
from weakjets.jets.constituents import iterate_slices
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.jets.table import apply_cut
from weakjets.samples.building import SampleBuilder, build_sample, flatten_jets_in_memory
from weakjets.samples.sample import Sample

STREAMED_JET_COUNT = 200_000


def is_location(source: Any) -> bool:
    """Return whether `source` names files, and is not jets in memory."""
    entries = source if isinstance(source, list | tuple) else [source]
    return bool(entries) and all(isinstance(entry, str | os.PathLike) for entry in entries)


def name_samples(sources: Any, parameter: str = "samples") -> dict[str, Any]:
    """Return a list of samples, or a dict from name to sample, as a dict with distinct names."""
    if isinstance(sources, Mapping):
        return {str(name): source for name, source in sources.items()}
    if not isinstance(sources, list | tuple):
        raise WeakjetsError(f"{parameter} must be a list with one sample for each mixture")
    names = [_describe_source(source) for source in sources]
    return {
        name if name and names.count(name) == 1 else f"{parameter}[{index}]": source
        for index, (name, source) in enumerate(zip(names, sources, strict=True))
    }


def _describe_source(source: Any) -> str | None:
    if isinstance(source, Sample):
        return source.name
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    files = source.attrs.get("files", []) if isinstance(source, ak.Array) else []
    return Path(files[0]).name if len(files) == 1 else None


def load_samples(sources: Any, request: ReadRequest, parameter: str = "samples") -> list[Sample]:
    """Return a `Sample` for each of `sources`; see `name_samples` and `load_sample`."""
    named = name_samples(sources, parameter)
    return [load_sample(source, name, request) for name, source in named.items()]


def load_sample(source: Any, name: str, request: ReadRequest) -> Sample:
    """Return jets in memory, or those at a location, as a sample with the requested features."""
    if isinstance(source, Sample):
        return source
    if not is_location(source):
        _check_no_reading_settings(request, name)
        return build_sample(source, name, request.features or ())
    stream, builder = JetStream(source, request), SampleBuilder()
    for jets in stream.iterate_selected():
        builder.append(jets)
    return _describe_origin(builder.build(name), stream)


def load_regions(location: Location, cuts: Sequence[str], request: ReadRequest) -> list[Sample]:
    """Return one sample for each of the mutually exclusive `cuts` on the jets at `location`."""
    cut_columns = [name for cut in cuts for name in find_column_names(cut)]
    features = tuple(dict.fromkeys([*(request.features or ()), *cut_columns]))
    stream = JetStream(location, replace(request, features=features))
    builders = [SampleBuilder() for _ in cuts]
    shared_count = 0
    for jets in stream.iterate_selected():
        masks = [apply_cut(jets, cut) for cut in cuts]
        shared_count += int((np.sum(masks, axis=0) > 1).sum())
        for builder, mask in zip(builders, masks, strict=True):
            builder.append(jets[mask])
    if shared_count:
        raise WeakjetsError(
            f"{shared_count} jets would be in two mixtures; make the cuts {list(cuts)} exclusive"
        )
    regions = []
    for builder, cut in zip(builders, cuts, strict=True):
        region = _describe_origin(builder.build(cut), stream)
        step = CutFlowStep.from_weights(cut, region.weights)
        regions.append(replace(region, cut_flow=(*region.cut_flow, step)))
    return regions


def iterate_input_chunks(source: Any, request: ReadRequest) -> Iterator[ak.Array]:
    """Yield the jets in memory or at a location as flat chunks with event identities."""
    if is_location(source):
        yield from JetStream(source, request).iterate_selected()
    else:
        _check_no_reading_settings(request, "a sample")
        jets = flatten_jets_in_memory(source, request.features or ())
        yield from iterate_slices(jets, STREAMED_JET_COUNT)


def _check_no_reading_settings(request: ReadRequest, name: str) -> None:
    if settings := describe_reading(request):
        raise WeakjetsError(
            f"{', '.join(settings)} would apply when files are read, but {name} is in memory; "
            "pass that to read_jets, or give the files' location as the sample"
        )


def _describe_origin(sample: Sample, stream: JetStream) -> Sample:
    return replace(
        sample, cut_flow=stream.cut_flow, files=stream.files, source=stream.resolved_source
    )


def describe_reading(request: ReadRequest) -> dict[str, Any]:
    """Return the source and selection settings that differ from their defaults."""
    configs = (request.source, request.selection)
    return {
        key: value
        for config in configs
        for key, value in config.model_dump(mode="json", exclude_defaults=True).items()
    }
