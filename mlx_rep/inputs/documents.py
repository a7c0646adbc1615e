"""Folders, PDFs, TIFFs and HEICs, as a stream of single pages."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from mlx_rep.inputs.annotations import LinkArea
from mlx_rep.inputs.images import finish, is_pdf, open_image, page_frames, reading
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Layer, NearbyLine, Pdf, Resolution
from mlx_rep.inputs.sources import Source, as_path, describe, open_source
from mlx_rep.inputs.tags import Bookmark
from mlx_rep.inputs.text_layer import Word
from mlx_rep.inputs.videos import Video, is_video, load_video
from mlx_rep.result.elements import Box
from mlx_rep.settings.kinds import Integer

SUFFIXES = {
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".heic",
    ".heif", ".hif", ".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".pdf",
}  # fmt: skip
# Folders that macOS shows as one file. They hold a program's own thumbnails and copies.
BUNDLES = {
    ".photoslibrary", ".aplibrary", ".migratedphotolibrary", ".photolibrary", ".lrdata",
    ".lrlibrary", ".cocatalog", ".imovielibrary", ".fcpbundle", ".musiclibrary", ".tvlibrary",
    ".app", ".bundle", ".framework", ".plugin", ".xcassets", ".rtfd", ".pages", ".key", ".numbers",
}  # fmt: skip


def natural(path: object) -> tuple[list[str | int], str]:
    """A sort key that puts page2 before page10."""
    parts = re.split(r"([0-9]+)", str(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def expand(
    source: Source, skip: Callable[[Path], object] = lambda _: None, videos: bool = False
) -> Iterator[Source]:
    """A folder's pictures and PDFs, subfolders included, in natural order; or the source itself.

    With `videos` it has those too, but for one named as a picture is: that is a Live Photo's half.
    """

    def walk(folder: Path, above: set[Path]) -> Iterator[Path]:
        try:
            entries = sorted(folder.iterdir(), key=natural)
            os.stat(os.path.join(folder, "."))  # noqa: PTH116, PTH118  (It may be listed, but shut.)
        except OSError:
            yield folder  # Reading it will fail in the same way, and be recorded.
            return
        pictures = {entry.stem for entry in entries if entry.suffix.lower() in SUFFIXES}
        for entry in entries:
            is_a_clip = videos and is_video(entry) and entry.stem not in pictures
            if entry.name.startswith(".") or entry.suffix.lower() in BUNDLES:
                skip(entry)
            elif os.path.isdir(entry) and entry.resolve() not in above:
                yield from walk(entry, above | {entry.resolve()})
            elif entry.suffix.lower() in SUFFIXES or is_a_clip:
                yield entry
            else:
                skip(entry)

    path = as_path(source)
    return walk(path, {path.resolve()}) if path and os.path.isdir(path) else iter([source])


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

    def __str__(self) -> str:
        return self._text

    def __contains__(self, page: int) -> bool:
        return any(page in pages for pages in self._ranges)

    def within(self, count: int) -> list[int]:
        parts = (range(part.start, min(part.stop, count + 1)) for part in self._ranges)
        pages = sorted(set().union(*parts))
        if not pages:
            raise ValueError(f"its last page is {count}, so it has none of pages {self._text}")
        return pages


@dataclass(frozen=True)
class InputPage:
    """`number` is None for a plain picture. A page that can't be read has an `error` instead.

    `text_layer` and `nearby` may hold hidden text, which must reach no output. `size` is in points
    for a PDF, and in pixels for a picture.
    """

    source: str
    number: int | None
    picture: Image.Image | None = None
    text_layer: str = ""
    words: tuple[Word, ...] = ()
    links: tuple[LinkArea, ...] = ()
    bookmarks: tuple[Bookmark, ...] = ()
    nearby: tuple[NearbyLine, ...] = ()
    hidden: tuple[Box, ...] = ()
    undrawn: tuple[Box, ...] = ()
    size: tuple[float, float] | None = None
    error: str | None = None
    video: Video | None = None  # Of which `picture` is the first frame.


class PagedFile:
    """A PDF or a picture, from which one page is made at a time."""

    def __init__(self, source: Source, passwords: Passwords | None = None) -> None:
        self._name = describe(source)
        self._files = ExitStack()
        self._video = load_video(source) if is_video(source) else None
        source = self._video.first_frame if self._video else source
        with ExitStack() as files, reading(self._name):
            if isinstance(source, Image.Image):
                self._content: Pdf | Image.Image = source
            else:
                file = files.enter_context(open_source(source))
                tried = (passwords or Passwords()).candidates(self._name)
                self._content = Pdf(file, tried) if is_pdf(file) else open_image(file)
                files.callback(self._content.close)
            self._files = files.pop_all()
            self._is_file = self._content is not source

    def close(self) -> None:
        self._files.close()

    @property
    def count(self) -> int | None:
        """Its pages. A single picture has none."""
        content = self._content
        if isinstance(content, Pdf):
            return content.count
        return len(self._frames) if len(self._frames) > 1 else None

    @cached_property
    def _frames(self) -> list[int]:
        content = self._content
        with reading(self._name):
            return page_frames(content) if self._is_file and not isinstance(content, Pdf) else [0]

    @property
    def primary(self) -> int:
        """The page that it opens at."""
        content = self._content
        if isinstance(content, Pdf) or self.count is None:
            return 1
        return self._frames.index(content.tell()) + 1

    def numbers(self, ranges: PageRanges) -> list[int | None]:
        count = self.count
        with reading(self._name):
            return [None] if count is None else [*ranges.within(count)]

    def page(self, number: int | None, resolution: Resolution, with_text: bool) -> InputPage:
        content = self._content
        try:
            with reading(f"page {number} of {self._name}" if number else self._name):
                if isinstance(content, Pdf):
                    picture = content.render(number or 1, resolution)
                    layer = content.layer(number or 1) if with_text else Layer()
                    return InputPage(
                        self._name, number, picture, *layer, size=content.size(number or 1)
                    )
                if number:
                    content.seek(self._frames[number - 1])
                picture = finish(content)
                return InputPage(self._name, number, picture, size=picture.size, video=self._video)
        except (OSError, ValueError) as error:
            return InputPage(self._name, number, error=str(error))


class PageAddress(NamedTuple):
    """A page that is yet to be opened, or the `error` that its file gave."""

    source: Source
    number: int | None
    error: str | None = None

    def __str__(self) -> str:
        name = describe(self.source)
        return f"page {self.number} of {name}" if self.number else name


class PageOpener:
    """Keeps the last file open, since its pages are wanted one after another."""

    def __init__(self, passwords: Passwords | None = None) -> None:
        self._passwords = passwords
        self._last: tuple[Source, PagedFile] | None = None

    def __reduce__(self) -> tuple[type, tuple[Passwords | None]]:
        """Another process gets the passwords, and opens files for itself."""
        return PageOpener, (self._passwords,)

    def close(self) -> None:
        if self._last:
            self._last[1].close()
        self._last = None

    __del__ = close

    def addresses(self, source: Source, ranges: PageRanges) -> list[PageAddress]:
        """Those of a file's pages that are in the ranges."""
        self.close()  # A path that is given again may hold another picture by now.
        try:
            return [PageAddress(source, number) for number in self._open(source).numbers(ranges)]
        except (OSError, ValueError) as error:
            return [PageAddress(source, None, str(error))]

    def page(
        self, address: PageAddress, resolution: Resolution, with_text: bool = False
    ) -> InputPage:
        source, number, error = address
        if not error:
            try:
                file = self._open(source)
                file.numbers(PageRanges([number or 1]))  # It raises for a page that isn't there.
                return file.page(number, resolution, with_text)
            except (OSError, ValueError) as failure:
                error = str(failure)
        return InputPage(describe(source), number, error=error)

    def _open(self, source: Source) -> PagedFile:
        is_a_name = isinstance(source, (str, os.PathLike))
        if self._last and (self._last[0] == source if is_a_name else self._last[0] is source):
            return self._last[1]
        self.close()
        self._last = source, PagedFile(source, self._passwords)
        return self._last[1]


def one_page(
    source: Source,
    number: int | None,
    resolution: Resolution,
    with_text: bool = False,
    passwords: Passwords | None = None,
) -> InputPage:
    with closing(PageOpener(passwords)) as opener:
        return opener.page(PageAddress(source, number), resolution, with_text)


def pages_of(
    source: Source,
    ranges: PageRanges,
    resolution: Resolution,
    with_text: bool = False,
    passwords: Passwords | None = None,
) -> Iterator[InputPage]:
    with closing(PageOpener(passwords)) as opener:
        for address in opener.addresses(source, ranges):
            yield opener.page(address, resolution, with_text)
