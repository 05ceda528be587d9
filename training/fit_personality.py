"""The built-in personality model: its recipe, and the errors behind its intervals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np
from pydantic import Field
from telephone_lines import PoorLine

from tonfall import Clip, Corpus, Model, Workspace, read_corpus
from tonfall.audio import Segment, pool
from tonfall.audio.augment import Augmentation
from tonfall.features.front_end import FrontEnd
from tonfall.learn import Task
from tonfall.learn.holdout import inner_folds
from tonfall.model.calibration import TraitErrors
from tonfall.recipes.encoder import EncoderRecipe
from tonfall.runtime.arrays import Array
from tonfall.runtime.grouping import group_by

FOLDS = 10
# Of each corpus, every so-manyth clip shows what an emotion or a language does to the features.
ACTED, READ = {"emodb": 1, "banglaser": 3, "crema-d": 7}, {"everyday": 5}
# Beside the whole clips of 10 s, excerpts of this length show how the error falls with more speech.
EXCERPT_SECONDS, HALF_SECONDS = 3.5, 5
# How much each kind of change is discounted, per feature. The folds guided them.
EMOTION_WEIGHT, LANGUAGE_WEIGHT, HALVES_WEIGHT = 0.05, 0.25, 2.5


class PersonalityRecipe(EncoderRecipe):
    """`encoder` with more to discount. A model is saved as one of that recipe."""

    corpora: Path = Field(exclude=True)
    penalty: float = 1.6
    invariance: float = 2.0
    narrow_band: bool | None = True

    def unwanted_changes(self, corpus: Corpus, front_end: FrontEnd, workspace: Workspace) -> Array:
        """What another channel, emotion or language does, and how a clip's two halves differ."""

        def features(steps: dict[str, int]) -> list[tuple[Clip, Array]]:
            clips = [c for n, step in steps.items() for c in read_corpus(self.corpora / n)[::step]]
            rows = workspace.rows(clips, Task(), front_end)
            return list(zip((clips[index] for index in rows.clips), rows.matrix, strict=True))

        acted = []
        for own in group_by(features(ACTED), lambda row: (row[0].corpus, row[0].speaker)).values():
            mean = np.mean([vector for _, vector in own], axis=0)
            acted += [(clip, vector - mean) for clip, vector in own]
        first, second = (workspace.speech(h, [front_end], PoorLine()) for h in halves(corpus))
        differences = [
            (_mean_features(one, front_end) - _mean_features(other, front_end)) / 2
            for one, other in zip(first, second, strict=True)
            if one and other
        ]
        parts = {
            EMOTION_WEIGHT: _group_means(acted, attrgetter("corpus", "gender", "emotion")),
            LANGUAGE_WEIGHT: _group_means(features(READ), attrgetter("language")),
            HALVES_WEIGHT: np.array(differences),
        }
        weighted = [part * (weight / part.shape[1]) ** 0.5 for weight, part in parts.items()]
        channels = super().unwanted_changes(corpus, front_end, workspace)
        return np.vstack([channels, *weighted], dtype=np.float32, casting="same_kind")


def halves(clips: Sequence[Clip]) -> list[list[Clip]]:
    bounds = (0, HALF_SECONDS), (HALF_SECONDS, None)
    return [[replace(clip, start=start, end=end) for clip in clips] for start, end in bounds]


def _mean_features(segments: Sequence[Segment], front_end: FrontEnd) -> Array:
    return pool(replace(one, outputs=one.features(front_end)) for one in segments).outputs


def _group_means(rows: list[tuple[Clip, Array]], key: Callable[[Clip], object]) -> Array:
    """Less the overall mean. Each counts as much as its rows together would."""
    centre = np.mean([vector for _, vector in rows], axis=0)
    groups = [np.array([v for _, v in own]) for own in group_by(rows, lambda r: key(r[0])).values()]
    return np.array([(own.mean(axis=0) - centre) * len(own) ** 0.5 for own in groups])


def fold_models(recipe: EncoderRecipe, corpus: Corpus, workspace: Workspace) -> list[Model]:
    """For each clip, a model that never saw its speaker."""
    folds = inner_folds(corpus, FOLDS, 0)
    others = (corpus.subset(np.flatnonzero(folds != fold)) for fold in range(FOLDS))
    models = [recipe.fit(clips, workspace) for clips in others]
    return [models[fold] for fold in folds]


def held_out(
    models: list[Model], clips: list[Clip], workspace: Workspace, line: Augmentation | None = None
) -> tuple[Array, Array]:
    """Each clip's traits by its own model, and its seconds of speech. NaN without speech."""
    traits, seconds = np.full((len(clips), len(models[0].labels)), np.nan), np.ones(len(clips))
    speech = workspace.speech(clips, models[0].head.front_ends, line)
    for index, (model, segments) in enumerate(zip(models, speech, strict=True)):
        if total := pool(map(model.score, segments)):
            traits[index], seconds[index] = total.outputs, total.seconds
    return traits, seconds


def held_out_errors(
    models: list[Model], corpus: Corpus, workspace: Workspace
) -> tuple[Array, Array]:
    """Of the whole clips and then of their excerpts, with the seconds of each."""
    clips = [*corpus, *(replace(clip, start=0, end=EXCERPT_SECONDS) for clip in corpus)]
    traits, seconds = held_out(2 * models, clips, workspace)
    return traits - Task(ratings=models[0].labels).targets_of(clips), seconds


def fit_errors(errors: Array, seconds: Array, names: tuple[str, ...]) -> TraitErrors:
    """Least squares on the squared errors, then scaled so that the intervals cover their share."""
    known = ~np.isnan(errors[:, 0])
    errors, terms = errors[known], np.column_stack([np.ones(known.sum()), 1 / seconds[known]])
    parts = np.linalg.lstsq(terms, errors**2)[0].clip(1e-5)
    unit = TraitErrors(lasting={"": 1}, passing={"": 0})
    needed = np.quantile(np.abs(errors) / np.sqrt(terms @ parts), unit.coverage, axis=0)
    parts *= (needed / unit.interval("", 0, 1)[1]) ** 2
    lasting, passing = (dict(zip(names, part.round(6).tolist(), strict=True)) for part in parts)
    return TraitErrors(lasting=lasting, passing=passing)


def build_personality(corpora: Path, workspace: Workspace) -> Model:
    corpus, recipe = read_corpus(corpora / "sspnet"), PersonalityRecipe(corpora=corpora)
    model = recipe.fit(corpus, workspace)
    errors = held_out_errors(fold_models(recipe, corpus, workspace), corpus, workspace)
    return Model(model.fitted.model_copy(update={"traits": fit_errors(*errors, model.labels)}))
