"""olmOCR-2: a YAML header, which can say that the page is turned, and then Markdown."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial

import yaml

from mlx_rep.inputs.images import shrink
from mlx_rep.reading.recognise.dialects import html, markdown
from mlx_rep.reading.recognise.dialects.dialect import FENCE, Dialect, Size
from mlx_rep.result.elements import Element

_KEYS = ("primary_language", "is_rotation_valid", "rotation_correction", "is_table", "is_diagram")
_KEY = "|".join(_KEYS)
# Its closing line may be missing, and an answer may be cut off anywhere in it.
_HEADER = re.compile(
    rf"{FENCE}(?:-{{1,3}}[ ]*(?:\n|\Z))?(?P<fields>(?:(?:{_KEY}):.*\n?)*)(?:---[ ]*\n|[a-z_-]*\Z)?"
)
# The makers' own prompt is prose of theirs, which `--prompt` takes.
_PROMPT = (
    "This picture is one page of a document. Write out its text in reading order, as Markdown, "
    "with LaTeX for equations and HTML for tables. Begin with a front matter section that gives "
    f"{', '.join(_KEYS)}."
)


def parse(text: str, size: Size | None = None) -> list[Element]:
    header = _HEADER.match(text)
    start = header.end() if header else 0
    body = re.sub(r"\n```\s*\Z", "", text[start:]) if "```" in text[:start] else text[start:]
    return html.placed(markdown.blocks(body), text, start, len(text))


def _turns_asked(text: str) -> int:
    header = _HEADER.match(text)
    try:
        fields = yaml.safe_load(header["fields"]) if header else None
    except yaml.YAMLError:
        return 0
    if not isinstance(fields, dict) or fields.get("is_rotation_valid", True):
        return 0
    degrees = fields.get("rotation_correction")
    return degrees // 90 if degrees in (90, 180, 270) else 0


DIALECT: Dialect = replace(
    markdown.DIALECT,
    name="olmocr",
    prompt=_PROMPT,
    parse=parse,
    signature=re.compile(rf"{FENCE}(?:---\s*)?(?:{_KEY}):|\A-{{1,3}}\s*(?:p[a-z_]*)?\Z"),
    recognise=lambda _: None,  # It is a fine-tuned Qwen, and only its answers show it.
    resize=partial(shrink, longest=1288),
    is_text_first=True,
    max_tokens=8000,
    turns_asked=_turns_asked,
)
