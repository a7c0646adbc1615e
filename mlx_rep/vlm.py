"""A loaded model, and the ways to ask it things."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from mlx_rep.chat import Chat
from mlx_rep.engine.assembly import Processors, SampleFunction
from mlx_rep.engine.conversation import Conversation
from mlx_rep.engine.guarded import GuardedAnswer, drain
from mlx_rep.engine.request import Request
from mlx_rep.inputs.documents import PageRanges
from mlx_rep.inputs.images import load_image
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.prompts import Images, Prompt, as_sources, images_in, to_messages
from mlx_rep.inputs.videos import load_video
from mlx_rep.models.encoding import encode
from mlx_rep.models.loading import evaluate, load_pair
from mlx_rep.models.model import Model
from mlx_rep.models.origin import Origin
from mlx_rep.models.prefixes import PrefixCache
from mlx_rep.models.runner import Runner
from mlx_rep.reading.document import Document
from mlx_rep.reading.fields import checked
from mlx_rep.result import Chunk, Comparison, Result
from mlx_rep.result.extraction import Extraction, Extractions
from mlx_rep.runs.asking_worker import AskingWorker
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.read import read
from mlx_rep.runs.run import Run
from mlx_rep.settings import (
    DEFAULT_CACHE_SIZE,
    DEFAULT_DPI,
    DEFAULT_MODEL,
    PROMPT,
    Settings,
    group,
    resolve,
)
from mlx_rep.settings.kinds import Integer


def load(
    name_or_folder: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    adapter_path: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
    dtype: str = "auto",
    cache_size: int = DEFAULT_CACHE_SIZE,
) -> VLM:
    """Load any model that mlx-vlm loads, by hub name or from a folder.

    `dtype="auto"` is float32 on Linux's CPU backend, where nothing else is fast, and "checkpoint"
    everywhere else. `cache_size` is as in `VLM`.
    """
    adapter = None if adapter_path is None else os.fspath(adapter_path)
    origin = Origin(os.fspath(name_or_folder), revision, adapter, dtype)
    return VLM(*load_pair(origin, trust_remote_code), cache_size=cache_size)


class VLM:
    """An mlx-vlm model and its processor.

    A `prompt` is a string, a list of strings and images, or OpenAI-style messages. Keyword `fields`
    override `settings`. Your `logits_processors` replace the default penalty, and run after any
    that you set yourself. Up to `cache_size` bytes of earlier prompts are kept, so that a picture
    that is asked about again isn't encoded again.
    """

    def __init__(self, model: Any, processor: Any, *, cache_size: int = DEFAULT_CACHE_SIZE) -> None:
        Model(model, processor)  # Refuses a pair that can't be used.
        evaluate(model)
        self.model = model
        self.processor = processor
        self._prefixes = PrefixCache(cache_size)

    def generate(
        self,
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        predicted: str | None = None,
        videos: Images = (),
        **fields: Any,
    ) -> Result:
        """The whole answer. `predicted`, any text that you expect, only makes it come sooner."""
        request = self._request(resolve(settings, fields), logits_processors, sampler, predicted)
        return drain(_chunks(request, prompt, images, videos))

    def stream(
        self,
        prompt: Prompt,
        images: Images = (),
        settings: Settings | None = None,
        *,
        logits_processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        predicted: str | None = None,
        videos: Images = (),
        **fields: Any,
    ) -> Iterator[Chunk]:
        """The answer as it comes. No text is ever taken back, and the last chunk has the result."""
        request = self._request(resolve(settings, fields), logits_processors, sampler, predicted)
        return _chunks(request, prompt, images, videos)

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
        output: str | os.PathLike[str] | None = None,
        redo: str | Iterable[str] | None = None,
        password: str | None = None,
        **fields: Any,
    ) -> Iterator[Result]:
        """One result for each image or page, in order and lazily. A folder stands for its files.

        An input that fails gives a warning and a result with an `error`; the rest go on. With
        `output`, a results file, each is saved as it finishes, and those that the file has are not
        read again. `redo="doubtful"` reads only its pages with an error or a doubt, and
        `redo` with names or patterns those files. `password` opens locked PDFs.
        """
        shape = PageRanges(pages), Integer(1).check("dpi", dpi), None
        config = RunConfig(
            prompt,
            resolve(settings, fields),
            *shape,
            logits_processors,
            sampler,
            passwords=Passwords(password),
        )
        # A fault in the config raises here, before a file is made.
        worker = AskingWorker(config, self._as_model())
        if output is None and redo is None:
            return worker.results(images)
        return Run(config, Origin.of(self.model), as_sources(images), output, redo).results(worker)

    def read(self, source: Images, settings: Settings | None = None, **options: Any) -> Document:
        """A PDF, a picture or a folder as Markdown: `mlx_rep.read` with this model."""
        return read(source, settings, model=self, **options)

    def extract(self, source: Images, schema: Any, **options: Any) -> Extraction | Extractions:
        """A document's fields, each quoted from its page: `mlx_rep.extract` with this model."""
        from mlx_rep.runs.extract import extract  # Its libraries take a moment to import.

        return extract(source, schema, model=self, **options)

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
        encoders = {}
        results = Comparison()
        for name, choice in named.items():
            request = self._request(choice)
            messages = to_messages(prompt, pictures, choice)
            key = tuple(getattr(choice, field) for field in group(PROMPT))
            if key not in encoders:
                source = request.model.prepare(messages, choice)
                encoders[key] = source, cache(partial(encode, self.model, source))
            source, encoder = encoders[key]
            answer = GuardedAnswer(request, messages, source, Runner(self.model, choice, encoder))
            results[name] = drain(answer.chunks())
        return results

    def _as_model(self) -> Model:
        return Model(self.model, self.processor, self._prefixes)

    def _request(
        self,
        settings: Settings,
        processors: Processors | None = None,
        sampler: SampleFunction | None = None,
        predicted: str | None = None,
    ) -> Request:
        return Request(self._as_model(), settings, processors, sampler, predicted).alone()


def _chunks(request: Request, prompt: Prompt, images: Images, videos: Images) -> Iterator[Chunk]:
    messages = to_messages(prompt, images, request.settings, map(load_video, as_sources(videos)))
    return checked(GuardedAnswer(request, messages).chunks(), images_in(messages), request.settings)
