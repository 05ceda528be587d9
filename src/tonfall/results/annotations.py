"""A timeline for other programs: subtitles, tiers of annotations, speaker turns and labels."""

import itertools
import mimetypes
import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path, PurePath
from typing import NamedTuple, Protocol

from tonfall.results.record import Legend, Prediction
from tonfall.results.summary import Summary
from tonfall.runtime.arrays import Array


class TimelineData(Protocol):
    """A timeline as writers see it. `duration`, in seconds, is known once it has been read."""

    name: str | None
    path: Path | None
    legend: Legend

    @property
    def duration(self) -> float: ...

    def __iter__(self) -> Iterator[Prediction]: ...

    def summary(self) -> Sequence[Summary]: ...

    def blocks(self) -> Iterator[Array]: ...


def speaker_name(segment: Prediction) -> str:
    return segment.speaker or (f"channel {segment.channel}" if segment.channel else "")


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def webvtt(timeline: TimelineData) -> Iterator[str]:
    """Written directly, so that each cue is out as soon as its segment is."""
    yield "WEBVTT\n"
    for cue in _cues(timeline):
        speaker, text = escape(cue.speaker, False), escape(cue.text, False)
        if cue.is_timed:
            tag = f"<v {speaker}>" if speaker else ""
            yield f"\n{clock(cue.start)} --> {clock(cue.end)}\n{tag}{text}\n"
        else:
            yield f"\nNOTE {speaker}: {text}\n" if speaker else f"\nNOTE {text}\n"


def subrip(timeline: TimelineData) -> Iterator[str]:
    import pysubs2

    subtitles = pysubs2.SSAFile()
    for cue in _cues(timeline):
        text = f"[{cue.speaker}]: {cue.text}" if cue.speaker else cue.text
        # SubRip has no escapes, so a word joiner keeps players from seeing a tag or an arrow.
        plain = re.sub(r"<(?=[/a-zA-Z])|\{(?=\\)|\\(?=[Nnh])|--(?=>)", "\\g<0>\u2060", text)
        subtitles.append(pysubs2.SSAEvent(round(cue.start * 1000), round(cue.end * 1000), plain))
    yield subtitles.to_string("srt", keep_ssa_tags=True)


def audacity_labels(timeline: TimelineData) -> Iterator[str]:
    for cue in _cues(timeline):
        text = f"{cue.speaker}: {cue.text}" if cue.speaker else cue.text
        yield f"{cue.start:.6f}\t{cue.end:.6f}\t{text}\n"


def rttm(timeline: TimelineData, taken: set[str] | None = None) -> Iterator[str]:
    """A recording goes by its file's stem, or by its whole path if another has `taken` that."""
    taken = set() if taken is None else taken
    path = PurePath("" if timeline.name == "-" else timeline.name or "")
    numbered = (f"{path.stem or 'recording'}-{n}" for n in itertools.count(len(taken) + 1))
    names = itertools.chain([path.stem, path.as_posix() if path.stem else ""], numbered)
    taken.add(recording := next(name for name in map(_one_word, names) if name not in taken))
    for segment in timeline:
        if (
            segment.status in ("ok", "too_short")
            and segment.start is not None
            and segment.end is not None
        ):
            yield (
                f"SPEAKER {recording} {segment.channel or 1} {segment.start:.3f} "
                f"{segment.end - segment.start:.3f} <NA> <NA> {_one_word(speaker_name(segment))} "
                "<NA> <NA>\n"
            )


def textgrid(timeline: TimelineData) -> Iterator[str]:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    tiers = _tiers(timeline)
    # Praat refuses an empty span, and ends are rounded to a millisecond.
    length = max([0.001, round(timeline.duration, 3), *(cues[-1].end for cues in tiers.values())])
    bounds = {"xmin": 0, "xmax": length}
    described = [
        {"class": "IntervalTier", "name": name, "entries": [cue[:3] for cue in cues]} | bounds
        for name, cues in tiers.items()
    ]
    yield getTextgridAsStr({"tiers": described} | bounds, "long_textgrid", True)


def elan(timeline: TimelineData) -> Iterator[str]:
    from pympi import Elan

    document = Elan.Eaf(author="tonfall")
    document.remove_tier("default")
    if timeline.name not in (None, "-"):
        # An upload has no path, and ELAN then looks beside the document.
        file = _one_line(PurePath(timeline.name or "").name)
        url = timeline.path.absolute().as_uri() if timeline.path else f"file:///{file}"
        document.add_linked_file(url, f"./{file}", mimetypes.guess_type(file)[0] or "audio/*")
    for name, cues in _tiers(timeline).items():
        document.add_tier(name, part=cues[0].speaker or None)
        for cue in cues:
            document.add_annotation(name, round(cue.start * 1000), round(cue.end * 1000), cue.text)
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{Elan.to_string(document)}\n'


class _Cue(NamedTuple):
    """A record without times, for a recording or channel without speech, spans all of it."""

    start: float
    end: float
    text: str
    speaker: str
    is_timed: bool


def _cues(timeline: TimelineData) -> Iterator[_Cue]:
    """In order of their start. Only the lines of a transcript can come in another."""
    has_lines = "coverage" in timeline.legend.fields
    for segment in sorted(timeline, key=lambda line: line.start or 0) if has_lines else timeline:
        if segment.status == "error":
            continue
        start, end = segment.start or 0, timeline.duration if segment.end is None else segment.end
        text = f"[{_label(segment)}] {segment.text}" if segment.text else _label(segment)
        times = round(start, 3), round(max(end, start + 0.001), 3)
        yield _Cue(
            *times, _one_line(text), _one_line(speaker_name(segment)), segment.end is not None
        )


def _tiers(timeline: TimelineData) -> dict[str, list[_Cue]]:
    """A tier for each speaker. A cue that would overlap in its tier goes to a further one."""
    tiers: dict[str, list[_Cue]] = {}
    for cue in sorted(_cues(timeline)):
        speaker = cue.speaker or "speech"
        names = itertools.chain([speaker], (f"{speaker} ({n})" for n in itertools.count(2)))
        name = next(name for name in names if name not in tiers or tiers[name][-1].end <= cue.start)
        tiers.setdefault(name, []).append(cue)
    return tiers


def _label(segment: Prediction) -> str:
    if segment.scores is None:
        return segment.status.replace("_", " ")
    return segment.emotion or ", ".join(f"{k} {value:.2f}" for k, value in segment.scores.items())


def _one_line(text: str) -> str:
    """Without what XML forbids. Joiners and marks of direction stay, since scripts need them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)


def _one_word(name: str) -> str:
    return "_".join(_one_line(name).split()) or "<NA>"
