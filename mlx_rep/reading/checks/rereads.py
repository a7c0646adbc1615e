"""Drops the elements that say again what was already read from the same ink."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from mlx_rep.reading.checks.coverage import Coverage
from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.reading.text import quoted
from mlx_rep.result.elements import Element

_A_RUN = 3  # Boxes can be far out, so fewer in a row go only if they are exact twins.


def drop_rereads(page: Page, source: Source) -> Page:
    """Drop runs of elements that repeat on ink already read, and exact twins, with a doubt."""
    coverage = Coverage(source.ink)

    def is_reread(element: Element) -> bool:
        if coverage.is_reread(element):
            return True
        coverage.add(element)
        return False

    kept: list[Element] = []
    for are_rereads, group in groupby(page.elements, key=is_reread):
        run = list(group)
        dropped = [e for e in run if are_rereads and (len(run) >= _A_RUN or coverage.is_twin(e))]
        kept += [element for element in run if element not in dropped]
        if words := " ".join(element.text for element in dropped).strip():
            message = f"{quoted(words)} was dropped: it repeats, and stands on no new ink"
            page = page.with_doubt("dropped", message, replace(dropped[0], end=dropped[0].start))
    return page.with_elements(kept)
