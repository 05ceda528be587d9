"""tonfall wheel"""

import typer

from tonfall.cli.options import (
    JobsOption,
    ModelOption,
    NeutralOption,
    OutputOption,
    PathsArgument,
    open_model,
)
from tonfall.cli.output import destination, note, track
from tonfall.cli.predict import sources
from tonfall.errors import AudioError, UsageError
from tonfall.results.plutchik import PRIMARIES, primary_of, wheel_svg


def command(
    paths: PathsArgument,
    model_name: ModelOption = "emotion",
    neutral: NeutralOption = None,
    jobs: JobsOption = None,
    output: OutputOption = None,
) -> None:
    """Draw the recordings' mean scores on Plutchik's wheel of emotions, as SVG.

    Example: tonfall wheel call.m4a -o wheel.svg
    """
    if output and output.suffix.lower() not in ("", ".svg"):
        raise UsageError(f"The wheel is an SVG picture. Name it {output.with_suffix('.svg')}.")
    if paths.count("-") > 1:
        raise UsageError("Standard input can be read only once. Give - once.")
    model = open_model(model_name, neutral)
    if model.info.task != "classes" or not any(map(primary_of, model.labels)):
        names = ", ".join(primary.name for primary in PRIMARIES)
        raise UsageError(f"The wheel needs a model whose labels include some of: {names}.")
    found = {path: list(sources(path)) for path in paths}
    failures = [f"There are no audio files in {path}." for path in found if not found[path]]
    recordings = [source for path in paths for source in found[path]]
    predictions = model.predict_many(recordings, jobs=jobs)
    with destination(output) as out:
        heard = []
        for prediction in track(predictions, "Predicting", len(recordings)):
            if prediction.scores:
                heard.append(prediction.scores)
            elif prediction.error:
                failures.append(prediction.error)
            else:
                note(f"There is no speech in {prediction.file}.")
        for failure in failures:
            note(failure)
        if not heard:
            raise AudioError("There is nothing to draw. Give a recording that holds speech.")
        means = {label: sum(one[label] for one in heard) / len(heard) for label in model.labels}
        print(wheel_svg(means), file=out)
    if others := [f"{label} {mean:.0%}" for label, mean in means.items() if not primary_of(label)]:
        note(f"Not on the wheel: {', '.join(others)}.")
    raise typer.Exit(int(bool(failures)))
