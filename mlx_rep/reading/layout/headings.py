"""Whether some lines look like a heading. The structure stage has the last word, and the levels."""

from __future__ import annotations

from collections.abc import Sequence

import regex

from mlx_rep.inputs.text_layer import UNSPACED, Word
from mlx_rep.reading.layout.lists import marker_of
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import Line, is_mostly, typical
from mlx_rep.reading.text import A_HUE, CAPTION_LABEL, LARGER, LONGEST_HEADING

_SLIGHTLY_LARGER = 1.04
_A_NAME = 5  # Words.
_SMALL_PRINT = 9.5  # Points.
_TWO_LETTERS = regex.compile(rf"\p{{L}}{{2}}|[{UNSPACED}] ?[{UNSPACED}]")
_NUMBERED = regex.compile(r"(?:\d+|[A-Z])(?:\.\d+)+\.? \p{Lu}")
_CAPTION_OR_NOTE = regex.compile(rf"{CAPTION_LABEL.pattern}|\W*(?i:note|warning|caution):\s")
_A_VALUE = regex.compile(r"@|www\.|://|\p{Sc} ?\d|: *\d|\A\S*\d{4}\S*\Z")


def is_a_heading(lines: Sequence[Line], body: Word, page: Page) -> bool:
    """Whether they are short, no sentence, and tagged as one or set off from the `body`'s type."""
    words = [word for line in lines for word in line.words]
    text = " ".join(line.text for line in lines)
    own = typical(words)
    if len(words) > LONGEST_HEADING or own.turns or not _TWO_LETTERS.search(text):
        return False
    if own.tag.heading_level and _stands_out(words, body):
        return True
    is_a_label = own.is_ocr and not page.is_read_by_ocr  # It is in a picture.
    is_no_title = text[-1] in ",;" or _CAPTION_OR_NOTE.match(text) or _A_VALUE.search(text)
    is_a_sentence = text[-1] == "." and not (
        _NUMBERED.match(text) or text.isupper() or text[-2] == "."
    )
    if len(lines) > 3 or is_a_label or is_no_title or is_a_sentence:
        return False
    is_coloured = all(map(_has_a_hue, words)) and not _has_a_hue(body)
    least = _SLIGHTLY_LARGER if is_coloured else LARGER**2 if own.is_ocr else LARGER
    is_plain = not is_coloured and not is_mostly("bold", words)
    if own.size > least * (reading_size(body) if is_plain else body.size):
        return len(lines) < 3 or own.size > LARGER**2 * body.size
    title = words[bool(marker_of(lines[0]))].text
    if own.size * LARGER < body.size or title[0].islower() or len(lines) > 2:
        return False
    has_a_value = ": " in text and "bold" not in words[-1].styles[-1]
    is_bold = is_mostly("bold", words) and not has_a_value and not is_mostly("bold", [body])
    is_numbered = _NUMBERED.match(text) and (is_coloured or is_mostly("italic", words))
    return bool(is_bold or is_numbered or (len(lines) == 1 and _is_in_capitals(text, page)))


def reading_size(body: Word) -> float:
    """The size of ordinary text. On a page that is mostly small print, that is not the body's."""
    return max(body.size, _SMALL_PRINT)


def _stands_out(words: Sequence[Word], body: Word) -> bool:
    """Authors give a heading's tag to sentences and to small print, which stay what they are."""
    own = typical(words)
    is_like_the_body = (own.fonts[0].name, own.colour) == (body.fonts[0].name, body.colour)
    if own.size * _SLIGHTLY_LARGER < body.size and not is_mostly("bold", words):
        return False
    is_a_name = len(words) <= _A_NAME and words[-1].text[-1].isalpha()
    return is_a_name or not is_like_the_body or own.size > _SLIGHTLY_LARGER * body.size


def _has_a_hue(word: Word) -> bool:
    return bool(word.colour) and max(word.colour) - min(word.colour) > A_HUE


def _is_in_capitals(text: str, page: Page) -> bool:
    """Whether it is a few words in capitals, on a page that has mostly small letters."""
    letters = sum(map(str.isalpha, text))
    is_worded = letters > max(len(text) / 2, 4) and ": " not in text
    return text.isupper() and is_worded and 2 * sum(map(str.islower, page.text)) > len(page.text)
