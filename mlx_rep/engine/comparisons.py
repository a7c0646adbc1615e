"""Our ways of decoding against plain decoding, and that against mlx-vlm's, on a real model."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import mlx.core as mx
from PIL import Image

from mlx_rep.engine.answer import Answer
from mlx_rep.engine.loop import Engine
from mlx_rep.engine.request import Request
from mlx_rep.engine.sequence import Decision
from mlx_rep.inputs.prompts import Message
from mlx_rep.models import backend, sizing
from mlx_rep.models.encoding import common_length
from mlx_rep.models.model import Model
from mlx_rep.models.prefixes import PrefixCache
from mlx_rep.models.preparing import ModelInput
from mlx_rep.settings import DEFAULT_CACHE_SIZE, Settings

Value = TypeVar("Value")

SAME = "same"
TIE = "same up to a tie"
DIFFERENT = "DIFFERENT"
NOT_USED = "not used for this model"
_QUESTION = "Describe this image in detail."
_OTHER_QUESTION = "Describe the colours of this image in detail."
_ROUNDINGS = 3  # Steps of the logits' precision within which two tokens are tied.
_LEAST_TIE = 0.01  # A logit's error after all the layers, in float32.


class Outcome(NamedTuple):
    """Whether a way gave the plain tokens, and the seconds that it and mlx-vlm took for the job."""

    way: str
    verdict: str
    seconds: float = 0
    their_seconds: float = 0


class _GoesBack(Answer):
    """Gives up half of its tokens once, and decodes them again."""

    has_gone_back = False

    def inspect(self, taken: Decision) -> None:
        if self.room < 0 and not self.has_gone_back:
            self.has_gone_back = True
            self.go_back(self.limit // 2)


class Comparisons:
    """Every answer is greedy, and runs to `count` tokens whatever they are."""

    def __init__(
        self, model: Model, pictures: Sequence[Image.Image], count: int, side: int
    ) -> None:
        self._model = Model(model.network, model.processor)
        self._pictures = pictures
        self._count = count
        self._side = side
        self._settings = Settings(max_image_size=side, draft="off")
        self._sources = [self._source(_QUESTION, picture) for picture in pictures]

    def outcomes(self) -> Iterator[Outcome]:
        first = self._sources[0]
        _decode(self._answer(first, count=2))  # Kernels are built on first use.
        self._theirs(first, count=2)
        theirs, their_seconds = _timed(self._theirs, first)
        (plain,), seconds = _timed(_decode, self._answer(first))
        yield Outcome(
            "Greedy decoding", self._verdict(first, plain, theirs), seconds, their_seconds
        )
        drafted = self._answer(first)
        drafted.drafter = Request(self._model, Settings()).drafter(first)
        if drafted.drafter:
            drafted.drafter.expect(plain)
        for way, answer in {
            "Drafts, with the answer foreseen": drafted if drafted.drafter else None,
            "A rewind of half of the answer": self._answer(first, kind=_GoesBack),
        }.items():
            if not answer:
                yield Outcome(way, NOT_USED)
                continue
            (tokens,), seconds = _timed(_decode, answer)
            yield Outcome(way, self._verdict(first, plain, tokens), seconds, their_seconds)
        yield self._batch(plain)
        yield self._prefix_cache()

    def _batch(self, first: list[int]) -> Outcome:
        way = f"A batch of {len(self._sources)}"
        if Request(self._model, self._settings).rows() == 1:
            return Outcome(way, NOT_USED)
        alone = [first, *(_decode(self._answer(source))[0] for source in self._sources[1:])]
        together, seconds = _timed(_decode, *map(self._answer, self._sources))
        verdicts = set(map(self._verdict, self._sources, alone, together))
        worst = next(verdict for verdict in (DIFFERENT, TIE, SAME) if verdict in verdicts)
        return Outcome(way, worst, seconds, self._seconds_of_their_batch())

    def _prefix_cache(self) -> Outcome:
        way = "A second question, from the prefix cache"
        caching = Model(self._model.network, self._model.processor, PrefixCache(DEFAULT_CACHE_SIZE))
        _decode(self._answer(self._sources[0], caching, count=1))
        source = self._source(_OTHER_QUESTION, self._pictures[0])
        (tokens,), seconds = _timed(_decode, answer := self._answer(source, caching))
        if not answer.runner.reused:
            return Outcome(way, NOT_USED)
        verdict = self._verdict(source, _decode(self._answer(source))[0], tokens)
        return Outcome(way, verdict, seconds, _timed(self._theirs, source)[1])

    def _verdict(self, source: ModelInput, plain: list[int], other: list[int]) -> str:
        """In low precision, another order of sums may swap two tokens that are all but equal."""
        at = common_length(plain, other)
        if at == self._count:
            return SAME
        logits = self._answer(source).runner.seek(plain[:at])[0]
        ours, theirs = (float(logits[tokens[at]]) for tokens in (plain, other))
        rounding = _ROUNDINGS * mx.finfo(logits.dtype).eps * abs(ours)
        return TIE if abs(ours - theirs) <= max(rounding, _LEAST_TIE) else DIFFERENT

    def _source(self, question: str, picture: Image.Image) -> ModelInput:
        return self._model.prepare([Message("user", [picture, question])], self._settings)

    def _answer(
        self,
        source: ModelInput,
        model: Model | None = None,
        count: int = 0,
        kind: type[Answer] = Answer,
    ) -> Answer:
        request = Request(model or self._model, self._settings)
        sequence = request.sequence(source)
        sequence.end = frozenset()
        return kind(sequence, request.runner(source), None, count or self._count)

    def _theirs(self, source: ModelInput, count: int = 0) -> list[int]:
        arrays = dict(source.arrays)
        inputs = arrays.pop("pixel_values", None), arrays.pop("attention_mask", None)
        ids = mx.array([source.tokens])
        options = {"max_tokens": count or self._count, "temperature": 0, **arrays}
        steps = backend.generate_step(ids, self._model.network, *inputs, **options)
        return [int(token) for token, _ in steps]

    def _seconds_of_their_batch(self) -> float:
        """0 if mlx-vlm can't batch this model."""
        processor = sizing.capped(self._model.processor, self._side)
        job = {"images": list(self._pictures), "prompts": [_QUESTION] * len(self._pictures)}
        began = time.perf_counter()
        try:
            backend.batch_generate(self._model.network, processor, max_tokens=self._count, **job)
        except (ValueError, TypeError, AttributeError):
            return 0
        return time.perf_counter() - began


def _decode(*answers: Answer) -> list[list[int]]:
    engine = Engine()
    for answer in answers:
        engine.add(answer)
    while engine.running:
        list(engine.step())
    for answer in answers:
        if answer.error:
            raise answer.error
    return [answer.sequence.tokens for answer in answers]


def _timed(work: Callable[..., Value], *arguments: object) -> tuple[Value, float]:
    began = time.perf_counter()
    value = work(*arguments)
    mx.synchronize()
    return value, time.perf_counter() - began
