"""Assigns voices: each of a recording's pieces gets a speaker, and scraps rejoin their turn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tonfall.pipeline.chain import Piece
from tonfall.pipeline.diarization import find_speakers
from tonfall.results import Voice

# In seconds. Longer phrases stay apart, so an outburst stands out even if its speaker is wrong.
_SCRAP, _LONGEST_GAP, _LONGEST_SEGMENT = 1.5, 0.35, 8


def with_speakers(pieces: Sequence[Piece], count: int | None) -> list[Piece]:
    joined: list[Piece] = []
    for named in _named(pieces, count):
        if joined and _continues(joined[-1], named):
            joined[-1] += named
        else:
            joined.append(named)
    return joined


def _named(pieces: Sequence[Piece], count: int | None) -> Iterator[Piece]:
    parts = [part for piece in pieces for part in piece.parts or [piece]]
    embeddings = [part.embedding for part in parts if part.embedding is not None]
    seconds, levels = [part.scored.seconds for part in parts], [part.level for part in parts]
    speakers = iter(find_speakers(embeddings, seconds, levels, count))
    for piece in pieces:
        own = [replace(p, voice=Voice(speaker=next(speakers))) for p in piece.parts or [piece]]
        is_one_voice = len({part.voice for part in own}) == 1
        yield from [replace(piece, voice=own[0].voice)] if is_one_voice else own


def _continues(first: Piece, second: Piece) -> bool:
    before, after = first.scored, second.scored
    return (
        (first.voice, first.span) == (second.voice, second.span)
        and min(before.seconds, after.seconds) < _SCRAP
        and after.start - before.end < _LONGEST_GAP
        and after.end - before.start <= _LONGEST_SEGMENT
    )
