"""DocLang, the XML of Granite for Docling 500M and 2B.

docling-core's reader needs well-formed XML, which an answer that is cut off or broken is not.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from html import unescape

from mlx_rep.inputs.text_layer import LOWERED, RAISED
from mlx_rep.reading.recognise.dialects import otsl
from mlx_rep.reading.recognise.dialects.dialect import FENCE, Dialect, Size
from mlx_rep.reading.recognise.dialects.emphasis import MARK, marked, unmarked
from mlx_rep.reading.recognise.dialects.lists import OpenLists
from mlx_rep.reading.text import collapsed, with_own_marker
from mlx_rep.result.elements import Box, Element, table

_GRID = 512
_KINDS = {
    "text": "text", "heading": "title", "caption": "caption", "footnote": "footnote",
    "page_header": "page_header", "page_footer": "page_footer", "formula": "formula",
    "code": "code", "picture": "picture", "table": "table", "index": "table", "tabular": "table",
    "field_heading": "text", "field_item": "text",
}  # fmt: skip
_OTHER_TAGS = (
    "doclang|head|group|list|ldiv|marker|location|label|layer|thread|xref|href|src|checkbox|content"
    "|bold|italic|underline|strikethrough|superscript|subscript|handwriting|rtl|page_break"
    "|field_region|key|value|hint|description|summary|custom|default_resolution"
)
_TAG = re.compile(
    rf"<(?P<closes>/?)(?P<name>{'|'.join(_KINDS)}|{_OTHER_TAGS}|{otsl.NAMES})"
    r'(?P<attributes>(?:\s+[\w:]+="[^"]*")*)\s*(?P<is_empty>/?)>'
    r"|<!\[CDATA\[(?P<literal>.*?)(?:\]\]>|\]{0,2}\Z)"
    r'|<(?:/?[a-z_]*(?:[\s/][\w\s:="./]*)?|![\[A-Z]*)\Z',
    re.DOTALL,
)
_STYLES = {"bold": "bold", "italic": "italic", "strikethrough": "struck"}
_SHIFTS = {"superscript": RAISED, "subscript": LOWERED}


@dataclass
class _Block:
    """An element that is still open. A table's text goes to the last of its `cells`."""

    tag: str
    element: Element
    index: int  # Its place among the page's elements.
    text: str = ""
    sides: list[float] = field(default_factory=list)
    cells: list[list[str]] = field(default_factory=list)


def parse(text: str, size: Size | None = None) -> list[Element]:
    text = MARK.sub(" ", text)
    parser = _Parser()
    at = 0
    for tag in _TAG.finditer(text):
        parser.add_text(unescape(text[at : tag.start()]), at)
        parser.add_tag(tag)
        at = tag.end()
    parser.add_text(unescape(re.sub(r"&(?:am?p?|[lg]t?)\Z|```\s*\Z", "", text[at:])), at)
    return list(parser.finish(len(text)))


class _Parser:
    """Holds the open blocks, innermost last, and a place for each element in order of opening."""

    def __init__(self) -> None:
        self._elements: list[Element] = []
        self._open: list[_Block] = []
        self._lists = OpenLists()
        self._inline: list[str] = []  # The tags that are open inside the innermost block.

    def finish(self, end: int) -> Iterator[Element]:
        self._close_to(0, end)
        return (e for e in self._elements if e.text or e.box or e.kind == "picture")

    def add_text(self, text: str, at: int) -> None:
        if not self._open and re.fullmatch(r"\s*(?:```[a-z]*\s*)?", text):
            return
        if not self._open:
            self._begin("stray", Element("text"), at)
        for name in self._inline:
            text = marked(text.translate(_SHIFTS.get(name, {})), _STYLES.get(name, ""))
        block = self._open[-1]
        if block.cells:
            block.cells[-1][1] += text
        else:
            block.text += text

    def add_tag(self, tag: re.Match[str]) -> None:
        name = tag["name"]
        attributes = dict(re.findall(r'(\w+)="([^"]*)"', tag["attributes"] or ""))
        if not name:
            self.add_text(tag["literal"] or "", tag.start())
        elif tag["closes"]:
            self._close(name, tag)
        elif name == "list":
            self._begin("list", Element("text"), tag.start())
            self._lists.open(1 if attributes.get("class") == "ordered" else None)
        elif name == "ldiv":
            self._close_to(self._depth_of("list") + 1, tag.start())
            self._begin("ldiv", self._lists.adopt(Element("list_item")), tag.start())
        elif name in _KINDS and not self._is_inline(name):
            level = int(attributes["level"]) - 1 if attributes.get("level", "").isdecimal() else 0
            kind = "section_header" if level > 0 else _KINDS[name]
            self._begin(name, Element(kind, level=max(level, 0)), tag.start())
        elif self._open:
            self._note(name, attributes, tag)

    def _note(self, name: str, attributes: dict[str, str], tag: re.Match[str]) -> None:
        """A tag that says something of the innermost block."""
        block = self._open[-1]
        if name == "location" and attributes.get("value", "").isdecimal():
            grid = attributes.get("resolution", "")
            steps = int(grid) if grid.isdecimal() and int(grid) else _GRID
            block.sides.append(int(attributes["value"]) / steps)
        elif name == "label":
            block.element = replace(block.element, subtype=attributes.get("value", ""))
        elif name == "checkbox" and block.element.kind == "text":
            block.element = replace(block.element, kind=_checkbox(attributes))
        elif re.fullmatch(otsl.NAMES, name):
            block.cells.append([name, ""])
        elif not tag["is_empty"]:
            self._inline.append(name)
            self.add_text(_spacing(name), tag.start())

    def _is_inline(self, name: str) -> bool:
        """Whether this tag stands inside a sentence, an item or a cell."""
        if not self._open or name not in ("text", "formula", "code"):
            return False
        block = self._open[-1]
        if name == "text" and block.tag == "text":
            return not unmarked(block.text)[0]
        return bool(block.cells) or block.tag not in ("picture", "list", "stray", "table")

    def _close(self, name: str, tag: re.Match[str]) -> None:
        if name in self._inline:
            self._inline.remove(name)
            self.add_text(_spacing(name), tag.start())
        elif name != "ldiv" and (depth := self._depth_of(name)) >= 0:
            self._close_to(depth, tag.end())

    def _depth_of(self, name: str) -> int:
        return max((n for n, block in enumerate(self._open) if block.tag == name), default=-1)

    def _begin(self, tag: str, element: Element, at: int) -> None:
        if self._open and self._open[-1].tag in ("stray", "text", "heading"):
            self._close_to(len(self._open) - 1, at)
        self._open.append(_Block(tag, replace(element, start=at), len(self._elements)))
        self._elements.append(element)
        self._inline = []

    def _close_to(self, depth: int, end: int) -> None:
        while len(self._open) > depth:
            block = self._open.pop()
            if block.tag == "list":
                self._lists.close()
            self._elements[block.index] = _finished(block, end)
            self._inline = []


def _checkbox(attributes: dict[str, str]) -> str:
    return "checkbox_selected" if attributes.get("class") == "selected" else "checkbox_unselected"


def _spacing(inline_tag: str) -> str:
    if inline_tag == "formula":
        return "$"
    return " " if inline_tag in ("text", "marker", "key", "value", "hint") else ""


def _finished(block: _Block, end: int) -> Element:
    box = Box.scaled(block.sides[:4], 1, 1) if len(block.sides) >= 4 else None
    element = replace(block.element, box=box, end=end)
    if block.cells or element.kind == "table":
        tagged = [("nl", block.text), *((name, text) for name, text in block.cells)]
        return table(otsl.cells_of(tagged), **vars(element))
    if element.kind in ("code", "formula"):
        text = MARK.sub("", block.text).strip()
        return replace(element, text=text if element.kind == "code" else collapsed(text))
    text, styles = unmarked(block.text)
    element = replace(element, text=text, styles=styles)
    return with_own_marker(element) if element.kind == "list_item" else element


DIALECT: Dialect = Dialect(
    name="doclang",
    prompt="<doclang>",
    parse=parse,
    signature=re.compile(rf"{FENCE}(?:<doclang\b|(?:<[^<>]+>\s*){{1,4}}<location\b)"),
    markup=re.compile(r"</?[a-z_]+(?:\s[^<>]*)?/?>|<!\[CDATA\[|\]\]>"),
    markup_sample='<text><location value="1"/></text><heading level="2"></heading>',
    recognise=lambda traits: (
        DIALECT
        if "<doclang>" in traits.added_tokens or traits.model_type == "granite_docling"
        else None
    ),
)
