"""A limit of one pending timer for Snakemake's scheduler.

Snakemake 9.27 starts a timer after each scheduling pass, and both a timer and a finished job
trigger a pass. Each job therefore adds a thread and one pass per second for as long as other jobs
are waiting, and a study of some hundred jobs keeps a core busy.
"""

import threading
from typing import Any

from snakemake.scheduling.job_scheduler import JobScheduler


def limit_scheduler_timers() -> None:
    """Make each timer of the scheduler cancel the previous one. Rate limits still apply."""
    timer: threading.Timer | None = None

    def restart_timer(scheduler: Any, delay: int) -> None:
        nonlocal timer
        if timer is not None:
            timer.cancel()
        timer = threading.Timer(delay, scheduler._open_jobs.release)
        timer.daemon = True
        timer.start()

    JobScheduler._schedule_reevalutation = restart_timer
