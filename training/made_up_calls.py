"""Two-person calls made of acted clips, and the halves into which real talk is split."""

import functools
import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tonfall import Clip, Corpus, read_corpus
from tonfall.audio import RATE, find_segments, read_audio
from tonfall.runtime.arrays import Array

FOUR = ("anger", "happiness", "sadness", "neutral")
GAP_SECONDS = (0.2, 0.7)
TURNS = 10


@dataclass(frozen=True)
class Turn:
    start: float
    end: float
    speaker: str
    emotion: str
    path: Path


def half(corpora: Path, name: str, *, test: bool) -> Corpus:
    """Of `calls` by call, of `narratives` by language, and of `meld` by dialogue.

    Settings are chosen on the half that is not for the `test`.
    """
    corpus = read_corpus(corpora / name)
    languages, paths = (sorted({getattr(c, key) for c in corpus}) for key in ("language", "path"))

    def number(clip: Clip) -> int:
        if name == "meld":
            return zlib.crc32(clip.path.stem.partition("_")[0].encode())
        return languages.index(clip.language) if name == "narratives" else paths.index(clip.path)

    return corpus.with_clips(clip for clip in corpus if number(clip) % 2 == test)


@functools.cache
def speech(path: Path) -> Array:
    """A clip without the silence around it."""
    samples = read_audio(path)
    found = list(find_segments([samples]))
    return samples[int(found[0].start * RATE) : int(found[-1].end * RATE)] if found else samples


def calls(
    corpus: Corpus, scripts: Iterable[list[str]], random: np.random.Generator
) -> Iterator[tuple[Array, list[Turn]]]:
    """A call for each script, which lists the emotions of the caller's turns that have one."""
    clips = defaultdict(list)
    for clip in corpus:
        clips[clip.speaker, clip.emotion].append(clip.path)
    speakers = sorted({who for who, _ in clips if all((who, label) in clips for label in FOUR)})
    for emotions in scripts:
        agent, caller = random.choice(speakers, 2, replace=False)
        # A clip comes twice only once its speaker has no other under that label.
        unused = {
            (who, label): itertools.cycle(random.permutation(clips[who, label]))
            for who in (agent, caller)
            for label in FOUR
        }
        parts, turns, now = [], [], 0.0
        for emotion in random.permutation(emotions + ["neutral"] * (TURNS - len(emotions))):
            for role, who, label in (("agent", agent, "neutral"), ("caller", caller, str(emotion))):
                path = next(unused[who, label])
                parts += [np.zeros(int(random.uniform(*GAP_SECONDS) * RATE)), speech(path)]
                start = now + len(parts[-2]) / RATE
                now = start + len(parts[-1]) / RATE
                turns.append(Turn(start, now, role, label, path))
        yield np.concatenate(parts, dtype=np.float32), turns
