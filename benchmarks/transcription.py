"""`timeline --transcribe` against faster-whisper with its defaults and the same model, on `calls`.

python benchmarks/transcription.py CORPORA_FOLDER [--half dev|test] [--whisper SIZE] [--no-peer]

Both run as whole processes. Settings were chosen on the development half.
"""

import argparse
import itertools
import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

from tonfall.runtime.grouping import group_by
from tonfall.text.transcriber import converted_folder

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from made_up_calls import half
from text_corpora import rows_of

PEER = """import json, sys
from faster_whisper import WhisperModel
from tonfall.audio import read_audio
model = WhisperModel(sys.argv[1], device="cpu", compute_type="int8")
for path in sys.argv[2:]:
    for segment in model.transcribe(read_audio(path))[0]:
        print(json.dumps({"file": path, "text": segment.text}))
"""
MEASURED = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000)
"""


def words_of(lines: list[dict]) -> list[str]:
    """Numbers count digit by digit, however they are written."""
    text = re.sub(r"\[\w+\]|<unk>", "", " ".join(line.get("text", "") for line in lines))
    return re.findall(r"\d|[a-z]+", EnglishTextNormalizer({})(text))


def edit_distance(said: list[str], heard: list[str]) -> int:
    row, steps = np.arange(len(heard) + 1), np.arange(len(heard) + 1)
    for word in said:
        row = np.minimum(
            row + 1, np.r_[row[0] + 1, row[:-1] + np.not_equal(heard or [""], word)[: len(heard)]]
        )
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])


def by_call(lines: list[dict]) -> dict[str, list[dict]]:
    return group_by(lines, lambda line: Path(line["file"]).stem)


def error_rate(pairs: list[tuple[list[dict], list[dict]]]) -> float:
    words = [(words_of(said), words_of(heard)) for said, heard in pairs]
    return 100 * sum(edit_distance(*pair) for pair in words) / sum(len(said) for said, _ in words)


def run(name: str, command: list[object], truth: dict[str, list[dict]]) -> dict[str, list[dict]]:
    started, measured = time.perf_counter(), [sys.executable, "-c", MEASURED, sys.executable]
    *lines, peak = subprocess.check_output([*measured, *map(str, command)], text=True).splitlines()
    seconds, heard = time.perf_counter() - started, by_call(list(map(json.loads, lines)))
    rate = error_rate([(truth[call], own) for call, own in heard.items()])
    print(f"{name}: {seconds:.0f} s, {peak} MB, word error rate {rate:.1f}", flush=True)
    return heard


def show_roles(heard: dict[str, list[dict]], truth: dict[str, list[dict]]) -> None:
    """A word that goes to the wrong speaker or role counts twice: as lost, and as added."""
    roles = {"agent": "agent", "caller": "customer"}
    pairs = [
        ([s for s in truth[call] if s["speaker"] == who], [h for h in own if h.get("role") == role])
        for call, own in heard.items()
        for who, role in roles.items()
    ]
    print(f"Each role's words apart: word error rate {error_rate(pairs):.1f}")


def show_lines(heard: dict[str, list[dict]], truth: dict[str, list[dict]]) -> None:
    """Likewise for each turn, against the segments that overlap it most."""
    pairs = []
    for call, own in heard.items():
        lines = [line for line in truth[call] if words_of([line])]
        turns = [list(run) for _, run in itertools.groupby(lines, lambda line: line["speaker"])]
        starts, ends = np.array([(t[0]["start"], t[-1]["end"]) for t in turns], float).T
        nearest = [(ends.clip(max=s["end"]) - starts.clip(s["start"])).argmax() for s in own]
        pairs += [
            (t, list(itertools.compress(own, np.equal(nearest, n)))) for n, t in enumerate(turns)
        ]
    print(f"Each turn's words apart: word error rate {error_rate(pairs):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--half", choices=["dev", "test"], default="test")
    parser.add_argument("--whisper", default="small")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--keep", type=Path, help="a file for tonfall's records")
    options = parser.parse_args()
    paths = [clip.path for clip in half(options.corpora, "calls", test=options.half == "test")]
    truth = by_call(rows_of(options.corpora / "text/calls.csv"))
    command = ["timeline", *paths, "--transcribe", "--whisper", options.whisper, "-f", "jsonl"]
    heard = run("tonfall", ["-m", "tonfall", *command], truth)
    show_roles(heard, truth)
    show_lines(heard, truth)
    if options.keep:
        options.keep.write_text(json.dumps(heard))
    if not options.no_peer:
        run("faster-whisper", ["-c", PEER, converted_folder(options.whisper), *paths], truth)


if __name__ == "__main__":
    main()
