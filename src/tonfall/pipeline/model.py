"""`Model`, the public face of the pipeline."""

import itertools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from tonfall.audio import RATE, Recording, Source
from tonfall.audio.sources import Chunk
from tonfall.errors import AudioError, UsageError
from tonfall.io import GivenSpans
from tonfall.model import Head, ModelInfo
from tonfall.model.folder import write_model
from tonfall.pipeline import work
from tonfall.pipeline.batches import Embeddings, Predictions, Timelines
from tonfall.pipeline.inputs import Inputs, Sources
from tonfall.pipeline.options import Channels, Job, Options, Speakers, as_clips
from tonfall.pipeline.scorer import Scorer
from tonfall.pipeline.stream import Stream
from tonfall.pipeline.vad import Vad
from tonfall.pipeline.words import Role, WordOptions, Words
from tonfall.results import Prediction, Update
from tonfall.results.timeline import Timeline
from tonfall.runtime.arrays import Array
from tonfall.runtime.onnx_session import gpu_number
from tonfall.runtime.progress import Track, silently

_MOST_NEUTRAL_SEGMENTS = 64


@dataclass(frozen=True, eq=False, repr=False)
class Model(Scorer):
    """A model, from `load` or `train`. It never changes, and threads may share it.

    A source is a path, bytes, a binary file, a Hugging Face audio dict, or anything that NumPy
    takes as an array. An array needs its sample rate.
    """

    def __repr__(self) -> str:
        return f"<Model of the recipe {self.info.recipe}: {', '.join(self.labels)}>"

    @property
    def head(self) -> Head:
        """What was fitted. Its class and members depend on the recipe."""
        return self.fitted.head

    @property
    def info(self) -> ModelInfo:
        """Its `outputs`, `recipe`, `settings`, training `corpora` and any `caveat`."""
        return self.fitted.info

    @property
    def labels(self) -> tuple[str, ...]:
        """The keys of `scores`: emotions, or continuous targets."""
        return self.info.labels

    def predict(
        self,
        source: Source | Recording,
        rate: int | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        neutral: Source | None = None,
        jobs: int | None = None,
        **words: Unpack[WordOptions],
    ) -> Prediction:
        """Score a recording as a whole.

        Args:
            source: The audio.
            rate: The sample rate of an array.
            start: Score only from this second on. The record's times stay the recording's.
            end: Score only up to this second.
            neutral: A few seconds of the same speaker's calm speech.
            jobs: How many cores to use; all by default. It never changes a score.
            words: `transcribe`, `language` and `whisper`, as for `timeline`.

        Returns:
            One record, whose status is `no_speech` if there is none.

        Raises:
            AudioError: If the audio cannot be read.
            UsageError: If an array has no rate, or the span ends before it starts.
        """
        clips = as_clips((start, end))
        job = Job(Recording.of(source, rate), clips=clips, words=Words(**words, jobs=jobs))
        return work.predict(self._against(neutral, rate), job, jobs).unless_failed()[0]

    def predict_channels(
        self,
        source: Source | Recording,
        rate: int | None = None,
        *,
        jobs: int | None = None,
        **words: Unpack[WordOptions],
    ) -> list[Prediction]:
        """Like `predict`, for each channel alone.

        Args:
            source: The audio.
            rate: The sample rate of an array.
            jobs: How many cores to use; all by default.
            words: `transcribe`, `language` and `whisper`, as for `timeline`.

        Returns:
            A record for each channel, numbered from 1.

        Raises:
            AudioError: If the audio cannot be read.
        """
        job = Job(Recording.of(source, rate), split=True, words=Words(**words, jobs=jobs))
        return work.predict(self, job, jobs).unless_failed()

    def predict_many(
        self,
        sources: Sources,
        rate: int | None = None,
        *,
        channels: Channels = "mix",
        jobs: int | None = None,
        executor: Executor | None = None,
        track: Track = silently,
        **words: Unpack[WordOptions],
    ) -> Predictions:
        """Score many recordings, each alone.

        Args:
            sources: A source, a folder, a `Corpus`, or any number of sources and folders.
            rate: The sample rate of arrays.
            channels: `split` gives a record for each channel.
            jobs: How many cores to use; all by default.
            executor: Runs the work in their place, such as `tonfall.cluster.connect`'s.
            track: Shows the progress.
            words: `transcribe`, `language` and `whisper`, as for `timeline`.

        Returns:
            The records in order, as they are worked out. A bad source gives an `error` record.

        Raises:
            UsageError: If `sources` or `channels` is of no known kind.
            ModelError: If the encoder cannot be fetched.
        """
        options = Options(channels, words=Words(**words, jobs=jobs))
        return Predictions(self, Inputs(sources, rate), options, jobs, executor, track)

    def timeline(
        self,
        source: Source | Recording,
        rate: int | None = None,
        *,
        channels: Channels = "mix",
        speakers: Speakers = "auto",
        spans: GivenSpans | None = None,
        neutral: Source | None = None,
        transcribe: bool = False,
        language: str | None = None,
        whisper: str | None = None,
        use_text: bool = False,
        role: Role | None = None,
        jobs: int | None = None,
    ) -> Timeline:
        """Score each segment of speech in a recording of any length.

        Args:
            source: The audio.
            rate: The sample rate of an array.
            channels: `split` takes each channel for one speaker.
            speakers: `auto` is speaker diarization. A number, or a range such as `"2-4"`, says how
                many speakers there are. An RTTM file, a folder of them, or (start, end, name) turns
                say who speaks when. Each segment is then normalised by its speaker. With `none` it
                is not, and segments come as the recording is decoded.
            spans: A transcript, a folder of them, or (start, end, speaker, text, channel) tuples.
                Each line gets exactly one record, in place of the segments.
            neutral: A few seconds of one speaker's calm speech.
            transcribe: Give each segment its `text`, and score the words with the voice. It needs
                the `text` extra.
            language: The code of the words' language. By default it is found for each speaker.
            whisper: The size of Whisper, `small` by default, or its folder.
            use_text: Score the words of `spans` with the voice. It needs the `text` extra.
            role: Give only the speech of the `customer`, or of the `agent`. It needs words.
            jobs: How many cores to use; all by default.

        Returns:
            The segments. A recording or channel without speech has one `no_speech` record.

        Raises:
            UsageError: If the turns or spans cannot be read, or do not fit the recording.
        """
        words = Words(transcribe, language, whisper, use_text, role, jobs)
        options, recording = Options(channels, speakers, spans, words), Recording.of(source, rate)
        model = self._against(neutral, rate)
        result = work.timeline(model, options.job(recording), jobs)
        if isinstance(result.error, UsageError):
            raise result.error
        legend = replace(self.fitted.legend, fields=options.fields)
        return Timeline(recording, result, legend, [*model.files, *options.files])

    def timelines(
        self,
        sources: Sources,
        rate: int | None = None,
        *,
        channels: Channels = "mix",
        speakers: Speakers = "auto",
        spans: GivenSpans | None = None,
        use_text: bool = False,
        role: Role | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
        track: Track = silently,
        **words: Unpack[WordOptions],
    ) -> Timelines:
        """Like `timeline`, for many recordings, which its `summary` can rank.

        Args:
            sources: A source, a folder, or any number of both.
            rate: The sample rate of arrays.
            channels: As for `timeline`.
            speakers: Likewise. Turns are matched to recordings by name.
            spans: Likewise.
            use_text: As for `timeline`.
            role: Likewise.
            jobs: How many cores to use; all by default.
            executor: As for `predict_many`. Its workers need not see the turns or the spans.
            track: Shows the progress.
            words: `transcribe`, `language` and `whisper`, as for `timeline`.

        Returns:
            A timeline for each recording, in order, as they are worked out.

        Raises:
            UsageError: If the turns or spans cannot be read, or an option is wrong.
            ModelError: If the encoder cannot be fetched.
        """
        chosen = Words(**words, use_text=use_text, role=role, jobs=jobs)
        options = Options(channels, speakers, spans, chosen)
        return Timelines(self, Inputs(sources, rate), options, jobs, executor, track)

    def embed(
        self,
        source: Source | Recording,
        rate: int | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        jobs: int | None = None,
    ) -> Array:
        """Describe how a recording sounds, for a classifier of your own.

        Args:
            source: The audio.
            rate: The sample rate of an array.
            start: Describe only from this second on.
            end: Describe only up to this second.
            jobs: How many cores to use; all by default.

        Returns:
            512 float32 values. They come from the encoder, and are the same for every model.

        Raises:
            AudioError: If the audio cannot be read, or holds no speech.
            UsageError: If an array has no rate, or the span ends before it starts.
        """
        job = Job(Recording.of(source, rate), clips=as_clips((start, end)))
        (record,) = work.embed(self, job, jobs).unless_failed()
        if record.embedding is None:
            raise AudioError(f"There is no speech to embed in {record.file or 'the audio'}.")
        return record.embedding

    def embed_many(
        self,
        sources: Sources,
        rate: int | None = None,
        *,
        spans: GivenSpans | None = None,
        jobs: int | None = None,
        executor: Executor | None = None,
        track: Track = silently,
    ) -> Embeddings:
        """Like `embed`, for many recordings.

        Args:
            sources: As for `predict_many`. A corpus gives a vector for each of its clips.
            rate: The sample rate of arrays.
            spans: As for `timeline`. Each line gives a vector.
            jobs: How many cores to use; all by default.
            executor: As for `predict_many`.
            track: Shows the progress.

        Returns:
            A row for each recording, clip or line, as they are worked out.

        Raises:
            UsageError: If the spans cannot be read.
            ModelError: If the encoder cannot be fetched.
        """
        return Embeddings(self, Inputs(sources, rate), Options(spans=spans), jobs, executor, track)

    def stream(
        self,
        chunks: Iterable[Chunk],
        rate: int = RATE,
        *,
        encoding: str = "s16",
        speakers: int | str | None = None,
        interim: bool = True,
        **words: Unpack[WordOptions],
    ) -> Iterator[Update]:
        """Score live mono audio as it comes.

        Args:
            chunks: Bytes or arrays, of any size.
            rate: The sample rate.
            encoding: Of bytes: `s16` or `f32`, both little-endian, `mulaw` or `alaw`.
            speakers: 1 says that there is one speaker, whose past then normalises the scores.
            interim: Also report, about once a second, on speech that is still going on.
            words: `transcribe`, `language` and `whisper`, as for `timeline`. They apply to final
                results.

        Returns:
            The results. Those marked `final` are the segments.

        Raises:
            UsageError: If `encoding` or `speakers` is none of those.
            AudioError: If a chunk is not raw audio.
        """
        stream = self.open_stream(
            rate, encoding=encoding, speakers=speakers, interim=interim, **words
        )
        return stream.follow(chunks)

    def open_stream(
        self,
        rate: int = RATE,
        *,
        encoding: str = "s16",
        speakers: int | str | None = None,
        interim: bool = True,
        **words: Unpack[WordOptions],
    ) -> Stream:
        """Like `stream`, for audio that arrives by callback: `push` each chunk, then `finish`.

        Args:
            rate: The sample rate.
            encoding: As for `stream`.
            speakers: Likewise.
            interim: Likewise.
            words: Likewise.

        Returns:
            The open stream.

        Raises:
            UsageError: As for `stream`.
        """
        if str(speakers).lower() not in ("1", "none"):
            raise UsageError("A stream has no speaker diarization. Its speakers are 1 or none.")
        is_one = str(speakers) == "1"
        return Stream(self, rate, encoding, Words(**words), interim=interim, one_speaker=is_one)

    def with_neutral(self, source: Source | Recording, rate: int | None = None) -> Model:
        """This model, scoring one speaker against their calm speech.

        Args:
            source: A few seconds of that speech.
            rate: The sample rate of an array.

        Returns:
            Another model, to be used on that speaker only.

        Raises:
            UsageError: If the model was not trained to use it.
            AudioError: If it cannot be read, or holds no speech.
        """
        if not self.fitted.takes_baseline:
            raise UsageError("This model was not trained to use a neutral clip. Leave it out.")
        recording = Recording.of(source, rate)
        vad = Vad(Job(recording), 1)
        segments = itertools.islice(vad, _MOST_NEUTRAL_SEGMENTS)
        baseline = tuple(segment.on(self.device) for segment in segments)
        if vad.error:
            raise vad.error
        if not baseline:
            raise AudioError("The neutral clip holds no speech. Give a few seconds of calm speech.")
        files = (*self.files, *filter(None, [recording.name]))
        return replace(self, baseline=baseline, files=files)

    def on(self, device: str) -> Model:
        """This model with its encoder elsewhere. Nothing is loaded yet.

        Args:
            device: `cpu`, `cuda` or `cuda:N`.

        Returns:
            Another model.

        Raises:
            UsageError: If the model has no part that runs on a GPU.
        """
        if gpu_number(device) is not None and not any(f.runs_on_gpu for f in self.head.front_ends):
            raise UsageError(
                f"Models of the recipe '{self.info.recipe}' predict on the CPU. Leave out --device."
            )
        baseline = tuple(segment.on(device) for segment in self.baseline)
        return replace(self, device=device, baseline=baseline)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model folder, whole or not at all.

        Args:
            folder: Where to write it.
            overwrite: Replace a model that is there. Other files are never replaced.

        Raises:
            UsageError: If something would be lost.
            ModelError: If the folder cannot be written.
        """
        write_model(Path(folder), self.fitted, overwrite=overwrite)

    def _against(self, neutral: Source | None, rate: int | None) -> Model:
        return self if neutral is None else self.with_neutral(neutral, rate)
