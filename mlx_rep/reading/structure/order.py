"""A page's reading order: the model's, unless the words' places contradict it."""

from __future__ import annotations

from mlx_rep.reading.structure.blocks import Block
from mlx_rep.result.elements import Box

_LEVEL = 0.01  # Of the page's height.


def in_order(blocks: list[Block]) -> list[Block]:
    """Return a page's blocks with each column read downwards, and each aside after its text."""
    flow = [b for b in blocks if not b.floats or b.element.kind == "table"]
    followers: dict[Block | None, list[Block]] = {block: [] for block in (None, *flow)}
    pictures = [block.box for block in blocks if block.element.kind == "picture" and block.box]
    last = None
    for block in blocks:
        if block in followers:
            last = block
        else:
            followers[_beside(block, flow, pictures) or last].append(block)
    ordered = followers[None]
    for block in _downwards(flow):
        ordered += [block, *followers[block]]
    return ordered


def _beside(block: Block, flow: list[Block], pictures: list[Box]) -> Block | None:
    """The block of the flow that a note in the margin stands next to."""
    box = block.box
    if not block.is_aside or block.element.is_boxed or not box:
        return None
    if any(picture.holds(box) for picture in pictures):
        return None
    above = [(b.box.top, n) for n, b in enumerate(flow) if b.box and b.box.top <= box.top + _LEVEL]
    return flow[max(above)[1]] if above else None


def _downwards(flow: list[Block]) -> list[Block]:
    """Before each block, bring in those that stand above it in its column.

    Only a box that the PDF's words bear out is trusted so far. Any other block keeps its place
    after the one before it.
    """
    groups: list[tuple[Box | None, list[Block]]] = []
    for block in flow:
        is_placed = block.element.origin == "text-layer" and block.box
        if is_placed or not groups:
            groups.append((block.box if is_placed else None, []))
        groups[-1][1].append(block)
    waiting = dict(enumerate(groups))
    ordered = []
    while waiting:
        chosen = next(iter(waiting))
        while above := [n for n, (box, _) in waiting.items() if _is_above(box, waiting[chosen][0])]:
            chosen = above[0]
        ordered += waiting.pop(chosen)[1]
    return ordered


def _is_above(one: Box | None, other: Box | None) -> bool:
    if not one or not other or one.top >= other.top:
        return False
    is_clear = one.bottom < other.top + min(one.height, other.height, _LEVEL) / 2
    return is_clear and one.grown(-_LEVEL, 0).shares_a_column(other)
