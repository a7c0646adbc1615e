"""Reading an upload: its pages in other processes, and what needs a model in the one engine."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from mlx_rep.engine.tasks import Task
from mlx_rep.extraction.extractor import Extractor
from mlx_rep.inputs.documents import SUFFIXES, PageAddress, PageOpener, PageRanges
from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.model import Model
from mlx_rep.reading.options import Options, reading_settings
from mlx_rep.result import Result
from mlx_rep.result.extraction import Extraction
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.extract import with_their_words
from mlx_rep.runs.processes import in_processes
from mlx_rep.runs.reading_worker import ReadingWorker, at
from mlx_rep.server.errors import HUNG_UP, ApiError
from mlx_rep.server.tickets import Job
from mlx_rep.server.worker import Worker
from mlx_rep.settings import Settings

MOST_PAGES = 2000


class Upload:
    """A file on its way through the server, in a thread of its own. `hang_up` ends its work."""

    def __init__(self, path: Path, name: str, worker: Worker, reader: LazyModel) -> None:
        self.path = path
        self.name = name
        self._worker = worker
        self._reader = reader
        self._has_hung_up = threading.Event()
        self._jobs: list[Job] = []

    def hang_up(self) -> None:
        self._has_hung_up.set()
        for job in list(self._jobs):
            job.cancel()

    def read(self, ranges: PageRanges, effort: str) -> list[Result]:
        addresses = self._addresses(ranges)
        config = RunConfig(None, reading_settings(Settings()), ranges, None, Options(effort=effort))
        reading = self._reading_worker(config)
        found: dict[int, Result | Job] = {}
        with closing(reading.opener), closing(reading.first_passes(addresses)) as passed:
            for page in passed:
                self._require_a_client()
                if isinstance(page.found, Result):
                    found[page.place] = page.found
                else:
                    self._reader.get()  # Here, so that no chat waits for it.
                    found[page.place] = self._submit(partial(reading.task, page))
            results = [self._awaited(found[place]) for place in range(len(addresses))]
        return [self._named(at(address, result)) for address, result in zip(addresses, results)]

    def extract(self, model: Model, schema: str, ranges: PageRanges, effort: str) -> Extraction:
        pages = self.read(ranges, effort)
        if all(page.error for page in pages):
            raise ApiError(400, str(pages[0].error), "file")
        extractor = partial(Extractor, model, with_their_words(pages, self.path, None))
        found = []

        def task() -> Task[Result]:
            found.append((yield from extractor().extraction(schema)))
            return Result()

        if error := self._awaited(self._submit(task)).error:
            raise ApiError(500, error)
        return found[-1]

    def _addresses(self, ranges: PageRanges) -> list[PageAddress]:
        """Even counting its pages may crash PDFium, so that is done in another process."""
        self._require_a_client()
        ((_, addresses),) = in_processes(partial(_addresses, ranges), [self.path], 1)
        if not addresses:
            raise ApiError(400, f"cannot read {self.name}: it crashed the PDF library", "files")
        if error := addresses[0].error:
            is_ours = (
                Path(self.name).suffix.lower() in SUFFIXES or "PDF" in error or "last page" in error
            )
            if not is_ours:
                raise ApiError(415, f"{self.name} is neither a PDF nor a picture", "files")
            raise ApiError(400, error.replace(str(self.path), self.name), "files")
        if len(addresses) > MOST_PAGES:
            raise ApiError(413, f"{self.name} has more than {MOST_PAGES:,} pages", "files")
        return addresses

    def _reading_worker(self, config: RunConfig) -> ReadingWorker:
        """One that has its model at once is made in the engine's thread, which owns the models."""
        make = partial(
            ReadingWorker, config, LazyModel(self._reader.origin, self._reader.get), None, True
        )
        if config.reading and config.reading.effort != "full":
            return make()
        self._reader.get()
        made = []

        def task() -> Task[Result]:
            made.append(make())
            yield from ()
            return Result()

        if error := self._awaited(self._submit(task)).error:
            raise ApiError(500, error)
        return made[0]

    def _submit(self, start: Callable[[], Task[Result]]) -> Job:
        self._jobs.append(job := self._worker.submit(start, lambda: not self._has_hung_up.is_set()))
        if self._has_hung_up.is_set():
            job.cancel()
        return job

    def _awaited(self, found: Result | Job) -> Result:
        try:
            return found.result() if isinstance(found, Job) else found
        except CancelledError:
            self._require_a_client()
            raise ApiError(503, "the server is stopping") from None

    def _require_a_client(self) -> None:
        if self._has_hung_up.is_set():
            raise ApiError(HUNG_UP, "the client hung up")

    def _named(self, result: Result) -> Result:
        """With the client's name for the file, in place of ours."""
        error = result.error and result.error.replace(str(self.path), self.name)
        return replace(result, source=self.name, error=error)


def _addresses(ranges: PageRanges, path: Path) -> list[PageAddress]:
    with closing(PageOpener()) as opener:
        return opener.addresses(path, ranges)[: MOST_PAGES + 1]
