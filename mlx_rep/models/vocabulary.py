"""What a tokenizer's tokens spell, and which classes they belong to."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_A_WORD = re.compile(r" [^\W\d_]+|[\u0e00-\u0eff\u3040-\u9fff]+")
# Byte-level BPE writes the printable bytes as themselves, and the rest from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + n): byte for n, byte in enumerate(b for b in range(256) if b not in _PRINTABLE)
}


def tokenizer_of(processor: Any) -> Any:
    """The tokenizer in an mlx-vlm processor, or a tokenizer itself."""
    tokenizer = getattr(processor, "tokenizer", processor)
    if not all(hasattr(tokenizer, name) for name in ("encode", "decode", "get_vocab")):
        raise TypeError(f"expected a processor or a tokenizer, not {type(processor).__name__}")
    return tokenizer


class Vocabulary:
    """The bytes of every token. Use `of`: reading a whole vocabulary takes a moment."""

    _known: ClassVar[WeakKeyDictionary[Any, Vocabulary]] = WeakKeyDictionary()

    @classmethod
    def of(cls, tokenizer: Any) -> Vocabulary:
        if tokenizer not in cls._known:
            cls._known[tokenizer] = cls(tokenizer)
        return cls._known[tokenizer]

    def __init__(self, tokenizer: Any) -> None:
        names = {token: name for name, token in tokenizer.get_vocab().items()}
        added = {*getattr(tokenizer, "added_tokens_decoder", ()), *tokenizer.all_special_ids}
        self.added = {token: str(names.get(token, "")) for token in added}

        # A tokenizer may drop the space that starts a text, so each token is decoded after another.
        decode = _batch_decoder(tokenizer)
        anchor = tokenizer.encode("a", add_special_tokens=False)[-1]
        lead, *pairs = decode([[anchor], *([anchor, token] for token in names)])
        self._bytes = {
            token: _spell(name, pair[len(lead) :])
            for (token, name), pair in zip(names.items(), pairs)
        }
        self._made_of: dict[str, frozenset[int]] = {}
        spaced = tokenizer.encode("a a", add_special_tokens=False)[-1]
        self._drops_space = self[spaced].startswith(b" ") and decode([[spaced]])[0][:1] != " "

    def __getitem__(self, token: int) -> bytes:
        """Empty for an id that the logits have and the tokenizer doesn't."""
        return self._bytes.get(token, b"")

    def first(self, token: int) -> bytes:
        """The bytes of a token that starts a text."""
        return self[token].removeprefix(b" ") if self._drops_space else self[token]

    def show(self, token: int) -> str:
        return self[token].decode(errors="backslashreplace")

    def ordinary(self) -> Iterator[tuple[int, bytes]]:
        """Each token that spells some text and is no markup, with its bytes."""
        spelt = self._bytes.items()
        return ((t, data) for t, data in spelt if data and (t not in self.added or data.isspace()))

    def containing(self, text: str) -> frozenset[int]:
        part = text.encode()
        return frozenset(token for token, spelling in self._bytes.items() if part in spelling)

    def made_of(self, marks: str) -> frozenset[int]:
        """The tokens that hold one of these characters, and nothing else but spaces."""
        if marks not in self._made_of:
            allowed = {*marks, " "}
            wanted = set(marks) - {" "} or {" "}
            spelt = ((token, set(self.show(token))) for token in self.letterless)
            self._made_of[marks] = frozenset(t for t, s in spelt if s <= allowed and s & wanted)
        return self._made_of[marks]

    @cached_property
    def single_bytes(self) -> dict[int, int]:
        """For a byte, the token that spells just that."""
        spelt = self._bytes.items()
        return {
            data[0]: token for token, data in spelt if len(data) == 1 and token not in self.added
        }

    @cached_property
    def newlines(self) -> frozenset[int]:
        return self.containing("\n")

    @cached_property
    def letterless(self) -> frozenset[int]:
        return frozenset(token for token, data in self._bytes.items() if _is_letterless(data))

    @cached_property
    def within_words(self) -> frozenset[int]:
        """All but the tokens that begin a word: a space and letters, or a script with no spaces."""
        return frozenset(token for token in self._bytes if not _A_WORD.fullmatch(self.show(token)))


def _batch_decoder(tokenizer: Any) -> Callable[[list[list[int]]], list[str]]:
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        return lambda rows: [backend.decode(row, skip_special_tokens=False) for row in rows]
    return lambda rows: [tokenizer.decode(row, clean_up_tokenization_spaces=False) for row in rows]


def _spell(name: str | bytes, text: str) -> bytes:
    """Decoding destroys a fragment of a character, so that has to be read from the token's name."""
    if "\ufffd" not in text:
        return text.encode()
    if isinstance(name, bytes):
        return name
    if byte := _BYTE_TOKEN.fullmatch(name):
        return bytes.fromhex(byte[1])
    return bytes(_BYTE_OF[c] for c in name) if all(c in _BYTE_OF for c in name) else text.encode()


def _is_letterless(spelling: bytes) -> bool:
    """Marks, such as Hindi's vowel signs, are letters here, and so is any fragment."""
    try:
        return not any(unicodedata.category(c)[0] in "LM" for c in spelling.decode())
    except UnicodeDecodeError:
        return False
