"""Changing a reading's text, with its doubts kept in place."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mlx_rep.reading.doctags import END, Element
from mlx_rep.reading.ink import Box
from mlx_rep.result import Doubt


@dataclass
class Manuscript:
    text: str
    doubts: list[Doubt]

    def splice(self, start: int, end: int, new: str = "") -> None:
        def moved(place: int) -> int:
            return place + len(new) - (end - start) if place > end else min(place, start)

        self.text = self.text[:start] + new + self.text[end:]
        self.doubts = [replace(d, start=moved(d.start), end=moved(d.end)) for d in self.doubts]


def place_for(box: Box, elements: list[Element], text: str) -> int:
    """After the nearest element above it in its column, or else before the one below."""
    boxed = [(e.box, e) for e in elements if e.box]
    column = [(b, e) for b, e in boxed if b.left < box.right and box.left < b.right] or boxed
    body = [(b, e) for b, e in column if e.tag != "page_footer"]
    if above := [(b.top, e.end) for b, e in body if b.top <= box.top + 1]:
        end = max(above)[1]
        return end + text.startswith("\n", end)
    if column:
        return min((b.top, e.start) for b, e in column)[1]
    return len(text.rstrip().removesuffix(END))
