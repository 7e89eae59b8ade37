"""The event generator that runs Herwig."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from weakjets.config.base import SPLITS
from weakjets.config.simulation import HERWIG_PDF_SET, QUARKS, GenerateJobConfig
from weakjets.jets.labels import HARD_OUTGOING
from weakjets.simulation.generator import EventBatch, EventGenerator
from weakjets.simulation.herwig.records import iterate_records, parse_cross_section, parse_events
from weakjets.simulation.herwig.settings import (
    RUN_NAME,
    build_environment,
    build_herwig_settings,
    get_herwig_version,
    write_run_file,
)
from weakjets.simulation.programs import HERWIG, RunningProgram, start_program
from weakjets.simulation.seeds import compute_entropy

SEED_COUNT = 900_000_000  # of Herwig's random number generator


def compute_herwig_seed(physics_key: str, job: GenerateJobConfig) -> int:
    """Return a seed that no other shard of the sample has; hashed seeds could collide."""
    shard_index = len(SPLITS) * job.shard + SPLITS.index(job.split)
    return 1 + (compute_entropy(physics_key, job.seed) + shard_index) % SEED_COUNT


class HerwigGenerator(EventGenerator):
    """Events from a Herwig subprocess, which runs within the context of `start`."""

    _program: RunningProgram
    _records: Iterator[bytes]

    def __init__(self, job: GenerateJobConfig) -> None:
        super().__init__(job)
        self._settings = build_herwig_settings(job.process, job.simulation)
        self._version = get_herwig_version()
        self._seed = compute_herwig_seed(self.physics_key, job)
        self._total_cross_section = self._total_weight = 0.0

    @contextmanager
    def start(self) -> Iterator[None]:
        """Run Herwig until the context ends."""
        read_descriptor, write_descriptor = os.pipe()
        with (
            open(read_descriptor, "rb") as reader,
            open(write_descriptor, "wb") as writer,
            tempfile.TemporaryDirectory(prefix="weakjets-herwig-") as directory,
        ):
            write_run_file(Path(directory), self._settings, f"/dev/fd/{write_descriptor}")
            with start_program(
                HERWIG,
                ["run", f"{RUN_NAME}.run", "--quiet", f"--seed={self._seed}"],
                cwd=directory,
                env=build_environment(Path(directory)),
                pass_fds=[write_descriptor],
            ) as self._program:
                # Herwig now holds the only write end, so its exit ends the stream.
                writer.close()
                self._records = iterate_records(reader)
                yield

    def generate_batch(self, event_count: int) -> EventBatch:
        """Read `event_count` events, and drop those with an excluded quark flavour."""
        records = list(itertools.islice(self._records, event_count))
        if len(records) < event_count:
            raise self._program.build_error()
        hard_parton_count = 2 if self.job.process == "dijet" else 1
        pthat_min, _ = self.simulation.get_pthat_range(self.job.process)
        events = parse_events(records, hard_parton_count, pthat_min, self._parton_pt_min)
        self._total_cross_section = parse_cross_section(records[-1])
        self._total_weight += float(ak.sum(events["weight"]))
        events = events[self._has_allowed_flavours(events["partons"])]
        self.counts.trials += len(events)
        return self._select_events(events, np.zeros(len(events), bool))

    def _has_allowed_flavours(self, partons: ak.Array) -> ak.Array:
        hard_ids = abs(partons["pdg_id"][partons["status"] == HARD_OUTGOING])
        is_allowed = hard_ids == 21
        for quark in self.simulation.flavours:
            is_allowed = is_allowed | (hard_ids == QUARKS.index(quark) + 1)
        return ak.all(is_allowed, axis=1)

    def get_cross_section_per_weight(self) -> float:
        """Return the cross section in pb that one unit of event weight stands for."""
        return self._total_cross_section / self._total_weight

    def get_generator_header(self) -> dict[str, Any]:
        """Return Herwig's version, input lines, seed and PDF set."""
        return {
            "generator": f"Herwig {self._version}",
            "herwig_settings": self._settings,
            "herwig_seed": self._seed,
            "pdf_set": HERWIG_PDF_SET,
        }
