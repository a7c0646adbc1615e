"""`--each`: a result for every picture and page. Rank 0 plans the work and owns the output."""

from __future__ import annotations

import hashlib
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from tqdm import tqdm

from mlx_rep.cli.terminal import Output, explain, say
from mlx_rep.engine.guarded import ask, drain
from mlx_rep.engine.request import Request
from mlx_rep.inputs.documents import PageRanges, expand, natural, open_document
from mlx_rep.inputs.images import reading
from mlx_rep.models.model import Model
from mlx_rep.result import Result
from mlx_rep.runs import records
from mlx_rep.runs.ranks import Ranks
from mlx_rep.runs.records import Record
from mlx_rep.runs.results_file import ResultsFile
from mlx_rep.settings import DEFAULT_DPI, Settings
from mlx_rep.settings.kinds import Integer


class Job(NamedTuple):
    source: str
    page: int | None
    sha256: str | None
    error: str | None = None


def run(args: Namespace, settings: Settings, load: Callable[[], Model], output: Output) -> int:
    ranges = PageRanges(args.pages)
    dpi = DEFAULT_DPI if args.dpi is None else Integer(1).check("--dpi", args.dpi)
    identity, ranks, tally = records.identify_run(args, settings, dpi), Ranks(), Counter[str]()
    leading = ranks.rank == 0

    def answer(request: Request, job: Job) -> Record:
        result = Result(error=job.error)
        if not job.error:
            try:
                with open_document(job.source, ranges, dpi) as document:
                    result = drain(ask(request, args.prompt, document.render(job.page)).chunks())
            except Exception as error:  # Whatever one page does to the model, the rest go on.
                result = Result(error=str(error) or type(error).__name__)
        if args.verbose and not result.error:
            explain(result, verbose=True)
        return records.make(job.source, job.page, job.sha256, result, identity)

    with ExitStack() as stack:
        jobs: list[Job] = []
        file = None
        if leading:
            sources = _sources(args.each, tally)
            file = (
                stack.enter_context(closing(ResultsFile(args.output, identity)))
                if args.output
                else None
            )
            earlier = file.tidy() if file else []
            jobs = list(_jobs(sources, ranges, dpi))
            if (args.pages or args.dpi) and not any(job.page or job.error for job in jobs):
                say("warning: --pages and --dpi can't matter: no input has pages")
            jobs = _still_to_do(jobs, earlier, tally)
        if jobs := [Job(*job) for job in ranks.exchange(jobs)[0]]:
            request = Request(load(), settings)
            ask(
                request, args.prompt, Image.new("RGB", (512, 32))
            )  # Raises what would fail every file.
        if leading:
            stack.callback(_summarise, tally)
        bar = stack.enter_context(
            tqdm(total=len(jobs), unit="page", disable=not (leading and jobs))
        )
        for start in range(0, len(jobs), ranks.size):
            mine = start + ranks.rank
            made = ranks.exchange(answer(request, jobs[mine]) if mine < len(jobs) else None)
            for record in filter(None, made) if leading else ():
                (file.append if file else output.write_json)(record)
                _count(record, tally)
                bar.update()
        if file:
            file.tidy()
    return 1 if tally["failed"] else 0


def _sources(names: list[str], tally: Counter[str]) -> list[str]:
    for name in names:
        if not Path(name).exists():
            raise FileNotFoundError(f"cannot read {name}: there is no such file or folder")
    found = (file for name in names for file in expand(name, lambda _: tally.update(["skipped"])))
    # Absolute, so that a run resumes from any folder; not resolved, so that a link keeps its name.
    if not (sources := sorted({os.path.abspath(str(file)) for file in found}, key=natural)):  # noqa: PTH100
        raise ValueError(f"there is no picture or PDF in {', '.join(names)}")
    return sources


def _jobs(sources: list[str], ranges: PageRanges, dpi: int) -> Iterator[Job]:
    for source in sources:
        sha256 = None
        try:
            with reading(source):
                sha256 = _digest(Path(source))
            with open_document(source, ranges, dpi) as document:
                yield from (Job(source, page, sha256) for page in document.pages)
        except (OSError, ValueError) as error:
            yield Job(source, None, sha256, str(error))


def _digest(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise ValueError("it is not an ordinary file, or a folder that can be listed")
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def _still_to_do(jobs: list[Job], earlier: list[Record], tally: Counter[str]) -> list[Job]:
    done = {Job(r["source"], r["page"], r["sha256"]) for r in earlier if not r["error"]}
    left = [job for job in jobs if job not in done]
    tally["earlier"] = len(jobs) - len(left)
    return left


def _count(record: Record, tally: Counter[str]) -> None:
    if error := record["error"]:
        where = record["source"] + (f", page {record['page']}" if record["page"] else "")
        say(error if record["source"] in error else f"{where}: {error}")
    tally["failed" if error else "done"] += 1
    tally["rewound"] += bool(record["rewinds"])
    tally[record["finish_reason"]] += 1


def _summarise(tally: Counter[str]) -> None:
    if tally["loop"] or tally["rewound"]:
        say("the loop guard acted on some pages; if their repetition is real, use --on-loop off")
    say(
        f"{tally['done']} done, {tally['failed']} failed, {tally['loop']} looped, "
        f"{tally['rewound']} rewound, {tally['length']} cut at --max-tokens, "
        f"{tally['earlier']} done earlier, {tally['skipped']} skipped"
    )
