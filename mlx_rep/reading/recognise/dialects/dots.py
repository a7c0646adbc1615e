"""dots.ocr: a JSON list of blocks, with boxes in the pixels of the picture that the model saw."""

from __future__ import annotations

import json
import re

from mlx_rep.reading.recognise.dialects import html, markdown
from mlx_rep.reading.recognise.dialects.dialect import FENCE, Dialect, Size
from mlx_rep.reading.recognise.dialects.prompts import makers_prompt
from mlx_rep.result.elements import Box, Element

_KINDS = {
    "caption": "caption", "footnote": "footnote", "formula": "formula", "list-item": "list_item",
    "page-footer": "page_footer", "page-header": "page_header", "picture": "picture",
    "section-header": "section_header", "table": "table", "title": "title",
}  # fmt: skip
_PROMPT = (
    "List this page's layout elements as JSON, in reading order. Each has a bbox, as "
    "[x1, y1, x2, y2], a category, which is one of Text, "
    f"{', '.join(map(str.capitalize, _KINDS))}, "
    "and its text as printed: HTML for a table, LaTeX for a formula, none for a picture, and "
    "Markdown for the rest."
)
_KEY = r'"(?:bbox|category|text)"\s*:'
_BLOCK = re.compile(rf'\{{\s*(?={_KEY}|(?:"[a-z]*"?)?\Z)')
_BOX = re.compile(r'"bbox"\s*:\s*\[\s*' + r"\s*,\s*".join([r"(-?\d+(?:\.\d+)?)"] * 4) + r"\s*\]")
_CATEGORY = re.compile(r'"category"\s*:\s*"([^"]*)"')
# The text runs to the quote that ends the block, so a quote that wasn't escaped cuts nothing.
_TEXT = re.compile(
    rf'"text"\s*:\s*"((?:[^\\]|\\.)*?)(?:"\s*,\s*{_KEY}|"[\s}}\],`]*\Z|"\s*}}\s*\](?P<after>.*)|\\?\Z)',
    re.DOTALL,
)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')


def parse(text: str, size: Size | None = None) -> list[Element]:
    """Each block is read alone, so that one that is broken or cut off costs no other."""
    starts = [found.start() for found in _BLOCK.finditer(text)]
    ends = [*starts, len(text)]
    before = re.sub(r"(?:```[a-z]*)?[\s\[]*\Z", "", text[: ends[0]])
    elements = html.placed(markdown.blocks(before), text, 0, ends[0])
    for start, end in zip(starts, ends[1:]):
        block = text[start:end]
        sides, category, said = (part.search(block) for part in (_BOX, _CATEGORY, _TEXT))
        kind = _KINDS.get(category[1].lower(), "text") if category else "text"
        contents = _contents(_unescaped(said[1]), kind) if said else []
        if contents or (sides and category):
            box = Box.scaled(map(float, sides.groups()), *size) if sides and size else None
            first = start + said.start(1) if said else start
            elements += html.placed(html.labelled(contents, kind), text, first, end, box)
        if said and said["after"]:
            elements += html.placed(markdown.blocks(said["after"].strip("`\n ")), text, end, end)
    return elements


def _unescaped(literal: str) -> str:
    """Only sound escapes are read, so LaTeX with single backslashes stays."""
    literal = re.sub(r"(?<!\\)\\u[0-9a-fA-F]{0,3}\Z", "", literal)
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), literal)


def _contents(text: str, kind: str) -> list[Element]:
    is_bare_latex = kind == "formula" and "$" not in text and not text.startswith(("\\[", "\\("))
    return markdown.blocks(f"$${text}$$" if is_bare_latex and text.strip() else text)


DIALECT: Dialect = Dialect(
    name="dots",
    prompt=makers_prompt("DOTS_LAYOUT_PROMPT", _PROMPT),
    parse=parse,
    signature=re.compile(rf'{FENCE}\[?\s*\{{\s*"(?:bbox|category)"|\A\[(?:\{{(?:"[a-z]*)?)?\Z'),
    markup=re.compile(rf'{_BOX.pattern}|{_CATEGORY.pattern}|"text"\s*:|{html.TAG.pattern}'),
    markup_sample='[{"bbox": [1], "category": "Text", "text": "<tr><td></td></tr>"}]',
    recognise=lambda traits: DIALECT if traits.model_type == "dots_ocr" else None,
    max_tokens=24000,
)
