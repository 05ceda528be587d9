"""tonfall against its peers, as whole processes on the same files and cores.

python benchmarks/speed.py EMODB_FOLDER [--rounds 3]      needs the `bench` extra
"""

import argparse
import statistics
import sys
from pathlib import Path

import peers
import soundfile
from processes import TONFALL, measure

PEER = [sys.executable, peers.__file__]


def race(commands: dict[str, list], rounds: int, audio_seconds: float) -> None:
    """Rounds alternate between the programs, so that a slow spell hits them alike."""
    costs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            if not costs[name] or costs[name][0].seconds < 45:
                costs[name].append(measure(*command))
    medians = {name: statistics.median(c.seconds for c in runs) for name, runs in costs.items()}
    for name, seconds in medians.items():
        print(
            f"{name:24} {seconds:7.2f} s {audio_seconds / seconds:6.0f} x real time "
            f"{seconds / medians['tonfall']:6.2f} x tonfall's time "
            f"{max(cost.megabytes for cost in costs[name]):6.0f} MB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    lengths = {clip: soundfile.info(clip).duration for clip in peers.clips(options.folder)}
    short = min(lengths, key=lambda clip: abs(lengths[clip] - 3))
    if not peers.INT8_GRAPH.exists():
        measure(*PEER, "export", ".")
    measure(*TONFALL, "predict", short)

    print(f"{len(lengths)} clips, {sum(lengths.values()):.0f} s of audio, {peers.CORES} cores")
    rivals = {name: [*PEER, name, options.folder] for name in ("opensmile", "wav2vec2-onnx")}
    ours = {"tonfall": [*TONFALL, "predict", options.folder]}
    race(ours | rivals, options.rounds, sum(lengths.values()))

    print("One 3 s clip from a cold process")
    rivals = {"wav2vec2-transformers": [*PEER, "wav2vec2-transformers", short]}
    race({"tonfall": [*TONFALL, "predict", short]} | rivals, options.rounds, lengths[short])


if __name__ == "__main__":
    main()
