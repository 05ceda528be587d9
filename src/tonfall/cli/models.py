"""The commands about a model itself: card and fetch."""

import sys
from typing import Annotated

import numpy as np
import typer

from tonfall.audio import RATE
from tonfall.cli.options import (
    MODEL_HELP,
    DeviceOption,
    ModelsOption,
    OutputOption,
    WhisperOption,
    note,
    open_model,
)
from tonfall.encoder.front_ends import FAST_FEATURES, EncoderFeatures
from tonfall.model.catalogue import CARDS, STANDARD, find_folder, model_card
from tonfall.pipeline.words import Words
from tonfall.results import Format, Output
from tonfall.runtime.storage import cache_folder


def card(
    model: Annotated[
        str, typer.Argument(metavar="[NAME|DIR]", help=f"text, {MODEL_HELP}")
    ] = "emotion",
    output: OutputOption = None,
) -> None:
    """Show a model's card: its training data and terms, results, weak points and intended use.

    Example: tonfall card personality
    """
    text = model_card(model)
    read = () if model in CARDS else find_folder(model).iterdir()
    with Output(output, [Format.MARKDOWN]).protect(read).open() as out:
        if out is sys.stdout and out.isatty():
            from rich import print as print_rich
            from rich.markdown import Markdown

            print_rich(Markdown(text))
        else:
            out.write(text)


def fetch(
    model_names: ModelsOption = None,
    transcribe: Annotated[
        bool, typer.Option("--transcribe", help="Also Whisper and the text model, 1.4 GB.")
    ] = False,
    use_text: Annotated[
        bool, typer.Option("--use-text", help="Also the text model alone, 0.5 GB.")
    ] = False,
    whisper: WhisperOption = None,
    device: DeviceOption = "cpu",
) -> None:
    """Fetch and build everything that is needed to work offline.

    Example: tonfall fetch --model emotion
    """
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, RATE)
    # `embed` and speaker diarization need these, whatever the model reads.
    for front_end in (EncoderFeatures(), FAST_FEATURES):
        front_end.prepare(device)
    for name in model_names or STANDARD:
        model = open_model(name, device=device)
        model.prepare()
        model.predict(noise, RATE)  # The VAD is built on its first use.
        note(f"{name} is ready.")
    transcribe = transcribe or bool(whisper)
    if words := Words(transcribe, whisper=whisper, use_text=use_text and not transcribe):
        words.prepare()
        note(f"{'Transcription' if transcribe else 'The text model'} is ready.")
    if not model_names:
        note("emotion-large needs 1.5 GB more: tonfall fetch -m emotion-large")
    note(f"To work offline, keep {cache_folder()}. Elsewhere, set TONFALL_CACHE to a copy of it.")
