"""The runner of every job on many recordings: cores or a cluster, errors, and resuming."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import IO, ClassVar

from tonfall.audio import Recording
from tonfall.errors import UsageError
from tonfall.pipeline.inputs import Inputs
from tonfall.pipeline.options import Job, Options
from tonfall.pipeline.scorer import Scorer
from tonfall.results import Legend, Output
from tonfall.results.destination import is_regular
from tonfall.results.result import Journal, Result, journal_for, stamp
from tonfall.runtime.parallel import job_count, ordered_map
from tonfall.runtime.progress import Notify, Track, ignore, silently

Results = Iterator[tuple[Recording, Result]]
# One of the functions of `work`. Its last argument is the number of cores.
Work = Callable[[Scorer, Job, int | None], Result]

_FEW_PER_CORE = 4
# The thread that decodes a recording and runs the VAD keeps about this many others busy.
_THREADS_PER_RECORDING = 4


@dataclass(eq=False, repr=False)
class Batch:
    """A subclass names the work, and presents its results."""

    _label: ClassVar[str]
    _work: ClassVar[Work]

    _scorer: Scorer
    _inputs: Inputs
    _options: Options
    _jobs: int | None
    _executor: Executor | None
    _track: Track
    _errors: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        if self._executor is None:
            self._prepare()

    @property
    def errors(self) -> list[str]:
        """A sentence for each recording that has failed in the latest pass."""
        return self._errors

    def _prepare(self) -> None:
        self._scorer.prepare()
        self._options.words.prepare()

    @property
    def _legend(self) -> Legend:
        return replace(self._scorer.fitted.legend, fields=self._options.fields)

    @cached_property
    def _survey(self) -> tuple[int | None, str]:
        return self._inputs.survey()

    def _files(self) -> Iterator[object]:
        """Everything that is read, and that no output may replace."""
        return itertools.chain(self._scorer.files, self._options.files, self._inputs.files())

    @contextmanager
    def _saving(self, output: Output, notify: Notify) -> Iterator[tuple[Results, IO[str]]]:
        """The results, and the file for them. An earlier one stays if every recording fails.

        Should the block fail, the next one does only what was not finished.
        """
        path = output.protect(self._files()).path
        succeeded = False

        def watched(results: Results) -> Results:
            nonlocal succeeded
            for recording, result in results:
                yield recording, result
                succeeded = succeeded or any(one.status != "error" for one in result.records)

        resumable = path and is_regular(path) and self._inputs.are_files
        with (
            journal_for(path if resumable else None) as journal,
            output.open(failed=lambda: not succeeded) as out,
        ):
            yield watched(self._results(notify, journal)), out

    def _results(self, notify: Notify = ignore, journal: Journal | None = None) -> Results:
        """Each recording with its result, in order."""
        self._errors = []
        if self._executor is None and self._inputs.is_one:
            results = self._run_alone()
        else:
            total = None if self._track is silently else self._survey[0]
            results = self._track(self._run(journal, notify), self._label, total)
        for recording, result in results:
            if told := result.error:
                self._report(result, notify)
            yield recording, result
            if result.error and not told:  # Records that come on demand show damage only now.
                self._report(result, notify)

    def _report(self, result: Result, notify: Notify) -> None:
        self._errors.append(str(result.error))
        notify(str(result.error))

    def _planned(self) -> Iterator[Job]:
        """Turns and spans are read here, so that workers need not see their files.

        Among several recordings, one that has none fails alone.
        """
        recordings = iter(self._inputs)
        first = list(itertools.islice(recordings, 2))
        for recording, clips in itertools.chain(first, recordings):
            try:
                yield self._options.job(recording, clips, alone=len(first) == 1)
            except UsageError as error:
                if len(first) == 1 or clips:
                    raise
                yield Job(replace(recording, problem=recording.problem or str(error)))

    def _run_alone(self) -> Results:
        """A single recording gets all cores, and its seconds are the progress."""
        (job,) = self._planned()
        recording = job.recording if self._track is silently else job.recording.tracked(self._track)
        yield (
            recording,
            type(self)._work(self._scorer, replace(job, recording=recording), self._jobs),
        )

    def _run(self, journal: Journal | None, notify: Notify) -> Results:
        settings = None if journal is None else (self._label, self._scorer.identity())
        if journal:
            done = sum(_stamp(job, settings) in journal for job in self._planned())
            notify(
                f"Resuming after {done:,} of {self._survey[0]:,} files."
                if done
                else "Starting anew: the unfinished job had other settings or files."
            )
        waiting: deque[tuple[str, Recording]] = deque()

        def unfinished() -> Iterator[Job]:
            for job in self._planned():
                # Stamped before it is read, a file that changes meanwhile is not taken as done.
                key = _stamp(job, settings) if settings else ""
                waiting.append((key, job.recording))
                if not (journal and key in journal):
                    yield job

        def remembered() -> Results:
            while journal and waiting and waiting[0][0] in journal:
                key, recording = waiting.popleft()
                yield recording, Result.from_json(journal[key])

        for result in self._map(unfinished()):
            yield from remembered()
            key, recording = waiting.popleft()
            # A failure is tried again, since its cause may be a worker or a disk.
            if journal is not None and not result.error:
                journal.add(key, result.to_json())
            yield recording, result
        yield from remembered()

    def _map(self, jobs: Iterator[Job]) -> Iterator[Result]:
        """Recordings run side by side. If they are too few for the cores, so do their segments."""
        if self._executor is not None:
            jobs, each = (replace(job, recording=job.recording.portable()) for job in jobs), 1
        else:
            cores = job_count(self._jobs)
            first = list(itertools.islice(jobs, _FEW_PER_CORE * cores))
            jobs, each = itertools.chain(first, jobs), _threads_each(len(first), cores)
        call = partial(_finish, type(self)._work, self._scorer, each)
        may_fork = self._scorer.device == "cpu" and self._inputs.are_files
        return ordered_map(call, jobs, jobs=self._jobs, executor=self._executor, may_fork=may_fork)


def _stamp(job: Job, settings: object) -> str:
    return stamp(job.recording.source, job.recording.problem, job, settings)


def _threads_each(recordings: int, cores: int) -> int:
    if recordings == 1:
        return cores
    return 1 if recordings == _FEW_PER_CORE * cores else min(cores, _THREADS_PER_RECORDING)


def _finish(work: Work, scorer: Scorer, cores: int, job: Job) -> Result:
    result = work(scorer, job, cores)
    result.records = list(result.records)
    return result
