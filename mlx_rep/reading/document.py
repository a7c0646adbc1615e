"""Pages that have been read."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image

from mlx_rep.atomic import replace_file
from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.sources import Source, as_path
from mlx_rep.reading.export.markdown import to_markdown
from mlx_rep.reading.export.plain_text import to_text
from mlx_rep.reading.export.tables import Table, table_files, tables_of
from mlx_rep.result import Result
from mlx_rep.result.display import Drawable
from mlx_rep.result.elements import Element
from mlx_rep.settings.kinds import Choice, Switch

FORMATS = Choice(("md", "json", "txt", "pdf", "csv", "xlsx"))
# The likelier that true text is missing, the worse.
_GRAVITY = {
    "length": 6, "unread": 5, "partial": 5, "markup": 5, "loop": 4, "columns": 4, "faint": 4,
    "text-layer": 3, "unsure": 3, "misread": 3, "unchecked": 3,
    "changed": 3, "unplaced": 2, "repeat": 2,
}  # fmt: skip

_SHOWN = Resolution(None)

PagePicture = Callable[[Result], Image.Image | None]


@dataclass(frozen=True)
class Originals:
    """Where a document's pages came from. `held` has, by a page's `id`, any source that is no file.

    Pictures are drawn again when they are wanted, since a long document's wouldn't fit in memory.
    """

    held: Mapping[int, Source] = field(default_factory=dict)
    passwords: Passwords | None = None

    def source_of(self, page: Result) -> Source:
        return self.held.get(id(page), page.source or "")

    def picture(self, page: Result) -> Image.Image | None:
        found = one_page(self.source_of(page), page.page, _SHOWN, passwords=self.passwords).picture
        return found and shrink(found, _SHOWN.long_side)


@dataclass(frozen=True)
class Style:
    """How a document is written, where a call doesn't say."""

    keep_headers: bool = False
    page_marks: bool = False
    figures: bool = False
    invalidate_digital_signatures: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            Switch().check(name, value)

    def but(self, **changes: bool | None) -> Style:
        """With those of these that aren't None."""
        return replace(self, **{name: on for name, on in changes.items() if on is not None})


@dataclass(frozen=True)
class Document(Drawable):
    """Made by `read`. In Jupyter it shows each page beside its text, with the doubts marked.

    The keywords `keep_headers`, `page_marks` and `figures` override those that `read` was given.
    """

    pages: list[Result]
    _runs: list[Mapping[str, Any]] = field(default_factory=list, repr=False, compare=False)
    _originals: Originals | None = field(default=None, repr=False, compare=False)
    _style: Style = field(default=Style(), repr=False, compare=False)

    @property
    def markdown(self) -> str:
        """All pages as one text. One that failed is marked in its place."""
        return self.to_markdown()

    @property
    def tables(self) -> list[Table]:
        return tables_of(self.pages)

    def to_markdown(
        self, *, keep_headers: bool | None = None, page_marks: bool | None = None
    ) -> str:
        style = self._style.but(keep_headers=keep_headers, page_marks=page_marks)
        return to_markdown(self.pages, style.keep_headers, style.page_marks)

    def to_text(self, *, keep_headers: bool | None = None, page_marks: bool | None = None) -> str:
        style = self._style.but(keep_headers=keep_headers, page_marks=page_marks)
        return to_text(self.pages, style.keep_headers, style.page_marks)

    def to_docling(self, *, keep_headers: bool | None = None) -> Any:
        """A `DoclingDocument`, each item with its page and box."""
        from mlx_rep.reading.export.docling import to_docling  # It takes seconds to import.

        return to_docling(self.pages, self._style.but(keep_headers=keep_headers).keep_headers)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        keep_headers: bool | None = None,
        page_marks: bool | None = None,
        figures: bool | None = None,
        invalidate_digital_signatures: bool = False,
    ) -> None:
        """Write a .md, .json, .txt or searchable .pdf file, or the tables as .csv or .xlsx.

        With `figures`, each picture is written beside it.
        """
        style = self._style.but(
            keep_headers=keep_headers,
            page_marks=page_marks,
            figures=figures,
            invalidate_digital_signatures=invalidate_digital_signatures,
        )
        for name, data in files_of(self, Path(path).expanduser(), style).items():
            replace_file(name, data)


def files_of(document: Document, path: Path, style: Style) -> dict[Path, bytes]:
    """What saving to a path writes: any figures, and then the file itself."""
    suffix = FORMATS.check("the file's suffix", path.suffix.lower().removeprefix("."))
    pages = document.pages
    if suffix == "pdf":
        return {path: _searchable(document, path, style)}
    if suffix in ("csv", "xlsx"):
        return table_files(pages, path)
    figures = _Figures(path, provenance(document)[1] if style.figures else lambda _: None)
    if suffix == "json":
        from mlx_rep.reading.export.docling import to_docling

        docling = to_docling(pages, style.keep_headers, figures.link)
        text = json.dumps(docling.export_to_dict(), ensure_ascii=False, indent=1) + "\n"
    elif suffix == "md":
        text = to_markdown(pages, style.keep_headers, style.page_marks, figures.link)
    else:
        text = to_text(pages, style.keep_headers, style.page_marks)
    return figures.files | {path: text.encode(errors="backslashreplace")}


def _searchable(document: Document, path: Path, style: Style) -> bytes:
    from mlx_rep.reading.export.searchable_pdf import to_pdf  # Its libraries are slow to import.

    originals = vars(document)["_originals"] or Originals()
    refuse_an_input(path, map(originals.source_of, document.pages))
    passwords = originals.passwords or Passwords()
    may_break = style.invalidate_digital_signatures
    return to_pdf(document.pages, originals.source_of, passwords, may_break)


def refuse_an_input(path: Path, sources: Iterable[Source]) -> None:
    """Raise if writing there would replace one of the files that were read."""
    files = set(filter(None, map(as_path, sources))) if path.exists() else set()
    if any(file.exists() and file.samefile(path) for file in files):
        raise ValueError(f"{path} is a file that was read, and is never replaced: write elsewhere")


class _Figures:
    """Cuts pictures from their pages as they are linked, and holds them as PNG files."""

    def __init__(self, beside: Path, picture: PagePicture) -> None:
        self.files: dict[Path, bytes] = {}
        self._folder = beside.with_name(f"{beside.stem}-figures")
        self._picture = picture

    def link(self, page: Result, element: Element) -> str | None:
        sheet = self._picture(page) if element.box else None
        if not sheet or not element.box:
            return None
        left, top, right, bottom = element.box.pixels(sheet.size)
        figure = sheet.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
        data = io.BytesIO()
        figure.rotate(page.rotation, expand=True).save(data, "PNG")
        path = self._folder / f"page-{page.page or 1}-{len(self.files) + 1}.png"
        self.files[path] = data.getvalue()
        return f"{self._folder.name}/{path.name}"


def provenance(document: Document) -> tuple[list[Mapping[str, Any]], PagePicture]:
    """The runs that made it, and a way to get a page's picture."""
    originals = vars(document)["_originals"]
    return vars(document)["_runs"], originals.picture if originals else lambda _: None


def worst_first(pages: Iterable[Result]) -> list[Result]:
    """Those with an error or a doubt."""

    def gravity(page: Result) -> tuple[bool, int, int]:
        weights = [_GRAVITY.get(doubt.kind, 1) for doubt in page.doubts]
        return bool(page.error), max(weights, default=0), sum(weights)

    return sorted((page for page in pages if page.error or page.doubts), key=gravity, reverse=True)


def place_of(page: Result) -> str:
    return f"{page.source}, page {page.page}" if page.page else str(page.source)
