"""Which pages a run reads, which it keeps, and which it takes from a twin."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from mlx_rep.inputs.documents import PageRanges
from mlx_rep.runs import records
from mlx_rep.runs.identity import Identity
from mlx_rep.runs.page_index import PageIndex
from mlx_rep.runs.records import Record
from mlx_rep.runs.survey import Survey


class Job(NamedTuple):
    """A page of a run. `file` is for its line, and `error` says why it can't be read."""

    source: str
    page: int | None
    sha256: str | None
    error: str | None = None
    file: dict[str, Any] | None = None


class Redo(NamedTuple):
    """A run that reads only the doubtful pages again, or those of some sources, or both."""

    doubtful: bool
    sources: Collection[str]


class Plan:
    """Holds every page in order, with the places of those that are not simply kept.

    `twins` has, for a page of a file that is a copy, the page whose result it takes. `stale` has
    the sources whose results are of an earlier content, and `partial` those that lack some pages.
    """

    def __init__(
        self, index: PageIndex, identity: Identity, ranges: PageRanges, redo: Redo | None
    ) -> None:
        self.pages: list[Job] = []
        self.to_do: list[tuple[int, Job]] = []
        self.twins: dict[int, Job] = {}
        self.stale: set[str] = set()
        self.partial: set[str] = set()
        self._index = index
        self._identity = identity
        self._ranges = ranges
        self._redo = redo
        self._by_content: dict[tuple[str | None, int | None], Job] = {}

    def add(self, source: str, now: Survey) -> None:
        """Add a file's pages as it is `now`, each to be read or to be kept."""
        index = self._index
        earlier = [index.get(source, page) for page in index.pages(source)]
        is_read = any(record and not record["error"] for record in earlier)
        has_changed = index.has_other_version(source, now.sha256)
        if is_read and (now.sha256 is None or (has_changed and self._redo)):
            cause = now.error or f"{source} has changed, and a redo reads no new file"
            warnings.warn(f"{cause}; its earlier results are kept", stacklevel=2)
            self.pages += [Job(source, page, None) for page in index.pages(source)]
            self.stale.add(source)
            return
        if self._redo and not earlier:
            return
        if not now.error and not self._redo:
            index.forget_other_versions(source, now.sha256)
            if has_changed:
                self._keep_corrections(filter(None, earlier), now)
            has_changed = False
        if now.page_count and not has_changed:
            index.give_a_number(source, now.primary)
        failure = index.get(source, None) if now.page_count else None
        for job in self._jobs(source, now):
            record = index.get(source, job.page)
            if self._is_wanted(record or failure, has_changed):
                self._add_to_do(job)
            elif record:
                self.pages.append(job)
                self._offer_as_twin(job, record)
            elif self._identity.get("task") == "read":
                self.pages.append(job._replace(error="no run has read it yet, and a redo doesn't"))

    def find_twins(self) -> None:
        """Once all files are added: take off the list each page whose content another has."""
        to_do = []
        for place, job in self.to_do:
            twin = job if job.error else self._by_content.setdefault((job.sha256, job.page), job)
            if twin is job:
                to_do.append((place, job))
            else:
                self.twins[place] = twin
        self.to_do = to_do

    def _jobs(self, source: str, now: Survey) -> list[Job]:
        """Return a job for each wanted page of a file, and note if the file has others."""
        try:
            pages = now.pages(self._ranges)
        except ValueError as error:
            self.partial.add(source)
            return [Job(source, None, now.sha256, f"cannot read {source}: {error}")]
        if len(pages) < (now.page_count or 1):
            self.partial.add(source)
        return [Job(source, page, now.sha256, now.error, _file_of(now)) for page in pages]

    def _keep_corrections(self, earlier: Iterable[Record], now: Survey) -> None:
        """Carry what a person wrote over to the file's new content, and tell them."""
        for record in filter(records.was_corrected, earlier):
            self._index.add(records.for_new_content(record, now.sha256, _file_of(now)))
            warnings.warn(
                f"{record['source']} has changed since you corrected it. Your text is kept: "
                "accept it, or name the file in a redo to have it read again",
                stacklevel=2,
            )

    def _add_to_do(self, job: Job) -> None:
        self.to_do.append((len(self.pages), job))
        self.pages.append(job)

    def _offer_as_twin(self, job: Job, record: Record) -> None:
        if not self._redo and not record["error"]:
            self._by_content.setdefault((job.sha256, job.page), job)

    def _is_wanted(self, record: Record | None, has_changed: bool) -> bool:
        """Whether a page with this earlier line is to be read."""
        if not self._redo:
            return not record or bool(record["error"]) or has_changed
        if not record:
            return False
        is_named = record["source"] in self._redo.sources
        if records.was_corrected(record):
            return is_named
        if not is_named and not (self._redo.doubtful and records.is_doubtful(record)):
            return False
        return bool(record["error"]) or not records.was_redone(record, self._identity)


def _file_of(now: Survey) -> dict[str, Any] | None:
    """Return what a line keeps of its file."""
    return {"pages": now.page_count, "stamp": now.stamp} if now.stamp else None
