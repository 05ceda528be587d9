"""The default recipe: a linear probe on the frozen encoder. It needs NumPy alone."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from tonfall.arrays import Array
from tonfall.audio.augment import Elsewhere
from tonfall.corpus import Corpus
from tonfall.errors import CorpusError, UsageError
from tonfall.features.encoder import Encoder, NarrowBandEncoder
from tonfall.features.front_end import FrontEnd
from tonfall.learn.calibration import fit_discriminant, fit_stretch, fit_temperature
from tonfall.learn.holdout import inner_folds, speaker_groups
from tonfall.learn.probe import Rows, fit_probe, held_out_outputs
from tonfall.learn.task import Task
from tonfall.learn.workspace import Workspace
from tonfall.model import Model
from tonfall.model.heads.linear import Linear, LinearHead
from tonfall.recipes.recipe import Fitted, Recipe

_INNER_FOLDS = 3
_MOST_CALIBRATION_ROWS = 4500
# How far `adapt` wants a clip's own logit above the others.
_MARGIN = 6.0


class EncoderRecipe(Recipe):
    name = "encoder"
    source = "Ridge regression on the first layers of Whisper (Radford et al. 2022)."
    learns_continuous = True

    penalty: float = Field(default=0.4, gt=0)
    # Copies of each clip with another voice size, room, microphone, noise or telephone line.
    augment: int = Field(default=0, ge=0, le=16)
    narrow_band: bool = False

    def learn(self, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        front_end = NarrowBandEncoder() if self.narrow_band else Encoder()
        rows, folds = self._rows(corpus, task, workspace, front_end)
        some, outputs = self._held_out(rows, folds)
        held_out = (outputs, rows.answers[some], rows.weights[some])
        if task.kind == "classes":
            last_step = fit_discriminant(*held_out, speakers=speaker_groups(corpus).max() + 1)
        else:
            last_step = fit_stretch(*held_out)
        plain = fit_probe(rows, self.penalty).then(last_step)
        return Fitted(LinearHead(front_end=front_end, plain=plain))

    def relearn(self, model: Model, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        """Fit a second probe to what the model gets wrong, and add it."""
        if not isinstance(model.head, LinearHead):
            raise UsageError("This model's head is not the encoder recipe's. Train a new one.")
        rows, folds = self._rows(corpus, task, workspace, model.head.front_end)
        old = _widened(model.head.plain, len(task.targets), model.info.temperature)
        before = rows.through(old)
        errors = replace(rows, answers=_errors(before, rows.answers, task))
        change = fit_probe(errors, self.penalty)
        plain = Linear(weight=old.weight + change.weight, bias=old.bias + change.bias)
        temperature = 1.0
        if task.kind == "classes":
            some, changes = self._held_out(errors, folds)
            temperature = fit_temperature(
                before[some] + changes, rows.answers[some], rows.weights[some]
            )
        return Fitted(LinearHead(front_end=model.head.front_end, plain=plain), temperature)

    def _rows(
        self, corpus: Corpus, task: Task, workspace: Workspace, front_end: FrontEnd
    ) -> tuple[Rows, Array]:
        """The rows, in which each clip and each class counts alike, and their inner folds."""
        copies = [Elsewhere(seed=self.seed + copy) for copy in range(self.augment)]
        examples = workspace.examples(corpus, front_end, copies)
        answers = task.answers(corpus)[examples.clips]
        shares = examples.seconds / np.bincount(examples.clips, examples.seconds)[examples.clips]
        rows = Rows(examples.features, answers, task.balancing_weights(answers, shares))
        return rows, inner_folds(corpus, _INNER_FOLDS, self.seed)[examples.clips]

    def _held_out(self, rows: Rows, folds: Array) -> tuple[Array, Array]:
        some = np.random.default_rng(self.seed).permutation(len(rows)) < _MOST_CALIBRATION_ROWS
        return some, held_out_outputs(rows.where(some), folds[some], self.penalty)


def _widened(linear: Linear, outputs: int, temperature: float) -> Linear:
    """Calibrated logits, where a new label starts as the mean of the old ones."""
    known = len(linear.bias)
    weight = np.vstack([np.eye(known), np.full((outputs - known, known), 1 / known)]) / temperature
    return linear.then(Linear(weight=weight, bias=np.zeros(outputs)))


def _errors(outputs: Array, answers: Array, task: Task) -> Array:
    if task.kind == "continuous":
        return answers - outputs
    # Labels that the clips lack are left as they are, so the model does not forget them.
    shown = answers.any(axis=0)
    if shown.sum() < 2:
        raise CorpusError("Adapting needs clips of two labels or more. For one, see --neutral.")
    errors = _MARGIN * answers - outputs
    return (errors - errors[:, shown].mean(axis=1, keepdims=True)) * shown
