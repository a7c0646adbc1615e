"""Doubts the elements that the model itself was unsure of."""

from __future__ import annotations

from statistics import fmean

from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.result.elements import Element

_LONG_ENOUGH = 40  # Tokens. A mean over fewer says little.
_UNSURE = -0.07  # The mean log-probability of a token.


def is_unsure(page: Page, element: Element, fewest_tokens: int = _LONG_ENOUGH) -> bool:
    logprobs = page.logprobs(element)
    return (
        element.origin == "model" and len(logprobs) >= fewest_tokens and fmean(logprobs) < _UNSURE
    )


def report_unsure(page: Page, source: Source) -> Page:
    """Add a doubt for each long element whose tokens the model gave a low probability."""
    for element in page.elements:
        if element.box and is_unsure(page, element):
            message = "the model was unsure of this, and may have misread it"
            page = page.with_doubt("unread", message, element)
    return page
