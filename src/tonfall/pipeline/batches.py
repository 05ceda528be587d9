"""The results of many recordings, as `predict_many`, `timelines` and `embed_many` give them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, TextIO, cast

import numpy as np

from tonfall.encoder.front_ends import EncoderFeatures
from tonfall.pipeline import work
from tonfall.pipeline.batch import Batch, Results
from tonfall.results import (
    ROW_FORMATS,
    DataFrame,
    FilePath,
    Format,
    Output,
    Prediction,
    to_frame,
    write_rows,
)
from tonfall.results.timeline import Summaries, Timeline
from tonfall.results.writers import (
    TIMELINE_FORMATS,
    check_room,
    summaries_of,
    write_records,
    write_timelines,
)
from tonfall.runtime.progress import Notify, ignore

_EMBEDDING_COLUMNS = ("file", "start", "end", "status", "embedding", "error")


class Predictions(Batch, Iterator[Prediction]):
    """The results of `Model.predict_many`, in order. Like any iterator, it is read once."""

    _label, _work = "Predicting", work.predict

    def __next__(self) -> Prediction:
        return next(self._remaining)

    @cached_property
    def _remaining(self) -> Iterator[Prediction]:
        return _records(self._results())

    def to_pandas(self) -> DataFrame:
        """The remaining records, with the columns of the CSV form. It needs pandas."""
        return to_frame(map(Prediction.to_dict, self), self._legend.columns())

    def save(self, path: FilePath, format: str | None = None, *, notify: Notify = ignore) -> None:
        """Predict every source and write the records. A job that was stopped goes on.

        Args:
            path: The file, which is replaced only once the results are complete, and not if every
                source fails. `-` is standard output.
            format: table, json, jsonl, csv, tsv, xlsx or parquet; by default the file's ending.
            notify: Is told of each error as it happens, and that a job resumes.

        Raises:
            UsageError: If the file is an input, or its ending names no such format.
        """
        output = Output(path, ROW_FORMATS, format)
        with self._saving(output, notify) as (results, out):
            rows = map(Prediction.to_dict, _records(results))
            write_records(rows, self._legend, output.format, out, [{"file": self._survey[1]}])


class Timelines(Batch, Iterable[Timeline]):
    """The results of `Model.timelines`, in order. Each pass over them does the work again.

    A timeline ends in an `error` record if its recording cannot be read, or has no turns or spans
    that fit it.
    """

    _label, _work = "Recordings", work.timeline

    def __iter__(self) -> Iterator[Timeline]:
        return self._timelines(self._results())

    def summary(self, sort: str | None = None) -> Summaries:
        """Sum up every recording.

        Args:
            sort: `upset`, a label or a rating. The recording with the highest peak of it comes
                first, or with `valence` the one whose overall valence is lowest.

        Returns:
            For each recording a row for the whole, then one for each channel or speaker.

        Raises:
            UsageError: If the model has no such label.
        """
        rows = summaries_of(self, self._legend, sort)
        return Summaries(rows, self._legend, sort, list(self._files()))

    def save(
        self,
        path: FilePath,
        format: str | None = None,
        *,
        summary: bool = False,
        sort: str | None = None,
        notify: Notify = ignore,
    ) -> None:
        """Write the segments of all recordings, or their summary. A job that was stopped goes on.

        Args:
            path: The file, which is replaced only once the results are complete, and not if every
                recording fails. `-` is standard output.
            format: As for `Timeline.save`. A document holds one recording.
            summary: Write only the summary rows.
            sort: Write them ranked, as the method `summary` does.
            notify: Is told of each error as it happens, that a job resumes, and how many of the
                ranked recordings stand out.

        Raises:
            UsageError: If the file is an input, or the format cannot hold these results.
        """
        output, summary = Output(path, TIMELINE_FORMATS, format), summary or sort is not None
        total, longest_name = self._survey
        check_room(output.format, total or 1, summary)
        with self._saving(output, notify) as (results, out):
            timelines, widest = self._timelines(results), [{"file": longest_name}]
            legend, format = self._legend, output.format
            write_timelines(timelines, legend, format, out, summary, sort, widest, notify)

    def _timelines(self, results: Results) -> Iterator[Timeline]:
        legend, read = self._legend, [*self._scorer.files, *self._options.files]
        for recording, result in results:
            yield Timeline(recording, result, legend, read, raises=False)


class Embeddings(Batch):
    """The results of `Model.embed_many`. Each pass over them does the work again.

    A row is a dict with `file`, `start`, `end`, `status` and, if that is `ok`, the `embedding`.
    The times are those of the span or, without one, of the speech.
    """

    _label, _work = "Embedding", work.embed

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(Prediction.to_dict, _records(self._results()))

    def to_pandas(self) -> DataFrame:
        """The rows, with an array in each cell of `embedding`. It needs pandas."""
        return to_frame(self, _EMBEDDING_COLUMNS)

    def save(self, path: FilePath, format: str | None = None, *, notify: Notify = ignore) -> None:
        """Write the vectors. A job that was stopped goes on.

        Args:
            path: The file, which is replaced only once the results are complete.
            format: By default the file's ending. `parquet` has every row. `npz` has the arrays
                `embeddings`, `files`, `starts` and `ends`, for the rows that hold speech.
            notify: Is told of each error and each row without speech, and that a job resumes.

        Raises:
            UsageError: If the file is an input, or its ending names neither format.
        """
        output = Output(path, (Format.NPZ, Format.PARQUET), format)

        def rows(results: Results) -> Iterator[dict[str, Any]]:
            for record in _records(results):
                if record.status == "no_speech":
                    where = "" if record.start is None else f" at {record.start:g} s"
                    notify(f"There is no speech in {record.file}{where}.")
                yield record.to_dict()

        with self._saving(output, notify) as (results, out):
            if output.format == Format.PARQUET:
                write_rows(rows(results), _EMBEDDING_COLUMNS, output.format, out)
            else:
                np.savez(cast(TextIO, out).buffer, **_arrays(rows(results)))

    def _prepare(self) -> None:
        EncoderFeatures().prepare(self._scorer.device)


def _records(results: Results) -> Iterator[Prediction]:
    return (record for _, result in results for record in result.records)


def _arrays(rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
    spoken = [row for row in rows if row["status"] == "ok"]
    vectors = np.array([row["embedding"] for row in spoken], np.float32)
    return {
        "embeddings": vectors.reshape(-1, work.EMBEDDING_SIZE),
        "files": np.array([row["file"] or "" for row in spoken], str),
        "starts": np.array([row["start"] for row in spoken], float),
        "ends": np.array([row["end"] for row in spoken], float),
    }
