"""Chandra: HTML blocks, each with a label and a box from 0 to 1,000."""

from __future__ import annotations

import math
import re

from PIL import Image

from mlx_rep.reading.recognise.dialects import html
from mlx_rep.reading.recognise.dialects.dialect import FENCE, Dialect, Size
from mlx_rep.reading.recognise.dialects.prompts import makers_prompt
from mlx_rep.result.elements import Box, Element

_GRID = 1000
_SHORT_SIDE = 1536
_MOST_PIXELS = 3072 * 2048
_KINDS = {
    "caption": "caption", "footnote": "footnote", "equation-block": "formula",
    "list-group": "list_item", "page-header": "page_header", "page-footer": "page_footer",
    "section-header": "section_header", "table": "table", "code-block": "code",
    "image": "picture", "figure": "picture", "diagram": "picture",
}  # fmt: skip
_PROMPT = (
    "Transcribe this page as HTML, with one div for each layout block, in reading order. A div's "
    f"data-bbox attribute has its box as x0 y0 x1 y1, from 0 to {_GRID}, and its data-label is one "
    f"of Text, {', '.join(map(str.title, _KINDS))}. Put LaTeX for maths in <math> tags."
)
_BLOCK = re.compile(r"<div\s+data-(?:bbox|label)[^<>]*>?")
_LABEL = re.compile(r"""data-label=["']([^"']*)""")
_BOX = re.compile(
    r"""data-bbox=["']\[?""" + r"[,\s]+".join([r"(-?\d+(?:\.\d+)?)"] * 4) + r"""\]?["']"""
)
_WRAPPING = re.compile(r"\A\s*```[a-z]*|```\s*\Z")


def parse(text: str, size: Size | None = None) -> list[Element]:
    """Each block is parsed alone, so that a tag left open in one can't swallow the next."""
    openings = list(_BLOCK.finditer(text))
    ends = [*(opening.start() for opening in openings), len(text)]
    elements = html.placed(_contents(text[: ends[0]]), text, 0, ends[0])
    for opening, end in zip(openings, ends[1:]):
        label = _LABEL.search(opening[0])
        sides = _BOX.search(opening[0])
        name = label[1].lower() if label else ""
        contents = _contents(text[opening.end() : end])
        if contents or (sides and opening[0].endswith(">") and name != "blank-page"):
            box = sides and Box.scaled(map(float, sides.groups()), _GRID, _GRID)
            contents = html.labelled(contents, _KINDS.get(name, "text"))
            elements += html.placed(contents, text, opening.end(), end, box)
    return elements


def _contents(markup: str) -> list[Element]:
    return html.parse(html.without_cut_tag(_WRAPPING.sub("", markup)))


def _resize(picture: Image.Image) -> Image.Image:
    """Enlarge a picture to the model's short side, as far as its limit of pixels allows."""
    enlarged = max(_SHORT_SIDE / min(picture.size), 1)
    scale = min(enlarged, math.sqrt(_MOST_PIXELS / math.prod(picture.size)))
    width, height = (round(side * scale) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.LANCZOS)


# It is a fine-tuned Qwen, and only its answers show it.
DIALECT: Dialect = Dialect(
    name="chandra",
    prompt=makers_prompt("CHANDRA_OCR_LAYOUT_PROMPT", _PROMPT),
    parse=parse,
    signature=re.compile(rf"{FENCE}<div\s+data-(?:bbox|label)"),
    markup=html.TAG,
    markup_sample='<div data-bbox="1" data-label="Text"><p></p></div><li></li><tr><td></td></tr>',
    dpi=192,
    resize=_resize,
    max_tokens=12384,
)
