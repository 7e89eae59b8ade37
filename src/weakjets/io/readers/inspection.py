"""A description of any input file: its trees and collections, and what would be read from it."""

import textwrap
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.io.readers import discovery
from weakjets.io.readers.chunks import CHUNK_BYTES, ReadRequest
from weakjets.io.readers.files import InputFile, Location, detect_format, find_files
from weakjets.io.readers.formats import FileOpener, get_tree_names, open_table
from weakjets.io.readers.mapped import MAX_MEDIAN_PT
from weakjets.io.readers.root_tables import list_trees, open_root_table
from weakjets.io.readers.samples import JetStream
from weakjets.io.readers.tables import Table
from weakjets.io.trees import open_root, read_optional_header, wrap_read_errors
from weakjets.jets.labels import GLUON, QUARK, UNKNOWN

MAX_LISTED_COLLECTIONS = 12


def describe_sample(location: Location, request: ReadRequest, count_jets: bool) -> Iterator[str]:
    """Yield the lines of a description of the sample's first file.

    Args:
        location: The sample.
        request: The settings to try on it.
        count_jets: Whether to read the whole sample for its cut flow, not only its first chunk.
    """
    files = find_files(location, request.source)
    yield f"File: {files[0]}" + (f" (the first of {len(files)})" if files[1:] else "")
    with wrap_read_errors(files[0].path), ExitStack() as stack:
        yield from _describe_content(files[0], request, stack)
    try:
        yield from _describe_plan(files[0], request)
        yield from _describe_jets(location if count_jets else str(files[0]), request, count_jets)
    except WeakjetsError as error:
        yield f"\nThese settings read no jets: {error}"


def _describe_content(file: InputFile, request: ReadRequest, stack: ExitStack) -> Iterator[str]:
    file_format = request.source.format or detect_format(file.path)
    yield f"Format: {file_format or 'unknown'}"
    if file_format == "root":
        root_file = stack.enter_context(open_root(file.path))
        if (header := read_optional_header(root_file, file.path)) is not None:
            yield f"Written by weakjets: {header['entries']} {header['kind']}, in GeV"
            return
        named_tree, _ = get_tree_names(file, request)
        for tree in [named_tree] if named_tree else list_trees(root_file):
            yield from _describe_table(open_root_table(root_file, file.path, tree, None))
    elif file_format not in ("hepmc", "energyflow"):
        yield from _describe_table(open_table(file.path, file_format, stack))


def _describe_table(table: Table) -> Iterator[str]:
    title = f"Tree {table.tree}" if table.tree else "Table"
    yield f"{title}: {table.row_count} rows, {len(table.names)} columns"
    collections = discovery.find_collections(table)
    jet_like = [collection for collection in collections if collection.is_jet_like]
    listed = (jet_like or collections)[:MAX_LISTED_COLLECTIONS]
    for collection in listed:
        yield f"  {collection.name or '(no prefix)'}: {_describe_collection(table, collection)}"
    if others := [collection.name for collection in collections if collection not in listed]:
        yield _wrap(f"  Other collections: {', '.join(others)}")


def _describe_collection(table: Table, collection: discovery.Collection) -> str:
    names = [
        str(collection.columns[key]) for key in ("pt", "px", "py") if key in collection.columns
    ]
    columns = next(table.iterate_rows(names, CHUNK_BYTES))
    pt = np.sqrt(sum(np.square(column.values, dtype=np.float64) for column in columns.values()))
    pt = pt[pt > 0]
    if not len(pt):
        return "empty in the first rows"
    column, median = columns[names[0]], np.median(pt)
    row_count = len(column.counts[0] if column.depth else column.values)
    description = f"{len(pt) / row_count:.1f} per row, median pT {median:.4g}"
    if collection.is_jet_like:
        description += f" ({'MeV' if median > MAX_MEDIAN_PT else 'GeV'}, by its size)"
    return description


def _describe_plan(file: InputFile, request: ReadRequest) -> Iterator[str]:
    with FileOpener(request).open(file) as opened:
        if opened.plan is None or opened.table is None:
            return
        changes: dict[str, object] = {"tree": opened.table.tree, "optional": ()}
        changes |= {"unit": request.source.unit or opened.plan.column_map.unit or "gev"}
        changes |= {"cms_ids": opened.plan.column_map.cms_ids or None}
        column_map = opened.plan.column_map.model_copy(update=changes)
        yield f"\nLayout: {opened.plan.layout}, read with this column map:\n"
        yield discovery.format_column_map(column_map)


def _describe_jets(location: Location, request: ReadRequest, count_jets: bool) -> Iterator[str]:
    stream = JetStream(location, request)
    jets = next(stream.iterate_selected())
    labels = np.asarray(jets["label"]) if "label" in jets.fields else np.full(len(jets), UNKNOWN)
    quark_count, gluon_count = (int((labels == label).sum()) for label in (QUARK, GLUON))
    yield f"\nFirst chunk: {len(jets)} jets, {quark_count} labelled quark and {gluon_count} gluon"
    if "constituents" in jets.fields:
        yield f"Constituents: {', '.join(jets['constituents'].fields)}"
    else:
        yield _wrap(f"No constituents: {jets.attrs.get('no_constituents', 'the file has none')}")
    yield _wrap(f"Columns: {', '.join(name for name in jets.fields if name != 'constituents')}")
    if not count_jets:
        return
    stream = JetStream(location, replace(request, features=(), constituents=False))
    for _ in stream.iterate_selected():
        pass
    width = max(len(step.name) for step in stream.cut_flow)
    yield f"\n{'Cut flow':<{width + 2}} {'Jets':>12} {'Sum of weights':>15}"
    for step in stream.cut_flow:
        yield f"  {step.name:<{width}} {step.jet_count:>12} {step.weight_sum:>15.6g}"


def _wrap(text: str) -> str:
    return textwrap.fill(
        text, 100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
