"""PDF pages as pictures and text, through PDFium."""

from __future__ import annotations

import math
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import IO, Any, NamedTuple

import pikepdf
import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from mlx_rep.inputs.annotations import (
    LinkArea,
    annotations_as_a_page,
    link_areas,
    may_have_writing,
    show_as_a_viewer,
)
from mlx_rep.inputs.glyphs import Glyph, Placer, glyphs_of
from mlx_rep.inputs.images import check_size, finish
from mlx_rep.inputs.optional_content import switched_off
from mlx_rep.inputs.tags import Bookmark, bookmarks_by_page
from mlx_rep.inputs.text_layer import HIDDEN, Word, visible_words
from mlx_rep.inputs.visibility import look_at, without_a_font
from mlx_rep.result.elements import Box

_LOCK = threading.RLock()  # PDFium may run in one thread at a time, even on different documents.
# In square points, about A2. A larger page is mostly a scan or photo, saved as if at 72 dpi.
_LARGEST_PAGE = 2_000_000
NEARBY_PAGES = 2  # On either side. Left and right pages often have their own headers.


class Resolution(NamedTuple):
    """`dpi`, or else whatever gives the longer side this many pixels."""

    dpi: int | None
    long_side: int = 2048

    def scale(self, width: float, height: float) -> float:
        if self.dpi is None:
            return self.long_side / max(width, height)
        return self.dpi / 72 * min(math.sqrt(_LARGEST_PAGE / (width * height)), 1)


class NearbyLine(NamedTuple):
    """A line of the page that is `offset` pages further on. It may be hidden, and is only proof."""

    offset: int
    text: str
    box: Box


class Layer(NamedTuple):
    """`text` is all that a page holds, hidden or not. `words` are those that can be seen."""

    text: str = ""
    words: tuple[Word, ...] = ()
    links: tuple[LinkArea, ...] = ()
    bookmarks: tuple[Bookmark, ...] = ()
    nearby: tuple[NearbyLine, ...] = ()
    hidden: tuple[Box, ...] = ()  # Where the letters are that can't be seen.
    undrawn: tuple[Box, ...] = ()  # Those of them whose font is missing.


class Pdf:
    """An open PDF. `passwords` are tried in turn."""

    def __init__(self, file: IO[bytes], passwords: Iterable[str | None] = (None,)) -> None:
        self._file = file
        self._lines: dict[int, list[tuple[str, Box]]] = {}
        self._pdf, self._password = _opened(file, passwords)
        with _LOCK:
            self.count = len(self._pdf)
            if _is_only_a_notice(self._pdf):
                self.close()
                raise ValueError(
                    "it is an XFA form, whose pages only Adobe Reader can draw: "
                    "print it to a PDF there, and read that"
                )
            self._pdf.init_forms()  # It gives an appearance to fields that have only a value.

    def close(self) -> None:
        with _LOCK:
            self._pdf.close()

    def render(self, number: int, resolution: Resolution) -> Image.Image:
        with self._page(number) as page:
            scale = resolution.scale(*self.size(number)) * self._unit(number)
            check_size(*(points * scale for points in page.get_size()))
            with closing(
                page.render(scale=scale, may_draw_forms=False, rev_byteorder=True)
            ) as bitmap:
                return finish(bitmap.to_pil())

    def size(self, number: int) -> tuple[float, float]:
        """In points, as it is shown."""
        with _LOCK:
            width, height = self._pdf.get_page_size(number - 1)
            unit = self._unit(number)
        return width * unit, height * unit

    def layer(self, number: int) -> Layer:
        with self._page(number) as page:
            text = _text_of(page)
            glyphs, shares = _seen_glyphs(page)
            undrawn = tuple(glyph.ink for glyph in without_a_font(glyphs, shares))
            if may_have_writing(page):
                with annotations_as_a_page(self._pdf, number) as scratch:
                    text += "\n" + _text_of(scratch)
                    written, seen = _seen_glyphs(scratch, shown_by=page)
                    shares += seen
                    glyphs += written
            # An address may say what a bar hides.
            hidden = tuple(
                g.ink for g, share in zip(glyphs, shares) if share < HIDDEN and g.text.isalnum()
            )
            links = [a for a in link_areas(page) if not any(map(a.box.holds, hidden))]
            words = visible_words(glyphs, shares, page.get_size())
            bookmarks = tuple(self._bookmarks.get(number, ()))
            nearby = self._nearby(number)
            return Layer(text, tuple(words), tuple(links), bookmarks, nearby, hidden, undrawn)

    def _nearby(self, number: int) -> tuple[NearbyLine, ...]:
        """The lines of the pages around one, whether or not they are read."""
        near = range(max(number - NEARBY_PAGES, 1), min(number + NEARBY_PAGES, self.count) + 1)
        known = self._lines
        self._lines = {n: known[n] if n in known else _lines_of(self._pdf, n) for n in near}
        others = (other for other in near if other != number)
        return tuple(NearbyLine(n - number, *line) for n in others for line in self._lines[n])

    def _unit(self, number: int) -> float:
        """The points in one of a page's own units, which PDFium always takes to be 1."""
        try:
            unit = float(self._objects.pages[number - 1].get("/UserUnit", 1))
        except (ValueError, TypeError, IndexError, pikepdf.PdfError):
            return 1  # PDFium draws some files that are too damaged to be asked.
        return unit if unit > 0 else 1

    @contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        with _LOCK, closing(self._pdf[number - 1]) as page:
            show_as_a_viewer(page, number, lambda: switched_off(self._objects, number))
            yield page

    @cached_property
    def _bookmarks(self) -> dict[int, list[Bookmark]]:
        return bookmarks_by_page(self._pdf)

    @cached_property
    def _objects(self) -> pikepdf.Pdf:
        """The file's own dictionaries, for what PDFium doesn't tell."""
        self._file.seek(0)
        try:
            return pikepdf.open(self._file, password=self._password or "")
        except pikepdf.PdfError as error:
            raise ValueError("the PDF is damaged") from error


def _seen_glyphs(page: Any, shown_by: Any = None) -> tuple[list[Glyph], list[float]]:
    """A page's glyphs, and the share of each that can be seen."""
    glyphs = glyphs_of(page)
    shares, struck = look_at(page, glyphs, shown_by)
    for index in struck:
        glyphs[index] = glyphs[index]._replace(styles=glyphs[index].styles | {"struck"})
    return glyphs, shares


def _is_only_a_notice(pdf: Any) -> bool:
    """Whether it is a form in XML, with one page that asks for another viewer."""
    kind = pdf.get_formtype()
    if len(pdf) != 1 or kind not in (raw.FORMTYPE_XFA_FULL, raw.FORMTYPE_XFA_FOREGROUND):
        return False
    with closing(pdf[0]) as page:
        return kind == raw.FORMTYPE_XFA_FULL or _text_of(page).lstrip().startswith("Please wait")


def _lines_of(pdf: Any, number: int) -> list[tuple[str, Box]]:
    """A page's lines as PDFium has them, which takes no drawing. A damaged page has none."""
    try:
        with closing(pdf[number - 1]) as page, closing(page.get_textpage()) as text_page:
            placer = Placer(page)
            lines = []
            for line in re.finditer(r"\S(?:.*\S)?", text_page.get_text_range()):
                ends = line.start(), line.end() - 1
                indices = (raw.FPDFText_GetCharIndexFromTextIndex(text_page, at) for at in ends)
                boxes = (placer.box(*text_page.get_charbox(index, loose=True)) for index in indices)
                lines.append((line[0], Box.around(boxes)))
            return lines
    except pdfium.PdfiumError:
        return []


def _text_of(page: Any) -> str:
    with closing(page.get_textpage()) as text_page:
        # PDFium marks a hyphen that breaks a word across lines.
        return text_page.get_text_range().replace("\ufffe", "").replace("\x02", "")


def _opened(file: IO[bytes], passwords: Iterable[str | None]) -> tuple[Any, str | None]:
    """The document, and the password that opened it."""
    tried = -1
    for tried, password in enumerate(passwords):  # noqa: B007
        try:
            with _LOCK:
                return pdfium.PdfDocument(file, password), password
        except pdfium.PdfiumError as error:
            if "password" not in str(error).lower():
                raise ValueError("the PDF is damaged") from error
    remedy = "the one given is wrong" if tried > 0 else "give it with --password, or password="
    raise ValueError(f"the PDF is locked with a password: {remedy}")
