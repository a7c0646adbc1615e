"""A reading as a DoclingDocument, which Docling's chunkers and loaders take."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docling_core.types import doc

from mlx_rep.reading.export.flow import Block, flow, leading_to, with_running_headers
from mlx_rep.reading.export.markdown import FigureLink, failure_note
from mlx_rep.result import Result
from mlx_rep.result.elements import MARGINAL_KINDS, Element, table_size

_UNKNOWN_SIZE = 1000.0, 1000.0  # For a stored page whose file is gone.
_TEXT_LABELS = {
    "caption", "footnote", "page_header", "page_footer", "checkbox_selected",
    "checkbox_unselected", "reference", "title", "formula",
}  # fmt: skip


def to_docling(
    pages: Sequence[Result],
    keep_headers: bool = False,
    figure_link: FigureLink = lambda page, picture: None,
) -> Any:
    """Running headers are in the furniture layer, unless they are to be kept in the body."""
    builder = _Builder(pages, figure_link)
    furniture = {
        id(element)
        for _, headers in with_running_headers(pages)
        for element in headers
        if not keep_headers
    }
    for block in flow(pages, keep_headers=True):
        builder.add(block, is_furniture=id(block.element) in furniture)
    return builder.document


class _Builder:
    """Holds the document, and the items that the next may belong to."""

    def __init__(self, pages: Sequence[Result], figure_link: FigureLink) -> None:
        self.document = doc.DoclingDocument(name=Path(pages[0].source or "").stem if pages else "")
        self._figure_link = figure_link
        # The pages of several files are counted through, since each has a page 1.
        numbers = [page.page or 1 for page in pages]
        if len(set(numbers)) < len(numbers):
            numbers = list(range(1, len(pages) + 1))
        self._numbers = {id(page): number for page, number in zip(pages, numbers)}
        for page, number in zip(pages, numbers):
            width, height = page.page_size or _UNKNOWN_SIZE
            self.document.add_page(number, doc.Size(width=width, height=height))
        self._lists: list[Any] = []
        self._last_items: list[Any] = []  # One for each open list.
        self._previous: Any = None

    def add(self, block: Block, is_furniture: bool) -> None:
        element = block.element
        if not element:
            if block.page.error:
                self.document.add_text(doc.DocItemLabel.TEXT, f"[{failure_note(block.page)}]")
            return
        if not element.text.strip() and element.kind != "picture":
            return
        text = ""
        places = []
        for page, part in block.parts:
            text = leading_to(text, part.text)
            places.append(self._place(page, part, len(text)))
            text += part.text
        item = self._item(block.page, element, text, is_furniture)
        item.prov = places
        if is_furniture:
            item.content_layer = doc.ContentLayer.FURNITURE
            return
        if element.kind != "list_item":
            self._lists = []
        self._pair_caption(item)

    def _item(self, page: Result, element: Element, text: str, is_furniture: bool) -> Any:
        document = self.document
        if element.cells:
            return document.add_table(_table_data(element))
        if element.kind == "picture":
            return self._picture(page, element)
        if element.kind == "list_item":
            return self._list_item(element, text)
        if element.kind == "section_header":
            return document.add_heading(text, level=max(element.level, 1))
        if element.kind == "code":
            return document.add_code(text)
        is_body_text = element.kind in MARGINAL_KINDS and not is_furniture
        label = element.kind if element.kind in _TEXT_LABELS and not is_body_text else "text"
        return document.add_text(doc.DocItemLabel(label), text)

    def _picture(self, page: Result, element: Element) -> Any:
        picture = self.document.add_picture()
        if element.box and (path := self._figure_link(page, element)):
            width, height = page.page_size or _UNKNOWN_SIZE
            size = doc.Size(width=width * element.box.width, height=height * element.box.height)
            picture.image = doc.ImageRef(mimetype="image/png", dpi=72, size=size, uri=Path(path))
        if element.text:
            place = self._place(page, element, 0)
            self.document.add_text(doc.DocItemLabel.TEXT, element.text, prov=place)
        return picture

    def _list_item(self, element: Element, text: str) -> Any:
        depth = min(element.level, len(self._lists))
        del self._lists[depth + (not element.starts_list) :]
        if len(self._lists) == depth:
            parent = self._last_items[depth - 1] if depth else None
            self._lists.append(self.document.add_list_group(parent=parent))
        item = self.document.add_list_item(
            text, enumerated=bool(element.marker), marker=element.marker, parent=self._lists[-1]
        )
        self._last_items[depth:] = [item]
        return item

    def _pair_caption(self, item: Any) -> None:
        """A caption belongs to the table or picture next to it on its page."""
        previous = self._previous
        self._previous = item
        if previous is None or previous.prov[0].page_no != item.prov[0].page_no:
            return
        for caption, owner in ((previous, item), (item, previous)):
            is_bare = isinstance(owner, (doc.TableItem, doc.PictureItem)) and not owner.captions
            if caption.label == "caption" and is_bare:
                owner.captions.append(caption.get_ref())
                self._previous = owner

    def _place(self, page: Result, element: Element, start: int) -> Any:
        """An element with no box is placed on its whole page."""
        width, height = page.page_size or _UNKNOWN_SIZE
        left, top, right, bottom = element.box or (0, 0, 1, 1)
        box = doc.BoundingBox(l=left * width, t=top * height, r=right * width, b=bottom * height)
        span = start, start + len(element.text)
        return doc.ProvenanceItem(page_no=self._numbers[id(page)], bbox=box, charspan=span)


def _table_data(element: Element) -> Any:
    cells = [
        doc.TableCell(
            text=cell.text,
            row_span=cell.row_span,
            col_span=cell.column_span,
            start_row_offset_idx=cell.row,
            end_row_offset_idx=cell.row + cell.row_span,
            start_col_offset_idx=cell.column,
            end_col_offset_idx=cell.column + cell.column_span,
            column_header=cell.is_header,
        )
        for cell in element.cells
    ]
    rows, columns = table_size(element.cells)
    return doc.TableData(table_cells=cells, num_rows=rows, num_cols=columns)
