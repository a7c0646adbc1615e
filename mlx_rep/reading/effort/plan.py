"""What a page's words settle, and how large the model must see the rest."""

from __future__ import annotations

import math
from typing import NamedTuple

from mlx_rep.inputs.glyphs import Font
from mlx_rep.reading.effort.needs import UNRULED, is_hard, needs_of
from mlx_rep.reading.effort.sheet import TILE, Sheet
from mlx_rep.reading.effort.spot_check import SpotCheck
from mlx_rep.reading.page import Need
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.layout import Laid, lay_out
from mlx_rep.reading.source.lines import around

_LEAST_TYPE = 16  # Pixels of height at which a model reads type as well as at any larger size.
_MOST_OF_THE_PAGE = 0.6  # Of its words. With more in the crops, the model sees the page.


class Plan(NamedTuple):
    """A page as its words alone make it, and its `needs` of a model. `proven` fonts are sound."""

    source: PageSource
    laid: list[Laid]
    needs: list[Need]
    proven: frozenset[Font]

    @classmethod
    def of(cls, source: PageSource, spot_check: SpotCheck) -> Plan:
        laid = lay_out(source.words, source, source.drawings.pictures)
        misnamed = spot_check.misnamed(source)
        fonts = frozenset(font for word in source.words for font in word.fonts)
        suspects = {font for w in source.words if w in misnamed or is_hard(w) for font in w.fonts}
        return cls(source, laid, needs_of(source, laid, misnamed), fonts - suspects)

    @property
    def has_a_suspect_font(self) -> bool:
        """Such a font may stand anywhere, so the model must see the whole page, at its own size."""
        return any(need.is_a_font for need in self.needs)

    @property
    def sound(self) -> list[Laid]:
        """The blocks and tables with no fault in their words."""
        faults = [need.box for need in self.needs if need.reason != UNRULED]
        return [one for one in self.laid if not any(box.holds(around(one.words)) for box in faults)]

    def sheet(self) -> Sheet | None:
        """The crops that the model must see, or None if it might as well see the page."""
        if self.has_a_suspect_font:
            return None
        tiles_across = self._tiles_along(self.source.picture.width)
        sheet = Sheet(self.source, [need.box for need in self.needs], tiles_across)
        if len(sheet.words) > _MOST_OF_THE_PAGE * len(self.source.words):
            return None
        return sheet

    def least_side(self) -> int | None:
        """The pixels along the page's longer side that serve, if the layer gives all its words."""
        if self.has_a_suspect_font:
            return None
        return TILE * self._tiles_along(max(self.source.picture.size))

    def _tiles_along(self, pixels: int) -> int:
        type_height = self.source.body.box.height * self.source.picture.height
        return max(math.ceil(pixels * min(_LEAST_TYPE / (type_height or 1), 1) / TILE), 2)
