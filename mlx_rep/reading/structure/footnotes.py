"""Each footnote with its mark in the text."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import regex

from mlx_rep.reading.spans import spliced
from mlx_rep.reading.structure.blocks import Block, size_order
from mlx_rep.result.elements import Element

_RAISED = r"(?P<mark>[⁰¹²³⁴⁵⁶⁷⁸⁹]+)|\$\s*\^\{?\s*(?P<mark>\d+|[a-z*†‡])\s*\}?\s*\$"
_SIGN = r"(?P<mark>\*{1,3}|[†‡§¶])"
_OPENING = regex.compile(
    rf"(?:{_RAISED}|{_SIGN}|(?P<mark>\d{{1,3}})(?:[.)]?(?=\s)|(?=\p{{Lu}})))\s*"
)
_MARK = regex.compile(rf" ?(?:{_RAISED})|(?<=\S){_SIGN}(?!\w)")
# After a number, a unit or a single letter, a raised number is a power.
_A_POWER = regex.compile(r"(?:(?<![\d.,])\d{1,3}|(?<!\p{L})(?:\p{L}|[cdkmµn]m|ft|in)|⁻)\Z")


def label_footnotes(blocks: list[Block], body: Element) -> None:
    """Call a small text at the foot of a page a footnote, if it begins with a mark."""
    for block in reversed([block for block in blocks if block.box and not block.floats]):
        element = block.element
        is_small = size_order(element, body) < 0 and block.box and block.box.top > 0.5
        if element.kind != "text" or not is_small or not _OPENING.match(element.text):
            return
        block.element = replace(element, kind="footnote")


def link_footnotes(blocks: list[Block]) -> None:
    """Give a label to each footnote whose mark is on its page. No two get the same."""
    marks: dict[tuple[int, str], tuple[Block, tuple[int, int]]] = {}
    for block in blocks:
        if (
            block.element.kind not in ("footnote", "code", "formula", "table")
            and not block.is_furniture
        ):
            for mark, start, end in _marks_in(block.element):
                page = next(part.page for part in reversed(block.parts) if part.start <= start)
                marks.setdefault((id(page), mark), (block, (start, end)))
    uses = Counter[str]()
    for note in (block for block in blocks if block.element.kind == "footnote"):
        mark, length = _opening(note.element)
        found = marks.pop((id(note.page), mark), None)
        if found and length < len(note.element.text):
            name = mark if mark.isalnum() else "note"
            uses[name] += 1
            note.label = name if uses[name] == 1 else f"{name}-{uses[name]}"
            note.element = spliced(note.element, 0, length)
            block, span = found
            block.note_marks[span] = note.label


def _marks_in(element: Element) -> Iterator[tuple[str, int, int]]:
    for found in _MARK.finditer(element.text):
        before = element.text[max(found.start() - 8, 0) : found.start()]
        if before and not (_A_POWER.search(before) and found["mark"].isdigit()):
            yield unicodedata.normalize("NFKC", found["mark"]), found.start(), found.end()
    for kind, start, end in element.styles:
        if kind == "raised" and start and end - start == 1:
            yield element.text[start], start, end


def _opening(note: Element) -> tuple[str, int]:
    """A note's own mark, and how many characters that takes with its space."""
    if found := _OPENING.match(note.text):
        return unicodedata.normalize("NFKC", found["mark"]), found.end()
    is_raised = ("raised", 0, 1) in note.styles or regex.match(r"[a-z] \p{Lu}", note.text)
    return (note.text[0], 1 + note.text.startswith(" ", 1)) if is_raised else ("", 0)
