"""`mlx-rep extract`"""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from mlx_rep.cli.models import other_model
from mlx_rep.cli.reports import write_report
from mlx_rep.cli.terminal import Output, passwords, say
from mlx_rep.extraction.wanted import schema_text
from mlx_rep.models.lazy import LazyModel
from mlx_rep.result.extraction import Extractions
from mlx_rep.runs.export.extractions import files_of
from mlx_rep.runs.extract import ExtractionJob
from mlx_rep.runs.own_files import OwnFiles, Reading
from mlx_rep.runs.survey import files_in
from mlx_rep.settings import Settings


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    job = ExtractionJob(
        schema_text(settings.json_schema or args.fields),
        model,
        other_model(args.reader, model, args) if args.reader else None,
        args.effort,
        args.pages,
        passwords(args.password),
        settings.batch_size,
    )
    sources = files_in(args.paths)
    target = _Target(args, job.schema) if args.to else None
    found = Extractions()
    for one in tqdm(job.extractions(sources, args.output), total=len(sources), unit="document"):
        found.append(one)
        for message in [one.error] if one.error else [doubt.message for doubt in one.doubts]:
            say(message if one.error else f"{one.source}: doubt: {message}")
        if not target:
            output.write_json(one.to_dict())
    if target:
        target.write(found)
    if args.report:
        write_report(found, args.report, args.overwrite)
    failed = sum(bool(one.error) for one in found)
    doubtful = sum(bool(one.doubts) for one in found)
    say(f"{len(found) - failed} done, {failed} failed, {doubtful} doubtful")
    return int(bool(failed))


class _Target:
    """`--to`. It refuses at once to replace a file that we didn't write."""

    def __init__(self, args: Namespace, schema: str) -> None:
        self._path = Path(args.to).expanduser()
        self._schema = schema
        if args.output and self._path.resolve() == Path(args.output).expanduser().resolve():
            raise ValueError("--to names the results file itself")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._files = OwnFiles(self._path.with_name(".mlx-rep-written"), args.overwrite)
        self._reading = Reading(str(self._path.resolve()), None)
        for path in files_of([], schema, self._path):
            self._files.check(path, self._reading)

    def write(self, found: Extractions) -> None:
        self._files.write(files_of(found, self._schema, self._path), self._reading)
