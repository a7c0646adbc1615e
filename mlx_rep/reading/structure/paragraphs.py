"""Joining the paragraphs that a column's or a page's end broke, and the words that a line's did."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import regex

from mlx_rep.inputs.text_layer import UNSPACED
from mlx_rep.reading.page.spelling import BROKEN, Spelling
from mlx_rep.reading.spans import Styled, spliced, without
from mlx_rep.reading.structure.blocks import PAGE_START, Block, Part, size_order
from mlx_rep.reading.text import TITLE_SIZE, space_between
from mlx_rep.result.elements import Cell, Element, Span, table

_LONG_ENOUGH_TO_RUN_ON = 15  # Words. A shorter text with no full stop may be a label.
_A_LABEL = 3  # Words. So few with no full stop, and a capital first, continue no paragraph.
_TOUCHING = 0.01  # Of the page: less than a line.
_ENDS_A_SENTENCE = regex.compile(r"[\p{STerm}:…][\p{Pe}\p{Pf}\"'\p{No}]*\Z")


def spelling_of(elements: Iterable[Element]) -> Spelling:
    """By the words that a document has whole."""
    texts = []
    for item in (item for element in elements for item in element.cells or [element]):
        text = item.text
        for at in reversed(_joints(item)):
            text = regex.sub(r"(?r)\S*\Z", "", text[:at], count=1) + regex.sub(
                r"\A\S*", "", text[at:]
            )
        texts.append(text)
    return Spelling(texts)


def respelled(element: Element, spelling: Spelling) -> Element:
    """With each broken word as the document has it elsewhere, if it has it just one way."""
    if any(map(_joints, element.cells)):
        return table((_respelled(cell, spelling) for cell in element.cells), **vars(element))
    return _respelled(element, spelling)


def _respelled(item: Styled, spelling: Spelling) -> Styled:
    joints = _joints(item)
    for at in reversed(joints):
        end = at + item.text.startswith("-", at)
        joint = spelling.known_joint(item.text[:at], item.text[end:])
        item = item if joint is None else spliced(item, at, end, joint)
    return without(item, "broken") if joints else item


def _joints(item: Element | Cell) -> list[int]:
    return sorted(span.start for span in item.styles if span.kind == "broken")


def with_paragraphs_joined(blocks: list[Block], spelling: Spelling) -> list[Block]:
    """Return the blocks with each paragraph whole. What stood between its parts follows it."""
    open_blocks: list[Block] = []  # The last block, and the last in each larger type before it.
    page_start = None
    passed: set[Block] = set()
    for block in blocks:
        if block.element is PAGE_START:
            page_start = block
        if block.floats:
            continue
        open_blocks = [b for b in open_blocks if size_order(b.element, block.element) >= 0]
        last = open_blocks[-1] if open_blocks else None
        if last and _runs_on(last.parts[-1], block.parts[0], last.element.kind, block.element.kind):
            if page_start and last.parts[-1].page is not block.page:
                passed.add(page_start)
            _append(last, block, spelling)
            passed.add(block)
        else:
            is_in_the_way = block.is_heading or block.element.kind != "text"
            larger = (b for b in open_blocks if size_order(b.element, block.element) > 0)
            open_blocks = [block] if is_in_the_way else [*larger, block]
    return [block for block in blocks if block not in passed]


def with_code_joined(blocks: list[Block]) -> list[Block]:
    """Return the blocks with each listing whole that a page's end has cut."""
    joined = []
    last: Block | None = None
    for block in blocks:
        code = block.element
        is_next = last and _is_on_the_next_page(last.parts[-1], block.parts[0])
        if (
            last
            and is_next
            and code.kind == last.element.kind == "code"
            and code.font == last.element.font
        ):
            text = last.element.text + "\n"
            last.element = replace(last.element, text=text + code.text)
            last.parts.append(block.parts[0]._replace(start=len(text)))
            continue
        joined.append(block)
        last = last if block.is_furniture or code is PAGE_START else block
    return joined


def join_lists(blocks: list[Block]) -> None:
    """An item at the top of a page goes on the list that ended the page before."""
    shown = (b for b in blocks if not b.is_furniture and b.element is not PAGE_START)
    for last, block in pairwise(shown):
        are_items = last.element.kind == block.element.kind == "list_item"
        is_next = _is_on_the_next_page(last.parts[-1], block.parts[0])
        are_alike = bool(last.element.marker) == bool(block.element.marker)
        if are_items and are_alike and is_next and block.element.level == 0:
            block.element = replace(block.element, starts_list=False)


def with_captions_whole(blocks: list[Block], spelling: Spelling) -> list[Block]:
    """Return a page's blocks. A caption that stops in mid-sentence takes the text just below it."""
    rest = set()
    for caption in (block for block in blocks if block.element.kind == "caption"):
        box = caption.box
        if not box or _ENDS_A_SENTENCE.search(caption.element.text):
            continue
        for block in (b for b in blocks if b.element.kind == "text" and b not in rest):
            is_below = block.box and box.top < block.box.top and box.gap_to(block.box) < _TOUCHING
            is_alike = not size_order(caption.element, block.element)
            if is_below and is_alike and block.element.text[:1].islower():
                _append(caption, block, spelling)
                rest.add(block)
                break
    return [block for block in blocks if block not in rest]


def with_titles_whole(blocks: list[Block], body: Element, spelling: Spelling) -> list[Block]:
    """Return a page's blocks, with each large title whole that is set in several pieces."""
    whole = blocks[:1]
    for block in blocks[1:]:
        title = whole[-1]
        is_large = title.element.type_size > TITLE_SIZE * body.type_size > 0
        if is_large and title.is_heading and block.is_heading and _title_goes_on(title, block):
            _append(title, block, spelling)
        else:
            whole.append(block)
    return whole


def _title_goes_on(title: Block, following: Block) -> bool:
    """A colon leads to a subtitle. Else it takes a close line in the same font."""
    last = title.parts[-1]
    piece = following.element
    if not piece.text or not last.box or not following.box:
        return False
    if last.element.text.endswith(":"):
        return True
    is_close = 2 * last.box.gap_to(following.box) < min(last.box.height, following.box.height)
    is_no_new_level = piece.text[0].islower() or not size_order(title.element, piece)
    return is_close and is_no_new_level and piece.font == last.element.font


def _append(block: Block, following: Block, spelling: Spelling) -> None:
    first = block.element
    second = following.element
    text = first.text + space_between(first.text, second.text)
    if BROKEN.search(first.text[-9:]):
        head = first.text[:-1].rsplit(maxsplit=1)[-1]
        text = first.text[:-1] + spelling.joint(head, second.text.split(maxsplit=1)[0])
    at = len(text)
    styles = [span._replace(end=min(span.end, at)) for span in first.styles]
    for kind, start, end in second.styles:
        open_span = next(
            (s for s in styles if s.kind == kind and s.end >= at - 1 and not start), None
        )
        if open_span:
            styles.remove(open_span)
        styles.append(Span(kind, open_span.start if open_span else at + start, at + end))
    links = first.links + second.links
    block.element = replace(first, text=text + second.text, styles=tuple(styles), links=links)
    block.parts.append(following.parts[0]._replace(start=at))


def _runs_on(before: Part, after: Part, first_kind: str, second_kind: str) -> bool:
    """Whether a paragraph goes on: in the next column, on the next page, or around a figure."""
    first = before.element.text
    second = after.element.text
    if first_kind not in ("text", "list_item") or second_kind != "text" or not first or not second:
        return False
    if _ENDS_A_SENTENCE.search(first) or size_order(before.element, after.element):
        return False
    if _word_count(first) < _A_LABEL and not BROKEN.search(first):
        return False
    is_long = _word_count(first) >= _LONG_ENOUGH_TO_RUN_ON
    if after.page is not before.page:
        is_next = _is_on_the_next_page(before, after)
        is_a_break = is_next and after.page.source == before.page.source
    elif second[0].islower() and (BROKEN.search(first) or (is_long and before.element.font)):
        return True
    elif (one := before.box) and (two := after.box):
        is_higher = two.top < one.top - min(two.height / 2, 0.2)
        # Text that wraps around a figure is read as two, of different widths.
        is_wrapped = abs(one.left - two.left) > 0.1 and abs(two.top - one.bottom) < _TOUCHING
        is_a_break = is_wrapped if one.shares_a_column(two) else is_higher
    else:
        return False
    stops_short = is_long and bool(regex.search(r"[\p{Ll}\p{Lo},\uff0c、-]\Z", first))
    is_a_label = _word_count(second) <= _A_LABEL and not _ENDS_A_SENTENCE.search(second)
    goes_on_with_a_name = stops_short and first_kind == "text" and not is_a_label
    return is_a_break and (second[0].islower() or goes_on_with_a_name)


def _is_on_the_next_page(before: Part, after: Part) -> bool:
    return after.page.page == (before.page.page or -1) + 1


def _word_count(text: str) -> int:
    return len(regex.findall(rf"[{UNSPACED}]|[^\s{UNSPACED}]+", text))
