"""Carrying emphasis through a parser's text, as characters that Unicode keeps for such use."""

from __future__ import annotations

import re
from collections import Counter

from mlx_rep.reading.spans import spans_of
from mlx_rep.result.elements import Span

_KINDS = ("bold", "italic", "struck", "raised", "lowered")
OPENING = {kind: chr(0xFDD0 + number) for number, kind in enumerate(_KINDS)}
CLOSING = {kind: chr(0xFDE0 + number) for number, kind in enumerate(_KINDS)}
MARK = re.compile("[\ufdd0-\ufdef]")


def marked(text: str, kind: str) -> str:
    return OPENING.get(kind, "") + text + CLOSING.get(kind, "")


def unmarked(text: str) -> tuple[str, tuple[Span, ...]]:
    """The text with single spaces and no marks, and its styles."""
    if not MARK.search(text):
        return " ".join(text.split()), ()
    depths = Counter[str]()
    characters: list[str] = []
    styles: list[list[str] | None] = []
    for character in text:
        if MARK.match(character):
            depths[_KINDS[ord(character) % 16]] += 1 if character in OPENING.values() else -1
        elif not character.isspace():
            characters.append(character)
            styles.append(list(+depths))
        elif characters and characters[-1] != " ":
            characters.append(" ")
            styles.append(None)
    return "".join(characters).rstrip(), spans_of(styles)
