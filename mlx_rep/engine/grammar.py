"""Keeping an answer within a JSON schema, through llguidance."""

from __future__ import annotations

from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import mlx.core as mx
import numpy as np
from llguidance import LLMatcher

from mlx_rep.engine.closing import Closer
from mlx_rep.engine.verbatim import JsonPlace, QuotedStrings, Verbatim
from mlx_rep.guards.json_text import Nesting
from mlx_rep.models import backend
from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.processors.protocol import Processor
from mlx_rep.processors.window import PenaltyWindow
from mlx_rep.settings.schemas import compiled

if TYPE_CHECKING:
    from typing import Self

_NOT_A_STRING = b"{[tfn-0123456789"  # What any other value begins with.


class Grammar(Processor):
    """Holds the schema's matcher, and where the answer is led out of a loop or to its end.

    It leaves the tokens before `start` alone, and all of them while that is None.
    """

    reads_tokens = True
    _tokenizers: ClassVar[WeakKeyDictionary[Any, Any]] = WeakKeyDictionary()

    def __init__(
        self,
        schema: str,
        classes: TokenClasses,
        end: frozenset[int],
        verbatim: Verbatim | None = None,
    ) -> None:
        if classes.tokenizer not in self._tokenizers:
            self._tokenizers[classes.tokenizer] = backend.guidance_tokenizer(classes.tokenizer)
        tokenizer = self._tokenizers[classes.tokenizer]
        self._fresh = LLMatcher(tokenizer, compiled(schema), log_level=0)
        if error := self._fresh.get_error():
            raise ValueError(f"json_schema can't be used with this model: {error}")
        self._vocabulary = classes.vocabulary
        self._quoted = QuotedStrings(verbatim, schema, classes.vocabulary) if verbatim else None
        self._end = sorted(end)
        self._exits: dict[int, int | None] = {}
        self._forced: dict[int, int] = {}
        self._schema = schema
        self._classes = classes
        self.start: int | None = 0
        self._begin()

    def closer(self, limit: int) -> Closer:
        """Return a `Closer` for an answer of at most `limit` tokens."""
        return Closer(self._fresh.deep_copy(), self._schema, self._classes, limit)

    def force(self, position: int, token: int) -> None:
        """Allow only this token at this position."""
        self._forced = self._forced | {position: token}

    def unforce_from(self, position: int) -> None:
        """Undo `force` at this position and all later ones."""
        self._forced = {at: token for at, token in self._forced.items() if at < position}

    @property
    def _has_begun(self) -> bool:
        return self.start is not None and self._count >= self.start

    def _begin(self) -> None:
        self._matcher = self._fresh.deep_copy()
        self._nesting = Nesting()
        self._place = JsonPlace()
        self._count = 0
        self._closing = 0

    def leave(self, position: int, depth: int | None) -> None:
        """From this token on, close what is open at `depth` as soon as the schema allows."""
        self._exits = {at: d for at, d in self._exits.items() if at < position} | {position: depth}

    def restore(self, window: PenaltyWindow) -> None:
        self._begin()
        self._exits = {
            at: d for at, d in self._exits.items() if at <= len(window) - window.prompt_length
        }
        for token in np.array(window.tokens[window.prompt_length :]).tolist():
            self.did_sample(token)

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        if not self._has_begun:
            self._count += 1
            return
        if (token := int(token)) not in self._end:
            self._matcher.consume_token(token)
        self._closing = self._exits.get(self._count) or self._closing
        self._count += 1
        if self._quoted:
            self._place = reduce(JsonPlace.after, self._vocabulary[token], self._place)
        for mark in self._vocabulary.show(token):
            self._nesting = self._nesting.after(mark)
            if self._nesting.depth < self._closing:
                self._closing = 0

    def clone(self) -> Self:
        twin = super().clone()
        vars(twin)["_matcher"] = self._matcher.deep_copy()
        return twin

    def _process(self, logits: mx.array) -> mx.array:
        if not self._has_begun:
            return logits
        if self._count in self._forced:
            return mx.where(mx.arange(logits.size) == self._forced[self._count], logits, -mx.inf)
        bits = np.unpackbits(
            np.frombuffer(self._matcher.compute_bitmask(), np.uint8), bitorder="little"
        )
        if self._matcher.is_error():
            return mx.full(logits.shape, -mx.inf)
        allowed = np.zeros(logits.size, bool)
        allowed[: bits.size] = bits[: logits.size]
        allowed[[t for t in self._end if t < logits.size]] = self._matcher.is_accepting()
        allowed[self._bare_brackets(allowed)] = False
        if self._quoted:
            allowed = self._quoted.narrowed(allowed, self._place)
        if self._closing or self._count in self._exits:
            allowed = self._closers_among(allowed)
        return mx.where(mx.array(allowed), logits, -mx.inf)

    def _bare_brackets(self, allowed: np.ndarray) -> list[int]:
        """The tokens that would open a list of strings, and leave its first quote to the next.

        A model picks one to begin a new line. It is denied that, and has never seen a quote come
        there as a token of its own, so its first string would be junk.
        """
        if self._nesting.in_string:
            return []
        others = [self._vocabulary.single_bytes.get(byte, 0) for byte in _NOT_A_STRING]
        return [
            bare
            for bare, quoted in self._brackets.items()
            if allowed[bare]
            and allowed[quoted]
            and all(self._matcher.validate_tokens([bare, other]) < 2 for other in others)
        ]

    @cached_property
    def _brackets(self) -> dict[int, int]:
        """For a token that ends with `[`, the one that has a quote as well."""
        marks = {self._vocabulary[token]: token for token in self._vocabulary.letterless}
        quoted = (text for text in marks if text.endswith(b'["') and text[:-1] in marks)
        return {marks[text[:-1]]: marks[text] for text in quoted}

    def _closers_among(self, allowed: np.ndarray) -> np.ndarray:
        """Narrow the allowed tokens to those that end the answer, or close one level of it.

        Where the schema wants more first, the model has a free hand for a token.
        """
        closers = '"' if self._nesting.in_string else "]}"
        is_number = self._exits.get(self._count, 0) is None
        if is_number:
            closers += ","
        end = [token for token in self._end if token < allowed.size]
        for tokens in (end, self._spelt[closers]):
            if allowed[tokens].any():
                return allowed & np.isin(np.arange(allowed.size), tokens)
        return allowed

    @cached_property
    def _spelt(self) -> dict[str, list[int]]:
        """The tokens of the closing marks, one mark each, so that no more is closed than meant."""
        single = {self._vocabulary.show(token): token for token in self._vocabulary.letterless}
        return {marks: [single[m] for m in marks] for marks in ('"', '",', "]}", "]},")}
