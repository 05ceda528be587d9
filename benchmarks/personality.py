"""The figures of the personality model's card: python benchmarks/personality.py CORPORA_FOLDER

Needs the `ffmpeg` program.
"""

import sys
from pathlib import Path

import numpy as np
from diarization_talks import TEST_PARTIES

import tonfall
from tonfall import Clip, Corpus, Model, Workspace
from tonfall.audio.augment import Augmentation
from tonfall.evaluation.metrics import ccc
from tonfall.learn import Task
from tonfall.learn.holdout import inner_folds
from tonfall.runtime.arrays import Array

sys.path.insert(0, str(Path(__file__).parents[1] / "training"))
from fit_personality import (
    PersonalityRecipe,
    fit_errors,
    fold_models,
    halves,
    held_out,
    held_out_errors,
)

WORKSPACE = Workspace()


class UnseenLine(Augmentation):
    """One of the lines of diarization's test set, whose codecs and filters no fit has seen."""

    def __call__(self, samples: Array, random: np.random.Generator) -> Array:
        return TEST_PARTIES[random.integers(len(TEST_PARTIES))](samples * (0.06 / samples.std()))


def reliability(models: list[Model], corpus: Corpus) -> Array:
    """For each trait, the correlation between a clip's halves, each through a line of its own."""
    first, second = (
        held_out(models[::2], h, WORKSPACE, UnseenLine())[0] for h in halves(corpus[::2])
    )
    both = ~np.isnan(first + second)[:, 0]
    return np.corrcoef(first[both].T, second[both].T).diagonal(first.shape[1])


def coverage(errors: Array, seconds: Array, corpus: Corpus, names: tuple[str, ...]) -> Array:
    """(whole clips and excerpts, traits). Each half of the speakers sets the other's intervals."""
    parts, covered = np.tile(inner_folds(corpus, 2, 1), 2), np.zeros(errors.shape)
    for own in (parts == 0, parts == 1):
        fitted = fit_errors(errors[~own], seconds[~own], names)
        reach = np.column_stack([fitted.interval(name, 0, seconds[own])[1] for name in names])
        covered[own] = np.abs(errors[own]) <= reach
    return covered.reshape(2, len(corpus), -1).mean(axis=1)


def explained(model: Model, clips: list[Clip]) -> dict[str, Array]:
    """The shares of each trait's variance over single sentences, by emotion and by speaker."""
    traits, _ = held_out([model] * len(clips), clips, WORKSPACE)
    scored, shares = ~np.isnan(traits[:, 0]), {}
    for column in ("emotion", "speaker"):
        groups = np.array([getattr(clip, column) for clip in clips])[scored]
        means = np.array([traits[scored][groups == group].mean(axis=0) for group in groups])
        shares[column] = means.var(axis=0) / traits[scored].var(axis=0)
    return shares


def measure(recipe: PersonalityRecipe) -> dict[str, Array]:
    corpus = tonfall.read_corpus(recipe.corpora / "sspnet")
    models = fold_models(recipe, corpus, WORKSPACE)
    names = models[0].labels
    errors, seconds = held_out_errors(models, corpus, WORKSPACE)
    truth = Task(ratings=names).targets_of(corpus)
    said = truth + errors[: len(corpus)]
    said = np.where(np.isnan(said), truth.mean(axis=0), said)  # As an evaluation does.

    def concordance(chosen: Array) -> Array:
        return np.array([ccc(*pair) for pair in zip(truth[chosen].T, said[chosen].T, strict=True)])

    speakers = np.unique([clip.speaker for clip in corpus], return_inverse=True)[1]
    pooled = [
        [np.bincount(speakers, c) / np.bincount(speakers) for c in a.T] for a in (truth, said)
    ]
    genders = np.array([clip.gender for clip in corpus])
    whole, excerpts = coverage(errors, seconds, corpus, names)
    actors = list(tonfall.read_corpus(recipe.corpora / "ravdess"))[::2]
    print(*names, sep=", ")
    return {
        "CCC": concordance(genders == genders),
        **{f"CCC, {gender}": concordance(genders == gender) for gender in ("female", "male")},
        "CCC, each speaker pooled": np.array([ccc(*pair) for pair in zip(*pooled, strict=True)]),
        "mean absolute error": np.abs(said - truth).mean(axis=0),
        "reliability": reliability(models, corpus),
        "coverage, whole clips": whole,
        "coverage, excerpts": excerpts,
        **{f"RAVDESS, variance by {k}": v for k, v in explained(models[0], actors).items()},
    }


if __name__ == "__main__":
    for figure, values in measure(PersonalityRecipe(corpora=Path(sys.argv[1]))).items():
        print(f"{figure:30}", values.round(3), f"mean {values.mean():.3f}")
