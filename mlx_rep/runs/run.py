"""A run that can be resumed and redone. Rank 0 plans it and owns the results file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mlx_rep.inputs.documents import PageAddress
from mlx_rep.inputs.sources import Source, as_path
from mlx_rep.inputs.videos import is_video
from mlx_rep.models.origin import Origin
from mlx_rep.result import Result
from mlx_rep.runs import records
from mlx_rep.runs.choosing import DOUBTFUL, named, redo_names
from mlx_rep.runs.completeness import Completeness, is_less
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.page_index import PageIndex
from mlx_rep.runs.page_worker import PageWorker, in_order
from mlx_rep.runs.plan import Job, Plan, Redo
from mlx_rep.runs.ranks import Ranks
from mlx_rep.runs.records import Record
from mlx_rep.runs.results_file import ResultsFile
from mlx_rep.runs.same_file import earlier_paths
from mlx_rep.runs.skipped import Skipped
from mlx_rep.runs.survey import files_in, survey


class Outcome(NamedTuple):
    """What stands for a page once the run has passed it."""

    result: Result
    record: Record


class Run:
    """Holds a run's sources, its results file and its plan.

    It checks all that it can at once, so that a mistake shows before a model is loaded.

    `sources` has, for each file's name in the results, its path as it was given this time.
    """

    def __init__(
        self,
        config: RunConfig,
        origin: Origin,
        inputs: Iterable[Source],
        output: str | os.PathLike[str] | None,
        redo: str | Iterable[str] | None = None,
    ) -> None:
        self._ranks = Ranks()
        self.is_leading = self._ranks.rank == 0
        names = None if redo is None else redo_names(redo)
        if names and not (output and Path(output).expanduser().exists()):
            raise ValueError("redo needs the results file of an earlier run as its output")
        self.skipped: list[Path] = []
        self._inputs = list(inputs)
        may_be_videos = not config.reading
        given = (
            files_in(self._inputs, self.skipped.append, may_be_videos) if self.is_leading else []
        )
        self._output = output
        self._file = ResultsFile(output) if output is not None and self.is_leading else None
        self._index = self._file.index if self._file else PageIndex()
        with self._closed_on_error():
            self.sources = self._as_the_results_spell(given)
            self._redo = self._chosen(names) if names else None
            self.config = config
            self._identity = self.config.identity(origin)
            self.plan = Plan(self._index, self._identity, config.ranges, self._redo)
            self._require_same_run()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def make_plan(self, worker: PageWorker) -> None:
        """Decide which pages are to be read, and tell the other ranks."""
        with self._closed_on_error():
            worker.on_load = partial(self._note_the_weights, worker)
            worker.on_load()
            if not worker.takes_video:
                self._skip_videos()
            for source in self.sources:
                earlier = self._index.first(source)
                self.plan.add(source, survey(source, earlier, self.config.passwords))
            self.plan.find_twins()
            if self._file and self._output:
                self._file.tidy()
                Skipped(self._output).update(self.skipped, list(self.sources.values()))
            to_do = self._ranks.exchange(self.plan.to_do)[0]
            self.plan.to_do = [(place, Job(*job)) for place, job in to_do]

    def outcomes(
        self, worker: PageWorker, on_finished: Callable[[Result], object]
    ) -> Iterator[Outcome]:
        """Carry out the plan. Yields every page in order, earlier ones included.

        Each new one is saved, and given to `on_finished`, as soon as it is finished.
        """
        plan = self.plan
        with closing(self), closing(worker.opener):
            to_do = {place for place, _ in plan.to_do}
            originals: dict[tuple[str, int | None], Outcome | None]
            originals = dict.fromkeys(job[:2] for job in plan.twins.values())
            fresh = in_order(self._finished(worker, on_finished))
            for place, job in enumerate(plan.pages):
                if place in to_do:
                    outcome = next(fresh)
                elif twin := plan.twins.get(place):
                    outcome = self._copied(originals[twin[:2]] or self._kept(twin), job)
                    on_finished(outcome.result)
                else:
                    outcome = self._kept(job)
                if job[:2] in originals:
                    originals[job[:2]] = outcome
                yield outcome
            next(fresh, None)  # Other ranks have no pages, and do all their work here.
            if self._file:
                self._file.tidy()

    def results(self, worker: PageWorker) -> Iterator[Result]:
        """Plan and carry out the run for a Python caller, to whom a failure is a warning."""

        def warn(result: Result) -> None:
            if result.error:
                warnings.warn(result.error, stacklevel=2)

        self.make_plan(worker)
        return (outcome.result for outcome in self.outcomes(worker, warn))

    @contextmanager
    def _closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _as_the_results_spell(self, given: list[str]) -> dict[str, str]:
        """Return the given paths, each under the name that the results file has for it.

        A spelling that no longer leads to its file gives way to the new one.
        """
        earlier_path = earlier_paths(self._index.sources(), given)
        for path, earlier in list(earlier_path.items()):
            if not os.path.lexists(earlier):
                self._index.rename(earlier, path)
                del earlier_path[path]
        return {earlier_path.get(path, path): path for path in given}

    def _chosen(self, names: tuple[str, ...]) -> Redo:
        """Turn the names of a redo into the sources that they stand for."""
        files = [name for name in names if name != DOUBTFUL and self.is_leading]
        known = [source for source in self.sources if self._index.first(source)]
        return Redo(DOUBTFUL in names, named(known, files))

    def _skip_videos(self) -> None:
        """Pass over the videos in folders. One that was named gets the model's error."""
        named = {os.path.abspath(str(as_path(source))) for source in self._inputs}
        for source, path in list(self.sources.items()):
            if is_video(path) and path not in named:
                self.skipped.append(Path(self.sources.pop(source)))

    def _note_the_weights(self, worker: PageWorker) -> None:
        self._identity |= worker.fingerprint()
        self._require_same_run()

    def _require_same_run(self) -> None:
        if self._file and not self._redo:
            self._file.require(self._identity)

    def _finished(
        self, worker: PageWorker, on_finished: Callable[[Result], object]
    ) -> Iterator[tuple[int, Outcome]]:
        """Read this rank's share, and on rank 0 save and yield every rank's, with their numbers."""
        rank = self._ranks.rank
        size = self._ranks.size
        mine = [job for _, job in self.plan.to_do[rank::size]]
        results = worker.finished([PageAddress(job.source, job.page, job.error) for job in mine])
        for _ in range(0, len(self.plan.to_do), size):
            number, result = next(results, (0, None))
            job = mine[number] if result else None
            made = result and job and records.make(result, job.sha256, self._identity, job.file)
            for sender, (index, record) in enumerate(self._ranks.exchange([number, made])):
                if record and self.is_leading:
                    own = result if result and sender == rank else records.as_result(record)
                    outcome = self._saved(Outcome(own, record))
                    on_finished(own)
                    yield index * size + sender, outcome

    def _saved(self, outcome: Outcome) -> Outcome:
        """Save it, and give what then stands. A redo never puts less in place of more."""
        record = outcome.record
        source = record["source"]
        page = record["page"]
        earlier = self._redo and (self._index.get(source, page) or self._index.first(source))
        if earlier and earlier["page"] == page and not record["error"]:
            old = self._as_outcome(earlier)
            if is_less(outcome.result, Completeness.of(old.result)):
                message = f"{source} came out empty or cut, so its earlier result is kept"
                warnings.warn(message, stacklevel=2)
                outcome = Outcome(old.result, records.keeping_the_old(earlier, record))
            else:
                outcome = Outcome(outcome.result, records.replacing(earlier, record))
        elif earlier:
            outcome = Outcome(outcome.result, record | {"first_run": records.first_run(earlier)})
        if not self._file or self._file.append(outcome.record):
            return outcome
        warnings.warn(f"{source} failed, so its earlier result is kept", stacklevel=2)
        kept = self._redo and self._index.get(source, page)
        return self._as_outcome(kept) if kept else outcome

    def _copied(self, twin: Outcome, job: Job) -> Outcome:
        """Save a twin's outcome as that of its copy."""
        record = records.for_a_copy(twin.record, job.source, job.file)
        return self._saved(Outcome(replace(twin.result, source=job.source), record))

    def _kept(self, job: Job) -> Outcome:
        """Return the earlier outcome of a page that this run doesn't read.

        A page that no run has read is marked in its place, and not saved.
        """
        if record := self._index.get(job.source, job.page):
            return self._as_outcome(record)
        unread = Result(source=job.source, page=job.page, error=job.error)
        return Outcome(unread, records.make(unread, job.sha256, self._identity))

    def _as_outcome(self, record: Record) -> Outcome:
        return Outcome(records.as_result(record, as_a_reading=bool(self.config.reading)), record)
