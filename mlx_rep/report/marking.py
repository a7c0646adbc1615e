"""A text in the pieces that its doubts cut it into."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markupsafe import Markup, escape

from mlx_rep.result import Result
from mlx_rep.result.elements import Cell, Element

_TAGS = re.compile(r"((?:</?[a-z_0-9]+>)+)")


class Piece(NamedTuple):
    text: str
    is_doubted: bool
    numbers: list[int]  # Of the doubts that begin here.


def pieces(result: Result) -> Iterator[Piece]:
    doubts = result.doubts
    end = len(result.text)
    places = sorted({0, end, *(place for d in doubts for place in (d.start, d.end))})
    for start, stop in zip(places, [*places[1:], end]):
        numbers = [number for number, doubt in enumerate(doubts, 1) if doubt.start == start]
        yield Piece(result.text[start:stop], any(d.start <= start < d.end for d in doubts), numbers)


def tags_dimmed(text: str) -> Markup:
    parts = enumerate(_TAGS.split(text))
    dimmed = Markup('<span class="tag">{}</span>')
    return Markup().join(dimmed.format(part) if odd % 2 else escape(part) for odd, part in parts)


def doubts_by_element(result: Result) -> dict[int, list[tuple[int, bool]]]:
    """For an element's index: the number of each doubt there, and whether it is about its text.

    A doubt about a gap stands before the element that follows, or else after the last.
    """
    elements = result.elements or []
    found: dict[int, list[tuple[int, bool]]] = {}
    for number, doubt in enumerate(result.doubts, 1):
        about = [n for n, e in enumerate(elements) if e.start < doubt.end and doubt.start < e.end]
        about = about if doubt.start < doubt.end else []
        following = next((n for n, e in enumerate(elements) if e.end > doubt.start), len(elements))
        for index in about or [following]:
            found.setdefault(index, []).append((number, bool(about)))
    return found


def struck_out(item: Element | Cell) -> Markup:
    """A text with what the page strikes out shown so."""
    cuts = [at for span in sorted(item.styles) if span.kind == "struck" for at in span[1:]]
    parts = enumerate(item.text[start:end] for start, end in pairwise([0, *cuts, len(item.text)]))
    return Markup().join(
        Markup("<s>{}</s>").format(part) if odd % 2 else part for odd, part in parts
    )
