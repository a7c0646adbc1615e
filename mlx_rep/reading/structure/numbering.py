"""What the numbers of a document's headings say of their depth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import regex

_NUMBER = regex.compile(
    r"(?i:(?P<part>part|book|title|teil)|(?P<chapter>chapter|appendix|annex|kapitel|chapitre)"
    r"|(?P<article>article|section|§))\s*(?:\d+|[A-Z]|[IVXLC]+|(?i:one|two|three|four|five|six))\b(?!\.\d)"
    r"|第.{1,4}?(?:(?P<part>[部編编])|(?P<chapter>章)|(?P<article>[节節条]))"
    r"|(?:(?i:section|§)\s*)?(?P<decimal>(?:\d{1,2}|[A-Z])(?:\.\d{1,2})+)\.?(?=\s|\p{L})"
    r"|(?P<digit>\d{1,2})\.?\s|(?P<roman>[IVX]+)\.\s|(?P<letter>[A-Z])\.\s"
    r"|(?P<item>\(?\d{1,2}\))\s|(?P<small>\(?[a-z][.)])\s"
)
_NAMED = ("part", "chapter", "article")


class Number(NamedTuple):
    """`depth` orders the document's ways of numbering. `parts` are those of "2.1" or of "2"."""

    depth: tuple[int, int]
    parts: tuple[str, ...] = ()


def numbers_of(titles: Sequence[str]) -> list[Number | None]:
    """Each heading's number. A way of numbering lies under those that came before it."""
    ways = list(_NAMED)
    numbers: list[Number | None] = []
    last_letter = ""
    for title in titles:
        found = _NUMBER.match(title)
        if not found:
            numbers.append(None)
            continue
        way = next(name for name, text in found.groupdict().items() if text)
        text = found[way]
        if way == "roman" and last_letter and text == chr(ord(last_letter) + 1):
            way = "letter"  # As I is after H.
        last_letter = text if way == "letter" else last_letter
        parts = tuple(text.removesuffix(".0").split(".")) if way in ("digit", "decimal") else ()
        way = "digit" if parts else way
        if way not in ways:
            ways.append(way)
        numbers.append(Number((ways.index(way), len(parts)), parts))
    return numbers
