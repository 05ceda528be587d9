"""Records, summaries and whole timelines, in whichever format was chosen."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from tonfall.errors import UsageError, unknown_name
from tonfall.results import annotations
from tonfall.results.annotations import TimelineData
from tonfall.results.formats import ROW_FORMATS, Format
from tonfall.results.page import timeline_page
from tonfall.results.record import Legend
from tonfall.results.summary import Summary, answer, ranked
from tonfall.results.tables import Row, write_rows
from tonfall.runtime.progress import Notify, ignore

DOCUMENTS: dict[Format, Callable[[TimelineData], Iterator[str]]] = {
    Format.VTT: annotations.webvtt,
    Format.SRT: annotations.subrip,
    Format.TEXTGRID: annotations.textgrid,
    Format.EAF: annotations.elan,
    Format.RTTM: annotations.rttm,
    Format.AUDACITY: annotations.audacity_labels,
    Format.HTML: timeline_page,
}
TIMELINE_FORMATS = (*ROW_FORMATS, *DOCUMENTS)


def write_records(
    rows: Iterable[Row], legend: Legend, format: Format, out: IO[str], widest: Sequence[Row] = ()
) -> None:
    """Each row is written at once. `widest` has examples of long names, for a table's widths."""
    examples: list[Row] = [
        {"start": 9999.0, "end": 9999.0, "status": "no_speech", "final": False},
        *({"emotion": label} for label in legend.labels),
        *widest,
    ]
    write_rows(rows, legend.columns(brief=format == Format.TABLE), format, out, widest=examples)


def write_summaries(
    summaries: Iterable[Summary], legend: Legend, sort: str | None, format: Format, out: IO[str]
) -> None:
    brief = format == Format.TABLE
    rows = (summary_row(summary, sort, brief=brief) for summary in summaries)
    if format in (Format.JSON, Format.JSONL):
        rows = (summary.to_dict() for summary in summaries)
    write_rows(rows, legend.summary_columns(sort, brief=brief), format, out)


def summary_row(summary: Summary, sort: str | None, *, brief: bool = False) -> dict[str, Any]:
    """With the columns that only people need."""
    row = summary.to_dict()
    if sort and summary.peaks:
        row["listen_at"] = annotations.clock(int(summary.peaks[sort]["start"]))[:-4]
    if not brief:
        return row
    shares = sorted((summary.shares or {}).items(), key=lambda share: -share[1])
    time = ", ".join(f"{label} {share:.0%}" for label, share in shares if share)
    return {"channel": "all", "speaker": "all", "time": time} | row


def summaries_of(
    timelines: Iterable[TimelineData], legend: Legend, sort: str | None
) -> Iterable[Summary]:
    if sort is None:
        return (row for timeline in timelines for row in timeline.summary())
    if sort not in legend.peak_keys:
        raise unknown_name("label to sort by", sort, legend.peak_keys)
    return ranked((timeline.summary() for timeline in timelines), sort)


def document(timeline: TimelineData, format: str) -> Iterator[str]:
    if format not in DOCUMENTS:
        raise unknown_name("document format", format, DOCUMENTS)
    # Nothing is written of a recording that cannot be read at all.
    if any(record.status != "error" for record in timeline):
        yield from DOCUMENTS[Format(format)](timeline)


def check_room(format: Format, recordings: int, summary: bool) -> None:
    if format in DOCUMENTS and (summary or (recordings > 1 and format != Format.RTTM)):
        raise UsageError(
            f"The format {format} holds the segments of one recording. For a summary or several "
            f"recordings, choose from: {', '.join(ROW_FORMATS)}."
        )


def write_timelines(
    timelines: Iterable[TimelineData],
    legend: Legend,
    format: Format,
    out: IO[str],
    summary: bool = False,
    sort: str | None = None,
    widest: Sequence[Row] = (),
    notify: Notify = ignore,
) -> None:
    """The segments, or only their summary. A table has both. `notify` gets a ranking's answer."""
    summaries: list[Summary] = []

    def segments() -> Iterator[Row]:
        for timeline in timelines:
            yield from (record.to_dict() for record in timeline)
            if format == Format.TABLE:
                summaries.extend(timeline.summary())

    if format in DOCUMENTS:
        taken: set[str] = set()
        for count, timeline in enumerate(timelines, 1):
            check_room(format, count, summary)
            is_rttm = format == Format.RTTM
            for text in (
                annotations.rttm(timeline, taken) if is_rttm else document(timeline, format)
            ):
                print(text, end="", file=out, flush=True)
    elif summary:
        rows = summaries_of(timelines, legend, sort)
        write_summaries(rows, legend, sort, format, out)
        if sort and sort not in legend.ratings:
            notify(answer(rows, sort))
    else:
        write_records(segments(), legend, format, out, widest)
        if format == Format.TABLE:
            out.write("\n")
            write_summaries(summaries, legend, None, format, out)
