"""What every training method has in common."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from tonfall.audio.augment import Augmentation
from tonfall.corpus import Corpus, CorpusSource
from tonfall.corpus.reading import as_corpus
from tonfall.errors import CorpusError, UsageError, some_of
from tonfall.features.front_end import FrontEnd
from tonfall.learn import Task, View, Workspace
from tonfall.learn.extraction import views_of
from tonfall.learn.provenance import provenance
from tonfall.model import Head, ModelInfo, Rating
from tonfall.model.calibration import DurationCalibration
from tonfall.model.fitted import FittedModel
from tonfall.model.info import BIG_FIVE, PERSONALITY_CAVEAT, Classes, Output
from tonfall.model.normalisation import SpeakerNormalisation
from tonfall.pipeline import Model
from tonfall.runtime.kinds import Frozen


def _split_at_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int | float) else value


# Lets a tuple be given as `--set` gives it.
FromCommas = BeforeValidator(_split_at_commas)


@dataclass(frozen=True)
class Fitted:
    """`derived` are ratings that the head gives after the task's, without having learned them."""

    head: Head
    temperature: float = 1.0
    normalisation: SpeakerNormalisation | None = None
    derived: tuple[Rating, ...] = ()
    calibration: DurationCalibration | None = None


class Recipe(Frozen):
    """A training method: frozen settings, which are what `--set` changes, and no fitted state.

    Get one from `get_recipe`. A subclass writes `front_end` and `fit_head`, and `adapt_head` if
    its models can be adapted. Its docstring, `source`, `departures`, `presets` and the descriptions
    of its fields make `--list-recipes` and [Recipes](recipes.md).
    """

    name: ClassVar[str]
    source: ClassVar[str]
    departures: ClassVar[tuple[str, ...]] = ()
    # Named groups of settings, for `--set preset=NAME`. A model saves the values, not the name.
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    learns_ratings: ClassVar[bool] = False
    # Labels and ratings in one model, from clips that may each lack some of the targets.
    learns_together: ClassVar[bool] = False

    seed: int = Field(default=0, ge=0, description="Sets every random choice.")
    targets: Annotated[tuple[str, ...], FromCommas] = Field(
        default=(),
        description="What to learn: `emotion` and numeric columns. By default the corpus's "
        "emotions and its known ratings, as far as the recipe can learn them together.",
    )

    @abstractmethod
    def front_end(self) -> FrontEnd:
        """What a new model reads."""

    def augmentations(self, *, adapting: bool = False) -> tuple[Augmentation, ...]:
        """Each gives one more copy of the training clips."""
        return ()

    def views(self, corpus: Corpus, head: Head | None = None) -> list[View]:
        """The features that `fit` extracts from a corpus, or that adapting `head` does."""
        changes = self.augmentations(adapting=head is not None)
        front_ends = head.front_ends if head else [self.front_end()]
        return [view for front_end in front_ends for view in views_of(front_end, changes)]

    def unlabelled_speech(self, corpus: Corpus) -> Corpus:
        """The unlabelled clips that `fit_head` gets too, after the others."""
        return Corpus()

    def task(self, corpus: Corpus) -> Task:
        """What `fit` learns from a corpus."""
        task = Task.of(corpus, self.targets)
        if task.labels and not self.targets:
            rated = (name for name in task.ratings if sum(name in c.targets for c in corpus) > 1)
            task = Task(task.labels, tuple(rated) if self.learns_together else ())
        if task.ratings and not self.learns_ratings:
            raise UsageError(f"The recipe '{self.name}' learns classes only. Use 'encoder'.")
        if task.ratings and task.labels and not self.learns_together:
            raise UsageError(f"The recipe '{self.name}' learns labels or ratings. Use 'encoder'.")
        return task

    @abstractmethod
    def fit_head(self, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        """A head with one value for each of `task.targets`.

        Every clip has all targets, or with `learns_together` at least one.
        """

    def adapt_head(self, model: Model, corpus: Corpus, task: Task, workspace: Workspace) -> Fitted:
        """The task is the model's, with any new labels after its own. Each clip has a target."""
        raise UsageError(f"Models of the recipe '{self.name}' cannot be adapted. Train a new one.")

    def restore_rows(self, head: Head, source: Corpus, task: Task, workspace: Workspace) -> Head:
        """`head` with the training rows that `adapt_head` needs, if it needs any."""
        return head

    def with_source(self, model: Model, source: CorpusSource | None, workspace: Workspace) -> Model:
        """`model`, ready to be adapted with the help of the corpus that it was trained on."""
        if source is None:
            return model
        corpus, task = as_corpus(source), Task.of_model(model.info)
        corpus = corpus.with_clips(clip for clip in corpus if clip.emotion in task.labels)
        if task.labels and not corpus:
            raise CorpusError(
                "The source has none of the model's labels. Give its training corpus."
            )
        head = self.restore_rows(model.head, corpus, task, workspace)
        if head is model.head:
            return model
        corpora = provenance(corpus, workspace, model.info.corpora)
        info = model.info.model_copy(update={"corpora": corpora})
        fitted = model.fitted.model_copy(update={"info": info, "head": head})
        return replace(model, fitted=fitted)

    def fit(self, corpus: Corpus, workspace: Workspace | None = None) -> Model:
        """What `tonfall.train` does, once it has a recipe and a `Corpus`."""
        workspace, task = workspace or Workspace(), self.task(corpus)
        if len(task.labels) == 1:
            raise CorpusError(f"Training needs two labels or more, not only '{task.labels[0]}'.")
        for part in task.parts(corpus):
            _labelled(corpus, part, partly=False)
        labelled = _labelled(corpus, task, partly=self.learns_together)
        corpus = labelled.with_clips([*labelled, *self.unlabelled_speech(corpus)])
        return self._model(self.fit_head(corpus, task, workspace), corpus, task, workspace)

    def adapt(self, model: Model, corpus: Corpus, workspace: Workspace | None = None) -> Model:
        """What `tonfall.adapt` does, once it has a `Model` and a `Corpus`."""
        if model.info.classes and corpus.labels and set(corpus.labels).isdisjoint(model.labels):
            raise CorpusError(
                f"None of the corpus's labels ({some_of(corpus.labels)}) is one of the model's "
                f"({', '.join(model.labels)}). Rename them, as in --label-map "
                f"'{corpus.labels[0]}={model.labels[0]}' or read_corpus(label_map=), or train a "
                "new model."
            )
        return self.adapt_to_any_labels(model, corpus, workspace or Workspace())

    def adapt_to_any_labels(self, model: Model, corpus: Corpus, workspace: Workspace) -> Model:
        task = Task.of_model(model.info)
        if task.labels:
            task = Task(tuple(dict.fromkeys(task.labels + corpus.labels)), task.ratings)
        corpus = _labelled(corpus, task, partly=True)
        fitted = self.adapt_head(model, corpus, task, workspace)
        return self._model(fitted, corpus, task, workspace, model.info)

    def _model(
        self,
        fitted: Fitted,
        corpus: Corpus,
        task: Task,
        workspace: Workspace,
        earlier: ModelInfo | None = None,
    ) -> Model:
        info = ModelInfo(
            outputs=_outputs(corpus, task, fitted.temperature, earlier) + fitted.derived,
            recipe=self.name,
            settings=self.model_dump(mode="json"),
            caveat=PERSONALITY_CAVEAT if set(BIG_FIVE).intersection(task.ratings) else None,
            corpora=provenance(corpus, workspace, earlier.corpora if earlier else ()),
        )
        head, context, calibration = fitted.head, fitted.normalisation, fitted.calibration
        return Model(FittedModel(info=info, head=head, context=context, calibration=calibration))


def _labelled(corpus: Corpus, task: Task, *, partly: bool) -> Corpus:
    labelled = task.labelled(corpus, partly=partly)
    if len(labelled) < 2:
        wanted = "an emotion" if task.labels else ", ".join(task.ratings)
        raise CorpusError(f"Training needs at least two clips that are labelled with {wanted}.")
    return labelled


def _outputs(
    corpus: Corpus, task: Task, temperature: float, earlier: ModelInfo | None
) -> tuple[Output, ...]:
    """Ratings stay within the range of the values that the model has seen."""
    outputs: list[Output] = []
    if task.labels:
        outputs.append(Classes(labels=task.labels, temperature=temperature))
    before = {rating.name: rating for rating in (earlier.ratings if earlier else ())}
    for name in task.ratings:
        rating = before.get(name, Rating(name=name))
        if values := [clip.targets[name] for clip in corpus if name in clip.targets]:
            seen = [*values, *(rating.range or ())]
            rating = Rating(name=name, mean=float(np.mean(values)), range=(min(seen), max(seen)))
        outputs.append(rating)
    return tuple(outputs)
