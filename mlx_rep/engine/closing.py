"""Keeping a JSON answer within reach of its end, so that the token limit never breaks it."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterator

from llguidance import LLMatcher

from mlx_rep.guards.json_text import Nesting
from mlx_rep.models import pauses
from mlx_rep.models.token_classes import TokenClasses
from mlx_rep.settings.references import Node, least_sizes, listed, nodes_in

_LONGEST_ENDING = 20_000  # Steps of the search. A schema that needs more has no short answer.
_LONGEST_TAIL = 9  # Like signs, as in "[0-9]{8}$".
_SMALLEST_VALUES = ("0", "1", '""', "[]", "{}", "null", "true", "false")
_OTHER_BYTES = b"@.:-[{0123456789" + bytes(range(97, 123)) + bytes(range(32, 256))
_A_FREE_STRING = b"a Z7~"  # Where all of these may come next, no pattern is in the way.


class Closer:
    """Holds, for the answer after each of its tokens, a short run of tokens that would finish it.

    A token is let in only if such an ending still fits in the limit. Where one isn't, the ending
    from before it is followed for a step, so a valid answer is always within reach.
    """

    def __init__(self, matcher: LLMatcher, schema: str, classes: TokenClasses, limit: int) -> None:
        self._matcher = matcher
        self._classes = classes
        self._limit = limit
        root = json.loads(schema)
        self._literals = [text.encode() for text in _by_worth(root, classes)]
        self._tails = _tails_of_patterns(root)
        self._texts = [b""]
        self._endings = [self._search(b"")]
        if len(self._endings[0]) > limit:
            raise ValueError(
                f"max_tokens is {limit}, but the shortest answer that json_schema allows takes "
                f"{len(self._endings[0])} tokens"
            )

    @property
    def is_finished(self) -> bool:
        """Whether the answer so far is valid as it stands."""
        return not self._endings[-1]

    @property
    def next_of_the_ending(self) -> int:
        """The first token of the short ending that is known to fit."""
        return self._endings[-1][0]

    def admit(self, token: int) -> bool:
        """Take the token in, unless the answer could then not be finished in time."""
        old = self._endings[-1]
        room = self._limit - len(self._endings)
        text = self._texts[-1] + self._classes.vocabulary[token]
        self._matcher.consume_token(token)
        if old[:1] == [token]:
            ending = old[1:]
        elif len(old) <= room and self._finishes(old):
            ending = old
        else:
            ending = self._search(text)
        if len(ending) > room:
            self._matcher.rollback(1)
            return False
        self._texts.append(text)
        self._endings.append([] if self._matcher.is_accepting() else ending)
        return True

    def go_back(self, keep: int) -> None:
        """Forget all but the first `keep` tokens."""
        if (surplus := len(self._endings) - 1 - keep) > 0:
            self._matcher.rollback(surplus)
            del self._texts[keep + 1 :], self._endings[keep + 1 :]

    def _finishes(self, tokens: list[int]) -> bool:
        trial = self._matcher.deep_copy()
        return trial.try_consume_tokens(tokens) == len(tokens) and trial.is_accepting()

    def _search(self, begun: bytes) -> list[int]:
        """Close what may be closed, and give each required value its shortest form."""
        trial = self._matcher.deep_copy()
        nesting = Nesting().after(begun.decode("latin-1"))
        text = begun
        used = Counter[int]()
        for _ in range(_LONGEST_ENDING):
            pauses.pause()
            if trial.is_accepting():
                return self._tokens_for(text[len(begun) :])
            piece = trial.compute_ff_bytes() or self._choose(trial, text, nesting, used)
            trial.consume_tokens(self._byte_by_byte(piece))
            nesting = nesting.after(piece.decode("latin-1"))
            text += piece
        raise ValueError(
            "json_schema has no answer that is short enough to be found, or has a pattern whose "
            "end can't be foreseen"
        )

    def _choose(self, trial: LLMatcher, text: bytes, nesting: Nesting, used: Counter[int]) -> bytes:
        """Return the bytes that lead soonest to an end, where the schema leaves a choice."""

        def fits(piece: bytes) -> bool:
            return trial.validate_tokens(self._byte_by_byte(piece)) == len(piece)

        closers = [b'"'] if nesting.in_string else [b"}", b"]", b","]
        value = _value_so_far(text, nesting)
        begun = [] if value is None else [lit for lit in self._literals if lit.startswith(value)]
        rests = [literal[len(value or b"") :] for literal in begun]
        opening = b"" if nesting.in_string else b'"'
        is_free = all(fits(opening + bytes([byte])) for byte in _A_FREE_STRING)
        filling = [opening or b"a"] if is_free and not nesting.is_escaped else []
        if filling and nesting.in_string:
            closers += [tail + b'"' for tail in self._tails]
        for piece in (*closers, *filling, *rests, b'"'):
            if piece and fits(piece):
                return piece
        # Under a pattern, the byte that has been used least will sooner or later lead on.
        allowed = [byte for byte in _OTHER_BYTES if fits(bytes([byte]))]
        if not allowed:
            raise ValueError(f"json_schema can't be followed: {trial.get_error()}")
        best = min(allowed, key=lambda byte: (byte > 127 or byte == ord("\\"), used[byte]))
        used[best] += nesting.in_string or text[-1:].isdigit()
        return bytes([best])

    def _byte_by_byte(self, data: bytes) -> list[int]:
        # No text holds a zero byte, so that stands in for any that the vocabulary lacks.
        single = self._classes.vocabulary.single_bytes
        return [single.get(byte, single.get(0, 0)) for byte in data]

    def _tokens_for(self, data: bytes) -> list[int]:
        """As the tokenizer would write them in the middle of a text, if it can."""
        vocabulary = self._classes.vocabulary
        lead = len(data) - len(data.lstrip(bytes(range(128, 192))))  # The rest of a character.
        for before in ("", "\n"):
            tokens = self._classes.encode(before + data[lead:].decode(errors="replace"))
            for start in range(3 if before else 1):
                if b"".join(vocabulary[token] for token in tokens[start:]) == data[lead:]:
                    return self._byte_by_byte(data[:lead]) + tokens[start:]
        return self._byte_by_byte(data)


def _value_so_far(text: bytes, nesting: Nesting) -> bytes | None:
    """The start of the string or the word that the text ends in."""
    pattern = rb'"(?:[^"\\]|\\.)*\\?\Z' if nesting.in_string else rb"(?<![^\s:\[,{])[\w.+-]*\Z"
    found = re.search(pattern, text[-400:])
    return found[0] if found else None


def _tails_of_patterns(schema: Node) -> list[bytes]:
    """What may finish a string whose pattern takes any text first, as "[.]pdf$" does."""
    tails = []
    for node, _ in nodes_in(schema):
        if isinstance(pattern := node.get("pattern"), str):
            first_choices = re.sub(r"\|[^()]*|\(\?:|[()]", "", pattern)
            # Each run of plain signs, which may be escaped or in brackets of their own.
            runs = re.findall(r"(?:[\w @/:-]|\\\W|\[\W\])+", first_choices)
            tails += [re.sub(r"[\\\[\]]", "", run) for run in runs]
            tails += [sign * count for count in range(1, _LONGEST_TAIL) for sign in ".0aA"]
    return [tail.encode() for tail in dict.fromkeys(tails)]


def _by_worth(schema: Node, classes: TokenClasses) -> list[str]:
    """A schema's literals, as JSON, with those first that lead to the smallest answer.

    Where an object may be of several kinds, that picks one which doesn't hold its own kind again.
    """
    sizes = least_sizes(schema)
    required: dict[str, float] = {}  # The size of the smallest object that needs each.
    literals: list[str] = []
    for node, _ in nodes_in(schema):
        pauses.pause()
        literals += _literals(node, "enum", "const", "required", "properties", "minimum", "maximum")
        fields = node.get("properties")
        tags = [
            tag
            for field in (fields.values() if isinstance(fields, dict) else ())
            if isinstance(field, dict) and len(listed(field.get("enum"))) < 2
            for tag in _literals(field, "const", "enum")
        ]
        for literal in (*_literals(node, "required"), *tags):
            required[literal] = min(required.get(literal, math.inf), sizes[id(node)])
    return sorted(
        dict.fromkeys([*literals, *_SMALLEST_VALUES]),
        key=lambda text: (required.get(text, math.inf), len(classes.encode(text))),
    )


def _literals(node: Node, *keywords: str) -> Iterator[str]:
    """As JSON, the values or the names that these keywords of a node hold."""
    for keyword in filter(node.__contains__, keywords):
        value = node[keyword]
        is_several = isinstance(value, (list, dict)) and keyword != "const"
        for literal in value if is_several else [value]:
            yield json.dumps(literal, ensure_ascii=False)
