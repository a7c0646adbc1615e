"""The answers that reading a page asks of the engine."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from statistics import fmean

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.guessers import Markup, Speller
from mlx_rep.engine.sequence import Decision
from mlx_rep.guards.detectors import Suspicion
from mlx_rep.guards.transcript import Transcript
from mlx_rep.reading.page import WHOLE_PAGE, Page
from mlx_rep.reading.page.ink import cells_in
from mlx_rep.reading.recognise.coverage import Coverage
from mlx_rep.reading.recognise.decoding.proposals import WordProposer
from mlx_rep.reading.recognise.decoding.view import View
from mlx_rep.reading.recognise.dialects.dialect import Steering
from mlx_rep.reading.recognise.reading import TokenScore
from mlx_rep.reading.text import comparable
from mlx_rep.result import Result
from mlx_rep.settings import set_directly

_MOST_DUPLICATES = 8  # Elements in a row that say nothing new, after which the page is over.
_TABLE_INK = 60  # Cells of ink, which a table with no cells can't have.
_NO_TOKENS = -99.0  # The confidence of an empty answer.


class ScoredAnswer(GuardedAnswer):
    """A guarded answer about a view, which keeps each token's log-probability."""

    def __init__(self, view: View) -> None:
        super().__init__(view.request.afresh(), view.messages, view.input, view.runner)
        self.view = view
        self.sequence.is_scored = True

    def scores(self) -> tuple[TokenScore, ...]:
        """Of the tokens of text. Markup is left out, since a box's numbers are never sure."""
        transcript = self.guard.transcript
        markup = {
            at
            for found in self.view.dialect.markup.finditer(transcript.text)
            for at in range(*found.span())
        }
        markup.update(range(self.guard.thinking.parts(transcript.text).answer_start))
        ends = transcript.offsets[1:]
        return tuple(
            TokenScore(end, p) for end, p in zip(ends, self.token_logprobs) if end - 1 not in markup
        )

    @property
    def confidence(self) -> float:
        """The mean log-probability of a token of text."""
        return fmean([score.logprob for score in self.scores()] or [_NO_TOKENS])


class SteeredAnswer(ScoredAnswer):
    """A page whose boxes come before their text, so that it is held against the page as it comes.

    It may not leave a table empty, it ends once it only repeats, and with a `proposer` each
    element is offered the PDF's words.
    """

    def __init__(
        self, view: View, steering: Steering, page: Page, proposer: WordProposer | None
    ) -> None:
        super().__init__(view)
        self._steering = steering
        self._page = page
        self._proposer = proposer
        if self.drafter:
            self.drafter.add(Markup(steering.ahead, Speller(view.request.model.token_classes)))
        self._start_over()

    def inspect(self, taken: Decision) -> None:
        super().inspect(taken)
        text = self.guard.transcript.text
        if len(text) < self._checked:
            self._start_over()
        if not self.is_running or not self.sequence.next:
            return
        empty = self._steering.empty_table(text)
        if empty and self._page.ink.cells[cells_in(empty[0])].sum() > _TABLE_INK:
            self.apply(self.guard.refuse(empty[1], "empty table"))
        elif self._proposer and (runaway := self._plain_runaway(text)):
            self.apply(self.guard.escape(runaway))
        elif self._steering.ends_an_element(text):
            self._note_elements(text)
        elif self._proposer and (opened := self._steering.opened(text)):
            self._proposer.offer(self, opened)

    def _plain_runaway(self, text: str) -> Suspicion | None:
        """A repeat that needs no proof, since the page's words will supply what it stands by.

        That is a long run of dots, or one with some letter far more often than the page has any.
        """
        repeat = self.guard.suspicion
        needs_proof = "loop_horizon" in set_directly(self.view.request.settings)
        if not repeat or not repeat.has_run_long or needs_proof:
            return None
        said = text[repeat.start :]
        letters = _commonest(self.view.dialect.markup.sub("", said))
        return repeat if not said.strip(". ") or letters > self._most_letters else None

    @cached_property
    def _most_letters(self) -> int:
        """Twice the page's, and more for its other ink, in which letters may touch."""
        return 2 * _commonest(self._page.text) + 2 * self._page.other_ink.letters_in(WHOLE_PAGE)

    def _start_over(self) -> None:
        self._coverage = Coverage(self._page.ink)
        self._checked = 0
        self._duplicates = 0

    def _note_elements(self, text: str) -> None:
        for element in self.view.dialect.parse(text[self._checked :], None):
            if self._coverage.is_duplicate(element):
                self._duplicates += 1
            else:
                self._duplicates = 0
                self._coverage.add(element)
            if self._proposer:
                self._proposer.mark_as_used(element)
        self._checked = len(text)
        if self._duplicates >= _MOST_DUPLICATES:
            self.sequence.finish_reason = "stop"


class Probe(Answer):
    """A short answer that goes on from a forced opening, and notes how sure the model is."""

    def __init__(self, view: View, opening: list[int], most: int, closing: str = "") -> None:
        request = view.request.afresh()
        sequence = request.sequence(view.input)
        super().__init__(sequence, view.runner, request.drafter(view.input), len(opening) + most)
        sequence.tokens = list(opening)
        sequence.is_scored = True
        if self.drafter:
            self.drafter.skip(opening)
        self.said = Transcript()
        self._closing = closing
        self._vocabulary = request.model.token_classes.vocabulary
        self._logprobs: list[float] = []

    @property
    def confidence(self) -> float:
        """The mean log-probability of a token."""
        return fmean(self._logprobs or [_NO_TOKENS])

    def inspect(self, taken: Decision) -> None:
        assert taken.logprob is not None
        self._logprobs.append(float(taken.logprob))
        self.said.append(self._vocabulary[self.sequence.tokens[-1]])
        if self._closing and self._closing in self.said.text:
            self.sequence.finish_reason = "stop"


def _commonest(text: str) -> int:
    """How often a text has its commonest letter or digit."""
    return max(Counter(comparable(text)).values(), default=0)


def said_in(result: Result) -> str:
    """A result's text with line breaks in place of its thinking, so that every span holds."""
    return result.answer.rjust(len(result.text), "\n")
