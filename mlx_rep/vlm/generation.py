"""One answer: tokens from the iterator, through the guards, to text."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import mlx.core as mx

from mlx_rep.assembly import exempt_ids
from mlx_rep.guards.guard import Guard
from mlx_rep.inputs.prompts import Message
from mlx_rep.result import Chunk, Result
from mlx_rep.vlm.iterator import Options, TokenIterator
from mlx_rep.vlm.preparing import ModelInput
from mlx_rep.vlm.tracing import Tracer

if TYPE_CHECKING:
    from mlx_rep.vlm.model import VLM

INTERRUPTED = "interrupted"


class Generation:
    def __init__(
        self, vlm: VLM, messages: list[Message], options: Options, source: ModelInput | None = None
    ) -> None:
        settings = options.settings
        self._messages, self._spellings = messages, vlm._classes.spellings
        self.source = source or vlm._prepare(messages, settings)
        self.iterator = TokenIterator._for(vlm, self.source, options)
        self._guard = Guard(settings)
        exempt = exempt_ids(settings, vlm._classes)
        self._tracer = Tracer(self._spellings, exempt) if settings.trace else None
        self._rewinds = self._sampled = 0
        self._finish_reason: str | None = None

    def chunks(self) -> Generator[Chunk, None, None]:
        """Ctrl-C still gives the last chunk, with the text so far, and is raised after it."""
        self._started = self._first_token = time.perf_counter()
        try:
            for text in self._texts():
                yield Chunk(text)
        except KeyboardInterrupt:
            yield self._last_chunk()
            raise
        finally:
            self.iterator._close()
        yield self._last_chunk()

    def _texts(self) -> Iterator[str]:
        for token in self.iterator:
            if not self._sampled:
                self._first_token = time.perf_counter()
            self._sampled += 1
            if self._tracer and self.iterator._observation:
                self._tracer.record(self.iterator._observation)

            is_first = not self._guard.transcript
            cut = self._guard.push(
                self._spellings.first(token) if is_first else self._spellings[token]
            )
            if cut is None:
                if text := self._guard.release():
                    yield text
                continue
            if self._tracer:
                self._tracer.cut(cut)
            if cut.finish_reason:
                self._finish_reason = cut.finish_reason
                return
            self._rewinds += 1
            self.iterator._rewind(cut.tokens)
        self._finish_reason = self.iterator.finish_reason

    def _last_chunk(self) -> Chunk:
        now, transcript, tracer = time.perf_counter(), self._guard.transcript, self._tracer
        first = self._first_token if self._sampled else now
        result = Result(
            text=transcript.text,
            tokens=self.iterator._tokens[: len(transcript)],
            finish_reason=self._finish_reason,
            rewinds=self._rewinds,
            prompt_tokens=len(self.source.tokens),
            cached_tokens=self.iterator._decoder.reused,
            generation_tokens=len(transcript),
            discarded_tokens=self._sampled - len(transcript),
            prompt_seconds=first - self._started,
            generation_seconds=now - first,
            peak_memory=mx.get_peak_memory() / 1e9,
            error=None if self._finish_reason else INTERRUPTED,
            trace=tracer.finish(transcript, self.source, self._messages) if tracer else None,
        )
        return Chunk(self._guard.release(everything=True), result)


def drain(chunks: Iterator[Chunk]) -> Result:
    (result,) = [chunk.result for chunk in chunks if chunk.result]
    return result
