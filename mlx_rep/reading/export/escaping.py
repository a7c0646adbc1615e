"""Text as Markdown that shows just that text. Nothing is escaped that needn't be."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.common.html_re import close_tag, open_tag

from mlx_rep.reading.text import collapsed
from mlx_rep.result.elements import MATHS, Link

_PARSER = MarkdownIt().enable("strikethrough")
_MAY_BE_MARKUP = re.compile(
    r"\\(?=[!-/:-@\[-`{-~]|\Z)|[`\[\]]|~(?=~)|(?<=~)~"
    r"|\*(?! )|(?<! )\*|_(?![^\W_])|(?<![^\W_])_"
    r"|<(?! )|&(?=#?\w+;)"
)
_BLOCK_START = re.compile(
    r"#{1,6}(?: |\Z)|[-+*](?: |\Z)|>|([-*_])(?: *\1){2,} *\Z|`{3}|~{3}"
    r"|\[(?:\\.|[^][\\])*\]:|<[a-zA-Z/!?]"
)
_NUMBERED = re.compile(r"[0-9]{1,9}(?=[.)](?: |\Z))")
# In maths a space changes nothing, and it keeps these from becoming a tag or a link.
_LIVE_IN_MATHS = re.compile(rf"(?={open_tag}|{close_tag}|<[!?]|<[^\s<>]+[:@][^\s<>]*>)<|\](?=\()")


def inline(text: str, links: Iterable[Link] = ()) -> str:
    """A line's text. Maths stays as it is written."""
    text = collapsed(text)
    pieces = list(_pieces(text, links))
    bare = "".join(f"[{piece}]({target(url)})" if url else piece for piece, url in pieces)
    if _shows_as(bare, text):
        return bare
    written = ""
    for piece, url in pieces:
        escaped = _around_maths(piece, lambda plain: _MAY_BE_MARKUP.sub(r"\\\g<0>", plain))
        if url:
            written = re.sub(r"!\Z", r"\\!", written) + f"[{escaped}]({target(url)})"
        else:
            written += escaped
    return written


def paragraph(text: str, links: Iterable[Link] = ()) -> str:
    """As `inline`, for the start of a line, where more would be markup."""
    written = inline(text, links)
    if number := _NUMBERED.match(written):
        return f"{number[0]}\\{written[number.end() :]}"
    return "\\" + written if _BLOCK_START.match(written) else written


def in_html(text: str, links: Iterable[Link] = ()) -> str:
    """A cell of an HTML table."""
    written = ""
    for piece, url in _pieces(collapsed(text), links):
        has_an_entity = html.unescape(piece) != piece
        escaped = (piece.replace("&", "&amp;") if has_an_entity else piece).replace("<", "&lt;")
        written += f'<a href="{html.escape(target(url))}">{escaped}</a>' if url else escaped
    return written


def maths(latex: str) -> str:
    return _LIVE_IN_MATHS.sub(r"\g<0> ", collapsed(latex))


def target(url: str) -> str:
    return quote(url, safe="%/:?#@!$&'*+,;=~")


def _shows_as(markdown: str, text: str) -> bool:
    """Whether the Markdown is rendered as this very text, with no markup but links."""
    if not _MAY_BE_MARKUP.search(markdown):
        return True
    tokens = _PARSER.parseInline(markdown)[0].children or []
    is_plain = all(token.type in ("text", "link_open", "link_close") for token in tokens)
    return is_plain and "".join(token.content for token in tokens) == text


def _around_maths(text: str, escape: Callable[[str], str]) -> str:
    written = ""
    at = 0
    for found in MATHS.finditer(text):
        written += escape(text[at : found.start()]) + maths(found[0])
        at = found.end()
    return written + escape(text[at:])


def _pieces(text: str, links: Iterable[Link]) -> Iterator[tuple[str, str | None]]:
    """The text in order, each piece with the address that it leads to."""
    at = 0
    for link in links:
        found = re.compile(rf"(?<!\w){re.escape(link.text)}(?!\w)").search(text, at)
        if link.text and found:
            yield text[at : found.start()], None
            yield link.text, link.url
            at = found.end()
    yield text[at:], None
