"""Results as HTML, with no script and nothing to fetch. The templates escape all text."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from mlx_rep.inputs.images import shrink
from mlx_rep.reading.document import Document, place_of, provenance, worst_first
from mlx_rep.report.marking import doubts_by_element, pieces, struck_out, tags_dimmed
from mlx_rep.result import Comparison, Result
from mlx_rep.result.display import Fragment, Ring, as_html, drawing
from mlx_rep.result.elements import Box, rows_of
from mlx_rep.result.extraction import Extraction, Extractions
from mlx_rep.settings import FIELDS

_SHOWN = 1200  # Pixels along the longer side of a page.
_RIM = 0.004  # Of the page, around a word.


def _data_uri(image: Any) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=80)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()


def _shown(picture: Image.Image, page: Result) -> tuple[Image.Image, dict[int, Image.Image]]:
    """A page's picture, and by the number of each doubt about a word, that word's crop."""
    crops = {}
    for number, doubt in enumerate(page.doubts, 1):
        if doubt.kind == "misread" and doubt.box:
            area = Box.scaled(Box(*doubt.box).grown(_RIM, _RIM), 1, 1).pixels(picture.size)
            crops[number] = picture.crop(area).rotate(page.rotation, expand=True)
    return shrink(picture, _SHOWN), crops


def _percent(chance: float) -> str:
    return "<0.1%" if 0 < chance < 0.001 else f"{chance:.1%}"


def _changed(run: dict[str, Any]) -> dict[str, Any]:
    """The settings that aren't at their defaults."""
    defaults = {name: field.default for name, field in FIELDS.items()}
    return {
        name: value
        for name, value in run["settings"].items()
        if value not in (None, {})
        and (tuple(value) if isinstance(value, list) else value) != defaults.get(name)
    }


_templates = Environment(
    loader=PackageLoader("mlx_rep.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(data_uri=_data_uri, percent=_percent, quoted=repr, place=place_of)
_templates.filters.update(pieces=pieces, tags_dimmed=tags_dimmed, changed_settings=_changed)
_templates.filters.update(rows=rows_of, struck_out=struck_out, doubts_by_element=doubts_by_element)


def in_pieces(value: object) -> Iterator[str]:
    """A whole page. A document comes a page at a time, so that any length can be written."""
    fragment = _document_pieces(value) if isinstance(value, Document) else [as_html(value)]
    return _templates.get_template("page.html").generate(fragment=fragment)


@drawing.register
def _document(document: Document) -> str:
    return "".join(_document_pieces(document))


def _document_pieces(document: Document) -> Iterator[str]:
    (runs, picture) = provenance(document)
    pages = document.pages
    doubtful = worst_first(pages)
    numbers = {id(page): number for number, page in enumerate(pages, 1)}
    return _templates.get_template("document.html").generate(
        pages=pages,
        doubtful=doubtful,
        ordered=doubtful + [page for page in pages if not (page.error or page.doubts)],
        runs=runs,
        picture=lambda page: (found := picture(page)) and _shown(found, page),
        most_elements=max((len(page.elements or ()) for page in pages), default=0),
        anchor=lambda page: numbers[id(page)],
    )


@drawing.register
def _page(fragment: Fragment) -> str:
    return _templates.get_template("page.html").render(fragment=[fragment.html])


@drawing.register
def _extraction(found: Extraction) -> str:
    return as_html(Extractions([found]))


@drawing.register
def _extractions(found: Extractions) -> str:
    return _templates.get_template("extraction.html").render(extractions=found, pictures=_pictures)


def _pictures(found: Extraction) -> Iterator[tuple[int, Image.Image]]:
    """Those of the pages that have a value."""
    for number in sorted({field.page for field in found.fields.values() if field.page}):
        if picture := vars(found)["_picture"](number):
            yield number, shrink(picture, _SHOWN)


@drawing.register
def _result(result: Result) -> str:
    return _templates.get_template("result.html").render(result=result)


@drawing.register
def _ring(ring: Ring) -> str:
    return _templates.get_template("ring.html").render(**ring._asdict())


@drawing.register
def _comparison(results: Comparison) -> str:
    texts = [result.text for result in results.values()]
    columns = [
        (name, result, _differences(texts[0], result.text)) for name, result in results.items()
    ]
    return _templates.get_template("comparison.html").render(columns=columns)


def _differences(reference: str, text: str) -> list[tuple[str, str]]:
    """`text` in runs of "same" and "added", with what it lacks of `reference` as "missing"."""
    theirs, ours = (re.findall(r"<[^<>\s]*>|\w+|.", t, re.DOTALL) for t in (reference, text))
    if theirs == ours:
        return [("same", text)]
    # Matching is quadratic in a loop's length, unless the commonest words are set aside.
    matcher = SequenceMatcher(None, theirs, ours, autojunk=len(theirs) * len(ours) > 10**6)
    runs = []
    for action, a, b, c, d in matcher.get_opcodes():
        if action == "delete":
            runs.append(("missing", "".join(theirs[a:b])))
        else:
            runs.append(("same" if action == "equal" else "added", "".join(ours[c:d])))
    return runs
