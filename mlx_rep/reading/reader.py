"""What happens to a page: source, decode, parse, checks."""

from __future__ import annotations

import warnings
from dataclasses import replace

from PIL import Image

from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task
from mlx_rep.inputs.documents import Page as GivenPage
from mlx_rep.inputs.prompts import Prompt
from mlx_rep.reading import dialects
from mlx_rep.reading.checks.columns import report_shifted_columns
from mlx_rep.reading.checks.layer_differences import report_layer_differences
from mlx_rep.reading.checks.links import add_links
from mlx_rep.reading.checks.markup import report_foreign_markup
from mlx_rep.reading.checks.missed_ink import read_missed_ink
from mlx_rep.reading.checks.refusals import drop_refusal
from mlx_rep.reading.checks.repeats import drop_repeated_rows, report_repeated_sentences
from mlx_rep.reading.checks.rereads import drop_rereads
from mlx_rep.reading.checks.second_opinion import ask_second_model
from mlx_rep.reading.checks.short_elements import reread_short_elements
from mlx_rep.reading.checks.stale_doubts import drop_stale_doubts
from mlx_rep.reading.checks.unread import report_unread
from mlx_rep.reading.checks.unsure import report_unsure
from mlx_rep.reading.checks.words import note_vouched_words, use_words
from mlx_rep.reading.decoding.decoder import Decoded, Decoder
from mlx_rep.reading.decoding.second_looks import SecondLooks
from mlx_rep.reading.decoding.view import Asking, traits_of
from mlx_rep.reading.finishing import finished
from mlx_rep.reading.options import Options
from mlx_rep.reading.page import Page
from mlx_rep.reading.source import Source
from mlx_rep.result import Result


class Reader:
    """Reads pages with one model, and perhaps a `second`, which sees only crops."""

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
        self._checks = options.check_page
        self._layer = options.layer_mode(request.settings)
        self._decoder = Decoder(Asking(request, dialect, prompt, keeps_size), options, self._layer)
        self._second = second and Asking(second, dialects.dialect_for(traits_of(second)))

    def try_prompt(self) -> None:
        """Raise now what a fault in the prompt or the settings would raise for every page."""
        self._decoder.prepare(Image.new("RGB", (512, 32)))

    def read(self, given: GivenPage) -> Task[Result]:
        """Decode a page and check it. A blank page calls no model."""
        assert given.picture
        words = () if self._layer == "off" else given.words
        source = Source(given.picture, words, given.links)
        if self._checks and not words and source.ink.is_blank:
            return Result(finish_reason="stop", markdown="", elements=[], page_size=given.size)
        decoded = yield from self._decoder.decode(source, given.text_layer)
        looks = SecondLooks(decoded.asking, decoded.source, decoded.answer)
        page = yield from self._checked(decoded, looks)
        result = finished(decoded, page)
        return replace(result, passes=result.passes + looks.passes, page_size=given.size)

    def _checked(self, decoded: Decoded, looks: SecondLooks) -> Task[Page]:
        """Run the passes over a decoded page, in order."""
        page = decoded.page
        source = decoded.source
        uses_words = self._layer == "use" and bool(source.words)
        page = report_foreign_markup(page, source)
        if self._checks:
            page = drop_refusal(page, source)
            page = drop_rereads(page, source)
            page = drop_repeated_rows(page, source)
            page = note_vouched_words(page, source) if uses_words else page
            if decoded.asking.dialect.has_boxes or not page.elements:
                page = yield from reread_short_elements(page, source, looks)
                page = yield from read_missed_ink(page, source, looks)
        if uses_words:
            page = use_words(page, source)
        elif self._layer == "check":
            page = report_layer_differences(page, source)
        if self._checks:
            page = report_unsure(page, source)
            page = report_repeated_sentences(page, source)
            page = report_shifted_columns(page, source)
            page = report_unread(page, source)
        if self._second:
            page = yield from ask_second_model(page, source, SecondLooks(self._second, source))
        return drop_stale_doubts(add_links(page, source), source)
