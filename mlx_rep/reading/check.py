"""Holding a finished reading against its page: drop what was read twice, mend what was missed."""

from __future__ import annotations

from itertools import groupby
from statistics import fmean

from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task
from mlx_rep.guards.loops import find_loop
from mlx_rep.reading import doctags
from mlx_rep.reading.answers import PageAnswer, Trial
from mlx_rep.reading.coverage import Coverage
from mlx_rep.reading.editing import Manuscript, place_for
from mlx_rep.reading.ink import Box, Patch
from mlx_rep.result import Doubt

_MOST_PATCHES = 16
_WORTH_MENDING, _WORTH_A_DOUBT = 12, 25  # Letters in a patch.
_SURE = -0.25
_LONG_ENOUGH, _UNSURE = 40, -0.07  # Tokens, and their mean log-probability.
_A_RUN = 3
_CLOSING = "</text>"


class PageCheck:
    """`turns` is how often the page was turned to the left before it was read."""

    def __init__(self, request: Request, answer: PageAnswer, turns: int, page: Manuscript) -> None:
        self._request, self._answer, self._turns, self._page = request, answer, turns, page
        self._coverage = Coverage(answer.ink)
        self._read_a_picture = False

    def report_guesses(self) -> None:
        for element in doctags.elements(self._page.text):
            logprobs = self._answer.logprobs_in(element)
            if element.box and len(logprobs) >= _LONG_ENOUGH and fmean(logprobs) < _UNSURE:
                message = "the model was unsure of this, and may have misread it"
                self._doubt("unread", message, element.start, element.end, element.box)

    def drop_rereads(self) -> None:
        """Boxes can be far out, so one or two by themselves go only if there is no doubt of it."""
        page, coverage = self._page, self._coverage
        grouped = groupby(doctags.elements(page.text), key=coverage.add)
        runs = [list(run) for is_new, run in grouped if not is_new]
        runs = [run if len(run) >= _A_RUN else [*filter(coverage.is_twin, run)] for run in runs]
        for first, *others in filter(None, reversed(runs)):
            for element in reversed([first, *others]):
                page.splice(element.start, element.end + page.text.startswith("\n", element.end))
            if first.box and (words := " ".join(e.words for e in (first, *others)).strip()):
                message = f"{words[:80]!r} was dropped: it repeats, and stands on no new ink"
                self._doubt("dropped", message, first.start, first.start, first.box)

    def mend(self) -> Task[None]:
        unread = [p for p in self._coverage.unread() if p.letters >= _WORTH_MENDING]
        drawn = [p for p in self._coverage.in_pictures() if p.letters >= _WORTH_MENDING]
        patches = unread + [patch for patch in drawn if patch.is_text]
        largest = sorted(patches, key=lambda patch: (patch in drawn, -patch.ink))[:_MOST_PATCHES]
        for patch in patches:
            if patch in largest:
                is_mended = yield from self._mend(patch)
                self._read_a_picture |= is_mended and patch in drawn

    def report_unread(self) -> None:
        page, coverage = self._page, self._coverage
        if coverage.has_only_its_boxes_wrong:
            return
        elements = list(doctags.elements(page.text))
        # A picture is no unread text, unless writing has been read from it.
        for patch in coverage.unread() + (coverage.in_pictures() if self._read_a_picture else []):
            if patch.is_text and patch.letters >= _WORTH_A_DOUBT:
                at = place_for(patch.box, elements, page.text)
                self._doubt("unread", "some writing here was not read", at, at, patch.box)
        for element in elements:
            if element.box and coverage.is_too_short(element):
                message = "the page has much more writing here than was read"
                self._doubt("unread", message, element.start, element.end, element.box)

    def _mend(self, patch: Patch) -> Task[bool]:
        page, coverage, box = self._page, self._coverage, patch.box
        said = yield from self._point_at(box, patch.letters)
        element = doctags.Element("text", doctags.opening(box) + said + _CLOSING, 0, box)
        if not element.words or coverage.is_made_of_old_phrases(element.words):
            return False
        coverage.add(element)
        at = place_for(box, list(doctags.elements(page.text)), page.text)
        page.splice(at, at, element.markup + "\n")
        return True

    def _point_at(self, box: Box, letters: int) -> Task[str]:
        """What the model reads there, after all that it has written, if it is sure of it."""
        answer, encode = self._answer, self._request.model.classes.encode
        transcript = answer.guard.transcript
        ends = [e.end for e in doctags.elements(transcript.text) if e.is_closed]
        kept = transcript.tokens_for(ends[-1] if ends else len(doctags.START))
        tokens = answer.sequence.tokens[:kept] + encode("\n" * bool(ends) + doctags.opening(box))
        most = min(2 * letters + 16, (answer.source.room or 10**9) - len(tokens))
        if most <= 0:
            return ""
        yield (trial := Trial(self._request, answer.source, answer.runner, tokens, most, _CLOSING))
        said, closed, _ = trial.said.text.partition(_CLOSING)
        return said if closed and trial.confidence > _SURE and not find_loop(said) else ""

    def _doubt(self, kind: str, message: str, start: int, end: int, box: Box) -> None:
        self._page.doubts.append(Doubt(kind, message, start, end, box.as_given(self._turns)))
