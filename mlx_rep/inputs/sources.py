"""Getting the bytes of an image from wherever it is."""

from __future__ import annotations

import base64
import io
import os
import threading
from concurrent.futures import Future, TimeoutError
from pathlib import Path
from typing import IO, Any, TypeAlias
from urllib.parse import unquote_to_bytes

from PIL import Image

Source: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image

MAX_DOWNLOAD_BYTES = 256 * 2**20
MAX_DOWNLOAD_SECONDS = 120.0


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def _is_data_uri(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith("data:")


def as_path(source: object) -> Path | None:
    """The path that a source names, if it names one."""
    if not isinstance(source, (str, os.PathLike)) or is_url(source) or _is_data_uri(source):
        return None
    return Path(os.path.expanduser(source))  # noqa: PTH111  (Path's raises on an unknown user)


def is_on_disk(source: object) -> bool:
    """Whether it is a file or a folder that another process would find, unlike a pipe."""
    path = as_path(source)
    if not path or str(path).startswith(("/dev/fd/", "/dev/std", "/proc/")):
        return False
    return os.path.isfile(path) or os.path.isdir(path)  # noqa: PTH113


def detached(source: Any) -> Source:
    """The source itself, or all the bytes of an open file, which its owner may close."""
    if not hasattr(source, "read"):
        return source
    if isinstance(source, io.TextIOBase):
        raise TypeError("an open file must be in binary mode: open it with 'rb'")
    if source.seekable():
        source.seek(0)
    return source.read()


def describe(source: object) -> str:
    """A short name for messages."""
    if _is_data_uri(source):
        return "the data: URI"
    if isinstance(source, (str, os.PathLike)):
        return os.fspath(source)
    return getattr(source, "filename", "") or "the image"


def open_source(source: object) -> IO[bytes]:
    source = detached(source)
    if path := as_path(source):
        file = path.open("rb")
        if file.seekable():
            return file
        with file:
            return io.BytesIO(file.read())
    if isinstance(source, (bytes, bytearray, memoryview)):
        return io.BytesIO(source)
    if not isinstance(source, str):
        raise TypeError(
            f"an image must be a path, a URL, bytes, an open file or a PIL image, "
            f"not {type(source).__name__}"
        )
    if is_url(source):
        return io.BytesIO(_download(source))
    header, _, payload = source.partition(",")
    data = unquote_to_bytes(payload)
    return io.BytesIO(base64.b64decode(data) if header.lower().endswith(";base64") else data)


def _download(url: str) -> bytes:
    """Fetch in a thread, since a socket's timeout doesn't bound a server that trickles."""
    import requests

    outcome: Future[bytes] = Future()
    abandoned = threading.Event()
    too_large = f"the download is over the limit of {MAX_DOWNLOAD_BYTES:,} bytes"

    def fetch() -> None:
        headers = {"User-Agent": "mlx-rep"}
        data = bytearray()
        try:
            with requests.get(url, headers=headers, stream=True, timeout=MAX_DOWNLOAD_SECONDS) as r:
                r.raise_for_status()
                if int(r.headers.get("Content-Length", 0)) > MAX_DOWNLOAD_BYTES:
                    raise ValueError(too_large)
                for chunk in r.iter_content(2**16):
                    data += chunk
                    if len(data) > MAX_DOWNLOAD_BYTES or abandoned.is_set():
                        raise ValueError(too_large)
            outcome.set_result(bytes(data))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        return outcome.result(MAX_DOWNLOAD_SECONDS)
    except TimeoutError:
        raise ValueError(f"the download took over {MAX_DOWNLOAD_SECONDS:g} seconds") from None
    finally:
        abandoned.set()
