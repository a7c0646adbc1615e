"""DocTags to Markdown, through docling-core, with no word lost on the way."""

from __future__ import annotations

import re
from collections import Counter
from html import unescape
from itertools import groupby

from mlx_rep.reading import doctags
from mlx_rep.reading.doctags import TAG, Element

# docling-core takes anything in angle brackets for a tag, so the page's own travel in disguise.
_DISGUISE = str.maketrans("<>", "\ufdd0\ufdd1")
_REVEAL = str.maketrans("\ufdd0\ufdd1", "<>")
_NOWHERE = "<loc_0>" * 4
_BULLET = re.compile(r"^((?:<\w+>)+)[•·▪◦\uf0a7\uf0b7] +")  # The last two are Word's.


def to_markdown(text: str) -> str:
    blocks = []
    for kind, run in groupby(doctags.elements(text), key=_list_kind):
        if kind:
            blocks.append(_block(list(run), kind))
        else:
            blocks += [_block([element]) for element in run]
    return "\n\n".join(filter(None, blocks))


def _list_kind(element: Element) -> str:
    return element.group or "unordered_list" if element.tag == "list_item" else ""


def _block(elements: list[Element], list_kind: str = "") -> str:
    """What docling-core would lose words of comes as plain paragraphs."""
    markup = "".join(map(_repaired, elements))
    converted = _convert(f"<{list_kind}>{markup}</{list_kind}>" if list_kind else markup)
    words = " ".join(element.words for element in elements)
    if _letters(words) <= _letters(unescape(converted)):
        return converted
    rows = (row for element in elements for row in element.classless.split("<nl>"))
    lines = (" ".join(TAG.sub(" ", row).split()).translate(_DISGUISE) for row in rows)
    return _convert("".join(f"<text>{_NOWHERE}{line}</text>" for line in lines if line))


def _repaired(element: Element) -> str:
    tag, markup = element.tag or "text", element.classless
    markup = _BULLET.sub(r"\1", markup) if tag == "list_item" else markup
    pieces = re.split(f"({TAG.pattern})", markup if element.tag else f"<text>{markup}")
    tags = (piece if piece.endswith(">") else "" for piece in pieces[1::2])
    markup = "".join(p.translate(_DISGUISE) + next(tags, "") for p in pieces[::2]).rstrip()
    return markup if element.is_closed else f"{markup}{'<nl>' * (tag == 'otsl')}</{tag}>"


def _convert(markup: str) -> str:
    # It takes seconds to import, and only `read` needs it.
    from docling_core.types.doc import ContentLayer, DoclingDocument, DocTagsDocument

    try:
        pages = DocTagsDocument.from_doctags_and_image_pairs([markup], None)
        document = DoclingDocument.load_from_doctags(pages)
    except (ValueError, IndexError, KeyError):
        return ""
    cells = (cell for table in document.tables for cell in table.data.table_cells)
    for part in (*document.texts, *cells):
        part.text = part.text.translate(_REVEAL)
    # Headers and footers stay, since a model gives those labels to true text too.
    return document.export_to_markdown(included_content_layers=set(ContentLayer)).translate(_REVEAL)


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, unescape(text)))
