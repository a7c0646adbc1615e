"""A page's crops, together on one sheet of clean paper, so that a model is asked once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from PIL import Image

from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page import SLACK, WHOLE_PAGE, Page
from mlx_rep.reading.recognise.needs import MATHS, Need
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.result.elements import MARGINAL_KINDS, Box, Element

_TILE = 512  # Pixels. A model that has tiles stretches a sheet to whole ones, so it is cut to them.
_LEAST_TYPE = 16  # Pixels of height at which a model reads type as well as at any larger size.
_BORDER = 0.02  # Of the page's height.


class Sheet:
    """The band of a page that has the crops, each where it stands, and nothing else.

    It is a `page` of its own, as wide as the whole, so that the type has the size that a model
    knows. `side` is the pixels along its longer side at which the model should see it.
    """

    def __init__(self, page: Page, regions: Sequence[Region], needs: Sequence[Need]) -> None:
        self._crops = [Box.scaled(need.box.grown(SLACK, SLACK / 2), 1, 1) for need in needs]
        self._asked = frozenset(word for need in needs for word in need.words)
        band = Box.around(self._crops).grown(0, _BORDER)
        scale = min(_LEAST_TYPE / (page.body.box.height * page.picture.height or 1), 1)
        if any(need.reason == MATHS for need in needs):
            scale = 1  # Its indices are far smaller than the text.
        tiles_across = max(math.ceil(page.picture.width * scale / _TILE), 2)
        tile = page.aspect / tiles_across
        tiles_down = math.ceil(min(band.height, 1) / tile)
        height = min(tiles_down * tile, 1)
        top = min(max(band.top, 0), 1 - height)
        self._band = WHOLE_PAGE._replace(top=top, bottom=top + height)
        self.side = _TILE * max(tiles_across, tiles_down)
        whole = Box(0, -top / height, 1, (1 - top) / height)  # The page, in shares of the sheet.
        moved = {
            word: replace(
                word, box=word.box.within(whole), inks=tuple(i.within(whole) for i in word.inks)
            )
            for word in page.words
            if any(crop.holds(word.box) for crop in self._crops)
        }
        self.page = Page(self._picture(page), tuple(moved.values()))
        self.regions = [
            replace(region, box=region.box.within(whole))
            for region in regions
            if not self._asked.isdisjoint(region.words)
        ]

    def on_the_page(self, reading: PageReading) -> PageReading:
        """A reading of the sheet, with its boxes on the page."""
        notes = tuple(note._replace(element=self._placed(note.element)) for note in reading.notes)
        elements = (self._placed(element) for element in reading.elements if element.text)
        return replace(reading, elements=tuple(elements), notes=notes, asked=self._asked)

    def _placed(self, element: Element) -> Element:
        """On a sheet any line may look like a header, and a box off every crop is sloppy."""
        box = element.box and element.box.within(self._band)
        if box and box.gap_to(nearest := min(self._crops, key=box.gap_to)) >= 0:
            box = nearest
        kind = "text" if element.kind in (*MARGINAL_KINDS, "picture") else element.kind
        return replace(element, kind=kind, box=box)

    def _picture(self, page: Page) -> Image.Image:
        sheet = Image.new("RGB", page.picture.size, page.paper)
        for crop in self._crops:
            area = crop.pixels(sheet.size)
            sheet.paste(page.picture.crop(area), area)
        return sheet.crop(self._band.pixels(sheet.size))
