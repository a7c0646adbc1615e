"""Reading a page with no model."""

from __future__ import annotations

from dataclasses import replace

from mlx_rep.inputs.documents import Page
from mlx_rep.reading.audit import audit
from mlx_rep.reading.dialect import Dialect
from mlx_rep.reading.dialects import doctags
from mlx_rep.reading.effort.plan import Plan
from mlx_rep.reading.effort.spot_check import SpotCheck
from mlx_rep.reading.evidence import with_evidence
from mlx_rep.reading.finishing import as_given, written
from mlx_rep.reading.merge import of_words_alone
from mlx_rep.reading.merge.links import add_links
from mlx_rep.reading.merge.scans import of_ocr_words
from mlx_rep.reading.page import Event, Note, PageReading
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.layout import arranged
from mlx_rep.reading.source.scans import with_ocr_words
from mlx_rep.result import Result
from mlx_rep.result.elements import Element


class FastReader:
    """Reads pages from their words alone. What only a model could settle becomes a doubt."""

    def __init__(self, layer_mode: str) -> None:
        self._layer = layer_mode
        self._spot_check = SpotCheck()

    def read(self, given: Page) -> Result:
        source = source_of(given, self._layer)
        if not source.words and source.ink.is_blank:
            return blank(given)
        if source.is_a_scan:
            return _by_ocr(given, with_ocr_words(source))
        return by_words(given, Plan.of(source.upright(), self._spot_check), doctags.DIALECT)


def source_of(given: Page, layer_mode: str) -> PageSource:
    assert given.picture
    return PageSource(given.picture, () if layer_mode == "off" else given.words, given.links)


def blank(given: Page) -> Result:
    return Result(
        finish_reason="stop", markdown="", elements=[], page_size=given.size, read_by="words"
    )


def by_words(given: Page, plan: Plan, dialect: Dialect) -> Result:
    """The page as its words make it, through the same audit as a model's reading."""
    source = plan.source
    page = add_links(of_words_alone(source, plan.laid), source)
    notes = (Note(Event.NOT_ASKED, Element("text", box=n.box), "", n.reason) for n in plan.needs)
    return _result(given, page.with_notes(*notes), source, dialect)


def _by_ocr(given: Page, source: PageSource) -> Result:
    if not source.words:
        note = Note(Event.NOT_ASKED, Element("text"), "", "a page that the OCR engine can't read")
        return _result(given, PageReading(notes=(note,)), source, doctags.DIALECT)
    pictures = source.drawings.pictures
    elements, notes = of_ocr_words(source.words, source, pictures)
    elements += [Element("picture", box=box, origin="ocr") for box in pictures]
    page = PageReading(tuple(arranged(elements, source)), tuple(notes))
    return _result(given, page, source, doctags.DIALECT)


def _result(given: Page, page: PageReading, source: PageSource, dialect: Dialect) -> Result:
    doubts = audit(page, source, [], checks_ink=source.is_scanned)
    page = with_evidence(page, source, given)
    return as_given(written(replace(blank(given), elements=None), page, doubts, dialect), source)
