"""`--report`. A report ends with its own digest, by which one that we wrote is known."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from mlx_rep.atomic import replacing
from mlx_rep.result.display import Drawable


def check_report(name: str, overwrite: bool) -> None:
    """Raise an error if a report can't be written there, or would replace someone's own file."""
    path = Path(name)
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report must name an .html file, not {path}")
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: it must be a file in a folder that exists")
    if os.path.lexists(path) and not overwrite and not _is_ours(path):
        raise FileExistsError(f"{path} is not as mlx-rep wrote it; --overwrite replaces it")


def write_report(value: Drawable, name: str, overwrite: bool) -> None:
    from mlx_rep.report.html import in_pieces  # Flags are checked without it.

    check_report(name, overwrite)  # A file may have come while the model ran.
    digest = hashlib.sha256()
    with replacing(Path(name)) as file:
        for piece in in_pieces(value):
            data = piece.encode(errors="backslashreplace")
            digest.update(data)
            file.write(data)
        file.write(_seal(digest.hexdigest()))


def _is_ours(path: Path) -> bool:
    data = path.read_bytes() if path.is_file() else b""
    page = data[: -len(_seal(hashlib.sha256().hexdigest()))]
    return data == page + _seal(hashlib.sha256(page).hexdigest())


def _seal(digest: str) -> bytes:
    return f"<!-- mlx-rep {digest} -->\n".encode()
