"""A reading as a DoclingDocument, which Docling's chunkers and loaders take."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docling_core.types import doc

from mlx_rep.reading.export.escaping import as_plain_text
from mlx_rep.reading.export.markdown import FigureLink, failure_note
from mlx_rep.reading.spans import is_throughout
from mlx_rep.reading.structure import structure
from mlx_rep.reading.structure.blocks import PAGE_START, Block, Part
from mlx_rep.result import Result
from mlx_rep.result.elements import MARGINAL_KINDS, Element, table_size

_LANGUAGES = {label.value.lower(): label for label in doc.CodeLanguageLabel}
_UNKNOWN_SIZE = 1000.0, 1000.0  # For a stored page whose file is gone.
_TEXT_LABELS = {
    "caption", "footnote", "checkbox_selected", "checkbox_unselected", "reference", "formula",
}  # fmt: skip


def to_docling(
    pages: Sequence[Result],
    keep_headers: bool = False,
    figure_link: FigureLink = lambda page, picture: None,
) -> Any:
    """Running headers are in the furniture layer, unless they are to be kept in the body."""
    builder = _Builder(pages, figure_link)
    blocks = structure(pages)
    captions = {block.owner: block for block in blocks if block.owner}
    for block in blocks:
        if not block.owner:
            builder.add(block, captions.get(block), block.is_furniture and not keep_headers)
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
        self._headings: list[tuple[int, Any]] = []  # The open ones, with their levels.

    def add(self, block: Block, caption: Block | None, is_furniture: bool) -> None:
        element = block.element
        if element is PAGE_START and block.page.error:
            self._add_text("text", f"[{failure_note(block.page)}]", self._section)
        if not element.text.strip() and element.kind != "picture" and not caption:
            return
        if is_furniture:
            label = element.kind if element.kind in MARGINAL_KINDS else "page_header"
            item = self._add_text(label, element.text, None)
            item.content_layer = doc.ContentLayer.FURNITURE
        else:
            item = self._item(block)
            self._lists = self._lists if element.kind == "list_item" else []
        self._describe(item, block)
        if caption:
            child = self._add_text("caption", _text_of(caption), item)
            self._describe(child, caption)
            item.captions.append(child.get_ref())

    @property
    def _section(self) -> Any:
        return self._headings[-1][1] if self._headings else None

    def _add_text(self, label: str, text: str, parent: Any) -> Any:
        return self.document.add_text(doc.DocItemLabel(label), text, parent=parent)

    def _item(self, block: Block) -> Any:
        element = block.element
        text = _text_of(block)
        if element.kind == "table":
            return self.document.add_table(_table_data(element), parent=self._section)
        if element.kind == "picture":
            return self._picture(block)
        if element.kind == "list_item":
            return self._list_item(element, text)
        if block.is_heading:
            return self._heading(element, text)
        if element.kind == "code":
            language = _LANGUAGES.get(element.subtype.lower())
            return self.document.add_code(text, language, parent=self._section)
        label = element.kind if element.kind in _TEXT_LABELS else "text"
        return self._add_text(label, text, self._section)

    def _heading(self, element: Element, text: str) -> Any:
        level = 0 if element.kind == "title" else element.level
        self._headings = [pair for pair in self._headings if pair[0] < level]
        if level:
            item = self.document.add_heading(text, level=level, parent=self._section)
        else:
            item = self._add_text("title", text, None)
        self._headings.append((level, item))
        return item

    def _picture(self, block: Block) -> Any:
        element = block.element
        picture = self.document.add_picture(parent=self._section)
        if element.subtype:
            predictions = [doc.PictureClassificationPrediction(class_name=element.subtype)]
            classes = doc.PictureClassificationMetaField(predictions=predictions)
            picture.meta = doc.PictureMeta(classification=classes)
        if element.box and (path := self._figure_link(block.page, element)):
            width, height = block.page.page_size or _UNKNOWN_SIZE
            size = doc.Size(width=width * element.box.width, height=height * element.box.height)
            picture.image = doc.ImageRef(mimetype="image/png", dpi=72, size=size, uri=Path(path))
        texts = [(part, picture) for part in block.chart_labels]
        for part, parent in [*texts, (block.parts[0], self._section)]:
            if text := part.element.text:
                self._add_text("text", text, parent).prov = [self._place(part, 0, len(text))]
        return picture

    def _list_item(self, element: Element, text: str) -> Any:
        depth = min(element.level, len(self._lists))
        del self._lists[depth + (not element.starts_list) :]
        if len(self._lists) == depth:
            parent = self._last_items[depth - 1] if depth else self._section
            self._lists.append(self.document.add_list_group(parent=parent))
        item = self.document.add_list_item(
            text, enumerated=bool(element.marker), marker=element.marker, parent=self._lists[-1]
        )
        self._last_items[depth:] = [item]
        return item

    def _describe(self, item: Any, block: Block) -> None:
        """Give an item the place of each of its parts, and the styles that it has throughout."""
        element = block.element
        text = getattr(item, "text", "")
        struck = [at for span in element.styles if span.kind == "struck" for at in span[1:]]
        starts = [p.start + 2 * sum(at < p.start for at in struck) for p in block.parts]
        ends = [len(text[:start].rstrip()) for start in starts[1:]] + [len(text)]
        item.prov = list(map(self._place, block.parts, starts, ends))
        styles = {kind: is_throughout(kind, element) for kind in ("bold", "italic")}
        if text and any(styles.values()):
            item.formatting = doc.Formatting(**styles)

    def _place(self, part: Part, start: int, end: int) -> Any:
        """An element with no box is placed on its whole page."""
        width, height = part.page.page_size or _UNKNOWN_SIZE
        left, top, right, bottom = part.element.box or (0, 0, 1, 1)
        box = doc.BoundingBox(l=left * width, t=top * height, r=right * width, b=bottom * height)
        number = self._numbers[id(part.page)]
        return doc.ProvenanceItem(page_no=number, bbox=box, charspan=(start, end))


def _text_of(block: Block) -> str:
    """A footnote keeps its mark, since Docling has no other way to tie it to the text."""
    element = block.parts[0].element if block.label else block.element
    return as_plain_text(element.text, element.styles)


def _table_data(element: Element) -> Any:
    cells = [
        doc.TableCell(
            text=as_plain_text(cell.text, cell.styles),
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
