"""The features stage: images and observables, computed once for all trainings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.jobs import FeaturesJobConfig
from weakjets.io.trees import iterate_tree, write_tree
from weakjets.jets.constituent_checks import find_valid_jets
from weakjets.jets.constituents import Constituents
from weakjets.jets.identity import hash_columns, hash_to_unit_interval
from weakjets.jets.images import compute_sparse_images
from weakjets.jets.kinematics import Array
from weakjets.jets.labels import GLUON
from weakjets.jets.substructure import observables
from weakjets.jets.table import CACHED

CHUNK_JET_COUNT = 20_000
VALIDITY_BRANCH = "sound"


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write the features of one jets file, row for row."""
    job = FeaturesJobConfig.parse(settings)
    with write_tree(output, "features") as tree:
        tree.header = {"observables": job.observables.to_dict(), "distort": job.distort}
        for jets in iterate_tree(job.path, "jets", CHUNK_JET_COUNT):
            tree.extend(_compute_features(jets, job))


def _compute_features(jets: ak.Array, job: FeaturesJobConfig) -> ak.Array:
    if "constituents" not in jets.fields:
        return ak.Array({VALIDITY_BRANCH: np.zeros(len(jets), bool)})
    is_valid = find_valid_jets(Constituents(jets))
    if not is_valid.all():
        # Rows stay aligned with the jets; an invalid jet is emptied, and marked.
        is_kept = ak.broadcast_arrays(is_valid, jets["constituents", "pt"])[0]
        jets = ak.with_field(jets, jets["constituents"][is_kept], "constituents")
    values = observables(jets, job.observables.min_pt, hadrons_only=job.observables.hadrons_only)
    values |= {name: _distort(values[name], factor, jets) for name, factor in job.distort.items()}
    columns = {VALIDITY_BRANCH: is_valid, CACHED + "image": compute_sparse_images(jets)}
    return ak.Array(columns | {CACHED + n: v.astype(np.float32) for n, v in values.items()})


def _distort(values: Array, factor: float, jets: ak.Array) -> Array:
    """Return pseudo-data: the values of gluon jets are multiplied by `factor`."""
    scaled = values * factor
    if np.issubdtype(values.dtype, np.integer):
        # A count that is not an integer, or is always rounded one way, would reveal the label.
        event_ids = hash_columns([np.asarray(jets["event"])])
        scaled = np.floor(scaled + hash_to_unit_interval(event_ids, 0))
    return np.where(np.asarray(jets["label"]) == GLUON, scaled, values)
