"""The default recipe: a linear head on the frozen encoder."""

import numpy as np
from pydantic import Field

from tonfall.corpus import Corpus
from tonfall.features.encoder import Encoder
from tonfall.learn.calibration import fit_temperature
from tonfall.learn.holdout import inner_folds
from tonfall.learn.ridge import solve_ridge
from tonfall.learn.task import Task
from tonfall.learn.workspace import Workspace
from tonfall.model import Model
from tonfall.model.heads.linear import Linear, LinearHead
from tonfall.recipes.recipe import Fitted, Recipe


class EncoderRecipe(Recipe):
    name = "encoder"
    source = "Ridge regression on the first layers of Whisper (Radford et al. 2022)."
    learns_continuous = True

    penalty: float = Field(default=0.5, gt=0)

    def learn(self, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        examples = workspace.examples(corpus, Encoder())
        inputs, answers = np.stack(examples.features), task.answers(corpus)[examples.clips]

        def fit(rows):  # type: ignore[no-untyped-def]
            x, y = inputs[rows], answers[rows]
            root = np.sqrt(task.balancing_weights(y))[:, None].astype(np.float32)
            mean, scale = x.mean(0), x.std(0) + 0.01 * x.std(0).mean() + 1e-9
            centre = np.average(y, 0, root[:, 0] ** 2)
            weight = (
                solve_ridge(
                    (x - mean) / scale * root, (y - centre) * root, self.penalty * x.shape[1]
                ).T
                / scale
            )
            return Linear(weight=weight, bias=centre - weight @ mean)

        temperature = 1.0
        if task.kind == "classes":
            held = inner_folds(corpus, 4, self.seed)[examples.clips] == 0
            temperature = fit_temperature(fit(~held)(inputs[held]), answers[held])
        return Fitted(LinearHead(front_end=Encoder(), plain=fit(slice(None))), temperature)

    def relearn(self, model: Model, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        assert isinstance(model.head, LinearHead)
        examples = workspace.examples(corpus, Encoder())
        inputs, answers = np.stack(examples.features), task.answers(corpus)[examples.clips]
        new = len(task.targets) - len(model.labels)
        old = Linear(
            weight=np.pad(model.head.plain.weight, ((0, new), (0, 0))),
            bias=np.pad(model.head.plain.bias, (0, new)),
        )
        mean, scale = inputs.mean(0), inputs.std(0) + 0.01 * inputs.std(0).mean() + 1e-9
        left = answers - old(inputs)
        weight = (
            solve_ridge((inputs - mean) / scale, left - left.mean(0), self.penalty * len(mean)).T
            / scale
        )
        plain = Linear(weight=old.weight + weight, bias=old.bias + left.mean(0) - weight @ mean)
        return Fitted(LinearHead(front_end=Encoder(), plain=plain), model.info.temperature)
