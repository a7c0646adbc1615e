"""The stretches of a passage that may be a field's value, and what their labels say for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex
from rapidfuzz import fuzz

from mlx_rep.extraction.passage import Passage, Quote
from mlx_rep.extraction.values import amounts_in, dates_in
from mlx_rep.extraction.wanted import Wanted
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import HEADING_KINDS

_A_VALUE = regex.compile(r"(?:(?!\s[-|\u2013\u2014]\s|\s?[:\uff1a](?!\d\d\b|//)).)+")
_A_CODE = regex.compile(r"(?=[\w/-]*\d)\w[\w/-]{2,}\w")
_SHORT_FOR_NUMBER = regex.compile(r"(?i)(?:\bn[o°º]|nr|\bnum)\b\.?|n[°º]|#")
_SMALL_WORDS = {"the", "a", "an", "of", "on", "in", "to", "for", "at", "by", "is", "or", "and"}
_A_LONG_NUMBER = regex.compile(r"\d{7}|\d{5}-\p{L}|\d[- ]\d{4}[- ]?\d{3}|\d[.,:]\d\d\b|\d/\d+/\d")
_A_FRACTION = regex.compile(r"[.,](?:[1-9]|0[1-9]|[1-9]\d)(?!\d)")
_MOST_LINES = 6
_SAME_WORD = 80  # Of 100.


def candidates_for(wanted: Wanted, passage: Passage) -> list[Quote]:
    """Every date or number, or for a text each value that the page sets apart, and each code."""
    if wanted.kind != "text":
        return [part for phrase in passage.phrases for part in typed_parts(wanted, phrase)]
    found = [*values_in(passage), *_spans_of(_A_CODE, passage)]
    if not wanted.pattern:
        return found
    found += _spans_of(regex.compile(wanted.pattern.removeprefix("^").removesuffix("$")), passage)
    return [quote for quote in found if regex.search(wanted.pattern, quote.text)]


def values_in(passage: Passage) -> list[Quote]:
    """The parts of its phrases that are no labels. One that runs over several lines is whole."""
    parts = []
    for phrase in passage.phrases:
        for found in _A_VALUE.finditer(passage.text, phrase.start, phrase.end):
            value = _trimmed(passage, *found.span())
            is_a_label = passage.text[found.end() : phrase.end].lstrip().startswith((":", "\uff1a"))
            if comparable(value.text) and not is_a_label:
                parts.append(value)
    values = []
    while parts:
        count = _lines_of_the_first(parts)
        values.append(Quote(passage, parts[0].start, parts[count - 1].end))
        del parts[:count]
    return values


def _lines_of_the_first(parts: list[Quote]) -> int:
    """A value goes on after a comma. Words with numbers go on to the last such line under them."""
    count = 1
    is_open = _has_words_and_numbers(parts[0].text)
    for at, (above, line) in enumerate(pairwise(parts[:_MOST_LINES]), 1):
        is_next = above.passage.text[above.end : line.start] == "\n"
        is_close = above.upright.gap_to(line.upright) < above.upright.height
        if (
            is_next
            and count == at
            and above.text.endswith(",")
            and not _A_LONG_NUMBER.search(line.text)
        ):
            count += 1
        elif not (is_open and is_next and is_close) or _A_LONG_NUMBER.search(line.text):
            break
        elif _has_words_and_numbers(line.text) or "," in line.text:
            count = at + 1
    return count


def _has_words_and_numbers(text: str) -> bool:
    has_both = regex.search(r"\p{L}{3}", text) and regex.search(r"\d", text)
    return bool(has_both) and not _A_LONG_NUMBER.search(text) and not _is_a_sentence(text)


def completed(said: str, passage: Passage) -> Quote | None:
    """Where a model's quotation stands, with the rest of any name that it is a part of."""
    pattern = r"\s+".join(map(regex.escape, said.split()))
    values = [value for value in values_in(passage) if not _is_a_sentence(value.text)]
    quotes = []
    for quote in _spans_of(regex.compile(rf"(?i){pattern}"), passage) if said else ():
        met = [v for v in values if v.start < quote.end and quote.start < v.end]
        parts = [quote] if _A_CODE.fullmatch(said) else [quote, *met]
        whole = Quote(passage, min(p.start for p in parts), max(p.end for p in parts))
        quotes.append((not met, whole.end - whole.start, whole.start, whole))
    return min(quotes, key=lambda entry: entry[:3])[-1] if quotes else None


class Naming(NamedTuple):
    """How well a label names a field: the share of the name that it has, and of itself that is."""

    of_the_name: float = 0
    of_the_label: float = 0
    names_the_document: bool = False

    @property
    def strength(self) -> float:
        own = self.names_the_document * self.of_the_label / 2
        return self.of_the_name * (3 + self.of_the_label) / 4 + own


def naming(name: str, label: str, titles: Sequence[str] = ()) -> Naming:
    """The document's `titles` go without saying, so that "Invoice date" and "date" are one."""
    own = _words(name)
    theirs = _words(label)
    in_a_title = [word for word in {*own, *theirs} if _is_among(word, _words(" ".join(titles)))]
    own = [word for word in own if word not in in_a_title] or own
    named = [word for word in own if _is_among(word, theirs)]
    naming_it = [word for word in theirs if word in in_a_title or _is_among(word, own)]
    names_the_document = any(word in in_a_title for word in theirs)
    return Naming(
        len(named) / (len(own) or 1), len(naming_it) / (len(theirs) or 1), names_the_document
    )


def _words(text: str) -> list[str]:
    pieces = regex.findall(r"\p{L}[\p{L}\p{M}]*", _SHORT_FOR_NUMBER.sub(" number ", text))
    return [word for word in map(comparable, pieces) if word not in _SMALL_WORDS]


def _is_among(word: str, words: Sequence[str]) -> bool:
    """Whether it is one of them but for a slip, or one begins the other, as in a compound."""
    for other in words:
        shorter, longer = sorted((word, other), key=len)
        if fuzz.ratio(word, other) >= _SAME_WORD or (
            len(shorter) > 3 and longer.startswith(shorter)
        ):
            return True
    return False


def titles_of(passages: Sequence[Passage]) -> list[str]:
    """The first page's largest short headings, which say what the document is.

    On a scan, sizes are too rough to tell.
    """
    elements = (passages[0].page.elements if passages else None) or ()
    headings = [e for e in elements if e.kind in HEADING_KINDS and e.font and e.text.count(" ") < 4]
    largest = max((heading.type_size for heading in headings), default=0)
    return [heading.text for heading in headings if heading.type_size == largest][:1]


def _is_a_sentence(text: str) -> bool:
    words = text.split()
    return 2 * sum(word[0].islower() for word in words) > len(words)


def typed_parts(wanted: Wanted, whole: Quote) -> Iterator[Quote]:
    """The dates, the numbers or the integers in a quote."""
    text = whole.passage.text[whole.start : whole.end].replace("\n", " ")
    for start, end in dates_in(text) if wanted.kind == "date" else amounts_in(text):
        if wanted.kind != "integer" or not _A_FRACTION.search(text[start:end]):
            yield Quote(whole.passage, whole.start + start, whole.start + end)


def _spans_of(pattern: regex.Pattern[str], passage: Passage) -> list[Quote]:
    spans = (found.span() for found in pattern.finditer(passage.text) if found[0].strip())
    return [_trimmed(passage, *span) for span in spans]


def _trimmed(passage: Passage, start: int, end: int) -> Quote:
    text = passage.text[start:end]
    return Quote(passage, end - len(text.lstrip(" :\uff1a")), start + len(text.rstrip()))
