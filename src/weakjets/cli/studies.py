"""Commands around the workflow."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, echo


def init(directory: Annotated[Path, Argument(help="A new or empty directory.")]) -> None:
    """Write the Snakemake workflow and its config into a directory."""
    from weakjets.errors import WeakjetsError

    workflow = Path(__file__).parent.parent / "pipeline"
    if clashes := [entry.name for entry in workflow.iterdir() if (directory / entry.name).exists()]:
        raise WeakjetsError(f"{directory} already has {', '.join(sorted(clashes))}")
    try:
        shutil.copytree(workflow, directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
    except OSError as error:
        raise WeakjetsError(f"cannot write {directory}: {error}") from error
    echo(f"In {directory}, edit config.yaml and run: snakemake --cores all")


def estimate(
    study: Annotated[
        list[Path] | None, Argument(help="A study file; by default, config.yaml alone.")
    ] = None,
) -> None:
    """Print a study's expected jobs, core-hours and disk space."""
    from weakjets.workflow.planning.loading import load_plan, merge_config_files
    from weakjets.workflow.stages import STAGES

    all_jobs = load_plan(merge_config_files(study or []), study or []).select_default_jobs()
    echo(f"{'stage':<10}{'jobs':>8}{'to do':>8}{'core-hours':>12}{'disk GB':>10}{'peak GB':>10}")
    for name in (*STAGES, "total"):
        jobs = {path: job for path, job in all_jobs.items() if name in (job.stage, "total")}
        todo = [job for path, job in jobs.items() if not Path(path).exists()]
        hours, disk = (
            sum(job.seconds for job in todo) / 3600,
            sum(job.disk_mb for job in todo) / 1000,
        )
        peak = max((job.memory_mb for job in todo), default=0) / 1000
        echo(f"{name:<10}{len(jobs):>8}{len(todo):>8}{hours:>12.2f}{disk:>10.2f}{peak:>10.1f}")
    echo(
        "Hours and disk are for the jobs still to do, on the CPU, and good to about a factor of "
        "two."
    )
