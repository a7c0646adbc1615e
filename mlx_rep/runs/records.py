"""The lines of a results file, format 1. See docs/many-files.md."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, TypeAlias

from mlx_rep.inputs.text_files import decode
from mlx_rep.result import Doubt, Result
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
_REQUIRED = {**_FROM_RESULT, "sha256": (str, _NOTHING), "run": (dict,)}


def make(result: Result, sha256: str | None, run: Identity) -> Record:
    return {
        "format": FORMAT,
        **{name: getattr(result, name) for name in _FROM_RESULT},
        "doubts": list(map(asdict, result.doubts)),
        **({} if result.markdown is None else {"markdown": result.markdown}),
        "sha256": sha256,
        "run": run,
    }


def as_result(record: Record) -> Result:
    """It has no tokens, which a line doesn't keep."""
    fields = {name: record[name] for name in _FROM_RESULT}
    return Result(**fields, doubts=_doubts(record), markdown=record.get("markdown"))


def first_run(record: Record) -> Identity:
    """A redone line also names the run that it replaced."""
    return record.get("first_run") or record["run"]


def is_doubtful(record: Record) -> bool:
    return bool(record["error"] or _doubts(record))


def parse(data: bytes) -> Iterator[tuple[int, Record]]:
    """Each line with its number. A last line that a crash tore is left out."""
    lines = decode(data.rstrip(b"\0") if data.startswith(b"{") else data).split("\n")
    filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    for number, line in filled:
        try:
            record = json.loads(line)
        except ValueError:
            was_finished = line.endswith("}") and number < len(lines)
            is_ours = _START.startswith(line[: len(_START)])
            if number == filled[-1][0] and is_ours and not was_finished:
                return
            record = None
        if fault := _fault(record):
            raise ValueError(f"line {number} {fault}")
        yield number, record


def _fault(record: Any) -> str | None:
    try:
        if record["format"] > FORMAT:
            return f"has format {record['format']}, which needs a newer mlx_rep"
        _doubts(record)
        is_sound = (
            record["format"] == FORMAT
            and all(isinstance(record[name], types) for name, types in _REQUIRED.items())
            and all(isinstance(run["settings"], dict) for run in (record["run"], first_run(record)))
        )
    except (TypeError, KeyError):
        is_sound = False
    return None if is_sound else "is not a result"


def _doubts(record: Record) -> list[Doubt]:
    if "doubts" in record:
        return [
            Doubt(d["kind"], d["message"], d["start"], d["end"], d["box"] and tuple(d["box"]))
            for d in record["doubts"]
        ]
    # A line without the key says only how its answer went.
    reason, end = record["finish_reason"], len(record["text"])
    signs = [
        ("loop", "the answer was cut short because it fell into a loop", reason == "loop"),
        ("loop", f"the answer was rewound {record['rewinds']} time(s)", record["rewinds"]),
        ("length", "the answer was cut short at the token limit", reason == "length"),
    ]
    return [Doubt(kind, message, end, end) for kind, message, applies in signs if applies]
