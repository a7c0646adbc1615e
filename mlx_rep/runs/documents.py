"""A `Document` that can find its pages' pictures again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from PIL import Image

from mlx_rep.inputs.documents import one_page
from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.sources import Source
from mlx_rep.reading.document import Document, Style
from mlx_rep.result import Result
from mlx_rep.runs.identity import Identity

_SHOWN = Resolution(None)


def document_of(
    pages: list[Result],
    runs: Iterable[Identity],
    held: Mapping[int, Source] | None = None,
    style: Style | None = None,
    passwords: Passwords | None = None,
) -> Document:
    """Return the pages as a `Document` that draws their pictures from their sources.

    `held` has, by the `id` of a page, each source that is no file.
    """

    def picture(page: Result) -> Image.Image | None:
        source = (held or {}).get(id(page), page.source or "")
        found = one_page(source, page.page, _SHOWN, passwords=passwords).picture
        return found and shrink(found, _SHOWN.long_side)

    return Document(pages, list(runs), picture, style or Style())
