"""What is done with each page: a question, or a reading."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image

from mlx_rep.engine.assembly import Processors, SampleFunction
from mlx_rep.engine.guarded import ask
from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task, in_order, run_each
from mlx_rep.inputs.documents import InputPage, PageRanges, expand, pages_of
from mlx_rep.inputs.images import shrink
from mlx_rep.inputs.passwords import Passwords
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.inputs.prompts import Images, Prompt, as_sources
from mlx_rep.models.model import Model
from mlx_rep.models.origin import Origin, fingerprint
from mlx_rep.models.sizing import page_side
from mlx_rep.models.video import takes_video
from mlx_rep.reading.analysis import Analyser
from mlx_rep.reading.fields import with_field_doubts
from mlx_rep.reading.finishing import without_a_model
from mlx_rep.reading.options import Options
from mlx_rep.reading.reader import Reader
from mlx_rep.result import Result
from mlx_rep.runs.identity import Identity, identify
from mlx_rep.settings import Settings

_LARGEST_PHOTO = 4096  # Pixels along, for a model whose dialect sizes pictures itself.


@dataclass(frozen=True)
class RunConfig:
    """A run as it is asked for. Without `dpi`, pages get the model's own size."""

    prompt: Prompt | None
    settings: Settings
    ranges: PageRanges
    dpi: int | None
    reading: Options | None = None
    processors: Processors | None = None
    sampler: SampleFunction | None = None
    predicted: str | None = None  # For every page: the drafter finds its place in it.
    second_model: Origin | None = None
    passwords: Passwords | None = None

    def __post_init__(self) -> None:
        if self.reading and not self.needs_a_model:
            others = {"prompt": self.prompt is not None, "second_model": self.second_model}
            self.reading.require_no_model(self.settings, **others)

    @property
    def needs_a_model(self) -> bool:
        return not self.reading or self.reading.effort != "fast"

    def identity(self, origin: Origin) -> Identity:
        """Describe all in this run that decides a result, for the `run` of its lines."""
        more: dict[str, Any] = {}
        if self.reading:
            more = {"task": "read", **vars(self.reading)}
            more["text_layer"] = self.reading.text_layer or (
                "use" if self.reading.check_page else None
            )
            more["second_model"] = self.second_model and self.second_model.name
        own = [*(self.processors or ()), *filter(None, [self.sampler])]
        more["callers_code"] = [getattr(f, "__name__", type(f).__name__) for f in own]
        origin = origin if self.needs_a_model else Origin("")
        return identify(origin, self.prompt, self.dpi, self.settings, **more)


class PageWorker:
    """Turns a run's pages into results. This one has no model, and reads with the fast effort."""

    def __init__(self, config: RunConfig) -> None:
        self.config = config
        self.resolution = Resolution(config.dpi)
        self.takes_video = False
        self._options = config.reading and config.reading.under(
            config.settings, config.prompt is not None
        )
        if options := self._options:
            uses_ocr = (
                options.layer_mode == "use" and options.check_page or options.effort == "fast"
            )
            self._analyser = Analyser(
                options.layer_mode != "off", uses_ocr and not config.settings.json_schema
            )
        self.on_step: Callable[[int], object] = lambda _: None  # Given the tokens in hand.

    def fingerprint(self) -> Identity:
        """What tells its model's weights from others."""
        return {}

    def finished(
        self, pages: Iterable[InputPage], one_at_a_time: bool = False
    ) -> Iterator[tuple[int, Result]]:
        """Yield each page's number in `pages` and its result, as they come."""
        for number, page in enumerate(pages):
            try:
                error = self._fault_of(page)
                result = (
                    Result(error=error) if error else without_a_model(self._analyser.analyse(page))
                )
            except Exception as failure:  # As in the engine, one page's failure ends no other.
                result = Result(error=str(failure) or type(failure).__name__)
            yield number, replace(result, source=page.source, page=page.number)

    def results(self, images: Images) -> Iterator[Result]:
        """Yield a result for each page of these inputs: in order, lazily, and unsaved."""
        sources = as_sources(images)
        wants_text = bool(self.config.reading)
        config = self.config
        files = (file for given in sources for file in expand(given, videos=self.takes_video))
        pages = (
            page
            for file in files
            for page in pages_of(file, config.ranges, self.resolution, wants_text, config.passwords)
        )
        # An iterator's next image may not exist until the last one has been answered.
        for result in in_order(self.finished(pages, isinstance(sources, Iterator))):
            if result.error:
                warnings.warn(result.error, stacklevel=2)
            yield result

    def _fault_of(self, page: InputPage) -> str | None:
        if page.video and self.config.reading:
            return f"cannot read {page.source}: a video has no pages"
        return page.error


class ModelWorker(PageWorker):
    """A run's config with its loaded models."""

    def __init__(self, config: RunConfig, model: Model, second: Model | None = None) -> None:
        super().__init__(config)
        self._model = model
        self._request = Request(
            model, config.settings, config.processors, config.sampler, config.predicted
        )
        self._rows = self._request.rows()
        self._request = replace(self._request, is_for_a_batch=self._rows > 1)
        self.resolution = Resolution(config.dpi, page_side(model.processor))
        settings = config.settings
        self._keeps_size = bool(config.dpi or settings.max_image_size or settings.resize_shape)
        self.takes_video = not config.reading and takes_video(model.processor)
        self._reader = None
        # A fault in the prompt or the settings should raise now, not fail every input.
        if self._options:
            # Settings such as token ids belong to the first model.
            other = Request(second, Settings("ocr", draft=settings.draft)) if second else None
            self._reader = Reader(
                self._request, config.prompt, self._options, other, self._keeps_size
            )
            self._reader.try_prompt()
            if self._reader.dpi:
                self.resolution = Resolution(self._reader.dpi, _LARGEST_PHOTO)
        else:
            ask(self._for_a_picture(), config.prompt or "", Image.new("RGB", (512, 32)))

    def fingerprint(self) -> Identity:
        return fingerprint(self._model.network)

    def finished(
        self, pages: Iterable[InputPage], one_at_a_time: bool = False
    ) -> Iterator[tuple[int, Result]]:
        """Yield each page's number in `pages` and its result, as they come."""
        rows = 1 if one_at_a_time and not self.config.settings.batch_size else self._rows
        for number, page, result in run_each(
            self._model.network, self._task, pages, rows, self.on_step
        ):
            yield number, replace(result, source=page.source, page=page.number)

    def _task(self, page: InputPage) -> Task[Result]:
        if self._fault_of(page) or not page.picture:
            return Result(error=self._fault_of(page))
        if self._reader:
            picture = self._page_sized(page.picture)
            page = replace(page, picture=picture)
            analysis = self._analyser.analyse(page)
            assert self._options
            is_settled = self._options.effort == "auto" and not (
                analysis.needs or analysis.page.is_a_scan
            )
            if is_settled or (self._options.check_page and analysis.is_blank):
                return without_a_model(analysis)
            result = yield from self._reader.read(analysis)
            return with_field_doubts(result, [picture], self.config.settings)
        assert page.picture
        prompt = self.config.prompt or ""
        if page.video:
            answer = ask(self._request.afresh(), prompt, (), [page.video])
        else:
            answer = ask(self._for_a_picture().afresh(), prompt, page.picture)
        yield answer
        return with_field_doubts(answer.result(), [page.picture], self.config.settings)

    def _for_a_picture(self) -> Request:
        """In a run that may have videos too, `fps` is theirs alone."""
        request = self._request
        if not (self.takes_video and request.settings.fps):
            return request
        return replace(request, settings=request.settings.replace(fps=None))

    def _page_sized(self, picture: Image.Image) -> Image.Image:
        """Shrink a photo to the size that a PDF's page is drawn at, unless the caller set one."""
        if self._keeps_size:
            return picture
        # PDFium rounds a side up, and its picture is better left as it is.
        is_too_large = max(picture.size) > self.resolution.long_side + 1
        return shrink(picture, self.resolution.long_side) if is_too_large else picture
