"""A page's crops, together on one sheet of clean paper, so that a model is asked once."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from PIL import Image
from rapidfuzz import fuzz

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page import PageReading
from mlx_rep.reading.source import SLACK, WHOLE_PAGE, PageSource
from mlx_rep.reading.source.scans import with_ocr_words
from mlx_rep.reading.text import LATEX_COMMAND, comparable
from mlx_rep.result.elements import MARGINAL_KINDS, Box, Element

TILE = 512  # Pixels. A model that has tiles stretches a sheet to whole ones, so it is cut to them.
_ALIKE = 85  # Of 100.
_BORDER = 0.02  # Of the page's height.


class Sheet:
    """The band of a page that has the crops, each where it stands, and nothing else.

    It is as wide as the page, so that the type has the size that a model knows. `side` is the
    pixels along its longer side at which the model should see it.
    """

    def __init__(self, page: PageSource, crops: Sequence[Box], tiles_across: int) -> None:
        self._page = page
        self.crops = [Box.scaled(box.grown(SLACK, SLACK / 2), 1, 1) for box in crops]
        band = Box.around(self.crops).grown(0, _BORDER)
        tile = page.aspect / tiles_across
        tiles_down = math.ceil(min(band.height, 1) / tile)
        height = min(tiles_down * tile, 1)
        self.side = TILE * max(tiles_across, tiles_down)
        top = min(max(band.top, 0), 1 - height)
        self._band = WHOLE_PAGE._replace(top=top, bottom=top + height)
        self.words = {word for word in page.words if self.shows(word.box)}
        self._letters = {
            crop: sorted(comparable("".join(w.text for w in self.words if crop.holds(w.box))))
            for crop in self.crops
        }

    @cached_property
    def source(self) -> PageSource:
        """It counts as a scan if it has only pictures, whose writing then has two witnesses."""
        words = tuple(self._moved(word) for word in self._page.words if word in self.words)
        source = PageSource(self._picture(self._page), words)
        if words:
            return source
        scan = with_ocr_words(source)
        return source if scan.turns or scan.tilt else scan

    def shows(self, box: Box) -> bool:
        return any(crop.holds(box) for crop in self.crops)

    def on_the_page(self, reading: PageReading) -> PageReading:
        """A reading of the sheet, with its boxes on the page, and with the page's pictures."""
        notes = tuple(note._replace(element=self._placed(note.element)) for note in reading.notes)
        drawn = self._page.drawings.pictures
        elements = [
            element
            for element in map(self._placed, reading.elements)
            if element.kind != "picture" or not self._is_among(element.box, drawn)
        ]
        elements = self._snapped(elements)
        elements += [Element("picture", box=box, origin="text-layer") for box in drawn]
        vouched = frozenset(self._page.words) - self.words
        return replace(reading, elements=tuple(elements), notes=notes, vouched=vouched)

    def _is_among(self, box: Box | None, pictures: Sequence[Box]) -> bool:
        return not box or any(box.gap_to(picture) < 0 for picture in pictures)

    def _placed(self, element: Element) -> Element:
        """On a sheet, any line may look like a header."""
        if not (box := element.box):
            return element
        top, bottom = (self._band.top + y * self._band.height for y in (box.top, box.bottom))
        is_in_a_margin = min(bottom, 1 - top) < 0.1
        kind = "text" if element.kind in MARGINAL_KINDS and not is_in_a_margin else element.kind
        box = box._replace(top=top, bottom=bottom)
        nearest = min(self.crops, key=box.gap_to)
        # The sheet has nothing else, so a box that misses every crop is only sloppy.
        box = box if box.gap_to(nearest) < 0 else nearest
        return replace(element, kind=kind, words=(), box=box)

    def _snapped(self, elements: Sequence[Element]) -> list[Element]:
        """A table or a formula that is a crop's only one gets that box, which is exacter."""
        crops = [self._crop_of(element) for element in elements]
        claimants = Counter(crops)
        return [
            replace(element, box=crop) if crop and claimants[crop] == 1 else element
            for element, crop in zip(elements, crops)
        ]

    def _crop_of(self, element: Element) -> Box | None:
        """The crop whose words a table or a formula has, and hardly any others."""
        if element.kind not in ("table", "formula"):
            return None
        said = sorted(comparable(LATEX_COMMAND.sub("", element.text)))
        likeness = {crop: fuzz.ratio(said, letters) for crop, letters in self._letters.items()}
        best = max(likeness, key=likeness.__getitem__)
        return best if likeness[best] > _ALIKE else None

    def _moved(self, word: Word) -> Word:
        def moved(box: Box) -> Box:
            top, bottom = ((y - self._band.top) / self._band.height for y in (box.top, box.bottom))
            return box._replace(top=top, bottom=bottom)

        return replace(word, box=moved(word.box), inks=tuple(map(moved, word.inks)))

    def _picture(self, page: PageSource) -> Image.Image:
        sheet = Image.new("RGB", page.picture.size, page.paper)
        for crop in self.crops:
            area = crop.pixels(sheet.size)
            sheet.paste(page.picture.crop(area), area)
        return sheet.crop(self._band.pixels(sheet.size))
