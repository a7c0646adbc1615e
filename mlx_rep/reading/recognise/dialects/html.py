"""HTML as elements. Chandra writes it, and the dialects of Markdown are rendered into it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import lxml.html

from mlx_rep.inputs.text_layer import LOWERED, RAISED
from mlx_rep.reading.recognise.dialects.emphasis import CLOSING, MARK, OPENING, marked, unmarked
from mlx_rep.reading.recognise.dialects.lists import OpenLists
from mlx_rep.reading.text import collapsed
from mlx_rep.result.elements import Box, Cell, Element, table

_BLOCKS = set("p div center blockquote figure figcaption caption section dl dt dd hr".split())
_TABLE_PARTS = set("table thead tbody tfoot tr td th colgroup col".split())
_INLINE = set("a b i u s em strong del ins mark span small big code chem font html body".split())
_STYLES = {
    "b": "bold",
    "strong": "bold",
    "i": "italic",
    "em": "italic",
    "s": "struck",
    "del": "struck",
}
_HEADINGS = {f"h{level}" for level in range(1, 7)}
_KNOWN = _BLOCKS | _TABLE_PARTS | _INLINE | _HEADINGS
_KNOWN |= set("ul ol li pre br sup sub math img input".split())
_NAMES = "|".join(sorted(_KNOWN, key=len, reverse=True))
_STARTS_OF_NAMES = "|".join(sorted({name[:n] for name in _KNOWN for n in range(len(name))}))
_ATTRIBUTE = r"""\s+(?:[\w-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>"']+)|checked|disabled)"""
TAG = re.compile(rf"</?(?:{_NAMES})(?:{_ATTRIBUTE})*\s*/?>", re.IGNORECASE)
_CUT_TAG = re.compile(
    rf"""</?(?:(?:{_NAMES})(?:{_ATTRIBUTE})*(?:\s+[\w-]*(?:=(?:"[^"<]*)?)?)?/?"""
    rf"""|{_STARTS_OF_NAMES})\Z|&#?[a-z\d]*\Z"""
)
_PARSER = lxml.html.HTMLParser(huge_tree=True)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
_UNCOUNTED = set("p li dt dd tr td th thead tbody tfoot col colgroup br hr img input".split())
_DEEPEST = 50  # Open tags. lxml drops whatever lies too deep.
_WIDEST_SPAN = 200  # A larger one is a slip, and would make a huge grid.


def without_cut_tag(text: str) -> str:
    """Without the start of a tag in which an answer was cut off."""
    found = _CUT_TAG.search(text, max(len(text) - 400, 0))
    is_text = found and found[0].startswith("&") and not re.fullmatch("&(?:am?p?|[lg]t?)", found[0])
    return text[: found.start()] if found and not is_text else text


def parse(html: str) -> list[Element]:
    """Whatever is not a known tag is text, as `<none>` in a cell is."""
    html = _NOT_XML.sub(" ", _COMMENT.sub(" ", html))
    pieces = re.split(f"({TAG.pattern})", html, flags=re.IGNORECASE)
    pieces[::2] = [piece.replace("<", "&lt;") for piece in pieces[::2]]
    pieces[1::2] = _not_too_deep(pieces[1::2])
    html = re.sub(r"</?(?:html|body)\b[^>]*>", "", "".join(pieces), flags=re.IGNORECASE)
    walker = _Walker()
    walker.visit(lxml.html.document_fromstring(f"<body>{html}", _PARSER).body)
    walker.end_block()
    return walker.elements


def _not_too_deep(tags: list[str]) -> Iterator[str]:
    """The tags. Past a depth, one that is open already is left out, with its closing tag."""
    depths = Counter[str]()
    left_out = Counter[str]()
    for tag in tags:
        name = re.findall(r"\w+", tag)[0].lower()
        closes = tag.startswith("</")
        is_too_deep = depths[name] and depths.total() >= _DEEPEST
        is_left_out = left_out[name] if closes else is_too_deep
        if name not in _UNCOUNTED:
            counts = left_out if is_left_out else depths
            counts[name] = max(counts[name] + (-1 if closes else 1), 0)
        yield tag if not is_left_out else "<p>" if name in _BLOCKS else ""


def placed(
    elements: Iterable[Element], answer: str, start: int, end: int, box: Box | None = None
) -> list[Element]:
    """The elements of `answer[start:end]`, each with that box and with the span of its words."""
    found = []
    at = start
    for element in elements:
        first = None
        for word in re.findall(r"\w+", element.text):
            place = answer.find(word, at, end)
            if place >= 0:
                first = place if first is None else first
                at = place + len(word)
        found.append(replace(element, box=box, start=at if first is None else first, end=at))
    return found


def labelled(elements: list[Element], kind: str) -> list[Element]:
    """The elements of a block, where the model has also said what kind of block it is."""
    if kind == "picture":
        has_one = any(element.kind == "picture" for element in elements)
        return elements if has_one else [Element("picture"), *elements]
    if not elements:
        return [Element(kind)]
    if kind == "list_item":
        lists = OpenLists()
        return [lists.adopt(replace(e, kind=kind)) if e.kind == "text" else e for e in elements]
    if kind in ("text", "table"):
        return elements

    def relabelled(element: Element) -> Element:
        if element.kind not in ("text", "title", "section_header"):
            return element
        if kind == "formula":
            is_whole = re.fullmatch(r"\$[^$]+\$|[^$]+", element.text)
            return Element(kind, element.text.strip("$")) if is_whole else element
        level = max(element.level, 1) if kind == "section_header" else 0
        return replace(element, kind=kind, level=level)

    return list(map(relabelled, elements))


class _Walker:
    """Goes through a tree, and gathers the text of the block that it is in."""

    def __init__(self) -> None:
        self.elements: list[Element] = []
        self._lists = OpenLists()
        self._block = Element("text")
        self._text = ""

    def end_block(self) -> None:
        text, styles = unmarked(self._text)
        if text:
            self.elements.append(self._lists.adopt(replace(self._block, text=text, styles=styles)))
            self._block = Element("text")
        self._text = ""

    def visit(self, node: Any) -> None:
        if (whole := _whole_elements(node)) is not None:
            self.end_block()
            self.elements += whole
        elif node.tag in ("ul", "ol"):
            self.end_block()
            self._lists.open(_number(node, "start", 1) if node.tag == "ol" else None)
            self._visit_children(node)
            self.end_block()
            self._lists.close()
        elif block := _block_opened_by(node):
            self.end_block()
            self._block = block
            self._visit_children(node)
            self.end_block()
            self._block = Element("text")
        elif node.tag in _BLOCKS or node.tag in _TABLE_PARTS:
            self._break()
            self._visit_children(node)
            self._break()
        elif node.tag in _INLINE:
            self._text += OPENING.get(_STYLES.get(node.tag, ""), "")
            self._visit_children(node)
            self._text += CLOSING.get(_STYLES.get(node.tag, ""), "")
        else:
            self._text += _inline(node)

    def _break(self) -> None:
        """The paragraphs of one list item stay together."""
        if self._block.kind == "list_item":
            self._text += " "
        else:
            self.end_block()

    def _visit_children(self, node: Any) -> None:
        self._text += node.text or ""
        for child in node:
            self.visit(child)
            self._text += child.tail or ""


def _block_opened_by(node: Any) -> Element | None:
    if node.tag in _HEADINGS:
        level = int(node.tag[1]) - 1
        return Element("section_header" if level else "title", level=level)
    if node.tag == "li":
        number = _number(node, "value", None)
        return Element("list_item", marker="" if number is None else f"{number}.")
    return Element("caption") if node.tag in ("caption", "figcaption") else None


def _whole_elements(node: Any) -> list[Element] | None:
    """What a node makes by itself, whatever stands around it."""
    if node.tag == "table":
        return list(_table(node))
    if node.tag == "img":
        return [Element("picture", collapsed(node.get("alt") or ""))]
    if node.tag == "pre":
        named = re.search(r"language-(\S+)", " ".join(n.get("class") or "" for n in node.iter()))
        return [
            Element(
                "code", MARK.sub("", _inner(node)).strip("\n"), subtype=named[1] if named else ""
            )
        ]
    if node.tag == "math" and node.get("display") == "block":
        return [Element("formula", collapsed(node.text_content()))]
    return None


def _table(node: Any) -> Iterator[Element]:
    cells: list[Cell] = []
    taken: set[tuple[int, int]] = set()
    strays = [node.text or ""]

    def add_row(row: int, children: Iterable[Any]) -> None:
        column = 0
        for child in children:
            column = next(n for n in count(column) if (row, n) not in taken)
            across = min(max(_number(child, "colspan", 1) or 1, 1), _WIDEST_SPAN)
            across = next(n for n in count(1) if n == across or (row, column + n) in taken)
            down = min(max(_number(child, "rowspan", 1) or 1, 1), len(rows) - row)
            text, styles = unmarked(_inner(child))
            cells.append(Cell(text, row, column, down, across, child.tag == "th", styles))
            taken.update((row + y, column + x) for y in range(down) for x in range(across))

    def gather(parent: Any) -> None:
        for child in parent:
            if child.tag in ("td", "th"):
                if not rows:
                    rows.append([])
                rows[-1].append(child)
            elif child.tag in _TABLE_PARTS:
                rows.extend([[]] if child.tag == "tr" else [])
                strays.append(child.text or "")
                gather(child)
            else:
                strays.append(_inline(child))
            strays.append(child.tail or "")

    rows: list[list[Any]] = []
    gather(node)
    for row, children in enumerate(rows):
        add_row(row, children)
    if caption := unmarked(" ".join(strays))[0]:
        yield Element("caption", caption)
    yield table(cells)


def _inner(node: Any) -> str:
    return (node.text or "") + "".join(_inline(child) + (child.tail or "") for child in node)


def _inline(node: Any) -> str:
    """A node as part of a line of text."""
    if node.tag == "br":
        return "\n"
    if node.tag == "img":
        return f" {node.get('alt') or ''} "
    if node.tag == "input":
        if node.get("type") in ("checkbox", "radio"):
            return "☐ " if node.get("checked") is None else "☒ "
        return f" {node.get('value') or ''} "
    text = _inner(node)
    if node.tag == "math":
        return f"${unmarked(text)[0]}$" if text.strip() else ""
    if node.tag in ("sup", "sub"):
        return _shifted(text, is_raised=node.tag == "sup")
    return marked(text, _STYLES.get(node.tag, "")) if node.tag in _INLINE else f" {text} "


def _shifted(text: str, is_raised: bool) -> str:
    """Digits are raised or lowered, since 10³ is not 103. Letters, as in 1st, get a style."""
    if not any(map(str.isdigit, text)):
        return marked(text, "raised" if is_raised else "lowered")
    return text.translate(RAISED if is_raised else LOWERED)


def _number(node: Any, attribute: str, default: int | None) -> int | None:
    value = node.get(attribute) or ""
    return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else default
