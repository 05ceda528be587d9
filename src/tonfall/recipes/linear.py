"""What recipes share whose head is linear in the encoder's features: how they adapt."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from tonfall.audio.augment import Augmentation, RandomChannel
from tonfall.corpus import Corpus
from tonfall.encoder.encoder import Encoder
from tonfall.encoder.front_ends import EncoderFeatures, EncoderName
from tonfall.errors import CorpusError, UsageError
from tonfall.learn import Rows, Task, Workspace
from tonfall.learn.nuisance import NEUTRAL_SPEECH, NUISANCE, Kernel, read_variation
from tonfall.model import Linear, LinearHead
from tonfall.pipeline import Model
from tonfall.recipes.recipe import Fitted, Recipe
from tonfall.runtime.arrays import Array, softmax

# A correction scatters some neutral speech into emotions, which this much on its logit offsets.
_NEUTRAL_LEAD = 0.25
# The weights of the changes of the features on which a correction costs more.
_NUISANCE_WEIGHT, _NEUTRAL_SPEECH_WEIGHT = 0.6, 0.05
_MOST_STEPS = 300
# Up to here, the products of all pairs of rows cost less than the steps would without them.
_MOST_ROWS_FOR_A_KERNEL = 4096


class LinearRecipe(Recipe):
    """A head's outputs are the logits, then the contrast logits or the learned ratings."""

    encoder: EncoderName = Field(
        default="small",
        description="The frozen network that encodes speech, in order of accuracy and of time.",
    )
    augment: int = Field(
        default=0,
        ge=0,
        le=16,
        description="Copies of each clip with another speed, room, microphone, noise or line.",
    )
    adapt_augment: int = Field(
        default=4, ge=0, le=16, description="For `adapt`: takes the place of `augment`."
    )
    adapt_penalty: float = Field(
        default=0.1,
        gt=0,
        description="For `adapt`: the penalty per feature. A lower one follows the new clips more "
        "closely.",
    )

    def front_end(self) -> EncoderFeatures:
        return EncoderFeatures.of(self.encoder)

    def augmentations(self, *, adapting: bool = False) -> tuple[Augmentation, ...]:
        copies = self.adapt_augment if adapting else self.augment
        return tuple(RandomChannel(seed=self.seed + copy) for copy in range(copies))

    def adapt_head(self, model: Model, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        """Add a correction for each part of the task that the clips have targets for."""
        if not isinstance(model.head, LinearHead):
            raise UsageError(f"This model's head is not that of '{self.name}'. Train a new one.")
        encoder = self.front_end().encoder
        if getattr(model.head.front_end, "encoder", None) is not encoder:
            raise UsageError("A model keeps its encoder. Leave that setting out, or train anew.")
        old = _without_neighbours(model.head, corpus, workspace)
        known, labels = len(model.info.class_labels), len(task.labels)
        if labels > known:
            old = old.then(_widening(len(old.plain.bias), known, labels, old.has_contrast))
        head, width = old, len(old.plain.bias)
        for part in task.parts(corpus):
            if not (clips := part.labelled(corpus)):
                continue
            if part.labels and len(clips.labels) < 2:
                raise CorpusError("Adapting needs two labels or more. For one, see --neutral.")
            rows = workspace.rows(clips, part, old.front_end, self.augmentations(adapting=True))
            scale = model.info.temperature if part.labels else 1
            # A model that takes neutral speech for an emotion has nothing there to keep.
            typical = old(read_variation(encoder, NEUTRAL_SPEECH).mean)[:labels]
            if anchored := bool(part.labels) and task.labels[typical.argmax()] == "neutral":
                lead = np.eye(width)[typical.argmax()] * _NEUTRAL_LEAD * scale
                head = head.plus(Linear(weight=0 * old.plain.weight, bias=lead))
            outputs, placed = rows.through(head), placing(part, task, width).weight
            fitting = encoder, rows.balanced(part), outputs @ placed / scale, self.adapt_penalty
            change = fit_correction(*fitting, logits=bool(part.labels), anchored=anchored)
            if part.labels and old.has_contrast:
                logits, contrasts = outputs[:, :labels], outputs[:, labels : 2 * labels]
                placed[labels : 2 * labels] = np.eye(labels) * _size(contrasts) / _size(logits)
            head = head.plus(change.then(Linear.of(placed * scale)))
        kept = model.fitted
        return Fitted(head, kept.info.temperature, kept.context, calibration=kept.calibration)


def fit_correction(
    encoder: Encoder, rows: Rows, before: Array, penalty: float, *, logits: bool, anchored: bool
) -> Linear:
    """The smallest change to the outputs `before` that fits, by cross-entropy or squared error.

    An `anchored` change is zero at the mean of neutral speech, and small where that varies.
    """
    nuisance, neutral = read_variation(encoder, NUISANCE), read_variation(encoder, NEUTRAL_SPEECH)
    is_small, width = len(rows) <= _MOST_ROWS_FOR_A_KERNEL, len(nuisance.std)
    rows = rows if is_small else replace(rows, features=rows.matrix)
    unwanted = _NUISANCE_WEIGHT * nuisance.changes
    if anchored:
        unwanted = np.vstack([unwanted, _NEUTRAL_SPEECH_WEIGHT * neutral.changes])
    origin, intercept = (neutral.mean, 0) if anchored else (rows.matrix.mean(axis=0), width)
    kernel = Kernel(rows, origin, nuisance.std, unwanted)
    products = kernel.columns(np.arange(len(rows))) if is_small else None
    shares = rows.weights[:, None] * len(np.unique(rows.clips)) / len(rows) / (penalty * width)

    def moved(errors: Array) -> Array:
        """The change of the rows' outputs that these errors call for."""
        duals = (errors * shares).astype(np.float32)
        change = rows.through(kernel.linear(duals)) if products is None else products @ duals
        return change + intercept * duals.sum(axis=0)

    eigenvector = np.random.default_rng(0).standard_normal((len(rows), 1))
    for _ in range(20):
        eigenvector = moved(eigenvector / (np.linalg.norm(eigenvector) + 1e-12))
    # Nesterov's descent, since the base install has no SciPy. Neither loss curves by over a half.
    condition = 1 + 0.55 * np.linalg.norm(eigenvector)
    momentum = (condition**0.5 - 1) / (condition**0.5 + 1)
    errors = ahead = np.zeros(before.shape)
    for _ in range(min(_MOST_STEPS, round(8 * condition**0.5))):
        outputs = before + moved(ahead)
        wanted = rows.targets - softmax(outputs) if logits else (rows.targets - outputs) / 4
        errors, previous = ahead + (wanted - ahead) / condition, errors
        ahead = errors + momentum * (errors - previous)
    duals = (errors * shares).astype(np.float32)
    return kernel.linear(duals).shifted(intercept * duals.sum(axis=0))


def placing(part: Task, task: Task, outputs: int) -> Linear:
    """From a part's outputs to their places among the whole task's."""
    first = 0 if part.labels else len(task.labels) + task.ratings.index(part.ratings[0])
    return Linear.of(np.eye(outputs, len(part.targets), -first))


def _size(logits: Array) -> float:
    """How much they vary from row to row, apart from what all labels share."""
    return float((logits - logits.mean(axis=1, keepdims=True)).std(axis=0).mean()) + 1e-12


def _widening(outputs: int, known: int, labels: int, contrast: bool) -> Linear:
    """Room for new labels, each of which starts as the mean of the old ones."""
    weight = np.eye(outputs)
    for first in (known, 0) if contrast else (0,):
        mean = weight[first : first + known].mean(axis=0)
        weight = np.insert(weight, [first + known] * (labels - known), mean, axis=0)
    return Linear.of(weight)


def _without_neighbours(head: LinearHead, corpus: Corpus, workspace: Workspace) -> LinearHead:
    """The best linear stand-in for a correction of format 1, which holds single segments."""
    if (near := head.neighbours) is None:
        return head
    points = workspace.rows(corpus, Task(), head.front_end).through(near.components)
    typical = near.centres * np.linalg.norm(points, axis=1).mean()
    inputs = np.column_stack([typical, np.ones(len(typical))])
    solution = np.linalg.lstsq(inputs, near.towards(near.centres), rcond=1e-4)[0]
    change = near.components.then(Linear(weight=solution[:-1].T, bias=solution[-1]))
    return head.plus(change).model_copy(update={"neighbours": None})
