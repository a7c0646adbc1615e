"""A results file that survives a crash, a full disk, a second run and being replaced."""

from __future__ import annotations

import errno
import fcntl
import os
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import FileIO
from pathlib import Path
from weakref import WeakValueDictionary

from mlx_rep.atomic import replacing
from mlx_rep.runs import records
from mlx_rep.runs.identity import Identity, difference
from mlx_rep.runs.page_index import PageIndex, as_line
from mlx_rep.runs.records import Record

_MEANT = {
    ".md": "for Markdown, use `mlx-rep read --to FOLDER`",
    ".csv": "for a table, follow it with `mlx-rep export FILE --to FILE.csv`",
    ".txt": "for text files, follow it with `mlx-rep export FILE --sidecar txt`",
    ".html": "for a report, use --report",
}
_STREAMS = ("/dev/std", "/dev/fd/", "/proc/")
_NO_LOCKS = {errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS}
# The results files that each thread of this process has open.
_open_files: WeakValueDictionary[tuple[int, Path], ResultsFile] = WeakValueDictionary()


class ResultsFile:
    """Holds a results file open and locked, and its current lines in `index`.

    Lines are only appended. Tidying writes a new file and renames it over the old one.

    The lock is on the file itself, so the system frees it however the process ends. Every line is
    also in `index`, from which the file is made whole if another program replaces it.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._name = os.fspath(path)
        self._path = Path(path).expanduser().resolve()
        if self._name.startswith(_STREAMS) or (self._path.exists() and not self._path.is_file()):
            raise ValueError(f"cannot keep results in {path}: it is not an ordinary file")
        if meant := _MEANT.get(Path(path).suffix.lower()):
            warnings.warn(f"{path} will hold JSON lines; {meant}", stacklevel=2)
        self.index = PageIndex()
        self._runs: list[tuple[int, Identity]] = []  # Each distinct run, with its first line.
        self._written: set[tuple[str, int | None]] = set()
        self._was_taken_over = False
        # An interrupted notebook cell leaves its run open. To run the cell again is to end that.
        if earlier := _open_files.pop((threading.get_ident(), self._path), None):
            earlier.give_way()
        with self._writing():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._lock(self._path)
        _open_files[threading.get_ident(), self._path] = self
        try:
            for number, record in self._read():
                self.index.add(record)
                if all(run != records.first_run(record) for _, run in self._runs):
                    self._runs.append((number, records.first_run(record)))
        except ValueError as error:
            self.close()
            raise self._refusal(error) from None

    def close(self) -> None:
        self._file.close()

    def give_way(self) -> None:
        """Close the file for a later run of this thread. Any further write is an error."""
        self._was_taken_over = True
        self.close()

    @property
    def runs(self) -> list[Identity]:
        """The distinct runs that began the file's lines."""
        return [run for _, run in self._runs]

    def require(self, run: Identity) -> None:
        """Refuse to go on with a file that another run began."""
        for number, theirs in self._runs:
            if differing := difference(theirs, run):
                raise self._refusal(f"line {number} was made with {differing}")

    def append(self, record: Record) -> bool:
        """Save a line. Returns False, and doesn't, for an error over a finished result."""
        if not self.index.add(record):
            return False
        self._written.add((record["source"], record["page"]))
        if self._is_untouched():
            with self._writing():
                _append(self._file, [as_line(record)])
            self._stamp = _stamp(os.fstat(self._file.fileno()))
        self._follow()
        return True

    def tidy(self) -> None:
        """Leave one line for each input and page, in order."""
        self._follow()
        self._file.seek(0)
        with open(self._file.fileno(), "rb", closefd=False) as file:
            is_tidy = all(file.readline() == line for line in self.index.lines())
            is_tidy = is_tidy and not file.read(1)
        if not is_tidy:
            self._rewrite()

    def _is_untouched(self) -> bool:
        """Whether the file at our path is the one that we last wrote, unchanged."""
        if self._was_taken_over:
            raise ValueError(f"{self._name} has been taken over by a later run")
        return self._path.exists() and _stamp(self._path.stat()) == self._stamp

    def _follow(self) -> None:
        """If another program has changed the file, merge its lines with ours and write it anew.

        Editors and sync clients rename a new file over the old, or write into it.
        """
        while not self._is_untouched():
            self._file.close()
            try:
                with self._writing():
                    self._file = self._lock(self._path)
                for _, theirs in self._read():
                    self._merge(theirs)
                self._rewrite()
            except (OSError, ValueError) as error:
                raise OSError(
                    f"{self._name} was replaced during the run, and can't be used: {error}; "
                    f"the results so far are in {self._rescue()}"
                ) from error

    def _merge(self, theirs: Record) -> None:
        """Take in a line of the changed file.

        Their line may have been corrected by hand, so it wins unless ours is a newer reading.
        """
        key = theirs["source"], theirs["page"]
        ours = self.index.get(*key) if key in self._written else None
        is_stale = self.index.has_other_version(theirs["source"], theirs["sha256"])
        if not is_stale and (not ours or ours.get("first_run") == theirs.get("first_run")):
            self.index.add(theirs)

    def _rescue(self) -> str:
        """Save the index in a new file, and return its path."""
        folder = self._path.parent if os.access(self._path.parent, os.W_OK) else None
        with tempfile.NamedTemporaryFile(
            prefix=f"{self._path.stem}-rescued-", suffix=".jsonl", dir=folder, delete=False
        ) as file:
            file.writelines(self.index.lines())
        return file.name

    def _read(self) -> Iterator[tuple[int, Record]]:
        self._stamp = _stamp(os.fstat(self._file.fileno()))
        self._file.seek(0)
        return records.parse(self._file.read())

    def _rewrite(self) -> None:
        """Put the index in the file's place. The draft is locked first, so no run can slip in."""
        with self._writing(), ExitStack() as on_error:
            with replacing(self._path) as draft:
                file = on_error.enter_context(FileIO(os.dup(draft.fileno()), "a+"))
                self._lock_if_possible(file)
                _append(file, self.index.lines())
                stamp = _stamp(os.fstat(file.fileno()))
            on_error.pop_all()
        self._file.close()
        self._file = file
        self._stamp = stamp

    def _lock(self, path: Path) -> FileIO:
        """Open a file for appending and lock it, or raise if another run has it."""
        file = FileIO(path, "a+")
        try:
            self._lock_if_possible(file)
            # Another run may have renamed a new file into place since we opened this one.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        except BlockingIOError:
            pass
        file.close()
        raise ValueError(f"{self._name} is in use by another run")

    def _lock_if_possible(self, file: FileIO) -> None:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            message = (
                f"the volume of {self._name} has no locks, so start no second run on that file"
            )
            warnings.warn(message, stacklevel=1)

    def _refusal(self, cause: object) -> ValueError:
        return ValueError(f"will not resume {self._name}: {cause}; choose another --output")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"cannot write {self._name}: {error.strerror}; no earlier line is lost"
            ) from error


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _append(file: FileIO, lines: Iterable[bytes]) -> None:
    """Write all the lines through to the disk, or else leave the file as it was."""
    size = file.seek(0, os.SEEK_END)
    try:
        for data in lines:
            while data:
                data = data[file.write(data) :]
        _sync(file)
    except OSError:
        file.truncate(size)
        raise


def _sync(file: FileIO) -> None:
    """Wait until the file is on the disk.

    On a Mac, `fsync` leaves the data in the drive's own cache. Some volumes offer no more.
    """
    try:
        fcntl.fcntl(file, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined, unused-ignore]
    except (AttributeError, OSError):
        os.fsync(file.fileno())
