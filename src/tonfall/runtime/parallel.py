"""Work on all cores, in order and in flat memory, through a standard `Executor`."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial

from threadpoolctl import threadpool_limits

from tonfall.errors import UsageError
from tonfall.runtime.environment import usable_cores
from tonfall.runtime.forks import can_fork, forked

# Takes a batch, and gives its results and the seconds that they took.
type Timed[Item, Result] = Callable[[list[Item]], tuple[list[Result], float]]

_TASKS_AHEAD_PER_JOB = 8
# A task costs milliseconds to send to a cluster, and the last one keeps all other workers waiting.
_SECONDS_PER_BATCH, _SECONDS_PER_FORKED_BATCH = 0.4, 0.04
_LARGEST_BATCH = 64
# Fewer short clips are done before workers have started.
_FEWEST_TO_FORK = 8
# Each takes three of the 1,024 open files that a process usually may have.
_MOST_WORKERS = 256

# In a task: an event for each `ordered_map` that it runs under, set when its consumer stops.
_STOPS: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
# A consumer may never close its iterator. Python waits for threads before it calls `atexit`, so
# this takes the earlier hook, as `concurrent.futures` does.
_EXITING = threading.Event()
threading._register_atexit(_EXITING.set)  # type: ignore[attr-defined]


def job_count(jobs: int | None = None) -> int:
    """`jobs` itself, or the number of cores that this process may use."""
    if jobs is None:
        return usable_cores()
    if jobs < 1:
        raise UsageError(f"The number of jobs must be at least 1, not {jobs}.")
    return jobs


def check_cancelled() -> None:
    """End a task of `ordered_map` whose result nobody waits for. Call it in every long loop."""
    if any(stop.is_set() for stop in _STOPS.get()):
        raise CancelledError


def ordered_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    may_fork: bool = False,
    ahead: int = _TASKS_AHEAD_PER_JOB,
) -> Iterator[Result]:
    """Like `map`, with a bounded number of tasks in flight: `ahead` for each thread.

    Without an `executor` it uses threads: decoding and ONNX Runtime release the GIL, and threads
    share one copy of the model. An executor gets quick items in batches, and enough of them for
    its `cores`, if it has that attribute. `may_fork` says that items and results can be pickled,
    and that `function` needs no GPU and changes nothing in this process.
    """
    jobs, timed = job_count(jobs), partial(_timed, function)
    if executor is not None:
        cores = getattr(executor, "cores", jobs)
        yield from _in_batches(timed, items, executor, cores, _SECONDS_PER_BATCH)
        return
    remaining, may_fork = iter(items), may_fork and can_fork()
    first = _take(remaining, 0 if jobs == 1 else max(jobs, _FEWEST_TO_FORK) if may_fork else 2)
    items = itertools.chain(first, remaining)
    unless_cancelled = partial(_unless_cancelled, function)
    if len(first) < 2:
        yield from map(unless_cancelled, items)
        return
    with threadpool_limits(1, user_api="blas"):
        # Asked again, since taking the first items may have started threads.
        if len(first) >= _FEWEST_TO_FORK and can_fork():
            jobs = min(jobs, len(first), _MOST_WORKERS)
            with forked(timed, jobs) as (call, waiters):
                yield from _in_batches(call, items, waiters, jobs, _SECONDS_PER_FORKED_BATCH)
            return
        stop = threading.Event()
        stops = (*_STOPS.get(), stop, _EXITING)
        with ThreadPoolExecutor(jobs, initializer=_STOPS.set, initargs=(stops,)) as threads:
            try:
                yield from _submit_ahead(unless_cancelled, items, threads, jobs * ahead)
            finally:
                stop.set()


def _take[Item](items: Iterator[Item], count: int) -> list[Item]:
    return list(itertools.islice(items, count))


def _unless_cancelled[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    check_cancelled()
    return function(item)


def _in_batches[Item, Result](
    timed: Timed[Item, Result], items: Iterable[Item], executor: Executor, jobs: int, aim: float
) -> Iterator[Result]:
    """The batches grow until each takes about `aim` seconds."""
    remaining, size = iter(items), 1
    batches = iter(lambda: _take(remaining, size), [])
    for results, seconds in _submit_ahead(timed, batches, executor, jobs * _TASKS_AHEAD_PER_JOB):
        fitting = int(len(results) * aim / max(seconds, 1e-6))
        size = max(1, min(fitting, 2 * size, _LARGEST_BATCH))
        yield from results


def _timed[Item, Result](
    function: Callable[[Item], Result], batch: list[Item]
) -> tuple[list[Result], float]:
    started = time.perf_counter()
    return list(map(function, batch)), time.perf_counter() - started


def _submit_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], executor: Executor, most: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            while pending and (pending[0].done() or len(pending) >= most):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
