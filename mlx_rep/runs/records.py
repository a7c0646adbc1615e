"""The lines of a results file, format 1. See docs/many-files.md."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, TypeAlias

from mlx_rep.inputs.text_files import decode
from mlx_rep.reading.export.markdown import with_markdown
from mlx_rep.reading.recognise import dialects
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Element, element_from
from mlx_rep.runs.identity import Identity

FORMAT = 1
Record: TypeAlias = dict[str, Any]

_START = '{"format": '
_NOTHING = type(None)
_FROM_RESULT = {
    "source": (str,), "page": (int, _NOTHING), "text": (str,), "finish_reason": (str, _NOTHING),
    "rewinds": (int,), "prompt_tokens": (int,), "generation_tokens": (int,),
    "discarded_tokens": (int,), "error": (str, _NOTHING),
}  # fmt: skip
_OF_THINKING = ("reasoning", "answer_start")
_REQUIRED = {**_FROM_RESULT, "sha256": (str, _NOTHING), "run": (dict,)}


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

    A line of `read` with no elements is parsed from its text. With `as_a_reading`, so is any.
    """
    size = record.get("page_size")
    result = Result(
        **{name: record[name] for name in _FROM_RESULT},
        **{name: record[name] for name in _OF_THINKING if name in record},
        doubts=open_doubts(record),
        page_size=size and tuple(size),
        rotation=record.get("rotation", 0),
        read_by=record.get("read_by"),
    )
    if "elements" in record:
        return replace(result, elements=_elements(record), markdown=record.get("markdown"))
    if not record["error"] and (as_a_reading or "markdown" in record):
        return with_markdown(replace(result, elements=dialects.parse(answer_in(record))))
    return result


def _elements(record: Record) -> list[Element]:
    return [element_from(stored) for stored in record.get("elements", ())]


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
    return [] if "review" in record else _doubts(record)


def was_corrected(record: Record) -> bool:
    return record.get("review") == "corrected"


def is_of_a_reading(record: Record) -> bool:
    return "read" in (record["run"].get("task"), first_run(record).get("task"))


def answer_in(record: Record) -> str:
    """Return a line's text without the model's thinking."""
    return record["text"][record.get("answer_start", 0) :]


def text_of(record: Record) -> str:
    """Return a reading's Markdown, or any other answer as it is."""
    markdown = record.get("markdown") if "elements" in record else None
    if markdown is None and is_of_a_reading(record):
        markdown = as_result(record, as_a_reading=True).markdown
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
    return run in tries or ("first_run" in record and record["run"] == run)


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
        if fault := _fault(record):
            raise ValueError(f"line {number} {fault}")
        yield number, record


def _fault(record: Any) -> str | None:
    """Say what is wrong with a line, if anything is."""
    try:
        if record["format"] > FORMAT:
            return f"has format {record['format']}, which needs a newer mlx_rep"
        answer_in(record)
        _doubts(record)
        _elements(record)
        runs = record["run"], first_run(record)
        is_sound = {name: isinstance(record[name], types) for name, types in _REQUIRED.items()}
        is_sound["format"] = record["format"] == FORMAT
        is_sound["settings"] = all(isinstance(run["settings"], dict) for run in runs)
    except KeyError as error:
        return f"is not a result: it lacks the key {error}"
    except (TypeError, AttributeError):
        return "is not a result: it has a value of the wrong type"
    wrong = [name for name in is_sound if not is_sound[name]]
    return f"is not a result: its {wrong[0]!r} has the wrong type" if wrong else None


def _doubts(record: Record) -> list[Doubt]:
    if "doubts" in record:
        return [
            Doubt(d["kind"], d["message"], d["start"], d["end"], d["box"] and tuple(d["box"]))
            for d in record["doubts"]
        ]
    # A line without the key says only how its answer went.
    reason = record["finish_reason"]
    end = len(record["text"])
    signs = [
        ("loop", "the answer was cut short because it fell into a loop", reason == "loop"),
        ("loop", f"the answer was rewound {record['rewinds']} time(s)", record["rewinds"]),
        ("length", "the answer was cut short at the token limit", reason == "length"),
    ]
    return [Doubt(kind, message, end, end) for kind, message, applies in signs if applies]
