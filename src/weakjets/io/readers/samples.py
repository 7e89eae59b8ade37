"""Reading a sample: files of any supported format, as one stream of jets."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.expressions import split_conjunction
from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.errors import WeakjetsError, WeakjetsWarning, format_nearest_names
from weakjets.io.readers.chunks import Chunk, ReadRequest, concatenate_chunks
from weakjets.io.readers.derived import JetNamespace, compute_requested_columns
from weakjets.io.readers.duplicates import DuplicateFilter
from weakjets.io.readers.event_ids import EventIdentifier
from weakjets.io.readers.files import InputFile, Location, find_files
from weakjets.io.readers.formats import FileOpener, OpenFile
from weakjets.io.readers.label_columns import LabelConverter
from weakjets.io.readers.lumi_masks import LumiMask
from weakjets.io.readers.normalization import check_needs_no_scale, compute_file_scales
from weakjets.io.readers.rows import Rows
from weakjets.jets import kinematics as kin
from weakjets.jets import species
from weakjets.jets.cut_flow import CutFlowStep
from weakjets.jets.expressions import convert_to_mask
from weakjets.jets.kinematics import Array
from weakjets.jets.selection import iterate_limit_masks

# Chunks are merged up to this size, so that the per-chunk costs do not depend on the file size.
MIN_CHUNK_JETS = 10_000


class JetStream:
    """The jets of one sample, read chunk by chunk. It can be iterated more than once.

    Args:
        location: A file, directory, pattern, URL, `file.root:tree` or text file that lists such
            entries; or a sequence of these.
        request: What to read.

    Attributes:
        files: The sample's paths and URLs, in reading order.
        resolved_source: The source settings, with the tree that the location names, if any.
        cut_flow: The jets that remained after each cut, once `iterate_selected` has finished.
    """

    def __init__(self, location: Location, request: ReadRequest) -> None:
        self._files = find_files(location, request.source)
        self._request = request
        self.files = tuple(file.path for file in self._files)
        tree = self._files[0].tree or request.source.tree
        self.resolved_source = request.source.model_copy(update={"tree": tree})
        self.cut_flow: tuple[CutFlowStep, ...] = ()

    def iterate_chunks(self) -> Iterator[Chunk]:
        """Yield all jets, unselected and row for row; at least one chunk."""
        reader = _SampleReader(self._files, replace(self._request, selection=SelectionConfig()))
        return _merge_chunks(reader.iterate_chunks(None), MIN_CHUNK_JETS)

    def iterate_selected(self) -> Iterator[ak.Array]:
        """Yield the selected jets as flat arrays with the same fields; at least one."""
        return (chunk.jets for chunk in self._iterate_selected_chunks(MIN_CHUNK_JETS))

    def read_selected(self) -> ak.Array:
        """Return all selected jets as one flat array."""
        [chunk] = self._iterate_selected_chunks(np.inf)
        return chunk.jets

    def _iterate_selected_chunks(self, min_jet_count: float) -> Iterator[Chunk]:
        selector = _Selector(self._request.selection)
        chunks = _SampleReader(self._files, self._request).iterate_chunks(selector)
        yield from _merge_chunks(chunks, min_jet_count)
        self.cut_flow = selector.get_cut_flow()


class _Selector:
    """Applies a selection to each chunk of a sample, and counts the jets after each step."""

    def __init__(self, selection: SelectionConfig) -> None:
        self._selection = selection
        self._lumi_mask = LumiMask(selection.lumi_mask) if selection.lumi_mask else None
        self._duplicates = DuplicateFilter()
        self._totals: dict[str, tuple[int, float]] = {}

    def select(self, chunk: Chunk, namespace: JetNamespace) -> Chunk:
        is_selected = np.ones(chunk.jet_count, bool)
        self._record_step("input", chunk, is_selected)
        for name, mask in self._iterate_masks(chunk, namespace):
            is_selected &= mask
            self._record_step(name, chunk, is_selected)
        if not self._selection.keep_duplicates and self._duplicates.applies_to(chunk):
            is_selected = self._duplicates.find_first_copies(chunk, is_selected)
            self._record_step("no duplicate event", chunk, is_selected)
        return chunk.select_jets(is_selected)

    def get_cut_flow(self) -> tuple[CutFlowStep, ...]:
        return tuple(CutFlowStep(name, *totals) for name, totals in self._totals.items())

    def _iterate_masks(self, chunk: Chunk, namespace: JetNamespace) -> Iterable[tuple[str, Array]]:
        masks = {}
        if self._lumi_mask is not None:
            masks["lumi_mask"] = self._lumi_mask.compute_mask(chunk.columns)
        for condition in split_conjunction(self._selection.cut) if self._selection.cut else ():
            masks[condition] = convert_to_mask(namespace.evaluate(condition))
        return (masks | dict(iterate_limit_masks(chunk.columns, self._selection))).items()

    def _record_step(self, name: str, chunk: Chunk, is_selected: Array) -> None:
        jet_count = int(np.count_nonzero(is_selected))
        weight_sum = float(jet_count)
        if (weights := chunk.columns.get("weight")) is not None:
            selected_weights = weights if jet_count == len(weights) else weights[is_selected]
            weight_sum = float(selected_weights.sum())
            if not np.isfinite(weight_sum):
                weight_sum = CutFlowStep.from_weights(name, selected_weights).weight_sum
        earlier_count, earlier_sum = self._totals.get(name, (0, 0.0))
        self._totals[name] = (earlier_count + jet_count, earlier_sum + weight_sum)


class _SampleReader:
    """One pass over a sample's files, which must all give jets with the same fields."""

    def __init__(self, files: Sequence[InputFile], request: ReadRequest) -> None:
        self._files, self._request = files, request
        self._scales = compute_file_scales(files, request)
        self._labels = LabelConverter(files, request)
        self._reference: tuple[str, set[str]] | None = None
        self._event_count = self._unknown_id_count = 0

    def iterate_chunks(self, selector: _Selector | None) -> Iterator[Chunk]:
        opener = FileOpener(self._request)
        for file in self._files:
            with opener.open(file) as opened:
                identifier = EventIdentifier(opened)
                for rows in opened.iterate_rows():
                    columns = rows.chunk.columns
                    columns |= identifier.identify(rows.chunk)
                    namespace = self._complete_rows(rows, file, opened, selector is not None)
                    self._check_fields(
                        rows.chunk, opened.origin or str(file), is_merged_by_row=selector is None
                    )
                    yield rows.chunk if selector is None else selector.select(rows.chunk, namespace)
        if self._unknown_id_count:
            warnings.warn(
                f"{self._unknown_id_count} particles in {self._files[0]} have an unknown PDG id; "
                "they count as hadrons, neutral unless the file gives a charge",
                WeakjetsWarning,
                stacklevel=2,
            )

    def _complete_rows(
        self, rows: Rows, file: InputFile, opened: OpenFile, needs_labels: bool
    ) -> JetNamespace:
        """Add the entry, label, weight and requested columns to the jets of `rows`."""
        chunk, request = rows.chunk, self._request
        columns, namespace = chunk.columns, JetNamespace(rows)
        if chunk.counts is not None:
            columns["entry"] = self._event_count + kin.compute_parent_indices(chunk.counts)
            self._event_count += len(chunk.counts)
        if "label" in columns:
            columns["label"] = self._labels.convert(columns["label"], file, opened, needs_labels)
        if request.source.weight is not None:
            columns["weight"] = namespace.evaluate(request.source.weight)
        if "weight" in columns:
            columns["weight"] = columns["weight"].astype(np.float64, copy=False)
        if file in self._scales:
            columns["weight"] = self._scales[file] * columns.get("weight", np.ones(chunk.jet_count))
        else:
            check_needs_no_scale(chunk, request)
        columns |= compute_requested_columns(namespace, request)
        if request.constituents is False:
            chunk.lists.pop("constituents", None)
        if "constituents" in chunk.lists and "pdg_id" in chunk.lists["constituents"].fields:
            pdg_ids = chunk.lists["constituents"].layout.content.content("pdg_id")
            self._unknown_id_count += species.count_unknown(np.asarray(pdg_ids.data))
        return namespace

    def _check_fields(self, chunk: Chunk, file: str, is_merged_by_row: bool) -> None:
        if not chunk.jet_count:
            return
        names = chunk.field_names
        if is_merged_by_row and chunk.counts is not None:
            names.add("an event per row")
        self._reference = self._reference or (file, names)
        first_file, expected_names = self._reference
        if differing := sorted(names ^ expected_names):
            advice = "" if self._request.features is not None else "; name the `features` to read"
            raise WeakjetsError(
                f"{file} and {first_file} are one sample, but only one has "
                f"{', '.join(differing[:20])}{'' if 'weight' in differing else advice}"
            )


def _merge_chunks(chunks: Iterable[Chunk], min_jet_count: float) -> Iterator[Chunk]:
    """Yield `chunks` merged until each has `min_jet_count` jets or rows; at least one."""
    pending: list[Chunk] = []
    template: Chunk | None = None
    size = 0
    for chunk in chunks:
        if template is None or (chunk.jet_count and not template.jet_count):
            template = chunk
        pending.append(chunk)
        size += max(chunk.jet_count, chunk.row_count)
        if size >= min_jet_count and template.jet_count:
            yield concatenate_chunks(pending, template)
            pending, size = [], 0
    if pending and template is not None:
        yield concatenate_chunks(pending, template)


def read_jets(
    path: Location,
    *,
    constituents: bool | None = None,
    features: Sequence[str] | str | None = None,
    **settings: Any,
) -> ak.Array:
    """Return one record per jet. No kinematic cut is applied unasked.

    Args:
        path: A file, directory, pattern, URL, `file.root:tree` or text file that lists such
            entries; or a sequence of these.
        constituents: True requires them, False skips them, and None reads them if present.
        features: The further columns to read, as names or expressions. Default: all per-jet ones.
        **settings: The fields of `SourceConfig`, such as `columns` and `weight`, and of
            `SelectionConfig`, such as `pt_min`, `cut` and `lumi_mask`.

    Returns:
        The jets. Their `attrs` hold the `files`, the `cut_flow` and the `source` settings.
    """
    known_keys = [*SourceConfig.model_fields, *SelectionConfig.model_fields]
    if unknown := [key for key in settings if key not in known_keys]:
        nearest = format_nearest_names(unknown[0], known_keys)
        raise WeakjetsError(f"read_jets has no setting {unknown[0]!r}; nearest: {nearest}")
    cuts = {key: settings.pop(key) for key in SelectionConfig.model_fields if key in settings}
    source = SourceConfig.parse(settings)
    names = (features,) if isinstance(features, str) else features
    request = ReadRequest(
        source, SelectionConfig.parse(cuts), constituents, None if names is None else tuple(names)
    )
    if not cuts:
        # All jets are kept anyway, and a file that is one chunk needs no concatenation.
        request = replace(request, chunk_bytes=10 * request.chunk_bytes)
    stream = JetStream(path, request)
    jets = stream.read_selected()
    # Only JSON data, as `ak.to_parquet` stores the attributes.
    jets.attrs["files"] = list(stream.files)
    jets.attrs["cut_flow"] = [asdict(step) for step in stream.cut_flow]
    jets.attrs["source"] = stream.resolved_source.to_dict()
    return jets
