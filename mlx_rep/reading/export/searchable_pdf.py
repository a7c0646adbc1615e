"""A document's pages as they came, with the final words laid invisibly on those that are scans."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby, pairwise

import img2pdf
import pikepdf
from PIL import ExifTags, Image

from mlx_rep.inputs.documents import InputPage, numbered_pages
from mlx_rep.inputs.images import is_pdf, open_image
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.sources import Source, describe, open_source
from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT
from mlx_rep.reading.export.invisible_text import InvisibleText, remove_hidden_text
from mlx_rep.reading.export.word_places import placed_by_ink
from mlx_rep.reading.page import WHOLE_PAGE, Page
from mlx_rep.reading.text import comparable, space_between
from mlx_rep.result import Result
from mlx_rep.result.elements import Element, PlacedWord

_TAKEN_AS_THEY_ARE = {"JPEG", "PNG", "TIFF"}
_USUAL_DPI = 200


def to_pdf(
    pages: Sequence[Result], source_of: Callable[[Result], Source], passwords: Passwords
) -> bytes:
    """One PDF of all the pages' files. A PDF keeps its pages that weren't read, and its lock."""
    with ExitStack() as opened:
        files = []
        for _, group in groupby(
            pages, key=lambda page: (page.source, page.page is None and id(page))
        ):
            own = list(group)
            files.append(opened.enter_context(_searchable(own, source_of(own[0]), passwords)))
        if not files:
            raise ValueError("a PDF needs at least one page")
        whole, *others = files
        for other in others:
            whole.pages.extend(other.pages)
        if any(other.is_encrypted for other in others):
            raise ValueError(
                "a locked PDF would lose its password among other files: save it alone"
            )
        lock = {"encryption": True} if whole.is_encrypted else {"deterministic_id": True}
        whole.save(
            data := io.BytesIO(), object_stream_mode=pikepdf.ObjectStreamMode.generate, **lock
        )
        return data.getvalue()


def _searchable(results: list[Result], source: Source, passwords: Passwords) -> pikepdf.Pdf:
    numbers = [result.page for result in results]
    data = b"" if isinstance(source, Image.Image) else _bytes_of(source)
    source = source if isinstance(source, Image.Image) else data
    came_as_a_pdf = is_pdf(io.BytesIO(data))
    pdf = _opened(data, describe(results[0].source), passwords) if came_as_a_pdf else pikepdf.new()
    text = InvisibleText(pdf)
    given = numbered_pages(source, numbers, Resolution(None), True, passwords)
    for result, page in zip(results, given):
        if not page.picture:
            raise ValueError(f"{result.source} can't be put into a PDF: {page.error}")
        if not came_as_a_pdf:
            pdf.pages.extend(pikepdf.open(io.BytesIO(_picture_as_a_pdf(page, data))).pages)
        sheet = pdf.pages[(page.number or 1) - 1 if came_as_a_pdf else -1]
        scan = Page(page.picture, page.words)
        if result.elements and scan.is_a_scan:
            remove_hidden_text(sheet.obj, not page.words, set())
            text.lay(sheet, _words(result, scan), result.rotation // 90)
    text.finish()
    return pdf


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


def _words(result: Result, scan: Page) -> Iterator[PlacedWord]:
    """Each word with a space after it, if it has one. Those that the page has as text are left."""
    turns = result.rotation // 90
    upright = scan.turned(turns)
    for element in result.elements or ():
        words = _in_the_order_seen(_placed(element, upright), turns)
        for word, following in pairwise([*words, PlacedWord("", WHOLE_PAGE)]):
            if word.text.strip() and not any(own.box.holds(word.box) for own in scan.words):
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
