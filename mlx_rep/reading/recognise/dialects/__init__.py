"""The markups that OCR models write. Each is parsed in its own file, and nowhere else."""

from __future__ import annotations

from mlx_rep.reading.recognise.dialects import (
    chandra,
    deepseek,
    doclang,
    doctags,
    dots,
    markdown,
    olmocr,
)
from mlx_rep.reading.recognise.dialects.dialect import Dialect, Size, Traits
from mlx_rep.result.elements import Element
from mlx_rep.settings.kinds import Choice

# The first that fits is taken, and the last fits anything.
DIALECTS = [
    doclang.DIALECT,
    doctags.DIALECT,
    deepseek.DIALECT,
    dots.DIALECT,
    chandra.DIALECT,
    olmocr.DIALECT,
    markdown.DIALECT,
]
_A_TAG = 40  # Characters. A shorter answer may be cut off before it shows its dialect.
NAMES = Choice(tuple(dialect.name for dialect in DIALECTS))


def dialect_for(traits: Traits, name: str | None = None) -> Dialect:
    """The dialect of that name, or else the one that the model's traits show."""
    if name is not None:
        named = DIALECTS[NAMES.options.index(NAMES.check("dialect", name))]
        return named.recognise(traits) or named
    return next(filter(None, (dialect.recognise(traits) for dialect in DIALECTS)))


def dialect_of_answer(text: str, expected: Dialect | None = None) -> Dialect:
    """The dialect that an answer is in, which may not be the one that was asked for."""
    if expected and len(text) < _A_TAG and not expected.parse(text, None):
        return expected
    candidates = [expected, *DIALECTS] if expected and expected.name != "markdown" else DIALECTS
    found = next(dialect for dialect in candidates if dialect.signature.search(text))
    return expected if expected and found.name == expected.name else found


def parse(text: str, expected: Dialect | None = None, size: Size | None = None) -> list[Element]:
    """An answer's elements. `size` is that of the picture as the model saw it."""
    return dialect_of_answer(text, expected).parse(text, size)
