"""Tables as people save them: any common separator, a title above the header, empty rows."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from tonfall.errors import CorpusError
from tonfall.results.tables import spreadsheet_safe

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEADER_WITHIN_ROWS = 50
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


class MissingColumnError(CorpusError):
    """No row of the file is the header that was looked for."""


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: dict[str, str]
    overflows: bool  # it has text to the right of the header's last cell


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    rows: tuple[Row, ...]


def read_table(path: Path, key_columns: Collection[str]) -> Table:
    """Read, as text, the table whose header is the first row that has one of `key_columns`."""
    try:
        for grid in _sheets(path) if path.suffix.lower() == ".xlsx" else _splittings(path):
            if table := _table_in(grid, key_columns, path):
                return table
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise CorpusError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from error
    except csv.Error as error:
        raise CorpusError(f"{path} is not a valid table ({error}). Check its quotes.") from error
    raise MissingColumnError(
        f"{path} has no '{next(iter(key_columns))}' column. Add a header row that names it."
    )


def parse_number(text: str) -> float | None:
    """A finite number with a decimal point or comma, or None."""
    text = text.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def _column_name(header: str) -> str:
    return "_".join(_cell_text(header).lower().split())


def has_formula_guard(text: str) -> bool:
    """Whether it starts with the apostrophe that keeps a spreadsheet from running it."""
    return text.startswith("'") and spreadsheet_safe(bare := text.lstrip("'")) != bare


def _cell_text(cell: str) -> str:
    text = cell.strip()
    return text[1:] if has_formula_guard(text) else text


def _splittings(path: Path) -> Iterator[Iterable[Sequence[str]]]:
    """The text split by each separator in turn. Only the right one reveals the key column."""
    text = path.read_text(encoding="utf-8-sig")
    for separator in ",;\t|":
        yield _split(text, separator)


def _split(text: str, separator: str) -> Iterator[list[str]]:
    # A quote that is never closed swallows the rows after it. The added line ends give it away.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=separator, skipinitialspace=True)
    for number, row in enumerate(reader, start=1):
        if row and row[-1].endswith("\n\n"):
            raise csv.Error(f"row {number} opens a quote that is never closed")
        yield row


def _sheets(path: Path) -> list[Iterable[Sequence[str]]]:
    import openpyxl  # slow to import, and most manifests are text

    content = io.BytesIO(path.read_bytes())
    try:
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
        return [
            [["" if value is None else str(value) for value in row] for row in sheet.values]
            for sheet in book.worksheets
        ]
    # A damaged workbook fails in the zip, XML or cell layer, each with errors of its own.
    except Exception as error:
        raise CorpusError(
            f"{path} is not a workbook, or is damaged. Save it again as .xlsx or .csv."
        ) from error


def _table_in(
    grid: Iterable[Sequence[str]], key_columns: Collection[str], path: Path
) -> Table | None:
    numbered = enumerate(grid, start=1)
    for _, cells in islice(numbered, _HEADER_WITHIN_ROWS):
        header = [_column_name(cell) for cell in cells]
        if any(name in key_columns for name in header):
            break
    else:
        return None
    columns = tuple(name for name in header if name)
    if repeated := [name for name, times in Counter(columns).items() if times > 1]:
        raise CorpusError(f"{path} has two columns called '{repeated[0]}'. Rename or remove one.")
    rows = []
    for number, cells in numbered:
        texts = [_cell_text(cell) for cell in cells]
        if any(texts):
            named = dict(zip(header, chain(texts, [""] * len(header)), strict=False))
            rows.append(Row(number, named, overflows=any(texts[len(header) :])))
    return Table(columns, tuple(rows))
