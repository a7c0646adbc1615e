"""A reading as plain text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from mlx_rep.reading.export.flow import Block, flow, leading_to
from mlx_rep.reading.export.markdown import failure_note
from mlx_rep.result import Result

_CHECKBOXES = {"checkbox_selected": "☒ ", "checkbox_unselected": "☐ "}


def to_text(
    pages: Iterable[Result], keep_headers: bool = False, page_marks: bool = False
) -> Iterator[str]:
    """The text in pieces. Blocks stand between empty lines, and a table's cells between tabs."""
    gap = ""
    for block in flow(pages, keep_headers):
        if text := _text(block, page_marks):
            yield gap + text + "\n"
            gap = "\n"


def _text(block: Block, page_marks: bool) -> str:
    first = block.element
    if not first:
        notes = [_page_mark(block.page)] if page_marks else []
        return "\n\n".join([*notes, failure_note(block.page)] if block.page.error else notes)
    text = first.text
    for (before, _), (page, element) in zip(block.parts, block.parts[1:]):
        mark = f"{_page_mark(page)} " if page_marks and page is not before else ""
        text = leading_to(text, element.text) + mark + element.text
    if first.kind == "list_item":
        return f"{'  ' * first.level}{first.marker or '-'} {text}"
    return _CHECKBOXES.get(first.kind, "") + text if text.strip() else ""


def _page_mark(page: Result) -> str:
    return f"[page {page.page or 1}]"
