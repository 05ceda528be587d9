"""Forked workers. They share the loaded model, but not the interpreter's lock.

Threads hand that lock over for every packet that they decode, which costs a fifth of the time on
two cores. `ProcessPoolExecutor` cannot stop a running task, and needs shared memory that some
containers lack.
"""

import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from tonfall.errors import TonfallError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

Item = TypeVar("Item")
Result = TypeVar("Result")

_IS_OWN_PROCESS = threading.Event()


def allow_forks() -> None:
    """For tonfall's own process alone: another program's threads and sockets may not bear it."""
    _IS_OWN_PROCESS.set()


def can_fork() -> bool:
    """macOS's libraries do not survive a fork, and beside a task others may be holding locks."""
    is_main = threading.current_thread() is threading.main_thread()
    return _IS_OWN_PROCESS.is_set() and sys.platform == "linux" and is_main


@contextmanager
def forked(
    function: Callable[[Item], Result], count: int
) -> Iterator[tuple[Callable[[Item], Result], Executor]]:
    """`function` as it runs in whichever of `count` workers is free, and threads to wait for it."""
    from multiprocessing import get_context

    context = get_context("fork")
    workers: list[BaseProcess] = []
    threads = ThreadPoolExecutor(count)
    idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()

    def call(item: Item) -> Result:
        connection = idle.get()
        try:
            connection.send(item)
            result, error = connection.recv()
        except (EOFError, OSError) as cause:
            raise TonfallError(
                "A worker process died, perhaps for lack of memory. Run this again with fewer "
                "--jobs."
            ) from cause
        finally:
            idle.put(connection)
        if error:
            raise error
        return result

    def kill() -> None:
        for worker in workers:
            worker.kill()

    # The block may never end, and at its exit Python waits for the threads that call.
    threading._register_atexit(kill)  # type: ignore[attr-defined]
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            with theirs:
                worker = context.Process(target=_serve, args=(function, theirs), daemon=True)
                worker.start()
            workers.append(worker)
            idle.put(ours)
        yield call, threads
    finally:
        kill()
        threads.shutdown(cancel_futures=True)
        while workers:
            workers.pop().join()


def _serve(function: Callable[[Any], Any], connection: "Connection") -> None:
    _IS_OWN_PROCESS.clear()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            item = connection.recv()
            try:
                result = function(item)
            except Exception as error:
                connection.send((None, error))
            else:
                connection.send((result, None))


def _die_with_parent() -> None:
    """A worker that outlived a killed job would keep the lock on its output."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)
