"""Reading each page: from its words on every core, and by a model only where one is needed."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import loky

from mlx_rep.inputs.documents import PageAddress
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.sources import Source, describe, is_on_disk
from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.origin import fingerprint
from mlx_rep.reading.analysis import Analysis
from mlx_rep.result import Result
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.first_pass import FirstPass
from mlx_rep.runs.identity import Identity
from mlx_rep.runs.page_worker import PageWorker
from mlx_rep.runs.processes import in_processes

if TYPE_CHECKING:
    from mlx_rep.engine.tasks import Task
    from mlx_rep.reading.reader import Reader

_PAGES_FOR_A_PROCESS = 4  # Fewer take less time than it does to start one.


class Passed(NamedTuple):
    """What the first pass made of the page at this place in a run."""

    place: int
    address: PageAddress
    found: Result | Analysis


class ReadingWorker(PageWorker):
    """The worker of `read`. With `isolates`, even a single page is opened in another process."""

    def __init__(
        self,
        config: RunConfig,
        model: LazyModel,
        second: LazyModel | None = None,
        isolates: bool = False,
    ) -> None:
        super().__init__(config)
        assert config.reading
        settings = config.settings
        self._model = model
        self._second = second
        self._isolates = isolates
        self._options = config.reading.under(settings, config.prompt is not None)
        self._keeps_size = bool(config.dpi or settings.max_image_size or settings.resize_shape)
        self._first_pass = FirstPass(self._options, self.opener, config.dpi, self._keeps_size)
        # A fault in the prompt or the settings should raise now, where that costs nothing.
        if self._options.effort == "full" or (model.is_loaded and config.needs_a_model):
            self._first_pass.resolution = self._resolution_to_analyse(self.reader)

    @cached_property
    def reader(self) -> Reader:
        """Loads the models."""
        from mlx_rep.reading.reader import Reader  # mlx-vlm takes seconds to import.

        config = self.config
        second = self._second.get() if self._second else None
        reader = Reader(
            self._model.get(),
            config.settings,
            config.prompt,
            self._options,
            second,
            self._keeps_size,
        )
        vars(self)["reader"] = reader
        self.on_load()
        return reader

    def fingerprint(self) -> Identity:
        return fingerprint(self.reader.network) if "reader" in vars(self) else {}

    def finished(
        self, pages: Iterable[PageAddress], one_at_a_time: bool = False
    ) -> Iterator[tuple[int, Result]]:
        passed = self.first_passes(pages)
        for page in passed:
            if isinstance(page.found, Result):
                yield page.place, at(page.address, page.found)
            else:
                yield from self._with_the_model(chain([page], passed))

    def first_passes(self, pages: Iterable[PageAddress]) -> Generator[Passed, None, None]:
        """Yield what comes of each page without a model, in any order."""
        if isinstance(pages, list) and (count := self._processes_for(pages)):
            for place, found in in_processes(self._first_pass, pages, count):
                crash = Result(error=f"cannot read {pages[place]}: it crashed the PDF library")
                yield Passed(place, pages[place], found or crash)
        else:
            for place, address in enumerate(pages):
                yield Passed(place, address, self._first_pass(address))

    def task(self, page: Passed) -> Task[Result]:
        """The rest of a page's reading, for the engine."""
        analysis = page.found
        if isinstance(analysis, Result):
            return analysis
        resolution = self._resolution_for(self.reader)
        if resolution != self._first_pass.resolution:
            picture = self._first_pass.drawn(page.address, resolution, with_text=False).picture
            analysis = replace(
                analysis, page=analysis.page.redrawn(picture or analysis.page.picture)
            )
        return (yield from self.reader.read(analysis))

    def _with_the_model(self, passed: Iterator[Passed]) -> Iterator[tuple[int, Result]]:
        from mlx_rep.engine.tasks import run_each

        reader = self.reader
        for _, page, result in run_each(
            reader.network, self.task, passed, reader.rows, self.on_step
        ):
            yield page.place, at(page.address, result)

    def _resolution_for(self, reader: Reader) -> Resolution:
        return reader.resolution._replace(dpi=self.config.dpi or reader.resolution.dpi)

    def _resolution_to_analyse(self, reader: Reader) -> Resolution:
        """What `auto` finds on a page doesn't depend on the model, which may never be loaded."""
        is_seen = self._options.effort == "full"
        return self._resolution_for(reader) if is_seen else self._first_pass.resolution

    def _addresses(self, sources: Iterable[Source]) -> Iterable[PageAddress]:
        """Those of files are listed at once, so that other processes can open them."""
        sources = list(sources)
        pages = super()._addresses(sources)
        if all(map(is_on_disk, sources)):
            return list(pages)
        if (self.config.workers or 1) > 1:
            warnings.warn("workers can't matter: only files are shared among them", stacklevel=2)
        return pages

    def _processes_for(self, pages: list[PageAddress]) -> int:
        """None are started for a few pages, unless the caller asks for them."""
        worthwhile = min(loky.cpu_count(), len(pages) // _PAGES_FOR_A_PROCESS)
        count = self.config.workers or worthwhile
        return count if count > 1 else int(self._isolates)


def at(address: PageAddress, result: Result) -> Result:
    """The result, with its source and its page."""
    return replace(result, source=describe(address.source), page=address.number)
