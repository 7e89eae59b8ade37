"""One job of the workflow."""

from dataclasses import dataclass
from typing import Any

from weakjets.config.base import to_canonical_json
from weakjets.workflow.planning.code_versions import compute_code_version


@dataclass(frozen=True)
class Job:
    """One run of a stage.

    Attributes:
        stage: The name of the stage.
        settings: What the stage's `run_job` receives, before its conversion to JSON.
        inputs: The outputs of other jobs that it needs.
        seconds: Its expected time on one core.
        memory_mb: Its expected peak memory.
        disk_mb: The expected size of its output.
        temporary_mb: The expected size of its files in TMPDIR, if they grow with its input.
    """

    stage: str
    settings: Any
    inputs: tuple[str, ...] = ()
    seconds: float = 5
    memory_mb: float = 500
    disk_mb: float = 0
    temporary_mb: float = 0

    @property
    def json(self) -> str:
        """One sorted string, because Snakemake compares params without their names."""
        return to_canonical_json(self.settings)

    @property
    def code(self) -> str:
        """A hash of the code that the job depends on."""
        return compute_code_version(self.stage)

    def compute_memory_request(self, attempt: int) -> int:
        """Return the megabytes to ask a scheduler for, which grow with each `attempt`."""
        return round(1.5 * self.memory_mb * attempt)

    def compute_disk_request(self, attempt: int) -> int:
        """Return the megabytes to request for TMPDIR; at least as many as of memory."""
        return round(1.5 * max(self.temporary_mb, self.memory_mb) * attempt)

    def compute_time_request(self, attempt: int) -> int:
        """Return the minutes to ask a scheduler for, which grow with each `attempt`."""
        # Cluster nodes can be several times slower than the machine that was measured.
        return round((10 + 3 * self.seconds / 60) * attempt)
