"""The steps that need a model: encode and score each window, then judge each voice's speech.

source -> decode -> segment -> encode -> assign voices -> score -> pool or smooth -> records
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from tonfall import __version__
from tonfall.audio import fingerprint
from tonfall.audio.channels import mix
from tonfall.audio.decode import Span as Times
from tonfall.audio.decode import cut_spans
from tonfall.encoder.front_ends import EncoderFeatures
from tonfall.errors import AudioError, UsageError
from tonfall.features.front_end import Speech
from tonfall.model.fitted import FittedModel, Scorer
from tonfall.model.folder import checksum
from tonfall.model.scored import Scored
from tonfall.pipeline.diarization import embed, split_by_voice, voice_front_end, whose_voice
from tonfall.pipeline.recording import Recording
from tonfall.pipeline.segmentation import Found, Segmentation, span_windows
from tonfall.results import Prediction, Voice
from tonfall.results.destination import FilePath
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import ordered_map


@dataclass(frozen=True, slots=True)
class Piece:
    """A window once it is scored. It holds no audio, so a whole recording's pieces are small.

    `scored` is what a recording's result is pooled from, and `in_context` what a segment shows.
    `plain` is `scored` without the neutral clip, for a voice that the clip does not belong to.
    `level` and `embedding` are there if something asks whose voice this is. `parts` take the
    piece's place if they turn out to be different speakers'.
    """

    voice: Voice
    settled: float
    span: int | None
    scored: Scored
    plain: Scored
    in_context: Scored
    level: float = 0.0
    embedding: Array | None = None
    parts: Sequence["Piece"] = ()

    def __add__(self, other: "Piece") -> "Piece":
        scored, embedding = self.scored + other.scored, self.embedding
        if embedding is not None and other.embedding is not None:
            share = other.scored.seconds / scored.seconds
            embedding = (1 - share) * embedding + share * other.embedding
        plain = self.plain + other.plain
        return replace(self, scored=scored, plain=plain, in_context=scored, embedding=embedding)


@dataclass(frozen=True, eq=False)
class Chain:
    """A fitted model at work on a device.

    `baseline` is one speaker's neutral speech. `files` are those that it and the model came from.
    """

    fitted: FittedModel
    device: str = "cpu"
    baseline: Sequence[Speech] = field(default=(), repr=False)
    files: Sequence[FilePath] = ()

    @property
    def voices(self) -> EncoderFeatures:
        """The front end whose encoder tells voices apart."""
        return voice_front_end(self.fitted.head.front_ends)

    @cached_property
    def scorer(self) -> Scorer:
        return self.fitted.against(self.baseline)

    def prepare(self) -> None:
        for front_end in self.fitted.head.front_ends:
            front_end.prepare(self.device)

    def identity(self) -> dict[str, Any]:
        """Everything but the recording that a result depends on."""
        return {
            "tonfall": __version__,
            "model": checksum(self.fitted),
            "neutral": [fingerprint(s.samples) for s in self.baseline if s.samples is not None],
            "device": self.device,
        }

    def piece(self, found: Found, embedded: bool = False) -> Piece:
        speech = Speech.of(found.window, self.device)
        return self.score(found, speech, embed(speech, self.voices) if embedded else None)

    def score(self, found: Found, speech: Speech, embedding: Array | None) -> Piece:
        plain = scored = self.scorer(speech)
        if scored.neutral is not None:  # The clip is left to the context; the head did without it.
            plain = replace(scored, neutral=None)
        elif self.baseline:
            plain = self.fitted.score(speech)
        level = 0.0 if embedding is None or speech.samples is None else float(speech.samples.std())
        return Piece(
            found.voice, found.settled, found.span, scored, plain, scored, level, embedding
        )

    def pieces(
        self, found: Iterable[Found], jobs: int | None, embedded: bool = False
    ) -> Iterator[Piece]:
        return ordered_map(partial(self.piece, embedded=embedded), found, jobs=jobs)

    def phrase_pieces(self, found: Iterable[Found], jobs: int | None) -> Iterator[Piece]:
        """Like `pieces`, with each window cut wherever the speaker may change."""

        def phrases(one: Found) -> list[Piece]:
            return [
                replace(self.score(one, *whole), parts=[self.score(one, *part) for part in parts])
                for whole, *parts in split_by_voice(one.window, self.device, self.voices)
            ]

        for pieces in ordered_map(phrases, found, jobs=jobs, may_fork=self.device == "cpu"):
            yield from pieces

    def span_pieces(
        self,
        blocks: Iterable[Array],
        spans: Sequence[Times],
        jobs: int | None,
        embedded: bool = False,
    ) -> Iterator[Piece]:
        return self.pieces(span_windows(cut_spans(mix(blocks), spans), spans), jobs, embedded)

    def by_voice(self, pieces: Iterable[Piece]) -> list[Piece]:
        """A whole recording's pieces, each judged with the rest of its voice's speech."""
        voices: dict[Voice, list[Piece]] = {}
        for piece in self._with_own_baseline(list(pieces)):
            voices.setdefault(piece.voice, []).append(piece)
        judged = []
        for own in voices.values():
            turns = self.fitted.in_context([piece.scored for piece in own])
            judged += [replace(p, in_context=turn) for p, turn in zip(own, turns, strict=True)]
        return sorted(judged, key=lambda piece: piece.scored.start)

    def _with_own_baseline(self, pieces: list[Piece]) -> list[Piece]:
        """Only the voice of the neutral clip is judged against it. A lone voice is taken for it."""
        voices: dict[Voice, list[tuple[Array, float]]] = {}
        for piece in pieces:
            if piece.embedding is not None and piece.voice != Voice():
                voices.setdefault(piece.voice, []).append((piece.embedding, piece.scored.seconds))
        if not self.baseline or len(voices) < 2:
            return pieces
        clip = [(embed(s, self.voices), s.end - s.start) for s in self.baseline]
        owner = whose_voice(clip, voices)
        return [p if p.voice == owner else replace(p, scored=p.plain) for p in pieces]

    def pooled(
        self, recording: Recording, split: bool, jobs: int | None
    ) -> dict[Any, Scored | None]:
        """The windows taken together: of each clip by its number, or else of each channel."""
        pools: dict[Any, Scored] = {}
        segmentation = Segmentation(split=split)
        blocks = recording.blocks(jobs)
        if recording.clips and split:
            raise UsageError("A corpus's spans are judged with their channels mixed.")
        if recording.clips:
            pieces = self.span_pieces(blocks, recording.clips, jobs)
        elif split and self.baseline:
            embedded = self.pieces(segmentation.follow(blocks), jobs, embedded=True)
            pieces = iter(self._with_own_baseline(list(embedded)))
        else:
            pieces = self.pieces(segmentation.follow(blocks), jobs)
        for piece in pieces:
            add_to_pool(pools, piece.span if recording.clips else piece.voice, piece.scored)
        return {key: pools.get(key) for key in range(len(recording.clips)) or segmentation.voices}

    def predict(self, recording: Recording, split: bool, jobs: int | None) -> list[Prediction]:
        return [
            self.fitted.record(scored, file=recording.name, channel=key.channel if split else None)
            for key, scored in self.pooled(recording, split, jobs).items()
        ]

    def predict_or_report(self, recording: Recording, split: bool, jobs: int) -> list[Prediction]:
        """Like `predict`, with error records for a recording that cannot be read."""
        try:
            return self.predict(recording, split, jobs)
        except AudioError as error:
            failure = Prediction(file=recording.name, status="error", error=str(error))
            return [failure] * max(1, len(recording.clips))


def add_to_pool(pools: dict[Any, Scored], key: object, scored: Scored) -> None:
    pools[key] = pools[key] + scored if key in pools else scored
