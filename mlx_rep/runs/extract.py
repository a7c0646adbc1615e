"""`mlx_rep.extract`"""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import pydantic

from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task, run_each
from mlx_rep.extraction.extractor import Extractor
from mlx_rep.extraction.wanted import schema_text, wanted_by
from mlx_rep.inputs.documents import PageAddress, PageOpener, PageRanges
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.prompts import Images, as_sources
from mlx_rep.inputs.sources import Source, as_path, describe, detached
from mlx_rep.inputs.text_layer import Word
from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.origin import fingerprint
from mlx_rep.reading.document import Originals
from mlx_rep.reading.options import Options, reading_settings
from mlx_rep.result import Doubt, Result
from mlx_rep.result.elements import Box
from mlx_rep.result.extraction import Extraction, Extractions, Field
from mlx_rep.runs import records
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.identity import identify
from mlx_rep.runs.page_worker import in_order
from mlx_rep.runs.reading_worker import ReadingWorker
from mlx_rep.runs.results_file import ResultsFile
from mlx_rep.runs.survey import files_in, survey
from mlx_rep.settings import DEFAULT_MODEL, DEFAULT_READER, Settings

Pages = list[tuple[Result, Sequence[Word]]]


def extract(
    source: Images,
    schema: Any,
    *,
    model: Any = None,
    pages: str | Iterable[int] | None = None,
    effort: str = "fast",
    reader: Any = None,
    output: str | os.PathLike[str] | None = None,
    password: str | None = None,
    batch_size: int | None = None,
) -> Extraction | Extractions:
    """A document's fields, each quoted from its page. A folder or a list gives a list of these.

    `schema` is a Pydantic model, a JSON schema, or a list such as "seller, total:number". The
    pages are read with this `effort`, by the model `reader` where that takes one. With `output`, a
    results file, each document is saved as it finishes, and is not read again.
    """
    job = ExtractionJob(
        schema_text(schema),
        LazyModel.of(DEFAULT_MODEL if model is None else model),
        None if reader is None else LazyModel.of(reader),
        effort,
        pages,
        Passwords(password),
        batch_size,
    )
    given = [detached(one) for one in as_sources(source)]
    found = Extractions(_validated(one, schema) for one in job.extractions(given, output))
    is_one = as_sources(source) is not source and not os.path.isdir(as_path(source) or "")
    if is_one and found[0].error:
        raise ValueError(found[0].error)
    for extraction in found:
        if extraction.error:
            warnings.warn(extraction.error, stacklevel=2)
    return found[0] if is_one else found


class ExtractionJob:
    """Holds a schema, the models and how pages are read. A fault in any of them raises at once."""

    def __init__(
        self,
        schema: str,
        model: LazyModel,
        reader: LazyModel | None = None,
        effort: str = "fast",
        pages: str | Iterable[int] | None = None,
        passwords: Passwords | None = None,
        batch_size: int | None = None,
    ) -> None:
        wanted_by(schema)
        if reader and effort == "fast":
            raise ValueError("a reader can't matter with effort 'fast': give effort 'auto' too")
        self.schema = schema
        self._model = model
        self._passwords = passwords
        self._settings = Settings(json_schema=schema, batch_size=batch_size)
        ranges = PageRanges(pages)
        config = RunConfig(
            None,
            reading_settings(Settings()),
            ranges,
            None,
            Options(effort=effort),
            passwords=passwords,
        )
        reader = reader or LazyModel.of(DEFAULT_READER)
        self._worker = ReadingWorker(config, reader)
        facts = {"task": "extract", "effort": effort, "pages": str(ranges)}
        facts["reader"] = reader.origin.name if config.needs_a_model else ""
        self._identity = identify(model.origin, None, None, self._settings, **facts)

    def extractions(
        self, given: Sequence[Source], output: str | os.PathLike[str] | None = None
    ) -> Iterator[Extraction]:
        """Yield one for each document, in order."""
        sources = _documents(given, is_saved=output is not None)
        found = in_order(self._fresh(sources)) if output is None else self._saved(sources, output)
        for source, extraction in zip(sources, found, strict=True):
            yield replace(extraction, _picture=partial(self._picture, source))

    def _saved(
        self, sources: Sequence[Source], output: str | os.PathLike[str]
    ) -> Iterator[Extraction]:
        """Those that the results file has for the same bytes come from there."""
        with closing(ResultsFile(output)) as file:
            file.require(self._identity)
            earlier = {str(one): file.index.get(str(one), None) for one in sources}
            now = {name: survey(name, line, self._passwords) for name, line in earlier.items()}
            to_do = [
                name
                for name, line in earlier.items()
                if not line or line["error"] or line["sha256"] != now[name].sha256
            ]
            if to_do:
                self._identity |= fingerprint(self._model.get().network)
                file.require(self._identity)

            def saving() -> Iterator[tuple[int, Extraction]]:
                for place, found in self._fresh(to_do):
                    file.append(_as_record(found, now[found.source].sha256, self._identity))
                    yield place, found

            fresh = in_order(saving())
            for name, line in earlier.items():
                yield _from_record(line) if line and name not in to_do else next(fresh)
            file.tidy()

    def _fresh(self, sources: Sequence[Source]) -> Iterator[tuple[int, Extraction]]:
        """Yield each document's place and its fields, as they come."""
        model = self._model.get()
        found: dict[int, Extraction] = {}

        def task(numbered: tuple[int, Pages]) -> Task[Result]:
            place, pages = numbered
            if all(page.error for page, _ in pages):
                return Result(error=pages[0][0].error)
            found[place] = yield from Extractor(model, pages).extraction(self.schema)
            return Result()

        rows = Request(model, self._settings).rows()
        for place, _, result in run_each(model.network, task, enumerate(self._read(sources)), rows):
            failure = Extraction(describe(sources[place]), error=result.error)
            yield place, found.pop(place, failure)

    def _read(self, sources: Sequence[Source]) -> Iterator[Pages]:
        for source in sources:
            with warnings.catch_warnings():  # A page that fails is told of as a doubt.
                warnings.filterwarnings("ignore", "cannot read")
                results = list(self._worker.results([source]))
            yield with_their_words(results, source, self._passwords)

    def _picture(self, source: Source, number: int) -> Any:
        page = Result(page=number if number > 1 else None)
        return Originals({id(page): source}, self._passwords).picture(page)


def _documents(given: Sequence[Source], is_saved: bool) -> Sequence[Source]:
    """In the order given, with a folder as its files. A saved run has each once, by full path."""
    found: list[Source] = []
    for source in given:
        path = as_path(source)
        needs_listing = is_saved or (path and not path.is_file())
        found += files_in([source]) if needs_listing else [source]
    return list(dict.fromkeys(found)) if is_saved else found


def with_their_words(
    results: Sequence[Result], source: Source, passwords: Passwords | None
) -> Pages:
    """Each page with the PDF's own words, whose places a reading doesn't keep."""
    with closing(PageOpener(passwords)) as opener:
        addresses = (PageAddress(source, page.page, page.error) for page in results)
        pages = (opener.page(one, Resolution(None, 16), with_text=True) for one in addresses)
        return [(result, page.words) for result, page in zip(results, pages)]


def _validated(found: Extraction, schema: Any) -> Extraction:
    """With its data as an instance of a Pydantic model, if it is a valid one."""
    if not hasattr(schema, "model_validate") or found.error:
        return found
    try:
        return replace(found, data=schema.model_validate(found.data))
    except pydantic.ValidationError as error:
        said = [doubt.message.partition(":")[0] for doubt in found.doubts]
        faults = {".".join(map(str, one["loc"])): one["msg"] for one in error.errors()}
        new = (Doubt("field", f"{at}: {why}", 0, 0) for at, why in faults.items() if at not in said)
        return replace(found, doubts=[*found.doubts, *new])


def _as_record(found: Extraction, sha256: str | None, run: dict[str, Any]) -> records.Record:
    line = found.to_dict()
    result = Result(
        text="" if found.error else json.dumps(line["data"], ensure_ascii=False),
        finish_reason=None if found.error else "stop",
        source=found.source,
        doubts=found.doubts,
        error=found.error,
    )
    return records.make(result, sha256, run) | {"data": line["data"], "fields": line["fields"]}


def _from_record(line: records.Record) -> Extraction:
    """A line that a person has corrected has its data, and no quotes."""
    stored = line.get("fields", {}).items()
    fields = {path: Field(**own | {"box": own["box"] and Box(*own["box"])}) for path, own in stored}
    return Extraction(line["source"], records.fields_of(line), fields, records.open_doubts(line))
