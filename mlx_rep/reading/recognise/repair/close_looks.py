"""Having a model weigh two readings of a few words, which it is shown alone and enlarged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from PIL import Image

from mlx_rep.engine.answer import Opinion, Proposal
from mlx_rep.engine.tasks import Task
from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise.decoding.answers import Probe
from mlx_rep.reading.recognise.decoding.view import ReadRequest, View
from mlx_rep.reading.recognise.reading import Question
from mlx_rep.result.elements import Box

# In pixels.
_SIDE = 512
_ROW = 72
_TYPE = 36
_MARGIN = 16
_ROWS = 6
_IMPLAUSIBLE = 8.0  # Logits below the model's favourite, for a mean token.


class CloseLooks:
    """A model's looks at a few lines at a time, each in a row of a small picture."""

    def __init__(self, request: ReadRequest, page: Page) -> None:
        self._request = request
        self._page = page
        self.passes = 0

    def weigh(self, questions: Sequence[Question]) -> Task[list[float | None]]:
        """For each question, the log-odds that the model gives the second reading.

        They are None where the model finds that no reading of the words at all.
        """
        odds: list[float | None] = []
        said = ""
        for question, (view, row, is_first) in zip(
            questions, self._rows(q.boxes for q in questions)
        ):
            said, closing = self._opened("" if is_first else said, row)
            before = view.runner.passes
            first = yield from _gaps(view, said, question.readings[0] + closing)
            second = yield from _gaps(view, said, question.readings[1] + closing)
            self.passes += view.runner.passes - before
            is_plausible = first and second and sum(second) < _IMPLAUSIBLE * len(second)
            odds.append(sum(first) - sum(second) if is_plausible else None)
            said += question.readings[(odds[-1] or 0) > 0] + closing
        return odds

    def _opened(self, said: str, row: Box) -> tuple[str, str]:
        """An answer with the markup that begins a row's text, and the markup that will end it."""
        if not (steering := self._request.dialect.steering):
            return said, "\n"
        _, opening, closing = steering.pointer(said, row)
        return said + opening, closing

    def _rows(self, rows: Iterable[Sequence[Box]]) -> Iterator[tuple[View, Box, bool]]:
        """For each row: the view that shows it, its box there, and whether it is the first."""
        waiting = iter(rows)
        while own := list(islice(waiting, _ROWS)):
            picture, boxes = _enlarged(own, self._page)
            view = View(self._request.seen_at(_SIDE, is_forced=True), picture)
            yield from ((view, box, box is boxes[0]) for box in boxes)


def _gaps(view: View, opening: str, text: str) -> Task[list[float]]:
    """How far each token of a text is below the model's favourite, in one pass."""
    encode = view.request.model.token_classes.encode
    tokens = encode(text)
    probe = Probe(view, encode(opening), len(tokens) + 1)
    gaps: list[float] = []

    def note(opinions: list[Opinion]) -> int:
        gaps.extend(opinion.gap for opinion in opinions)
        probe.sequence.finish_reason = "stop"
        return 0

    probe.proposal = Proposal(tokens, note)
    yield probe
    return gaps


def _enlarged(lines: Sequence[Sequence[Box]], page: Page) -> tuple[Image.Image, list[Box]]:
    """A picture with each line's pieces side by side in a row, and the box of each row."""
    sheet = Image.new("RGB", (_SIDE, _SIDE), page.paper)
    rows = []
    for number, pieces in enumerate(lines):
        strip = _side_by_side(pieces, page)
        strip.thumbnail((_SIDE - 2 * _MARGIN, _ROW))
        top = 2 * _MARGIN + number * _ROW
        sheet.paste(strip, (_MARGIN, top))
        sides = _MARGIN, top, _MARGIN + strip.width, top + strip.height
        rows.append(Box.scaled(sides, _SIDE, _SIDE))
    return sheet, rows


def _side_by_side(boxes: Sequence[Box], page: Page) -> Image.Image:
    pieces = []
    for box in boxes:
        rim = box.height / 8
        left, top, right, bottom = box.grown(rim / page.aspect, rim).pixels(page.picture.size)
        piece = page.picture.crop((left, top, right + 1, bottom + 1))
        pieces.append(piece.resize((max(_TYPE * piece.width // piece.height, 1), _TYPE)))
    width = sum(piece.width + _TYPE // 4 for piece in pieces)
    strip = Image.new("RGB", (width, _TYPE), page.paper)
    at = 0
    for piece in pieces:
        strip.paste(piece, (at, 0))
        at += piece.width + _TYPE // 4
    return strip
