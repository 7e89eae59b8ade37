"""The weight of each set of simulated files: its cross section over its sum of weights."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weakjets.config.selection import SelectionConfig
from weakjets.config.sources import SourceConfig
from weakjets.errors import WeakjetsError, WeakjetsWarning
from weakjets.io.readers.chunks import Chunk, ReadRequest
from weakjets.io.readers.files import InputFile, find_file_set
from weakjets.io.readers.formats import FileOpener, OpenFile
from weakjets.io.readers.lumi_masks import is_simulated

# NanoAOD keeps the sum over all generated events in these branches of `Runs`, through any skim.
_SUM_BRANCHES = ("genEventSumw", "genEventSumw_")


def compute_file_scales(files: Sequence[InputFile], request: ReadRequest) -> dict[InputFile, float]:
    """Return the factor on the weights of each file that `cross_sections` covers."""
    source = request.source
    file_sets: dict[str, list[InputFile]] = {}
    for file in files if source.cross_sections else ():
        if (key := find_file_set(file.path, source)) is not None:
            file_sets.setdefault(key, []).append(file)
    opener = FileOpener(replace(request, selection=SelectionConfig(), constituents=False))
    scales: dict[InputFile, float] = {}
    for key, members in file_sets.items():
        settings = source.cross_sections[key]
        total = settings.sum_of_weights or sum(
            _sum_file_weights(opener, file, source) for file in members
        )
        if not 0 < total < np.inf:
            raise WeakjetsError(f"the weights of the file set {key!r} sum to {total:g}")
        scales |= dict.fromkeys(members, settings.cross_section / total)
    return scales


def check_needs_no_scale(chunk: Chunk, request: ReadRequest) -> None:
    """Raise if a file that `cross_sections` does not cover is anything but collision data."""
    columns = chunk.columns
    if not request.source.cross_sections or not chunk.jet_count:
        return
    if not {"run", "lumi"} <= columns.keys() or is_simulated(columns).any():
        keys = ", ".join(request.source.cross_sections)
        raise WeakjetsError(
            f"its path matches no key of cross_sections ({keys}); a key must match a whole file "
            "or directory name, and may contain *"
        )


def _sum_file_weights(opener: FileOpener, file: InputFile, source: SourceConfig) -> float:
    with opener.open(file) as opened:
        if (total := _read_stored_sum(opened)) is not None:
            return total
        if source.weight and opened.plan and "weight" not in opened.plan.column_map.jets:
            raise WeakjetsError(
                f"it is unknown which part of weight = {source.weight!r} is the generator's; name "
                "that as `weight` in the column map, or give `sum_of_weights`"
            )
        total = 0.0
        for rows in opened.iterate_rows():
            if rows.event_weights is None:
                raise WeakjetsError(
                    "its rows are not whole events, so it does not tell the sum of weights; "
                    "give `sum_of_weights` beside `cross_section`"
                )
            total += float(rows.event_weights.sum(dtype=np.float64))
        return total


def _read_stored_sum(opened: OpenFile) -> float | None:
    if opened.plan is None or opened.plan.column_map.jets.get("weight") != "genWeight":
        return None
    has_runs = opened.root_file is not None and "Runs" in opened.root_file
    for name in _SUM_BRANCHES if has_runs else ():
        if name in opened.root_file["Runs"]:
            return float(opened.root_file["Runs"][name].array(library="np").sum())
    warnings.warn(
        "a NanoAOD file has no Runs.genEventSumw, so the weights of its events are summed; if it "
        "is a skim, give `sum_of_weights`",
        WeakjetsWarning,
        stacklevel=2,
    )
    return None
