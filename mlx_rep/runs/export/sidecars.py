"""A file beside each picture, with its text, its JSON or its XMP."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from mlx_rep.atomic import replace_file
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.reading.export.markdown import failure_note, to_markdown
from mlx_rep.result import Result
from mlx_rep.runs import records
from mlx_rep.runs.export import xmp
from mlx_rep.runs.own_files import OwnFiles, Reading, distinct_names
from mlx_rep.runs.page_index import PageIndex
from mlx_rep.runs.records import Record
from mlx_rep.runs.survey import survey


def write_sidecars(
    index: PageIndex, suffix: str, files: OwnFiles, overwrite: bool
) -> Iterator[str | None]:
    """Write each source's sidecar. Yields None for one written in full, or else its fault."""
    names = distinct_names({source: Path(source) for source in index.sources()}, suffix, files)
    for source, group in groupby(index, key=lambda record: record["source"]):
        lines = list(group)
        path = names[source]
        if path != Path(source).with_suffix(suffix):
            warnings.warn(f"{source} shares its name, so its text is in {path.name}", stacklevel=2)
        try:
            reading = _reading(source, lines)
            if suffix.lower() == ".xmp":
                yield _write_xmp(lines, reading, path, files, overwrite)
                continue
            text = _json(lines, reading) if suffix.lower() == ".json" else _text(reading)
            files.write({path: text.encode(errors="backslashreplace")}, reading)
            unread = [page.page for page in reading.pages if page.error]
            yield f"{path} marks {len(unread)} pages that no run has read" if unread else None
        except (OSError, ValueError) as error:
            yield f"no sidecar for {source}: {error}"


def _reading(source: str, lines: list[Record]) -> Reading:
    """All the pages that the file has now. Those that have no line are marked."""
    if error := next((line["error"] for line in lines if line["error"]), None):
        raise ValueError(error)
    if not Path(source).exists():
        raise ValueError("it is no longer there")
    now = survey(source, lines[0], Passwords())
    if now.sha256 != lines[0]["sha256"]:
        raise ValueError(now.error or "it has changed since it was read; run the command again")
    is_a_reading = any(map(records.is_of_a_reading, lines))
    pages = [records.as_result(line, is_a_reading) for line in lines]
    count = now.page_count or lines[0].get("file", {}).get("pages") or 1
    found = {page.page or now.primary: page for page in pages}
    unread = Result(source=source, error="no run has read it yet")
    whole = [found.get(number) or replace(unread, page=number) for number in range(1, count + 1)]
    return Reading(source, now.sha256, whole if count >= len(pages) else pages)


def _text(reading: Reading) -> str:
    if any(page.elements is not None for page in reading.pages):
        return to_markdown(reading.pages) or "\n"
    texts = (f"[{failure_note(p)}]" if p.error else p.answer.strip() for p in reading.pages)
    return "\n\n".join(texts) + "\n"


def _json(lines: list[Record], reading: Reading) -> str:
    """One answer as it is, and several as a list."""
    _require_all_pages(reading)
    try:
        answers = [json.loads(records.answer_in(line)) for line in lines]
    except ValueError:
        raise ValueError("its answer is not JSON; redo or correct it") from None
    return (records.answer_in(lines[0]).strip() if len(lines) == 1 else json.dumps(answers)) + "\n"


def _require_all_pages(reading: Reading) -> None:
    if unread := next((page for page in reading.pages if page.error), None):
        raise ValueError(failure_note(unread))


def _write_xmp(
    lines: list[Record], reading: Reading, path: Path, files: OwnFiles, overwrite: bool
) -> str | None:
    """Write an XMP sidecar. Returns a message if a person's own text was kept in it.

    Other programs write to these too, so an existing one is added to, and not replaced.
    """
    _require_all_pages(reading)
    as_darktable_names_it = Path(reading.source + path.suffix)
    path = as_darktable_names_it if as_darktable_names_it.exists() and not path.exists() else path
    if lines[0]["run"]["settings"].get("json_schema"):
        caption = xmp.caption_of(json.loads(_json(lines[:1], reading)))
    else:
        caption = xmp.Caption(description=_text(reading).strip())
    old = path.read_bytes() if path.exists() else None
    try:
        data, kept = xmp.merged(old, caption, overwrite)
    except ValueError as error:
        if not overwrite and not files.is_ours(path):
            raise ValueError(f"{path} {error}; --overwrite replaces it") from error
        data, kept = xmp.merged(None, caption, overwrite)
    if data != old:
        replace_file(path, data)
    return f"{path} keeps its own {' and '.join(kept)}; --overwrite replaces that" if kept else None
