"""A PDF page's annotations and form fields, set up so that PDFium draws them as a viewer does.

Only PDFium's copy in memory is touched, and nothing is added to or taken from the page.
"""

from __future__ import annotations

import ctypes
import warnings
from collections.abc import Callable, Container, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from mlx_rep.inputs.glyphs import Placer
from mlx_rep.result.elements import Box

_LINK_SCHEMES = ("http://", "https://", "mailto:")
_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


class LinkArea(NamedTuple):
    box: Box
    url: str


def show_as_a_viewer(page: Any, number: int, switched_off: Callable[[], Container[int]]) -> None:
    """Hide what a viewer hides, and have each field drawn like any other annotation.

    PDFium itself ignores an annotation's layer, and draws fields only if their form is sound.
    `switched_off` gives the indices of the annotations whose layer is off.
    """
    has_layers = any(raw.FPDFAnnot_HasKey(annotation, b"OC") for annotation in _annotations(page))
    off = switched_off() if has_layers else ()
    for index, annotation in enumerate(_annotations(page)):
        flags = raw.FPDFAnnot_GetFlags(annotation)
        if index in off or flags & _NOT_SHOWN:
            raw.FPDFAnnot_SetFlags(annotation, flags | raw.FPDF_ANNOT_FLAG_HIDDEN)
        elif raw.FPDFAnnot_GetSubtype(annotation) == raw.FPDF_ANNOT_WIDGET:
            _show_field(annotation, number)


def _show_field(field: Any, page_number: int) -> None:
    if raw.FPDFAnnot_HasKey(field, b"AP"):
        stamp = ctypes.create_string_buffer("Stamp\0".encode("utf-16-le"))
        raw.FPDFAnnot_SetStringValue(field, b"Subtype", ctypes.cast(stamp, raw.FPDF_WIDESTRING))
    elif raw.FPDFAnnot_GetStringValue(field, b"V", None, 0) > 2:  # UTF-16's end.
        warnings.warn(
            f"a filled-in field on page {page_number} of a PDF can't be drawn, so it isn't read",
            stacklevel=2,
        )


def link_areas(page: Any) -> list[LinkArea]:
    """The page's links to the web and to mail addresses."""
    placer = Placer(page)
    areas = []
    for annotation in _shown(page):
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
        buffer = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.pdf, action, None, 0))
        raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
        url = buffer.value.decode(errors="replace").strip()
        rect = raw.FS_RECTF()
        if url.lower().startswith(_LINK_SCHEMES) and raw.FPDFAnnot_GetRect(annotation, rect):
            areas.append(LinkArea(placer.box(rect.left, rect.bottom, rect.right, rect.top), url))
    return areas


def may_have_writing(page: Any) -> bool:
    """Whether any annotation that is shown has an appearance of its own."""
    return any(raw.FPDFAnnot_HasKey(annotation, b"AP") for annotation in _shown(page))


@contextmanager
def annotations_as_a_page(pdf: Any, number: int) -> Iterator[Any]:
    """A scratch page that holds only a page's annotations, so that PDFium gives their text.

    It is not what a viewer shows, so whatever is found there must be checked against the picture.
    """
    with closing(pdfium.PdfDocument.new()) as scratch:
        scratch.import_pages(pdf, [number - 1])
        with closing(scratch[0]) as page:
            own_objects = raw.FPDFPage_CountObjects(page)
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        with closing(scratch[0]) as page:
            for _ in range(own_objects):
                first = raw.FPDFPage_GetObject(page, 0)
                if raw.FPDFPage_RemoveObject(page, first):
                    raw.FPDFPageObj_Destroy(first)
            yield page


def _shown(page: Any) -> Iterator[Any]:
    for annotation in _annotations(page):
        if not raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN:
            yield annotation


def _annotations(page: Any) -> Iterator[Any]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            yield annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
