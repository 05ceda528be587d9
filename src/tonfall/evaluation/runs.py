"""Tests a model on a corpus: a saved one on every clip, or one that is fitted inside each fold."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tonfall import __version__
from tonfall.audio import Segment
from tonfall.corpus import Clip, Corpus, speaker_key
from tonfall.errors import CorpusError, UsageError, counted, some_of, unknown_name
from tonfall.evaluation.baselines import predict_with_baselines, split_baselines
from tonfall.evaluation.leaks import Leaks, find_leaks
from tonfall.evaluation.splits import Protocol, Split, grouped, make_splits
from tonfall.learn import Task, View, Workspace
from tonfall.learn.provenance import clip_hash
from tonfall.model import ModelInfo, Rating
from tonfall.model.folder import checksum
from tonfall.model.info import Classes
from tonfall.pipeline import Model
from tonfall.pipeline.inputs import Inputs
from tonfall.results import Prediction
from tonfall.runtime.arrays import Array
from tonfall.runtime.parallel import ordered_map

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Options:
    """As `evaluate` describes them. None is an option that was not given."""

    workspace: Workspace
    protocol: str | None = None
    folds: int | None = None
    seed: int = 0
    restrict_labels: bool = False
    baselines: bool = False

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise UsageError(f"The seed must not be negative, but is {self.seed}.")
        if self.protocol and self.protocol not in tuple(Protocol):
            raise unknown_name("protocol", self.protocol, Protocol)


@dataclass(frozen=True, slots=True)
class Tested:
    """One clip in one fold, with the `labels` and `ratings` of its model that it is scored on."""

    clip: Clip
    fold: str
    prediction: Prediction
    labels: tuple[str, ...] = ()
    ratings: Sequence[Rating] = ()
    with_baseline: bool = False


@dataclass(frozen=True)
class Method:
    """What is tested: a `model`, or a function that fits one to a fold's training clips.

    Fitting uses the features of `views`. The `unlabelled` clips join every fold's training clips.
    """

    name: str
    about: str
    task: Task
    model: Model | Callable[[Corpus, Workspace], Model]
    views: Sequence[View] = ()
    unlabelled: Sequence[Clip] = ()


class Run:
    """Tests a method in each fold of a `protocol`, or without one on every clip.

    Methods get the same folds if these are made of the clips of a `shared` task.
    """

    def __init__(
        self,
        method: Method,
        corpus: Corpus,
        options: Options,
        protocol: Protocol | None = None,
        shared: Task | None = None,
    ) -> None:
        workspace, clips = options.workspace, (shared or method.task).labelled(corpus, partly=True)
        infos, tested, leaks = zip(*_test_folds(method, clips, options, protocol), strict=True)
        self.name, self.about, self.task = method.name, method.about, method.task
        self.corpus, self.protocol, self.unlabelled = corpus, protocol, len(method.unlabelled)
        # A run outlives its features and its cluster.
        self.options = replace(options, workspace=Workspace())
        self.info: ModelInfo = infos[-1]
        self.fold_count = len(infos)
        self.tested: list[Tested] = [one for fold in tested for one in fold]
        # The diagonal of a matrix counts in no other score.
        in_matrix = protocol == Protocol.MATRIX
        self.scored = [one for one in self.tested if not in_matrix or one.fold != one.clip.corpus]
        self.scores_labels = any(one.labels for one in self.scored)
        self.leaks: Leaks = sum(leaks, Leaks())
        # Why speakers are not known to be kept apart.
        self.reasons = list(self.leaks.reasons(corpus, len(self.tested)))
        self.unreadable = [error for c in corpus if (error := workspace.unreadable.get(c.path))]
        if not any(one.prediction.status == "ok" for one in self.tested):
            cause = self.unreadable[0] if self.unreadable else "Check them with `tonfall corpus`."
            if any(one.prediction.status == "too_short" for one in self.tested):
                raise CorpusError("Every tested clip is too short for this model's traits.")
            raise CorpusError(f"None of the tested clips holds readable speech. {cause}")
        self.speechless = [clip for clip in corpus if clip in workspace.speechless]
        recordings = [audio for clip in corpus if (audio := clip_hash(clip, workspace))]
        self.duplicates = len(recordings) - len(set(recordings))
        saved = method.model if isinstance(method.model, Model) else None
        # No output may replace one of these files.
        self.inputs = [*Inputs(corpus).files(), *(saved.files if saved else ())]
        self.origin = describe_origin(corpus, saved.baseline if saved else ())
        if helped := sum(one.with_baseline for one in self.tested):
            count = counted(helped, "tested clip")
            self.origin["baseline"] = f"the speaker's neutral clips, for {count}"


def task_for(model: Model, corpus: Corpus) -> Task:
    """Which of the corpus's targets the model can be scored on."""
    own = Task.of_model(model.info)
    ratings = tuple(name for name in own.ratings if name in corpus.numeric_columns)
    if task := Task(corpus.labels if own.labels else (), ratings):
        return task
    lacking = ["no `emotion` labels"] if own.labels else []
    lacking += [f"no column for {some_of(own.ratings)}"] if own.ratings else []
    raise CorpusError(
        f"The corpus has nothing that the model predicts: {' and '.join(lacking)}. Add some, or "
        "choose a model of the corpus's targets, such as 'emotion' or 'personality'."
    )


def labels_by_corpus(corpus: Corpus) -> dict[str, set[str]]:
    labelled = grouped(corpus, lambda clip: clip.corpus if clip.emotion else None)
    return {name: {str(clip.emotion) for clip in clips} for name, clips in labelled.items()}


def clip_name(clip: Clip) -> str:
    return str(clip.path) if clip.start is None else f"{clip.path} at {clip.start:g} s"


def model_name(model: Model) -> str:
    """That of its folder, if it was opened from one."""
    folders = (Path(file).parent for file in model.files if Path(file).name == "model.json")
    return next((folder.resolve().name for folder in folders), "model")


def describe_model(model: Model) -> str:
    corpora = ", ".join(corpus.name for corpus in model.info.corpora) or "unnamed clips"
    return (
        f"{model_name(model)} (checksum {checksum(model.fitted)[:12]}), of the recipe "
        f"{model.info.recipe}, trained on {corpora}"
    )


def describe_origin(corpus: Corpus, baseline: Sequence[Segment] = ()) -> dict[str, str]:
    """What else a report or an explanation was made with, so that it can be made again."""
    seconds = sum(segment.end - segment.start for segment in baseline)
    clips = {
        "corpora": ", ".join(corpus.names),
        "selection": "; ".join(corpus.selection) or "no conditions",
    }
    return (clips if corpus else {}) | {
        "baseline": f"{seconds:.1f} s of one speaker's neutral speech" if baseline else "none",
        "version": f"tonfall {__version__}",
    }


def _test_folds(
    method: Method, clips: Corpus, options: Options, protocol: Protocol | None
) -> Iterable[tuple[ModelInfo, list[Tested], Leaks]]:
    workspace, everything = options.workspace, np.arange(len(clips))
    if protocol is None:
        return [_test_fold(method, clips, options, Split("", everything, everything))]
    workspace.extract([*clips, *method.unlabelled], method.views)
    recordings = [clip_hash(clip, workspace) for clip in clips]
    count = DEFAULT_FOLDS if options.folds is None else options.folds
    splits = make_splits(clips, protocol, count, options.seed, recordings)
    # Here, folds take turns, since each of them uses every core.
    jobs = 1 if workspace.executor is None else workspace.jobs
    if workspace.executor is not None:
        # The features travel with the folds, so that no worker computes any of them again.
        options = replace(options, workspace=workspace.holding(method.views))
    test = partial(_test_fold, method, clips, options)
    folds = ordered_map(test, splits, jobs=jobs, executor=workspace.executor)
    return workspace.track(folds, "Folds", len(splits))


def _test_fold(
    method: Method, clips: Corpus, options: Options, split: Split
) -> tuple[ModelInfo, list[Tested], Leaks]:
    """The baselines and each corpus's labels come from all the `clips`, alike for every fold."""
    model, task, workspace = method.model, method.task, options.workspace
    if not isinstance(model, Model):
        training = clips.with_clips([*clips.subset(split.train), *method.unlabelled])
        try:
            model = model(training, workspace)
        except CorpusError as error:
            raise CorpusError(f"In the fold '{split.name}': {error}") from error
    baselines = split_baselines(clips, seed=options.seed)[0] if options.baselines else Corpus()
    set_aside = set(baselines)
    test = [c for c in task.labelled(clips.subset(split.test), partly=True) if c not in set_aside]
    helped = set(map(speaker_key, baselines)) if model.fitted.takes_baseline else set()
    labels = model.labels if task.labels and model.info.classes else ()
    ratings = [rating for rating in model.info.ratings if rating.name in task.ratings]
    allowed = labels_by_corpus(clips) if options.restrict_labels and labels else {}

    tested = []
    for name, some in grouped(test, lambda clip: clip.corpus if allowed else "").items():
        own = _restricted(model, allowed[name], name) if name in allowed else model
        if helped:
            predictions = predict_with_baselines(own, Corpus(some), baselines, workspace)
        else:
            predictions = workspace.predict(own, some)
        for clip, prediction in zip(some, predictions, strict=True):
            outputs = labels if clip.emotion else (), [r for r in ratings if r.name in clip.targets]
            if prediction.status != "error":
                with_baseline = speaker_key(clip) in helped
                tested.append(Tested(clip, split.name, prediction, *outputs, with_baseline))
    return model.info, tested, find_leaks(model.info, [one.clip for one in tested], workspace)


class _RestrictedClasses(Classes):
    """It works on logits, since a record's rounded scores can all be 0 for the allowed labels."""

    allowed: tuple[bool, ...]

    def scores(self, values: Array) -> Array:
        return super().scores(np.where(self.allowed, values, -np.inf))


def _restricted(model: Model, labels: Collection[str], corpus_name: str) -> Model:
    """A model that gives all other labels a probability of 0. It cannot be saved."""
    allowed = tuple(label in labels for label in model.labels)
    if sum(allowed) < 2:
        raise CorpusError(
            "Restricting the labels leaves the model no choice: it shares fewer than two with "
            f"the corpus '{corpus_name}'. Select more labels, or leave out --restrict-labels."
        )
    classes = _RestrictedClasses(
        labels=model.labels, temperature=model.info.temperature, allowed=allowed
    )
    info = model.info.model_copy(update={"outputs": (classes, *model.info.ratings)})
    return replace(model, fitted=model.fitted.model_copy(update={"info": info}))
