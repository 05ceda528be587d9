"""Measure timelines, streams and the server against their targets.

    python benchmarks/live.py joined  CORPORA [--actors 24]
    python benchmarks/live.py long    CORPORA [--hours 3]
    python benchmarks/live.py streams CORPORA [--streams 30] [--seconds 40]
    python benchmarks/live.py server  CORPORA [--clients 16] [--clips 1440]
    python benchmarks/live.py soak    CORPORA [--requests 10000]

CORPORA holds `ravdess` and `sspnet`. The last three start a server of their own on a free loopback
port. `long`, `streams` and `server` go by the clock, so they need an otherwise idle machine.
"""

import argparse
from pathlib import Path

import live_files
import live_server

COMMANDS = {
    "joined": (live_files.joined, {"actors": 24}),
    "long": (live_files.long, {"hours": 3.0}),
    "streams": (live_server.streams, {"streams": 30, "seconds": 40}),
    "server": (live_server.throughput, {"clients": 16, "clips": 1440}),
    "soak": (live_server.soak, {"requests": 10_000}),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for name, (function, defaults) in COMMANDS.items():
        command = commands.add_parser(name, description=function.__doc__)
        command.set_defaults(run=function)
        command.add_argument("corpora", type=Path)
        for option, default in defaults.items():
            command.add_argument(f"--{option}", type=type(default), default=default)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
