"""`mlx-rep read`"""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from mlx_rep.cli.models import other_model
from mlx_rep.cli.progress import Progress
from mlx_rep.cli.reports import write_report
from mlx_rep.cli.terminal import Output, passwords, say
from mlx_rep.inputs.documents import PageRanges
from mlx_rep.models.lazy import LazyModel
from mlx_rep.reading.document import Document, Style, files_of, refuse_an_input
from mlx_rep.reading.options import Options, reading_settings
from mlx_rep.result import Result
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.documents import document_of
from mlx_rep.runs.identity import Identity
from mlx_rep.runs.own_files import OwnFiles, Reading, distinct_names
from mlx_rep.runs.reading_worker import ReadingWorker
from mlx_rep.runs.run import Outcome, Run
from mlx_rep.runs.same_file import folded
from mlx_rep.settings import Settings


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    second = other_model(args.second_model, model, args) if args.second_model else None
    options = Options(args.check_page, args.text_layer, args.dialect, args.effort)
    config = RunConfig(
        args.prompt,
        reading_settings(settings),
        PageRanges(args.pages),
        args.dpi,
        options,
        second_model=second.origin if second else None,
        passwords=passwords(args.password),
        workers=args.workers,
    )
    style = Style(
        args.keep_headers, args.page_marks, args.figures, args.invalidate_digital_signatures
    )
    formats = list(dict.fromkeys(args.format or ["md"]))
    reported: list[Result] = []
    runs: dict[str, Identity] = {}

    def noted(outcomes: Iterable[Outcome]) -> Iterator[Result]:
        for result, record in outcomes:
            if args.output and not job.saves:
                output.write_json(record)
            if args.report:
                reported.append(result)
                runs[repr(record["run"])] = record["run"]
            yield result

    with closing(job := Progress(args, config, model.origin, args.paths)):
        count = len(job.run.sources)
        if count > 1 and not (args.to or args.output or args.report):
            raise ValueError(f"there are {count} files to read: name a folder with --to")
        folder = _Folder(args, job.run, formats, style) if args.to else None
        job.prepare(ReadingWorker(config, model, second))
        pages = noted(job.outcomes())
        if folder:
            job.note_faults(folder.write_all(pages))
        elif count == 1 and (job.saves or not args.output):
            _print(pages, formats[0], style, output)
        for _ in pages:
            pass
    if args.report and job.run.is_leading:
        document = document_of(reported, runs.values(), passwords=config.passwords)
        write_report(document, args.report, args.overwrite)
    return job.status


def _print(pages: Iterable[Result], suffix: str, style: Style, output: Output) -> None:
    """Heading levels need every page, so the text comes at the end, or at Ctrl-C."""
    read: list[Result] = []
    try:
        read.extend(pages)
    except KeyboardInterrupt:
        _write(read, suffix, style, output)
        raise
    _write(read, suffix, style, output)


def _write(pages: list[Result], suffix: str, style: Style, output: Output) -> None:
    files = files_of(Document(pages), Path(f"-.{suffix}"), style).values()
    output.write("\r\n".join(data.decode("utf-8-sig") for data in files))


class _Folder:
    """`--to`. A source's files are written when its last page has come."""

    def __init__(self, args: Namespace, run: Run, formats: list[str], style: Style) -> None:
        self._run = run
        self._style = style
        root = Path(args.to).expanduser()
        root.mkdir(parents=True, exist_ok=True)
        given = (Path(os.path.abspath(Path(path).expanduser())) for path in args.paths)
        folders = sorted(filter(os.path.isdir, given), key=lambda folder: len(folder.parts))

        def mirrored(path: Path) -> Path:
            above = next((folder for folder in folders if folder in path.parents), path.parent)
            return root / path.relative_to(above)

        wanted = {source: mirrored(Path(path)) for source, path in run.sources.items()}
        self._files = OwnFiles(root / ".mlx-rep-written", args.overwrite)
        self._names = [distinct_names(wanted, f".{suffix}", self._files) for suffix in formats]
        inputs = {folded(Path(path).resolve()): path for path in run.sources.values()}
        for path in (path for names in self._names for path in names.values()):
            refuse_an_input(path, filter(None, [inputs.get(folded(path.resolve()))]))
        for source, path in self._names[0].items():
            usual = wanted[source].with_suffix(path.suffix)
            if path != usual:
                say(f"{source} shares its name, so it goes to {path}")
            if usual not in self._names[0].values() and self._files.is_ours(usual):
                say(f"warning: {usual} is from an earlier run, and is no longer kept up to date")

    def write_all(self, pages: Iterable[Result]) -> int:
        """Returns how many files were kept as they were. What can be foreseen is raised at once."""
        plan = self._run.plan
        readings = {}
        for source, jobs in groupby(plan.pages, key=lambda job: job.source):
            own = list(jobs)
            readings[source] = Reading(source, own[0].sha256, (), source not in plan.partial)
            for names in self._names if source not in plan.stale else ():
                self._files.check(names[source], readings[source], [job.page for job in own])
        last_pages = {job.source: job.page for job in plan.pages}
        faults = 0
        held = []
        for page in pages:
            held.append(page)
            if page.page == last_pages[str(page.source)]:
                faults += not self._write(readings[str(page.source)]._replace(pages=held))
                held = []
        return faults

    def _write(self, reading: Reading) -> bool:
        paths = [names[reading.source] for names in self._names]
        if reading.source in self._run.plan.stale:
            say(f"{paths[0]} is not written: {reading.source} is no longer the file that was read")
            return False
        document = document_of(list(reading.pages), [], passwords=self._run.config.passwords)
        files: dict[Path, bytes] = {}
        is_whole = True
        for path in paths:
            try:
                files |= files_of(document, path, self._style)
            except ValueError as error:  # Its other formats are still written.
                say(error)
                is_whole = False
        try:
            self._files.write(files, reading)
        except (FileExistsError, ValueError) as error:
            say(error)
            return False
        return is_whole
