"""The commands that score recordings: predict, timeline, embed and wheel."""

import itertools
import sys
from pathlib import Path
from typing import Annotated

import typer

from tonfall.cli import options
from tonfall.cli.options import format_option, note, open_cluster, open_model, sources, track
from tonfall.errors import AudioError, UsageError
from tonfall.pipeline.inputs import Inputs
from tonfall.pipeline.options import Channels
from tonfall.pipeline.words import Role
from tonfall.results import Format, Output
from tonfall.results.plutchik import PRIMARIES, primary_of, wheel_svg
from tonfall.results.writers import TIMELINE_FORMATS
from tonfall.runtime.progress import Track, silently

PathsArgument = Annotated[
    list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input.")
]
SpansOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE|DIR", help="One result for each line of this transcript."),
]
ChannelsOption = Annotated[
    Channels,
    typer.Option(metavar="mix|split", help="Mix the channels, or treat each as a speaker."),
]


def predict(
    paths: PathsArgument,
    model_name: options.ModelOption = "emotion",
    neutral: options.NeutralOption = None,
    channels: ChannelsOption = "mix",
    transcribe: options.TranscribeOption = False,
    language: options.LanguageOption = None,
    whisper: options.WhisperOption = None,
    jobs: options.JobsOption = None,
    device: options.DeviceOption = "cpu",
    cluster: options.ClusterOption = None,
    format: options.FormatOption = None,
    output: options.OutputOption = None,
) -> None:
    """Give one result for each recording.

    With -o, a job that was stopped goes on from where it was when it is run again.

    Example: tonfall predict calls/ --channels split -o calls.csv
    """
    model = open_model(model_name, neutral).on(device)
    progress = track if transcribe else _unless_scrolling(output)
    with open_cluster(cluster) as executor:
        predictions = model.predict_many(
            sources(paths),
            channels=channels,
            transcribe=transcribe,
            language=language,
            whisper=whisper,
            jobs=jobs,
            executor=executor,
            track=progress,
        )
        predictions.save(output or "-", format, notify=note)
    if model.info.caveat:
        note(model.info.caveat)
    raise typer.Exit(int(bool(predictions.errors)))


def timeline(
    paths: PathsArgument,
    model_name: options.ModelOption = "emotion",
    neutral: options.NeutralOption = None,
    channels: ChannelsOption = "mix",
    speakers: Annotated[
        str,
        typer.Option(
            metavar="auto|N|N-M|none|FILE|DIR",
            help="Speaker diarization: with any count, a given one or a range; none; or from RTTM.",
        ),
    ] = "auto",
    spans: SpansOption = None,
    transcribe: options.TranscribeOption = False,
    language: options.LanguageOption = None,
    whisper: options.WhisperOption = None,
    use_text: Annotated[
        bool, typer.Option("--use-text", help="Score the words of --spans with the voice.")
    ] = False,
    role: Annotated[
        Role | None,
        typer.Option(metavar="customer|agent", help="Show only this party of a service call."),
    ] = None,
    summary: Annotated[
        bool, typer.Option("--summary", help="Write only a row per recording and speaker.")
    ] = False,
    sort: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Rank the summary by upset, a label, arousal or valence."),
    ] = None,
    jobs: options.JobsOption = None,
    device: options.DeviceOption = "cpu",
    cluster: options.ClusterOption = None,
    format: Annotated[str | None, format_option(TIMELINE_FORMATS)] = None,
    output: options.OutputOption = None,
) -> None:
    """Tell who speaks when in long recordings, how each one sounds, and where to listen.

    With -o, a job that was stopped goes on from where it was when it is run again.

    Example: tonfall timeline calls/ --sort upset -o calls.xlsx
    """
    model = open_model(model_name, neutral).on(device)
    comes_at_once = speakers == "none" and not (summary or sort or transcribe)
    with open_cluster(cluster) as executor:
        timelines = model.timelines(
            sources(paths),
            channels=channels,
            speakers=speakers,
            spans=spans,
            transcribe=transcribe,
            language=language,
            whisper=whisper,
            use_text=use_text,
            role=role,
            jobs=jobs,
            executor=executor,
            track=_unless_scrolling(output) if comes_at_once else track,
        )
        timelines.save(output or "-", format, summary=summary, sort=sort, notify=note)
    if model.info.caveat:
        note(model.info.caveat)
    raise typer.Exit(int(bool(timelines.errors)))


def embed(
    paths: PathsArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="FILE.parquet or FILE.npz.")
    ],
    spans: SpansOption = None,
    jobs: options.JobsOption = None,
    device: options.DeviceOption = "cpu",
    cluster: options.ClusterOption = None,
    format: Annotated[str | None, format_option([Format.NPZ, Format.PARQUET])] = None,
) -> None:
    """Give one vector for each recording or span, for a classifier of your own.

    A PATH may be a manifest. A job that was stopped goes on from where it was when run again.

    Example: tonfall embed calls/ -o calls.npz
    """
    # Not at the top, where they would slow the start of the other commands.
    from tonfall.corpus import read_corpus
    from tonfall.io.table_files import READABLE_SUFFIXES

    manifests = {path for path in paths if Path(path).suffix.lower() in READABLE_SUFFIXES}
    given = [read_corpus(one) if one in manifests else one for one in sources(paths)]
    model = open_model("emotion").on(device)
    with open_cluster(cluster) as executor:
        embeddings = model.embed_many(given, spans=spans, jobs=jobs, executor=executor, track=track)
        embeddings.save(output, format, notify=note)
    raise typer.Exit(int(bool(embeddings.errors)))


def wheel(
    paths: PathsArgument,
    model_name: options.ModelOption = "emotion",
    neutral: options.NeutralOption = None,
    jobs: options.JobsOption = None,
    output: options.OutputOption = None,
) -> None:
    """Draw the recordings' mean scores on Plutchik's wheel of emotions, as SVG.

    Example: tonfall wheel call.m4a -o wheel.svg
    """
    model, recordings = open_model(model_name, neutral), sources(paths)
    inputs = itertools.chain(model.files, Inputs(recordings).files())
    picture = Output(output, [Format.SVG]).protect(inputs)
    if not any(map(primary_of, model.fitted.legend.labels)):
        names = ", ".join(primary.name for primary in PRIMARIES)
        raise UsageError(f"The wheel needs a model whose labels include some of: {names}.")
    predictions = model.predict_many(recordings, jobs=jobs, track=track)
    with picture.open() as out:
        scores = []
        for prediction in predictions:
            if prediction.scores:
                scores.append(prediction.scores)
            else:
                note(prediction.error or f"There is no speech in {prediction.file}.")
        if not scores:
            raise AudioError("There is nothing to draw. Give a recording that holds speech.")
        means = {label: sum(one[label] for one in scores) / len(scores) for label in model.labels}
        print(wheel_svg(means), file=out)
    if others := [f"{label} {mean:.0%}" for label, mean in means.items() if not primary_of(label)]:
        note(f"Not on the wheel: {', '.join(others)}.")
    raise typer.Exit(int(bool(predictions.errors)))


def _unless_scrolling(output: Path | None) -> Track:
    """Results that scroll by are their own progress display."""
    return silently if str(output or "-") == "-" and sys.stdout.isatty() else track
