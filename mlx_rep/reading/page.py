"""Reading one page, from its picture to its Markdown."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import NamedTuple

from PIL import Image

from mlx_rep.engine.guarded import GuardedAnswer
from mlx_rep.engine.request import Request
from mlx_rep.engine.tasks import Task
from mlx_rep.inputs.prompts import Message, Prompt, to_messages
from mlx_rep.models.preparing import ModelInput
from mlx_rep.models.runner import Runner
from mlx_rep.reading import doctags
from mlx_rep.reading.answers import PageAnswer, Trial
from mlx_rep.reading.check import PageCheck
from mlx_rep.reading.dialects import dialect_of
from mlx_rep.reading.editing import Manuscript
from mlx_rep.reading.ink import Ink
from mlx_rep.reading.witness import testimony
from mlx_rep.result import Doubt, Result
from mlx_rep.settings import PRESETS, Settings, were_set

_PROBE = 150  # Tokens read each way round.
_LEGIBLE = -0.25
_WITHOUT_A_KNOWN_CONTEXT = 8192


class Remedies(NamedTuple):
    """What the check may do about what it finds. The study measures each by leaving it out."""

    turn: bool = True
    fill_tables: bool = True
    mend: bool = True


class _View(NamedTuple):
    """The page after some quarter turns to the left, ready for the model."""

    turns: int
    picture: Image.Image
    messages: list[Message]
    source: ModelInput
    runner: Runner


def reading_settings(settings: Settings) -> Settings:
    """The `ocr` preset fills in whatever is not set."""
    if settings.preset is None:
        return settings.replace(preset="ocr")
    return settings.replace(
        **{k: v for k, v in PRESETS["ocr"].items() if not were_set(settings, k)}
    )


class PageReader:
    def __init__(
        self,
        request: Request,
        prompt: Prompt | None,
        check_page: bool,
        remedies: Remedies = Remedies(),
    ) -> None:
        self._request, self._checks, self._remedies = request, check_page, remedies
        self._dialect = dialect_of(request.model.classes)
        if request.settings.skip_special_tokens and self._dialect.has_boxes:
            raise ValueError("skip_special_tokens would remove the markup that read needs")
        self.prompt = self._dialect.prompt if prompt is None else prompt

    def read(self, picture: Image.Image, layer: str) -> Task[Result]:
        ink = Ink(picture) if self._checks else None
        if ink and ink.is_blank:
            return Result(finish_reason="stop", markdown="")
        request, start = self._request.afresh(), list[int]()
        if layer.strip() and request.drafts:
            request = replace(request, predicted=layer)
        turning_seconds = 0.0
        if ink and self._remedies.turn and ink.is_sideways:
            began = time.perf_counter()
            view, start = yield from self._upright(request, picture)
            ink, turning_seconds = Ink(view.picture), time.perf_counter() - began
        else:
            view = self._view(picture, 0)
        if not were_set(request.settings, "max_tokens"):
            most = _WITHOUT_A_KNOWN_CONTEXT if view.source.room is None else view.source.room
            request = replace(request, settings=request.settings.replace(max_tokens=most))

        parts = request, view.messages, view.source, view.runner
        boxed_ink = ink if self._dialect.has_boxes else None
        fills = self._remedies.fill_tables
        answer = PageAnswer(*parts, boxed_ink, fills) if boxed_ink else GuardedAnswer(*parts)
        if answer.drafter and start:
            answer.drafter.expect(start)
        yield answer
        result = answer.result()
        page = Manuscript(result.text, result.doubts)
        if isinstance(answer, PageAnswer) and result.text.lstrip().startswith(doctags.START):
            check = PageCheck(request, answer, view.turns, page)
            check.report_guesses()
            check.drop_rereads()
            if self._remedies.mend:
                yield from check.mend()
            check.report_unread()
        if ink and ink.is_faint:
            message = "the page has only faint ink, so this may be its other side, or invented"
            page.doubts.append(Doubt("unread", message, 0, len(page.text)))
        if self._checks:
            page.doubts += testimony(page.text, self._dialect.tag, layer)
        seconds = result.prompt_seconds + turning_seconds
        result = replace(result, passes=view.runner.passes, prompt_seconds=seconds)
        return self._finished(result, page, view.turns)

    def _view(self, picture: Image.Image, turns: int) -> _View:
        request, picture = self._request, picture.rotate(90 * turns, expand=True)
        messages = to_messages(self.prompt, picture, request.settings)
        source = request.model.prepare(messages, request.settings)
        return _View(turns, picture, messages, source, request.runner(source))

    def _upright(self, request: Request, picture: Image.Image) -> Task[tuple[_View, list[int]]]:
        """The way round of which the model is surest, and the tokens that it began with there."""
        trials: list[tuple[_View, Trial]] = []
        for turns in (3, 1, 0):
            # Some scripts are written downwards, so the page may be upright after all.
            if turns or max(trial.confidence for _, trial in trials) < _LEGIBLE:
                view = self._view(picture, turns)
                trials.append((view, Trial(request, view.source, view.runner, [], _PROBE)))
                yield trials[-1][1]
        view, trial = max(trials, key=lambda pair: pair[1].confidence)
        return view, trial.sequence.tokens

    def _finished(self, result: Result, page: Manuscript, turns: int) -> Result:
        if page.text != result.text:
            tokens = self._request.model.classes.encode(page.text)
            result = replace(result, text=page.text, tokens=tokens, generation_tokens=len(tokens))
        elements = list(doctags.elements(page.text)) if self._dialect.has_boxes else []

        def located(doubt: Doubt) -> Doubt:
            boxes = (e.box for e in elements if e.box and e.start < doubt.end <= e.end)
            box = None if doubt.box or doubt.start == doubt.end else next(boxes, None)
            return replace(doubt, box=box.as_given(turns)) if box else doubt

        doubts = sorted(map(located, page.doubts), key=lambda doubt: doubt.start)
        return replace(result, doubts=doubts, markdown=self._dialect.to_markdown(page.text))
