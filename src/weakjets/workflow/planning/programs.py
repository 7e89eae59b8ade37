"""The check that a study's external programs are installed."""

from collections.abc import Mapping
from pathlib import Path

from weakjets.simulation.checks import check_detector, check_programs
from weakjets.workflow.planning.jobs import Job


def check_job_programs(jobs: Mapping[str, Job]) -> None:
    """Raise if a job whose output does not exist yet needs a program that is missing."""
    checks = {"generate": check_programs, "detector": check_detector}
    pending = {
        (job.stage, job.settings.simulation)
        for path, job in jobs.items()
        if job.stage in checks and not Path(path).exists()
    }
    for stage, simulation in sorted(pending, key=repr):
        checks[stage](simulation)
