"""The first step of the chain: any source as a named recording that can be decoded again."""

import io
import itertools
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tonfall.audio import RATE, Source, read_channels, source_name
from tonfall.audio.decode import Span as Times
from tonfall.audio.tracks import stated_seconds
from tonfall.errors import AudioError
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import read_ahead
from tonfall.runtime.progress import Track

Watcher = Callable[[Iterator[Array]], Iterator[Array]]

_BYTES_IN_MEMORY = 32 << 20


@dataclass(frozen=True, eq=False)
class Recording:
    """`name` is what records and errors call it.

    Each of `clips` gets a record of its own. A `watcher` sees the decoded blocks pass, to show
    progress or enforce a limit. A recording with a `problem` fails with that sentence.
    """

    source: Any
    rate: int | None = None
    name: str | None = None
    clips: tuple[Times, ...] = ()
    watcher: Watcher | None = None
    problem: str | None = None

    @classmethod
    def of(cls, source: "Source | Recording", rate: int | None = None) -> "Recording":
        if isinstance(source, Recording):
            return source
        name = source_name(source)
        return cls(_rewindable(source), rate, "-" if name == "<stdin>" else name)

    def between(self, start: float | None, end: float | None) -> "Recording":
        return self if start is None and end is None else replace(self, clips=((start, end),))

    def blocks(self, jobs: int | None = 1) -> Iterator[Array]:
        """(channels, samples) at 16 kHz, from the beginning. `jobs` are the cores to spare."""
        if self.problem:
            raise AudioError(self.problem)
        blocks = read_channels(self.source, self.rate)
        if _is_binary_file(self.source):
            self.source.seek(0)
        elif isinstance(self.source, str | os.PathLike):
            blocks = read_ahead(blocks, jobs)
        try:
            yield from self.watcher(blocks) if self.watcher else blocks
        except AudioError as error:
            known_as = source_name(self.source) or "the audio"
            raise AudioError(str(error).replace(known_as, self.name or known_as, 1)) from error

    def tracked(self, track: Track) -> "Recording":
        """The same recording, which reports each second that is decoded."""

        def watcher(blocks: Iterator[Array]) -> Iterator[Array]:
            seconds, samples = track(itertools.count(), "Seconds of audio", self._seconds()), 0
            for block in blocks:
                yield block
                before, samples = samples, samples + block.shape[1]
                for _ in range(before // RATE, samples // RATE):
                    next(seconds)

        return replace(self, watcher=watcher)

    def _seconds(self) -> int | None:
        if not isinstance(self.source, str | os.PathLike) or not Path(self.source).is_file():
            return None
        with suppress(OSError), Path(self.source).open("rb") as file:
            return math.ceil(stated_seconds(file)) or None
        return None

    def portable(self) -> "Recording":
        """In a form that means the same to another process, whatever its working folder."""
        if isinstance(self.source, str | os.PathLike):
            return replace(self, source=Path(self.source).absolute())
        if _is_binary_file(self.source):
            self.source.seek(0)
            return replace(self, source=self.source.read())
        if isinstance(self.source, memoryview):
            return replace(self, source=self.source.tobytes())
        return self


def _is_binary_file(source: object) -> bool:
    return hasattr(source, "read") and not isinstance(source, io.TextIOBase)


def _rewindable(source: Any) -> Any:
    """A pipe is stored, and so is the rest of a file that has been read in part."""
    if not _is_binary_file(source) or (getattr(source, "seekable", bool)() and not source.tell()):
        return source
    stored = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
    shutil.copyfileobj(source, stored)
    return stored
