"""RapidOCR, a small engine that reads lines of print. Its models come in its own wheel."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

LINE_HEIGHT = 48  # Pixels, at which the engine reads.
SURE = 0.8  # A character's chance.
_A_GAP = 2.5  # Times the usual step from letter to letter. An "m" takes two.
_SIDE_TO_FIND_LINES = 1600  # Pixels. With fewer, small print is missed. It is read at full size.


class Letter(NamedTuple):
    """A character, its chance of being right, and its place as a share of its line's width."""

    text: str
    chance: float
    place: float


@cache
def _engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this when it is imported.
    from rapidocr import RapidOCR  # It takes a second to import.

    engine = RapidOCR(
        params={
            "Global.log_level": "error",
            "Global.use_cls": False,
            "EngineConfig.onnxruntime.intra_op_num_threads": cv2.getNumThreads(),
        }
    )
    engine(np.full((LINE_HEIGHT, LINE_HEIGHT, 3), 255, np.uint8), use_det=False)  # Loads it.
    return engine


@cache
def alphabet() -> frozenset[str]:
    """The characters that the engine can write."""
    return frozenset(_engine().text_rec.postprocess_op.character)


def find_lines(picture: Image.Image) -> list[np.ndarray]:
    """The four corners of each line of writing, in pixels, clockwise from the top left."""
    smaller = picture.copy()
    smaller.thumbnail((_SIDE_TO_FIND_LINES,) * 2)
    found = _engine()(smaller, use_det=True, use_rec=False)
    boxes = getattr(found, "boxes", None)
    return [] if boxes is None else list(boxes * np.divide(picture.size, smaller.size))


def read_line(line: np.ndarray) -> list[Letter]:
    """The characters in an RGB picture of one line, spaces among them."""
    recogniser = _engine().text_rec
    width = max(round(LINE_HEIGHT * line.shape[1] / line.shape[0]), LINE_HEIGHT // 3)
    how = cv2.INTER_AREA if line.shape[0] > LINE_HEIGHT else cv2.INTER_CUBIC
    sized = cv2.resize(line, (width, LINE_HEIGHT), interpolation=how)[:, :, ::-1]
    scaled = sized.transpose(2, 0, 1)[None].astype(np.float32) / 127.5 - 1
    chances = recogniser.session(scaled)[0]
    letters = _letters(chances, recogniser.postprocess_op.character)
    return _with_gaps_as_spaces(letters, LINE_HEIGHT / width)


def _letters(chances: np.ndarray, characters: Sequence[str]) -> list[Letter]:
    """From a row of chances for each step along a line. Class 0 parts two like characters."""
    letters: list[Letter] = []
    best = chances.argmax(axis=1).tolist()
    for step, index in enumerate(best):
        chance = float(chances[step, index])
        if index and step and best[step - 1] == index:
            letters[-1] = letters[-1]._replace(chance=max(chance, letters[-1].chance))
        elif index:
            letters.append(Letter(characters[index], chance, (step + 0.5) / len(best)))
    return letters


def _with_gaps_as_spaces(letters: list[Letter], line_height: float) -> list[Letter]:
    """The engine may write no space across a wide gap, as from one cell to the next."""
    steps = [after.place - before.place for before, after in pairwise(letters)]
    widest = max(line_height, _A_GAP * median(steps or [0]))
    spaced = letters[:1]
    for letter, step in zip(letters[1:], steps):
        if step > widest and (spaced[-1].text + letter.text).isalnum():
            spaced.append(Letter(" ", letter.chance, letter.place - step / 2))
        spaced.append(letter)
    return spaced
