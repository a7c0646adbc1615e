"""Holding the fields of a JSON answer against what the OCR engine reads in its pictures."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from PIL import Image
from rapidfuzz import fuzz

from mlx_rep.guards.json_fields import fields_in
from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page import WHOLE_PAGE, Page
from mlx_rep.reading.page.lines import around, text_of
from mlx_rep.reading.page.scans import with_ocr_words
from mlx_rep.reading.text import comparable, quoted
from mlx_rep.result import Chunk, Doubt, Result
from mlx_rep.settings import Settings
from mlx_rep.settings.schemas import choices_in

_SIDE = 2048  # Pixels.
_A_DOCUMENT = 20  # Letters in lines of writing. A picture with fewer isn't read.
_TELLING = 3  # Digits. A shorter number may be a count that the page doesn't print.
_LONGEST = 12  # Words. A longer text is the model's own.
# Of 100: how alike two readings of one thing are.
_SAME_NUMBER = 60
_SAME_TEXT = 80


def checked(
    chunks: Iterator[Chunk], pictures: Sequence[Image.Image], settings: Settings
) -> Iterator[Chunk]:
    """A stream whose result has the doubts about its fields."""
    for chunk in chunks:
        yield replace(
            chunk, result=chunk.result and with_field_doubts(chunk.result, pictures, settings)
        )


def with_field_doubts(
    result: Result, pictures: Sequence[Image.Image], settings: Settings
) -> Result:
    """Doubt each field that no picture has, where one has something much like it."""
    if not settings.json_schema or result.error or not settings.field_confidence:
        return result
    scans = [with_ocr_words(page) for page in map(_as_a_page, pictures) if _is_a_document(page)]
    doubts = []
    for name, start, end in fields_in(result.answer) if scans else ():
        start, end = (at + result.answer_start for at in (start, end))
        value = str(json.loads(result.text[start:end], parse_float=str))
        is_copied = value not in choices_in(settings.json_schema) and len(value.split()) <= _LONGEST
        if is_copied and (found := _other_reading(value, scans)):
            scan, words = found
            message = (
                f"{name} is {quoted(value)}, where the OCR engine read {quoted(text_of(words))}"
            )
            box = scan.as_given(around(words)) if len(pictures) == 1 else None
            doubts.append(Doubt("misread", message, start, end, box and (*box,)))
    return replace(result, doubts=[*result.doubts, *doubts])


def _as_a_page(picture: Image.Image) -> Page:
    return Page(shrink(picture, _SIDE))


def _is_a_document(page: Page) -> bool:
    ink = page.ink
    lines = ink.patches(ink.cells, by_line=True)
    letters = sum(line.letters for line in lines if line.is_text and line.letters > 3)
    return letters >= max(_A_DOCUMENT, ink.letters_in(WHOLE_PAGE) / 3)


def _other_reading(value: str, scans: list[Page]) -> tuple[Page, list[Word]] | None:
    """The words that are most like a value, unless some are that value."""
    digits = sum(map(str.isdigit, value))
    is_a_number = digits >= _TELLING and digits > sum(map(str.isalpha, value))
    if not is_a_number and len(comparable(value)) < 2 * _TELLING:
        return None
    likeness = _likeness_of_numbers if is_a_number else _likeness_of_texts
    runs = [
        (likeness(value, text_of(words)), index, words)
        for index, scan in enumerate(scans)
        for words in _runs(scan, max(len(value.split()) + 1, _TELLING))
    ]
    score, index, words = max(runs, key=lambda run: (run[0], -len(run[2])), default=(0, 0, []))
    is_near = (_SAME_NUMBER if is_a_number else _SAME_TEXT) <= score < 100
    return (scans[index], words) if is_near else None


def _runs(scan: Page, longest: int) -> Iterable[list[Word]]:
    words = list(scan.words)
    return (words[at : at + n] for at in range(len(words)) for n in range(1, longest + 1))


def _likeness_of_texts(value: str, seen: str) -> float:
    ours, theirs = comparable(value), comparable(seen)
    return 100 if ours in theirs else fuzz.ratio(ours, theirs)


def _likeness_of_numbers(value: str, seen: str) -> float:
    """An amount may lose its commas and last noughts, and a date may come in another order."""
    ours, theirs = (re.findall(r"\d+", text) for text in (value, seen))
    amounts = {_amount(text) for text in re.findall(r"\d[\d.,]*", seen)}
    if _amount(value) in amounts or "".join(ours) == "".join(theirs):
        return 100
    if len(ours) > 2:
        parts = [
            {int(group) % 100 for group in groups if len(group) <= 4} for groups in (ours, theirs)
        ]
        has_a_month = len(theirs) == 2 and re.search(r"[A-Za-z]{3}", seen) and parts[1] <= parts[0]
        if parts[0] and (parts[0] <= parts[1] or has_a_month):
            return 100
        return 99 * len(parts[0] & parts[1]) / max(len(parts[0]), len(parts[1]), 1)
    printed = "".join(theirs)
    padded = "".join(ours).ljust(len(printed), "0") if "." in value else "".join(ours)
    return min(fuzz.ratio(padded, printed), 99)


def _amount(text: str) -> str:
    """A number with a point for its last separator, unless three digits follow that."""
    digits = re.sub(r"[^\d.,]", "", text).strip(".,")
    whole, decimals = re.fullmatch(r"(.*?)(?:[.,](\d\d?))?", digits).groups("")  # type: ignore[union-attr]
    return f"{re.sub('[.,]', '', whole).lstrip('0')}.{decimals.rstrip('0')}"
