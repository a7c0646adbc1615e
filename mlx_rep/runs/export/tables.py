"""All the results of a run in one file: CSV for a spreadsheet, or JSON."""

from __future__ import annotations

import csv
import io
import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from mlx_rep.runs import records
from mlx_rep.runs.page_index import PageIndex

_COLUMNS = ("source", "page", "text", "finish_reason", "doubts", "error")
_LONGEST_CELL = 32_767  # In Excel.


def as_csv(index: PageIndex, skipped: Mapping[str, str]) -> tuple[bytes, int]:
    """A row for each page, with a BOM for Excel, and how many there are."""
    fields = {name: None for line in index for name in _flat(records.fields_of(line))}
    names = [f"field.{name}" if name in _COLUMNS else name for name in fields]
    count = 0
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(map(_as_cell, [*_COLUMNS, *names]))
    for count, row in enumerate(_rows(index, skipped), 1):
        row["doubts"] = "\n".join(f"{d['kind']}: {d['message']}" for d in row["doubts"])
        own = _flat(row["fields"])
        table.writerow(map(_as_cell, [*map(row.get, _COLUMNS), *map(own.get, fields)]))
        if len(row["text"]) > _LONGEST_CELL:
            message = f"row {count + 1} has more text than a cell of Excel holds"
            warnings.warn(message, stacklevel=2)
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace"), count


def as_json(index: PageIndex, skipped: Mapping[str, str]) -> tuple[bytes, int]:
    """A list with an object for each page, and how many there are."""
    rows = list(_rows(index, skipped))
    text = json.dumps(rows, ensure_ascii=False, indent=1) + "\n"
    return text.encode(errors="backslashreplace"), len(rows)


def _rows(index: PageIndex, skipped: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for line in index:
        row = {name: line.get(name) for name in (*_COLUMNS, "review")}
        doubts = [asdict(doubt) for doubt in records.open_doubts(line)]
        yield row | {
            "text": records.text_of(line),
            "doubts": doubts,
            "fields": records.fields_of(line),
        }
    for source, reason in skipped.items():
        row = dict.fromkeys((*_COLUMNS, "review", "fields"))
        yield row | {"source": source, "text": "", "doubts": [], "error": f"skipped: {reason}"}


def _flat(value: Any, prefix: str = "") -> dict[str, Any]:
    """An object's fields, and those of the objects in it under names such as `place.city`."""
    if not isinstance(value, dict):
        return {prefix.removesuffix("."): value} if prefix else {}
    return {
        k: v for name, part in value.items() for k, v in _flat(part, f"{prefix}{name}.").items()
    }


def _as_cell(value: Any) -> str:
    """Return a value as a cell's text, with a quote before what would be run as a formula."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "; ".join(value)
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    cell = value.replace("\0", "\\x00")
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
