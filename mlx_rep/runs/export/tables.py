"""All the results of a run in one file: CSV for a spreadsheet, or JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from mlx_rep.reading.export.sheets import to_csv
from mlx_rep.runs import records
from mlx_rep.runs.page_index import PageIndex

_COLUMNS = ("source", "page", "text", "finish_reason", "doubts", "error")


def as_csv(index: PageIndex, skipped: Mapping[str, str]) -> tuple[bytes, int]:
    """A row for each page, and how many there are."""
    fields = {name: None for line in index for name in flat(records.fields_of(line))}
    rows: list[list[Any]] = [[*_COLUMNS, *(f"field.{n}" if n in _COLUMNS else n for n in fields)]]
    for row in _rows(index, skipped):
        row["doubts"] = "\n".join(f"{d['kind']}: {d['message']}" for d in row["doubts"])
        rows.append([*map(row.get, _COLUMNS), *map(flat(row["fields"]).get, fields)])
    return to_csv(rows), len(rows) - 1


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


def flat(value: Any, prefix: str = "") -> dict[str, Any]:
    """An object's fields, and those of the objects in it under names such as `place.city`."""
    if not isinstance(value, dict):
        return {prefix.removesuffix("."): value} if prefix else {}
    return {k: v for name, part in value.items() for k, v in flat(part, f"{prefix}{name}.").items()}
