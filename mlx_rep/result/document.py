"""Pages that have been read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mlx_rep.result import Result
from mlx_rep.result.display import Drawable

# The likelier that true text is missing, the worse.
_GRAVITY = {"length": 6, "unread": 5, "loop": 4, "text-layer": 3, "repeat": 2, "dropped": 1}


@dataclass(frozen=True)
class Document(Drawable):
    """Made by `VLM.read`. In Jupyter it shows each page beside its text, with the doubts marked."""

    pages: list[Result]
    _runs: list[Mapping[str, Any]] = field(default_factory=list, repr=False, compare=False)
    # Pictures are drawn again for a report, since a long document's wouldn't fit in memory.
    _picture: Callable[[Result], Any] = field(default=lambda _: None, repr=False, compare=False)

    @property
    def markdown(self) -> str:
        """All pages in order. One that failed is marked in its place."""
        return "\n".join(filter(None, map(page_markdown, self.pages)))


def provenance(document: Document) -> tuple[list[Mapping[str, Any]], Callable[[Result], Any]]:
    """For the report: the runs that made it, and a way to get a page's picture."""
    return vars(document)["_runs"], vars(document)["_picture"]


def page_markdown(page: Result) -> str:
    if page.error:
        cause = " ".join(page.error.split()).replace("<", "&lt;")
        return f"> **{f'Page {page.page}' if page.page else 'This file'} was not read:** {cause}\n"
    return f"{page.markdown}\n" if page.markdown else ""


def worst_first(pages: Iterable[Result]) -> list[Result]:
    """Those with an error or a doubt."""

    def gravity(page: Result) -> tuple[bool, int, int]:
        weights = [_GRAVITY.get(doubt.kind, 1) for doubt in page.doubts]
        return bool(page.error), max(weights, default=0), sum(weights)

    return sorted((page for page in pages if page.error or page.doubts), key=gravity, reverse=True)


def place_of(page: Result) -> str:
    return f"{page.source}, page {page.page}" if page.page else str(page.source)
