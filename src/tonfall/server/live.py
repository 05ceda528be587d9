"""The WebSockets: audio comes in, and each text message that goes out is a record."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
from fastapi import FastAPI, WebSocket, WebSocketDisconnect, status
from fastapi.concurrency import run_in_threadpool

from tonfall.audio import RATE
from tonfall.audio.sources import ENCODINGS
from tonfall.errors import TonfallError, UsageError
from tonfall.pipeline.stream import STEP_SECONDS, Stream
from tonfall.pipeline.words import Words
from tonfall.results import Update
from tonfall.runtime.parallel import job_count
from tonfall.server import sockets
from tonfall.server.answers import Refusal, error_record
from tonfall.server.gate import check_room, has_key, is_signed
from tonfall.server.settings import Models, Settings
from tonfall.server.sockets import REMEDY, Message, Start, TrackName

# In seconds. A shorter gap between a call's packets is jitter, and a longer one ends the turn.
_SHORTEST_GAP, _LONGEST_GAP = 0.15, 2
_SECONDS_FOR_KEY = 5
_MULAW_SILENCE = b"\xff"
_ENDED = (status.WS_1000_NORMAL_CLOSURE, "The stream has ended.")
_FAILED = (status.WS_1011_INTERNAL_ERROR, "The server has failed. Its log has the cause.")
_NOT_A_CALL = "Twilio's messages need Twilio's signature. To relay them, set TONFALL_API_KEY."


def add_streams(app: FastAPI, models: Models, settings: Settings) -> None:
    streams = app.state.streams = Streams(models, settings)

    @app.websocket("/v1/stream")
    @app.websocket("/v1/stream/")  # Twilio follows no redirect.
    async def stream(
        socket: WebSocket,
        rate: int = RATE,
        encoding: str = "s16",
        speakers: str = "none",
        interim: bool = True,
        model: str | None = None,
        transcribe: bool = False,
        language: str | None = None,
        whisper: str | None = None,
    ) -> None:
        options = {"rate": rate, "encoding": encoding, "speakers": speakers, "interim": interim}
        start = None if has_key(socket, settings) else await _start_with_key(socket, settings)
        words = settings.words(transcribe, language, whisper)
        if transcribe:  # Its first use takes long, and other streams must go on.
            await run_in_threadpool(Words(**words).prepare)
        async with streams.admitted(socket):
            await Connection(socket, streams, {**options, **words, "model": model}).serve(start)

    @app.websocket("/v1/calls/{call_sid}")
    async def listen(socket: WebSocket, call_sid: str) -> None:
        """Twilio takes no records, so the app that placed a call gets them here."""
        async with streams.admitted(socket):
            while sockets.is_open(socket):
                try:
                    async with asyncio.timeout(settings.idle_seconds):
                        message = await sockets.receive(socket)
                    if isinstance(message, Message) and message.event == "end":
                        await sockets.close(socket, *_ENDED)
                except TimeoutError:
                    if call_sid not in streams.calls:
                        raise UsageError("No call with this SID is streaming here.") from None


async def _start_with_key(socket: WebSocket, settings: Settings) -> Start:
    """Twilio can give the key only in its 'start'. Till then a call does not count as a stream."""
    await sockets.accept(socket)
    with suppress(TimeoutError, UsageError):
        async with asyncio.timeout(min(_SECONDS_FOR_KEY, settings.idle_seconds)):
            message = await sockets.receive(socket)
            if isinstance(message, Message) and message.event == "connected":
                message = await sockets.receive(socket)
        match message:
            case Message(start=start) if has_key(socket, settings, start.custom_parameters.api_key):
                return start
    raise Refusal(401, "The API key is missing or wrong. Give it as the parameter 'api_key'.")


class Streams:
    """What all connections share. `calls` has a call's SID once for each of its streams."""

    def __init__(self, models: Models, settings: Settings) -> None:
        self.models, self.settings = models, settings
        # Their own, so that a stream never waits behind an upload.
        self.threads = ThreadPoolExecutor(job_count(settings.jobs), "streams")
        self._open: list[WebSocket] = []
        self.calls: list[str] = []

    @asynccontextmanager
    async def admitted(self, socket: WebSocket) -> AsyncIterator[None]:
        check_room(len(self._open), self.settings.max_streams, "streams")
        self._open.append(socket)
        try:
            await sockets.accept(socket)
            yield
        except WebSocketDisconnect:
            pass
        finally:
            self._open.remove(socket)

    def listeners(self, call: str | None) -> list[WebSocket]:
        return [socket for socket in self._open if socket.path_params == {"call_sid": call}]

    async def stop(self) -> None:
        for socket in list(self._open):
            await sockets.close(socket, status.WS_1012_SERVICE_RESTART, "The server is stopping.")


class Connection:
    """One client's stream: a single signal in binary messages, or the tracks of a Twilio call."""

    def __init__(self, socket: WebSocket, streams: Streams, options: dict[str, Any]) -> None:
        self._socket, self._streams, self._options = socket, streams, options
        self._feeds: dict[TrackName | None, Feed] = {}
        self._call: str | None = None
        self._end_of_turn: float | None = None

    async def serve(self, start: Start | None) -> None:
        ending, calls = _FAILED, self._streams.calls
        try:
            self._feeds = {None: self._open(None, **self._options)}
            if start:
                self._start(start)
            await self._follow()
            for feed in self._feeds.values():
                await feed.finish()
            ending = _ENDED
        except TonfallError as error:
            ending = (status.WS_1008_POLICY_VIOLATION, str(error))
            await self._send(error_record(str(error)))
        finally:
            self._socket.state.audio_seconds = sum(feed.seconds for feed in self._feeds.values())
            if self._call is not None:
                calls.remove(self._call)
            listeners = [] if self._call in calls else self._streams.listeners(self._call)
            for socket in (*listeners, self._socket):
                await sockets.close(socket, *ending)

    async def _follow(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            try:
                async with asyncio.timeout_at(self._end_of_turn):
                    message = await sockets.receive(self._socket)
            except TimeoutError:
                message = Message(event="flush")
            match message:
                case bytes():
                    await self._feed(None).push(message)
                    # Raw audio may come in large chunks, so only a long wait is a pause.
                    self._end_of_turn = clock() + self._streams.settings.idle_seconds
                case Message(event="media", media=media):
                    if media is None:
                        raise UsageError(f"A 'media' event needs the field 'media'. {REMEDY}")
                    await self._media(media.track, media.timestamp / 1000, media.payload)
                    self._end_of_turn = clock() + _LONGEST_GAP
                case Message(event="flush"):
                    await self._flush(message.id)
                case Message(event="start"):
                    self._start(message.start)
                case Message(event="end" | "stop"):
                    return

    async def _flush(self, id: str | int | None) -> None:
        self._end_of_turn = None
        turns = [await feed.flush() for feed in self._feeds.values()]
        if id is not None:
            await sockets.send(self._socket, {"event": "flushed", "id": id, "turn": turns[0]})

    def _start(self, start: Start) -> None:
        settings = self._streams.settings
        if settings.api_key is None and not is_signed(self._socket, settings):
            raise UsageError(_NOT_A_CALL)
        if self._call is not None or self._feed(None).seconds:
            raise UsageError("'start' comes once, before any audio. Open another stream.")
        self._call = start.call_sid
        self._streams.calls.append(self._call)
        options = self._options | start.custom_parameters.model_dump(exclude_none=True)
        options |= {"rate": start.media_format.rate, "encoding": "mulaw"}
        self._feeds = {track: self._open(track, **options) for track in dict.fromkeys(start.tracks)}

    async def _media(self, track: TrackName, time: float, mulaw: bytes) -> None:
        for feed in self._feeds.values():
            if feed.gap_before(time) > _LONGEST_GAP:
                await feed.flush()
        await self._feed(track).push_at(time, mulaw)

    def _feed(self, track: TrackName | None) -> Feed:
        if track not in self._feeds:
            raise UsageError(
                "Send either binary messages, or Twilio's 'start' and then the media of the "
                "tracks that it lists."
            )
        return self._feeds[track]

    def _open(self, track: TrackName | None, model: str | None, **options: Any) -> Feed:
        stream = self._streams.models.choose(model).open_stream(**options)
        per_second = options["rate"] * np.dtype(ENCODINGS[options["encoding"]]).itemsize
        side = {"track": track, "channel": get_args(TrackName).index(track) + 1} if track else {}
        return Feed(stream, per_second, self._streams.threads, lambda r: self._send(r | side))

    async def _send(self, record: dict[str, Any]) -> None:
        readers = [*self._streams.listeners(self._call), self._socket]
        for socket in readers:
            await sockets.send(socket, record)
        if not any(map(sockets.is_open, readers)):
            raise WebSocketDisconnect


@dataclass
class Feed:
    """Feeds one signal to the library's stream, away from the event loop.

    `send` gets each record. `seconds` is how much audio has come.
    """

    stream: Stream
    bytes_per_second: int
    threads: Executor
    send: Callable[[dict[str, Any]], Awaitable[None]]
    seconds: float = 0
    _skipped: float = 0
    _is_flushed: bool = True
    _waiting: bytearray = field(default_factory=bytearray)

    async def push(self, chunk: bytes) -> None:
        """One step at a time: tiny chunks share a turn on a thread, and a huge one takes many."""
        self.seconds += len(chunk) / self.bytes_per_second
        self._is_flushed = False
        self._waiting += chunk
        step = round(self.bytes_per_second * STEP_SECONDS)
        while len(self._waiting) >= step:
            await self._run(step, list[Update])

    def gap_before(self, time: float) -> float:
        return time - self._skipped - self.seconds

    async def push_at(self, time: float, mulaw: bytes) -> None:
        """Telephony sends nothing for lost packets or a silent side, but times stay the call's."""
        gap = self.gap_before(time)
        if gap > _LONGEST_GAP:
            self._skipped += gap
        elif gap > _SHORTEST_GAP:
            await self.push(_MULAW_SILENCE * round(gap * self.bytes_per_second))
        await self.push(mulaw)

    async def flush(self) -> dict[str, Any]:
        """Gives the record of the turn that it ends."""
        if self._is_flushed:
            return Update(status="no_speech", final=True).to_dict()
        self._is_flushed = True
        return self._record((await self._run(len(self._waiting), self.stream.flush)).turn)

    async def finish(self) -> None:
        await self._run(len(self._waiting), self.stream.finish)

    async def _run[Last: list[Update]](self, size: int, then: Callable[[], Last]) -> Last:
        chunk = self._waiting[:size]
        del self._waiting[:size]
        run = asyncio.get_running_loop().run_in_executor
        pushed, last = await run(self.threads, lambda: (self.stream.push(chunk), then()))
        for update in pushed + last:
            await self.send(self._record(update))
        return last

    def _record(self, update: Update) -> dict[str, Any]:
        record = update.to_dict()
        if self._skipped and update.start is not None:
            record |= {key: round(record[key] + self._skipped, 3) for key in ("start", "end")}
        return record
