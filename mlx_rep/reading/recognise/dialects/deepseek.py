"""DeepSeek-OCR and Unlimited-OCR: a label and a box from 0 to 999, and then Markdown."""

from __future__ import annotations

import re
from dataclasses import replace

from mlx_rep.reading.recognise.dialects import html, markdown
from mlx_rep.reading.recognise.dialects.dialect import Dialect, Size, Traits
from mlx_rep.result.elements import Box, Element

_GRID = 999
_KINDS = {
    "title": "title", "sub_title": "section_header", "table": "table", "equation": "formula",
    "formula": "formula", "image": "picture", "figure": "picture", "chart": "picture",
    "image_caption": "caption", "figure_caption": "caption", "table_caption": "caption",
    "table_footnote": "footnote", "image_footnote": "footnote", "footnote": "footnote",
    "page_footnote": "footnote", "header": "page_header", "footer": "page_footer",
    "page_number": "page_footer", "code": "code", "algorithm": "code", "img": "picture",
    "picture": "picture", "seal": "picture",
}  # fmt: skip
_HEADING = re.compile(
    r"(?:<\|ref\|>(?P<label>[^<\n]*)(?:<\|/ref\|>)?\s*)?"
    r"<\|det\|>(?P<inner_label>[a-z_]*)(?P<boxes>[-\d\s.,\[\]]*?)(?:<\|/det\|>|\n|\Z|(?=<))"
    # With its special tokens skipped, a heading is a bare line.
    r"|^(?P<bare_label>[a-z_]+)(?P<bare_boxes>\[\[[\d\s.,\[\]]+\]\])[ ]*$"
    # Unlimited-OCR 2. A prefix marks a block that goes on across pages.
    r"|(?:<BLOCK>)+(?:cross_|append_)?(?P<block_label>[a-z_]*)(?:<LEVEL(?P<level>\d)>)?"
    r"(?P<block_boxes>\[[-\d\s.,]*(?:\]|\Z))?(?:<LEVEL\d>)?(?:<FORK>)?",
    re.MULTILINE,
)
_TOKEN = re.compile(r"<[|\uff5c][^<>\n]{1,40}[|\uff5c]>|</?PAGE\d*>|<MERGE>")
_CUT_HEADING = re.compile(
    r"(?:<\|ref\|>[a-z_]*(?:<\|/ref\|>)?)?(?:<(?:\|/?[a-z]*\|?|[A-Z]+\d?)?)?\Z"
)


def parse(text: str, size: Size | None = None) -> list[Element]:
    text = _CUT_HEADING.sub("", text, count=1)
    headings = list(_HEADING.finditer(text))
    ends = [*(heading.start() for heading in headings), len(text)]
    elements = html.placed(_contents(text[: ends[0]]), text, 0, ends[0])
    for heading, end in zip(headings, ends[1:]):
        labels = heading.group("label", "inner_label", "bare_label", "block_label")
        label = next(filter(None, labels), "")
        box = _box(heading["boxes"] or heading["bare_boxes"] or heading["block_boxes"] or "")
        contents = _contents(text[heading.end() : end])
        # Asked for lines of text, it writes each where the label would be.
        is_text = not (contents or heading["block_label"]) and label not in (*_KINDS, "text")
        contents = _contents(label) if is_text and box else contents
        if contents or box:
            kind = _KINDS.get(label, "text")
            if kind == "title" and (level := int(heading["level"] or 1) - 1) > 0:
                kind = "section_header"
                contents = [replace(element, level=level) for element in contents]
            contents = html.labelled(contents, kind)
            elements += html.placed(
                contents, text, heading.start() if is_text else heading.end(), end, box
            )
    return elements


def _contents(markup: str) -> list[Element]:
    return markdown.blocks(_TOKEN.sub("", markup))


def _box(listed: str) -> Box | None:
    """Around all the boxes that are whole."""
    lists = [re.findall(r"-?\d+(?:\.\d+)?", found) for found in re.findall(r"\[[^][]*\]", listed)]
    boxes = [Box.scaled(map(float, sides), _GRID, _GRID) for sides in lists if len(sides) == 4]
    return Box.around(boxes) if boxes else None


def _recognise(traits: Traits) -> Dialect | None:
    if traits.model_type.startswith("unlimited"):
        prompt = "Multi page parsing." if "<PAGE>" in traits.added_tokens else "document parsing."
        return replace(DIALECT, prompt=prompt)
    is_deepseek = traits.model_type.startswith("deepseekocr")
    return DIALECT if is_deepseek or "<|grounding|>" in traits.added_tokens else None


DIALECT: Dialect = Dialect(
    name="deepseek",
    prompt="<|grounding|>Convert the document to markdown.",
    parse=parse,
    signature=re.compile(
        r"(?m)^[ \t]*(?:<\|(?:ref|det)\|>|<\|[a-z|]*\Z|[a-z_]+\[\[\d+, ?\d+, ?\d+)"
        r"|\A\s*(?:<PAGE>\s*)?<BLOCK>"
    ),
    markup=re.compile(rf"{_HEADING.pattern}|{markdown.DIALECT.markup.pattern}", re.MULTILINE),
    markup_sample="text\nsub_title\nimage_caption\n<table><tr><td></td></tr></table>",
    recognise=_recognise,
    max_tokens=8192,
)
