"""XMP sidecars, which photo tools read: a title, a description and keywords."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from lxml import etree

_META = "adobe:ns:meta/"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_DC = "http://purl.org/dc/elements/1.1/"
_DIGIKAM = "http://www.digikam.org/ns/1.0/"
_LIGHTROOM = "http://ns.adobe.com/lightroom/1.0/"
_OURS = "urn:mlx-rep:xmp:1/"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_WRITTEN = f"{{{_OURS}}}Written"  # What we wrote last, to tell it from what a person did.
_EMPTY = f'<x:xmpmeta xmlns:x="{_META}"><rdf:RDF xmlns:rdf="{_RDF}"/></x:xmpmeta>'.encode()
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NAMES = {
    "title": ("title", "headline", "name"),
    "description": ("description", "caption", "summary", "alt_text", "alt"),
    "keywords": ("keywords", "tags", "labels", "subjects"),
}


class _KeywordList(NamedTuple):
    """A property that holds keywords. `key` is its name in what we note as written."""

    key: str
    tag: str
    kind: str
    separator: str | None  # Between the levels of a nested keyword.


# Immich reads the first of these that a sidecar has.
_KEYWORD_LISTS = (
    _KeywordList("digikam", f"{{{_DIGIKAM}}}TagsList", "Seq", "/"),
    _KeywordList("lightroom", f"{{{_LIGHTROOM}}}hierarchicalSubject", "Bag", "|"),
    _KeywordList("keywords", f"{{{_DC}}}subject", "Bag", None),
)
_LOOKALIKES = {"/": "\u2215", "|": "\u2223"}
etree.register_namespace("digiKam", _DIGIKAM)
etree.register_namespace("lr", _LIGHTROOM)


class Caption(NamedTuple):
    title: str = ""
    description: str = ""
    keywords: tuple[str, ...] = ()


def caption_of(answer: Any) -> Caption:
    """Make a caption from a JSON answer, by the names of its fields. A bare list is keywords."""
    if not isinstance(answer, dict):
        answer = {"keywords" if isinstance(answer, list) else "description": answer}
    fields = {name.lower(): value for name, value in answer.items()}
    found = {part: [fields[n] for n in names if n in fields] for part, names in _NAMES.items()}
    if not any(found.values()):
        raise ValueError("its answer has no field named title, description or keywords")
    title, description, keywords = ((values or [""])[0] or "" for values in found.values())
    listed = keywords if isinstance(keywords, list) else str(keywords).split(",")
    words = dict.fromkeys(filter(None, (str(word).strip() for word in listed)))
    return Caption(str(title).strip(), str(description).strip(), tuple(words))


def merged(old: bytes | None, caption: Caption, overwrite: bool) -> tuple[bytes, list[str]]:
    """The sidecar with this caption added, and the parts that stayed a person's own."""
    tree = _parsed(old or _EMPTY)
    rdf = next(tree.iter(f"{{{_RDF}}}RDF"))
    ours = next((d for d in rdf if d.get(_WRITTEN) is not None), None)
    if ours is None:
        about = {f"{{{_RDF}}}about": next((d.get(f"{{{_RDF}}}about", "") for d in rdf), "")}
        ours = etree.SubElement(rdf, f"{{{_RDF}}}Description", about, {"dc": _DC, "mlxrep": _OURS})
    before = json.loads(ours.get(_WRITTEN, "{}"))
    written: dict[str, Any] = dict(before)
    kept = []
    for name, text in (("title", caption.title), ("description", caption.description)):
        tag = f"{{{_DC}}}{name}"
        if not (text := _NOT_XML.sub(" ", text)):
            if name in written:
                _remove(_container(rdf, ours, tag, "Alt"), [written.pop(name)])
            continue
        item = _default_item(_container(rdf, ours, tag, "Alt"))
        if overwrite or (item.text or "").strip() in ("", text, before.get(name)):
            item.text = text
            written[name] = text
        else:
            kept.append(name)
    words = [_NOT_XML.sub(" ", word) for word in caption.keywords]
    written |= _set_keywords(rdf, ours, words, before)
    ours.set(_WRITTEN, json.dumps(written))
    etree.indent(tree, " ")
    return etree.tostring(tree, encoding="utf-8") + b"\n", kept


def _parsed(data: bytes) -> Any:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        tree = etree.fromstring(data, parser).getroottree()
    except etree.XMLSyntaxError as error:
        raise ValueError("is not XMP") from error
    if next(tree.iter(f"{{{_RDF}}}RDF"), None) is None:
        raise ValueError("is not XMP")
    return tree


def _container(rdf: Any, ours: Any, tag: str, kind: str) -> Any:
    """The list that a property holds, wherever it stands, or else a new one."""
    holder = rdf.find(f"*/{tag}")
    if holder is None:
        holder = etree.SubElement(ours, tag)
        # Some writers give a lone value as an attribute.
        holder.text = next((d.attrib.pop(tag) for d in rdf if d.get(tag)), None)
    if not len(holder):
        container = etree.SubElement(holder, f"{{{_RDF}}}{kind}")
        if (holder.text or "").strip():
            etree.SubElement(container, f"{{{_RDF}}}li").text = holder.text
        holder.text = None
    return holder[0]


def _default_item(alternatives: Any) -> Any:
    """Return the text for no language in particular, which is added if there is none."""
    item = next((i for i in alternatives if i.get(_LANGUAGE, "x-default") == "x-default"), None)
    if item is None:
        item = etree.Element(f"{{{_RDF}}}li")
        alternatives.insert(0, item)
    item.set(_LANGUAGE, "x-default")
    return item


def _remove(container: Any, texts: Collection[str]) -> None:
    """Take these items out of a list, and the whole property away if that leaves it empty."""
    for item in [item for item in container if item.text in texts]:
        container.remove(item)
    if not len(container):
        holder = container.getparent()
        holder.getparent().remove(holder)


def _set_keywords(
    rdf: Any, ours: Any, words: list[str], before: dict[str, Any]
) -> dict[str, list[str]]:
    """Replace our earlier keywords, and keep a person's. Returns those added to each list.

    A program reads only one of the lists. So one that we begin gets the person's keywords too.
    """
    added: dict[str, list[str]] = {}
    theirs: list[list[str]] = []  # Each as its levels, from the lists that programs fall back on.
    for key, tag, kind, separator in reversed(_KEYWORD_LISTS):
        container = _container(rdf, ours, tag, kind)
        for item in [item for item in container if item.text in before.get(key, ())]:
            container.remove(item)
        own = [item.text for item in container if item.text]
        paths = [[word] for word in words] + (theirs if words and not own else [])
        texts = dict.fromkeys(_nested(path, separator) for path in paths)
        added[key] = [text for text in texts if text not in own]
        for text in added[key]:
            etree.SubElement(container, f"{{{_RDF}}}li").text = text
        _remove(container, ())
        theirs = [text.split(separator) if separator else [text] for text in own] or theirs
    return added


def _nested(levels: list[str], separator: str | None) -> str:
    """Join a keyword's levels. No list has an escape, so "24/7" gets a slash that looks alike."""
    if separator is None:
        return levels[-1]
    return separator.join(level.replace(separator, _LOOKALIKES[separator]) for level in levels)
