"""A page with a person's corrections to its Markdown. What they didn't touch stays as it was."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate

from markdown_it import MarkdownIt
from rapidfuzz import fuzz

from mlx_rep.inputs.text_layer import RAISED
from mlx_rep.reading.export.escaping import target
from mlx_rep.reading.export.markdown import written
from mlx_rep.reading.recognise.dialects import markdown
from mlx_rep.reading.spans import is_throughout, spliced
from mlx_rep.reading.structure import structure
from mlx_rep.reading.structure.blocks import Block
from mlx_rep.result import Result
from mlx_rep.result.elements import HEADING_KINDS, Element, Link, Span

_PARSER = MarkdownIt().enable("table").disable("reference")
_SAME_BLOCK = 50  # Of 100. A text that is less like any old one is new.
_UNSAID_KINDS = ("caption", "footnote", "reference", "page_header", "page_footer")
_CHECKBOXES = {"[x] ": "checkbox_selected", "[ ] ": "checkbox_unselected"}


def corrected_elements(page: Result, correction: str) -> list[Element]:
    """Return the elements that give this Markdown, with the boxes and evidence of the old ones."""
    correction = re.sub(r"(?m)^(#+|[-*]|\d+[.)])[^\S\n\t]", r"\1 ", correction)  # A no-break space.
    blocks = structure([replace(page, elements=list(_pictures_apart(page.elements or ())))])
    shown = list(written([block for block in blocks if not block.is_furniture]))
    ends = list(accumulate(text.count("\n") for _, text in shown))
    old = _chunks("".join(text for _, text in shown))
    new = _chunks(correction)
    owners = [[b for (b, _), end in zip(shown, ends) if end - 1 in lines] for _, lines in old]
    matcher = SequenceMatcher(None, [text for text, _ in old], [text for text, _ in new], False)
    elements = []
    for action, start, end, first, last in matcher.get_opcodes():
        before = [block for own in owners[start:end] for block in own]
        if action == "equal":
            elements += [element for block in before for element in _as_read(block)]
        else:
            elements += _changed("\n\n".join(text for text, _ in new[first:last]), before)
    furniture = [block.parts[0].element for block in blocks if block.is_furniture]
    headers = [element for element in furniture if element.kind == "page_header"]
    footers = [element for element in furniture if element.kind != "page_header"]
    return [replace(element, start=0, end=0) for element in (*headers, *elements, *footers)]


def _pictures_apart(elements: Iterable[Element]) -> Iterator[Element]:
    """A picture's own text is a paragraph in the Markdown, so here it is an element."""
    for element in elements:
        if element.kind == "picture" and element.text:
            yield replace(element, text="")
            yield Element("text", element.text, origin=element.origin)
        else:
            yield element


def _chunks(text: str) -> list[tuple[str, range]]:
    """Each outermost block of some Markdown, and its lines."""
    lines = re.split(r"\r\n?|\n", text)
    maps = (token.map for token in _PARSER.parse(text) if token.map and not token.level)
    return [("\n".join(lines[start:end]).strip(), range(start, end)) for start, end in maps]


def _as_read(block: Block) -> list[Element]:
    return [part.element for part in (*block.parts, *block.chart_labels)]


def _changed(text: str, before: Sequence[Block]) -> Iterator[Element]:
    """The elements of an edited stretch, each with what Markdown can't say of the one it was."""
    free = list(before)
    for element in markdown.blocks(re.sub(r"<!-- image(?:: [^>]*)? -->", "![]()", text)):
        element = _with_marks(element)
        is_a_picture = element.kind == "picture"
        kin = [block for block in free if (block.element.kind == "picture") == is_a_picture]
        old = max(kin, key=lambda block: fuzz.ratio(block.element.text, element.text), default=None)
        if old and is_a_picture:
            free.remove(old)
            yield from _as_read(old)
            continue
        if old and (len(before) == 1 or fuzz.ratio(old.element.text, element.text) >= _SAME_BLOCK):
            free.remove(old)
            element = _in_the_place_of(old, element)
        links = [
            link for block in before for link in block.element.links if target(link.url) in text
        ]
        yield _with_links(element, [*_links_in(text), *links])


def _with_marks(element: Element) -> Element:
    """With the kinds and the raised marks that our own Markdown writes in its way."""
    if element.kind == "list_item" and element.text[:4] in _CHECKBOXES:
        return replace(spliced(element, 0, 4), kind=_CHECKBOXES[element.text[:4]])
    if element.kind == "code":
        return element
    for found in reversed(list(re.finditer(r"\[\^(\w+)(?:-\d+)?\](:?)", element.text))):
        is_a_note = not found.start() and found[2]
        mark = "*" if found[1].startswith("note") else found[1].translate(RAISED)
        element = spliced(element, *found.span(), mark if is_a_note else mark + found[2])
        element = replace(element, kind="footnote") if is_a_note else element
    return element


def _in_the_place_of(old: Block, new: Element) -> Element:
    was = old.element
    evidence = {
        name: getattr(was, name) for name in ("box", "origin", "type_size", "font", "is_boxed")
    }
    if new.kind == "text" and was.kind in _UNSAID_KINDS:
        return replace(new, kind=was.kind, **evidence)
    if new.kind in HEADING_KINDS and (new.kind, new.level) == (was.kind, was.level):
        read = old.parts[0].element
        return replace(
            read, kind=new.kind, text=new.text, styles=new.styles or _whole(read, new), links=()
        )
    if new.kind in HEADING_KINDS:  # The level that a person chose counts as a bookmark's.
        return replace(new, bookmark_level=new.level, **evidence)
    if was.kind in HEADING_KINDS:  # Its type would make it a heading again.
        return replace(new, box=was.box, origin=was.origin)
    return replace(new, **evidence)


def _whole(read: Element, new: Element) -> tuple[Span, ...]:
    """A heading's bold isn't written, but it is evidence of its level."""
    return (Span("bold", 0, len(new.text)),) if is_throughout("bold", read) else ()


def _links_in(text: str) -> Iterator[Link]:
    for block in _PARSER.parse(text):
        url = ""
        words = ""
        for token in block.children or ():
            if token.type == "link_open":
                url = str(token.attrGet("href"))
                words = ""
            elif token.type == "link_close":
                yield Link(words, url)
            words += token.content


def _with_links(element: Element, links: Sequence[Link]) -> Element:
    """With the first link for each of its texts, in their order."""
    own = {link.text: link for link in reversed(links) if link.text and link.text in element.text}
    ordered = sorted(own.values(), key=lambda link: element.text.index(link.text))
    return replace(element, links=tuple(ordered))
