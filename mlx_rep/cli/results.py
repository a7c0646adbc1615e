"""`mlx-rep review` and `mlx-rep export`, which load no model."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from pathlib import Path

from mlx_rep.cli.reports import write_report
from mlx_rep.cli.terminal import Output, inert, say
from mlx_rep.result.document import place_of, worst_first
from mlx_rep.runs import records
from mlx_rep.runs.documents import document_of
from mlx_rep.runs.export import write_csv, write_sidecars
from mlx_rep.runs.ledger import Ledger
from mlx_rep.runs.own_files import OwnFiles


def review(args: Namespace, output: Output) -> int:
    count, doubtful, runs = 0, [], {}
    for record in Ledger.read(Path(args.results)):
        count += 1
        if records.is_doubtful(record):
            doubtful.append(records.as_result(record))
            runs[repr(record["run"])] = record["run"]
    pages = worst_first(doubtful)
    for page in pages:
        faults = [f"error: {page.error}"] * bool(page.error)
        faults += [f"{doubt.kind}: {doubt.message}" for doubt in page.doubts]
        lines = (inert(" ".join(line.splitlines())) for line in [place_of(page), *faults])
        output.write("\n    ".join(lines) + "\n")
    say(f"{len(pages)} of {count} pages have an error or a doubt")
    if args.report:
        write_report(document_of(pages, runs.values()), args.report)
    return 0


def export(args: Namespace, output: Output) -> int:
    ledger, tally = Ledger.read(path := Path(args.results)), Counter[str | None]()
    if args.to:
        if Path(args.to).exists() and path.samefile(args.to):
            raise ValueError("--to names the results file itself")
        say(f"{write_csv(map(records.as_result, ledger), Path(args.to))} rows in {args.to}")
    if args.sidecar:
        files = OwnFiles(path.with_name(f".{path.name}.exported"), args.overwrite)
        for fault in write_sidecars(ledger, "." + args.sidecar.lstrip("."), files):
            tally["failed" if fault else "written"] += 1
            if fault:
                say(fault)
        say(f"{tally['written']} sidecars written, {tally['failed']} not")
    return 1 if tally["failed"] else 0
