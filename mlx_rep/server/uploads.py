"""The routes that take a file. No upload stays on disk."""

from __future__ import annotations

import asyncio
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from mlx_rep.extraction.wanted import schema_text, wanted_by
from mlx_rep.inputs.documents import PageRanges
from mlx_rep.models.lazy import LazyModel
from mlx_rep.models.model import Model
from mlx_rep.reading.options import EFFORT
from mlx_rep.server import docling
from mlx_rep.server.bodies import hung_up, pieces_of
from mlx_rep.server.docling import Form
from mlx_rep.server.documents import Upload
from mlx_rep.server.errors import ApiError, require
from mlx_rep.server.worker import Worker

_AT_ONCE = max((os.cpu_count() or 1) // 2, 2)  # Documents. The others wait their turn.

Work = Callable[[Upload], dict[str, Any]]


class Uploads:
    """Holds the threads in which documents are read. `model` extracts, and `reader` reads."""

    def __init__(self, worker: Worker, model: Model, reader: LazyModel) -> None:
        self._worker = worker
        self._model = model
        self._reader = reader
        self._threads = ThreadPoolExecutor(_AT_ONCE)

    async def convert(self, request: Request) -> dict[str, Any]:
        """As docling-serve's `/v1/convert/file`."""
        return await self._serve(request, self._conversion)

    async def extract(self, request: Request) -> dict[str, Any]:
        return await self._serve(request, self._extraction)

    def _conversion(self, form: Form) -> Work:
        asked = docling.conversion_of(form)

        def work(upload: Upload) -> dict[str, Any]:
            began = time.perf_counter()
            pages = upload.read(asked.ranges, asked.effort)
            return docling.reply(upload.name, pages, asked, time.perf_counter() - began)

        return work

    def _extraction(self, form: Form) -> Work:
        last = {name: values[-1] for name, values in form.items()}
        given = [name for name in ("schema", "json_schema", "fields") if name in last]
        require(len(given) == 1, "schema", "give either a JSON schema, or fields")
        schema = _checked(given[0], schema_text, last[given[0]])
        _checked(given[0], wanted_by, schema)
        ranges = _checked("pages", PageRanges, last.get("pages"))
        effort = _checked(
            "effort", lambda own: EFFORT.check("effort", own), last.get("effort", "fast")
        )
        warnings = docling.unused(form, {*given, "pages", "effort"})

        def work(upload: Upload) -> dict[str, Any]:
            found = upload.extract(self._model, schema, ranges, effort)
            return found.to_dict() | {"warnings": warnings}

        return work

    async def _serve(self, request: Request, plan: Callable[[Form], Work]) -> dict[str, Any]:
        with self._worker.place_for_an_upload(), TemporaryDirectory(prefix="mlx-rep-") as folder:
            path = Path(folder, "upload")
            name, form = await _received(request, path)
            work = await asyncio.to_thread(plan, form)
            upload = Upload(path, name, self._worker, self._reader)
            watcher = asyncio.create_task(hung_up(request))
            watcher.add_done_callback(lambda _: upload.hang_up())
            try:
                return await asyncio.wrap_future(self._threads.submit(work, upload))
            except ValueError as error:  # Such as a reader that can't be loaded.
                raise ApiError(500, str(error)) from error
            finally:
                watcher.cancel()


async def _received(request: Request, path: Path) -> tuple[str, Form]:
    """Write the one file of a form to a path. Returns its name, and the other fields."""
    is_a_form = request.headers.get("content-type", "").startswith("multipart/form-data")
    require(is_a_form, "files", "the body must be multipart/form-data")
    try:
        form = await MultiPartParser(request.headers, pieces_of(request)).parse()
    except (MultiPartException, ValueError) as error:
        raise ApiError(400, f"the form can't be read: {error}") from error
    try:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        require(len(files) == 1, "files", f"send one file in each request, not {len(files)}")
        with path.open("wb") as copy:
            await asyncio.to_thread(shutil.copyfileobj, files[0].file, copy)
    finally:
        await form.close()
    texts = {name: [v for v in form.getlist(name) if isinstance(v, str)] for name in form}
    return Path(files[0].filename or "upload").name[:255], {n: v for n, v in texts.items() if v}


def _checked(field: str, check: Callable[[Any], Any], value: Any) -> Any:
    try:
        return check(value)
    except (ValueError, TypeError, RecursionError) as error:
        raise ApiError(400, f"{field}: {error}"[:1000], field) from error
