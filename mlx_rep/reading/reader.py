"""What happens to a page: source, decode, parse, checks."""

from __future__ import annotations

import warnings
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
from mlx_rep.reading.evidence import with_evidence
from mlx_rep.reading.finishing import finished
from mlx_rep.reading.merge import compare, merge, vouched_boxes
from mlx_rep.reading.merge.links import add_links
from mlx_rep.reading.merge.verdict import overrules
from mlx_rep.reading.options import Options
from mlx_rep.reading.page import PageReading
from mlx_rep.reading.repair.duplicates import drop_duplicates, drop_repeated_rows
from mlx_rep.reading.repair.missed_ink import read_missed_ink
from mlx_rep.reading.repair.refusals import drop_refusal
from mlx_rep.reading.repair.second_looks import SecondLooks
from mlx_rep.reading.repair.second_model import ask_second_model
from mlx_rep.reading.repair.short_elements import reread_short_elements
from mlx_rep.reading.source import PageSource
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
        self._second = second and ReadRequest(second, dialects.dialect_for(traits_of(second)))

    def try_prompt(self) -> None:
        """Raise now what a fault in the prompt or the settings would raise for every page."""
        self._decoder.prepare(Image.new("RGB", (512, 32)))

    def read(self, given: Page) -> Task[Result]:
        """Take a page through each stage. A blank page calls no model."""
        assert given.picture
        words = () if self._layer == "off" else given.words
        source = PageSource(given.picture, words, given.links)
        if self._checks and not words and source.ink.is_blank:
            return Result(finish_reason="stop", markdown="", elements=[], page_size=given.size)
        decoded = yield from self._decoder.decode(source, given.text_layer)
        source = decoded.source
        parsed = _parsed(decoded)
        looks = SecondLooks(decoded.request, source, decoded.answer)
        page = (yield from self._repaired(parsed, decoded, looks)) if self._checks else parsed
        if self._second:
            trial = self._merged(page, source)
            weak = weak_boxes(trial, audit(trial, source, decoded.result.doubts, self._checks))
            page = yield from ask_second_model(
                page, source, SecondLooks(self._second, source), weak
            )
        page = self._merged(page, source)
        doubts = audit(page, source, decoded.result.doubts, self._checks)
        page = with_evidence(page, source, given.bookmarks, max(given.size or given.picture.size))
        result = finished(decoded, parsed, page, doubts)
        return replace(result, passes=result.passes + looks.passes, page_size=given.size)

    def _repaired(
        self, page: PageReading, decoded: Decoded, looks: SecondLooks
    ) -> Task[PageReading]:
        source = decoded.source
        page = drop_refusal(page, source)
        page = drop_duplicates(page, source)
        page = drop_repeated_rows(page, source)
        if decoded.request.dialect.has_boxes or not page.elements:
            if self._layer == "use" and source.words:
                page = replace(page, settled=vouched_boxes(page, source))
            page = yield from reread_short_elements(page, source, looks)
            page = yield from read_missed_ink(page, source, looks)
        return page

    def _merged(self, page: PageReading, source: PageSource) -> PageReading:
        if source.words and self._layer == "use":
            page = merge(page, source)
        elif source.words and self._layer == "check":
            page = compare(page, source)
        return add_links(page, source)


def _parsed(decoded: Decoded) -> PageReading:
    text = decoded.said
    view = decoded.answer.view
    elements = dialects.parse(text, view.dialect, view.size)
    return PageReading(tuple(elements), answer=text, scores=decoded.answer.scores())
