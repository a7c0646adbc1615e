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
from mlx_rep.reading.ink import Box, Ink

_MOST_REREADS = 8
_TABLE_INK = 60  # Cells.
_SURE_OF_A_TABLE = -0.15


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
        self.guessed_tables: list[Box] = []  # Filled under force, and without conviction.
        self._forced: Box | None = None
        self._logprobs: list[float] = []
        self._start_over()

    def inspect(self, taken: Decision) -> None:
        super().inspect(taken)
        text = self.guard.transcript.text
        if len(text) < self._checked:
            self._start_over()
        if self._forced is not None and taken.logprobs is not None:
            self._follow_forced_table(text, float(taken.logprobs[int(taken.token)]))
        if not self.is_running or not self.sequence.next or ">" not in text[-3:]:
            return
        box = doctags.empty_table_at_end(text) if self._fills_tables else None
        if box and self.ink.cells[box.cells].sum() > _TABLE_INK:
            self.apply(self.guard.refuse(text.rindex("<"), "empty table"))
            self._forced, self._logprobs, self.sequence.is_scored = box, [], True
        elif "</" in text[-32:]:
            self._count_rereads(text)

    def _follow_forced_table(self, text: str, logprob: float) -> None:
        self._logprobs.append(logprob)
        if self._forced and text.endswith("</otsl>"):
            if fmean(self._logprobs) < _SURE_OF_A_TABLE:
                self.guessed_tables.append(self._forced)
            self._forced, self.sequence.is_scored = None, False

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
        assert taken.logprobs is not None
        token = self.sequence.tokens[-1]
        self._logprobs.append(float(taken.logprobs[token]))
        self.said.append(self._spellings[token])
        if self._closing and self._closing in self.said.text:
            self.sequence.finish_reason = "stop"
