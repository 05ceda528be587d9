"""What the commands share: options that mean the same in each, notes and progress."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from tonfall.cluster import connect
from tonfall.errors import UsageError
from tonfall.model.catalogue import BUILT_IN, STANDARD
from tonfall.pipeline import Model, load
from tonfall.results import ROW_FORMATS, Format
from tonfall.text.transcriber import DEFAULT_SIZE


def format_option(offered: Sequence[Format]) -> Any:
    default = f"from the file's ending, else {offered[0]}"
    return typer.Option(
        "--format", "-f", metavar="NAME", show_default=default, help=f"{', '.join(offered)}."
    )


def number_option(help: str, least: float = 0, **details: Any) -> Any:
    return typer.Option(metavar="N", min=least, help=help, **details)


MODEL_HELP = f"{', '.join(BUILT_IN)} or a model folder."
ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP)]
ModelOption = Annotated[str, typer.Option("--model", "-m", metavar="NAME|DIR", help=MODEL_HELP)]
ModelsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        "-m",
        metavar="NAME|DIR",
        show_default=", ".join(STANDARD),
        help=f"{MODEL_HELP} Repeat it for more.",
    ),
]
NeutralOption = Annotated[
    Path | None,
    typer.Option(
        metavar="CLIP",
        exists=True,
        dir_okay=False,
        help="A few seconds of the same speaker's calm speech, as a baseline.",
    ),
]
TranscribeOption = Annotated[
    bool, typer.Option("--transcribe", help="Add the words, and score them with the voice.")
]
LanguageOption = Annotated[
    str | None,
    typer.Option(
        metavar="CODE", show_default="found for each speaker", help="The words' language."
    ),
]
WhisperOption = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE|DIR", show_default=DEFAULT_SIZE, help="The Whisper that transcribes."
    ),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", min=1, show_default="all", help="Cores to use."),
]
DeviceOption = Annotated[str, typer.Option(metavar="NAME", help="cpu, or a GPU: cuda or cuda:N.")]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
FormatOption = Annotated[str | None, format_option(ROW_FORMATS)]
OutputOption = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", dir_okay=False, help="Write here, not to the terminal."
    ),
]


def sources(paths: Sequence[str]) -> list[Any]:
    if paths.count("-") > 1:
        raise UsageError("Standard input can be read only once. Give - once.")
    return [sys.stdin.buffer if path == "-" else path for path in paths]


def open_model(name: str, neutral: Path | None = None, device: str = "cpu") -> Model:
    model = load(name, device=device)
    return model if neutral is None else model.with_neutral(neutral)


def open_cluster(address: str | None) -> AbstractContextManager[Executor | None]:
    return nullcontext() if address is None else connect(address)


_SECONDS_BEFORE_BAR = 1.0


def note(sentence: str) -> None:
    print(sentence, file=sys.stderr)


def track[Item](items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    """Pass the items through, with a progress bar on a terminal once the work proves long."""
    remaining, deadline = iter(items), time.monotonic() + _SECONDS_BEFORE_BAR
    for done, item in enumerate(remaining, 1):
        yield item
        if time.monotonic() > deadline and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            console = Console(stderr=True)
            with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
                yield from bar.track(remaining, total, completed=done, description=label)
