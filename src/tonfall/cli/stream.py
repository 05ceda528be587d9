"""tonfall stream"""

import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

import typer

from tonfall.audio import RATE
from tonfall.audio.sources import ENCODINGS
from tonfall.cli import options
from tonfall.cli.options import note
from tonfall.errors import AudioError, UsageError, needs_extra
from tonfall.pipeline.stream import STEP_SECONDS
from tonfall.results import ROW_FORMATS, Format, Output
from tonfall.results.writers import write_records

_FORMATS = tuple(dict.fromkeys([Format.JSONL, *ROW_FORMATS]))
_ENDING_SIGNALS = [sign for sign in signal.Signals if sign.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_READ_BYTES = 1 << 14


def stream(
    rate: Annotated[int, typer.Option(metavar="HZ", help="The input's sample rate.")] = RATE,
    encoding: Annotated[
        str, typer.Option(metavar="|".join(ENCODINGS), help="The input's samples.")
    ] = "s16",
    speakers: Annotated[
        str, typer.Option(metavar="1|none", help="1: normalise by this one speaker's past.")
    ] = "none",
    mic: Annotated[bool, typer.Option("--mic", help="Listen to the default microphone.")] = False,
    interim: Annotated[bool, typer.Option(help="Also report on unfinished speech.")] = True,
    transcribe: options.TranscribeOption = False,
    language: options.LanguageOption = None,
    whisper: options.WhisperOption = None,
    model_name: options.ModelOption = "emotion",
    neutral: options.NeutralOption = None,
    device: options.DeviceOption = "cpu",
    format: Annotated[str | None, options.format_option(_FORMATS)] = None,
    output: options.OutputOption = None,
) -> None:
    """Give results as the speech goes on, for raw mono audio on standard input or a microphone.

    Example: ffmpeg -i call.wav -f s16le -ac 1 -ar 16000 - | tonfall stream
    """
    if not mic and sys.stdin.isatty():
        raise UsageError("Pipe 16-bit mono PCM to standard input, or give --mic.")
    if mic and encoding != "s16":
        raise UsageError("--encoding is for standard input. Leave it out with --mic.")
    model = options.open_model(model_name, neutral, device)
    live = Output(output, _FORMATS, format).protect([sys.stdin, *model.files])
    # Unlike a buffered read, this returns whatever has arrived.
    piped = iter(lambda: os.read(sys.stdin.fileno(), _READ_BYTES), b"")
    chunks = _until_interrupted(_microphone(rate) if mic else piped)
    updates = model.stream(
        chunks,
        rate,
        encoding=encoding,
        speakers=speakers,
        interim=interim,
        transcribe=transcribe,
        language=language,
        whisper=whisper,
    )
    if model.info.caveat:
        note(model.info.caveat)
    fields = ["final", *["upset"] * (speakers == "1"), *["text", "text_scores"] * transcribe]
    legend = replace(model.fitted.legend, fields=fields)
    rows = (update.to_dict() for update in updates)
    live.write_live(rows, lambda rows, out: write_records(rows, legend, live.format, out))


def _microphone(rate: int) -> Iterator[bytes]:
    with needs_extra("mic"):
        import sounddevice

    try:
        with sounddevice.RawInputStream(rate, channels=1, dtype="int16", latency="high") as device:
            note("Listening. Press Ctrl-C to stop.")
            while True:
                data, overflowed = device.read(round(rate * STEP_SECONDS))
                if overflowed:
                    note("Some sound was lost, because the computer did not keep up.")
                yield bytes(data)
    except sounddevice.PortAudioError as error:
        raise AudioError(
            f"Cannot record from the microphone: {error}. Check that there is one, or try "
            "--rate 48000."
        ) from error


def _until_interrupted(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Ctrl-C or a hang-up ends the input, so the last words are still scored and written."""
    interrupted = waiting = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        if waiting:
            raise KeyboardInterrupt

    previous = {sign: signal.signal(sign, interrupt) for sign in _ENDING_SIGNALS}
    try:
        waiting = True
        while not interrupted and (chunk := next(chunks, None)) is not None:
            waiting = False
            yield chunk
            waiting = True
    except KeyboardInterrupt:
        pass
    finally:
        for sign, handler in previous.items():
            signal.signal(sign, handler)
