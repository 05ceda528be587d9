"""tonfall train"""

from pathlib import Path

from tonfall.cli.output import track
from tonfall.corpus import read_corpus
from tonfall.learn.workspace import Workspace
from tonfall.recipes import train


def command(corpora: list[Path], output: Path) -> None:
    """Train a model."""
    train(read_corpus(*corpora), workspace=Workspace(track=track)).save(output)
