"""PDF pages as pictures and text, through PDFium."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, NamedTuple

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from mlx_rep.inputs.images import check_size, finish
from mlx_rep.inputs.text_layer import LinkArea, Word, link_areas, visible_words

_LOCK = threading.RLock()  # PDFium may run in one thread at a time, even on different documents.
# In square points, about A2. A larger page is mostly a scan or photo, saved as if at 72 dpi.
_LARGEST_PAGE = 2_000_000


class Resolution(NamedTuple):
    """`dpi`, or else whatever gives the longer side this many pixels."""

    dpi: int | None
    long_side: int = 2048

    def scale(self, width: float, height: float) -> float:
        if self.dpi is None:
            return self.long_side / max(width, height)
        return self.dpi / 72 * min(math.sqrt(_LARGEST_PAGE / (width * height)), 1)


class Layer(NamedTuple):
    """`text` is all that a page holds, hidden or not. `words` are those that can be seen."""

    text: str = ""
    words: tuple[Word, ...] = ()
    links: tuple[LinkArea, ...] = ()


class Pdf:
    """An open PDF. `passwords` are tried in turn."""

    def __init__(self, file: IO[bytes], passwords: Iterable[str | None] = (None,)) -> None:
        self._pdf = _opened(file, passwords)
        with _LOCK:
            self._pdf.init_forms()  # It draws the fields that have a value and no appearance.
            self.count = len(self._pdf)

    def close(self) -> None:
        with _LOCK:
            self._pdf.close()

    def render(self, number: int, resolution: Resolution) -> Image.Image:
        with self._page(number) as page:
            scale = resolution.scale(*page.get_size())
            check_size(*(points * scale for points in page.get_size()))
            with closing(page.render(scale=scale)) as bitmap:
                return finish(bitmap.to_pil())

    def size(self, number: int) -> tuple[float, float]:
        """In points, as it is shown."""
        with _LOCK:
            return self._pdf.get_page_size(number - 1)

    def layer(self, number: int) -> Layer:
        with self._page(number) as page, closing(page.get_textpage()) as text_page:
            # PDFium marks a hyphen that breaks a word across lines.
            text = text_page.get_text_range().replace("\ufffe", "").replace("\x02", "")
            return Layer(text, tuple(visible_words(page, text_page)), tuple(link_areas(page)))

    @contextmanager
    def _page(self, number: int) -> Iterator[Any]:
        """PDFium draws only the fields of a sound form, so all are first made part of the page."""
        with _LOCK:
            with closing(self._pdf[number - 1]) as page:
                if not _has_fields(page, number):
                    yield page
                    return
                raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
            with closing(self._pdf[number - 1]) as page:
                yield page


def _opened(file: IO[bytes], passwords: Iterable[str | None]) -> Any:
    tried = -1
    for tried, password in enumerate(passwords):  # noqa: B007
        try:
            with _LOCK:
                return pdfium.PdfDocument(file, password)
        except pdfium.PdfiumError as error:
            if "password" not in str(error).lower():
                raise ValueError("the PDF is damaged") from error
    remedy = "the one given is wrong" if tried > 0 else "give it with --password, or password="
    raise ValueError(f"the PDF is locked with a password: {remedy}")


def _has_fields(page: Any, number: int) -> bool:
    found = False
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_WIDGET:
            found = True
            is_filled = raw.FPDFAnnot_GetStringValue(annotation, b"V", None, 0) > 2  # UTF-16's end.
            if is_filled and not raw.FPDFAnnot_HasKey(annotation, b"AP"):
                warnings.warn(
                    f"a filled-in field on page {number} of a PDF can't be drawn, so it isn't read",
                    stacklevel=2,
                )
        raw.FPDFPage_CloseAnnot(annotation)
    return found
