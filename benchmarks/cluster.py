"""Throughput of two one-core Dask workers against two local threads, on RAVDESS clips.

The scheduler and the client share the machine with the workers. Rounds alternate, after a warm-up.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from loopback_cluster import loopback_cluster

import tonfall
from tonfall.audio.files import find_audio
from tonfall.cluster import connect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--clips", type=int, default=800)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    found = find_audio(arguments.corpora / "ravdess")
    paths = list(itertools.islice(itertools.cycle(found), arguments.clips))
    model = tonfall.load()
    with (
        tempfile.TemporaryDirectory() as folder,
        loopback_cluster(Path(folder)) as cluster,
        connect(cluster.address) as executor,
    ):
        ways = {"two local threads": {"jobs": 2}, "two one-core workers": {"executor": executor}}
        speeds = {name: [] for name in ways}
        records = {}
        for options in ways.values():
            list(model.predict_many(paths[:32], **options))
        for _, (name, options) in itertools.product(range(arguments.rounds), ways.items()):
            started = time.perf_counter()
            records[name] = list(model.predict_many(paths, **options))
            speeds[name].append(len(paths) / (time.perf_counter() - started))
    for name, rounds in speeds.items():
        print(f"{name}: {', '.join(f'{speed:.1f}' for speed in rounds)} clips/s")
    local, remote = map(statistics.median, speeds.values())
    first, second = records.values()
    print(f"cluster / local: {remote / local:.0%}; records equal: {first == second}")


if __name__ == "__main__":
    main()
