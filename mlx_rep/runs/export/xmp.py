"""XMP sidecars, which photo tools read: Dublin Core's title, description and keywords."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from lxml import etree

_META = "adobe:ns:meta/"
_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_DC = "http://purl.org/dc/elements/1.1/"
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
        if not (text := _NOT_XML.sub(" ", text)):
            continue
        item = _default_item(_container(rdf, ours, name, "Alt"))
        if overwrite or (item.text or "").strip() in ("", text, before.get(name)):
            item.text = text
            written[name] = text
        else:
            kept.append(name)
    if caption.keywords:
        words = [_NOT_XML.sub(" ", word) for word in caption.keywords]
        bag = _container(rdf, ours, "subject", "Bag")
        written["keywords"] = _set_keywords(bag, words, before.get("keywords", []))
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


def _container(rdf: Any, ours: Any, name: str, kind: str) -> Any:
    """The list that a property holds, wherever it stands, or else a new one."""
    tag = f"{{{_DC}}}{name}"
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


def _set_keywords(bag: Any, words: list[str], ours_before: list[str]) -> list[str]:
    """Replace our earlier keywords, and keep a person's. Returns those that were added."""
    for item in [item for item in bag if item.text in ours_before]:
        bag.remove(item)
    added = [word for word in words if all(item.text != word for item in bag)]
    for word in added:
        etree.SubElement(bag, f"{{{_RDF}}}li").text = word
    return added
