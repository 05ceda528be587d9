"""Measures whole processes."""

import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

TONFALL = [sys.executable, "-m", "tonfall"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float


def measure(*command: str | Path) -> Cost:
    """Wall-clock time, the largest process's peak memory, and CPU time, on Linux."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{messages.decode()}")
    seconds = time.perf_counter() - started
    return Cost(seconds, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)


def peak_megabytes(*command: str | Path) -> float:
    """Of a command with its workers. Looking takes time, so this run is not timed."""
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0.0
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            peak = max(peak, _resident_megabytes([process, *process.children(recursive=True)]))
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{command} failed.")
    return peak


def _resident_megabytes(processes: list[psutil.Process]) -> float:
    """Pages that they share count once. They all map the same files."""
    anonymous = files = 0
    for process in processes:
        lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()[1:]
        kilobytes = Counter({name: int(size) for name, size, _ in map(str.split, lines)})
        anonymous += kilobytes["Pss_Anon:"]
        files = max(files, kilobytes["Rss:"] - kilobytes["Anonymous:"])
    return (anonymous + files) / 1024
