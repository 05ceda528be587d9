"""The routes that take a recording."""

import io
import os
import tempfile
from pathlib import Path, PurePath
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, Query, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from tonfall.audio import Recording
from tonfall.errors import UsageError
from tonfall.io import READERS, Annotations, Span
from tonfall.pipeline import Model
from tonfall.pipeline.options import Channels, Options
from tonfall.pipeline.words import Role, WordOptions, Words
from tonfall.results import ROW_FORMATS, Prediction, to_json
from tonfall.results.destination import TEXT_OPTIONS
from tonfall.results.formats import choose_format
from tonfall.results.writers import TIMELINE_FORMATS, write_timelines
from tonfall.server.answers import Answer, Refusal
from tonfall.server.settings import Models, Settings
from tonfall.server.uploads import Upload, Workers

_MOST_ANNOTATION_BYTES = 5_000_000
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Prediction, "description": "The call is refused, and `error` says why."},
    503: {"model": Prediction, "description": "The server is stopping."},
}

Audio = Annotated[UploadFile, File(description="A recording in any common format.")]
Neutral = Annotated[UploadFile | None, File(description="The same speaker's calm speech.")]
Rttm = Annotated[UploadFile | None, File(description="An RTTM file of who speaks when.")]
Transcript = Annotated[UploadFile | None, File(description="Each of its lines gets a record.")]
ModelName = Annotated[str | None, Query(description="One of those that /health lists.")]
Seconds = Annotated[float | None, Query(ge=0, allow_inf_nan=False, description="In seconds.")]
Progress = Annotated[bool, Query(description="Answer in JSON lines: progress, then the result.")]
Transcribe = Annotated[bool, Query(description="Add the words, and score them with the voice.")]
Language = Annotated[str | None, Query(description="The code of the words' language.")]
Whisper = Annotated[str | None, Query(description="A size of Whisper that the server has.")]
# The library would take any other text for a path.
_COUNT = r"^(auto|none|\d\d?(-\d\d?)?)$"
SpeakerCount = Annotated[
    str | None, Query(alias="speakers", pattern=_COUNT, description="auto, N, N-M or none.")
]
FormatName = Annotated[str, Query(json_schema_extra={"enum": [*TIMELINE_FORMATS, "summary"]})]


def add_analysis(app: FastAPI, models: Models, settings: Settings) -> None:
    workers = Workers(settings)
    # The gate checks the key. This only puts it into the OpenAPI document.
    key = [Depends(HTTPBearer(auto_error=False))] if settings.api_key else []
    common: dict[str, Any] = {"responses": _REFUSALS, "dependencies": key}

    async def chosen(name: str | None, neutral: UploadFile | None) -> Model:
        model = models.choose(name)
        if neutral is None:
            return model
        return await run_in_threadpool(model.with_neutral, Upload(neutral, settings).recording)

    def word_options(
        transcribe: Transcribe = False, language: Language = None, whisper: Whisper = None
    ) -> WordOptions:
        return settings.words(transcribe, language, whisper)

    @app.post("/v1/predict", response_model=Prediction | list[Prediction], **common)
    async def predict(
        request: Request,
        file: Audio,
        words: Annotated[WordOptions, Depends(word_options)],
        neutral: Neutral = None,
        model: ModelName = None,
        channels: Channels = "mix",
        start: Seconds = None,
        end: Seconds = None,
        progress: Progress = False,
    ) -> Response:
        """One record for the recording, or with split channels a list of one for each."""
        if channels == "split" and (start, end) != (None, None):
            raise UsageError("A part of a recording is scored with its channels mixed.")
        scorer = await chosen(model, neutral)

        def work(recording: Recording, jobs: int) -> Answer:
            content: object
            if channels == "split":
                content = [
                    one.to_dict() for one in scorer.predict_channels(recording, jobs=jobs, **words)
                ]
            else:
                content = scorer.predict(
                    recording, start=start, end=end, jobs=jobs, **words
                ).to_dict()
            return Answer(to_json(content).encode(errors="replace"))

        return await workers.respond(
            work, Upload(file, settings, words["transcribe"]), request, progress
        )

    @app.post("/v1/timeline", response_model=list[Prediction], **common)
    async def timeline(
        request: Request,
        file: Audio,
        words: Annotated[WordOptions, Depends(word_options)],
        neutral: Neutral = None,
        speakers: Rttm = None,
        spans: Transcript = None,
        model: ModelName = None,
        channels: Channels = "mix",
        count: SpeakerCount = None,
        use_text: Annotated[bool, Query(description="Score the words of `spans` too.")] = False,
        role: Annotated[Role | None, Query(description="Give only this party's speech.")] = None,
        format: FormatName = "json",
        summary: Annotated[bool, Query(description="A row per recording and speaker.")] = False,
        progress: Progress = False,
    ) -> Response:
        """A record for each segment of speech."""
        if format == "summary":
            format, summary = "json", True
        written_as = choose_format(
            format or "json", None, ROW_FORMATS if summary else TIMELINE_FORMATS
        )
        if speakers and count:
            raise UsageError("Give 'speakers' in the query or as an RTTM file, not both.")
        upload = Upload(file, settings, words["transcribe"])
        name = upload.recording.name
        turns = await run_in_threadpool(_read_spans, speakers, name, True) if speakers else None
        lines = await run_in_threadpool(_read_spans, spans, name, False) if spans else None
        _check_total(lines or [], settings.max_seconds)
        scorer = await chosen(model, neutral)
        options: dict[str, Any] = {"channels": channels, "speakers": turns or count or "auto"}
        # Options that clash fail here, before any wait.
        worded: dict[str, Any] = {**words, "use_text": use_text, "role": role}
        await run_in_threadpool(
            lambda: Options(**options, spans=lines, words=Words(**worded)).job(upload.recording)
        )

        def work(recording: Recording, jobs: int) -> Answer:
            result = scorer.timeline(recording, **options, **worded, spans=lines, jobs=jobs)
            with io.TextIOWrapper(buffer := io.BytesIO(), **TEXT_OPTIONS) as out:
                write_timelines([result], result.legend, written_as, out, summary)
                out.flush()
                return Answer(buffer.getvalue(), written_as)

        return await workers.respond(work, upload, request, progress)


def _read_spans(upload: UploadFile, recording: str | None, only_rttm: bool) -> list[Span]:
    name = upload.filename or "the file without a name"
    if (upload.size or 0) > _MOST_ANNOTATION_BYTES:
        raise Refusal(413, f"{name} is over {_MOST_ANNOTATION_BYTES / 1e6:g} MB.")
    ending = PurePath(name).suffix.lower()
    with tempfile.TemporaryDirectory() as folder:
        # Nothing of the client's goes into the path, but an ending that has a reader.
        path = Path(folder, Path(folder).name + (ending if ending in READERS else ""))
        path.write_bytes(upload.file.read())
        try:
            return Annotations(path, only_rttm=only_rttm).spans_of(recording, alone=True)
        except UsageError as error:
            sentence = str(error).replace(f"{folder}{os.sep}", "").replace(path.name, name)
            raise UsageError(sentence) from error


def _check_total(spans: list[Span], most: float) -> None:
    """Each span is scored alone, so many that overlap would get round the limit on length."""
    if sum(max(0, min(span.end, most) - span.start) for span in spans) > 2 * most:
        raise Refusal(413, f"The spans add up to over {2 * most:g} seconds. Send fewer.")
