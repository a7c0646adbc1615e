"""`review`, `accept`, `correct` and `export`, which load no model."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from mlx_rep.cli.arguments import read_text
from mlx_rep.cli.reports import write_report
from mlx_rep.cli.terminal import Output, inert, passwords, say
from mlx_rep.inputs.documents import PageRanges
from mlx_rep.reading.document import place_of, worst_first
from mlx_rep.result import Result
from mlx_rep.runs import records, reviewing
from mlx_rep.runs.choosing import named
from mlx_rep.runs.documents import document_of
from mlx_rep.runs.export.sidecars import write_sidecars
from mlx_rep.runs.export.tables import as_csv, as_json
from mlx_rep.runs.own_files import OwnFiles, Reading
from mlx_rep.runs.page_index import PageIndex
from mlx_rep.runs.records import Record
from mlx_rep.runs.results_file import ResultsFile
from mlx_rep.runs.skipped import Skipped


def review(args: Namespace, output: Output) -> int:
    count = 0
    doubtful = []
    runs = {}
    for record in PageIndex.read(Path(args.results)):
        count += 1
        if records.is_doubtful(record):
            doubtful.append(records.as_result(record))
            runs[repr(record["run"])] = record["run"]
    pages = worst_first(doubtful)
    reasons = Skipped(args.results).to_review()
    skipped = [Result(source=path, error=f"skipped: {why}") for path, why in reasons.items()]
    for page in pages + skipped:
        faults = [f"{doubt.kind}: {doubt.message}" for doubt in page.doubts]
        if page.error:
            faults.insert(0, page.error if page.source in reasons else f"error: {page.error}")
        lines = (inert(" ".join(line.splitlines())) for line in [place_of(page), *faults])
        output.write("\n    ".join(lines) + "\n")
    summary = f"{len(pages)} of {count} pages have an error or a doubt"
    say(f"{summary}, and {len(skipped)} files were skipped" if skipped else summary)
    if not args.report and any(doubt.kind == "misread" for page in pages for doubt in page.doubts):
        say("--report FILE.html shows each misread word's crop")
    if args.report:
        document = document_of(pages + skipped, runs.values(), passwords=passwords(args.password))
        write_report(document, args.report, args.overwrite)
    return 0


def accept(args: Namespace, output: Output) -> int:
    skipped = Skipped(args.results)
    with closing(_opened(args.results)) as file:
        sources = named([*file.index.sources(), *skipped.reasons], args.names)
        chosen = [r for r in _chosen(file.index, sources, args.pages) if records.is_doubtful(r)]
        for record in chosen:
            file.append(reviewing.accepted(record))
        file.tidy()
    count = len(chosen) + len(sources & skipped.to_review().keys())
    skipped.accept(sources)
    say(f"{count} accepted")
    return 0


def correct(args: Namespace, output: Output) -> int:
    with closing(_opened(args.results)) as file:
        chosen = _chosen(file.index, named(file.index.sources(), [args.name]), args.pages)
        if len(chosen) != 1:
            raise ValueError(f"{args.name} names {len(chosen)} pages: choose one, with --pages")
        if args.set:
            text = reviewing.with_fields(chosen[0], dict(pair.split("=", 1) for pair in args.set))
        else:
            text = args.text if args.text_file is None else read_text(args.text_file, "text file")
        file.append(reviewing.corrected(chosen[0], text))
        file.tidy()
    say("1 corrected")
    return 0


def export(args: Namespace, output: Output) -> int:
    path = Path(args.results)
    index = PageIndex.read(path)
    files = OwnFiles(path.with_name(f".{path.name}.exported"), args.overwrite)
    if args.to:
        _write_table(index, path, Path(args.to), files)
    tally = Counter[str]()
    if args.sidecar:
        for fault in write_sidecars(index, "." + args.sidecar.lstrip("."), files, args.overwrite):
            tally["failed" if fault else "written"] += 1
            if fault:
                say(fault)
        say(f"{tally['written']} sidecars written, {tally['failed']} not")
    return 1 if tally["failed"] else 0


def _write_table(index: PageIndex, results: Path, table: Path, files: OwnFiles) -> None:
    if table.exists() and results.samefile(table):
        raise ValueError("--to names the results file itself")
    as_table = as_csv if table.suffix.lower() == ".csv" else as_json
    data, count = as_table(index, Skipped(results).reasons)
    files.write({table: data}, Reading(str(results.resolve()), None))
    say(f"{count} rows in {table}")


def _opened(name: str) -> ResultsFile:
    PageIndex.read(Path(name))  # It says why a file can't be used, and makes none.
    return ResultsFile(name)


def _chosen(index: PageIndex, sources: Iterable[str], pages: str | None) -> list[Record]:
    ranges = PageRanges(pages)
    lines = (index.get(source, page) for source in sources for page in index.pages(source))
    return [line for line in lines if line and (line["page"] or 1) in ranges]
