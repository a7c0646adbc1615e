"""`mlx_rep.read`"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from PIL import Image

from mlx_rep.inputs.documents import PageRanges
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.prompts import Images, Prompt, as_sources
from mlx_rep.inputs.sources import Source, as_path, detached
from mlx_rep.models.lazy import LazyModel
from mlx_rep.reading.document import Document, Style
from mlx_rep.reading.options import Options, reading_settings
from mlx_rep.result import Result
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.documents import document_of
from mlx_rep.runs.page_worker import PageWorker
from mlx_rep.runs.reading_worker import ReadingWorker
from mlx_rep.runs.run import Run
from mlx_rep.runs.survey import files_in
from mlx_rep.settings import DEFAULT_READER, Settings, resolve


def read(
    source: Images,
    settings: Settings | None = None,
    *,
    model: Any = None,
    prompt: Prompt | None = None,
    pages: str | Iterable[int] | None = None,
    dpi: int | None = None,
    effort: str = "auto",
    check_page: bool = True,
    text_layer: str | None = None,
    dialect: str | None = None,
    second_model: Any = None,
    keep_headers: bool = False,
    page_marks: bool = False,
    figures: bool = False,
    output: str | os.PathLike[str] | None = None,
    redo: str | Iterable[str] | None = None,
    password: str | None = None,
    workers: int | None = None,
    **fields: Any,
) -> Document:
    """A PDF, a picture or a folder as Markdown, with the reading checked against each page.

    `model` is a name, a folder or a `VLM`, and is loaded when a page first needs it. `effort` is
    "auto", which asks it only where a PDF's words can't settle a page, "fast", which never does,
    or "full", which has it read every page. `workers` processes share the pages of files.

    By default it has the `ocr` preset, and the prompt, picture size and token limit of the model's
    `dialect`. `text_layer` is "use" (the default), "check" or "off". A `second_model` reads again
    what is doubted. `keep_headers`, `page_marks` and `figures` say how the document is written.
    `output` and `redo` are as in `VLM.generate_each`.
    """
    style = Style(keep_headers, page_marks, figures)
    first = LazyModel.of(DEFAULT_READER if model is None else model)
    second = None if second_model is None else LazyModel.of(second_model)
    config = RunConfig(
        prompt,
        reading_settings(resolve(settings, fields)),
        PageRanges(pages),
        dpi,
        Options(check_page, text_layer, dialect, effort),
        second_model=second.origin if second else None,
        passwords=Passwords(password),
        workers=workers,
    )
    sources = [detached(one) for one in as_sources(source)]
    if output is not None or all(map(as_path, sources)):
        files_in(sources)  # A wrong path is the caller's error, not a page's.
    worker = ReadingWorker(config, first, second)
    held: dict[int, Source] = {}
    if output is None and redo is None:
        found = _with_their_sources(worker, sources)
        results = [page for page, _ in found]
        held = {id(page): one for page, one in found if one is not None and not as_path(one)}
    else:
        results = list(Run(config, first.origin, sources, output, redo).results(worker))
    return document_of(results, [config.identity(first.origin)], held, style, config.passwords)


def _with_their_sources(
    worker: PageWorker, sources: list[Source]
) -> list[tuple[Result, Source | None]]:
    """Each page's result, and its source unless all are files, which a result names."""
    if all(map(as_path, sources)):
        return [(page, None) for page in worker.results(sources)]
    if all(isinstance(one, Image.Image) for one in sources):  # A page each, so they can batch.
        return list(zip(list(worker.results(sources)), sources))
    return [(page, one) for one in sources for page in worker.results(one)]
