"""Writing files beside people's own, without ever putting less in the place of more."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mlx_rep.atomic import replace_file
from mlx_rep.result import Result
from mlx_rep.runs.completeness import Completeness, is_less
from mlx_rep.runs.same_file import folded, is_same_file


class Reading(NamedTuple):
    """What a file is made from. `is_complete` says that these are all of the source's pages."""

    source: str
    sha256: str | None
    pages: Sequence[Result] = ()
    is_complete: bool = True


class OwnFiles:
    """Writes files, and holds a register of them by which to refuse a harmful replacement.

    A file that we wrote is replaced only by a reading of the same source that is as whole.

    `register` has a line for each file written: its digest, so that an edited one is no longer
    ours, and what it was made from. Earlier releases wrote the digest alone.
    """

    def __init__(self, register: Path, overwrite: bool) -> None:
        self._register = register
        self._overwrite = overwrite
        self._written: dict[str, list[dict[str, Any]]] = {}
        for line in register.read_text("ascii").splitlines() if register.exists() else ():
            digest, _, facts = line.partition(" ")
            with suppress(ValueError):  # A crash may have torn the last line.
                self._written.setdefault(digest, []).extend([json.loads(facts)] if facts else [])

    def is_ours(self, path: Path) -> bool:
        """Whether the file is just as we wrote it."""
        return path.is_file() and _digest(path.name, path.read_bytes()) in self._written

    def holds(self, path: Path, source: str) -> bool:
        """Whether the last that we wrote there was a reading of this source."""
        facts = self._facts(path)
        return bool(facts and is_same_file(facts["source"], source))

    def check(self, path: Path, reading: Reading, pages: Collection[int | None] = ()) -> None:
        """Raise FileExistsError if a reading of these `pages` could never replace the file."""
        if self._overwrite or not os.path.lexists(path):
            return
        if not self.is_ours(path):
            raise _refusal(path, "is not as mlx-rep wrote it")
        if not (facts := self._facts(path)):
            return
        is_unchanged = facts["sha256"] == reading.sha256
        if not is_unchanged and not is_same_file(facts["source"], reading.source):
            raise _refusal(path, f"holds another file's reading, that of {facts['source']}")
        lost = [page for page, rank, _ in facts["pages"] if rank and page not in pages]
        if pages and lost and not reading.is_complete:
            raise _refusal(path, f"has page {lost[0]}, which this run leaves out")

    def write(self, files: Mapping[Path, bytes], reading: Reading) -> None:
        """Write all of these files, or raise FileExistsError and write none."""
        changed = [p for p, data in files.items() if not p.is_file() or p.read_bytes() != data]
        for path in changed:
            self.check(path, reading, [page.page for page in reading.pages])
            if not self._overwrite and path.exists():
                self._check_is_as_whole(path, reading)
        for path, data in files.items():
            if path in changed or self.is_ours(path):
                self._note(path, data, reading)
            if path in changed:
                replace_file(path, data)

    def _check_is_as_whole(self, path: Path, reading: Reading) -> None:
        """Raise FileExistsError if the file has more of any page than this reading."""
        facts = self._facts(path)
        if not facts:
            raise _refusal(path, "differs from this reading, and its source was not noted")
        pages = {page.page or 1: page for page in reading.pages}
        has_changed = facts["sha256"] != reading.sha256
        has_failed = any(page.error for page in reading.pages)
        for number, *completeness in facts["pages"]:
            new_page = pages.get(number or 1)
            if new_page is None and has_changed and not has_failed:
                continue  # The file has become shorter.
            if new_page and has_changed and not new_page.doubts and not new_page.error:
                continue  # The page itself may have become blank.
            if is_less(new_page or Result(error="missing"), Completeness(*completeness)):
                raise _refusal(path, f"has more of page {number or 1} than this reading")

    def _facts(self, path: Path) -> dict[str, Any] | None:
        """Return what the register says that the file was made from, if it says."""
        if not path.is_file():
            return None
        known = self._written.get(_digest(path.name, path.read_bytes()), [])
        here = [facts for facts in known if folded(facts["path"]) == folded(self._relative(path))]
        return (here or known)[-1] if known else None

    def _relative(self, path: Path) -> str:
        return os.path.relpath(path, self._register.parent)

    def _note(self, path: Path, data: bytes, reading: Reading) -> None:
        """Add a file to the register. This comes before writing it, in case of a crash."""
        pages = [[page.page, *Completeness.of(page)] for page in reading.pages]
        facts = {
            "path": self._relative(path),
            "source": reading.source,
            "sha256": reading.sha256,
            "pages": pages,
        }
        known = self._written.setdefault(digest := _digest(path.name, data), [])
        if known[-1:] != [facts]:
            known.append(facts)
            with self._register.open("a") as register:
                register.write(f"\n{digest} {json.dumps(facts)}\n")


def distinct_names(wanted: Mapping[str, Path], suffix: str, files: OwnFiles) -> dict[str, Path]:
    """Return a different file name for each source.

    `a.png` gives `a.txt`; beside `a.jpg`, `a.png.txt`; and beside another `a.png`, a number.

    A source keeps the name that it has, so that no old file is left beside a new one.
    """
    names = {}
    for source, path in wanted.items():
        usual = path.with_suffix(suffix), path.with_name(path.name + suffix)
        numbered = (path.with_name(f"{path.name}-{number}{suffix}") for number in range(2, 10))
        if held := next((name for name in (*usual, *numbered) if files.holds(name, source)), None):
            names[source] = held
    sharers = Counter(folded(path.with_suffix(suffix)) for path in wanted.values())
    taken = set(map(folded, names.values()))
    for source, path in wanted.items():
        if source in names:
            continue
        is_alone = sharers[folded(path.with_suffix(suffix))] == 1
        stem = path.stem if is_alone else path.name
        name = path.with_name(stem + suffix)
        number = 1
        while folded(name) in taken or (not is_alone and sharers[folded(name)] == 1):
            number += 1
            name = path.with_name(f"{stem}-{number}{suffix}")
        names[source] = name
        taken.add(folded(name))
    return names


def _refusal(path: Path, cause: str) -> FileExistsError:
    return FileExistsError(f"{path} {cause}; --overwrite replaces it")


def _digest(name: str, data: bytes) -> str:
    return hashlib.sha256(os.fsencode(name) + b"\0" + data).hexdigest()[:32]
