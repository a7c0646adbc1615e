"""Rows as CSV or as a workbook. No text is ever run as a formula."""

from __future__ import annotations

import csv
import io
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

Rows = Iterable[Sequence[Any]]

_LONGEST_CELL = 32_767  # In Excel.
_LONGEST_NAME = 31  # Of a sheet.
_A_NUMBER = re.compile(r"[-+][\d.,]+%?")


def to_csv(rows: Rows) -> bytes:
    """With a BOM, by which Excel knows UTF-8."""
    text = io.StringIO()
    for number, row in enumerate(rows, 1):
        csv.writer(text).writerow(_inert(value, number) for value in row)
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def to_xlsx(sheets: Mapping[str, Rows]) -> bytes:
    """Numbers, dates and flags keep their types, and any string stays text."""
    import xlsxwriter

    data = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(data, options) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # So that each save is the same.
        for place, (name, rows) in enumerate(sheets.items(), 1):
            name = re.sub(r"[][:*?/\\']", " ", name)[:_LONGEST_NAME]
            is_free = all(name.lower() != other.name.lower() for other in book.worksheets())
            sheet = book.add_worksheet(name if is_free else f"Sheet {place}")
            for y, row in enumerate(rows):
                for x, value in enumerate(row):
                    if isinstance(value, (int, float, date)):
                        sheet.write(y, x, value)
                    elif text := _text(value, y + 1):
                        sheet.write_string(y, x, text)
            sheet.autofit(max_width=400)
    return data.getvalue()


def _inert(value: Any, row: int) -> str:
    """A cell's text, with a quote before what a spreadsheet would run."""
    text = _text(value, row)
    is_a_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _A_NUMBER.fullmatch(text)
    return "'" + text if is_a_formula and not isinstance(value, (int, float)) else text


def _text(value: Any, row: int) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    if not isinstance(value, (str, date)):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    if len(str(value)) > _LONGEST_CELL:
        warnings.warn(f"row {row} has more text than a cell of Excel holds", stacklevel=2)
    return str(value).replace("\0", "\\x00")
