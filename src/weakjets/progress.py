"""Progress with the time left: a bar on a terminal, and occasional lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("weakjets")
SECONDS_BETWEEN_LINES = 15


@contextmanager
def track_progress(what: str, total: int | None, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount of work done so far."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(what, total=total, completed=done)
            yield lambda completed: bar.update(task, completed=completed)
        return

    start = last_line = time.monotonic()

    def report(completed: int) -> None:
        nonlocal last_line
        now = time.monotonic()
        if completed > done and now - last_line > SECONDS_BETWEEN_LINES:
            last_line = now
            if total is None:
                log.info("%s: %d so far", what, completed)
                return
            left = timedelta(
                seconds=round((now - start) * (total - completed) / (completed - done))
            )
            log.info("%s: %d of %d, %s left", what, completed, total, left)

    yield report
