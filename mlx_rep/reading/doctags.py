"""DocTags as a list of elements, however broken the markup is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mlx_rep.reading.ink import Box

START, END = "<doctag>", "</doctag>"
PICTURES, TABLES = ("picture", "chart"), ("otsl",)
_ELEMENTS = (
    r"text|paragraph|title|section_header_level_\d|caption|footnote|formula|code|list_item|otsl"
    r"|picture|chart|page_header|page_footer|checkbox_(?:un)?selected|document_index|reference"
    r"|key_value_region|form|smiles"
)
_GROUPS = r"(?:un)?ordered_list|inline|doctag|page_break"
_CELLS = r"[felux]cel|[cr]hed|srow|nl"
_BOX = r"<loc_(\d{1,3})>" * 4
_OPENING = re.compile(rf"<({_ELEMENTS})>(?:{_BOX})?|</?(?:{_GROUPS})>")
# A picture's class follows its box. Any other word in angle brackets is the page's own text.
TAG = re.compile(
    rf"</?(?:{_ELEMENTS}|{_GROUPS}|{_CELLS}|(?:key|value|link|loc)_\d+|_[^<>\s]+_)>"
    r"|<(?:loc_?\d*|/[a-z_]*)\Z"
)
_CLASS = re.compile(rf"(?<=\d>)(?:<(?!(?:{_ELEMENTS}|{_CELLS}|loc_\d+)>)[a-z_]+>)+")
_NESTED = ("caption", "footnote", "smiles")
_EMPTY_TABLE = re.compile(rf"<otsl>{_BOX}(?=</otsl>\Z)")


@dataclass(frozen=True)
class Element:
    """`tag` is empty for text that stands outside any element. `start` is its place in the page."""

    tag: str
    markup: str
    start: int
    box: Box | None = None
    group: str = ""  # The kind of list that it stands in.

    @property
    def end(self) -> int:
        return self.start + len(self.markup)

    @property
    def is_closed(self) -> bool:
        return self.markup.endswith(f"</{self.tag}>")

    @property
    def classless(self) -> str:
        return _CLASS.sub("", self.markup) if self.tag in PICTURES else self.markup

    @property
    def words(self) -> str:
        return " ".join(TAG.sub(" ", self.classless).split())

    @property
    def boxes(self) -> list[Box]:
        """Its own, and those of its caption and notes."""
        return [Box(*map(int, found)) for found in re.findall(_BOX, self.markup)]


def elements(text: str, start: int = 0) -> Iterator[Element]:
    """An element that isn't closed ends where the next one begins."""
    at, group = start, ""
    while found := _OPENING.search(text, at):
        if TAG.sub("", stray := text[at : found.start()]).strip():
            yield Element("", stray, at)
        at = found.end()
        if not (tag := found[1]):
            group = found[0][1:-1] if found[0].endswith("_list>") and found[0][1] != "/" else ""
            continue
        at = _end_of(tag, text, at)
        box = Box(*map(int, found.groups()[1:])) if found[2] else None
        yield Element(tag, text[found.start() : at], found.start(), box, group)
    if TAG.sub("", text[at:]).strip():
        yield Element("", text[at:], at)


def _end_of(tag: str, text: str, at: int) -> int:
    closing, nested = text.find(f"</{tag}>", at), _NESTED if tag in PICTURES + TABLES else ()
    for other in _OPENING.finditer(text, at, len(text) if closing < 0 else closing):
        if (other[2] and other[1] not in nested) or other[0] == END:
            return other.start()
    return len(text) if closing < 0 else closing + len(tag) + 3


def opening(box: Box) -> str:
    return "<text>" + "".join(f"<loc_{min(max(cell, 0), 499)}>" for cell in box)


def empty_table_at_end(text: str) -> Box | None:
    found = _EMPTY_TABLE.search(text, max(len(text) - 64, 0))
    return Box(*map(int, found.groups())) if found else None
