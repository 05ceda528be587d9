"""Listens to a corpus, to find clips that are unreadable, silent or there twice."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tonfall.audio import RATE, Fingerprint, read_spans
from tonfall.corpus.collection import Corpus
from tonfall.corpus.record import Clip
from tonfall.corpus.summary import CorpusSummary, summarise
from tonfall.errors import AudioError
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import ordered_map
from tonfall.runtime.progress import Track, silently

__all__ = ["CorpusSummary", "Findings", "Problem", "check", "summarise"]

# About three steps of 16-bit audio from peak to peak: dither, and far below the quietest speech.
_SILENT_SPAN = 1e-4


@dataclass(frozen=True)
class Problem:
    """What is wrong with one clip.

    Attributes:
        index: The clip's place in its corpus.
        kind: `unreadable`, `silent` or `duplicate`.
        detail: The same in words.
    """

    index: int
    kind: Literal["unreadable", "silent", "duplicate"]
    detail: str


@dataclass(frozen=True)
class Findings:
    """What `check` heard in a corpus.

    Attributes:
        seconds: The length of all the clips that could be read.
        problems: Each `Problem`.
    """

    seconds: float
    problems: tuple[Problem, ...]


@dataclass(frozen=True, slots=True)
class _Sound:
    seconds: float
    is_silent: bool
    fingerprint: str


class _Meter:
    """Measures a clip block by block, so that none is held in memory."""

    def __init__(self) -> None:
        self._length, self._low, self._high = 0, math.inf, -math.inf
        self._fingerprint = Fingerprint()

    def update(self, block: Array) -> None:
        self._length += len(block)
        self._low, self._high = block.min(initial=self._low), block.max(initial=self._high)
        self._fingerprint.update(block)

    def sound(self) -> _Sound:
        is_silent = bool(self._high - self._low < _SILENT_SPAN)
        return _Sound(self._length / RATE, is_silent, self._fingerprint.hexdigest())


def check(corpus: Corpus, *, jobs: int | None = None, track: Track = silently) -> Findings:
    """Decode every clip, to find those that are unreadable, silent or there twice.

    Args:
        corpus: Any corpus.
        jobs: How many files to decode at once; by default one for each core.
        track: Shows the progress.

    Returns:
        The length of the audio and the problems. Of clips with the same samples, all but the
        first are duplicates.
    """
    sounds = dict(track(_listen(corpus, jobs), "Checking", len(corpus)))
    problems = []
    originals: dict[str, int] = {}
    for index, sound in sorted(sounds.items()):
        if isinstance(sound, str):
            problems.append(Problem(index, "unreadable", sound))
        elif sound.is_silent:
            problems.append(Problem(index, "silent", _silence(corpus[index], sound)))
        elif (original := originals.setdefault(sound.fingerprint, index)) != index:
            problems.append(Problem(index, "duplicate", _copy(corpus[index], corpus[original])))
    seconds = sum(sound.seconds for sound in sounds.values() if isinstance(sound, _Sound))
    return Findings(seconds, tuple(problems))


def _listen(corpus: Corpus, jobs: int | None) -> Iterator[tuple[int, _Sound | str]]:
    # Clips that are cut from one long recording share one decoding of it.
    by_file: dict[Path, list[int]] = defaultdict(list)
    for index, clip in enumerate(corpus):
        by_file[clip.path].append(index)
    groups = ([corpus[index] for index in indices] for indices in by_file.values())
    heard = ordered_map(_sounds_in_file, groups, jobs=jobs, may_fork=True)
    for indices, sounds in zip(by_file.values(), heard, strict=True):
        yield from zip(indices, sounds, strict=True)


def _sounds_in_file(clips: Sequence[Clip]) -> list[_Sound | str]:
    """Each clip's sound, or why the file cannot be read."""
    meters = [_Meter() for _ in clips]
    try:
        for index, block, _ in read_spans(clips[0].path, [(c.start, c.end) for c in clips]):
            meters[index].update(block)
    except AudioError as error:
        return [str(error)] * len(clips)
    return [meter.sound() for meter in meters]


def _silence(clip: Clip, sound: _Sound) -> str:
    if clip.start and not sound.seconds:
        return "It starts after the recording ends. Give 'start' and 'end' in seconds."
    return "It holds no sound."


def _copy(clip: Clip, original: Clip) -> str:
    differences = [
        f", but its {field} is {mine} and not {theirs}"
        for field in ("emotion", "speaker")
        if (mine := getattr(clip, field)) and (theirs := getattr(original, field))
        if mine != theirs
    ]
    return f"It is the same audio as {original.path}{''.join(differences[:1])}."
