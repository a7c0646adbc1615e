"""The answers that reading a page asks of the engine."""

from __future__ import annotations

from statistics import fmean

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.request import Request
from mlx_rep.engine.sequence import Decision
from mlx_rep.guards.transcript import Transcript
from mlx_rep.inputs.prompts import Message
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.reading import doctags
from mlx_rep.reading.coverage import Coverage
from mlx_rep.reading.ink import Ink

_MOST_REREADS = 8
_TABLE_INK = 60  # Cells.


class PageAnswer(GuardedAnswer):
    """A page in DocTags, held against its ink as it is written."""

    def __init__(
        self,
        request: Request,
        messages: list[Message],
        source: ModelInput,
        runner: Runner,
        ink: Ink,
        fills_tables: bool,
    ) -> None:
        super().__init__(request, messages, source, runner)
        self.ink, self._fills_tables = ink, fills_tables
        self._logprobs: list[float] = []
        self.sequence.is_scored = True
        self._start_over()

    def inspect(self, taken: Decision) -> None:
        assert taken.logprob is not None
        self._logprobs[taken.position :] = [float(taken.logprob)]
        super().inspect(taken)
        text = self.guard.transcript.text
        if len(text) < self._checked:
            self._start_over()
        if not self.is_running or not self.sequence.next or ">" not in text[-3:]:
            return
        box = doctags.empty_table_at_end(text) if self._fills_tables else None
        if box and self.ink.cells[box.cells].sum() > _TABLE_INK:
            self.apply(self.guard.refuse(text.rindex("<"), "empty table"))
        elif "</" in text[-32:]:
            self._count_rereads(text)

    def logprobs_in(self, element: doctags.Element) -> list[float]:
        """Of its tokens after its box, which is never sure."""
        start = element.start + element.markup.rfind("<loc_", 0, 80) + len("<loc_000>")
        first, last = map(self.guard.transcript.tokens_for, (start, element.end))
        return self._logprobs[first:last]

    def _start_over(self) -> None:
        self._coverage, self._checked, self._rereads = Coverage(self.ink), 0, 0

    def _count_rereads(self, text: str) -> None:
        for element in doctags.elements(text, self._checked):
            if element.is_closed:
                self._checked = element.end
                self._rereads = 0 if self._coverage.add(element) else self._rereads + 1
        if self._rereads >= _MOST_REREADS:
            self.sequence.finish_reason = "stop"


class Trial(Answer):
    """Goes on from a forced opening for a bounded time, and notes how sure the model is."""

    def __init__(
        self,
        request: Request,
        source: ModelInput,
        runner: Runner,
        opening: list[int],
        most: int,
        closing: str | None = None,
    ) -> None:
        sequence = request.afresh().sequence(source)
        super().__init__(sequence, runner, request.drafter(source), len(opening) + most)
        sequence.tokens, sequence.is_scored = list(opening), True
        if self.drafter:
            self.drafter.skip(opening)
        self.said, self._closing = Transcript(), closing
        self._spellings = request.model.classes.spellings
        self._logprobs: list[float] = []

    @property
    def confidence(self) -> float:
        """The mean log-probability of a token."""
        return fmean(self._logprobs or [-99])

    def inspect(self, taken: Decision) -> None:
        assert taken.logprob is not None
        token = self.sequence.tokens[-1]
        self._logprobs.append(float(taken.logprob))
        self.said.append(self._spellings[token])
        if self._closing and self._closing in self.said.text:
            self.sequence.finish_reason = "stop"
