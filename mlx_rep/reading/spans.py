"""Styled stretches of a text, and edits that keep them on their words."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from mlx_rep.result.elements import Cell, Element, Span

Styled = TypeVar("Styled", Element, Cell)


def spans_of(styles: Sequence[Collection[str] | None]) -> tuple[Span, ...]:
    """From each character's styles. One with None, as a space, is styled only between two."""
    spans = []
    open_spans: dict[str, list[int]] = {}
    for at, own in enumerate([*styles, ()]):
        if own is None:
            continue
        for kind in [kind for kind in open_spans if kind not in own]:
            spans.append(Span(kind, *open_spans.pop(kind)))
        for kind in own:
            open_spans.setdefault(kind, [at, at])[1] = at + 1
    return tuple(sorted(spans, key=lambda span: (span.start, span.kind)))


def spliced(item: Styled, start: int, end: int, text: str = "") -> Styled:
    """With `text` in the place of `item.text[start:end]`."""

    def moved(at: int) -> int:
        return at if at <= start else max(at, end) + len(text) - (end - start)

    spans = (Span(span.kind, moved(span.start), moved(span.end)) for span in item.styles)
    styles = tuple(span for span in spans if span.start < span.end)
    return replace(item, text=item.text[:start] + text + item.text[end:], styles=styles)


def is_throughout(kind: str, item: Element | Cell) -> bool:
    """Whether a style has all of a text's letters."""
    spans = (span for span in item.styles if span.kind == kind)
    styled = sum(sum(map(str.isalpha, item.text[span.start : span.end])) for span in spans)
    return any(span.kind == kind for span in item.styles) and styled == sum(
        map(str.isalpha, item.text)
    )


def without(item: Styled, *kinds: str) -> Styled:
    return replace(item, styles=tuple(span for span in item.styles if span.kind not in kinds))
