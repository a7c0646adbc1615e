"""Folders, PDFs and TIFFs, as a stream of single pages."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pypdfium2 as pdfium
from PIL import Image

from mlx_rep.inputs.images import check_size, finish, load_image, open_image, reading
from mlx_rep.inputs.sources import Source, as_path, describe, open_source
from mlx_rep.settings.kinds import Integer

SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".heic",
    ".heif", ".hif", ".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".pdf",
}  # fmt: skip


def natural(path: object) -> tuple[list[str | int], str]:
    """A sort key that puts page2 before page10."""
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def expand(source: Source, skip: Callable[[Path], object] = lambda _: None) -> Iterator[Source]:
    """A folder's pictures and PDFs, subfolders included, in natural order; or the source itself."""

    def walk(folder: Path, above: set[Path]) -> Iterator[Path]:
        try:
            entries = sorted(folder.iterdir(), key=natural)
        except OSError:
            yield folder  # Reading it will fail in the same way, and be recorded.
            return
        for entry in entries:
            if entry.name.startswith("."):
                skip(entry)
            elif entry.is_dir() and entry.resolve() not in above:
                yield from walk(entry, above | {entry.resolve()})
            elif entry.suffix.lower() in SUFFIXES:
                yield entry
            else:
                skip(entry)

    path = as_path(source)
    return walk(path, {path.resolve()}) if path and path.is_dir() else iter([source])


class PageRanges:
    """Pages counted from 1, written as in `1-3,7,10-`, or listed."""

    def __init__(self, pages: str | Iterable[int] | None) -> None:
        if pages is not None and not isinstance(pages, str):
            pages = ",".join(str(Integer(1).check("pages", page)) for page in pages)
        self._text = "1-" if pages is None else pages
        self._ranges = [self._parse(part) for part in self._text.split(",")]

    def _parse(self, part: str) -> range:
        found = re.fullmatch(r"\s*([0-9]+)\s*(?:(-)\s*([0-9]*)\s*)?", part)
        pages = found and range(
            int(found[1]), int(found[3] or (2**31 if found[2] else found[1])) + 1
        )
        if not pages or not pages.start:
            raise ValueError(f"pages must count from 1 and look like 1-3,7,10-, not {self._text!r}")
        return pages

    def within(self, count: int) -> list[int]:
        pages = [page for page in range(1, count + 1) if any(page in r for r in self._ranges)]
        if not pages:
            raise ValueError(f"its last page is {count}, so it has none of pages {self._text}")
        return pages


@dataclass(frozen=True)
class Document:
    """`pages` is `[None]` for a plain picture. `render` makes one page at a time."""

    pages: list[int | None]
    render: Callable[[int | None], Image.Image]


@contextmanager
def open_document(source: Source, ranges: PageRanges, dpi: int) -> Iterator[Document]:
    name = describe(source)
    if isinstance(source, Image.Image):
        yield Document([None], lambda _: load_image(source))
        return
    with reading(name):
        file = open_source(source)
    with file, ExitStack() as stack:
        with reading(name):
            is_pdf = b"%PDF-" in file.read(1024)
            file.seek(0)
            opened: Any = _open_pdf(file) if is_pdf else open_image(file)
            stack.callback(opened.close)
            count = len(opened) if is_pdf else opened.n_frames if opened.format == "TIFF" else 1
            pages = ranges.within(count) if is_pdf or count > 1 else [None]

        def render(page: int | None) -> Image.Image:
            with reading(f"page {page} of {name}" if page else name):
                if is_pdf and page:
                    return _render_pdf(opened, page, dpi)
                if page:
                    opened.seek(page - 1)
                return finish(opened)

        yield Document(list(pages), render)


def pictures_of(
    source: Source, ranges: PageRanges, dpi: int
) -> Iterator[tuple[int | None, Image.Image | Exception]]:
    """Each page with its picture, or with the error that kept it from being read."""
    try:
        with open_document(source, ranges, dpi) as document:
            for page in document.pages:
                try:
                    yield page, document.render(page)
                except (OSError, ValueError) as error:
                    yield page, error
    except (OSError, ValueError) as error:
        yield None, error


def _open_pdf(file: IO[bytes]) -> Any:
    try:
        pdf = pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower()
        raise ValueError(
            f"the PDF is {'locked with a password' if locked else 'damaged'}"
        ) from error
    pdf.init_forms()  # Or what people typed into a form is left out.
    return pdf


def _render_pdf(pdf: Any, number: int, dpi: int) -> Image.Image:
    with closing(pdf[number - 1]) as page:
        check_size(*(points * dpi / 72 for points in page.get_size()))
        with closing(page.render(scale=dpi / 72)) as bitmap:
            return finish(bitmap.to_pil())
