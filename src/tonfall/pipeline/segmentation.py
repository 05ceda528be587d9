"""The second step: blocks of audio to windows of speech, by channel, by turn or by span."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tonfall.audio import RATE, Segmenter, Window
from tonfall.audio.channels import mix
from tonfall.audio.decode import Span as Times
from tonfall.audio.decode import cut_spans
from tonfall.audio.segment import marking_last
from tonfall.pipeline.turns import Turns
from tonfall.results import Voice
from tonfall.runtime.arrays import Array


class Found(NamedTuple):
    """A window of speech. None that is found later starts before `settled`."""

    window: Window
    voice: Voice = Voice()
    settled: float = 0.0
    span: int | None = None


class Place(NamedTuple):
    """A window without its audio: its own times, then those of its samples."""

    start: float
    end: float
    first: float
    stop: float

    @classmethod
    def of(cls, window: Window) -> "Place":
        first = round(window.origin * RATE)
        return cls(window.start, window.end, first / RATE, (first + len(window.samples)) / RATE)


class Segmentation:
    """Takes (channels, samples) blocks, from a file or as they arrive.

    Any list of `places` gets each window's, before turns cut it.
    """

    def __init__(
        self, *, split: bool = False, turns: Turns | None = None, places: list[Place] | None = None
    ) -> None:
        self._split, self._turns, self._places = split, turns, places
        # For each channel, its segmenter and the time at which that began.
        self._lanes: list[tuple[Segmenter, float]] = []
        self._channels = 1
        self._samples = 0

    @property
    def voices(self) -> list[Voice]:
        """Those that get a record even if they never speak."""
        return [Voice(n) for n in range(1, self._channels + 1)] if self._split else [Voice()]

    @property
    def settled(self) -> float:
        times = (began + segmenter.settled for segmenter, began in self._lanes)
        return min(times, default=self._samples / RATE)

    def follow(self, blocks: Iterable[Array]) -> Iterator[Found]:
        lanes = blocks if self._split else (block[None] for block in mix(blocks))
        for block, last in marking_last(lanes):
            yield from self.push(block, last=last)

    def push(self, block: Array, *, last: bool = False) -> list[Found]:
        """The windows that a block completes. `last` ends those still open; more may follow."""
        settled, found = self.settled, []
        self._channels = max(self._channels, len(block))
        while len(self._lanes) < len(block):
            self._lanes.append((Segmenter(), self._samples / RATE))
        for index, (segmenter, began) in enumerate(self._lanes):
            samples = block[index] if index < len(block) else np.zeros_like(block[0])
            channel = index + 1 if self._split else None
            for window in segmenter.push(samples, last=last):
                whole = _later(window, began)
                if self._places is not None:
                    self._places.append(Place.of(whole))
                pieces = self._turns.cut(whole) if self._turns else [(None, whole)]
                found += [Found(piece, Voice(channel, who), settled) for who, piece in pieces]
        self._samples += block.shape[1]
        if last:
            self._lanes = []
        return found

    def open_window(self) -> Window | None:
        """The first channel's speech that no pause has ended yet."""
        for segmenter, began in self._lanes[:1]:
            if window := segmenter.open_window():
                return _later(window, began)
        return None


def span_windows(
    parts: Iterable[tuple[int, Array, bool]], spans: Sequence[Times]
) -> Iterator[Found]:
    """The speech in what `read_spans` gives. Each span is heard as a clip of its own."""
    segmenters: dict[int, Segmenter] = {}
    for index, block, last in parts:
        segmenter = segmenters.pop(index, None) or Segmenter()
        for window in segmenter.push(block, last=last):
            yield Found(_later(window, spans[index][0] or 0), span=index)
        if not last:
            segmenters[index] = segmenter


def windows_at(blocks: Iterable[Array], places: Sequence[Place]) -> Iterator[Found]:
    """Windows that were found before, without detecting speech again."""
    parts: dict[int, list[Array]] = {}
    for index, block, last in cut_spans(mix(blocks), [(p.first, p.stop) for p in places]):
        parts.setdefault(index, []).append(block)
        if last:
            start, end, first, _ = places[index]
            yield Found(Window(start, end, np.concatenate(parts.pop(index)), start - first))


def _later(window: Window, seconds: float) -> Window:
    if not seconds:
        return window
    return replace(window, start=window.start + seconds, end=window.end + seconds)
