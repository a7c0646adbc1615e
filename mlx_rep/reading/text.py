"""Small facts about plain text, which every stage shares."""

from __future__ import annotations

import unicodedata
from dataclasses import replace

import regex

from mlx_rep.inputs.text_layer import BULLETS, RIGHT_TO_LEFT, UNSPACED
from mlx_rep.reading.spans import spliced
from mlx_rep.result.elements import Element

A_HUE = 40  # Between a colour's strongest and weakest channel, of 255.
LARGER = 1.12  # Sizes that differ by this factor are two kinds of type.
LONGEST_HEADING = 20  # Words.
TITLE_SIZE = 1.6  # Times the body's. A line so large goes on in its subtitle.
LATEX_COMMAND = regex.compile(r"\\[a-zA-Z]+")
# A PDF has these scripts' glyphs in the order of their shapes, and often under wrong names.
SHAPED = regex.compile(r"[\u0900-\u109f\u1780-\u17ff]")
CAPTION_LABEL = regex.compile(
    r"\W*(?:(?P<table>(?i:table|tab\.|tabelle|tableau|tabla)|表)"
    r"|(?i:figure|fig\.|chart|exhibit|plate|abbildung|abb\.|figura)|[图図])"
    r"\s*(?:[A-Z]\.?)?[\dIVX]+(?:[.\u2013-]\d+)*"
    r"(?:[.:]?\s*\Z|[.:]\s|\uff1a|\s+[\p{Lu}\p{Lo}(\u2013\u2014-])"
)

_MARKER = regex.compile(rf"[{BULLETS}]\s*|[-\u2013*]\s+(?!\d)|(?P<number>\d{{1,9}}[.)])\s+(?=\S)")
CHECKBOXES = dict.fromkeys("☒☑", "checkbox_selected") | dict.fromkeys("☐□", "checkbox_unselected")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_TWO_UNSPACED = regex.compile(rf"[{UNSPACED}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}]{{2}}")
_TWINS = str.maketrans("\u064a\u0643", "\u06cc\u06a9")  # Arabic's and Persian's yeh and kaf.
_MARKS_IN_A_SIGN = 3  # A Chinese character is about this many separate marks of ink.


def collapsed(text: str) -> str:
    """With single spaces for all white space."""
    return " ".join(text.split())


def is_right_to_left(text: str) -> bool:
    """Whether most of its letters are of a script that runs from the right."""
    return 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def comparable(text: str) -> str:
    """Only the letters and digits, in one form and case, and with digits of any script as ours."""
    if text.isascii():
        return "".join(filter(str.isalnum, text.lower()))
    kept = filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold().translate(_TWINS))
    return "".join(str(unicodedata.decimal(character, character)) for character in kept)


def letter_count(text: str) -> int:
    """About how many marks of ink this text makes."""
    signs = len(_UNSPACED.findall(text))
    return len("".join(text.split())) + signs * (_MARKS_IN_A_SIGN - 1)


def space_between(before: str, after: str) -> str:
    """A space, or nothing in a script that has none."""
    return "" if _TWO_UNSPACED.fullmatch(before[-1:] + after[:1]) else " "


def quoted(text: str, most: int = 80) -> str:
    """The start of a text, for a message."""
    text = collapsed(text)
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def has_a_marker(text: str) -> bool:
    return bool(_MARKER.match(text))


def with_own_marker(item: Element) -> Element:
    """A list item whose text begins with a bullet or a number, with that as its marker."""
    found = _MARKER.match(item.text)
    if not found:
        return item
    return replace(spliced(item, 0, found.end()), marker=found["number"] or "")
