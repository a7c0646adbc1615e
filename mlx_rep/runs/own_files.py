"""Writing text files beside people's own, without ever taking the place of one of theirs."""

from __future__ import annotations

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path


class OwnFiles:
    """`register` lists a digest of each file written, so an edited one is no longer ours."""

    def __init__(self, register: Path, overwrite: bool) -> None:
        self._register, self._overwrite = register, overwrite
        self._ours = set(register.read_text().split()) if register.exists() else set()

    def check(self, path: Path) -> None:
        is_free = self._overwrite or not os.path.lexists(path)
        if not is_free and _digest(path.name, path.read_bytes()) not in self._ours:
            raise FileExistsError(f"{path} is not as mlx-rep wrote it; --overwrite replaces it")

    def write(self, path: Path, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        if path.is_file() and path.read_bytes() == data:
            return
        self.check(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._ours.add(digest := _digest(path.name, data))
        with self._register.open("a") as register:
            register.write(digest + "\n")
        draft = path.with_name(f".{digest}.new")
        draft.write_bytes(data)
        draft.replace(path)


def distinct_names(wanted: Mapping[str, Path], suffix: str) -> dict[str, Path]:
    """`a.png` gives `a.txt`; beside `a.jpg`, `a.png.txt`; and beside another `a.png`, a number."""
    crowds = Counter(_as_compared(path.with_suffix(suffix)) for path in wanted.values())
    names, taken = {}, set()
    for source, path in wanted.items():
        is_alone = crowds[_as_compared(path.with_suffix(suffix))] == 1
        stem, number = path.stem if is_alone else path.name, 1
        name = path.with_name(stem + suffix)
        while _as_compared(name) in taken or (not is_alone and crowds[_as_compared(name)] == 1):
            name = path.with_name(f"{stem}-{(number := number + 1)}{suffix}")
        names[source] = name
        taken.add(_as_compared(name))
    return names


def _as_compared(path: Path) -> str:
    """A Mac's disk tells neither cases nor forms of accents apart."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _digest(name: str, data: bytes) -> str:
    return hashlib.sha256(os.fsencode(name) + b"\0" + data).hexdigest()[:32]
