"""Writing a file in one step, so that a crash leaves the old one or the new."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from boltons.fileutils import atomic_save


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a hidden draft, which then takes the file's place and its mode. A link stays a link."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    # The file's own name may be too long to add to.
    draft = target.with_name(f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}.new")
    try:
        with atomic_save(str(target), part_file=draft.name, overwrite_part=True) as file:
            yield file
    except OSError as error:
        draft.unlink(missing_ok=True)  # The library leaves it when the disk is full.
        error.filename = str(path)
        raise


def replace_file(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
