"""The first two stages for a page, which need no model: what is on it, and where."""

from __future__ import annotations

from dataclasses import dataclass

from mlx_rep.inputs.documents import InputPage
from mlx_rep.inputs.glyphs import Font
from mlx_rep.reading.layout import find_regions
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.fonts import FontCheck
from mlx_rep.reading.page.scans import with_ocr_words
from mlx_rep.reading.recognise.needs import MATHS, Need, needs_of

_A_FEW = 2


@dataclass(frozen=True)
class Analysis:
    """A page with its regions, its `needs` of a model, and the fonts that passed their check."""

    given: InputPage
    page: Page
    regions: list[Region]
    needs: list[Need]
    sound_fonts: frozenset[Font] = frozenset()

    @property
    def is_blank(self) -> bool:
        return not self.page.words and self.page.ink.is_blank

    @property
    def sound_tables(self) -> list[Region]:
        """Those that the PDF's words have settled, whatever else on the page needs a model."""
        asked = {word for need in self.needs for word in need.words}
        return [
            region
            for region in self.regions
            if region.cells
            and asked.isdisjoint(region.words)
            and all(word.is_set_in(self.sound_fonts) for word in region.words)
        ]

    @property
    def needs_the_whole_page(self) -> bool:
        """Among many scraps of maths on a sheet, a model loses its place and makes formulas up."""
        is_mathematical = len(self.needs) > _A_FEW and any(n.reason == MATHS for n in self.needs)
        return self.page.is_a_scan or is_mathematical or any(n.whole_page for n in self.needs)


class Analyser:
    """Holds where a run's words come from, and what it has learnt of its fonts."""

    def __init__(self, uses_layer: bool, uses_ocr: bool) -> None:
        self._uses_layer = uses_layer
        self._uses_ocr = uses_ocr
        self._font_check = FontCheck()

    def analyse(self, given: InputPage) -> Analysis:
        page = self._page(given)
        regions = find_regions(page)
        if page.is_a_scan or not self._uses_ocr:
            return Analysis(given, page, regions, [])
        wrong = self._font_check.wrong_fonts(page)
        needs = needs_of(page, regions, wrong)
        suspects = (word for need in needs if need.whole_page for word in need.words)
        unnamed = (word for word in page.words if not word.is_named)
        unsound = {font for word in (*suspects, *unnamed) for font in word.fonts}
        fonts = frozenset(font for word in page.words for font in word.fonts)
        return Analysis(given, page, regions, needs, fonts - unsound)

    def _page(self, given: InputPage) -> Page:
        """With its words. Unless it has none, it is upright."""
        assert given.picture
        words = given.words if self._uses_layer else ()
        page = Page(
            given.picture,
            words,
            given.links,
            number=given.number,
            nearby=given.nearby,
            hidden=given.hidden,
        )
        if not page.words and page.ink.is_blank:
            return page
        return with_ocr_words(page) if self._uses_ocr else page.upright()
