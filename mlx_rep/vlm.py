"""A loaded model, and the ways to ask it things."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from PIL import Image

from mlx_rep.chat import Chat
from mlx_rep.engine.assembly import Processors, SampleFunction
from mlx_rep.engine.conversation import Conversation
from mlx_rep.engine.guarded import GuardedAnswer, ask, drain
from mlx_rep.engine.request import Request
from mlx_rep.inputs.documents import PageRanges, expand, pictures_of
from mlx_rep.inputs.images import load_image
from mlx_rep.inputs.prompts import Images, Prompt, as_sources, to_messages
from mlx_rep.inputs.sources import describe
from mlx_rep.models.encoding import encode
from mlx_rep.models.loading import load_pair
from mlx_rep.models.model import Model
from mlx_rep.models.runner import Runner
from mlx_rep.result import Chunk, Comparison, Result
from mlx_rep.settings import DEFAULT_DPI, DEFAULT_MODEL, PROMPT, Settings, group, resolve
from mlx_rep.settings.kinds import Integer


def load(
    name_or_folder: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    adapter_path: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    dtype: str = "auto",
) -> VLM:
    """Load any model that mlx-vlm loads, by hub name or from a folder.

    `dtype="auto"` is float32 on Linux's CPU backend, where nothing else is fast, and "checkpoint"
    everywhere else.
    """
    adapter = None if adapter_path is None else os.fspath(adapter_path)
    return VLM(*load_pair(os.fspath(name_or_folder), adapter, revision, trust_remote_code, dtype))


class VLM:
    """An mlx-vlm model and its processor.

    A `prompt` is a string, a list of strings and images, or OpenAI-style messages. Keyword `fields`
    override `settings`. Your `logits_processors` replace the default penalty, and run after any
    that you set yourself.
    """

    def __init__(self, model: Any, processor: Any) -> None:
        Model(model, processor)  # Refuses a pair that can't be used.
        self.model, self.processor = model, processor

    def generate(
        self,
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        predicted: str | None = None,
        **fields: Any,
    ) -> Result:
        """The whole answer. `predicted`, any text that you expect, only makes it come sooner."""
        request = self._request(resolve(settings, fields), logits_processors, sampler, predicted)
        return drain(ask(request, prompt, images).chunks())

    def stream(
        self,
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        predicted: str | None = None,
        **fields: Any,
    ) -> Iterator[Chunk]:
        """The answer as it comes. No text is ever taken back, and the last chunk has the result."""
        request = self._request(resolve(settings, fields), logits_processors, sampler, predicted)
        return ask(request, prompt, images).chunks()

    def generate_each(
        self,
        prompt: Prompt,
        images: Images,
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        pages: str | Iterable[int] | None = None,
        dpi: int = DEFAULT_DPI,
        **fields: Any,
    ) -> Iterator[Result]:
        """One result for each image, PDF page or TIFF page, lazily. A folder stands for its files.

        An input that fails gives a warning and a result with an `error`; the rest go on.
        """
        request = self._request(resolve(settings, fields), logits_processors, sampler)
        # A fault in the prompt or the settings should raise now, not fail every input.
        ask(request, prompt, Image.new("RGB", (512, 32)))
        return self._each(prompt, images, request, PageRanges(pages), Integer(1).check("dpi", dpi))

    def chat(
        self,
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        **fields: Any,
    ) -> Chat:
        """A conversation of several turns."""
        request = self._request(resolve(settings, fields), logits_processors, sampler)
        return Chat(Conversation(request))

    def compare(
        self, prompt: Prompt, images: Images, settings: Mapping[str, Settings]
    ) -> Comparison:
        """The same question under several named settings. The images are encoded once."""
        named = {name: resolve(choice, {}) for name, choice in settings.items()}
        pictures = [load_image(source) for source in as_sources(images)]
        encoders, results = {}, Comparison()
        for name, choice in named.items():
            request, messages = self._request(choice), to_messages(prompt, pictures, choice)
            key = tuple(getattr(choice, field) for field in group(PROMPT))
            if key not in encoders:
                source = request.model.prepare(messages, choice)
                encoders[key] = source, cache(partial(encode, self.model, source))
            source, encoder = encoders[key]
            answer = GuardedAnswer(request, messages, source, Runner(self.model, choice, encoder))
            results[name] = drain(answer.chunks())
        return results

    def _request(
        self,
        settings: Settings,
        processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        predicted: str | None = None,
    ) -> Request:
        return Request(Model(self.model, self.processor), settings, processors, sampler, predicted)

    def _each(
        self, prompt: Prompt, images: Images, request: Request, ranges: PageRanges, dpi: int
    ) -> Iterator[Result]:
        for source in (file for given in as_sources(images) for file in expand(given)):
            for page, picture in pictures_of(source, ranges, dpi):
                try:
                    if isinstance(picture, Exception):
                        raise picture
                    result = drain(ask(request.afresh(), prompt, picture).chunks())
                except Exception as error:
                    result = Result(error=str(error) or type(error).__name__)
                    warnings.warn(str(result.error), stacklevel=2)
                yield replace(result, source=describe(source), page=page)
