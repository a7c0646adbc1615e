"""A loaded model, and the ways to ask it things."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from PIL import Image

from mlx_rep import _blas
from mlx_rep._kinds import Integer
from mlx_rep.assembly import Processors, SampleFunction
from mlx_rep.inputs.documents import PageRanges, expand, pictures_of
from mlx_rep.inputs.images import load_image
from mlx_rep.inputs.prompts import Images, Message, Prompt, as_sources, to_messages
from mlx_rep.inputs.sources import describe
from mlx_rep.result import Chunk, Comparison, Result
from mlx_rep.settings import DEFAULT_DPI, DEFAULT_MODEL, PROMPT, Settings, group, resolve
from mlx_rep.token_classes import TokenClasses
from mlx_rep.vlm import backend
from mlx_rep.vlm.chat import Chat
from mlx_rep.vlm.encoding import Encoded, encode
from mlx_rep.vlm.generation import Generation, drain
from mlx_rep.vlm.iterator import Options
from mlx_rep.vlm.loading import load_pair
from mlx_rep.vlm.preparing import ModelInput, from_messages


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
        if not hasattr(model, "language_model") or not hasattr(model, "get_input_embeddings"):
            raise TypeError(f"VLM takes a model loaded by mlx-vlm, not a {type(model).__name__}")
        if backend.is_diffusion_model(model):
            raise ValueError(
                "a diffusion model doesn't generate token by token, so it can't be used"
            )
        _blas.warn_if_missed()
        self.model, self.processor = model, processor
        self._classes = TokenClasses(model, processor)

    def generate(
        self,
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        **fields: Any,
    ) -> Result:
        """The whole answer."""
        options = Options(resolve(settings, fields), logits_processors, sampler)
        return drain(self._stream(prompt, images, options))

    def stream(
        self,
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        **fields: Any,
    ) -> Iterator[Chunk]:
        """The answer as it comes. No text is ever taken back, and the last chunk has the result."""
        return self._stream(
            prompt, images, Options(resolve(settings, fields), logits_processors, sampler)
        )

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
        options = Options(resolve(settings, fields), logits_processors, sampler)
        # A fault in the prompt or the settings should raise now, not fail every input.
        self._stream(prompt, Image.new("RGB", (512, 32)), options)
        return self._each(prompt, images, options, PageRanges(pages), Integer(1).check("dpi", dpi))

    def chat(
        self,
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        **fields: Any,
    ) -> Chat:
        """A conversation of several turns."""
        return Chat(self, Options(resolve(settings, fields), logits_processors, sampler))

    def compare(
        self, prompt: Prompt, images: Images, settings: Mapping[str, Settings]
    ) -> Comparison:
        """The same question under several named settings. The images are encoded once."""
        named = {name: resolve(choice, {}) for name, choice in settings.items()}
        pictures = [load_image(source) for source in as_sources(images)]
        encodings: dict[tuple[Any, ...], Encoded] = {}
        results = Comparison()
        for name, choice in named.items():
            messages = to_messages(prompt, pictures, choice)
            key = tuple(getattr(choice, field) for field in group(PROMPT))
            if key not in encodings:
                encodings[key] = encode(self.model, self._prepare(messages, choice))
            generation = Generation(self, messages, Options(choice), encodings[key].source)
            generation.iterator._prefill = partial(
                generation.iterator._decoder.prefill, encodings[key]
            )
            results[name] = drain(generation.chunks())
        return results

    def _prepare(self, messages: list[Message], settings: Settings) -> ModelInput:
        size, media = settings.max_image_size, self._classes.media
        return from_messages(self.model, self.processor, messages, size, media)

    def _stream(self, prompt: Prompt, images: Images, options: Options) -> Iterator[Chunk]:
        return Generation(self, to_messages(prompt, images, options.settings), options).chunks()

    def _each(
        self, prompt: Prompt, images: Images, options: Options, ranges: PageRanges, dpi: int
    ) -> Iterator[Result]:
        for source in (file for given in as_sources(images) for file in expand(given)):
            for page, picture in pictures_of(source, ranges, dpi):
                try:
                    if isinstance(picture, Exception):
                        raise picture
                    result = drain(self._stream(prompt, picture, options))
                except (OSError, ValueError) as error:
                    warnings.warn(str(error), stacklevel=2)
                    result = Result(error=str(error))
                yield replace(result, source=describe(source), page=page)
