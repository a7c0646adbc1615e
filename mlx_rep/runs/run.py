"""A run that can be resumed and redone. Rank 0 plans it and owns the results file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mlx_rep.engine.tasks import in_order
from mlx_rep.inputs.documents import Page, one_page
from mlx_rep.inputs.sources import Source
from mlx_rep.models.origin import Origin, fingerprint
from mlx_rep.result import Result
from mlx_rep.runs import records
from mlx_rep.runs.identity import Identity
from mlx_rep.runs.ledger import Ledger
from mlx_rep.runs.planning import Survey, files_in, survey
from mlx_rep.runs.ranks import Ranks
from mlx_rep.runs.records import Record
from mlx_rep.runs.results_file import ResultsFile
from mlx_rep.runs.work import Order, Work
from mlx_rep.settings.kinds import Choice

REDO = Choice(("doubtful",))


class Job(NamedTuple):
    source: str
    page: int | None
    sha256: str | None
    error: str | None = None


class Outcome(NamedTuple):
    """What stands for a page once the run has passed it."""

    result: Result
    record: Record


class Run:
    """It checks all that it can at once, so that a mistake shows before a model is loaded."""

    def __init__(
        self,
        order: Order,
        origin: Origin,
        inputs: Iterable[Source],
        output: str | os.PathLike[str] | None,
        redo: str | None = None,
    ) -> None:
        self._order, self._identity, self._ranks = order, order.identity(origin), Ranks()
        self.is_leading, self._is_redo = self._ranks.rank == 0, redo is not None
        if redo is not None and REDO.check("redo", redo) and not (output and Path(output).exists()):
            raise ValueError("redo needs the results file of an earlier run as its output")
        self.skipped: list[Path] = []
        self.sources = files_in(inputs, self.skipped.append) if self.is_leading else []
        self._file = ResultsFile(output) if output is not None and self.is_leading else None
        self._ledger = self._file.ledger if self._file else Ledger()
        self.pages: list[Job] = []
        self.to_do: list[tuple[int, Job]] = []  # With their places in `pages`.
        self._require_same_run()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def plan(self, work: Work) -> None:
        self._identity |= fingerprint(work.model.network)
        self._require_same_run()
        for source in self.sources:
            self._plan_file(source, survey(source, self._order.ranges))
        if self._file:
            self._file.tidy()
        self.to_do = [(place, Job(*job)) for place, job in self._ranks.exchange(self.to_do)[0]]

    def outcomes(self, work: Work, on_finished: Callable[[Result], object]) -> Iterator[Outcome]:
        """Every page in order, earlier ones included. Each is saved as soon as it is finished."""
        with closing(self):
            redone = {place for place, _ in self.to_do}
            fresh = in_order(self._finished(work, on_finished))
            for place, job in enumerate(self.pages):
                yield next(fresh) if place in redone else self._kept(job)
            next(fresh, None)  # Other ranks have no pages, and do all their work here.
            if self._file:
                self._file.tidy()

    def results(self, work: Work) -> Iterator[Result]:
        """For Python, where a failure is a warning."""

        def warn(result: Result) -> None:
            if result.error:
                warnings.warn(result.error, stacklevel=2)

        self.plan(work)
        return (outcome.result for outcome in self.outcomes(work, warn))

    def _require_same_run(self) -> None:
        try:
            if self._file and not self._is_redo:
                self._file.require(self._identity)
        except ValueError:
            self.close()
            raise

    def _plan_file(self, source: str, now: Survey) -> None:
        ledger = self._ledger
        earlier = [ledger.get(source, page) for page in ledger.pages(source)]
        is_read = any(record and not record["error"] for record in earlier)
        has_changed = ledger.has_other_version(source, now.sha256)
        if is_read and (now.sha256 is None or (has_changed and self._is_redo)):
            cause = now.error or f"{source} has changed, and a redo reads no new file"
            warnings.warn(f"{cause}; its earlier results are kept", stacklevel=2)
            self.pages += [Job(source, page, None) for page in ledger.pages(source)]
            return
        whole = ledger.get(source, None)
        if now.opens and not self._is_redo:
            ledger.forget_other_versions(source, now.sha256)
        for page in now.pages:
            record, job = ledger.get(source, page), Job(source, page, now.sha256, now.error)
            if self._is_wanted(record or whole, has_changed):
                self.to_do.append((len(self.pages), job))
            elif not record:
                continue
            self.pages.append(job)

    def _is_wanted(self, record: Record | None, has_changed: bool) -> bool:
        if not self._is_redo:
            return not record or bool(record["error"]) or has_changed
        if not record or not records.is_doubtful(record):
            return False
        is_redone = "first_run" in record and record["run"] == self._identity
        return bool(record["error"]) or not is_redone

    def _finished(
        self, work: Work, on_finished: Callable[[Result], object]
    ) -> Iterator[tuple[int, Outcome]]:
        rank, size = self._ranks.rank, self._ranks.size
        mine = [job for _, job in self.to_do[rank::size]]
        results = work.finished(self._page(job, work) for job in mine)
        first_runs = self._first_runs()
        for _ in range(0, len(self.to_do), size):
            number, result = next(results, (0, None))
            made = result and records.make(result, mine[number].sha256, self._identity)
            for sender, (index, record) in enumerate(self._ranks.exchange([number, made])):
                if record and self.is_leading:
                    if first_run := first_runs.get(record["source"]):
                        record["first_run"] = first_run
                    own = result if result and sender == rank else records.as_result(record)
                    outcome = self._saved(Outcome(own, record))
                    on_finished(own)
                    yield index * size + sender, outcome

    def _first_runs(self) -> dict[str, Identity]:
        redone = self._ledger if self._is_redo else ()
        return {record["source"]: records.first_run(record) for record in redone}

    def _saved(self, outcome: Outcome) -> Outcome:
        record = outcome.record
        if not self._file or self._file.append(record):
            return outcome
        warnings.warn(f"{record['source']} failed, so its earlier result is kept", stacklevel=2)
        earlier = self._is_redo and self._ledger.get(record["source"], record["page"])
        return Outcome(records.as_result(earlier), earlier) if earlier else outcome

    def _kept(self, job: Job) -> Outcome:
        record = self._ledger.get(job.source, job.page)
        assert record
        return Outcome(records.as_result(record), record)

    def _page(self, job: Job, work: Work) -> Page:
        if job.error:
            return Page(job.source, job.page, error=job.error)
        return one_page(job.source, job.page, work.resolution, bool(self._order.reading))
