"""Giving an element what its words show of their type."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.merge.alignment import align
from mlx_rep.reading.source.lines import is_broken, typical
from mlx_rep.reading.spans import spans_of
from mlx_rep.result.elements import MATHS, Element, Span


def with_type(element: Element, words: Sequence[Word]) -> Element:
    """Return the element with the size, font, tag and styles of its words."""
    fonts = Counter(font.name for word in words for font in word.fonts)
    tags = Counter(word.tag_level for word in words)
    has_styles = element.kind not in ("table", "code", "formula")
    return replace(
        element,
        type_size=round(typical(words).size, 1),
        font=fonts.most_common(1)[0][0].rpartition("+")[2] or "?",
        tag_level=tags.most_common(1)[0][0],
        styles=styles_of(element.text, words) if has_styles else (),
    )


def styles_of(text: str, words: Sequence[Word]) -> tuple[Span, ...]:
    """The stretches of a text whose words are bold, italic, struck, raised, lowered or broken."""
    has_a_break = any(is_broken(*pair) for pair in pairwise(words))
    if not has_a_break and not any(any(word.styles) for word in words):
        return ()
    styles: list[frozenset[str] | None] = [None] * len(text)
    broken = []
    for start, end, own in align(text, words):
        places = [at for at in range(start, end) if not text[at].isspace()]
        printed = [style for word in own for style in word.styles]
        steps = Levenshtein.opcodes(
            "".join(text[at] for at in places), "".join(w.text for w in own)
        )
        for _, first, last, other, other_end in steps:
            for at, style in zip(places[first:last], printed[other:other_end]):
                styles[at] = style
        if len(own) == 2 and is_broken(*own) and text.startswith(own[0].text[:-1], start):
            # The hyphen, or the letter after the place where it was.
            joint = start + len(own[0].text) - 1
            broken += [Span("broken", joint, joint + 1)] if joint < end else []
    for found in MATHS.finditer(text):  # It has letters of its own, and stays in one piece.
        own_styles = [style for style in styles[slice(*found.span())] if style is not None]
        whole = frozenset({"struck"}).intersection(*own_styles or [frozenset()])
        styles[slice(*found.span())] = [whole] * len(found[0])
    return (*spans_of(styles), *broken)
