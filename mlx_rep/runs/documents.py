"""A `Document` that can find its pages' pictures again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.sources import Source
from mlx_rep.reading.document import Document, Originals, Style
from mlx_rep.result import Result
from mlx_rep.runs.identity import Identity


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
    return Document(pages, list(runs), Originals(held or {}, passwords), style or Style())
