"""A Dask scheduler and one-core workers as separate processes, reachable from this machine only."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

_DASK = [sys.executable, "-m", "dask"]
# Without a dashboard there is still an HTTP server, by default on every interface.
_PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_START_SECONDS = 120


@dataclass(frozen=True)
class Cluster:
    address: str
    scheduler: subprocess.Popen
    workers: list[subprocess.Popen]


@contextmanager
def loopback_cluster(folder: Path, workers: int = 2) -> Iterator[Cluster]:
    """The processes work in `folder`, and write their log there."""
    from distributed import Client

    meeting = ["--scheduler-file", str(folder / "scheduler.json")]
    one_core = ["--nthreads", "1", "--no-nanny", "--local-directory", str(folder)]
    with ExitStack() as stack, (folder / "dask.log").open("w") as log:

        def start(*arguments: str) -> subprocess.Popen:
            process = subprocess.Popen(
                [*_DASK, *arguments, *meeting, *_PRIVATE],
                cwd=folder,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                stdout=log,
                stderr=log,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        started = [start("worker", *one_core) for _ in range(workers)]
        deadline = time.monotonic() + _START_SECONDS
        while not Path(meeting[1]).exists():
            if scheduler.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The scheduler did not start:\n{Path(log.name).read_text()}")
            time.sleep(0.05)
        with Client(scheduler_file=meeting[1], set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=_START_SECONDS)
            address = client.scheduler.address
        yield Cluster(address, scheduler, started)
