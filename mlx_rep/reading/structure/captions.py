"""Each caption with its figure or table."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from mlx_rep.reading.structure.blocks import Block, size_order
from mlx_rep.reading.text import CAPTION_LABEL
from mlx_rep.result.elements import Element

_NEAR = 0.04  # Of the page.
_FARTHEST = 0.25


def with_captions_paired(blocks: list[Block], body: Element) -> list[Block]:
    """Return a page's blocks with each caption next to its owner, the nearest pairs first."""
    owners = [block for block in blocks if block.element.kind in ("picture", "table", "code")]
    order = {block: index for index, block in enumerate(blocks)}
    pairs = []
    lone_bullets = _lone_bullets(blocks)
    for block in blocks:
        label = CAPTION_LABEL.match(block.element.text)
        gaps = [(_gap(block, owner, order), owner) for owner in owners]
        if block.element.kind == "text" or block.is_heading or (label and block in lone_bullets):
            is_near = any(gap < _NEAR for gap, _ in gaps)
            is_small = size_order(block.element, body) < 0
            if (label and (is_near or is_small)) or _is_under_a_picture(block, gaps, is_small):
                block.element = replace(block.element, kind="caption", level=0)
                block.is_aside = False
        for gap, owner in gaps if block.element.kind == "caption" else ():
            is_other_kind = bool(label and bool(label["table"]) != (owner.element.kind == "table"))
            if gap < (_NEAR if owner.element.kind == "code" else _FARTHEST):
                pairs.append((gap + _NEAR * is_other_kind, order[block], block, owner))
    captions: dict[Block, Block] = {}
    for *_, block, owner in sorted(pairs, key=lambda pair: pair[:2]):
        if not block.owner and owner not in captions:
            block.owner = owner
            captions[owner] = block
    ordered = []
    for block in (block for block in blocks if not block.owner):
        caption = captions.get(block)
        if not caption:
            ordered.append(block)
        elif caption.box and block.box:
            ordered += (
                [caption, block] if caption.box.bottom < block.box.centre[1] else [block, caption]
            )
        else:
            ordered += sorted((caption, block), key=order.__getitem__)
    return ordered


def _lone_bullets(blocks: list[Block]) -> set[Block]:
    """The items that have no number and no other beside them. Their bullet may be an ornament."""
    runs = (list(run) for _, run in groupby(blocks, key=lambda block: block.element.kind))
    alone = (run[0] for run in runs if len(run) == 1)
    return {b for b in alone if b.element.kind == "list_item" and not b.element.marker}


def _gap(block: Block, owner: Block, order: dict[Block, int]) -> float:
    """Between their boxes. Without boxes, only neighbours in the reading order are near."""
    if block.box and owner.box:
        is_in_line = block.box.shares_a_column(owner.box)
        return max(block.box.gap_to(owner.box), 0) + (0 if is_in_line else _NEAR / 2)
    return 0 if abs(order[block] - order[owner]) == 1 else 1


def _is_under_a_picture(block: Block, gaps: list[tuple[float, Block]], is_small: bool) -> bool:
    """Whether it is a sentence in small type, just under a picture and no wider."""
    box = block.box
    if not box or not is_small or not block.element.text.endswith("."):
        return False
    near = (o.box for gap, o in gaps if gap < _NEAR / 2 and o.element.kind == "picture" and o.box)
    above = (other for other in near if other.bottom < min(box.centre[1], box.top + _NEAR / 2))
    return any(box.width < other.width + _NEAR for other in above)
