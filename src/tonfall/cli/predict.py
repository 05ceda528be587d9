"""tonfall predict"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tonfall.audio import Source
from tonfall.audio.files import find_audio
from tonfall.cli.options import (
    Channels,
    ChannelsOption,
    FormatOption,
    JobsOption,
    ModelOption,
    NeutralOption,
    OutputOption,
    open_model,
)
from tonfall.cli.output import choose_format, destination, note, track
from tonfall.errors import UsageError
from tonfall.model import Model
from tonfall.progress import silently
from tonfall.results.tables import Format, Row, write_rows


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input."),
    ],
    model_name: ModelOption = "emotion",
    neutral: NeutralOption = None,
    channels: ChannelsOption = Channels.MIX,
    jobs: JobsOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Give one result for each recording.

    Example: tonfall predict calls/ --channels split -o calls.csv
    """
    model = open_model(model_name, neutral)
    format = choose_format(format, output, Format.TABLE)
    if paths.count("-") > 1:
        raise UsageError("Standard input can be read only once. Give - once.")
    counts = {path: sum(1 for _ in sources(path)) for path in paths}
    failures = [
        f"There are no audio files in {path}." for path, count in counts.items() if not count
    ]
    for failure in failures:
        note(failure)
    every_source = (source for path in paths for source in sources(path))
    predictions = model.predict_many(every_source, channels=channels.value, jobs=jobs)
    failed = bool(failures)

    def rows() -> Iterator[Row]:
        nonlocal failed
        # Results that scroll by are their own progress display.
        show = silently if output is None and sys.stdout.isatty() else track
        total = sum(counts[path] for path in paths) if channels == Channels.MIX else None
        for prediction in show(predictions, "Predicting", total):
            if prediction.error:
                failed = True
                note(prediction.error)
            yield (
                replace(prediction, file="-") if prediction.file == "<stdin>" else prediction
            ).to_dict()

    with destination(output) as out:
        extra = ["channel"] if channels == Channels.SPLIT else []
        write_rows(rows(), record_columns(model, format, extra), format, out)
    if model.info.caveat:
        note(model.info.caveat)
    raise typer.Exit(int(failed))


def sources(path: str) -> Iterator[Source]:
    if path == "-":
        yield sys.stdin.buffer
    elif path and Path(path).is_dir():
        yield from find_audio(Path(path))
    else:
        yield path


def record_columns(model: Model, format: Format, extra: list[str]) -> list[str]:
    """The columns of a model's records. A table is for reading, so it leaves out the detail."""
    columns = ["file", *extra, "start", "end", "status"]
    scores = [f"scores.{label}" for label in model.labels]
    columns += ["emotion", "confidence"] if model.info.task == "classes" else []
    columns += ["language", "language_confidence"] if model.head.tells_language else []
    if format != Format.TABLE:
        return [*columns, *scores, "error"]
    return columns if model.info.task == "classes" else columns + scores
