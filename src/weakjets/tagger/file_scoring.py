"""Scores for files of jets, row for row, so that they can serve as a friend tree."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.scoring import ScoringConfig
from weakjets.config.sources import SourceConfig
from weakjets.io.provenance import Provenance
from weakjets.io.readers.files import Location
from weakjets.io.readers.samples import JetStream
from weakjets.io.trees import write_tree
from weakjets.jets.kinematics import Array
from weakjets.jets.table import get_column
from weakjets.progress import log, track_progress
from weakjets.tagger.diagnostics import ScoringDiagnostics
from weakjets.tagger.tagger import Tagger


def write_scores(
    tagger: Tagger,
    location: Location,
    source: SourceConfig,
    config: ScoringConfig,
    output: Path,
    overwrite: bool,
) -> None:
    """Score the jets at `location` into the tree `scores` of `output`."""
    request = replace(
        tagger.build_read_request(source),
        constituents=tagger.inputs.reads_constituents,
        optional_columns=(),
    )
    stream = JetStream(location, request)
    diagnostics = ScoringDiagnostics(tagger.info.training_range)
    with write_tree(output, "scores", overwrite) as tree, track_progress("jets", None) as report:
        for chunk in stream.iterate_chunks():
            scores = tagger.score_chunk(chunk.jets, diagnostics)
            branches = {"score": scores} | _apply_working_points(tagger, config, chunk.jets, scores)
            if chunk.clustered:
                # These jets are in no input branch, so a score alone would not identify its jet.
                branches |= {name: chunk.jets[name] for name in ("pt", "rapidity", "phi")}
            if chunk.counts is not None:
                branches = {n: ak.unflatten(values, chunk.counts) for n, values in branches.items()}
            tree.extend(ak.Array(chunk.ids | branches))
            report(diagnostics.jet_count)
        settings = source.to_dict() | config.to_dict()
        tree.header = {
            "inputs": list(stream.files),
            "warnings": diagnostics.list_messages(),
            "provenance": Provenance.record(settings, [stream.files], tagger.hash).to_dict(),
        }
    for message in diagnostics.list_messages():
        log.warning("%s", message)
    log.info("%d jets scored into %s", diagnostics.jet_count, output)


def _apply_working_points(
    tagger: Tagger, config: ScoringConfig, jets: ak.Array, scores: Array
) -> dict[str, Array]:
    """Return a pass/fail branch for each efficiency in `config`. An unscored jet fails."""
    branches = {}
    pt = get_column(jets, "pt") if config.by_pt else None
    for flavour, efficiencies in (
        ("quark", config.quark_efficiencies),
        ("gluon", config.gluon_efficiencies),
    ):
        for efficiency in efficiencies:
            name = f"pass_{flavour}_{100 * efficiency:g}".replace(".", "p")
            request: dict[str, Any] = {f"{flavour}_efficiency": efficiency, "pt": pt}
            branches[name] = np.asarray(tagger.get_performance().select_jets(scores, **request))
    return branches
