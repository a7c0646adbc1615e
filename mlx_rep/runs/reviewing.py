"""Accepting and correcting results, so that they leave the review."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import jsonschema

from mlx_rep.reading.export.markdown import with_markdown
from mlx_rep.reading.recognise import dialects
from mlx_rep.result import Result
from mlx_rep.runs import records
from mlx_rep.runs.correcting import corrected_elements
from mlx_rep.runs.records import Record


def accepted(record: Record) -> Record:
    """Return the line marked as looked at."""
    line = {name: value for name, value in record.items() if name != "has_changed"}
    return line | {"review": record.get("review", "accepted")}


def corrected(record: Record, text: str) -> Record:
    """Return the line with this text, which for a reading is Markdown. The old text stays in it."""
    if schema := record["run"]["settings"].get("json_schema"):
        try:
            jsonschema.validate(json.loads(text), json.loads(schema))
        except (ValueError, jsonschema.ValidationError) as error:
            cause = getattr(error, "message", error)
            raise ValueError(f"the correction doesn't follow the run's schema: {cause}") from error
    result = Result(text=text, finish_reason="stop", source=record["source"], page=record["page"])
    if record["run"].get("task") == "read":
        old = records.as_result(record, as_a_reading=True)
        is_markdown = dialects.dialect_of_answer(text).name in ("markdown", "olmocr")
        elements = (
            corrected_elements(replace(old, error=None), text)
            if is_markdown
            else dialects.parse(text)
        )
        result = replace(result, elements=elements, page_size=old.page_size, rotation=old.rotation)
        result = with_markdown(result)
    new = records.make(result, record["sha256"], record["run"], record.get("file"))
    return records.replacing(record, new) | {"review": "corrected"}


def with_fields(record: Record, changes: Mapping[str, str]) -> str:
    """A JSON answer's text with some fields set. A name may be a path, such as `place.city`."""
    try:
        answer = json.loads(records.answer_in(record))
    except ValueError:
        raise ValueError("its answer is not JSON, so give the whole of it with --text") from None
    schema = record["run"]["settings"].get("json_schema") or ""
    for name, text in changes.items():
        *path, last = name.split(".")
        holder = _follow(answer, path, name)
        if last not in holder and f'"{last}"' not in schema:
            raise ValueError(f"its answer has no field {name!r}")
        holder[last] = text if isinstance(holder.get(last), str) else _value(text)
    return json.dumps(answer, ensure_ascii=False)


def _follow(value: Any, path: Iterable[str], name: str) -> dict[str, Any]:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if not isinstance(value, dict):
        raise ValueError(f"its answer has no field {name!r}")
    return value


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
