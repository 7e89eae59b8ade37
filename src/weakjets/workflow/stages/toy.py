"""The toy stage: jets that are only a few Gaussian features."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.base import compute_digest
from weakjets.config.jobs import ToyJobConfig
from weakjets.io.trees import write_tree
from weakjets.jets.labels import GLUON, QUARK


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Write one shard of toy jets. Quarks and gluons alternate, so each class has exactly half."""
    job = ToyJobConfig.parse(settings)
    rng = np.random.default_rng(int(compute_digest(job), 16))
    is_gluon = np.arange(job.jets) % 2
    columns = {
        "event": rng.integers(2**63, size=job.jets),
        "label": np.array([QUARK, GLUON], np.int8)[is_gluon],
    }
    for name, feature in sorted(job.toy.items()):
        mean, width = np.array([feature.quark, feature.gluon])[is_gluon].T
        columns[name] = rng.normal(mean, width, job.jets).astype(np.float32)
    with write_tree(output, "jets") as tree:
        tree.extend(ak.Array(columns))
        tree.header = {"toy": job.to_dict(), "generated": []}
