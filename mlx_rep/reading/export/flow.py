"""Pages as one running text: without running headers, and with broken paragraphs joined."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import regex

from mlx_rep.inputs.text_layer import UNSPACED
from mlx_rep.reading.text import BROKEN, comparable, space_between, unbroken
from mlx_rep.result import Result
from mlx_rep.result.elements import MARGINAL_KINDS, Box, Element

_NEIGHBOURS = 2  # Pages on either side. Left and right pages often have their own headers.
_MARGIN = 0.2  # Of the page's height.
_SHORT = 14  # Words. A longer text with a header's label is likelier a note or a paragraph.
_LONG_ENOUGH_TO_RUN_ON = 15  # Words. A shorter text with no full stop may be a label.
_A_LABEL = 3  # Words. So few with no full stop, and a capital first, continue no paragraph.
_PAGE_NUMBER = re.compile(r"\W*(?:page\W*)?(?:\d{1,4}|[ivxlc]{1,7})(?:\W*(?:of|/)\W*\d+)?\W*", re.I)
_COPYRIGHT = re.compile(r"©|\bcopyright\b", re.IGNORECASE)
_ENDS_A_SENTENCE = regex.compile(r"[\p{STerm}:…][\p{Pe}\p{Pf}\"'\p{No}]*\Z")
_FLOATING_KINDS = ("footnote", "caption", "picture", "table", *MARGINAL_KINDS)


@dataclass
class Block:
    """One element, or the parts of a paragraph that runs on, each with its page.

    A block with no element marks the start of `page`.
    """

    page: Result
    parts: list[tuple[Result, Element]] = field(default_factory=list)

    @property
    def element(self) -> Element | None:
        return self.parts[0][1] if self.parts else None


def flow(pages: Iterable[Result], keep_headers: bool) -> Iterator[Block]:
    """The blocks in order. Each comes as soon as no later page can change it."""
    held: list[Block] = []  # A paragraph that may go on, and what floats after it.
    for page, headers in with_running_headers(pages):
        mark = Block(page)
        held.append(mark)
        for element in page.elements or ():
            if not keep_headers and element in headers:
                continue
            if element.kind in _FLOATING_KINDS:
                held.append(Block(page, [(page, element)]))
            elif held[0].parts and _runs_on(*held[0].parts[-1], page, element):
                held[0].parts.append((page, element))
                held = [block for block in held if block is not mark]
            else:
                yield from held
                held = [Block(page, [(page, element)])]
        if not held[0].parts or held[0].parts[-1][0] is not page:
            yield from held
            held = []
    yield from held


def leading_to(before: str, after: str) -> str:
    """A paragraph's text so far, as it stands before its next part."""
    if not before or not after:
        return before
    if not BROKEN.search(before):
        return before + space_between(before, after)
    last = before.split()[-1]
    first = after.split()[0]
    return before.removesuffix(last) + unbroken(last, first).removesuffix(first)


def _is_running_header(element: Element, page: Result, neighbours: Sequence[Result]) -> bool:
    """Whether it is a header, a footer or a page number. Models give true text those labels too."""
    if element.kind not in MARGINAL_KINDS:
        return False
    if element.subtype:  # A watermark, line numbers or ruby.
        return True
    is_short = len(element.text.split()) <= _SHORT
    if not element.box:
        return is_short or _stands_on(neighbours, element)
    box = _upright(element.box, page)
    if min(box.bottom, 1 - box.top, 2 * box.right, 2 * (1 - box.left)) > _MARGIN:
        return _is_outermost(box, page) and bool(_PAGE_NUMBER.fullmatch(element.text))
    if _PAGE_NUMBER.fullmatch(element.text) or _stands_on(neighbours, element):
        return True
    is_a_sentence = len(element.text.split()) > _SHORT / 2 and element.text.endswith(".")
    is_a_note = is_a_sentence and not _COPYRIGHT.search(element.text)
    return _is_outermost(box, page) and is_short and not is_a_note


def _upright(box: Box, page: Result) -> Box:
    return box.turned(page.rotation // 90)


def _is_outermost(box: Box, page: Result) -> bool:
    """Whether the page's body lies wholly to one side of it."""
    body = [
        _upright(element.box, page)
        for element in page.elements or ()
        if element.box and element.kind not in (*MARGINAL_KINDS, "picture")
    ]
    is_between = any(b.bottom < box.top for b in body) and any(b.top > box.bottom for b in body)
    return not is_between or not any(other.shares_a_column(box) for other in body)


def _stands_on(pages: Sequence[Result], element: Element) -> bool:
    """Whether another page has the same words under such a label, whatever their numbers."""

    def words(text: str) -> str:
        return re.sub(r"\d+", "", comparable(text))

    others = (e for page in pages for e in page.elements or () if e.kind in MARGINAL_KINDS)
    return any(words(other.text) == words(element.text) for other in others)


def with_running_headers(pages: Iterable[Result]) -> Iterator[tuple[Result, list[Element]]]:
    """Each page, with its headers, footers and page numbers."""
    before: deque[Result] = deque(maxlen=_NEIGHBOURS)
    ahead: deque[Result] = deque()
    coming = iter(pages)
    while True:
        while len(ahead) <= _NEIGHBOURS and (following := next(coming, None)):
            ahead.append(following)
        if not ahead:
            return
        page = ahead.popleft()
        neighbours = [other for other in (*before, *ahead) if other.source == page.source]
        yield page, [e for e in page.elements or () if _is_running_header(e, page, neighbours)]
        before.append(page)


def _runs_on(first_page: Result, first: Element, page: Result, second: Element) -> bool:
    """Whether a paragraph goes on in the next column, or on the next page."""
    if first.kind not in ("text", "list_item") or second.kind != "text":
        return False
    if not first.text or not second.text or _ENDS_A_SENTENCE.search(first.text):
        return False
    if BROKEN.search(first.text) and second.text[0].islower() and page is first_page:
        return True
    if page is first_page:
        if not first.box or not second.box:
            return False
        one = _upright(first.box, page)
        two = _upright(second.box, page)
        is_a_break = two.top < one.top - two.height / 2 or two.top < one.top - _MARGIN
        is_a_break = is_a_break and not one.shares_a_column(two)
    else:
        is_a_break = page.source == first_page.source and page.page == (first_page.page or -1) + 1
    is_long = _word_count(first.text) >= _LONG_ENOUGH_TO_RUN_ON
    stops_short = is_long and bool(regex.search(r"[\p{Ll}\p{Lo},\uff0c、-]\Z", first.text))
    is_a_label = _word_count(second.text) <= _A_LABEL and not _ENDS_A_SENTENCE.search(second.text)
    goes_on_with_a_name = stops_short and first.kind == "text" and not is_a_label
    return is_a_break and (second.text[0].islower() or goes_on_with_a_name)


def _word_count(text: str) -> int:
    return len(regex.findall(rf"[{UNSPACED}]|[^\s{UNSPACED}]+", text))
