"""Commands that make events and jets."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from weakjets.cli.options import Output, Overwrite, add_config_options
from weakjets.config.selection import SelectionConfig
from weakjets.config.simulation import (
    CMS_CARD,
    DetectorJobConfig,
    GenerateJobConfig,
    ShardConfig,
    SimulationConfig,
)
from weakjets.config.sources import ClusterJobConfig, SourceConfig


@add_config_options(exclude=["split", "shard"])
def generate(
    shard: ShardConfig, simulation: SimulationConfig, output: Output, overwrite: Overwrite = False
) -> None:
    """Simulate events with Pythia or Herwig, and optionally a detector."""
    import tempfile

    from weakjets.io.atomic import check_output
    from weakjets.simulation.checks import check_programs
    from weakjets.workflow.stages.detector import simulate_detector
    from weakjets.workflow.stages.generate import generate_events

    job = GenerateJobConfig(**dict(shard), simulation=simulation)
    inputs = [path for path in (job.veto_from, simulation.detector) if path not in (None, CMS_CARD)]
    check_output(output, overwrite, map(str, inputs))
    check_programs(simulation)
    if simulation.detector is None:
        generate_events(job, output, overwrite)
        return
    with tempfile.TemporaryDirectory(prefix="weakjets-events-") as directory:
        events = Path(directory, "events.root")
        generate_events(job, events)
        simulate_detector(
            DetectorJobConfig(path=str(events), simulation=simulation), output, overwrite
        )


@add_config_options()
def cluster(
    sample: Annotated[str, Argument(help="A file, a directory, a quoted pattern or a URL.")],
    output: Output,
    source: SourceConfig,
    selection: SelectionConfig,
    overwrite: Overwrite = False,
) -> None:
    """Find jets in events, or convert jets. Applies the selection stored in the file, if any."""
    from weakjets.io.atomic import check_output
    from weakjets.io.readers.files import find_files
    from weakjets.workflow.stages.cluster import write_jets

    check_output(output, overwrite, [file.path for file in find_files(sample, source)])
    job = ClusterJobConfig(files=(sample,), source=source, selection=selection)
    write_jets(job, output, overwrite)
