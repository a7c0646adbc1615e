"""Elements that are made of a page's words alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.blocks import Block, Blocker, has_a_letter_as_bullet
from mlx_rep.reading.source.grid import PlacedCell, are_drawn_whole, grid_of, table_of
from mlx_rep.reading.source.joined_lines import joined_lines
from mlx_rep.reading.source.lines import around, breaks_in_code, rows_of_words, text_of, typical
from mlx_rep.reading.source.order import in_page_order
from mlx_rep.reading.source.placing import inserted, labelled_by_place
from mlx_rep.reading.source.tables import is_a_sidebar, ruled_cells, unruled_tables
from mlx_rep.reading.source.wordlist import compounds_in, is_a_word
from mlx_rep.reading.text import CAPTION_LABEL, PAGE_NUMBER, with_own_marker
from mlx_rep.result.elements import MARGINAL_KINDS, Box, Cell, Element

_PAGE_IN_CONTENTS = re.compile(r"(?:\w{1,2}-)?\d{1,4}|[ivxl]+|[A-Z]")
_SMALL_TYPE = 0.96  # Times the body's size.
_LARGE_TYPE = 1.2
_A_FEW_LINES = 30  # Words.
_INDENT = 0.012  # Of the page's width.


class Laid(NamedTuple):
    """An element and its words. A table has them by `cells` too.

    It `is_a_guess` if only gaps show its cells.
    """

    element: Element
    words: list[Word]
    cells: Sequence[PlacedCell] = ()
    is_a_guess: bool = False


def lay_out(words: Sequence[Word], source: PageSource, pictures: Sequence[Box]) -> list[Laid]:
    """The tables and blocks that these words make, in no order. Furniture is left out."""
    free = [word for word in words if source.furniture.get(word) not in ("watermark", "ruby")]
    laid = _joined(list(_tables(free, source, pictures)), source)
    taken = {word for table in laid for word in table.words}
    prose = [word for word in free if word not in taken and word not in source.furniture]
    blocks = Blocker(joined_lines(prose, source.aspect), source).blocks()
    running = [word for block in blocks if not block.is_code for word in block.words]
    body = typical(running if len(running) > _A_FEW_LINES else prose or source.words)
    texts = [
        Laid(
            _element(block, body, source, pictures), [*filter(None, [block.initial]), *block.words]
        )
        for block in blocks
    ]
    others = [one.element for one in (*laid, *texts)]
    for element, own, *_ in texts:
        if _may_be_furniture(element, typical(own).size / body.size, others):
            rest = [other for other in others if other is not element]
            place = labelled_by_place(replace(element, kind="text"), rest)
            element = element if place.kind == "text" else replace(place, level=0)
        laid.append(Laid(element, own))
    return laid


def _may_be_furniture(element: Element, size: float, others: Sequence[Element]) -> bool:
    """Whether it is in small type or level with a page's number. `size` is against the body's.

    On a page with narrow margins, place alone would make a header of any short first line.
    """
    box = element.box
    row = [other.text for other in others if box and other.box and other.box.shares_a_row(box)]
    is_numbered = any(PAGE_NUMBER.fullmatch(text) for text in row)
    is_text = element.kind != "code" and not CAPTION_LABEL.match(element.text)
    return is_text and (size < _SMALL_TYPE or (is_numbered and size < _LARGE_TYPE))


def with_laid(elements: Sequence[Element], new: Sequence[Element]) -> list[Element]:
    """A model's elements, and among them, in reading order, some that words have made."""
    result = list(elements)
    for element in sorted(new, key=lambda e: (round(e.box.top, 2), e.box.left) if e.box else ()):
        if element.kind in ("text", *MARGINAL_KINDS):  # Now among the model's elements too.
            others = [other for other in (*elements, *new) if other is not element]
            element = labelled_by_place(replace(element, kind="text"), others)
        result = inserted(result, element)
    return result


def arranged(elements: Sequence[Element], source: PageSource) -> list[Element]:
    """The elements in reading order, and with what that order tells of lists and headings."""
    ordered: list[Element] = []
    in_order = in_page_order(elements, source.drawings.dividers)
    for heading_type, group in groupby(in_order, key=_heading_type):
        run = list(group)
        is_a_list = heading_type and len(run) > 2  # A heading has something under it.
        ordered += [replace(e, kind="text", level=0) for e in run] if is_a_list else run
    return _with_list_levels(ordered)


def _heading_type(element: Element) -> tuple[str, float] | None:
    is_by_type = element.kind == "section_header" and not element.end
    return (element.font, element.type_size) if is_by_type else None


def _with_list_levels(elements: Sequence[Element]) -> list[Element]:
    """Give each item of these, which are in order, the depth that its indent shows."""
    result = []
    indents: list[float] = []
    for before, element in pairwise([Element("text"), *elements]):
        box = element.box
        if element.kind == "list_item" and box and not element.end:
            goes_on = before.kind == "list_item" and before.box and before.box.shares_a_column(box)
            outer = [left for left in indents if left < box.left - _INDENT] if goes_on else []
            starts = before.kind != "list_item" or len(outer) == len(indents)
            starts |= (
                not outer and len(indents) == 1 and bool(before.marker) != bool(element.marker)
            )
            element = replace(element, level=len(outer), starts_list=starts)
            indents = [*outer, box.left]
        result.append(element)
    return result


def _tables(words: list[Word], source: PageSource, pictures: Sequence[Box]) -> Iterator[Laid]:
    free = [word for word in words if not any(box.holds(word.box) for box in pictures)]
    for grid in source.drawings.grids:
        own = [word for word in free if grid.box.holds(word.box)]
        is_free = len(own) > sum(grid.box.holds(word.box) for word in source.words) / 2
        if is_free and not is_a_sidebar(grid, own, source):
            cells = ruled_cells(grid, own, source)
            yield _table(cells or grid_of(own, source), grid.box, is_a_guess=not cells)
            free = [word for word in free if not grid.box.holds(word.box)]
    numbers = {word for word in free if word in source.furniture}
    for own in unruled_tables([word for word in free if not word.turns], source):
        rows = rows_of_words(word for word in own if word not in numbers)
        if numbers.isdisjoint(own) or len(grid_of(own, source)) > 2 * len(rows):
            contents = _as_contents(rows_of_words(own))
            cells = contents or grid_of(own, source)
            is_settled = contents or are_drawn_whole(cells, source)
            yield _table(cells, around(own), is_a_guess=not is_settled)


def _joined(tables: list[Laid], source: PageSource) -> list[Laid]:
    """Tables that touch are one, as where only the figures are ruled and the labels are not."""
    joined: list[Laid] = []
    for table in tables:
        box = table.element.box or around(table.words)
        for other in [other for other in joined if around(other.words).gap_to(box) < _INDENT / 2]:
            joined.remove(other)
            box = Box.around([box, around(other.words)])
            table = _table(grid_of([*other.words, *table.words], source), box, is_a_guess=True)
        joined.append(table)
    return joined


def _as_contents(rows: list[list[Word]]) -> list[PlacedCell]:
    """The cells of a table of contents, if these rows are titles with rising page numbers."""
    entries: list[list[Word]] = [[]]
    for row in rows:
        entries[-1] += row
        if len(row) > 1 and _PAGE_IN_CONTENTS.fullmatch(row[-1].text):
            entries.append([])
    entries = [entry for entry in entries if entry]
    pages = [list(map(int, re.findall(r"\d+", entry[-1].text))) for entry in entries]
    has_titles = all(entry[-2].text.strip("0123456789.,%") for entry in entries if len(entry) > 1)
    numbered = list(filter(None, pages))
    is_rising = sum(after < before for before, after in pairwise(numbered)) <= len(pages) // 10
    if len(numbered) < max(5, 0.8 * len(rows)) or not (is_rising and has_titles):
        return []
    return [
        PlacedCell(Cell(text_of(own), row, column), own)
        for row, entry in enumerate(entries)
        for column, own in enumerate((entry[:-1], entry[-1:]))
        if own
    ]


def _table(cells: list[PlacedCell], box: Box, is_a_guess: bool) -> Laid:
    element = table_of((placed.cell for placed in cells), box=box, origin="text-layer")
    return Laid(element, [word for placed in cells for word in placed.words], cells, is_a_guess)


def _element(block: Block, body: Word, source: PageSource, pictures: Sequence[Box]) -> Element:
    words = block.words
    box = around(words)
    is_a_label = any(picture.holds(box) for picture in pictures)
    kind = "text" if is_a_label else block.kind(body, source)
    if kind == "code":
        return Element(kind, _code(words), box, "text-layer")
    if kind == "list_item" and has_a_letter_as_bullet(words):
        words = words[1:]
    text = text_of(words, source.text, compounds_in(words))
    text = text[1:].lstrip() if kind.startswith("checkbox") else text
    if initial := block.initial:
        is_apart = initial.text in "AI" and not is_a_word(initial.text + words[0].text)
        text = initial.text + " " * (is_apart and is_a_word(words[0].text)) + text
        box = Box.around([box, initial.box._replace(top=box.top, bottom=box.bottom)])
    element = Element(kind, text, box, "text-layer", level=int(kind == "section_header"))
    return with_own_marker(element) if kind == "list_item" else element


def _code(words: list[Word]) -> str:
    """With its line breaks, its indents and the spaces within its lines."""
    breaks = breaks_in_code(words)
    ordered = [word for row in rows_of_words(words) for word in row]
    letter = ordered[0].box.width / len(ordered[0].text) or 1
    text = " " * round((ordered[0].box.left - around(words).left) / letter) + ordered[0].text
    for before, word in pairwise(ordered):
        spaces = max(round((word.box.left - before.box.right) / letter), not word.is_attached)
        text += breaks.get(word, " " * spaces) + word.text
    return text
