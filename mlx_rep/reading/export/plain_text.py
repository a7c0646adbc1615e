"""A reading as plain text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from mlx_rep.reading.export.escaping import as_plain_text
from mlx_rep.reading.export.markdown import failure_note
from mlx_rep.reading.spans import spliced
from mlx_rep.reading.structure import structure
from mlx_rep.reading.structure.blocks import PAGE_START, Block
from mlx_rep.result import Result
from mlx_rep.result.elements import rows_of

_CHECKBOXES = {"checkbox_selected": "☒ ", "checkbox_unselected": "☐ "}


def to_text(pages: Sequence[Result], keep_headers: bool = False, page_marks: bool = False) -> str:
    """Blocks stand between empty lines, and a table's cells between tabs."""
    blocks = (block for block in structure(pages) if keep_headers or not block.is_furniture)
    return "\n".join(text + "\n" for block in blocks if (text := _text(block, page_marks)))


def _text(block: Block, page_marks: bool) -> str:
    element = block.element
    if element is PAGE_START:
        notes = [_page_mark(block.page)] if page_marks else []
        return "\n\n".join([*notes, failure_note(block.page)] if block.page.error else notes)
    if element.cells:
        rows = ([as_plain_text(c.text, c.styles) for c in row] for row in rows_of(element.cells))
        return "\n".join(map("\t".join, rows)) if element.text.strip() else ""
    if block.chart_labels:
        return " ".join([element.text, *(p.element.text for p in block.chart_labels)]).strip()
    element = block.parts[0].element if block.label else element  # It keeps its mark.
    for before, part in reversed(list(pairwise(block.parts)) if page_marks else []):
        if part.page is not before.page:
            element = spliced(element, part.start, part.start, f"{_page_mark(part.page)} ")
    text = as_plain_text(element.text, element.styles)
    if element.kind == "list_item":
        return f"{'  ' * element.level}{element.marker or '-'} {text}"
    return _CHECKBOXES.get(element.kind, "") + text if text.strip() else ""


def _page_mark(page: Result) -> str:
    return f"[page {page.page or 1}]"
