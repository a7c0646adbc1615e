"""From a page to its first reading: the right way up, and in the right dialect."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from PIL import Image

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise import dialects
from mlx_rep.reading.recognise.decoding.answers import Probe, ScoredAnswer, SteeredAnswer, said_in
from mlx_rep.reading.recognise.decoding.orientation import Ways, may_be_upside_down, surest, ways_up
from mlx_rep.reading.recognise.decoding.proposals import Overrules, WordProposer
from mlx_rep.reading.recognise.decoding.view import ReadRequest, View
from mlx_rep.result import Result
from mlx_rep.result.elements import Element

_PROBE = 150  # Tokens that are read each way round.
_CLEARLY_SURER = 0.1  # In the mean log-probability of a token.
_ILLEGIBLE = -0.35  # The same. Another way up must beat this, however poor the first was.


@dataclass(frozen=True)
class Decoded:
    """A page's answer, and its `page` the way up that it was read."""

    request: ReadRequest
    page: Page
    answer: ScoredAnswer
    result: Result

    @property
    def said(self) -> str:
        """The answer, with any thinking blanked out."""
        return said_in(self.result)

    @cached_property
    def elements(self) -> tuple[Element, ...]:
        view = self.answer.view
        return tuple(dialects.parse(self.said, view.dialect, view.size))


@dataclass(frozen=True)
class _Start:
    """A page one way round, and the tokens that the model began with there."""

    page: Page
    view: View
    tokens: list[int]


class Decoder:
    """Holds how the model is asked, which changes once if its answers show another dialect.

    It is given the verdict's rule for when the PDF's words may overrule the model's.
    """

    def __init__(
        self,
        request: ReadRequest,
        checks_page: bool,
        layer_mode: str,
        overrules: Overrules,
    ) -> None:
        self._overrules = overrules
        self._request = request
        self._checks_page = checks_page
        self._layer_mode = layer_mode

    def prepare(self, picture: Image.Image) -> ScoredAnswer:
        return ScoredAnswer(View(self._request, picture))

    def decode(
        self, page: Page, regions: Sequence[Element], layer_text: str, side: int | None = None
    ) -> Task[Decoded]:
        """Find which way up a page is, and have the model read it.

        `layer_text` may have hidden words. It is only a draft, which never chooses a token. With a
        `side`, the model sees the page no larger than that. `regions` are the elements that its
        words make. A page that has words is upright already.
        """
        began = time.perf_counter()
        request = self._request.seen_at(side) if side else self._request
        if layer_text.strip() and self._layer_mode != "off" and request.base.drafts:
            request = replace(request, base=replace(request.base, predicted=layer_text))
        may_turn = self._checks_page and not page.words and not side
        ways = ways_up(page) if may_turn else Ways((0,))
        if len(ways.likely) > 1:
            start = yield from surest(ways, partial(_probed, request, page))
        else:
            start = _start(request, page.turned(ways.likely[0]))
        turning_seconds = time.perf_counter() - began
        decoded = yield from self._read(request, start, regions)
        if adopted := self._adopt_dialect(decoded):
            request = replace(request, dialect=adopted.dialect)
            decoded = yield from self._read(request, _start(request, decoded.page), regions)
        if may_turn:
            decoded = yield from self._turned_if_need_be(decoded)
        seconds = decoded.result.prompt_seconds + turning_seconds
        return replace(decoded, result=replace(decoded.result, prompt_seconds=seconds))

    def _read(
        self, request: ReadRequest, start: _Start, regions: Sequence[Element] = ()
    ) -> Task[Decoded]:
        view = start.view
        view.allow_repeats_of(regions)
        page = start.page
        steering = view.dialect.steering
        uses_words = self._layer_mode == "use" and bool(page.words)
        answer: ScoredAnswer
        if steering and (self._checks_page or uses_words):
            proposer = WordProposer(view, steering, page, self._overrules) if uses_words else None
            answer = SteeredAnswer(view, steering, page, proposer)
            if proposer:
                proposer.expect(answer, regions)
        else:
            answer = ScoredAnswer(view)
        if answer.drafter and start.tokens:
            answer.drafter.expect(start.tokens)
        yield answer
        return Decoded(request, page, answer, answer.result())

    def _adopt_dialect(self, decoded: Decoded) -> ReadRequest | None:
        """Return a new way to ask the model, if its answer is in another dialect.

        A fine-tuned model shows its dialect only by answering. It then gets its makers' way.
        """
        found = dialects.dialect_of_answer(decoded.said, decoded.request.dialect)
        is_open = not decoded.request.names_dialect and decoded.request.prompt is None
        if not is_open or decoded.request.dialect.name != "markdown" or found.name == "markdown":
            return None
        if self._request.dialect is not found:
            self._request = replace(self._request, dialect=found)
            message = f"the model answers in the {found.name} dialect, and is now asked in its way"
            warnings.warn(f"{message}; --dialect {found.name} saves the first try", stacklevel=2)
        return self._request

    def _turned_if_need_be(self, decoded: Decoded) -> Task[Decoded]:
        """Read it again if the model says that it is turned, or is clearly surer upside down."""
        request = decoded.request
        page = decoded.page
        if turns := request.dialect.turns_asked(decoded.said):
            return (yield from self._read(request, _start(request, page.turned(turns))))
        confidence = decoded.answer.confidence
        if not may_be_upside_down(page, confidence):
            return decoded
        probed, start = yield from _probed(request, page, 2)
        if probed < max(confidence, _ILLEGIBLE) + _CLEARLY_SURER:
            return decoded
        other = yield from self._read(request, start)
        return other if other.answer.confidence > confidence + _CLEARLY_SURER else decoded


def _start(request: ReadRequest, page: Page) -> _Start:
    return _Start(page, View(request, page.picture), [])


def _probed(request: ReadRequest, page: Page, turns: int) -> Task[tuple[float, _Start]]:
    start = _start(request, page.turned(turns))
    probe = Probe(start.view, [], min(_PROBE, start.view.request.settings.max_tokens))
    yield probe
    return probe.confidence, replace(start, tokens=probe.sequence.tokens)
