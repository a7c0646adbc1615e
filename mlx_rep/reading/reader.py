"""What happens to a page: source, decode, parse, checks."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace

from PIL import Image

from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task
from mlx_rep.inputs.documents import Page
from mlx_rep.inputs.prompts import Prompt
from mlx_rep.reading import dialects
from mlx_rep.reading.audit import audit, weak_boxes
from mlx_rep.reading.decoding.decoder import Decoded, Decoder
from mlx_rep.reading.decoding.view import ReadRequest, traits_of
from mlx_rep.reading.effort.plan import Plan
from mlx_rep.reading.effort.spot_check import SpotCheck
from mlx_rep.reading.evidence import with_evidence
from mlx_rep.reading.fast import blank, by_words, source_of
from mlx_rep.reading.finishing import as_given, finished
from mlx_rep.reading.merge import compare, merge, vouched_boxes
from mlx_rep.reading.merge.links import add_links
from mlx_rep.reading.merge.scans import ScanMerger
from mlx_rep.reading.merge.verdict import overrules
from mlx_rep.reading.merge.weak_verdict import is_foreign
from mlx_rep.reading.options import Options
from mlx_rep.reading.page import PageReading
from mlx_rep.reading.repair.close_looks import CloseLooks
from mlx_rep.reading.repair.duplicates import drop_duplicates, drop_repeated_rows
from mlx_rep.reading.repair.missed_ink import read_missed_ink
from mlx_rep.reading.repair.refusals import drop_refusal
from mlx_rep.reading.repair.second_looks import SecondLooks
from mlx_rep.reading.repair.second_model import ask_second_model
from mlx_rep.reading.repair.short_elements import reread_short_elements
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.layout import Laid
from mlx_rep.reading.source.lines import text_of
from mlx_rep.reading.source.scans import with_ocr_words
from mlx_rep.result import Result


class Reader:
    """Reads pages with one model, and perhaps a `second`, which sees only crops.

    `dpi` is the resolution at which the model's makers draw a page, if they have one.
    """

    def __init__(
        self,
        request: Request,
        prompt: Prompt | None,
        options: Options,
        second: Request | None = None,
        keeps_size: bool = False,
    ) -> None:
        dialect = dialects.dialect_for(traits_of(request), options.dialect)
        if request.settings.skip_special_tokens and dialect.has_boxes:
            raise ValueError("skip_special_tokens would remove the markup that read needs")
        if dialect.crop_prompts and prompt is None:
            message = "this model is made for crops, and reads whole pages badly: try it as the "
            warnings.warn(message + "--second-model of one that finds the layout", stacklevel=2)
        self.dpi = None if keeps_size else dialect.dpi
        self._checks = options.check_page
        self._layer = options.layer_mode(request.settings)
        first = ReadRequest(request, dialect, prompt, keeps_size, bool(options.dialect))
        self._decoder = Decoder(
            first, self._checks, self._layer, dialects.dialect_of_answer, overrules
        )
        # A caller's own prompt, a schema and a trace are about the model's answer to a whole page.
        wants_an_answer = (
            prompt is not None or request.settings.json_schema or request.settings.trace
        )
        is_auto = options.effort == "auto" and self._layer == "use" and self._checks
        self._hears_ocr = self._layer == "use" and self._checks and not request.settings.json_schema
        self._spot_check = SpotCheck() if is_auto and not wants_an_answer else None
        self._second = second and ReadRequest(second, dialects.dialect_for(traits_of(second)))

    def try_prompt(self) -> None:
        """Raise now what a fault in the prompt or the settings would raise for every page."""
        self._decoder.prepare(Image.new("RGB", (512, 32)))

    def read(self, given: Page) -> Task[Result]:
        """Take a page through each stage, and ask the model no more than is needed."""
        source = source_of(given, self._layer)
        if self._checks and not source.words and source.ink.is_blank:
            return blank(given)
        if self._hears_ocr and source.is_a_scan:
            return (yield from self._by_model(given, with_ocr_words(source)))
        if not self._spot_check or source.is_a_scan:
            return (yield from self._by_model(given, source))
        plan = Plan.of(source.upright(), self._spot_check)
        if not plan.needs:
            return by_words(given, plan, self._decoder.dialect)
        return (yield from self._by_model(given, plan.source, plan))

    def _by_model(self, given: Page, source: PageSource, plan: Plan | None = None) -> Task[Result]:
        """Have the model read the page, or as little of it as a `plan` needs."""
        sheet = plan.sheet() if plan else None
        shown = sheet.source if sheet else source
        side = sheet.side if sheet else plan.least_side() if plan else None
        is_upright = bool(plan) or shown.is_scanned
        draft = text_of(shown.words) if sheet or shown.is_scanned else given.text_layer
        decoded = yield from self._decoder.decode(shown, draft, side, is_upright)
        parsed = _parsed(decoded)
        page = replace(parsed, proven=plan.proven) if plan else parsed
        looks = SecondLooks(decoded.request, decoded.source, decoded.answer)
        if self._checks:
            page = yield from self._repaired(page, decoded, looks)
        shown = decoded.source
        if shown.is_scanned and is_foreign(" ".join(element.text for element in page.elements)):
            shown = replace(shown, words=(), is_scanned=False)
        if self._second:
            page = yield from self._with_second_model(self._second, page, shown, decoded)
        close_looks = CloseLooks(decoded.request, shown)
        if shown.is_scanned:
            merger = ScanMerger(page, shown, "" if sheet else given.text_layer)
            page = merger.merged((yield from close_looks.weigh(merger.questions)))
        page, source = (sheet.on_the_page(page), source) if sheet else (page, shown)
        page = self._merged(page, source, plan.sound if plan else ())
        doubts = audit(page, source, decoded.result.doubts, self._checks)
        page = with_evidence(page, source, given)
        result = as_given(finished(decoded, parsed, page, doubts), source)
        return replace(
            result,
            passes=result.passes + looks.passes + close_looks.passes,
            page_size=given.size,
            read_by="crops" if sheet else "model",
        )

    def _with_second_model(
        self, second: ReadRequest, page: PageReading, source: PageSource, decoded: Decoded
    ) -> Task[PageReading]:
        trial = self._merged(page, source)
        weak = weak_boxes(trial, audit(trial, source, decoded.result.doubts, self._checks))
        return (yield from ask_second_model(page, source, SecondLooks(second, source), weak))

    def _repaired(
        self, page: PageReading, decoded: Decoded, looks: SecondLooks
    ) -> Task[PageReading]:
        source = decoded.source
        page = drop_refusal(page, source)
        page = drop_duplicates(page, source)
        page = drop_repeated_rows(page, source)
        if decoded.request.dialect.has_boxes or not page.elements:
            if source.is_scanned:
                page = replace(page, settled=tuple(word.box for word in source.words))
            elif self._layer == "use" and source.words:
                page = replace(page, settled=vouched_boxes(page, source))
            page = yield from reread_short_elements(page, source, looks)
            page = yield from read_missed_ink(page, source, looks)
        return page

    def _merged(
        self, page: PageReading, source: PageSource, sound: Sequence[Laid] = ()
    ) -> PageReading:
        if source.is_scanned:
            return page
        if source.words and self._layer == "use":
            page = merge(page, source, sound)
        elif source.words and self._layer == "check":
            page = compare(page, source)
        return add_links(page, source)


def _parsed(decoded: Decoded) -> PageReading:
    text = decoded.said
    view = decoded.answer.view
    elements = dialects.parse(text, view.dialect, view.size)
    return PageReading(tuple(elements), answer=text, scores=decoded.answer.scores())
