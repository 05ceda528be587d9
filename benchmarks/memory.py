"""Peak memory of `tonfall predict FOLDER -o FILE` for one clip, 7,000 clips and 100,000 files.

The clips are CREMA-D's. The 100,000 files lie in one folder and are links: every 500th to a real
clip, and the rest to a WAV file without samples. They show what the number of files costs.
"""

import argparse
import itertools
import tempfile
import wave
from collections.abc import Iterable
from pathlib import Path

from processes import TONFALL, peak_megabytes

from tonfall.audio.files import find_audio

_ONE_REAL_IN = 500


def folder_of(folder: Path, targets: Iterable[Path], count: int) -> Path:
    folder.mkdir()
    for number, target in enumerate(itertools.islice(itertools.cycle(targets), count)):
        (folder / f"{number:06}{target.suffix}").symlink_to(target)
    return folder


def write_empty(path: Path) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--clips", type=int, default=7000)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--format", default="csv")
    arguments = parser.parse_args()
    clips = list(find_audio(arguments.corpora.resolve() / "crema-d"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        mostly_empty = [clips[0], *[write_empty(scratch / "empty.wav")] * (_ONE_REAL_IN - 1)]
        cases = [
            ("clip", clips, 1),
            ("clips", clips, arguments.clips),
            ("mostly empty files", mostly_empty, arguments.files),
        ]
        for kind, targets, count in cases:
            if count:
                folder = folder_of(scratch / kind, targets, count)
                output = scratch / f"results.{arguments.format}"
                peak = peak_megabytes(*TONFALL, "predict", folder, "-o", output)
                print(f"{count:,} {kind}: {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
