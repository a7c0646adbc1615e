"""All that is done for a page before a model is needed. It may run in another process."""

from __future__ import annotations

from dataclasses import replace

from mlx_rep.inputs.documents import InputPage, PageAddress, PageOpener
from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.reading.analysis import Analyser, Analysis
from mlx_rep.reading.finishing import without_a_model
from mlx_rep.reading.options import Options
from mlx_rep.result import Result


class FirstPass:
    """Gives a page's result where its words settle it, and otherwise its analysis for the model."""

    def __init__(
        self, options: Options, opener: PageOpener, dpi: int | None, keeps_size: bool
    ) -> None:
        self._options = options
        self._opener = opener
        self._keeps_size = keeps_size
        self.resolution = Resolution(dpi)
        self._analyser = Analyser(options.layer_mode != "off", options.uses_ocr)

    def __call__(self, address: PageAddress) -> Result | Analysis:
        try:
            page = self.drawn(address, self.resolution, with_text=True)
            if page.video:
                return Result(error=f"cannot read {page.source}: a video has no pages")
            if page.error:
                return Result(error=page.error)
            analysis = self._analyser.analyse(page)
            return analysis if self._needs_the_model(analysis) else without_a_model(analysis)
        except Exception as failure:  # As in the engine, one page's failure ends no other.
            return Result(error=str(failure) or type(failure).__name__)

    def drawn(self, address: PageAddress, resolution: Resolution, with_text: bool) -> InputPage:
        """A photo is shrunk to the size that a PDF's page has, unless the caller set one."""
        page = self._opener.page(address, resolution, with_text)
        # PDFium rounds a side up, and its picture is better left as it is.
        if (
            page.picture
            and not self._keeps_size
            and max(page.picture.size) > resolution.long_side + 1
        ):
            return replace(page, picture=shrink(page.picture, resolution.long_side))
        return page

    def _needs_the_model(self, analysis: Analysis) -> bool:
        effort = self._options.effort
        if effort == "fast" or (self._options.check_page and analysis.is_blank):
            return False
        return effort == "full" or bool(analysis.needs) or analysis.page.is_a_scan
