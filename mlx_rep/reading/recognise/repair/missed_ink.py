"""Reads the writing that no element covers."""

from __future__ import annotations

from dataclasses import replace

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.layout.order import inserted
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.ink import Patch
from mlx_rep.reading.recognise.coverage import Coverage
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.recognise.repair.second_looks import SecondLooks
from mlx_rep.reading.text import letter_count

_WORTH_MENDING = 12  # Letters in a patch.
_MOST_POINTINGS = 16
_MOST_CROPS = 4  # Each is a picture to encode.


def read_missed_ink(reading: PageReading, page: Page, model: SecondLooks) -> Task[PageReading]:
    """Read the largest patches of uncovered ink, and put them into the reading order."""
    coverage = Coverage(page.ink, reading.elements, reading.settled)
    unread = [p for p in coverage.unread() if p.letters >= _WORTH_MENDING]
    # An element with no box may be the reading of any patch.
    spare = sum(letter_count(element.text) for element in reading.elements if not element.box)
    if spare > sum(patch.letters for patch in unread) / 2:
        return reading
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
            new = replace(element, origin="mended")
            coverage.add(new)
            reading = reading.with_elements(inserted(reading.elements, new))
    return reading


def _largest_first(patches: list[Patch]) -> list[Patch]:
    return sorted(patches, key=lambda patch: -patch.ink)
