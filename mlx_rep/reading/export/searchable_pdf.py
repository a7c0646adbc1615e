"""A document's pages as they came, with the final words laid invisibly on those that are scans."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import groupby, pairwise
from typing import NamedTuple

import img2pdf
import pikepdf
from PIL import ExifTags, Image

from mlx_rep.inputs.documents import InputPage, PageAddress, PageOpener
from mlx_rep.inputs.images import is_pdf, open_image
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.sources import Source, describe, open_source
from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT
from mlx_rep.reading.export.invisible_text import InvisibleText, remove_old_ocr
from mlx_rep.reading.export.word_places import placed_by_ink
from mlx_rep.reading.page import WHOLE_PAGE, Page
from mlx_rep.reading.text import comparable, space_between
from mlx_rep.result import Result
from mlx_rep.result.elements import Element, PlacedWord

_TAKEN_AS_THEY_ARE = {"JPEG", "PNG", "TIFF"}
_USUAL_DPI = 200
_PDF_A = "{http://www.aiim.org/pdfa/ns/id/}"
_PDF_UA = "{http://www.aiim.org/pdfua/ns/id/}"


class _File(NamedTuple):
    """One source as a PDF. `original` has its bytes, if it came as one."""

    name: str
    pdf: pikepdf.Pdf
    original: bytes
    has_new_text: bool


def to_pdf(
    pages: Sequence[Result],
    source_of: Callable[[Result], Source],
    passwords: Passwords,
    invalidates_signatures: bool = False,
) -> bytes:
    """One PDF of all the pages' files. A PDF keeps its pages that weren't read, and its lock."""
    with ExitStack() as opened:
        files = []
        for _, group in groupby(pages, lambda page: (page.source, page.page is None and id(page))):
            own = list(group)
            files.append(_searchable(own, source_of(own[0]), passwords))
            opened.enter_context(files[-1].pdf)
        if not files:
            raise ValueError("a PDF needs at least one page")
        first, *others = files
        if first.original and not first.has_new_text and not others:
            return first.original
        for file in files if not invalidates_signatures else ():
            _refuse_if_signed(file)
        if any(other.pdf.is_encrypted for other in others):
            raise ValueError("a locked PDF would lose its password among others: save it alone")
        for other in others:
            first.pdf.pages.extend(other.pdf.pages)
        _withdraw_false_claims(first.pdf, has_other_pages=bool(others))
        lock = {"encryption": True} if first.pdf.is_encrypted else {"deterministic_id": True}
        first.pdf.save(data := io.BytesIO(), **lock)
        return data.getvalue()


def _refuse_if_signed(file: _File) -> None:
    """A signature names the bytes that it covers, so its dictionary is never compressed."""
    if b"/ByteRange" in file.original:
        raise ValueError(
            f"{file.name} has a digital signature, which added text would break: "
            "--invalidate-digital-signatures writes the copy all the same"
        )


def _withdraw_false_claims(pdf: pikepdf.Pdf, has_other_pages: bool) -> None:
    """Our text keeps to PDF/A, but has no tags, which its level A and PDF/UA ask for."""
    claims = pdf.open_metadata(set_pikepdf_as_editor=False, update_docinfo=False)
    standards = (_PDF_A, _PDF_UA) if has_other_pages else (_PDF_UA,)
    false = [name for name in claims if name.startswith(standards)]
    is_level_a = claims.get(_PDF_A + "conformance") == "A"
    if not false and not is_level_a:
        return
    with claims:
        if is_level_a:
            claims[_PDF_A + "conformance"] = "B"
        for name in false:
            del claims[name]


def _searchable(results: list[Result], source: Source, passwords: Passwords) -> _File:
    name = describe(results[0].source)
    data = b"" if isinstance(source, Image.Image) else _bytes_of(source)
    source = source if isinstance(source, Image.Image) else data
    came_as_a_pdf = is_pdf(io.BytesIO(data))
    pdf = _opened(data, name, passwords) if came_as_a_pdf else pikepdf.new()
    text = InvisibleText(pdf)
    with closing(PageOpener(passwords)) as opener:
        for result in results:
            page = opener.page(PageAddress(source, result.page), Resolution(None), with_text=True)
            if not page.picture:
                raise ValueError(f"{result.source} can't be put into a PDF: {page.error}")
            if not came_as_a_pdf:
                pdf.pages.extend(pikepdf.open(io.BytesIO(_picture_as_a_pdf(page, data))).pages)
            sheet = pdf.pages[(page.number or 1) - 1 if came_as_a_pdf else -1]
            if words := list(_words(result, Page(page.picture, page.words))):
                is_all_old = not page.words and _is_a_reading(page.text_layer, words)
                remove_old_ocr(sheet.obj, is_all_old, set())
                text.lay(sheet, words, result.rotation // 90)
    text.finish()
    return _File(name, pdf, data if came_as_a_pdf else b"", text.has_words)


def _is_a_reading(hidden: str, words: Sequence[PlacedWord]) -> bool:
    """Whether most of a page's hidden words are also seen on it, as an old layer of OCR's are."""
    seen = {comparable(word.text) for word in words}
    old = [comparable(word) for word in hidden.split()]
    return 2 * sum(word in seen for word in old) > len(old)


def _bytes_of(source: Source) -> bytes:
    with open_source(source) as file:
        return file.read()


def _opened(data: bytes, name: str, passwords: Passwords) -> pikepdf.Pdf:
    for password in passwords.candidates(name):
        try:
            return pikepdf.open(io.BytesIO(data), password=password or "")
        except pikepdf.PasswordError:
            continue
        except pikepdf.PdfError as error:
            raise ValueError(f"{name} is too damaged to be written again") from error
    raise ValueError(f"{name} is locked with a password: give it with --password, or password=")


def _picture_as_a_pdf(page: InputPage, file: bytes) -> bytes:
    """With the file's own bytes where a PDF can hold them, and otherwise with no loss."""
    assert page.picture
    original = open_image(io.BytesIO(file)) if file else page.picture
    is_plain = original.mode in ("1", "L", "RGB", "CMYK") and "transparency" not in original.info
    is_unmirrored = original.getexif().get(ExifTags.Base.Orientation, 1) in (1, 3, 6, 8)
    is_single = getattr(original, "n_frames", 1) == 1
    if not (original.format in _TAKEN_AS_THEY_ARE and is_plain and is_unmirrored and is_single):
        colours = {colour for _, colour in page.picture.getcolors(2) or [(0, None)]}
        is_bilevel = colours <= {(0, 0, 0), (255, 255, 255)}
        (page.picture.convert("1") if is_bilevel else page.picture).save(
            data := io.BytesIO(), "PNG"
        )
        file = data.getvalue()
    dpi = (_USUAL_DPI, _USUAL_DPI)
    with suppress(KeyError, ValueError):  # Many files state 72 or 1, and mean nothing.
        dpi = (round(original.info["dpi"][0]),) * 2 if original.info["dpi"][0] > 96 else dpi
    return img2pdf.convert(file, layout_fun=img2pdf.get_fixed_dpi_layout_fun(dpi), nodate=True)


def _words(result: Result, page: Page) -> Iterator[PlacedWord]:
    """The words that the page lacks as text, each with a space after it if it has one."""
    turns = result.rotation // 90
    upright = page.turned(turns)
    for element in result.elements or ():
        is_drawn = element.origin == "ocr" or (element.origin != "text-layer" and page.is_a_scan)
        if not is_drawn and not element.words:
            continue
        words = _in_the_order_seen(_placed(element, upright), turns)
        for word, following in pairwise([*words, PlacedWord("", WHOLE_PAGE)]):
            there = (own.text for own in page.words if own.box.holds(word.box))
            if word.text.strip() and not any(comparable(word.text) in comparable(t) for t in there):
                yield word._replace(text=word.text + space_between(word.text, following.text))


def _placed(element: Element, upright: Page) -> list[PlacedWord]:
    """Where the reading says that they stand, if its text is still theirs, and else by the ink."""
    words = list(element.words)
    if comparable("".join(word.text for word in words)) != comparable(element.text):
        words = [PlacedWord(f"{element.marker} {element.text}", element.box or WHOLE_PAGE)]
    placed = []
    for word in words:
        if len(word.text.split()) == 1 and word in element.words:
            placed.append(word)
        else:
            parts = placed_by_ink(word.text, word.box.turned(upright.turns), upright.ink)
            placed += [part._replace(box=part.box.turned(-upright.turns)) for part in parts]
    return placed


def _in_the_order_seen(words: list[PlacedWord], turns: int) -> list[PlacedWord]:
    """With each line of a right-to-left script from the left, as readers of PDFs expect it."""
    lines: list[list[PlacedWord]] = []
    for word in words:
        if not lines or not lines[-1][-1].box.turned(turns).shares_a_row(word.box.turned(turns)):
            lines.append([])
        lines[-1].append(word)
    for line in lines:
        if any(RIGHT_TO_LEFT.search(word.text) for word in line):
            line.sort(key=lambda word: word.box.turned(turns).left)
    return [word for line in lines for word in line]
