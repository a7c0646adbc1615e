"""Having a model weigh two readings of a few words, which it is shown alone and enlarged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from mlx_rep.engine.answer import Opinion, Proposal
from mlx_rep.engine.tasks import Task
from mlx_rep.reading.decoding.answers import Probe
from mlx_rep.reading.decoding.view import ReadRequest, View
from mlx_rep.reading.source import PageSource
from mlx_rep.result.elements import Box

# In pixels.
_SIDE = 512
_ROW = 72
_TYPE = 36
_MARGIN = 16
_ROWS = 6
_IMPLAUSIBLE = 8.0  # Logits below the model's favourite, for a mean token.


class Question(NamedTuple):
    """The boxes of some words on a page, and two `readings` of them."""

    boxes: Sequence[Box]
    readings: tuple[str, str]


def weigh(
    questions: Sequence[Question], source: PageSource, request: ReadRequest
) -> Task[tuple[list[float | None], int]]:
    """For each question, the log-odds that the model gives the second reading; and its passes.

    They are None where the model finds that reading no reading of the words at all.
    """
    odds: list[float | None] = []
    passes = 0
    steering = request.dialect.steering
    for start in range(0, len(questions), _ROWS):
        own = questions[start : start + _ROWS]
        picture, rows = _enlarged(own, source)
        view = View(request.seen_at(_SIDE), picture)
        said = ""
        for question, row in zip(own, rows):
            closing = "\n"
            if steering:
                _, opening, closing = steering.pointer(said, row)
                said += opening
            first = yield from _gaps(view, said, question.readings[0] + closing)
            second = yield from _gaps(view, said, question.readings[1] + closing)
            is_plausible = first and second and sum(second) < _IMPLAUSIBLE * len(second)
            odds.append(sum(first) - sum(second) if is_plausible else None)
            said += question.readings[(odds[-1] or 0) > 0] + closing
        passes += view.runner.passes
    return odds, passes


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


def _enlarged(questions: Sequence[Question], source: PageSource) -> tuple[Image.Image, list[Box]]:
    """A picture with each question's words in a row of their own, and the box of each row."""
    sheet = Image.new("RGB", (_SIDE, _SIDE), source.paper)
    rows = []
    for number, question in enumerate(questions):
        strip = _side_by_side(question.boxes, source)
        strip.thumbnail((_SIDE - 2 * _MARGIN, _ROW))
        top = 2 * _MARGIN + number * _ROW
        sheet.paste(strip, (_MARGIN, top))
        sides = _MARGIN, top, _MARGIN + strip.width, top + strip.height
        rows.append(Box.scaled(sides, _SIDE, _SIDE))
    return sheet, rows


def _side_by_side(boxes: Sequence[Box], source: PageSource) -> Image.Image:
    pieces = []
    for box in boxes:
        rim = box.height / 8
        left, top, right, bottom = box.grown(rim / source.aspect, rim).pixels(source.picture.size)
        piece = source.picture.crop((left, top, right + 1, bottom + 1))
        pieces.append(piece.resize((max(_TYPE * piece.width // piece.height, 1), _TYPE)))
    width = sum(piece.width + _TYPE // 4 for piece in pieces)
    strip = Image.new("RGB", (width, _TYPE), source.paper)
    at = 0
    for piece in pieces:
        strip.paste(piece, (at, 0))
        at += piece.width + _TYPE // 4
    return strip
