"""DocTags, as granite-docling and SmolDocling write them: a tag, a box, the text, a closing tag."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlx_rep.reading.recognise.dialects import otsl
from mlx_rep.reading.recognise.dialects.dialect import Dialect, Opened, Pointer, Size, Steering
from mlx_rep.reading.recognise.dialects.lists import OpenLists
from mlx_rep.reading.text import collapsed
from mlx_rep.result.elements import Box, Element, table

_START = "<doctag>"
_END = "</doctag>"
_GRID = 500  # Boxes count this many steps along each side.
_KINDS = {
    "otsl": "table", "document_index": "table", "chart": "picture", "paragraph": "text",
    "smiles": "text",
}  # fmt: skip
_ELEMENTS = (
    r"text|paragraph|title|section_header_level_\d|caption|footnote|formula|code|list_item|otsl"
    r"|picture|chart|page_header|page_footer|checkbox_(?:un)?selected|document_index|reference"
    r"|key_value_region|form|smiles|handwritten_text"
)
_GROUPS = r"(?:un)?ordered_list|inline|doctag|page_break"
_BOX = r"<loc_(\d{1,3})>" * 4
_OPENING = re.compile(rf"<({_ELEMENTS})>(?:{_BOX})?|</?(?:{_GROUPS})>")
_CUT_TAG = r"<(?:/?[a-z_][a-z_0-9]*|/)?\Z"
_TAG = re.compile(
    rf"</?(?:{_ELEMENTS}|{_GROUPS}|{otsl.NAMES}|(?:key|value|link|loc)_\d+|_[^<>\s]+_)>|{_CUT_TAG}"
)
_LOCATION = re.compile(r"<loc_\d+>")
_GROUPS_AT_THE_END = re.compile(rf"(?:\s*</?(?:{_GROUPS})>)+\s*\Z")
_NOTE = re.compile(r"<(caption|footnote)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_CLASS = re.compile(rf"<(?!(?:{_ELEMENTS}|{otsl.NAMES})>)([a-z_]+)>")
_LANGUAGE = re.compile(r"<_([^<>\s]+)_>")
_JUST_OPENED = re.compile(rf"<({_ELEMENTS})>{_BOX}([^<>\w]{{0,3}})\Z")
_EMPTY_TABLE = re.compile(rf"<otsl>{_BOX}(?=</otsl>\Z)")
_CLOSING = re.compile(rf"</(?!caption|footnote)(?:{_ELEMENTS})>")
_BOX_BEGUN = re.compile(rf"<(?:{_ELEMENTS})>((?:<loc_\d+>){{0,3}})(<(?:l|lo|loc|loc_\d*)?)?\Z")
_TAIL = 96  # Characters that hold any opening tag with its box.


def parse(text: str, size: Size | None = None) -> list[Element]:
    """An element that isn't closed ends where the next one begins."""
    elements: list[Element] = []
    lists = OpenLists()
    inline_from = None
    at = 0
    while found := _OPENING.search(text, at):
        elements += _stray(text, at, found.start())
        at = found.end()
        if found[1]:
            at = _end_of(found, text)
            elements += [lists.adopt(e) for e in _elements(found, text[found.end() : at], at)]
        elif found[0] in ("<ordered_list>", "<unordered_list>"):
            lists.open(first_number=1 if found[0] == "<ordered_list>" else None)
        elif found[0].endswith("_list>"):
            lists.close()
        elif found[0] == "<inline>":
            inline_from = len(elements)
        elif found[0] == "</inline>" and inline_from is not None:
            elements[inline_from:] = _as_one_sentence(elements[inline_from:])
            inline_from = None
    return elements + _stray(text, at, len(text))


def _stray(text: str, start: int, end: int) -> list[Element]:
    words = collapsed(_TAG.sub(" ", re.sub(r"<[a-z_0-9]*\Z", "", text[start:end])))
    return [Element("text", words, start=start, end=end)] if words else []


def _kind(tag: str) -> str:
    return "section_header" if tag.startswith("section") else _KINDS.get(tag, tag)


def _box(sides: Sequence[str | None]) -> Box | None:
    return Box.scaled([int(side or 0) for side in sides], _GRID, _GRID) if sides[0] else None


def _end_of(opening: re.Match[str], text: str) -> int:
    tag = opening[1]
    start = opening.end()
    closing = text.find(f"</{tag}>", start)
    nested = ("caption", "footnote", "smiles") if _kind(tag) in ("picture", "table", "code") else ()
    end = len(text) if closing < 0 else closing
    for other in _OPENING.finditer(text, start, end):
        if (other[2] and other[1] not in nested) or other[0] == _END:
            end = other.start()
            break
    if end == closing:
        return closing + len(f"</{tag}>")
    groups = _GROUPS_AT_THE_END.search(text, start, end)
    return groups.start() if groups else end


def _elements(opening: re.Match[str], body: str, end: int) -> Iterator[Element]:
    """The element, with the caption and notes that stand inside it."""
    tag = opening[1]
    kind = _kind(opening[1])
    is_closed = body.endswith(f"</{tag}>")
    body = body.removesuffix(f"</{tag}>") if is_closed else re.sub(_CUT_TAG, "", body)
    element = Element(kind, box=_box(opening.groups()[1:]), start=opening.start(), end=end)
    notes = []
    if kind in ("picture", "table", "code"):
        notes = [_note(found, opening.end()) for found in _NOTE.finditer(body)]
        body = _NOTE.sub("", body)
    body = _LOCATION.sub("", body)
    if kind == "table":
        element = table(otsl.parse(body), **vars(element))
    elif kind == "picture":
        named = _CLASS.match(body)
        words = collapsed(_TAG.sub(" ", _CLASS.sub(" ", body)))
        element = replace(element, text=words, subtype=named[1] if named else "")
    elif kind == "code":
        named = _LANGUAGE.match(body)
        code = body[named.end() if named else 0 :].strip("\n").rstrip()
        element = replace(element, text=code, subtype=named[1] if named else "")
    else:
        # Inside a sound element, a word in angle brackets is the page's own text.
        is_sound = is_closed and kind not in ("form", "key_value_region")
        level = int(tag[-1]) if kind == "section_header" else 0
        element = replace(
            element, text=collapsed(body if is_sound else _TAG.sub(" ", body)), level=level
        )
    above = [note for note in notes if note.box and element.box and note.box.top < element.box.top]
    yield from above
    yield element
    yield from (note for note in notes if note not in above)


def _note(found: re.Match[str], offset: int) -> Element:
    sides = re.match(_BOX, found[2])
    words = collapsed(_LOCATION.sub("", found[2]))
    box = _box(sides.groups()) if sides else None
    return Element(found[1], words, box, start=offset + found.start(), end=offset + found.end())


def _as_one_sentence(parts: list[Element]) -> list[Element]:
    if not parts or any(part.cells for part in parts):
        return parts
    pieces = (f"${p.text}$" if p.kind == "formula" else p.text for p in parts if p.text)
    text = re.sub(r"(?<=\$) (?=[.,;:)])", "", " ".join(pieces))
    boxes = [part.box for part in parts if part.box]
    kind = "text" if parts[0].kind in ("formula", "code") else parts[0].kind
    box = Box.around(boxes) if boxes else None
    return [replace(parts[0], kind=kind, text=collapsed(text), box=box, end=parts[-1].end)]


def write(elements: Sequence[Element]) -> tuple[str, list[Element]]:
    """The elements as DocTags, and each with its span in them."""
    text = _START
    placed = []
    open_lists: list[str] = []
    for element in elements:
        depth = element.level + 1 if element.kind == "list_item" else 0
        while len(open_lists) > max(depth - element.starts_list, 0):
            text += f"</{open_lists.pop()}>\n"
        while len(open_lists) < depth:
            open_lists.append("ordered_list" if element.marker else "unordered_list")
            text += f"<{open_lists[-1]}>"
        markup = _markup(element)
        placed.append(replace(element, start=len(text), end=len(text) + len(markup)))
        text += markup + "\n"
    return text + "".join(f"</{tag}>\n" for tag in reversed(open_lists)) + _END, placed


def _markup(element: Element) -> str:
    tag = element.kind
    body = element.text
    if element.kind == "table":
        tag = "otsl"
        body = otsl.write(element.cells)
    elif element.kind == "section_header":
        tag = f"section_header_level_{min(max(element.level, 1), 6)}"
    elif element.subtype:
        body = (f"<_{element.subtype}_>" if tag == "code" else f"<{element.subtype}>") + body
    elif element.marker:
        body = f"{element.marker} {body}"
    return f"<{tag}>{_locations(element.box)}{body}</{tag}>"


def _locations(box: Box | None) -> str:
    steps = (min(max(round(side * _GRID), 0), _GRID - 1) for side in box or ())
    return "".join(f"<loc_{step}>" for step in steps)


def _ahead(text: str) -> str:
    """The rest of a box up to its next number, or the line break after an element."""
    if _ends_an_element(text):
        return "\n"
    found = _BOX_BEGUN.search(text)
    if not found:
        return ""
    begun = found[2] or ""
    if not begun[-1:].isdigit():
        return "<loc_".removeprefix(begun)
    return ">" if found[1].count("<") == 3 else "><loc_"


def _opened(text: str) -> Opened | None:
    found = _JUST_OPENED.search(text, max(len(text) - _TAIL, 0))
    box = found and _box(found.groups()[1:5])
    return Opened(_kind(found[1]), box, found[6]) if found and box else None


def _empty_table(text: str) -> tuple[Box, int] | None:
    found = _EMPTY_TABLE.search(text, max(len(text) - _TAIL, 0))
    box = found and _box(found.groups())
    return (box, found.end()) if found and box else None


def _ends_an_element(text: str) -> bool:
    return text.endswith(">") and bool(_CLOSING.fullmatch(text, max(text.rfind("<"), 0)))


def _pointer(text: str, box: Box) -> Pointer:
    """After the last element that was closed, as plain text."""
    opening = f"<text>{_locations(box)}"
    if ends := [found.end() for found in _CLOSING.finditer(text)]:
        return Pointer(ends[-1], "\n" + opening, "</text>")
    return Pointer(0, _START + opening, "</text>")


DIALECT: Dialect = Dialect(
    name="doctags",
    prompt="Convert this page to docling.",
    parse=parse,
    signature=re.compile(rf"\A\s*(?:{_START}|(?:<(?:{_GROUPS})>)*<(?:{_ELEMENTS})><loc_)"),
    markup=_TAG,
    markup_sample="<text><loc_1></text><list_item><section_header_level_1>",
    recognise=lambda traits: DIALECT if _START in traits.added_tokens else None,
    steering=Steering(_ahead, _opened, _empty_table, _ends_an_element, _pointer, write),
)
