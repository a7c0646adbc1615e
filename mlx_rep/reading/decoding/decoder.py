"""From a page's source to its first reading: the right way up, and in the right dialect."""

from __future__ import annotations

import time
import warnings
from dataclasses import dataclass, replace
from functools import partial

from PIL import Image

from mlx_rep.engine.tasks import Task
from mlx_rep.reading import dialects
from mlx_rep.reading.decoding.answers import Probe, ScoredAnswer, SteeredAnswer
from mlx_rep.reading.decoding.dictation import Dictation
from mlx_rep.reading.decoding.orientation import Ways, may_be_upside_down, surest, ways_up
from mlx_rep.reading.decoding.view import Asking, View
from mlx_rep.reading.options import Options
from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.result import Result

_PROBE = 150  # Tokens that are read each way round.
_CLEARLY_SURER = 0.1  # In the mean log-probability of a token.
_ILLEGIBLE = -0.35  # The same. Another way up must beat this, however poor the first was.


@dataclass(frozen=True)
class Decoded:
    """`source` is upright, and `page` is the answer as it was parsed."""

    asking: Asking
    source: Source
    answer: ScoredAnswer
    result: Result
    page: Page


@dataclass(frozen=True)
class _Start:
    """A page one way round, and the tokens that the model began with there."""

    source: Source
    view: View
    tokens: list[int]


class Decoder:
    """Holds how the model is asked, which changes once if its answers show another dialect."""

    def __init__(self, asking: Asking, options: Options, layer_mode: str) -> None:
        self._asking = asking
        self._options = options
        self._layer_mode = layer_mode

    def prepare(self, picture: Image.Image) -> ScoredAnswer:
        return ScoredAnswer(View(self._asking, picture))

    def decode(self, source: Source, layer_text: str) -> Task[Decoded]:
        """Find which way up a page is, have the model read it, and parse the answer.

        `layer_text` may have hidden words. It is only a draft, which never chooses a token.
        """
        began = time.perf_counter()
        asking = self._asking
        if layer_text.strip() and self._layer_mode != "off" and asking.request.drafts:
            asking = replace(asking, request=replace(asking.request, predicted=layer_text))
        ways = ways_up(source) if self._options.check_page else Ways((0,))
        if len(ways.likely) > 1:
            start = yield from surest(ways, partial(_probed, asking, source))
        else:
            start = _start(asking, source.turned(ways.likely[0]))
        turning_seconds = time.perf_counter() - began
        decoded = yield from self._read(asking, start)
        if adopted := self._adopt_dialect(decoded):
            asking = replace(asking, dialect=adopted.dialect)
            decoded = yield from self._read(asking, _start(asking, decoded.source))
        if self._options.check_page:
            decoded = yield from self._turned_if_need_be(decoded)
        seconds = decoded.result.prompt_seconds + turning_seconds
        return replace(decoded, result=replace(decoded.result, prompt_seconds=seconds))

    def _read(self, asking: Asking, start: _Start) -> Task[Decoded]:
        view = start.view
        source = start.source
        steering = view.dialect.steering
        uses_words = self._layer_mode == "use" and bool(source.words)
        answer: ScoredAnswer
        if steering and (self._options.check_page or uses_words):
            dictation = Dictation(view, steering, source) if uses_words else None
            answer = SteeredAnswer(view, steering, source, dictation)
            if dictation:
                dictation.foresee(answer)
        else:
            answer = ScoredAnswer(view)
        if answer.drafter and start.tokens:
            answer.drafter.expect(start.tokens)
        yield answer
        result = answer.result()
        elements = dialects.parse(result.text, view.dialect, view.size)
        page = Page(tuple(elements), tuple(result.doubts), result.text, answer.scores())
        return Decoded(asking, source, answer, result, page)

    def _adopt_dialect(self, decoded: Decoded) -> Asking | None:
        """Return a new way to ask the model, if its answer is in another dialect.

        A fine-tuned model shows its dialect only by answering. It then gets its makers' way.
        """
        found = dialects.dialect_of_answer(decoded.result.text, decoded.asking.dialect)
        is_open = self._options.dialect is None and decoded.asking.prompt is None
        if not is_open or decoded.asking.dialect.name != "markdown" or found.name == "markdown":
            return None
        if self._asking.dialect is not found:
            self._asking = replace(self._asking, dialect=found)
            message = f"the model answers in the {found.name} dialect, and is now asked in its way"
            warnings.warn(f"{message}; --dialect {found.name} saves the first try", stacklevel=2)
        return self._asking

    def _turned_if_need_be(self, decoded: Decoded) -> Task[Decoded]:
        """Read it again if the model says that it is turned, or is clearly surer upside down."""
        asking = decoded.asking
        source = decoded.source
        if turns := asking.dialect.turns_asked(decoded.result.text):
            return (yield from self._read(asking, _start(asking, source.turned(turns))))
        confidence = decoded.answer.confidence
        if not may_be_upside_down(source, confidence):
            return decoded
        probed, start = yield from _probed(asking, source, 2)
        if probed < max(confidence, _ILLEGIBLE) + _CLEARLY_SURER:
            return decoded
        other = yield from self._read(asking, start)
        return other if other.answer.confidence > confidence + _CLEARLY_SURER else decoded


def _start(asking: Asking, source: Source) -> _Start:
    return _Start(source, View(asking, source.picture), [])


def _probed(asking: Asking, source: Source, turns: int) -> Task[tuple[float, _Start]]:
    start = _start(asking, source.turned(turns))
    probe = Probe(start.view, [], min(_PROBE, start.view.request.settings.max_tokens))
    yield probe
    return probe.confidence, replace(start, tokens=probe.sequence.tokens)
