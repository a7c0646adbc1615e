"""How much of a page a result holds, so that nothing is replaced by less."""

from __future__ import annotations

from typing import NamedTuple

from mlx_rep.result import Result

_UNREAD, _EMPTY, _CUT, _WHOLE = range(4)


class Completeness(NamedTuple):
    """How much of its page a result holds.

    Larger is more. `tokens` counts only for an answer that was cut while it said new things.
    """

    rank: int = _UNREAD
    tokens: int = 0

    @classmethod
    def of(cls, result: Result) -> Completeness:
        if result.error:
            return cls(_UNREAD)
        elements = result.elements
        text = result.answer if elements is None else "".join(e.text for e in elements)
        if not text.strip():
            return cls(_EMPTY)
        kinds = {doubt.kind for doubt in result.doubts}
        # A cut that the PDF's own words made good has lost its doubt.
        if result.finish_reason == "stop" or not kinds & {"length", "loop"}:
            return cls(_WHOLE)
        return cls(_CUT, 0 if kinds & {"repeat", "loop"} else result.generation_tokens)


def is_less(new: Result, old: Completeness) -> bool:
    """Whether a new result holds less of its page than the old one.

    An answer that a loop ended is compared by all that it kept.
    """
    own = Completeness.of(new)
    if own.rank == old.rank == _CUT and not own.tokens:
        return new.generation_tokens < old.tokens
    return own < old
