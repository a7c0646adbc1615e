"""A page's way from its regions to its result: recognise, then verify.

The effort only chooses what the model sees: nothing, the regions that need it, or the whole page.
"""

from __future__ import annotations

import warnings
from dataclasses import replace

from PIL import Image

from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.prompts import Prompt
from mlx_rep.models.model import Model
from mlx_rep.models.sizing import page_side
from mlx_rep.reading.analysis import Analysis
from mlx_rep.reading.finishing import finished
from mlx_rep.reading.options import Options
from mlx_rep.reading.page.lines import text_of
from mlx_rep.reading.recognise import dialects
from mlx_rep.reading.recognise.decoding.decoder import Decoded, Decoder
from mlx_rep.reading.recognise.decoding.view import ReadRequest, traits_of
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.recognise.repair.close_looks import CloseLooks
from mlx_rep.reading.recognise.repair.duplicates import drop_duplicates, drop_repeated_rows
from mlx_rep.reading.recognise.repair.missed_ink import read_missed_ink
from mlx_rep.reading.recognise.repair.refusals import drop_refusal
from mlx_rep.reading.recognise.repair.second_looks import SecondLooks
from mlx_rep.reading.recognise.repair.second_model import ask_second_model
from mlx_rep.reading.recognise.repair.short_elements import reread_short_elements
from mlx_rep.reading.recognise.sheet import Sheet
from mlx_rep.reading.recognise.words import element_of
from mlx_rep.reading.verify.comparison import Comparison, disputed
from mlx_rep.reading.verify.doubts import doubts_of, weak_boxes
from mlx_rep.reading.verify.verdict import overrules
from mlx_rep.result import Result
from mlx_rep.settings import Settings

_LARGEST_PHOTO = 4096  # Pixels along, for a model whose dialect sizes pictures itself.


class Reader:
    """Reads pages with one model, and perhaps a `second`, which sees only crops.

    `resolution` is that at which the model's makers draw a page. It reads up to `rows` at a time.
    """

    def __init__(
        self,
        model: Model,
        settings: Settings,
        prompt: Prompt | None,
        options: Options,
        second: Model | None = None,
        keeps_size: bool = False,
    ) -> None:
        """Raises what a fault in the prompt or the settings would raise for every page."""
        request = Request(model, settings)
        self.network = model.network
        self.rows = request.rows()
        dialect = dialects.dialect_for(traits_of(request), options.dialect)
        if settings.skip_special_tokens and dialect.has_boxes:
            raise ValueError("skip_special_tokens would remove the markup that read needs")
        if dialect.crop_prompts and prompt is None:
            message = "this model is made for crops, and reads whole pages badly: try it as the "
            warnings.warn(message + "--second-model of one that finds the layout", stacklevel=2)
        self.resolution = Resolution(None, page_side(model.processor))
        if dialect.dpi and not keeps_size:
            self.resolution = Resolution(dialect.dpi, _LARGEST_PHOTO)
        self._options = options
        first = ReadRequest(request, dialect, prompt, keeps_size, bool(options.dialect))
        self._decoder = Decoder(first, options.check_page, options.layer_mode, overrules)
        self._decoder.prepare(Image.new("RGB", (512, 32)))
        # Settings such as token ids belong to the first model.
        other = second and Request(second, Settings("ocr", draft=settings.draft))
        self._second = other and ReadRequest(other, dialects.dialect_for(traits_of(other)))

    def read(self, analysis: Analysis) -> Task[Result]:
        """Have the model read as much of a page as the effort asks, and verify what it says."""
        sheet = None
        if self._options.effort == "auto" and not analysis.needs_the_whole_page:
            sheet = Sheet(analysis.page, analysis.regions, analysis.needs)
        decoded = yield from self._decoded(analysis, sheet)
        if not sheet:
            analysis = replace(analysis, page=decoded.page)  # One with no words may have turned.
        looks = SecondLooks(decoded.request, decoded.page, decoded.answer)
        reading = yield from self._repaired(decoded, looks)
        reading = sheet.on_the_page(reading) if sheet else reading
        if self._second:
            reading = yield from self._with_second_model(self._second, reading, analysis, decoded)
        close_looks = CloseLooks(decoded.request, analysis.page)
        reading = yield from self._verified(reading, analysis, close_looks)
        doubts = doubts_of(reading, analysis.page, decoded.result.doubts, self._options.check_page)
        result = replace(
            decoded.result,
            doubts=doubts,
            passes=decoded.answer.runner.passes + looks.passes + close_looks.passes,
            read_by="crops" if sheet else "model",
        )
        dialect = dialects.dialect_of_answer(decoded.said, decoded.request.dialect)
        return finished(result, reading, analysis, dialect, None if sheet else decoded.elements)

    def _decoded(self, analysis: Analysis, sheet: Sheet | None) -> Task[Decoded]:
        shown = sheet or analysis
        expected = [element_of(region, analysis.page) for region in shown.regions]
        has_a_layer = not (sheet or analysis.page.is_read_by_ocr)
        draft = analysis.given.text_layer if has_a_layer else text_of(shown.page.words)
        return self._decoder.decode(shown.page, expected, draft, sheet.side if sheet else None)

    def _repaired(self, decoded: Decoded, looks: SecondLooks) -> Task[PageReading]:
        page = decoded.page
        reading = PageReading(decoded.elements, (), decoded.said, decoded.answer.scores())
        if not self._options.check_page:
            return reading
        reading = drop_refusal(reading, page)
        reading = drop_duplicates(reading, page)
        reading = drop_repeated_rows(reading, page)
        if decoded.request.dialect.has_boxes or not reading.elements:
            words = page.words if self._options.layer_mode == "use" else ()
            reading = replace(reading, settled=tuple(word.box for word in words if word.is_named))
            reading = yield from reread_short_elements(reading, page, looks)
            reading = yield from read_missed_ink(reading, page, looks)
        return reading

    def _with_second_model(
        self, second: ReadRequest, reading: PageReading, analysis: Analysis, decoded: Decoded
    ) -> Task[PageReading]:
        """It is shown what would be doubted without it."""
        page = analysis.page
        trial = yield from self._verified(reading, analysis, None)
        doubts = doubts_of(trial, page, decoded.result.doubts, self._options.check_page)
        weak = weak_boxes(trial, [doubt for doubt in doubts if doubt.kind != "misread"])
        return (yield from ask_second_model(reading, page, SecondLooks(second, page), weak))

    def _verified(
        self, reading: PageReading, analysis: Analysis, close_looks: CloseLooks | None
    ) -> Task[PageReading]:
        page = analysis.page
        mode = self._options.layer_mode if page.words else "off"
        if mode != "use":
            return disputed(reading, page, analysis.regions) if mode == "check" else reading
        old_layer = analysis.given.text_layer if page.is_read_by_ocr else ""
        kept = analysis.sound_tables if self._options.effort == "auto" else ()
        comparison = Comparison(
            reading, page, analysis.regions, analysis.sound_fonts, old_layer, kept
        )
        odds = (yield from close_looks.weigh(comparison.questions)) if close_looks else []
        return comparison.settled(odds)
