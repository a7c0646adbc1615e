"""From paths to the pages that they hold."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from mlx_rep.inputs.documents import PagedFile, PageRanges, expand, natural
from mlx_rep.inputs.images import reading
from mlx_rep.inputs.sources import Source, as_path, describe


class Survey(NamedTuple):
    """A file as it is now. `sha256` is None if its bytes can't be read."""

    sha256: str | None
    pages: list[int | None]
    error: str | None = None
    opens: bool = True


def files_in(given: Iterable[Source], skip: Callable[[Path], object] = lambda _: None) -> list[str]:
    names = []
    for source in given:
        if not (path := as_path(source)):
            raise ValueError(f"a run that is saved needs files or folders, not {describe(source)}")
        if not os.path.lexists(path):
            raise FileNotFoundError(f"cannot read {source!s}: there is no such file or folder")
        names.append(str(path))
    # Absolute, so that a run resumes from any folder; not resolved, so that a link keeps its name.
    found = {os.path.abspath(str(file)) for name in names for file in expand(name, skip)}
    if not found:
        raise ValueError(f"there is no picture or PDF in {', '.join(names)}")
    return sorted(found, key=natural)


def survey(source: str, ranges: PageRanges) -> Survey:
    sha256, opens = None, False
    try:
        with reading(source):
            sha256 = _digest(Path(source))
        with closing(PagedFile(source)) as file:
            opens = True
            return Survey(sha256, file.numbers(ranges))
    except (OSError, ValueError) as error:
        return Survey(sha256, [None], str(error), opens)


def _digest(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise ValueError("it is not an ordinary file, or a folder that can be listed")
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
