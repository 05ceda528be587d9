"""Forked workers. They share the loaded model, but not the interpreter's lock.

Threads hand that lock over for every packet that they decode, which costs a fifth of the time on
two cores. `ProcessPoolExecutor` cannot stop a running task, and needs shared memory that some
containers lack.
"""

import itertools
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from tonfall.errors import TonfallError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess


_IS_OWN_PROCESS = threading.Event()


def allow_forks() -> None:
    """For tonfall's own process alone: another program's threads and sockets may not bear it."""
    _IS_OWN_PROCESS.set()
    # Arrow's allocator would keep a thread alive that Python cannot see.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")


def forbid_forks() -> None:
    """For a library that starts threads which Python cannot see."""
    _IS_OWN_PROCESS.clear()


def can_fork() -> bool:
    """A lock that another thread holds during a fork stays locked for good.

    OpenBLAS ends its own threads before a fork. macOS's libraries do not survive one at all.
    """
    return _IS_OWN_PROCESS.is_set() and sys.platform == "linux" and threading.active_count() == 1


@contextmanager
def forked[Item, Result](
    function: Callable[[Item], Result], count: int
) -> Iterator[tuple[Callable[[Item], Result], Executor]]:
    """`function` as it runs in whichever of `count` workers is free, and threads to wait for it."""
    idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()

    def call(item: Item) -> Any:
        connection = idle.get()
        try:
            _send(connection, item)
            return _answer(connection)
        finally:
            idle.put(connection)

    threads = ThreadPoolExecutor(count)
    try:
        with _workers(function, count) as connections:
            for connection in connections:
                idle.put(connection)
            yield call, threads
    finally:
        threads.shutdown(cancel_futures=True)


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The same items. Where forks are allowed, a worker makes each while the last is used.

    This starts no thread, so the consumer can still fork workers of its own.
    """
    if not can_fork():
        yield from items
        return
    with _workers(lambda count: list(itertools.islice(items, count)), 1) as (connection,):
        _send(connection, 1)
        while taken := _answer(connection):
            _send(connection, 1)
            yield from taken


@contextmanager
def _workers(function: Callable[[Any], Any], count: int) -> Iterator[list[Connection]]:
    from multiprocessing import get_context

    context = get_context("fork")
    workers: list[BaseProcess] = []
    connections = []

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
            connections.append(ours)
        yield connections
    finally:
        kill()
        while workers:
            workers.pop().join()


def _send(connection: Connection, item: object) -> None:
    with suppress(OSError):  # A dead worker shows in its answer.
        connection.send(item)


def _answer(connection: Connection) -> Any:
    try:
        result, error = connection.recv()
    except (EOFError, OSError) as cause:
        raise TonfallError(
            "A worker process died, perhaps for lack of memory. Run this again with fewer --jobs."
        ) from cause
    if error:
        raise error
    return result


def _serve(function: Callable[[Any], Any], connection: Connection) -> None:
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
