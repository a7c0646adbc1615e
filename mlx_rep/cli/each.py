"""`--each`: a result for every picture and page."""

from __future__ import annotations

from argparse import Namespace
from contextlib import closing

from mlx_rep.cli.progress import Progress
from mlx_rep.cli.terminal import Output, passwords
from mlx_rep.inputs.documents import PageRanges
from mlx_rep.models.lazy import LazyModel
from mlx_rep.runs.asking_worker import AskingWorker
from mlx_rep.runs.config import RunConfig
from mlx_rep.settings import DEFAULT_DPI, Settings


def run(args: Namespace, settings: Settings, model: LazyModel, output: Output) -> int:
    ranges = PageRanges(args.pages)
    dpi = args.dpi or DEFAULT_DPI
    config = RunConfig(
        args.prompt,
        settings,
        ranges,
        dpi,
        predicted=args.predicted,
        passwords=passwords(args.password),
    )
    with closing(job := Progress(args, config, model.origin, args.each)):
        job.prepare(AskingWorker(config, model.get()))
        for outcome in job.outcomes():
            if not job.saves:
                output.write_json(outcome.record)
    return job.status
