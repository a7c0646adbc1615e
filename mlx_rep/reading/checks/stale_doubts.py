"""Removes the doubts that later checks have answered."""

from __future__ import annotations

from dataclasses import replace

from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.result import Doubt

_ABOUT_THE_ANSWER = ("loop", "repeat", "length", "dropped")


def drop_stale_doubts(page: Page, source: Source) -> Page:
    """Remove doubts about the answer where the PDF's words or a later check settled them."""
    return replace(page, doubts=tuple(doubt for doubt in page.doubts if _holds(doubt, page)))


def _holds(doubt: Doubt, page: Page) -> bool:
    if page.is_confirmed and doubt.kind in _ABOUT_THE_ANSWER:
        return False
    if doubt.kind != "repeat":
        return True
    if any(d.kind == "dropped" and d.start < doubt.end <= d.end for d in page.doubts):
        return False
    # A repeat that was dropped, or that the PDF's own words show to be true, is settled.
    there = [e for e in page.elements if e.start < doubt.end and doubt.start < e.end]
    return any(element.origin != "text-layer" for element in there)
