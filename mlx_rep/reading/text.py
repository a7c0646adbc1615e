"""Small facts about plain text, which dialects and checks share."""

from __future__ import annotations

import unicodedata
from dataclasses import replace

import regex

from mlx_rep.inputs.text_layer import UNSPACED
from mlx_rep.result.elements import Element

BULLETS = "•·▪◦●○■‣\uf0a7\uf0b7"  # The last two are Word's.
_MARKER = regex.compile(rf"[{BULLETS}]\s*|[-\u2013*]\s+(?!\d)|(?P<number>\d{{1,9}}[.)])\s+(?=\S)")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_TWINS = str.maketrans("\u064a\u0643", "\u06cc\u06a9")  # Arabic's and Persian's yeh and kaf.
_MARKS_IN_A_SIGN = 3  # A Chinese character is about this many separate marks of ink.


def collapsed(text: str) -> str:
    """With single spaces for all white space."""
    return " ".join(text.split())


def comparable(text: str) -> str:
    """Only the letters and digits, in one form and case, and with digits of any script as ours."""
    kept = filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold().translate(_TWINS))
    return "".join(str(unicodedata.decimal(character, character)) for character in kept)


def letter_count(text: str) -> int:
    """About how many marks of ink this text makes."""
    signs = len(_UNSPACED.findall(text))
    return len("".join(text.split())) + signs * (_MARKS_IN_A_SIGN - 1)


def has_a_marker(text: str) -> bool:
    return bool(_MARKER.match(text))


def with_own_marker(item: Element) -> Element:
    """A list item whose text begins with a bullet or a number, with that as its marker."""
    found = _MARKER.match(item.text)
    if not found:
        return item
    return replace(item, text=item.text[found.end() :], marker=found["number"] or "")


def quoted(text: str, most: int = 80) -> str:
    """The start of a text, for a message."""
    text = collapsed(text)
    return repr(text if len(text) <= most else text[: most - 3] + "...")
