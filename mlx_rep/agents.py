"""`read`, `extract` and `generate` as the tools of an MCP server."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict
from functools import wraps
from pathlib import Path
from typing import Any, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from mlx_rep.inputs.documents import PagedFile, PageRanges
from mlx_rep.models.lazy import LazyModel
from mlx_rep.reading.document import Document
from mlx_rep.reading.structure import structure
from mlx_rep.runs.read import read

_PAGES_AT_ONCE = 20

Effort = Literal["auto", "fast", "full"]


def make_server(folders: Iterable[str], model: LazyModel, reader: LazyModel) -> MCPServer:
    tools = _Tools(folders, model, reader)
    names = ", ".join(map(str, tools.folders))
    server = MCPServer(
        "mlx-rep",
        instructions=f"Reads the PDFs and pictures under {names}. For a long document, get its "
        "outline first. Tell the user of any doubts.",
    )
    one_at_a_time = threading.Lock()
    for tool in (tools.outline, tools.read_document, tools.extract_fields, tools.ask_about_picture):
        server.add_tool(
            _guarded(tool, one_at_a_time), annotations=ToolAnnotations(read_only_hint=True)
        )
    return server


class _Tools:
    """An agent is shown each method's docstring."""

    def __init__(self, folders: Iterable[str], model: LazyModel, reader: LazyModel) -> None:
        self.folders = [Path(folder).expanduser().resolve() for folder in folders]
        self._model = model
        self._reader = reader
        for folder in self.folders:
            if not folder.is_dir():
                raise ValueError(f"{folder} is not a folder")

    def outline(self, path: str) -> dict[str, Any]:
        """A PDF's or a scan's count of pages, and its headings with their levels and pages."""
        document = read(self._file(path), effort="fast")
        headings = [
            {"level": block.element.level, "text": block.element.text, "page": block.page.page or 1}
            for block in structure(document.pages)
            if block.is_heading and not block.is_furniture
        ]
        return {"pages": len(document.pages), "headings": headings, "doubts": _doubts(document)}

    def read_document(
        self, path: str, pages: str = "1-", effort: Effort = "auto", page_marks: bool = False
    ) -> dict[str, Any]:
        """Up to 20 pages of a PDF or a scan, as Markdown. `pages` is as in "1-3,7".

        If more are asked for, `next_page` says where to go on.
        """
        file = self._file(path)
        with closing(PagedFile(file)) as opened:
            wanted = [number or 1 for number in opened.numbers(PageRanges(pages))]
        some = wanted[:_PAGES_AT_ONCE]
        document = read(file, model=self._reader, pages=some, effort=effort, page_marks=page_marks)
        return {
            "markdown": document.markdown,
            "pages": some,
            "next_page": next(iter(wanted[_PAGES_AT_ONCE:]), None),
            "doubts": _doubts(document),
        }

    def extract_fields(
        self, path: str, fields: str | dict[str, Any], pages: str = "1-"
    ) -> dict[str, Any]:
        """Values that are quoted from a document, each with its page and box.

        `fields` is a JSON schema, or a list such as "seller, date:date, total:number".
        """
        from mlx_rep.runs.extract import extract  # mlx-vlm takes seconds to import.

        found: Any = extract(self._file(path), fields, model=self._model, pages=pages)
        return found.to_dict()

    def ask_about_picture(self, path: str, question: str) -> dict[str, Any]:
        """A local model's answer to a question about a picture."""
        from mlx_rep.vlm import VLM

        file = self._file(path)
        model = self._model.get()
        result = VLM(model.network, model.processor, cache_size=0).generate(question, file)
        return {"answer": result.answer, "doubts": [asdict(doubt) for doubt in result.doubts]}

    def _file(self, path: str) -> Path:
        """The file that a path leads to, if that lies under one of the folders."""
        places = [(folder / Path(path).expanduser()).resolve() for folder in self.folders]
        inside = [place for place in places if any(map(place.is_relative_to, self.folders))]
        if not inside:
            raise ValueError(f"{path} is outside the folders that this server was started with")
        if file := next(filter(Path.is_file, inside), None):
            return file
        raise ValueError(f"{path} is not a file")


def _doubts(document: Document) -> list[dict[str, Any]]:
    """A page that failed is among them."""
    doubts = []
    for page in document.pages:
        own = [(doubt.kind, doubt.message) for doubt in page.doubts]
        for kind, message in [("error", page.error)] if page.error else own:
            doubts.append({"page": page.page or 1, "kind": kind, "message": message})
    return doubts


def _guarded(tool: Callable[..., Any], lock: threading.Lock) -> Callable[..., Any]:
    """The SDK shows an agent the message of a `ToolError` alone."""

    @wraps(tool)
    def guarded(**arguments: Any) -> Any:
        try:
            with lock:
                return tool(**arguments)
        except (ValueError, OSError) as error:
            raise ToolError(str(error)) from error

    return guarded
