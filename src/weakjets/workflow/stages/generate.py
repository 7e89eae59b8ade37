"""The generate stage: a shard of events with the requested number of selected jets."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from weakjets.config.simulation import GenerateJobConfig
from weakjets.errors import WeakjetsError
from weakjets.io.trees import write_tree
from weakjets.progress import log, track_progress
from weakjets.simulation.generator import EventGenerator
from weakjets.simulation.registry import create_generator

INDEX_BITS = 24  # of an event number; the higher bits identify the random stream
# A shard fails if it has no jet after this many events, or after this many seconds of them.
ZERO_ACCEPTANCE_EVENTS, ZERO_ACCEPTANCE_TIMEOUT = 4000, 35


def run_job(settings: Mapping[str, Any], output: Path) -> None:
    """Generate the shard that `settings` describe."""
    generate_events(GenerateJobConfig.parse(settings), output)


def generate_events(job: GenerateJobConfig, output: Path, overwrite: bool = True) -> None:
    """Write events until they hold `job.jets` particle-level jets in the window.

    With `leading = 2`, the last event can add one jet more.
    """
    generator = create_generator(job)
    first_number = (generator.entropy % 2 ** (63 - INDEX_BITS)) << INDEX_BITS
    start_time = time.monotonic()
    start_cpu_time = time.process_time()
    jet_count = 0
    with (
        write_tree(output, "events", overwrite) as tree,
        generator.start(),
        track_progress(job.process, job.jets) as report_progress,
    ):
        while jet_count < job.jets:
            batch = generator.generate_batch(generator.choose_batch_size(job.jets - jet_count))
            row_indices = np.flatnonzero(batch.passed & ~batch.audited)
            totals = jet_count + np.cumsum(batch.jet_counts[row_indices])
            row_indices = row_indices[: np.searchsorted(totals, job.jets) + 1]
            if len(row_indices):
                events = batch.events[row_indices]
                events["event"] = first_number + tree.entries + np.arange(len(events))
                tree.extend(events)
                jet_count = int(totals[len(events) - 1])
            if not jet_count:
                _raise_if_zero_acceptance(generator, time.process_time() - start_cpu_time)
            report_progress(min(jet_count, job.jets))
        tree.header = generator.get_header()
    log.info(
        "%s: %d jets from %d events in %.0f s",
        job.process,
        jet_count,
        generator.counts.trials,
        time.monotonic() - start_time,
    )


def _raise_if_zero_acceptance(generator: EventGenerator, cpu_seconds: float) -> None:
    counts, simulation = generator.counts, generator.simulation
    event_count = counts.simulated + counts.failed
    if event_count < ZERO_ACCEPTANCE_EVENTS and cpu_seconds < ZERO_ACCEPTANCE_TIMEOUT:
        return
    low, high = simulation.get_pthat_range(generator.job.process)
    raise WeakjetsError(
        f"none of {counts.simulated} {generator.job.process} events with {low:g} < pTHat < "
        f"{high:g} GeV has a jet that passes "
        f"{simulation.selection.model_dump(exclude_defaults=True)} (the generator failed on "
        f"{counts.failed} more). Widen the cuts, or leave pthat_min and pthat_max unset so that "
        "they follow the window."
    )
