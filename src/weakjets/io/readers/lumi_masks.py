"""The luminosity blocks that are good for analysis: CMS's golden JSON, ATLAS's good runs list."""

import json
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

import numpy as np

from weakjets.errors import WeakjetsError
from weakjets.io.locations import open_binary
from weakjets.jets.kinematics import Array

MAX_MASK_BYTES = 50_000_000
_LUMI_BITS = 32


class LumiMask:
    """Inclusive ranges of luminosity blocks, per run."""

    def __init__(self, path: str) -> None:
        try:
            with open_binary(path) as stream:
                content = stream.read(MAX_MASK_BYTES + 1)
            if len(content) > MAX_MASK_BYTES:
                raise ValueError(f"it has over {MAX_MASK_BYTES} bytes")
            parse = _parse_good_runs_list if b"<" in content[:10] else _parse_golden_json
            ranges = np.array(sorted(parse(content)), np.int64).reshape(-1, 3)
            runs, first, last = ranges.T
            if not len(ranges) or (ranges < 0).any() or (last < first).any():
                raise ValueError("it has no ranges, or a range that is negative or reversed")
        except (
            OSError,
            ValueError,
            TypeError,
            KeyError,
            OverflowError,
            RecursionError,
            SyntaxError,
        ) as error:
            raise WeakjetsError(
                f"cannot read lumi_mask = {path!r} ({error}); expected JSON such as "
                '{"273158": [[1, 1279]]}, or a good runs list in XML'
            ) from error
        self._runs = np.unique(runs)
        self._starts = (runs << _LUMI_BITS) + first
        self._stops = np.maximum.accumulate((runs << _LUMI_BITS) + last)

    def compute_mask(self, columns: Mapping[str, Array]) -> Array:
        """Return which jets are in a good block. Simulated jets of unlisted runs all pass."""
        if missing := [name for name in ("run", "lumi") if name not in columns]:
            raise WeakjetsError(
                f"lumi_mask needs the jets' {' and '.join(missing)}, which they lack"
            )
        keys = (columns["run"] << _LUMI_BITS) + columns["lumi"]
        indices = np.searchsorted(self._starts, keys, side="right") - 1
        is_good = (indices >= 0) & (keys <= self._stops[indices])
        return is_good | (is_simulated(columns) & ~np.isin(columns["run"], self._runs))


def is_simulated(columns: Mapping[str, Array]) -> Array:
    """Return which jets have a simulation's numbers: CMS's run 1, or an ATLAS channel number."""
    is_first_run = columns["run"] <= 1
    return is_first_run | (columns["mc_channel"] != 0) if "mc_channel" in columns else is_first_run


def _parse_golden_json(content: bytes) -> Iterator[tuple[int, int, int]]:
    runs = json.loads(content)
    if not isinstance(runs, dict):
        raise ValueError("it is not a mapping of runs")
    for run, ranges in runs.items():
        for first, last in ranges:
            yield int(run), int(first), int(last)


def _parse_good_runs_list(content: bytes) -> Iterator[tuple[int, int, int]]:
    for collection in ElementTree.fromstring(content).iter("LumiBlockCollection"):
        for block_range in collection.iter("LBRange"):
            last = block_range.get("End", 2**_LUMI_BITS - 1)
            yield int(collection.findtext("Run", "")), int(block_range.attrib["Start"]), int(last)
