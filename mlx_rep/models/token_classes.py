"""Which tokens of a model are media, special, structure or the end. Imports no model library."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

from mlx_rep.models.vocabulary import Vocabulary, tokenizer_of

# An allow-list, since counts such as `num_image_token` and `audio_ms_per_token` have like names.
_MEDIA_NAME = re.compile(
    r"((image|video|audio|vision)(_start|_end)?|[be]o[ia]|media_placeholder|img_context)"
    r"_token(_id|_index)?|image_patch_id"
)
_MEDIA_SPELLING = re.compile(r"image|img|(?<![a-z])vision|video|audio|row_\d+_col_\d+", re.I)


def _attributes(holder: Any, depth: int = 2) -> Iterator[tuple[str, Any]]:
    """The named values of a config, processor or dict, and those of the configs in it."""
    named = holder if isinstance(holder, Mapping) else getattr(holder, "__dict__", {})
    for name, value in named.items():
        yield str(name), value
        if depth and str(name).endswith("config"):
            yield from _attributes(value, depth - 1)


def _as_ids(value: Any) -> set[int]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple, set)):
        return set().union(*map(_as_ids, value))
    return {int(value)} if isinstance(value, Integral) and not isinstance(value, bool) else set()


def named_media_ids(*holders: Any) -> set[int]:
    values = [v for h in holders for name, v in _attributes(h) if _MEDIA_NAME.fullmatch(name)]
    return _as_ids(values)


def config_of(model: Any) -> Any:
    """mlx-vlm calls it `config`, and mlx-lm `args`."""
    return getattr(model, "config", None) or getattr(model, "args", None)


def text_setting(model: Any, name: str) -> Any:
    """A value from the language model's config."""
    config = dict(_attributes(config_of(model), 0))
    return dict(_attributes(config.get("text_config"), 0)).get(name) or config.get(name)


def configured_end_ids(model: Any) -> set[int]:
    own = getattr(config_of(model), "eos_token_id", None)
    return _as_ids(text_setting(model, "eos_token_id") if own is None else own)


class TokenClasses:
    def __init__(self, model: Any, processor: Any) -> None:
        self._model = model
        self._processor = processor
        self.tokenizer = tokenizer_of(processor)
        self.vocabulary = Vocabulary.of(self.tokenizer)

    @cached_property
    def media(self) -> frozenset[int]:
        added = self.vocabulary.added
        holders = config_of(self._model), self._processor
        spelled = {
            str(value)
            for h in holders
            for name, value in _attributes(h)
            if _MEDIA_NAME.fullmatch(name)
        }
        found = {t for t, name in added.items() if name in spelled or _MEDIA_SPELLING.search(name)}
        return frozenset(found | named_media_ids(*holders))

    @cached_property
    def special(self) -> frozenset[int]:
        return frozenset(self.vocabulary.added.keys() - self.media)

    @cached_property
    def skippable(self) -> frozenset[int]:
        """What `skip_special_tokens` leaves out, as in mlx-vlm."""
        return frozenset(self.tokenizer.all_special_ids)

    @cached_property
    def structure(self) -> frozenset[int]:
        return self.vocabulary.letterless - self.special - self.media

    @cached_property
    def end(self) -> frozenset[int]:
        criteria = getattr(self.tokenizer, "stopping_criteria", None)
        listed = [getattr(holder, "eos_token_ids", None) for holder in (criteria, self.tokenizer)]
        own = getattr(self.tokenizer, "eos_token_id", None)
        return frozenset(_as_ids([*listed, own]) | configured_end_ids(self._model))

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def single(self, setting: str, text: str) -> int:
        """The id of the one token that spells `text`."""
        ids = self.encode(text)
        if len(ids) == 1 and self.vocabulary.show(ids[0]) == text:
            return ids[0]
        # SentencePiece puts a space before a text, which hides the token that has none.
        exact = [t for t in self.vocabulary.containing(text) if self.vocabulary.show(t) == text]
        if not exact and len(ids) != 1:
            pieces = [self.vocabulary.show(token) for token in ids]
            raise ValueError(
                f"{setting}: {text!r} is {len(ids)} tokens, {pieces}, not one; "
                "for a phrase, use ban_strings or stop"
            )
        return max(exact or ids)
