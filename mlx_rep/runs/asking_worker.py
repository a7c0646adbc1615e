"""One question about each page."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from PIL import Image

from mlx_rep.engine.guarded import ask
from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task, run_each
from mlx_rep.inputs.documents import InputPage, PageAddress
from mlx_rep.inputs.pdfs import Resolution
from mlx_rep.models.model import Model
from mlx_rep.models.origin import fingerprint
from mlx_rep.models.video import takes_video
from mlx_rep.reading.fields import with_field_doubts
from mlx_rep.result import Result
from mlx_rep.runs.config import RunConfig
from mlx_rep.runs.identity import Identity
from mlx_rep.runs.page_worker import PageWorker


class AskingWorker(PageWorker):
    """The worker of `generate_each` and `--each`."""

    def __init__(self, config: RunConfig, model: Model) -> None:
        super().__init__(config)
        request = Request(
            model, config.settings, config.processors, config.sampler, config.predicted
        )
        self._rows = request.rows()
        self._request = replace(request, is_for_a_batch=self._rows > 1)
        self._network = model.network
        self.takes_video = takes_video(model.processor)
        # A fault in the prompt or the settings should raise now, not fail every input.
        ask(self._for_a_picture(), config.prompt or "", Image.new("RGB", (512, 32)))

    def fingerprint(self) -> Identity:
        return fingerprint(self._network)

    def finished(
        self, pages: Iterable[PageAddress], one_at_a_time: bool = False
    ) -> Iterator[tuple[int, Result]]:
        rows = 1 if one_at_a_time and not self.config.settings.batch_size else self._rows
        drawn = (self.opener.page(page, Resolution(self.config.dpi)) for page in pages)
        for place, page, result in run_each(self._network, self._task, drawn, rows, self.on_step):
            yield place, replace(result, source=page.source, page=page.number)

    def _task(self, page: InputPage) -> Task[Result]:
        if not page.picture:
            return Result(error=page.error)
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
