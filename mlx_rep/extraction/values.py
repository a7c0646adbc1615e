"""Finding amounts and dates in a text, and converting them as their document writes them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import regex
from dateparser.date import DateDataParser
from price_parser import Price

_LANGUAGES = "en de fr es it pt nl pl cs sv da nb fi tr ru uk el ro hu id vi zh ja ko".split()
_NUMERIC_DATE = regex.compile(r"(?<![\d./-])(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(\d{4}|\d\d(?!\d))")
_DATE = regex.compile(
    rf"""(?x) {_NUMERIC_DATE.pattern.replace(" ?", "[ ]?")}
    | (?<![\d/]) \d{{4}} [ ]?[./年년-][ ]? \d\d? [ ]?[./月월-][ ]? \d\d? (?![\d/]) (?:[ ]?[日일])?
    | (?<!\d) \d\d? (?:st|nd|rd|th|er|\.)? [ /-]? (?:of[ ]|de[ ])? \p{{L}}{{3,12}} \.?[ ]?,?
      [ /-]? (?:de[ ])? (?:\d{{4}}|\d\d(?![\d:]))
    | \b \p{{L}}{{3,12}} \.?[ ] \d\d? (?:st|nd|rd|th)? [ ]?,?[ ]? \d{{4}} (?!\d)"""
)
_DIGITS = r"\d{1,3}(?:[ '\u2019]\d{3})+[.,]\d\d(?!\d)|(?!0\d)\d{1,12}(?:[.,]\d+)*"
_AMOUNT = regex.compile(
    rf"""(?x) (?<![\w.,/-]|\d:)
    (?P<bracket>\()? (?P<minus>[-\u2212])?
    (?:\p{{Sc}}[ ]?|[A-Z]{{2,3}}(?=\d+[.,]\d))? (?P<minus>[-\u2212])?
    (?P<digits>(?-x:{_DIGITS})) (?![.,/:-]?\d|\p{{Ll}}{{4}})
    (?:[ ]?\p{{Sc}})? (?(bracket)\)|(?P<minus>-(?!\w))?)"""
)
_THOUSANDS_OR_DECIMALS = regex.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMALS = regex.compile(r"\d([.,])\d\d\Z")


class Converted(NamedTuple):
    """A value, and the `other` that the same text may mean if the document doesn't settle it."""

    value: Any
    other: Any = None


def dates_in(text: str) -> Iterator[tuple[int, int]]:
    """The span of each whole date."""
    at = 0
    while found := _DATE.search(text, at):
        is_a_date = _date(found[0], "DMY") or _date(found[0], "MDY")
        at = found.end() if is_a_date else found.start() + 1
        if is_a_date:
            yield found.span()


def amounts_in(text: str) -> Iterator[tuple[int, int]]:
    """The span of each number that is no part of a date, with its sign and its currency."""
    dates = [range(*span) for span in dates_in(text)]
    spans = (found.span() for found in _AMOUNT.finditer(text))
    return (span for span in spans if not any(span[0] in date for date in dates))


def digits_of(amount: str) -> str:
    """An amount without its sign and its currency."""
    found = _AMOUNT.search(amount)
    return found["digits"] if found else amount


class Conventions:
    """How one document writes numbers and dates, by those of them that leave no doubt."""

    def __init__(self, text: str) -> None:
        self._text = text

    def number(self, quote: str) -> Converted:
        found = _AMOUNT.search(quote)
        if not found:
            return Converted(None)
        digits = regex.sub(r"[^\d.,]", "", found["digits"])
        sign = -1 if found["bracket"] or found["minus"] else 1

        def read(point: str) -> float | None:
            amount = Price.fromstring(digits, decimal_separator=point).amount_float
            return amount and sign * amount

        marks = regex.findall(r"[.,]", digits)
        if not _THOUSANDS_OR_DECIMALS.fullmatch(digits):
            are_all_thousands = len(marks) > 1 and len(set(marks)) == 1
            last = marks[-1] if marks else "."
            return Converted(read({".": ",", ",": "."}[last] if are_all_thousands else last))
        if self._decimal_point:
            return Converted(read(self._decimal_point))
        return Converted(read("."), read(","))

    def date(self, quote: str) -> Converted:
        """In ISO form."""
        day_first, month_first = (_date(quote, order) for order in ("DMY", "MDY"))
        numeric = _NUMERIC_DATE.fullmatch(quote)
        if not numeric or numeric[2] == "." or not day_first or not month_first:
            return Converted(day_first or month_first)
        if day_first == month_first or self._orders == {"DMY"}:
            return Converted(day_first)
        return (
            Converted(month_first) if self._orders == {"MDY"} else Converted(day_first, month_first)
        )

    @cached_property
    def _decimal_point(self) -> str | None:
        amounts = (_AMOUNT.search(self._text[slice(*span)]) for span in amounts_in(self._text))
        found = (_DECIMALS.search(amount["digits"]) for amount in amounts if amount)
        points = {decimals[1] for decimals in found if decimals}
        return points.pop() if len(points) == 1 else None

    @cached_property
    def _orders(self) -> set[str]:
        """By its other dates. Where a comma is the decimal point, the day comes first."""
        dates = [(int(found[1]), int(found[3])) for found in _NUMERIC_DATE.finditer(self._text)]
        shown = {
            "DMY" if one > two else "MDY"
            for one, two in dates
            if min(one, two) <= 12 < max(one, two)
        }
        return shown or ({"DMY"} if self._decimal_point == "," else set())


@lru_cache(4096)
def _date(text: str, order: str) -> str | None:
    has_words = bool(regex.search(r"\p{L}", text))
    order = "YMD" if regex.match(r"\d{4}", text) else order
    found = _parser(order, has_words).get_date_data(text.replace(" ,", ",")).date_obj
    return found.date().isoformat() if found else None


@lru_cache
def _parser(order: str, has_words: bool) -> DateDataParser:
    settings = {"DATE_ORDER": order, "STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    return DateDataParser(
        _LANGUAGES if has_words else ["en"], settings=settings, try_previous_locales=False
    )
