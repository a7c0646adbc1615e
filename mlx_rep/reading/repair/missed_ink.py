"""Reads the writing that no element covers."""

from __future__ import annotations

from dataclasses import replace

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.page import PageReading
from mlx_rep.reading.repair.second_looks import SecondLooks
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.coverage import Coverage
from mlx_rep.reading.source.ink import Patch
from mlx_rep.reading.source.placing import inserted, labelled_by_place
from mlx_rep.reading.text import letter_count

_WORTH_MENDING = 12  # Letters in a patch.
_MOST_POINTINGS = 16
_MOST_CROPS = 4  # Each is a picture to encode.


def read_missed_ink(page: PageReading, source: PageSource, model: SecondLooks) -> Task[PageReading]:
    """Read the largest patches of uncovered ink, and put them into the reading order."""
    coverage = Coverage(source.ink, page.elements, page.settled)
    unread = [p for p in coverage.unread() if p.letters >= _WORTH_MENDING]
    # An element with no box may be the reading of any patch.
    spare = sum(letter_count(element.text) for element in page.elements if not element.box)
    if spare > sum(patch.letters for patch in unread) / 2:
        return page
    if model.can_point:
        drawn = [p for p in coverage.in_pictures() if p.letters >= _WORTH_MENDING and p.is_text]
        chosen = [*_largest_first(unread), *_largest_first(drawn)][:_MOST_POINTINGS]
    else:
        chosen = _largest_first([patch for patch in unread if patch.is_text])[:_MOST_CROPS]
    for patch in sorted(chosen, key=lambda patch: (patch.box.top, patch.box.left)):
        look = yield from (model.point(patch.box) if model.can_point else model.crop(patch.box))
        if not look.is_sure or coverage.is_made_of_old_phrases(look.text):
            continue
        for element in look.elements:
            new = labelled_by_place(replace(element, origin="mended"), page.elements)
            coverage.add(new)
            page = page.with_elements(inserted(page.elements, new))
    return page


def _largest_first(patches: list[Patch]) -> list[Patch]:
    return sorted(patches, key=lambda patch: -patch.ink)
