"""Telling when two paths are one file."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path


def folded(path: str | os.PathLike[str]) -> str:
    """Return a path in one case and one form of accents, which a Mac's disk doesn't tell apart."""
    return unicodedata.normalize("NFC", os.fspath(path)).casefold()


def canonical(path: str) -> str:
    """Return one text for every spelling of a path. A link to a file stays a file apart."""
    return folded(Path(os.path.realpath(Path(path).parent), Path(path).name))


def is_same_file(earlier: str, now: str) -> bool:
    """Whether two paths are spellings of one file.

    On a disk that tells cases apart, two files that both exist may differ by no more.
    """
    if earlier == now:
        return True
    if canonical(earlier) != canonical(now):
        return False
    try:
        return os.path.samestat(os.lstat(earlier), os.lstat(now))
    except OSError:
        return not os.path.lexists(earlier)


def earlier_paths(earlier: Iterable[str], now: Iterable[str]) -> dict[str, str]:
    """For each path of now, the earlier one that is the same file under another spelling."""
    earlier = set(earlier)
    now = set(now)
    others = {canonical(path): path for path in sorted(earlier - now)} if now - earlier else {}
    found = ((path, others.get(canonical(path))) for path in (now - earlier if others else ()))
    return {path: other for path, other in found if other and is_same_file(other, path)}
