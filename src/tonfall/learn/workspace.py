"""What training and evaluation work with: features, cores, a device and a progress display."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tonfall.audio import Segment, pool
from tonfall.audio.augment import Augmentation
from tonfall.audio.decode import Bounds
from tonfall.corpus import Clip
from tonfall.errors import CorpusError
from tonfall.features.front_end import FrontEnd
from tonfall.learn.extraction import Extraction, View, extract_file, views_of
from tonfall.learn.rows import Features, FeatureStore, Rows
from tonfall.learn.task import Task
from tonfall.model import LinearHead
from tonfall.pipeline import Model
from tonfall.results import Prediction
from tonfall.runtime.parallel import ordered_map
from tonfall.runtime.progress import Track, silently

_Table = dict[tuple[Path, Bounds], Extraction]

_CLIPS_AT_ONCE = 64


@dataclass
class Workspace:
    """Share one between folds and recipes: it remembers every clip's features.

    Args:
        jobs: How many cores to use; all by default.
        executor: Takes over the features and the folds, such as `tonfall.cluster.connect`'s.
        device: Where the encoder and PyTorch run: `cpu`, `cuda` or `cuda:N`.
        track: Shows the progress.

    Attributes:
        unreadable: For each file that could not be read, a sentence that says why.
        speechless: The clips in which no speech was found.
    """

    jobs: int | None = None
    executor: Executor | None = None
    device: str = "cpu"
    track: Track = silently
    unreadable: dict[Path, str] = field(default_factory=dict, init=False)
    speechless: set[Clip] = field(default_factory=set, init=False)
    _store: FeatureStore = field(default_factory=FeatureStore, init=False, repr=False)
    _known: dict[View, _Table] = field(default_factory=dict, init=False, repr=False)

    def speech(
        self,
        clips: Sequence[Clip],
        front_ends: Sequence[FrontEnd],
        augmentation: Augmentation | None = None,
    ) -> list[tuple[Segment, ...]]:
        """Each clip's segments, ready for a head. A clip without readable speech has none."""
        return list(self._segments(clips, front_ends, augmentation))

    def rows(
        self,
        clips: Sequence[Clip],
        task: Task,
        front_end: FrontEnd,
        augmentations: Sequence[Augmentation] = (),
    ) -> Rows:
        """Training rows: every segment as it is, and once more for each augmentation."""
        views = views_of(front_end, augmentations)
        self.extract(clips, views)
        rows, features = [], Features()
        for view, (index, clip) in itertools.product(views, enumerate(clips)):
            if extraction := self._known[view].get(_key(clip)):
                features += extraction.features
                times = extraction.times.tolist()
                rows += [(index, end - start, view[1] is not None) for start, end in times]
        if not rows:
            cause = next(iter(self.unreadable.values()), "Check them with `tonfall corpus`.")
            raise CorpusError(f"None of the {len(clips)} clips holds readable speech. {cause}")
        clip_of, *columns = map(np.array, zip(*rows, strict=True))
        return Rows(
            features, task.targets_of(clips)[clip_of], np.ones(len(rows)), clip_of, *columns
        )

    def predict(
        self, model: Model, clips: Sequence[Clip], augmentation: Augmentation | None = None
    ) -> list[Prediction]:
        """What `model.predict` gives for each clip, up to rounding, from cached features."""
        scored = _scored(model, self._segments(clips, model.head.front_ends, augmentation))
        return [
            Prediction(file=str(clip.path), status="error", error=self.unreadable[clip.path])
            if clip.path in self.unreadable
            else model.fitted.record(pool(segments), file=str(clip.path))
            for clip, segments in zip(clips, scored, strict=True)
        ]

    def fingerprint(self, clip: Clip) -> str | None:
        """The hash of a clip's samples, once any of its features have been asked for."""
        extractions = (table.get(_key(clip)) for table in list(self._known.values()))
        return next((extraction.fingerprint for extraction in extractions if extraction), None)

    def holding(self, views: Sequence[View]) -> Workspace:
        """This workspace with just the features that another process will need."""
        smaller = copy.copy(self)
        smaller._known = {view: self._known[view] for view in views}
        return smaller

    def __getstate__(self) -> dict[str, Any]:
        """A copy works on one core, silently."""
        return vars(self) | {"jobs": 1, "executor": None, "track": silently}

    def extract(self, clips: Sequence[Clip], views: Sequence[View]) -> None:
        """Compute what is not known yet, decoding each file once."""
        views = list(dict.fromkeys(views))
        tables = [self._known.setdefault(view, {}) for view in views]
        wanted: dict[Path, dict[Bounds, None]] = {}
        for path, times in map(_key, clips):
            if path not in self.unreadable and any((path, times) not in table for table in tables):
                wanted.setdefault(path, {})[times] = None
        if wanted:
            self._compute(wanted, views)
        for clip, table in itertools.product(clips, tables[:1]):
            if (extraction := table.get(_key(clip))) and not extraction.features:
                self.speechless.add(clip)

    def _segments(
        self, clips: Sequence[Clip], front_ends: Sequence[FrontEnd], change: Augmentation | None
    ) -> Iterator[tuple[Segment, ...]]:
        """A clip at a time, since its features may have to be read from disk."""
        self.extract(clips, [(front_end, change) for front_end in front_ends])
        tables = {front_end: self._known[front_end, change] for front_end in front_ends}
        for key in map(_key, clips):
            first = tables[front_ends[0]].get(key)
            yield tuple(
                Segment(start, end, known={f: own[key].features[i] for f, own in tables.items()})
                for i, (start, end) in enumerate(first.times.tolist() if first else ())
            )

    def _compute(self, wanted: dict[Path, dict[Bounds, None]], views: Sequence[View]) -> None:
        if self.executor is None:
            for front_end, _ in views:
                front_end.prepare(self.device)
        # Another process may have another working folder.
        files = [(path.absolute(), list(clips)) for path, clips in wanted.items()]
        work, on_cpu = partial(extract_file, views=views, device=self.device), self.device == "cpu"
        results = ordered_map(work, files, jobs=self.jobs, executor=self.executor, may_fork=on_cpu)
        for path, result in zip(wanted, self.track(results, "Features", len(files)), strict=True):
            if isinstance(result, str):
                self.unreadable[path] = result.replace(str(path.absolute()), str(path), 1)
                continue
            for (times, view), extraction in result.items():
                stored = Features(map(self._store.keep, extraction.features))
                self._known[view][path, times] = extraction._replace(features=stored)


def _scored(model: Model, clips: Iterator[tuple[Segment, ...]]) -> Iterator[list[Segment]]:
    """Each clip's segments with the model's outputs."""
    head = model.head
    if model.baseline or not (isinstance(head, LinearHead) and head.quadratic):
        yield from ([model.score(segment) for segment in segments] for segments in clips)
        return
    # This head is megabytes of weights, which are read once for many segments.
    while some := list(itertools.islice(clips, _CLIPS_AT_ONCE)):
        features = [segment.features(head.front_end) for segments in some for segment in segments]
        outputs = iter(head(np.array(features)).astype(np.float64) if features else ())
        yield from ([s.without_audio(outputs=next(outputs)) for s in segments] for segments in some)


def _key(clip: Clip) -> tuple[Path, Bounds]:
    return clip.path, (clip.start, clip.end)
