"""What stands outside a page's flow: notes in the margin, and boxed asides."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest

from mlx_rep.reading.spans import is_throughout
from mlx_rep.reading.structure.blocks import Block, size_order
from mlx_rep.result.elements import Box, Element, Span

_LEVEL = 0.01  # Of the page's height.
_NARROW = 0.6  # Of the width of the page's running text.


def with_asides_apart(blocks: list[Block], body: Element) -> list[Block]:
    """Return a page's blocks with each aside after its text. Its heading has no level."""
    texts = [b for b in blocks if b.element.kind in ("text", "list_item") and not b.floats]
    running = [block for block in texts if block.box and not size_order(block.element, body)]
    for block in texts:
        is_in_a_box = block.element.is_boxed and _has_other_type(block.element, body)
        block.is_aside = is_in_a_box or _is_in_the_margin(block, running, body)
    for block, following in zip_longest(blocks, blocks[1:]):
        if block.is_heading and _is_an_asides_heading(block, following, running, body):
            block.is_aside = True
    for block in blocks:
        if block.is_aside and block.is_heading:
            block.element = _as_bold_text(block.element)
    flow = [block for block in blocks if not block.floats or block.element.kind == "table"]
    followers: dict[Block | None, list[Block]] = {None: []} | {block: [block] for block in flow}
    pictures = [block.box for block in blocks if block.element.kind == "picture" and block.box]
    last = None
    for block in blocks:
        if block in followers:
            last = block
        else:
            followers[_beside(block, flow, pictures) or last].append(block)
    return [block for own in followers.values() for block in own]


def _beside(block: Block, flow: list[Block], pictures: list[Box]) -> Block | None:
    """The block of the flow that a note in the margin stands next to."""
    box = block.box
    if not block.is_aside or block.element.is_boxed or not box:
        return None
    if any(picture.holds(box) for picture in pictures):
        return None
    above = [(b.box.top, n) for n, b in enumerate(flow) if b.box and b.box.top <= box.top + _LEVEL]
    return flow[max(above)[1]] if above else None


def _has_other_type(element: Element, body: Element) -> bool:
    return bool(element.font) and (element.font != body.font or bool(size_order(element, body)))


def _is_in_the_margin(block: Block, running: list[Block], body: Element) -> bool:
    """Whether it is narrow, in no larger type, and beside the running text's column."""
    box = block.box
    others = [other.box for other in running if other.box and other is not block]
    if not box or not others or size_order(block.element, body) > 0:
        return False
    main = max(running, key=lambda other: len(other.element.text)).box
    assert main
    is_small = size_order(block.element, body) < 0
    column = [other for other in others if is_small or other.width > _NARROW * main.width]
    if not column or box.width > _NARROW * max(other.width for other in column):
        return False
    is_level = Box.around(column).grown(1, box.height).holds(box)
    is_prose = is_small or max(len(other.element.text) for other in running) > 200
    return is_level and is_prose and not any(box.grown(-0.01, 0).shares_a_column(o) for o in column)


def _is_an_asides_heading(
    heading: Block, following: Block | None, running: list[Block], body: Element
) -> bool:
    """A heading may hang in the margin or lie on a band. It is an aside's if its text is too."""
    element = heading.element
    if element.bookmark_level or element.tag_level or not heading.box:
        return False
    is_in_the_margin = _is_in_the_margin(heading, running, body)
    if is_in_the_margin and size_order(element, body) < 0:
        return True
    if not following or not following.is_aside or not following.box:
        return False
    is_above_it = heading.box.shares_a_column(following.box) and heading.box.top < following.box.top
    return is_above_it and (is_in_the_margin or (element.is_boxed and following.element.is_boxed))


def _as_bold_text(heading: Element) -> Element:
    bold = () if is_throughout("bold", heading) else (Span("bold", 0, len(heading.text)),)
    kept = (span for span in heading.styles if not bold or span.kind != "bold")
    return replace(heading, kind="text", level=0, styles=(*bold, *kept))
