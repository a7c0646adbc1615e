"""Recording a trace: a few lazy arrays a step, read when the token is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import mlx.core as mx

from mlx_rep.guards.guard import Cut
from mlx_rep.guards.transcript import Transcript
from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.prompts import Message, images_in
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.vocabulary import Vocabulary
from mlx_rep.result.trace import Alternative, Discard, PromptSpan, Trace, TracedToken
from mlx_rep.sampling import rows

_ALTERNATIVES = 5  # The model's favourites that are kept for each token.
_THUMBNAIL = 640  # Pixels, on the longer side.


class Observation(NamedTuple):
    """One step's probabilities, before and after the processors, still on the device."""

    ids: mx.array  # The sampled token, then the model's favourites.
    before: mx.array
    after: mx.array
    favourites: list[tuple[str, mx.array]]  # The most likely token after each stage.


def observe(stages: list[tuple[str, mx.array]], token: mx.array) -> Observation:
    """Return, as lazy arrays, what a trace needs to know about one step.

    `stages` has the model's logits, then each processor's name and output.
    """
    raw = stages[0][1]
    final = stages[-1][1]
    ids = mx.concatenate([token, rows.largest(raw, min(_ALTERNATIVES, raw.size))[0]])
    before, after = (mx.softmax(logits[0])[ids] for logits in (raw, final))
    return Observation(ids, before, after, [(name, logits.argmax()) for name, logits in stages])


class Tracer:
    """Holds what was seen of each kept token, and the texts that were discarded."""

    def __init__(self, vocabulary: Vocabulary, exempt: Mapping[str, frozenset[int]]) -> None:
        self._vocabulary = vocabulary
        self._exempt = exempt
        self._tokens: list[TracedToken] = []
        self._discards: list[Discard] = []

    def record(self, seen: Observation) -> None:
        """Read an observation from the device, and keep it as the next token's."""
        columns: list[Any] = [array.tolist() for array in (seen.ids, seen.before, seen.after)]
        taken, *others = (
            Alternative(t, self._vocabulary.show(t), p, q) for t, p, q in zip(*columns)
        )
        names, best = zip(*((name, token.item()) for name, token in seen.favourites))
        displacing = (name for name, token in zip(names, best) if token != best[0] != best[-1])
        self._tokens.append(
            TracedToken(
                **vars(taken),
                alternatives=sorted(others, key=lambda other: -other.before),
                masked=next((name for name, ids in self._exempt.items() if taken.id in ids), None),
                changed_by=next(displacing, None) if taken.id != best[0] else None,
            )
        )

    def cut(self, cut: Cut) -> None:
        """Forget the tokens that a cut removes, and note their text as a discard."""
        if cut.tokens == len(self._tokens) and not cut.discarded and not cut.finish_reason:
            return
        del self._tokens[cut.tokens :]
        earlier = [replace(d, position=min(d.position, cut.tokens)) for d in self._discards]
        self._discards = [
            *earlier,
            Discard(cut.tokens, cut.discarded, cut.cause, not cut.finish_reason),
        ]

    def finish(self, transcript: Transcript, source: ModelInput, messages: list[Message]) -> Trace:
        """Return the trace of the finished answer."""
        pieces = (transcript.text[a:b] for a, b in zip(transcript.offsets, transcript.offsets[1:]))
        tokens = [replace(token, text=piece) for token, piece in zip(self._tokens, pieces)]
        thumbnails = [shrink(image, _THUMBNAIL) for image in images_in(messages)]
        return Trace(self._fold(source), tokens, self._discards, thumbnails)

    def _fold(self, source: ModelInput) -> list[PromptSpan]:
        """Return the prompt as spans of text, with each image's tokens as a count."""
        spans: list[PromptSpan] = []
        for is_media, run in groupby(zip(source.tokens, source.media), key=lambda pair: pair[1]):
            tokens = [token for token, _ in run]
            if not is_media:
                spelling = b"".join(self._vocabulary[token] for token in tokens)
                spans.append(PromptSpan(spelling.decode(errors="replace")))
            elif len(spans) > 1 and spans[-1].text.isspace():  # Line breaks between rows of tiles.
                spans[-2:] = [PromptSpan("", spans[-2].media_tokens + len(tokens))]
            else:
                spans.append(PromptSpan("", len(tokens)))
        return spans
