"""What each column of a manifest means."""

import re
from collections.abc import Iterable

from tonfall.corpus.table import Table, parse_number

# Each field of a clip, and the headers that stand for it, best first.
HEADERS = {
    "file_name": ("file_name", "filename", "file", "path", "file_path", "filepath", "audio"),
    "emotion": ("emotion", "label"),
    "speaker": ("speaker", "speaker_id"),
    "language": ("language", "lang"),
    "corpus": ("corpus",),
    "sentence": ("sentence",),
    "age": ("age",),
    "gender": ("gender", "sex"),
    "start": ("start",),
    "end": ("end",),
    "fold": ("fold",),
}
_ROW_COUNTER = re.compile(r"unnamed:_\d+|index|id|#")


def field_columns(table: Table) -> dict[str, str]:
    """The column that holds each field that the table has."""
    found = {
        field: present[0]
        for field, headers in HEADERS.items()
        if (present := [header for header in headers if header in table.columns])
    }
    if found.get("emotion") == "label" and _has_fractions(_filled(table, "label")):
        del found["emotion"]  # ratings, not classes
    return found


def target_columns(table: Table, taken: Iterable[str]) -> list[str]:
    """The other columns that hold numbers. A few words among them are faults, not a text column."""
    taken = set(taken)
    others = [name for name in table.columns if name not in taken]
    return [
        name
        for name in others
        if not _ROW_COUNTER.fullmatch(name) and _is_mostly_numbers(_filled(table, name))
    ]


def _filled(table: Table, column: str) -> list[str]:
    return [row.cells[column] for row in table.rows if row.cells[column]]


def _is_mostly_numbers(cells: list[str]) -> bool:
    return 0 < len(cells) <= 2 * sum(parse_number(cell) is not None for cell in cells)


def _has_fractions(cells: list[str]) -> bool:
    return any((parse_number(cell) or 0) % 1 for cell in cells)
