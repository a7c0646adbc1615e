"""Handing results on: a table, or a text file beside each picture."""

from __future__ import annotations

import csv
import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from mlx_rep.result import Result
from mlx_rep.runs.ledger import Ledger
from mlx_rep.runs.own_files import OwnFiles, distinct_names
from mlx_rep.runs.records import as_result

_COLUMNS = ("source", "page", "text", "finish_reason", "doubts", "error")
_LONGEST_CELL = 32_767  # In Excel.


def write_csv(results: Iterable[Result], path: Path) -> int:
    """With the byte-order mark by which Excel knows UTF-8. Returns the number of rows."""
    count = 0
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(_COLUMNS)
        for count, result in enumerate(results, 1):
            doubts = "\n".join(f"{doubt.kind}: {doubt.message}" for doubt in result.doubts)
            row = vars(result) | {"text": _text(result), "doubts": doubts}
            table.writerow(_as_text(str(row[name] or "")) for name in _COLUMNS)
            if len(row["text"]) > _LONGEST_CELL:
                warnings.warn(
                    f"row {count + 1} has more text than a cell of Excel holds", stacklevel=2
                )
    return count


def write_sidecars(ledger: Ledger, suffix: str, files: OwnFiles) -> Iterator[str | None]:
    """For each source: None once its file is written, or else why it isn't."""
    names = distinct_names({source: Path(source) for source in ledger.sources()}, suffix)
    for source, lines in groupby(ledger, key=lambda record: record["source"]):
        pages, path = list(map(as_result, lines)), names[source]
        if path != Path(source).with_suffix(suffix):
            warnings.warn(f"{source} shares its name, so its text is in {path.name}", stacklevel=2)
        try:
            if error := next((page.error for page in pages if page.error), None):
                raise ValueError(error)
            if not Path(source).exists():
                raise ValueError("it is no longer there")
            files.write(path, "\n\n".join(map(_text, pages)) + "\n")
            yield None
        except (OSError, ValueError) as error:
            yield f"no sidecar for {source}: {error}"


def _text(result: Result) -> str:
    return (result.text if result.markdown is None else result.markdown).strip()


def _as_text(cell: str) -> str:
    """A spreadsheet would run these as formulas."""
    cell = cell.replace("\0", "\\x00")
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
