"""What a run shows on the terminal."""

from __future__ import annotations

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from tqdm import tqdm

from mlx_rep.cli.terminal import explain, say
from mlx_rep.models.origin import Origin
from mlx_rep.reading.document import place_of
from mlx_rep.result import Result
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.page_worker import PageWorker
from mlx_rep.runs.run import Outcome, Run

_STDOUT = ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


class Progress:
    """A run, with its bar, its doubts and its summary on stderr."""

    def __init__(
        self, args: Namespace, config: RunConfig, origin: Origin, paths: list[str]
    ) -> None:
        self._args = args
        self._tally = Counter[str]()
        self.saves = bool(args.output) and os.path.abspath(args.output) not in _STDOUT
        self.run = Run(config, origin, paths, args.output if self.saves else None, args.redo)

    def close(self) -> None:
        self.run.close()

    @property
    def status(self) -> int:
        return 1 if self._tally["failed"] or self._tally["faults"] else 0

    def note_faults(self, count: int) -> None:
        self._tally["faults"] += count

    def prepare(self, worker: PageWorker) -> None:
        args = self._args
        run = self.run
        self._worker = worker
        self._worker.on_step = self._show_tokens
        run.make_plan(self._worker)
        has_pages = any(job.page or job.error for job in run.plan.pages)
        if run.is_leading and (args.pages or args.dpi) and not has_pages:
            say("warning: --pages and --dpi can't matter: no input has pages")

    def outcomes(self) -> Iterator[Outcome]:
        run = self.run
        plan = self.run.plan
        total = len(plan.to_do) + len(plan.twins)
        fresh = {place for place, _ in plan.to_do} | plan.twins.keys()
        unread = [job for n, job in enumerate(plan.pages) if job.error and n not in fresh]
        self._done_earlier = len(plan.pages) - total - len(unread)
        for source in dict.fromkeys(job.source for job in unread):
            say(f"{source} has pages that no run has read: run the first command again")
            self.note_faults(1)
        try:
            is_shown = run.is_leading and total
            with tqdm(
                total=total,
                unit="page",
                mininterval=0.5,
                smoothing=0,
                miniters=0,
                disable=not is_shown,
            ) as self._bar:
                yield from run.outcomes(self._worker, self._note)
        finally:
            if run.is_leading:
                self._summarise()

    def _show_tokens(self, count: int) -> None:
        """Keep the bar moving within a page."""
        self._bar.set_postfix_str(f"{count:,} tokens in hand" if count else "", refresh=False)
        self._bar.update(0)

    def _note(self, result: Result) -> None:
        where = f"{place_of(result)}: "
        kinds = {doubt.kind for doubt in result.doubts}
        if result.error:
            say(result.error if str(result.source) in result.error else where + result.error)
        else:
            explain(result, self._args.verbose, where)
        marks = {
            "failed" if result.error else "done": True,
            "doubtful": kinds,
            "rewound": result.rewinds,
            "looped": "loop" in kinds or {"repeat", "length"} <= kinds,
            "length": "length" in kinds,
        }
        self._tally.update(name for name, applies in marks.items() if applies)
        self._tally["doubts"] += len(result.doubts)
        self._bar.update()

    def _summarise(self) -> None:
        tally = self._tally
        run = self.run
        if tally["doubtful"] and self.saves:
            say(f"to list the doubtful pages, run: mlx-rep review {self._args.output}")
        say(
            f"{tally['done']} done, {tally['failed']} failed, {tally['looped']} looped, "
            f"{tally['rewound']} rewound, {tally['length']} cut at --max-tokens, "
            f"{tally['doubtful']} doubtful (doubts: {tally['doubts']}), "
            f"{self._done_earlier} done earlier, {len(run.skipped)} skipped"
        )
