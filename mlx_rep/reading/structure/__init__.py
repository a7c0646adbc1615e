"""From pages to a document: all that needs more than one element to decide.

Only the results are used, so pages from a results file give what a fresh run gives.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from mlx_rep.inputs.pdfs import NEARBY_PAGES
from mlx_rep.reading.spans import is_throughout, without
from mlx_rep.reading.structure.asides import with_asides_apart
from mlx_rep.reading.structure.blocks import PAGE_START, Block, Part, body_type
from mlx_rep.reading.structure.captions import with_captions_paired
from mlx_rep.reading.structure.charts import with_charts_whole
from mlx_rep.reading.structure.footnotes import label_footnotes, link_footnotes
from mlx_rep.reading.structure.furniture import with_proofs
from mlx_rep.reading.structure.headings import (
    label_headings,
    label_like_headings,
    set_levels,
    unlabel_false_headings,
)
from mlx_rep.reading.structure.paragraphs import (
    join_lists,
    respelled,
    spelling_of,
    with_captions_whole,
    with_code_joined,
    with_paragraphs_joined,
    with_titles_whole,
)
from mlx_rep.reading.structure.tables import with_tables_joined
from mlx_rep.result import Result
from mlx_rep.result.elements import Element


def structure(pages: Sequence[Result], joins_pages: bool = True) -> list[Block]:
    """Return the blocks in order. Each file is a document, and so is a run of single pictures."""
    blocks = []
    for _, own in groupby(pages, key=lambda page: page.page and page.source):
        blocks += _document(list(own), joins_pages)
    link_footnotes(blocks)
    return blocks


def _document(pages: list[Result], joins_pages: bool) -> list[Block]:
    spelling = spelling_of(element for page in pages for element in page.elements or ())
    by_page = []
    for index, page in enumerate(pages):
        elements = with_proofs(page, pages[max(index - NEARBY_PAGES, 0) : index + NEARBY_PAGES + 1])
        by_page.append([Block(respelled(e, spelling), [Part(page, e)]) for e in elements])
    body = body_type(block for own in by_page for block in own)
    blocks = []
    for page, own in zip(pages, by_page):
        label_headings(own)
        own = with_titles_whole(own, body, spelling)
        label_footnotes(own, body)
        own = with_asides_apart(with_charts_whole(own, body), body)
        own = with_captions_whole(with_captions_paired(own, body), spelling)
        blocks += [Block(PAGE_START, [Part(page, PAGE_START)]), *own]
    label_like_headings(blocks, body)
    unlabel_false_headings(blocks)
    runs = [list(run) for _, run in groupby(blocks, lambda block: joins_pages or id(block.page))]
    blocks = []
    for run in runs:
        whole = with_paragraphs_joined(with_code_joined(with_tables_joined(run)), spelling)
        join_lists(whole)
        blocks += whole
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
