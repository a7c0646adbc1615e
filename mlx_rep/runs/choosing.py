"""Choosing results by their files' names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from mlx_rep.runs.same_file import canonical, folded
from mlx_rep.settings.kinds import Strings

DOUBTFUL = "doubtful"


def redo_names(redo: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """Check `redo`, and return it as names of files, among which "doubtful" may be."""
    given = redo if isinstance(redo, Iterable) and not isinstance(redo, str) else [redo]
    names = [os.fspath(name) if isinstance(name, os.PathLike) else name for name in given]
    checked = Strings().check("redo", names)
    if not checked:
        raise ValueError("redo must be 'doubtful', or name at least one file")
    return checked


def named(sources: Sequence[str], names: Iterable[str]) -> set[str]:
    """The sources that these paths, ends of paths or patterns name. Each must name one at least."""
    chosen: set[str] = set()
    for name in names:
        ending = os.sep + folded(os.path.normpath(name)).lstrip(os.sep)
        path = canonical(os.path.abspath(name))
        is_a_file = os.path.lexists(name)
        found = {s for s in sources if is_a_file and canonical(s) == path}
        found = found or {s for s in sources if folded(s).endswith(ending)}
        found = found or {s for s in sources if fnmatchcase(folded(s), "*" + ending)}
        if not found:
            raise ValueError(f"{name!r} names no file of this run")
        chosen |= found
    return chosen
