"""A results file that survives a crash, a full disk and a second run."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from mlx_rep.inputs.text_files import decode
from mlx_rep.runs import records
from mlx_rep.runs.records import Record

_START = '{"format": '


class ResultsFile:
    """Lines are only appended. Tidying writes a new file and renames it over the old one.

    The lock is on the file itself, so the system frees it however the process ends.
    """

    def __init__(self, path: str, run: Record) -> None:
        self._name, self._path, self._run = path, Path(path).resolve(), run
        if self._path.exists() and not self._path.is_file():
            raise ValueError(f"cannot keep results in {path}: it is not an ordinary file")
        with self._writing():
            self._file = self._lock(self._path)

    def close(self) -> None:
        self._file.close()

    def tidy(self) -> list[Record]:
        """Check every line, leave one for each input and page, and return those."""
        self._file.seek(0)
        data = self._file.read()
        kept = records.current(self._parse(data))
        if (tidied := b"".join(map(_line, kept))) != data:
            self._replace(tidied)
        return kept

    def append(self, record: Record) -> None:
        with self._writing():
            _append(self._file, _line(record))

    def _parse(self, data: bytes) -> Iterator[Record]:
        refusal = f"will not resume {self._name}"
        try:
            lines = decode(data.rstrip(b"\0") if data.startswith(b"{") else data).split("\n")
        except ValueError as error:
            raise ValueError(f"{refusal}, which is not a results file: {error}") from None
        filled = [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
        for number, line in filled:
            try:
                record = json.loads(line)
            except ValueError:
                if number == filled[-1][0] and _START.startswith(line[: len(_START)]):
                    return  # Torn by a crash. Its input will be read again.
                record = None
            try:
                records.check(record, self._run)
            except ValueError as error:
                raise ValueError(
                    f"{refusal}: line {number} {error}; choose another --output"
                ) from None
            yield record

    def _replace(self, data: bytes) -> None:
        draft = self._path.with_name(f".{self._path.name}.new")
        with self._writing():
            file = self._lock(draft)
            try:
                file.truncate(0)
                _append(file, data)
                draft.chmod(self._path.stat().st_mode)
                draft.replace(self._path)
            except OSError:
                file.close()
                draft.unlink()
                raise
        self._file.close()
        self._file = file

    def _lock(self, path: Path) -> FileIO:
        file = FileIO(path, "a+")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Another run may have renamed a new file into place since we opened this one.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        except BlockingIOError:
            pass
        file.close()
        raise ValueError(f"{self._name} is in use by another run")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"cannot write {self._name}: {error.strerror}; no earlier line is lost"
            ) from error


def _line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _append(file: FileIO, data: bytes) -> None:
    """All of `data`, on the disk, or none of it."""
    size = file.seek(0, os.SEEK_END)
    try:
        while data:
            data = data[file.write(data) :]
        os.fsync(file.fileno())
    except OSError:
        file.truncate(size)
        raise
