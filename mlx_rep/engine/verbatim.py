"""`Verbatim`, and the same rule for the strings of a JSON answer."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

from mlx_rep.engine.stretches import BARRIER, Stretches
from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.models.vocabulary import Vocabulary
from mlx_rep.processors.protocol import Processor
from mlx_rep.processors.window import PenaltyWindow
from mlx_rep.settings.kinds import Switch, Text
from mlx_rep.settings.references import nodes_in, target_of

_QUOTE = ord('"')


class Verbatim(Processor):
    """Allows only an answer that is a stretch of whole words of `text`, white space aside.

    Beside a `json_schema` it holds each string's value to that, but for enums, strings with a
    `pattern` or a `format`, and those marked `"x-quote": false`. With `any_case`, ASCII letters may
    be written in either case.
    """

    reads_tokens = True
    needs_the_prompts_end = True

    def __init__(self, text: str, tokenizer: Any, *, any_case: bool = False) -> None:
        classes = TokenClasses(None, tokenizer)
        self.text = Text().check("text", text)
        self.any_case = Switch().check("any_case", any_case)
        self._vocabulary = classes.vocabulary
        self._end = sorted(classes.end)
        self._stretches = Stretches(text, self._vocabulary, any_case)
        if not self._stretches:
            raise ValueError("Verbatim needs a text with at least one word")
        self._said = b""

    def restore(self, window: PenaltyWindow) -> None:
        generated = np.array(window.tokens[window.prompt_length :]).tolist()
        self._said = b"".join(map(self._vocabulary.__getitem__, generated))

    def did_sample(self, token: int | mx.array, is_masked: bool | mx.array | None = None) -> None:
        self._said += self._vocabulary[int(token)]

    def _process(self, logits: mx.array) -> mx.array:
        tokens = self._stretches.tokens_after(self._said)
        # A loop that runs a step ahead asks again after the end token.
        if self._stretches.is_whole(self._said) or not tokens:
            tokens = tokens + self._end
        ids = np.array(tokens, np.int32)
        allowed = mx.array(ids[ids < logits.size])
        nothing = mx.full(logits.shape, -mx.inf, logits.dtype)
        return mx.put_along_axis(nothing, allowed, logits[allowed], 0)


class JsonPlace(NamedTuple):
    """Where a JSON text has got to. `string` is the open one's content so far, if there is one."""

    brackets: bytes = b""
    awaits_a_key: bool = False
    key: bytes = b""
    string: bytes | None = None

    def after(self, byte: int) -> JsonPlace:
        if self.string is not None:
            is_escaped = (len(self.string) - len(self.string.rstrip(b"\\"))) % 2
            if byte != _QUOTE or is_escaped:
                return self._replace(string=self.string + bytes([byte]))
            key = self.string if self.awaits_a_key else self.key
            return JsonPlace(self.brackets, False, key)
        if byte == _QUOTE:
            return self._replace(string=b"")
        if byte in b"[{":
            return JsonPlace(self.brackets + bytes([byte]), byte in b"{", self.key)
        if byte in b"]}":
            return JsonPlace(self.brackets[:-1], False, self.key)
        return self._replace(awaits_a_key=self.brackets.endswith(b"{")) if byte in b"," else self


class QuotedStrings:
    """Which tokens keep the values of a JSON answer's strings within a `Verbatim`'s text."""

    def __init__(self, verbatim: Verbatim, schema: str, vocabulary: Vocabulary) -> None:
        parts = (" ".join(part.split()) for part in verbatim.text.split(BARRIER))
        escaped = BARRIER.join(json.dumps(part, ensure_ascii=False)[1:-1] for part in parts)
        self._stretches = Stretches(escaped, vocabulary, verbatim.any_case)
        self._vocabulary = vocabulary
        self._with_a_quote = np.array(sorted(vocabulary.containing('"')))
        root = json.loads(schema)
        fields = (node.get("properties") for node, _ in nodes_in(root))
        named = (pair for own in fields if isinstance(own, dict) for pair in own.items())
        self._free_keys = {
            json.dumps(name, ensure_ascii=False)[1:-1].encode()
            for name, node in [("", root), *named]
            if _is_free(node, root)
        }

    def narrowed(self, allowed: np.ndarray, place: JsonPlace) -> np.ndarray:
        """Those of the tokens that a grammar has `allowed` which do."""
        kept = np.full(allowed.shape, not self._is_a_quotation(place))
        if self._is_a_quotation(place):
            following = np.array(self._stretches.tokens_after(place.string or b""), int)
            kept[following[following < allowed.size]] = True
        # These may open or close a string, so each is tried.
        for token in self._with_a_quote[allowed[self._with_a_quote]].tolist():
            kept[token] = self._keeps_to_the_text(place, self._vocabulary[token])
        return allowed & kept

    def _is_a_quotation(self, place: JsonPlace) -> bool:
        is_a_value = place.string is not None and not place.awaits_a_key
        return is_a_value and place.key not in self._free_keys

    def _keeps_to_the_text(self, place: JsonPlace, data: bytes) -> bool:
        for byte in data:
            following = place.after(byte)
            closes = self._is_a_quotation(place) and following.string is None
            if closes and not self._stretches.is_whole(place.string or b""):
                return False
            place = following
        return not self._is_a_quotation(place) or self._stretches.has_begun(place.string or b"")


def _is_free(node: Any, root: dict[str, Any]) -> bool:
    """Whether a field's strings are the model's to word, or the schema's."""
    if not isinstance(node, dict):
        return False
    node = (target_of(node, root) or {}) | node
    if node.get("x-quote") is False or node.keys() & {"enum", "const", "pattern", "format"}:
        return True
    inner = [node.get("items"), *node.get("anyOf", ()), *node.get("oneOf", ())]
    return any(
        _is_free(one, {}) or _is_free(target_of(one, root), {})
        for one in inner
        if isinstance(one, dict)
    )
