"""All that lets the lines of earlier releases be used. The file itself keeps them as they are."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from mlx_rep.reading.export.markdown import with_markdown
from mlx_rep.reading.recognise import dialects
from mlx_rep.result import Doubt, Result

_OVERLAYS = ("watermark", "line_numbers", "ruby")


def migrated(line: dict[str, Any], is_a_reading: bool) -> dict[str, Any]:
    """Return a line with all that today's would have."""
    line = {"doubts": _doubts_of_its_end(line)} | line
    if "elements" in line:
        return line | {"elements": list(map(_with_its_proof, line["elements"]))}
    if is_a_reading and not line["error"]:
        elements = dialects.parse(line["text"][line.get("answer_start", 0) :])
        markdown = with_markdown(Result(elements=elements)).markdown
        return line | {"elements": list(map(asdict, elements)), "markdown": markdown}
    return line


def assumed_in_older_runs(ours: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return, for each setting, the value that a run had if it doesn't name it."""
    assumed = defaults | {"dialect": None, "second_model": None}
    if ours["on_loop"] == "stop" and not ours["loop_horizon"]:
        assumed["loop_horizon"] = 0  # The caption preset sets both.
    if ours.get("text_layer") == "off":
        assumed["text_layer"] = "check"
    del assumed["schema_in_prompt"]  # A run from before it may go on either way.
    return assumed


def _doubts_of_its_end(line: dict[str, Any]) -> list[dict[str, Any]]:
    """A line without doubts says only how its answer went."""
    reason = line["finish_reason"]
    end = len(line["text"])
    signs = [
        ("loop", "the answer was cut short because it fell into a loop", reason == "loop"),
        ("loop", f"the answer was rewound {line['rewinds']} time(s)", line["rewinds"]),
        ("length", "the answer was cut short at the token limit", reason == "length"),
    ]
    return [asdict(Doubt(kind, message, end, end)) for kind, message, applies in signs if applies]


def _with_its_proof(element: dict[str, Any]) -> dict[str, Any]:
    if element["kind"] == "page_footer" and element.get("subtype") in _OVERLAYS:
        return {"left_out": "the release that read the page left it out"} | element
    return element
