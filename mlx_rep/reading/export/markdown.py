"""Markdown that shows the elements' text and no other, under CommonMark with tables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from mlx_rep.reading.export import escaping
from mlx_rep.reading.export.escaping import Inline
from mlx_rep.reading.structure import structure
from mlx_rep.reading.structure.blocks import PAGE_START, Block
from mlx_rep.result import Result
from mlx_rep.result.elements import Element, table_size

_NUMBER = re.compile(r"([0-9]{1,9})([.)])")
_BETWEEN_LISTS = "<!-- -->"  # Without it, two lists in a row would be one.
_MOST_PADDING = 4  # Times a ragged table's cells. Past that, short rows are left short.
_CHECKBOXES = {"checkbox_selected": "- [x] ", "checkbox_unselected": "- [ ] "}

FigureLink = Callable[[Result, Element], str | None]


def to_markdown(
    pages: Sequence[Result],
    keep_headers: bool = False,
    page_marks: bool = False,
    figure_link: FigureLink = lambda page, picture: None,
) -> str:
    blocks = [block for block in structure(pages) if keep_headers or not block.is_furniture]
    return "".join(text for _, text in written(blocks, page_marks, figure_link)).lstrip("\n")


def page_by_page(pages: Sequence[Result]) -> list[str]:
    """The Markdown of each page. Nothing runs on over a page's end, but levels are the whole's."""
    own: dict[int, list[Block]] = {id(page): [] for page in pages}
    for block in structure(pages, joins_pages=False):
        own[id(block.page)] += [] if block.is_furniture else [block]
    return ["".join(text for _, text in written(blocks)).lstrip("\n") for blocks in own.values()]


def written(
    blocks: Sequence[Block],
    page_marks: bool = False,
    figure_link: FigureLink = lambda page, picture: None,
) -> Iterator[tuple[Block, str]]:
    """Each block that shows something, and its Markdown with the gap before it."""
    lists = _Lists()
    for block in blocks:
        element = block.element
        gap = "\n"
        if element.kind == "list_item":
            gap, text = lists.item(element, escaping.paragraph(_line(block, page_marks)))
        elif element is PAGE_START:
            text = _page_start(block.page, page_marks)
        else:
            text = _block(block, page_marks, figure_link)
        if text:
            lists = lists if element.kind == "list_item" else _Lists()
            yield block, gap + text + "\n"


def with_markdown(page: Result) -> Result:
    """A page that has elements, with the Markdown of itself alone."""
    return replace(page, markdown=to_markdown([page]).removesuffix("\n"))


def failure_note(page: Result) -> str:
    """What stands in the place of a page that was not read."""
    return f"{f'Page {page.page}' if page.page else 'This file'} was not read: {page.error}"


def _page_mark(page: Result) -> str:
    return f"<!-- page {page.page or 1} -->"


def _page_start(page: Result, page_marks: bool) -> str:
    parts = [_page_mark(page)] if page_marks else []
    if page.error:
        heading, _, cause = failure_note(page).partition(": ")
        parts.append(f"> **{heading}:** {escaping.inline(Inline(cause))}")
    elif page.elements is None and page.markdown:
        parts.append(page.markdown)
    return "\n\n".join(parts)


def _line(block: Block, page_marks: bool) -> Inline:
    insets = {span: f"[^{label}]" for span, label in block.note_marks.items()}
    for before, part in pairwise(block.parts) if page_marks else ():
        if part.page is not before.page:
            insets[part.start, part.start] = _page_mark(part.page)
    return Inline(block.element.text, block.element.links, block.element.styles, insets)


def _picture(block: Block, path: str | None) -> str:
    """Its placeholder, and under that its own text and a chart's labels."""
    figure = f"![]({escaping.target(path)})" if path else "<!-- image -->"
    labels = Inline(" ".join(part.element.text for part in block.chart_labels))
    texts = map(escaping.paragraph, (_line(block, page_marks=False), labels))
    return "\n\n".join(filter(None, (figure, *texts)))


def _block(block: Block, page_marks: bool, figure_link: FigureLink) -> str:
    element = block.element
    if element.kind == "picture":
        return _picture(block, figure_link(block.page, element))
    if not element.text.strip() and not any(cell.text for cell in element.cells):
        return ""
    if element.cells:
        has_spans = any(cell.row_span * cell.column_span > 1 for cell in element.cells)
        return _html_table(element) if has_spans else _pipe_table(element)
    if element.kind == "code":
        longest = max(map(len, re.findall("`+", element.text)), default=0)
        fence = "`" * max(longest + 1, 3)
        language = re.sub(r"[^\w+#-]|^unknown$", "", element.subtype.lower())
        return f"{fence}{language}\n{element.text}\n{fence}"
    if element.kind == "formula":
        return f"$${escaping.maths(element.text)}$$"
    if element.kind in ("title", "section_header"):
        level = 1 if element.kind == "title" else min(max(element.level, 1) + 1, 6)
        text = escaping.inline(_line(block, page_marks))
        return "#" * level + " " + re.sub(r"(?<!\S)#+\Z", r"\\\g<0>", text)
    opening = f"[^{block.label}]: " if block.label else _CHECKBOXES.get(element.kind, "")
    return opening + escaping.paragraph(_line(block, page_marks))


def _pipe_table(element: Element) -> str:
    """With no padding, which one long cell would multiply. The first row is the header."""
    rows, columns = table_size(element.cells)
    is_sparse = rows * columns > _MOST_PADDING * len(element.cells)
    grid = [[""] * (1 if is_sparse and row else columns) for row in range(rows)]
    for cell in element.cells:
        text = escaping.inline(Inline(cell.text, element.links, cell.styles))
        grid[cell.row] += [""] * (cell.column + 1 - len(grid[cell.row]))
        grid[cell.row][cell.column] = text.replace("|", "\\|")
    grid.insert(1, ["---"] * columns)
    return "\n".join("| " + " | ".join(row) + " |" for row in grid)


def _html_table(element: Element) -> str:
    rows, columns = table_size(element.cells)
    grid = [["<td></td>"] * columns for _ in range(rows)]
    for cell in element.cells:
        for row in grid[cell.row : cell.row + cell.row_span]:
            row[cell.column : cell.column + cell.column_span] = [""] * cell.column_span
    for cell in element.cells:
        tag = "th" if cell.is_header else "td"
        spans = {"rowspan": cell.row_span, "colspan": cell.column_span}
        attributes = "".join(f' {name}="{span}"' for name, span in spans.items() if span > 1)
        text = escaping.in_html(Inline(cell.text, element.links, cell.styles))
        grid[cell.row][cell.column] = f"<{tag}{attributes}>{text}</{tag}>"
    return "\n".join(["<table>", *(f"<tr>{''.join(row)}</tr>" for row in grid), "</table>"])


@dataclass
class _OpenList:
    last_marker: str
    indent: int  # Of its items' text.


class _Lists:
    """The lists that are open in the Markdown, outermost first."""

    def __init__(self) -> None:
        self._open: list[_OpenList] = []

    def item(self, element: Element, text: str) -> tuple[str, str]:
        """The gap before an item's line, and the line."""
        marker = element.marker if _NUMBER.fullmatch(element.marker) else "-"
        if element.marker and marker == "-":
            text = f"{escaping.paragraph(Inline(element.marker))} {text}"
        if not text:
            return "", ""
        depth = min(element.level, len(self._open))
        indent = " " * (self._open[depth - 1].indent if depth else 0)
        sibling = self._open[depth].last_marker if depth < len(self._open) else None
        gap = "" if self._open else "\n"
        if sibling and (element.starts_list or marker != _after(sibling)):
            # Markdown counts for itself, so a number out of turn needs a list of its own.
            gap = f"\n{indent}{_BETWEEN_LISTS}\n\n" if sibling[-1] == marker[-1] else "\n"
        elif depth and not sibling and marker[:-1] not in ("", "1"):
            gap = "\n"  # Only a list that starts at 1 may follow a line directly.
        self._open[depth:] = [_OpenList(marker, len(indent) + len(marker) + 1)]
        # Dashes after a bullet would make a rule.
        text = "\\" + text if re.fullmatch("[- ]+", text) else text
        text = text.replace("\n", "\n" + " " * self._open[-1].indent)
        return gap, f"{indent}{marker} {text}"


def _after(marker: str) -> str:
    number = _NUMBER.fullmatch(marker)
    return f"{int(number[1]) + 1}{number[2]}" if number else marker
