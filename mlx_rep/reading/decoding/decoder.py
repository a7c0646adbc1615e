"""From a page's source to its first reading: the right way up, and in the right dialect."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from PIL import Image

from mlx_rep.engine.tasks import Task
from mlx_rep.reading.decoding.answers import Probe, ScoredAnswer, SteeredAnswer, said_in
from mlx_rep.reading.decoding.orientation import Ways, may_be_upside_down, surest, ways_up
from mlx_rep.reading.decoding.proposals import Overrules, WordProposer
from mlx_rep.reading.decoding.view import ReadRequest, View
from mlx_rep.reading.dialect import Dialect
from mlx_rep.reading.source import PageSource
from mlx_rep.result import Result

_PROBE = 150  # Tokens that are read each way round.
_CLEARLY_SURER = 0.1  # In the mean log-probability of a token.
_ILLEGIBLE = -0.35  # The same. Another way up must beat this, however poor the first was.


@dataclass(frozen=True)
class Decoded:
    """A page's answer, and its `source` the way up that it was read."""

    request: ReadRequest
    source: PageSource
    answer: ScoredAnswer
    result: Result

    @property
    def said(self) -> str:
        """The answer, with any thinking blanked out."""
        return said_in(self.result)


@dataclass(frozen=True)
class _Start:
    """A page one way round, and the tokens that the model began with there."""

    source: PageSource
    view: View
    tokens: list[int]


class Decoder:
    """Holds how the model is asked, which changes once if its answers show another dialect.

    It is given two rules of later stages: `dialect_of` an answer, and when the layer `overrules`.
    """

    def __init__(
        self,
        request: ReadRequest,
        checks_page: bool,
        layer_mode: str,
        dialect_of: Callable[[str, Dialect], Dialect],
        overrules: Overrules,
    ) -> None:
        self._dialect_of = dialect_of
        self._overrules = overrules
        self._request = request
        self._checks_page = checks_page
        self._layer_mode = layer_mode

    @property
    def dialect(self) -> Dialect:
        return self._request.dialect

    def prepare(self, picture: Image.Image) -> ScoredAnswer:
        return ScoredAnswer(View(self._request, picture))

    def decode(
        self, source: PageSource, layer_text: str, side: int | None = None, is_upright: bool = False
    ) -> Task[Decoded]:
        """Find which way up a page is, and have the model read it.

        `layer_text` may have hidden words. It is only a draft, which never chooses a token. With a
        `side`, the model sees the page no larger than that.
        """
        began = time.perf_counter()
        request = self._request.seen_at(side) if side else self._request
        if layer_text.strip() and self._layer_mode != "off" and request.base.drafts:
            request = replace(request, base=replace(request.base, predicted=layer_text))
        may_turn = self._checks_page and not is_upright
        ways = ways_up(source) if may_turn else Ways((0,))
        if len(ways.likely) > 1:
            start = yield from surest(ways, partial(_probed, request, source))
        else:
            start = _start(request, source.turned(ways.likely[0]))
        turning_seconds = time.perf_counter() - began
        decoded = yield from self._read(request, start)
        if adopted := self._adopt_dialect(decoded):
            request = replace(request, dialect=adopted.dialect)
            decoded = yield from self._read(request, _start(request, decoded.source))
        if may_turn:
            decoded = yield from self._turned_if_need_be(decoded)
        seconds = decoded.result.prompt_seconds + turning_seconds
        return replace(decoded, result=replace(decoded.result, prompt_seconds=seconds))

    def _read(self, request: ReadRequest, start: _Start) -> Task[Decoded]:
        view = start.view
        source = start.source
        steering = view.dialect.steering
        uses_words = self._layer_mode == "use" and bool(source.words)
        answer: ScoredAnswer
        if steering and (self._checks_page or uses_words):
            proposer = WordProposer(view, steering, source, self._overrules) if uses_words else None
            answer = SteeredAnswer(view, steering, source, proposer)
            if proposer:
                proposer.draft_page(answer)
        else:
            answer = ScoredAnswer(view)
        if answer.drafter and start.tokens:
            answer.drafter.expect(start.tokens)
        yield answer
        return Decoded(request, source, answer, answer.result())

    def _adopt_dialect(self, decoded: Decoded) -> ReadRequest | None:
        """Return a new way to ask the model, if its answer is in another dialect.

        A fine-tuned model shows its dialect only by answering. It then gets its makers' way.
        """
        found = self._dialect_of(decoded.said, decoded.request.dialect)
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
        source = decoded.source
        if turns := request.dialect.turns_asked(decoded.said):
            return (yield from self._read(request, _start(request, source.turned(turns))))
        confidence = decoded.answer.confidence
        if not may_be_upside_down(source, confidence):
            return decoded
        probed, start = yield from _probed(request, source, 2)
        if probed < max(confidence, _ILLEGIBLE) + _CLEARLY_SURER:
            return decoded
        other = yield from self._read(request, start)
        return other if other.answer.confidence > confidence + _CLEARLY_SURER else decoded


def _start(request: ReadRequest, source: PageSource) -> _Start:
    return _Start(source, View(request, source.picture), [])


def _probed(request: ReadRequest, source: PageSource, turns: int) -> Task[tuple[float, _Start]]:
    start = _start(request, source.turned(turns))
    probe = Probe(start.view, [], min(_PROBE, start.view.request.settings.max_tokens))
    yield probe
    return probe.confidence, replace(start, tokens=probe.sequence.tokens)
