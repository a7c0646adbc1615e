"""The current line for each page."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from mlx_rep.inputs.documents import natural
from mlx_rep.runs import records
from mlx_rep.runs.records import Record


@dataclass
class _Version:
    """One content of a file. Lines are held compressed, since most of each is the run."""

    sha256: str | None
    lines: dict[int | None, bytes] = field(default_factory=dict)


class PageIndex:
    """Holds, for each source, the lines of its latest content."""

    def __init__(self) -> None:
        self._sources: dict[str, _Version] = {}

    @classmethod
    def read(cls, path: Path) -> PageIndex:
        """Load a results file without locking or changing it."""
        index = cls()
        try:
            for _, record in records.parse(path.read_bytes()):
                index.add(record)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise ValueError(f"cannot read the results file {path}: {cause}") from error
        return index

    def add(self, record: Record) -> bool:
        """Make a line its page's current one. Returns False if a result stays over an error."""
        source = record["source"]
        page = record["page"]
        sha256 = record["sha256"]
        if record["error"]:
            pages = self.pages(source) if page is None else [page]
            if any(old and not old["error"] for old in (self.get(source, p) for p in pages)):
                return False
        self.forget_other_versions(source, sha256)
        lines = self._sources.setdefault(source, _Version(sha256)).lines
        lines.pop(None, None)  # Whatever was wrong with the file as a whole has been tried again.
        lines[page] = zlib.compress(as_line(record), 1)
        return True

    def forget_other_versions(self, source: str, sha256: str | None) -> None:
        """Drop a source's lines if they are of other content than this."""
        if self.has_other_version(source, sha256):
            del self._sources[source]

    def has_other_version(self, source: str, sha256: str | None) -> bool:
        return source in self._sources and self._sources[source].sha256 != sha256

    def rename(self, source: str, new: str) -> None:
        """Move a source's lines to a new path."""
        lines = [self.get(source, page) for page in self.pages(source)]
        del self._sources[source]
        for line in filter(None, lines):
            self.add(line | {"source": new})

    def give_a_number(self, source: str, page: int) -> None:
        """Make a source's line with no page that of this page.

        For a HEIC of several pictures, of which older files have one, with no page.
        """
        line = self.get(source, None)
        if line and not line["error"]:
            self.add(line | {"page": page})

    def first(self, source: str) -> Record | None:
        """Return the line of a source's first page, if it has any."""
        return next((self.get(source, page) for page in self.pages(source)), None)

    def sources(self) -> list[str]:
        return sorted(self._sources, key=natural)

    def pages(self, source: str) -> list[int | None]:
        lines = self._sources[source].lines if source in self._sources else {}
        return sorted(lines, key=lambda page: page or 0)

    def get(self, source: str, page: int | None) -> Record | None:
        line = self._sources[source].lines.get(page) if source in self._sources else None
        return json.loads(zlib.decompress(line)) if line else None

    def lines(self) -> Iterator[bytes]:
        """Yield the current lines as JSON, in the order of sources and pages."""
        for source in self.sources():
            yield from (zlib.decompress(self._sources[source].lines[p]) for p in self.pages(source))

    def __iter__(self) -> Iterator[Record]:
        return map(json.loads, self.lines())


def as_line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"
