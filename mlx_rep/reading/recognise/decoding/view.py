"""A picture, made ready for a model in its dialect's way."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from PIL import Image

from mlx_rep.engine.request import Request
from mlx_rep.inputs.prompts import MARKER, Message, Prompt, to_messages
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.models.sizing import capped, size_seen
from mlx_rep.models.token_classes import text_setting
from mlx_rep.reading.recognise.dialects.dialect import Dialect, Size, Traits
from mlx_rep.result.elements import Element
from mlx_rep.settings import Settings, were_set

_WITHOUT_A_KNOWN_CONTEXT = 8192  # Tokens.
_WITH_MORE_MARKUP = 2  # Times the tokens of a page's words, which a model may need for them.


@dataclass(frozen=True)
class ReadRequest:
    """A `base` request, with what reading adds. Without a `prompt` it gets its dialect's."""

    base: Request
    dialect: Dialect
    prompt: Prompt | None = None
    keeps_size: bool = False  # The caller has chosen the pictures' size.
    names_dialect: bool = False  # The caller has chosen the dialect.

    def seen_at(self, side: int, is_forced: bool = False) -> ReadRequest:
        """The request with a cap on the pixels to which a model that has tiles scales a picture."""
        if self.keeps_size and not is_forced:
            return self
        model = copy.copy(self.base.model)
        model.processor = capped(model.processor, side)
        return replace(self, base=replace(self.base, model=model))

    def messages(self, picture: Image.Image) -> list[Message]:
        settings = self.base.settings
        if not self.keeps_size:
            picture = self.dialect.resize(picture)
        prompt = self.dialect.prompt if self.prompt is None else self.prompt
        is_placed = not isinstance(prompt, str) or MARKER in prompt
        if self.dialect.is_text_first and not (is_placed or were_set(settings, "image_position")):
            settings = settings.replace(image_position="after")
        return to_messages(prompt, picture, settings)


class View:
    """One picture with its prompt and its cache, which every answer about it shares."""

    def __init__(self, request: ReadRequest, picture: Image.Image) -> None:
        self.dialect = request.dialect
        self.messages = request.messages(picture)
        self.input: ModelInput = request.base.model.prepare(self.messages, request.base.settings)
        settings = _sparing_markup(request.base.settings, self.dialect)
        if not were_set(settings, "max_tokens"):
            limits = [n for n in (self.input.room, self.dialect.max_tokens) if n is not None]
            settings = settings.replace(max_tokens=min(limits, default=_WITHOUT_A_KNOWN_CONTEXT))
        self.request = replace(request.base, settings=settings)
        self.runner: Runner = self.request.runner(self.input, self.messages)
        self._picture_size = picture.size

    def allow_repeats_of(self, elements: Sequence[Element]) -> None:
        """Let a repeat run as long as these, which the page's words make, before it is cut."""
        settings = self.request.settings
        if settings.on_loop == "off" or were_set(settings, "loop_horizon"):
            return
        steering = self.dialect.steering
        text = steering.write(elements)[0] if steering else "\n\n".join(e.text for e in elements)
        horizon = round(_WITH_MORE_MARKUP * len(self.request.model.token_classes.encode(text)))
        if horizon > settings.loop_horizon:
            self.request = replace(self.request, settings=settings.replace(loop_horizon=horizon))

    @cached_property
    def size(self) -> Size:
        """Of the picture, as the model sees it."""
        return size_seen(self.request.model.processor, self.input.arrays, self._picture_size)


def traits_of(request: Request) -> Traits:
    network = request.model.network
    added = frozenset(request.model.token_classes.vocabulary.added.values())
    return Traits(network.config.model_type, text_setting(network, "model_type") or "", added)


def _sparing_markup(settings: Settings, dialect: Dialect) -> Settings:
    """A penalty spares special tokens, and so it must spare markup that is made of plain words."""
    has_a_penalty = settings.repetition_penalty != 1 or settings.presence_penalty
    if not (has_a_penalty or settings.frequency_penalty) or "special" not in settings.exempt:
        return settings
    return settings.replace(exempt_tokens=(*settings.exempt_tokens, dialect.markup_sample))
