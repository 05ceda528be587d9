"""One feature vector per window with its label, and calibration on speakers held out of a fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tonfall.arrays import Array
from tonfall.corpus import Corpus
from tonfall.features.front_end import FrontEnd
from tonfall.learn.calibration import fit_temperature
from tonfall.learn.holdout import inner_folds
from tonfall.learn.task import Task
from tonfall.learn.workspace import Workspace

_FOLDS = 4


@dataclass(frozen=True)
class LabelledRows:
    """`answers` are one-hot, and `clips` indexes the corpus."""

    values: Array
    answers: Array
    clips: Array

    @classmethod
    def of(
        cls, corpus: Corpus, task: Task, front_end: FrontEnd, workspace: Workspace
    ) -> "LabelledRows":
        examples = workspace.examples(corpus, front_end)
        answers = task.answers(corpus)[examples.clips]
        return cls(np.stack(examples.features), answers, examples.clips)

    @property
    def classes(self) -> Array:
        return self.answers.argmax(axis=1)

    def where(self, chosen: Array) -> "LabelledRows":
        return LabelledRows(self.values[chosen], self.answers[chosen], self.clips[chosen])


def held_out_temperature(
    logits: Callable[[LabelledRows, Array], Array],
    rows: LabelledRows,
    corpus: Corpus,
    task: Task,
    seed: int,
) -> float:
    """Calibrates on a quarter of the speakers. `logits` learns from rows and scores values."""
    held = inner_folds([corpus[index] for index in rows.clips], _FOLDS, seed) == 0
    taught = rows.where(~held)
    # A label that was held out whole says nothing about the confidence of a model that knows it.
    scored = rows.where(held & np.isin(rows.classes, taught.classes))
    if not len(scored.values):
        return 1.0
    weights = task.balancing_weights(scored.answers)
    return fit_temperature(logits(taught, scored.values), scored.answers, weights)
