"""Joining a table that runs over pages."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise, takewhile

from mlx_rep.reading.spans import is_throughout
from mlx_rep.reading.structure.blocks import PAGE_START, Block, Part
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import Box, Cell, rows_of, table, table_size

_CONTINUED = re.compile(r"(?i)\b(?:continued|cont(?:'?d|\.)|fortsetzung|suite)|[续続]")
_FULL_PAGE = 0.7  # A table that ends higher had room for more rows.
_SAME_WIDTH = 0.08  # Of the page.


def with_tables_joined(blocks: list[Block]) -> list[Block]:
    """Return the blocks with each table whole, and its repeated header once."""
    blocks = _with_last_rows(blocks)
    captions = {block.owner: block for block in blocks if block.owner}
    parts: dict[Block, list[Block]] = {}
    first = None  # The table that nothing but notes and furniture has followed.
    for block in blocks:
        if block.element.cells:
            caption = captions.get(block)
            is_said = bool(caption and _CONTINUED.search(caption.element.text))
            if (
                first
                and (is_said or not caption)
                and _goes_on(first, parts[first][-1], block, is_said)
            ):
                parts[first].append(block)
            else:
                first = block
                parts[first] = [block]
        elif not _may_stand_between(block):
            first = None
    gone = {part for own in parts.values() for part in own[1:]}
    for first, own in parts.items():
        if len(own) > 1:
            _join(first, own[1:])
    for caption in (block for block in blocks if block.owner in gone):
        caption.owner = None
        caption.element = replace(caption.element, left_out="it says that its table goes on")
    return [block for block in blocks if block not in gone]


def _with_last_rows(blocks: list[Block]) -> list[Block]:
    """A table's last row or two are too few to be found on their own page, and come as texts."""
    flow = [b for b in blocks if not (b.is_furniture or b.element is PAGE_START)]
    gone = set()
    for index, above in enumerate(flow):
        box = above.box
        if not above.element.cells or not box or box.bottom < _FULL_PAGE:
            continue
        columns = table_size(above.element.cells)[1]
        following = flow[index + 1 : index + 1 + 2 * columns]
        texts = [b for b in following if b.element.kind == "text" and b.page is not above.page]
        rows = (texts[at : at + columns] for at in (0, columns) if texts == following[: len(texts)])
        own = [b for row in takewhile(partial(_is_a_row, columns, box), rows) for b in row]
        if own and own[0].page.page == (above.page.page or -1) + 1:
            cells = [
                Cell(b.element.text, *divmod(at, columns), styles=b.element.styles)
                for at, b in enumerate(own)
            ]
            place = Box.around(filter(None, (b.element.box for b in own)))
            rest = table(cells, box=place._replace(left=box.left, right=box.right))
            own[0].element = rest
            own[0].parts = [Part(own[0].page, rest)]
            gone.update(own[1:])
    return [block for block in blocks if block not in gone]


def _is_a_row(columns: int, table_box: Box, texts: list[Block]) -> bool:
    """Whether there is a text for each column, and they stand in a row within its sides."""
    boxes = [block.box for block in texts if block.box]
    are_level = all(a.shares_a_row(b) and a.right < b.left for a, b in pairwise(boxes))
    return len(boxes) == columns > 1 and are_level and all(map(table_box.shares_a_column, boxes))


def _may_stand_between(block: Block) -> bool:
    element = block.element
    is_a_notice = len(element.text.split()) <= 6 and bool(_CONTINUED.search(element.text))
    is_a_note = element.kind == "footnote" or bool(block.owner and block.owner.element.cells)
    return element is PAGE_START or block.is_furniture or is_a_note or is_a_notice


def _goes_on(first: Block, last: Block, block: Block, is_said: bool) -> bool:
    """Whether `block` is more of the table that `first` began and `last` has so far ended."""
    is_next = (
        block.page.source == last.page.source and block.page.page == (last.page.page or -1) + 1
    )
    if not is_next or table_size(block.element.cells)[1] != table_size(last.element.cells)[1]:
        return False
    if is_said:
        return True
    if last.box and block.box:
        is_as_wide = abs(last.box.width - block.box.width) < _SAME_WIDTH
        notes = [e.box.top for e in last.page.elements or () if e.kind == "footnote" and e.box]
        if not is_as_wide or last.box.bottom < _FULL_PAGE * min(notes, default=1):
            return False
    above = rows_of(last.element.cells)[-1]
    if comparable(above[0].text).startswith(("total", "grandtotal")):
        return False
    top = rows_of(block.element.cells)[0]
    return bool(_repeated_rows(first, block)) or _is_data(top, above)


def _is_data(row: Sequence[Cell], above: Sequence[Cell]) -> bool:
    """Whether a first row is like the last row before it. Models call any first row a header."""
    pairs = [(a, b) for a, b in zip(above, row) if a.text and b.text]
    figures = [
        bool(re.search(r"\d", b.text)) for a, b in pairs if not re.search(r"[^\W\d]{3}", a.text)
    ]
    is_bolder = all(is_throughout("bold", b) and not is_throughout("bold", a) for a, b in pairs)
    if is_bolder or not pairs:
        return not pairs
    return 2 * sum(figures) >= len(figures) if figures else not any(cell.is_header for cell in row)


def _repeated_rows(first: Block, block: Block) -> int:
    """How many rows at a table's top are those of its first part."""
    count = 0
    for one, other in zip(rows_of(first.element.cells), rows_of(block.element.cells)):
        if [comparable(cell.text) for cell in one] != [comparable(cell.text) for cell in other]:
            break
        if count and not any(cell.is_header for cell in one) and one[0].row >= count:
            break
        count = max(count, *(cell.row + cell.row_span for cell in other))
    return count


def _join(first: Block, rest: list[Block]) -> None:
    cells = list(first.element.cells)
    links = list(first.element.links)
    rows, _ = table_size(cells)
    for block in rest:
        skipped = _repeated_rows(first, block)
        own = (cell for cell in block.element.cells if cell.row >= skipped)
        cells += [replace(cell, row=cell.row - skipped + rows, is_header=False) for cell in own]
        rows += table_size(block.element.cells)[0] - skipped
        links += block.element.links
        first.parts.append(Part(block.page, block.element))
    first.element = table(cells, **vars(first.element) | {"links": tuple(links)})
