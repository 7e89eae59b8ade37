"""Stage 2: selected jets with their constituents, from events or from a user's jets."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import awkward as ak

from weakjets.config.sources import ClusterJobConfig
from weakjets.errors import WeakjetsError
from weakjets.io.readers.chunks import ReadRequest
from weakjets.io.readers.files import detect_format
from weakjets.io.readers.samples import JetStream
from weakjets.io.trees import open_root, read_optional_header, write_tree
from weakjets.progress import log


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Run one job of the cluster stage."""
    write_jets(ClusterJobConfig.parse(settings), output)


def write_jets(job: ClusterJobConfig, output: Path, overwrite: bool = True) -> None:
    """Write the selected jets of `job.files`, with their cut flow and settings, to `output`."""
    request = ReadRequest(job.source, job.selection, optional_columns=job.columns)
    stream = JetStream(job.files, request)
    with write_tree(output, "jets", overwrite) as tree:
        for jets in stream.iterate_selected():
            tree.extend(_apply_cone_labels(jets) if job.label == "cone" else jets)
        tree.header = {
            "inputs": list(stream.files),
            "label": job.label,
            "source": stream.resolved_source.to_dict(),
            "selection": job.selection.to_dict(),
            "cut_flow": [asdict(step) for step in stream.cut_flow],
            # So that the report needs no events, which users may delete to save space.
            "generated": [header for path in stream.files if (header := _read_events_header(path))],
        }
    log.info("%d jets written to %s", tree.entries, output)


def _apply_cone_labels(jets: ak.Array) -> ak.Array:
    if "cone_label" not in jets.fields:
        raise WeakjetsError("label = 'cone' needs events with partons, such as HepMC files")
    return ak.with_field(jets, jets["cone_label"], "label")


def _read_events_header(path: str) -> dict[str, Any] | None:
    if detect_format(path) != "root":
        return None
    with open_root(path) as file:
        header = read_optional_header(file, path)
    return header if header and header["kind"] == "events" else None
