"""Rows as an Excel workbook, in which text stays text."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.rich_text import CellRichText
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from tonfall.errors import UsageError

_MOST_ROWS = 1_048_576
# A cell holds 32,767 UTF-16 units. This leaves room to say that it is cut.
_MOST_UNITS, _KEPT_UNITS = 32_767, 32_700
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_INSIDE_EXCEL_ESCAPE = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4}_)")
_WIDE_COLUMNS = {"file": 44, "file_name": 44, "text": 60, "error": 60}


def write_workbook(lines: Iterable[Sequence[Any]], columns: Sequence[str], out: IO[bytes]) -> None:
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("tonfall")
    sheet.freeze_panes = "B2"
    for number, name in enumerate(columns, 1):
        width = _WIDE_COLUMNS.get(name.rpartition(".")[2], max(10, len(name) + 3))
        sheet.column_dimensions[get_column_letter(number)].width = width
    header = [_cell(sheet, name) for name in columns]
    for cell in header:
        cell.font = Font(bold=True)
    sheet.append(header)
    # An open sheet that an interruption leaves behind prints a traceback when it is collected.
    with closing(sheet):
        for number, line in enumerate(lines, 2):
            if number > _MOST_ROWS:
                raise UsageError(
                    f"A workbook holds {_MOST_ROWS:,} rows. Write CSV or Parquet instead."
                )
            sheet.append([_cell(sheet, value) for value in line])
    # So does an archive whose file has failed, and memory does not fail.
    workbook.save(archive := io.BytesIO())
    out.write(archive.getbuffer())


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, float) and math.isfinite(value) and float(f"{value:.16g}") != value:
        cell = WriteOnlyCell(sheet, str(value))  # openpyxl would round it to 16 digits.
        cell.data_type = "n"
        return cell
    if not isinstance(value, str):
        return value
    text = _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], value)
    if len(units := text.encode("utf-16-le")) > 2 * _MOST_UNITS:
        kept = units[: 2 * _KEPT_UNITS].decode("utf-16-le", "ignore")
        text = f"{kept}… [cut from {len(value):,} characters]"
    # Excel reads `_x0041_` as A, and pandas would show the escape for that. Both join two runs.
    runs = _INSIDE_EXCEL_ESCAPE.split(text)
    cell = WriteOnlyCell(sheet, CellRichText(runs) if len(runs) > 1 else text)
    cell.data_type = "s"  # Otherwise =1+1 would be a formula.
    return cell
