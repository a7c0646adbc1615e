"""The lines of a results file, format 1. See docs/many-files.md."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, TypeAlias

from mlx_rep.inputs.text_files import decode
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Element, element_from
from mlx_rep.runs.identity import Identity, difference
from mlx_rep.runs.migration import migrated

FORMAT = 1
Record: TypeAlias = dict[str, Any]

_START = '{"format": '
_FROM_RESULT = (
    "source", "page", "text", "finish_reason", "rewinds", "prompt_tokens", "generation_tokens",
    "discarded_tokens", "error",
)  # fmt: skip
_OF_THINKING = ("reasoning", "answer_start")


def make(result: Result, sha256: str | None, run: Identity, file: Record | None = None) -> Record:
    """Return a result's line. `file` has the input's count of pages and its stamp."""
    return {
        "format": FORMAT,
        **{name: getattr(result, name) for name in _FROM_RESULT},
        "doubts": [asdict(doubt) for doubt in result.doubts],
        **{name: getattr(result, name) for name in _OF_THINKING if result.answer_start},
        **_of_a_reading(result),
        "sha256": sha256,
        **({"file": file} if file else {}),
        "run": run,
    }


def _of_a_reading(result: Result) -> Record:
    """Return the keys that only `read` gives. Elements leave out their default fields."""
    if result.elements is None:
        return {}
    blank = asdict(Element(""))
    elements = [{k: v for k, v in asdict(e).items() if v != blank[k]} for e in result.elements]
    for element in (element for element in elements if "cells" in element):
        cells = element["cells"]
        element["cells"] = [{k: v for k, v in c.items() if v != ()} for c in cells]
    return {"markdown": result.markdown, "elements": elements} | {
        "page_size": result.page_size,
        "rotation": result.rotation,
        "read_by": result.read_by,
    }


def as_result(record: Record, as_a_reading: bool = False) -> Result:
    """Turn a line back into a result, which has no tokens, since a line keeps none.

    With `as_a_reading`, it has elements even if its line is not from `read`.
    """
    line = migrated(record, as_a_reading or "markdown" in record)
    size = line.get("page_size")
    return Result(
        **{name: line[name] for name in _FROM_RESULT},
        **{name: line[name] for name in _OF_THINKING if name in line},
        doubts=open_doubts(record),
        markdown=line.get("markdown"),
        elements=list(map(element_from, line["elements"])) if "elements" in line else None,
        page_size=size and tuple(size),
        rotation=line.get("rotation", 0),
        read_by=line.get("read_by"),
    )


def first_run(record: Record) -> Identity:
    """Return the run that first read the page, even if the line has been redone since."""
    return record.get("first_run") or record["run"]


def is_doubtful(record: Record) -> bool:
    """Whether a line has an error or a doubt that no person has looked at."""
    return bool(open_doubts(record) or (record["error"] and "review" not in record))


def open_doubts(record: Record) -> list[Doubt]:
    """Return a line's doubts, or none if a person has looked at it since its file changed."""
    if record.get("has_changed"):
        return [Doubt("changed", "the file has changed since this text was corrected", 0, 0)]
    doubts = [] if "review" in record else migrated(record, is_a_reading=False)["doubts"]
    return [
        Doubt(d["kind"], d["message"], d["start"], d["end"], d.get("box") and tuple(d["box"]))
        for d in doubts
    ]


def was_corrected(record: Record) -> bool:
    return record.get("review") == "corrected"


def is_of_a_reading(record: Record) -> bool:
    return "read" in (record["run"].get("task"), first_run(record).get("task"))


def answer_in(record: Record) -> str:
    """Return a line's text without the model's thinking."""
    return record["text"][record.get("answer_start", 0) :]


def text_of(record: Record) -> str:
    """Return a reading's Markdown, or any other answer as it is."""
    markdown = migrated(record, is_of_a_reading(record)).get("markdown")
    return (answer_in(record) if markdown is None else markdown).strip()


def fields_of(record: Record) -> Any:
    """Return the value of an answer under a schema, or None for any other or a broken one."""
    try:
        has_a_schema = record["run"]["settings"].get("json_schema")
        return json.loads(answer_in(record)) if has_a_schema else None
    except ValueError:
        return None


def was_redone(record: Record, run: Identity) -> bool:
    """Whether this run has tried the page again already, whichever answer then stood."""
    tries = [other["run"] for other in record.get("other_answers", ()) if other.get("was_less")]
    tries += [record["run"]] if "first_run" in record else []
    return any(not difference(tried, run) for tried in tries)


def replacing(old: Record, new: Record) -> Record:
    """Return the new line, with the old answer among its `other_answers`."""
    others = [*old.get("other_answers", ()), *([] if old["error"] else [_answer_of(old)])]
    return new | {"first_run": first_run(old)} | ({"other_answers": others} if others else {})


def keeping_the_old(old: Record, new: Record) -> Record:
    """Return the old line, with a note of the new answer that was less whole."""
    tried = _answer_of(new) | {"was_less": True}
    return old | {"other_answers": [*old.get("other_answers", ()), tried]}


def for_a_copy(twin: Record, source: str, file: Record | None) -> Record:
    """Return the line for a file that has the very same bytes as its twin's."""
    line = {name: value for name, value in twin.items() if name not in ("other_answers", "file")}
    return line | {"source": source} | ({"file": file} if file else {})


def for_new_content(record: Record, sha256: str | None, file: Record | None) -> Record:
    """Return a corrected line, for its file as it has become."""
    line = {name: value for name, value in record.items() if name != "file"}
    return line | {"sha256": sha256, "has_changed": True} | ({"file": file} if file else {})


def _answer_of(record: Record) -> Record:
    names = ("text", "markdown", "finish_reason", "doubts", "review", "run")
    return {name: record[name] for name in names if name in record}


def parse(data: bytes) -> Iterator[tuple[int, Record]]:
    """Yield each line's number and record. A last line that a crash tore is left out."""
    from mlx_rep.runs.validation import fault_of  # A run with no results file needs no Pydantic.

    lines = decode(data.rstrip(b"\0") if data.startswith(b"{") else data).split("\n")
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    for number, line in filled:
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            was_finished = line.endswith("}") and number < len(lines)
            is_ours = _START.startswith(line[: len(_START)])
            if number == filled[-1][0] and is_ours and not was_finished:
                return
            cause = f"it is not JSON at column {error.colno}"
            raise ValueError(f"line {number} is not a result: {cause}") from None
        if fault := fault_of(record):
            raise ValueError(f"line {number} {fault}")
        yield number, record
