"""Having a model look again at a part of a page: by pointing at it, or by showing a crop."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from PIL import Image

from mlx_rep.engine.tasks import Task
from mlx_rep.guards.loops import find_loop
from mlx_rep.reading.page import SLACK, Page
from mlx_rep.reading.recognise import dialects
from mlx_rep.reading.recognise.decoding.answers import Probe, ScoredAnswer, said_in
from mlx_rep.reading.recognise.decoding.view import ReadRequest, View
from mlx_rep.reading.recognise.repair.refusals import is_a_refusal
from mlx_rep.reading.text import collapsed
from mlx_rep.result.elements import MARGINAL_KINDS, Box, Element
from mlx_rep.settings import were_set

SURE = -0.25  # A second look counts if its tokens' mean log-probability is above this.

_TOKENS_A_LETTER = 3  # At most, with a table's markup. Joined handwriting has few marks.
_SPARE_TOKENS = 16
_TOKENS_FOR_BOXES = 200
_BORDER = 0.03  # Of the page, put around a crop as paper.


class Look(NamedTuple):
    """What a model read in a box, and the mean log-probability of its tokens.

    There are no elements if it looped, or didn't come to an end. `repeats` says that a long passage
    comes twice, which is more often invented than true.
    """

    elements: tuple[Element, ...] = ()
    confidence: float = -math.inf
    repeats: bool = False

    @property
    def text(self) -> str:
        return " ".join(element.text for element in self.elements).strip()

    @property
    def is_sure(self) -> bool:
        is_a_reading = bool(self.text) and not is_a_refusal(self.text)
        return is_a_reading and self.confidence > SURE and not self.repeats


class SecondLooks:
    """A model's second looks. With the page's own `answer`, one that can be steered is pointed."""

    def __init__(
        self, request: ReadRequest, page: Page, answer: ScoredAnswer | None = None
    ) -> None:
        self._request = request
        self._page = page
        self._answer = answer
        self.passes = 0  # Of the crops, which have caches of their own.

    @property
    def can_point(self) -> bool:
        """Whether it can be pointed at a box in the picture that it already has, which is cheap."""
        return bool(self._answer and self._answer.view.dialect.steering)

    def point(self, box: Box) -> Task[Look]:
        """What the model reads there, after all that it has written."""
        answer = self._answer
        assert answer and answer.view.dialect.steering
        view = answer.view
        transcript = answer.guard.transcript
        pointer = answer.view.dialect.steering.pointer(transcript.text, box)
        tokens = answer.sequence.tokens[: transcript.tokens_for(pointer.keep)]
        tokens += view.request.model.token_classes.encode(pointer.opening)
        most = _TOKENS_A_LETTER * self._page.ink.letters_in(box) + _SPARE_TOKENS
        most = most if view.input.room is None else min(most, view.input.room - len(tokens))
        if most <= 0:
            return Look()
        probe = Probe(view, tokens, most, pointer.closing)
        yield probe
        said, closing, _ = probe.said.text.partition(pointer.closing)
        if not closing or find_loop(said):
            return Look()
        text = collapsed(view.dialect.markup.sub(" ", said))
        return Look((Element("text", text, box),), probe.confidence)

    def crop(self, box: Box, kind: str = "text") -> Task[Look]:
        """What the model reads in the box as a picture of its own, which holds that kind."""
        request = self._request
        prompts = request.dialect.crop_prompts
        if prompts and request.prompt is None:
            request = replace(request, prompt=prompts.get(kind, prompts["text"]))
        settings = request.base.settings
        if not were_set(settings, "max_tokens", "min_tokens"):
            most = _TOKENS_A_LETTER * self._page.ink.letters_in(box) + _TOKENS_FOR_BOXES
            base = replace(request.base, settings=settings.replace(max_tokens=most))
            request = replace(request, base=base)
        picture, place = _cropped(self._page, box, as_a_page=not prompts)
        view = View(request, picture)
        answer = ScoredAnswer(view)
        yield answer
        self.passes += view.runner.passes
        result = answer.result()
        if result.finish_reason != "stop" or result.rewinds:
            return Look()
        found = dialects.parse(said_in(result), view.dialect, view.size)
        elements = [_on_the_page(element, place, box) for element in found if element.text.strip()]
        return Look(tuple(elements), answer.confidence, repeats=bool(result.doubts))


def _cropped(page: Page, box: Box, as_a_page: bool) -> tuple[Image.Image, Box]:
    """The box on clean paper, and the part of the page that this picture stands for.

    A model of whole pages gets the page's width, so that the type has the size that it knows.
    """
    cut = Box.scaled(box.grown(SLACK, SLACK), 1, 1)
    place = cut.grown(_BORDER, _BORDER)
    place = place._replace(left=0, right=1) if as_a_page else place
    area = cut.pixels(page.picture.size)
    left, top, right, bottom = place.pixels(page.picture.size)
    picture = Image.new("RGB", (right - left, bottom - top), page.paper)
    picture.paste(page.picture.crop(area), (area[0] - left, area[1] - top))
    return picture, place


def _on_the_page(element: Element, place: Box, asked: Box) -> Element:
    """With its box on the page. In a crop any line may look like a title or a header."""
    moved = element.box and Box.scaled(element.box.within(place), 1, 1)
    box = moved if moved and asked.holds(moved) else asked
    is_text = element.kind in ("title", "picture", *MARGINAL_KINDS)
    return replace(element, kind="text" if is_text else element.kind, box=box, start=0, end=0)
