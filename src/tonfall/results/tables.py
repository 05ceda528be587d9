"""Rows of results in any of the formats that hold rows, written as they arrive."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, TextIO, cast

from rich.cells import cell_len

from tonfall.errors import needs_extra
from tonfall.results.formats import Format

if TYPE_CHECKING:
    import pandas

type DataFrame = pandas.DataFrame
Row = Mapping[str, Any]

_ROWS_THAT_SET_WIDTHS = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spreadsheet_safe(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value != "-" and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def write_rows(
    rows: Iterable[Row],
    columns: Sequence[str],
    format: Format,
    out: IO[str],
    *,
    widest: Iterable[Row] | None = None,
) -> None:
    """JSON shows all of a row. The others show `columns`, where `scores.anger` is a nested value.

    A table takes its widths from its first rows, and so waits for them. Given examples of the
    `widest` values, it writes each row at once.
    """
    if format == Format.JSONL:
        for row in rows:
            print(to_json(row), file=out, flush=True)
    elif format == Format.JSON:
        out.write("[")
        for index, row in enumerate(rows):
            print("," * bool(index), f"\n  {to_json(row)}", sep="", end="", file=out, flush=True)
        out.write("\n]\n")
    elif format in (Format.CSV, Format.TSV):
        writer = csv.writer(
            out, "excel" if format == Format.CSV else "excel-tab", lineterminator="\n"
        )
        writer.writerow(map(spreadsheet_safe, columns))
        for row in rows:
            writer.writerow(spreadsheet_safe(_value(row, column)) for column in columns)
            out.flush()
    elif format == Format.PARQUET:
        from tonfall.results.parquet import write_parquet

        write_parquet(_lines(rows, columns), columns, cast(TextIO, out).buffer)
    elif format == Format.XLSX:
        from tonfall.results.workbook import write_workbook

        write_workbook(_lines(rows, columns), columns, cast(TextIO, out).buffer)
    else:
        _write_table(rows, columns, out, widest)


def to_frame(rows: Iterable[Row], columns: Sequence[str]) -> DataFrame:
    """A pandas DataFrame with the columns that CSV has."""
    with needs_extra("pandas"):
        import pandas

    return pandas.DataFrame(list(_lines(rows, columns)), columns=list(columns))


def _lines(rows: Iterable[Row], columns: Sequence[str]) -> Iterator[list[Any]]:
    return ([_value(row, column) for column in columns] for row in rows)


def _value(row: Row, column: str) -> Any:
    if column in row:
        return row[column]
    outer, _, inner = column.partition(".")
    nested = row.get(outer) or {}
    if outer in ("peaks", "intervals"):
        # A label may itself hold a full stop.
        label, _, inner = inner.rpartition(".")
        nested = nested.get(label, {})
    if outer == "intervals":
        nested = dict(zip(("low", "high"), nested, strict=False))
    return nested.get(inner) if inner else None


def _text(value: Any) -> str:
    text = f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)
    if text.isprintable():
        return text
    # A file name must not be able to send escape codes to the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _write_table(
    rows: Iterable[Row], columns: Sequence[str], out: IO[str], widest: Iterable[Row] | None
) -> None:
    def line_of(row: Row) -> list[str]:
        return [_text(_value(row, column)) for column in columns]

    header = [_text(re.sub(r"^(scores|ratings|peaks)\.", "", column)) for column in columns]
    lines = map(line_of, rows)
    first = [header, *itertools.islice(lines, _ROWS_THAT_SET_WIDTHS if widest is None else 1)]
    measured = [*first, *map(line_of, widest or ())]
    widths = [max(map(cell_len, cells)) for cells in zip(*measured, strict=True)]
    for line in itertools.chain(first, lines):
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip(), file=out, flush=True)
