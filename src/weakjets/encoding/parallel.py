"""An ordered, lazy map over threads, for NumPy and ONNX Runtime calls that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

# Beyond this count, the threads mostly wait for the GIL.
MAX_THREAD_COUNT = 8

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


def get_thread_count() -> int:
    """Return the number of threads to use: `OMP_NUM_THREADS`, else the available cores."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    count = int(requested) if requested.isdigit() else 0
    return min(count or len(os.sched_getaffinity(0)), MAX_THREAD_COUNT)


def map_in_threads(
    function: Callable[[ItemT], ResultT], items: Iterable[ItemT]
) -> Iterator[ResultT]:
    """Yield `function(item)` for each of `items`, computing at most one result ahead per thread."""
    thread_count = get_thread_count()
    if thread_count == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(thread_count) as executor:
        pending: deque[Future[ResultT]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
