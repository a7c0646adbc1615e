"""From a page's words and ink to its regions, in reading order."""

from __future__ import annotations

from collections.abc import Iterator

from mlx_rep.reading.layout.furniture import overlays, running_lines
from mlx_rep.reading.layout.order import in_page_order
from mlx_rep.reading.layout.paragraphs import paragraphs
from mlx_rep.reading.layout.region import Layout, Region
from mlx_rep.reading.layout.tables import ruled_tables, tagged_tables, unruled_tables
from mlx_rep.reading.page import Page

# The surest come first, and each gets only the words that those before it left. The last takes all.
_LAYOUTS: list[Layout] = [
    overlays,
    tagged_tables,
    ruled_tables,
    running_lines,
    unruled_tables,
    paragraphs,
]


def find_regions(page: Page) -> list[Region]:
    """Give each legible word to one region, and each picture a region with no words."""
    if not page.words:
        return []
    free = page.legible_words
    regions = list(_pictures(page))
    for layout in _LAYOUTS:
        found = list(layout(free, page)) if free else []
        taken = {word for region in found for word in region.words}
        free = [word for word in free if word not in taken]
        regions += found
    return in_page_order(regions, page.drawings.dividers)


def _pictures(page: Page) -> Iterator[Region]:
    return (Region("picture", box, []) for box in page.drawings.pictures)
