"""Seconds of audio per second, for inputs of many kinds, through each interface.

python benchmarks/sweep.py CORPORA_FOLDER      needs the ffmpeg program to make the inputs
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile
from live_server import Server, form, own_server, post
from processes import TONFALL, measure

import tonfall
from tonfall.audio import RATE, read_audio
from tonfall.audio.files import find_audio

CLIENTS = 4
COPIES = 16
STEREO_48K = ("-ar", "48000", "-ac", "2")
BLACK_VIDEO = ("-f", "lavfi", "-i", "color=s=640x360:r=25", "-shortest", "-preset", "ultrafast")
ENCODINGS = {
    "48 kHz stereo WAV, 30 s": (".wav", STEREO_48K),
    "44.1 kHz stereo MP3, 30 s": (".mp3", ("-ar", "44100", "-ac", "2")),
    "MP4 video, 30 s": (".mp4", (*BLACK_VIDEO, *STEREO_48K)),
}


def make_inputs(corpora: Path, folder: Path) -> dict[str, tuple[Path, float]]:
    """For each kind, a folder and its seconds of audio."""
    speech = np.concatenate([read_audio(path) for path in [*find_audio(corpora / "emovo")][::6]])
    words = [read_audio(path) for path in [*find_audio(corpora / "turev-db")][::3]]
    inputs = {}

    def place(kind: str, seconds: float) -> Path:
        inputs[kind] = folder / str(len(inputs)), seconds
        inputs[kind][0].mkdir()
        return inputs[kind][0]

    target = place("0.4 s words, WAV", 0.4 * len(words))
    for index, word in enumerate(words):
        soundfile.write(target / f"{index}.wav", np.resize(word[RATE // 8 :], 6400), RATE)
    soundfile.write(folder / "source.wav", speech[: 30 * RATE], RATE)
    for kind, (suffix, options) in ENCODINGS.items():
        first = place(kind, 30 * COPIES) / f"0{suffix}"
        subprocess.check_call(
            ["ffmpeg", "-v", "error", "-i", folder / "source.wav", *options, first]
        )
        for index in range(1, COPIES):
            first.with_stem(str(index)).hardlink_to(first)
    call = np.resize(speech, 3590 * RATE)[::2]
    soundfile.write(place("an hour's call, 8 kHz mu-law", 3590) / "call.wav", call, 8000, "ULAW")
    return inputs


def upload(server: Server, paths: list[Path], route: str) -> None:
    def send(share: int) -> None:
        with closing(server.connect()) as connection:
            for path in paths[share::CLIENTS]:
                assert post(connection, form(path.read_bytes()), route) == 200

    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(send, range(CLIENTS)))


def seconds_of(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def costs(model: tonfall.Model, server: Server, folder: Path) -> list[float]:
    paths = list(find_audio(folder))
    return [
        seconds_of(lambda: list(model.predict_many(paths))),
        measure(*TONFALL, "predict", folder).seconds,
        seconds_of(lambda: upload(server, paths, "/v1/predict")),
        seconds_of(lambda: [list(model.timeline(path)) for path in paths]),
        measure(*TONFALL, "timeline", folder).seconds,
        seconds_of(lambda: upload(server, paths, "/v1/timeline")),
    ]


def main() -> None:
    model = tonfall.load()
    model.prepare()
    print("| Input | predict: library | command | server | timeline: library | command | server |")
    with tempfile.TemporaryDirectory() as scratch, own_server() as server:
        for kind, (folder, seconds) in make_inputs(Path(sys.argv[1]), Path(scratch)).items():
            speeds = (f"{seconds / cost:.0f}" for cost in costs(model, server, folder))
            print("|", " | ".join([kind, *speeds]), "|", flush=True)


if __name__ == "__main__":
    main()
