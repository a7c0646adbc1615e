"""From pages to a document: all that needs more than one element to decide.

Only the results are used, so pages from a results file give what a fresh run gives.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from mlx_rep.reading.spans import is_throughout, without
from mlx_rep.reading.structure.asides import set_asides_apart
from mlx_rep.reading.structure.blocks import PAGE_START, Block, Part, body_type
from mlx_rep.reading.structure.captions import with_captions_paired
from mlx_rep.reading.structure.charts import with_charts_whole
from mlx_rep.reading.structure.footnotes import label_footnotes, link_footnotes
from mlx_rep.reading.structure.headings import label_headings, label_like_headings, set_levels
from mlx_rep.reading.structure.order import in_order
from mlx_rep.reading.structure.paragraphs import (
    Spelling,
    with_captions_whole,
    with_paragraphs_joined,
    with_titles_whole,
)
from mlx_rep.reading.structure.running_headers import is_furniture
from mlx_rep.reading.structure.tables import with_tables_joined
from mlx_rep.result import Result
from mlx_rep.result.elements import Element


def structure(pages: Sequence[Result]) -> list[Block]:
    """Return the blocks in order. Each file is a document, and so is a run of single pictures."""
    blocks = []
    for _, own in groupby(pages, key=lambda page: page.page and page.source):
        blocks += _document(list(own))
    link_footnotes(blocks)
    return blocks


def _document(pages: list[Result]) -> list[Block]:
    spelling = Spelling(element for page in pages for element in page.elements or ())
    by_page = [
        [
            Block(
                spelling.settled(element),
                [Part(page, element)],
                is_furniture(element, pages, index),
            )
            for element in page.elements or ()
        ]
        for index, page in enumerate(pages)
    ]
    body = body_type(block for own in by_page for block in own)
    blocks = []
    for page, own in zip(pages, by_page):
        label_headings(own)
        own = with_titles_whole(own, body, spelling)
        label_footnotes(own, body)
        own = with_captions_paired(
            in_order(set_asides_apart(with_charts_whole(own, body), body)), body
        )
        blocks += [Block(PAGE_START, [Part(page, PAGE_START)]), *with_captions_whole(own, spelling)]
    label_like_headings(blocks, body)
    blocks = with_paragraphs_joined(with_tables_joined(blocks), spelling)
    set_levels(blocks)
    for block in blocks:
        block.element = _without_needless_bold(block.element, block.is_heading)
    return blocks


def _without_needless_bold(element: Element, is_heading: bool) -> Element:
    """A heading or a header cell that is bold throughout says nothing by that."""
    if is_heading and is_throughout("bold", element):
        return without(element, "bold")
    if not any(cell.styles for cell in element.cells):
        return element
    cells = (
        without(cell, "bold")
        if (cell.is_header or not cell.row) and is_throughout("bold", cell)
        else cell
        for cell in element.cells
    )
    return replace(element, cells=tuple(cells))
