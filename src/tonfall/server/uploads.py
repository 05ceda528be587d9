"""Runs the work on an upload away from the event loop, within the limit on duration."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from typing import Any

from fastapi import Request, Response, UploadFile

from tonfall.audio import RATE, Recording
from tonfall.audio.tracks import stated_seconds
from tonfall.errors import TonfallError
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import job_count
from tonfall.server.answers import CLIENT_LEFT, STOPPING, Answer, Lines, Refusal, error_record
from tonfall.server.settings import Settings

# Takes the recording and the number of cores that it may use.
Work = Callable[[Recording, int], Answer]

_SHORT_SECONDS = 30
# Up to this size, asking for the length would cost about as much as decoding.
_SMALL_BYTES = 50_000
_SECONDS_BETWEEN_REPORTS = 0.5


class Upload:
    """A client's recording, which keeps to the limits and knows how far it has been read."""

    def __init__(self, file: UploadFile, settings: Settings, transcribes: bool = False) -> None:
        self.recording = Recording(file.file, name=file.filename or None, watcher=self._watched)
        self.seconds, self.abandoned = 0.0, Event()
        self._file, self._settings = file, settings
        self._done, self._readings = 0.0, 0
        # What each reading of the recording is for.
        self._stages = ["waiting", "listening", *["transcribing"] * transcribes, "writing"]

    def as_clip(self) -> Recording | None:
        """A short recording, decoded once and held in memory. None for a long one."""
        stated = stated_seconds(self._file.file) if (self._file.size or 0) > _SMALL_BYTES else 0
        if _SHORT_SECONDS < stated <= self._settings.max_seconds:
            self.seconds = stated
            return None
        decoded = []
        for block in self.recording.blocks():
            decoded.append(block)
            if self._done > _SHORT_SECONDS:
                return None
        return replace(self.recording, decoded=decoded)

    def measure(self) -> None:
        """Decode it all, so that one that is too long is refused before any of it is scored."""
        for _ in self.recording.blocks():
            pass
        self._done, self._readings = 0.0, 0

    def progress(self) -> dict[str, Any]:
        stage = self._stages[min(self._readings, len(self._stages) - 1)]
        done, total = self._done, max(self._done, self.seconds)
        return {"status": "working", "stage": stage, "done": done, "total": total}

    def _watched(self, blocks: Iterator[Array]) -> Iterator[Array]:
        most_seconds, most_channels = self._settings.max_seconds, self._settings.max_channels
        self._readings += 1
        if self.progress()["stage"] == "transcribing":
            self._done = 0.0
        samples = 0
        for block in blocks:
            samples += block.shape[1]
            if self.abandoned.is_set():
                raise Refusal(*CLIENT_LEFT)
            if len(block) > most_channels:
                raise Refusal(413, f"The recording has over {most_channels} channels. Mix them.")
            if samples > most_seconds * RATE:
                raise Refusal(
                    413,
                    f"The recording is over this server's limit of {most_seconds:g} seconds. "
                    "Split it, or use the command line.",
                )
            yield block
            self._done = max(self._done, samples / RATE)
        self.seconds = samples / RATE


class Workers:
    """Short clips have threads of their own, so that none waits for a long recording."""

    def __init__(self, settings: Settings) -> None:
        self._jobs = job_count(settings.jobs)
        self._measuring = ThreadPoolExecutor(self._jobs, "measuring")
        self._clips = ThreadPoolExecutor(self._jobs, "clips")
        self._recordings = ThreadPoolExecutor(self._jobs, "recordings")
        self._long_ones = 0

    async def respond(
        self, work: Work, upload: Upload, request: Request, progress: bool
    ) -> Response:
        # The body has been read, so the next message says that the connection has ended.
        left = request.state.left = asyncio.ensure_future(request.receive())
        left.add_done_callback(lambda _: upload.abandoned.set())

        def answer_clip() -> Answer | None:
            clip = upload.as_clip()
            return None if clip is None else work(clip, 1)

        def answer_recording() -> Answer:
            # It takes its share of the cores: all, if it is alone.
            return work(upload.recording, max(1, self._jobs // max(1, self._long_ones)))

        async def answer() -> Answer:
            result = ready
            if result is None:
                self._long_ones += 1
                try:
                    result = await _run(self._recordings, answer_recording, left)
                finally:
                    self._long_ones -= 1
            request.state.audio_seconds = upload.seconds
            return result

        ready = await _run(self._clips, answer_clip, left)
        if ready is None and not upload.seconds:
            await _run(self._measuring, upload.measure, left)
        return Lines(_report(upload, answer, request)) if progress else (await answer()).response()


async def _run[Result](
    threads: Executor, function: Callable[[], Result], left: asyncio.Future[Any]
) -> Result:
    """A job that has not begun is dropped when its client leaves. One that has stops by itself."""
    job = threads.submit(function)
    result = asyncio.wrap_future(job)
    try:
        await asyncio.wait([result, left], return_when=asyncio.FIRST_COMPLETED)
        if job.cancel():
            raise Refusal(*CLIENT_LEFT)
        return await result
    finally:
        result.cancel()


async def _report(
    upload: Upload, answer: Callable[[], Awaitable[Answer]], request: Request
) -> AsyncIterator[dict[str, Any]]:
    yield upload.progress()
    task = asyncio.ensure_future(answer())
    try:
        while not task.done():
            await asyncio.wait([task], timeout=_SECONDS_BETWEEN_REPORTS)
            yield upload.progress()
        yield task.result().last_line()
        return
    except Refusal as refusal:
        status, sentence = refusal.status_code, refusal.detail
    except TonfallError as error:
        status, sentence = 422, str(error)
    except asyncio.CancelledError:
        task.cancel()
        status, sentence = STOPPING
    request.state.status = status
    yield error_record(sentence)
