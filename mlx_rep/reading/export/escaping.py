"""Text as Markdown that shows just that text. Nothing is escaped that needn't be."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.common.html_re import close_tag, open_tag

from mlx_rep.reading.text import collapsed
from mlx_rep.result.elements import MATHS, Link, Span

_PARSER = MarkdownIt().enable("strikethrough")
_MAY_BE_MARKUP = re.compile(
    r"\\(?=[!-/:-@\[-`{-~]|\Z)|[`\[\]]|~(?=~)|(?<=~)~"
    r"|\*(?! )|(?<! )\*|_(?![^\W_])|(?<![^\W_])_"
    r"|<(?! )|&(?=#?\w+;)"
)
_BLOCK_START = re.compile(
    r"#{1,6}(?: |\Z)|[-+*](?: |\Z)|>|([-*_])(?: *\1){2,} *\Z|`{3}|~{3}"
    r"|\[(?:\\.|[^][\\])*\]:|<[a-zA-Z/!?]|=+\Z|[-:| ]*-[-:| ]*\Z"
)
_BREAK = " \x1e "  # Stands for a line break while the markup is chosen.
_TAG_NAMES = {"struck": "del", "bold": "strong", "italic": "em", "raised": "sup", "lowered": "sub"}
_TAGS = {kind: (f"<{name}>", f"</{name}>") for kind, name in _TAG_NAMES.items()}
_DELIMITERS = {"struck": ("~~", "~~"), "bold": ("**", "**"), "italic": ("*", "*")}
_NUMBERED = re.compile(r"[0-9]{1,9}(?=[.)](?: |\Z))")
# In maths a space changes nothing, and it keeps these from becoming a tag or a link.
_LIVE_IN_MATHS = re.compile(rf"(?={open_tag}|{close_tag}|<[!?]|<[^\s<>]+[:@][^\s<>]*>)<|\](?=\()")


class Inline(NamedTuple):
    """A text with its markup. `insets` has what is written as it is, in the place of a span."""

    text: str
    links: Sequence[Link] = ()
    styles: Sequence[Span] = ()
    insets: Mapping[tuple[int, int], str] = {}


class _Stretch(NamedTuple):
    start: int
    end: int
    opening: str
    closing: str


def inline(line: Inline) -> str:
    """A line's text, in the plainest form that is rendered rightly. Maths stays as it is."""
    if (
        not line.styles
        and not line.insets
        and not line.links
        and not _MAY_BE_MARKUP.search(line.text)
    ):
        return collapsed(line.text)
    tagged = _written(line, _TAGS, _escaped)
    meant = _rendered(tagged)
    for escape in (str, _escaped):
        written = _written(line, _TAGS | _DELIMITERS, escape)
        if (escape is _escaped or "[^" not in line.text) and _rendered(written) == meant:
            return written
    return tagged


def paragraph(line: Inline) -> str:
    """As `inline`, with the author's line breaks. At the start of a line, more would be markup."""
    breaks = {(start, end): _BREAK for kind, start, end in line.styles if kind == "line_break"}
    written = inline(line._replace(insets={**breaks, **line.insets}))
    return "  \n".join(_at_a_lines_start(own.strip()) for own in written.split(_BREAK))


def _at_a_lines_start(written: str) -> str:
    if number := _NUMBERED.match(written):
        return f"{number[0]}\\{written[number.end() :]}"
    is_ours = re.match(rf"<(?:{'|'.join(_TAG_NAMES.values())})>", written)
    return "\\" + written if _BLOCK_START.match(written) and not is_ours else written


def in_html(line: Inline) -> str:
    """A cell of an HTML table."""

    def escaped(text: str) -> str:
        has_an_entity = html.unescape(text) != text
        return (text.replace("&", "&amp;") if has_an_entity else text).replace("<", "&lt;")

    return _written(line, _TAGS, escaped, lambda url: (f'<a href="{html.escape(url)}">', "</a>"))


def as_plain_text(text: str, styles: Sequence[Span]) -> str:
    """With the author's line breaks. What is struck out is marked: that changes the meaning."""
    for _, start, end in (span for span in styles if span.kind == "line_break"):
        text = text[:start] + "\n" * (end - start) + text[end:]
    for _, start, end in sorted((span for span in styles if span.kind == "struck"), reverse=True):
        text = f"{text[:start]}~~{text[start:end]}~~{text[end:]}"
    return text


def maths(latex: str) -> str:
    return _LIVE_IN_MATHS.sub(r"\g<0> ", collapsed(latex))


def target(url: str) -> str:
    return quote(url, safe="%/:?#@!$&'*+,;=~")


def _rendered(markdown: str) -> str:
    """As HTML, with the tags that `_written` would use."""
    rendered = _PARSER.renderInline(markdown).replace("<s>", "<del>").replace("</s>", "</del>")
    return re.sub("<em><strong>([^<]*)</strong></em>", r"<strong><em>\1</em></strong>", rendered)


def _escaped(text: str) -> str:
    written = ""
    at = 0
    for found in MATHS.finditer(text):
        written += _MAY_BE_MARKUP.sub(r"\\\g<0>", text[at : found.start()]) + maths(found[0])
        at = found.end()
    return written + _MAY_BE_MARKUP.sub(r"\\\g<0>", text[at:])


def _written(
    line: Inline,
    marks: Mapping[str, tuple[str, str]],
    escape: Callable[[str], str],
    link_marks: Callable[[str], tuple[str, str]] = lambda url: ("[", f"]({url})"),
) -> str:
    """The text with its insets, links and styles, each of these inside those before it."""
    links = [_Stretch(*span, *link_marks(target(url))) for span, url in _link_spans(line)]
    styles = [
        [
            _Stretch(start, end, *marks[kind])
            for own, start, end in sorted(line.styles)
            if own == kind
        ]
        for kind in _TAGS
    ]

    def write(start: int, end: int, layers: list[list[_Stretch]]) -> str:
        if not layers:
            return escape(re.sub(r"\s+", " ", line.text[start:end]))
        written = ""
        for stretch in layers[0]:
            first = max(stretch.start, start)
            own = line.text[first : min(stretch.end, end)]
            if own.strip():
                first += len(own) - len(own.lstrip())
                written += write(start, first, layers[1:])
                if stretch.opening == "[":  # Or it would be an image.
                    written = re.sub(r"!\Z", r"\\!", written)
                start = first + len(own.strip())
                written += stretch.opening + write(first, start, layers[1:]) + stretch.closing
        return written + write(start, end, layers[1:])

    layers = [layer for layer in (links, *styles) if layer]
    pieces = []
    at = 0
    for (start, end), inset in sorted(line.insets.items()):
        pieces += [re.sub(r"!\Z", r"\\!", write(at, start, layers)), inset]
        at = max(at, end)
    return "".join([*pieces, write(at, len(line.text), layers)]).strip()


def _link_spans(line: Inline) -> Iterator[tuple[tuple[int, int], str]]:
    at = 0
    for link in line.links:
        is_there = link.text and link.text in line.text
        found = is_there and re.compile(rf"(?<!\w){re.escape(link.text)}(?!\w)").search(
            line.text, at
        )
        if found:
            yield found.span(), link.url
            at = found.end()
