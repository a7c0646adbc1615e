"""`mlx-rep read`"""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from mlx_rep.cli.many import Progress
from mlx_rep.cli.reports import write_report
from mlx_rep.cli.terminal import Output, say
from mlx_rep.inputs.documents import PageRanges
from mlx_rep.models.model import Model
from mlx_rep.reading.page import reading_settings
from mlx_rep.result.document import page_markdown
from mlx_rep.runs.documents import document_of
from mlx_rep.runs.own_files import OwnFiles, distinct_names
from mlx_rep.runs.work import Order, Reading
from mlx_rep.settings import Settings


def run(args: Namespace, settings: Settings, load: Callable[[], Model], output: Output) -> int:
    ranges, reading = PageRanges(args.pages), Reading(args.check_page)
    order = Order(args.prompt, reading_settings(settings), ranges, args.dpi, reading)
    reported, runs = [], {}
    with closing(job := Progress(args, order, args.paths)):
        sources = job.run.sources
        if len(sources) > 1 and not (args.to or args.output or args.report):
            raise ValueError(f"there are {len(sources)} files to read: name a folder with --to")
        folder = _Folder(args, sources) if args.to else None
        prints_lines = bool(args.output) and not job.saves
        gap, last_pages = "", dict[str | None, int | None]()
        for result, record in job.outcomes(load):
            last_pages = last_pages or {page.source: page.page for page in job.run.pages}
            markdown = page_markdown(result)
            if folder:
                folder.add(str(result.source), markdown, result.page == last_pages[result.source])
            if prints_lines:
                output.write_json(record)
            elif not folder and len(sources) == 1 and markdown:
                output.write(gap + markdown)
                gap = "\n"
            if args.report:
                reported.append(result)
                runs[repr(record["run"])] = record["run"]
    if args.report and job.run.is_leading:
        write_report(document_of(reported, runs.values()), args.report)
    return job.status


class _Folder:
    """`--to`. Each file is written when its last page has come."""

    def __init__(self, args: Namespace, sources: list[str]) -> None:
        root, given = Path(args.to).expanduser(), [Path(os.path.abspath(p)) for p in args.paths]
        root.mkdir(parents=True, exist_ok=True)
        folders = sorted(
            (path for path in given if os.path.isdir(path)), key=lambda p: len(p.parts)
        )

        def mirrored(path: Path) -> Path:
            above = next((folder for folder in folders if folder in path.parents), path.parent)
            return root / path.relative_to(above)

        wanted = {source: mirrored(Path(source)) for source in sources}
        self._names = distinct_names(wanted, ".md")
        self._files = OwnFiles(root / ".mlx-rep-written", args.overwrite)
        self._pages: list[str] = []
        for source, path in self._names.items():
            self._files.check(path)
            if path != wanted[source].with_suffix(".md"):
                say(f"{source} shares its name, so it goes to {path}")

    def add(self, source: str, markdown: str, is_last: bool) -> None:
        self._pages += [markdown] * bool(markdown)
        if is_last:
            self._files.write(self._names[source], "\n".join(self._pages))
            self._pages = []
