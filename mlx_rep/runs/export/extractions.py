"""The fields of many documents, as a workbook, as CSV files or as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from mlx_rep.extraction.wanted import Wanted, wanted_by
from mlx_rep.reading.export.sheets import to_csv, to_xlsx
from mlx_rep.result.extraction import Extraction
from mlx_rep.runs.export.tables import flat
from mlx_rep.settings.kinds import Choice

SUFFIXES = Choice((".xlsx", ".csv", ".jsonl", ".json"))
_MAIN = "documents"


def files_of(found: Sequence[Extraction], schema: str, path: Path) -> dict[Path, bytes]:
    """A row for each document. Each array of objects has a further sheet, or a further file."""
    suffix = SUFFIXES.check("the file's suffix", path.suffix.lower())
    lines = [extraction.to_dict() for extraction in found]
    if suffix == ".jsonl":
        return {path: "".join(json.dumps(line) + "\n" for line in lines).encode()}
    if suffix == ".json":
        return {path: (json.dumps(lines, indent=1) + "\n").encode()}
    columns = dict(_columns(wanted_by(schema)))
    arrays = {name: own.item for name, own in columns.items() if own.item and own.item.fields}
    single = {name: own for name, own in columns.items() if name not in arrays}
    rows: list[list[Any]] = [["source", *single, "doubts", "error"]]
    for line in lines:
        doubts = "\n".join(doubt["message"] for doubt in line["doubts"])
        rows.append([line["source"], *_cells(single, line["data"]), doubts, line["error"]])
    further = {name: list(_items(name, item, lines)) for name, item in arrays.items()}
    if suffix == ".xlsx":
        return {
            path: to_xlsx(
                {_MAIN: rows} | {f"{n} " if n == _MAIN else n: r for n, r in further.items()}
            )
        }
    beside = {
        path.with_stem(f"{path.stem}-{name.replace('/', '-')}"): own
        for name, own in further.items()
    }
    return {name: to_csv(own) for name, own in ({path: rows} | beside).items()}


def _items(name: str, item: Wanted, lines: list[dict[str, Any]]) -> Iterator[list[Any]]:
    columns = dict(_columns(item))
    yield ["source", *columns]
    for line in lines:
        for data in flat(line["data"]).get(name) or ():
            yield [line["source"], *_cells(columns, data)]


def _columns(wanted: Wanted, prefix: str = "") -> Iterator[tuple[str, Wanted]]:
    for field in wanted.fields:
        name = prefix + field.key
        yield from _columns(field, f"{name}.") if field.fields else [(name, field)]


def _cells(columns: dict[str, Wanted], data: Any) -> Iterator[Any]:
    values = flat(data)
    for name, wanted in columns.items():
        value = values.get(name)
        is_a_date = wanted.kind == "date" and re.fullmatch(r"\d{4}-\d\d-\d\d", str(value))
        yield date.fromisoformat(str(value)) if is_a_date else value
