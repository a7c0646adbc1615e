"""A picture's labels, which are no paragraphs."""

from __future__ import annotations

import re
from itertools import groupby, pairwise

from mlx_rep.reading.structure.blocks import Block, Part, size_order
from mlx_rep.result.elements import Box, Element

_A_LABEL = 12  # Words, at most.
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_TICKS = re.compile(r"(?:\W*\d[\d.,]*\S{0,2}\s*)++|\d+ \w+(?: \S+)?")


def with_charts_whole(blocks: list[Block], body: Element) -> list[Block]:
    """Return a page's blocks. A picture's labels are asides, and a chart takes them in."""
    taken = set()
    for picture in (block for block in blocks if block.element.kind == "picture"):
        box = picture.box
        if not box or box.width * box.height > 0.5:  # It is the page, or its background.
            continue
        texts = (b for b in blocks if b.element.kind in ("text", "list_item") or b.is_heading)
        inside = [b for b in texts if b.box and box.holds(b.box) and b.box.width <= box.width]
        inside = [b for b in inside if size_order(b.element, body) <= 0 or not b.is_heading]
        inside = [block for block in inside if _is_a_label(block) and not block.is_furniture]
        for block in inside:
            block.is_aside = True
        ticks = (b.element.text for b in inside if _TICKS.fullmatch(b.element.text))
        if len(_NUMBER.findall(" ".join(ticks))) >= 3:
            labels = [block for block in inside if block not in taken]
            picture.chart_labels = [block.parts[0] for block in labels]
            taken.update(labels)
    return _with_unseen_charts([block for block in blocks if block not in taken], body)


def _is_a_label(block: Block) -> bool:
    text = block.element.text
    is_short = len(text.split()) <= _A_LABEL and not text.endswith(".")
    return is_short or bool(_TICKS.fullmatch(text))


def _with_unseen_charts(blocks: list[Block], body: Element) -> list[Block]:
    """Many models skip a chart. Its words are then a run of small labels that has a scale."""

    def is_a_small_label(block: Block) -> bool:
        is_text = block.element.kind == "text" and bool(block.box) and not block.is_furniture
        return is_text and size_order(block.element, body) < 0 and _is_a_label(block)

    kept = []
    for are_labels, group in groupby(blocks, key=is_a_small_label):
        run = list(group)
        if are_labels and _has_a_scale(run):
            picture = Element("picture", box=Box.around(filter(None, (b.element.box for b in run))))
            labels = [block.parts[0] for block in run]
            run = [Block(picture, [Part(run[0].page, picture)], chart_labels=labels)]
        kept += run
    return kept


def _has_a_scale(labels: list[Block]) -> bool:
    """Whether four numbers follow each other in equal steps."""
    texts = (block.element.text for block in labels if _TICKS.fullmatch(block.element.text))
    numbers = map(float, _NUMBER.findall(" ".join(texts)))
    steps = groupby(round(after - before, 6) for before, after in pairwise(numbers))
    return any(step and len(list(run)) >= 3 for step, run in steps)
