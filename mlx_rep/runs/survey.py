"""Finding the files under some paths, and the pages that each holds."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mlx_rep.inputs.documents import PagedFile, PageRanges, expand, natural
from mlx_rep.inputs.images import reading
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.sources import Source, as_path, describe
from mlx_rep.runs.records import Record

_DATALESS = 0x40000000  # macOS's flag for a file whose content is only in the cloud.


class Survey(NamedTuple):
    """A file as it is now.

    `sha256` is None if its bytes can't be read, and `error` says why it can't be opened. `primary`
    is the picture that a program which knows no pages would see. `stamp` is the file's size and
    times, by which it is known again without being read.
    """

    sha256: str | None
    page_count: int | None = None
    error: str | None = None
    primary: int = 1
    stamp: list[int] | None = None

    def pages(self, ranges: PageRanges) -> list[int | None]:
        return [*ranges.within(self.page_count)] if self.page_count else [None]


def files_in(
    given: Iterable[Source], skip: Callable[[Path], object] = lambda _: None, videos: bool = False
) -> list[str]:
    """List the pictures and PDFs under these paths in natural order. Other files go to `skip`."""
    names = []
    for source in given:
        if not (path := as_path(source)):
            raise ValueError(f"a run that is saved needs files or folders, not {describe(source)}")
        if not os.path.lexists(path):
            raise FileNotFoundError(f"cannot read {source!s}: there is no such file or folder")
        names.append(str(path))
    # Absolute, so that a run resumes from any folder; not resolved, so that a link keeps its name.
    found = {os.path.abspath(str(file)) for name in names for file in expand(name, skip, videos)}
    if not found:
        raise ValueError(f"there is no picture or PDF in {', '.join(names)}")
    return sorted(found, key=natural)


def survey(source: str, earlier: Record | None, passwords: Passwords | None = None) -> Survey:
    """Find a file's hash and its count of pages.

    A file that is as an `earlier` line found it is not read: iCloud would download it.
    """
    sha256 = None
    try:
        with reading(source):
            status = Path(source).stat()
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            # Moving a file's content to the cloud changes the last of those.
            compared = 2 if getattr(status, "st_flags", 0) & _DATALESS else 3
            known = earlier.get("file", {}) if earlier and not earlier["error"] else {}
            if earlier and (known.get("stamp") or [])[:compared] == stamp[:compared]:
                return Survey(earlier["sha256"], known["pages"], stamp=known["stamp"])
            sha256 = _digest(Path(source))
        with closing(PagedFile(source, passwords)) as file:
            return Survey(sha256, file.count, primary=file.primary, stamp=stamp)
    except (OSError, ValueError) as error:
        return Survey(sha256, error=str(error))


def _digest(path: Path) -> str:
    if not path.is_file():
        raise ValueError("it is not an ordinary file, or a folder that can be listed")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
