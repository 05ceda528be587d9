"""Rows as a Parquet file, written one row group at a time."""

import itertools
from collections.abc import Iterable, Sequence
from typing import IO, Any

from tonfall.errors import needs_extra

with needs_extra("parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_ROWS_PER_GROUP = 4096
# A column may be empty in the first group, when the file's types are fixed. Others hold numbers.
_TEXT = (
    *("file", "name", "corpus", "speaker", "role", "gender", "sentence", "fold"),
    *("status", "truth", "emotion", "language", "error", "text", "listen_at"),
)
_TYPES = {
    **dict.fromkeys(_TEXT, pa.string()),
    **dict.fromkeys(("channel", "segments", "clips", "speakers"), pa.int64()),
    **dict.fromkeys(("final", "speaker_independent"), pa.bool_()),
    "embedding": pa.list_(pa.float32()),
}


def write_parquet(lines: Iterable[Sequence[Any]], columns: Sequence[str], out: IO[bytes]) -> None:
    remaining = iter(lines)
    group = list(itertools.islice(remaining, _ROWS_PER_GROUP))
    schema = pa.schema(
        (name, _type(name, [line[index] for line in group])) for index, name in enumerate(columns)
    )
    with pq.ParquetWriter(out, schema) as writer:
        while group:
            cells = [list(map(_storable, column)) for column in zip(*group, strict=True)]
            writer.write_table(pa.table(cells, schema=schema))
            group = list(itertools.islice(remaining, _ROWS_PER_GROUP))


def _type(name: str, values: list[Any]) -> pa.DataType:
    """The values come first, since a user's target can have any name."""
    if any(isinstance(value, str) for value in values):
        return pa.string()
    if any(isinstance(value, float) for value in values):
        return pa.float64()
    return _TYPES.get(name.rpartition(".")[2] if name.startswith("peaks.") else name, pa.float64())


def _storable(value: Any) -> Any:
    """A file name need not be valid UTF-8."""
    return value.encode(errors="backslashreplace") if isinstance(value, str) else value
