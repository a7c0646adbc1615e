"""The OCR engine's words, for the writing that no word of the PDF explains."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import fmean

import cv2
import numpy as np
import regex
from PIL import ImageDraw

from mlx_rep.inputs.glyphs import Font
from mlx_rep.inputs.overlaps import as_array, overlapping
from mlx_rep.inputs.text_layer import UNSPACED, Word
from mlx_rep.reading.page import Page, ocr
from mlx_rep.reading.page.lines import around
from mlx_rep.result.elements import Box

_LEGIBLE = 0.8  # The mean chance of a line's characters. In an unknown script it is less.
_CLEAR = 0.95  # The same. No line is read so surely when it is upside down.
_A_GUESS = 0.5  # The same. With less, a scan's line is no witness at all.
_A_FEW_LETTERS = 200
# Of the page.
_BORDER = 0.02
_TALLEST_LOGO = 0.1
_SAMPLE = 6  # Lines that are read each way up.
_LEAST_TILT = 0.5  # Degrees. Less harms no reader, and turning blurs.
_MOST_TILT = 30
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")


def with_ocr_words(page: Page) -> Page:
    """The page upright, and with the engine's words wherever it can read what has no others."""
    if page.is_a_scan:
        return _scan_with_words(page)
    page = page.upright()
    patches = page.unexplained_writing
    boxes = [line for patch in patches for line in _lines_of(patch.box, page)]
    # Finding lines takes the engine far longer than reading a few.
    if sum(patch.letters for patch in patches) > _A_FEW_LETTERS:
        return _with_lines(page, _lines_in(Box.around(boxes), page), least=_LEGIBLE)
    boxes += [line for line in _lines_of_logos(page) if all(line.gap_to(b) > 0 for b in boxes)]
    return (
        _with_lines(page, [_corners(box, page) for box in boxes], least=_LEGIBLE) if boxes else page
    )


def _lines_of(patch: Box, page: Page) -> list[Box]:
    """Lines that are set closely make one patch."""
    lines = page.other_ink.lines_in(patch)
    return lines if len(lines) > 1 else [patch]


def _lines_of_logos(page: Page) -> Iterator[Box]:
    """The wide bands of ink in small pictures. A logo's letters don't pass for writing."""
    ink = page.other_ink
    for picture in page.drawings.pictures:
        if picture.height < _TALLEST_LOGO and ink.is_on_plain_paper(picture):
            lines = ink.lines_in(picture)
            yield from (line for line in lines if line.width * page.aspect > 2 * line.height)


def _scan_with_words(given: Page) -> Page:
    """Set straight first. A page in a script that the engine can't read comes back as it was."""
    page = given
    lines = ocr.find_lines(page.picture)
    tilt = _tilt(lines)
    if _LEAST_TILT <= abs(tilt) <= _MOST_TILT:
        page = page.straightened(tilt)
        lines = ocr.find_lines(page.picture)
    turns = _turns(np.asarray(page.picture), lines)
    if turns is None:
        return page
    if turns:
        page = page.turned(turns)
        lines = ocr.find_lines(page.picture)
    return _with_lines(page, lines, least=_A_GUESS)


def _with_lines(page: Page, lines: list[np.ndarray], least: float) -> Page:
    """With the words of those lines whose characters have this mean chance, at least."""
    pixels = np.asarray(page.picture)
    taken = page.ink.mask_of((word.box for word in page.words), margin=0)
    read = [list(_words(pixels, corners, least)) for corners in lines]
    doubled = set(_read_twice(read))
    found = (word for line in read for word in line if word not in doubled)
    new = [word for word in found if not _is_mostly_in(word.box, taken)]
    return page.with_more_words(new) if new else page


def _read_twice(lines: list[list[Word]]) -> Iterator[Word]:
    """Where two parts of a line overlap, the end of one is read again at the start of the other."""
    lines = [line for line in lines if line]
    for before, after in overlapping(as_array(map(around, lines))).T.tolist():
        shorter, longer = sorted((lines[before][-1], lines[after][0]), key=lambda w: len(w.text))
        if shorter.text in longer.text and longer.box.holds(shorter.box):
            yield shorter


def _is_mostly_in(box: Box, mask: np.ndarray) -> bool:
    part = mask[box.slices(mask.shape)]
    return 2 * part.sum() >= part.size


def _corners(line: Box, page: Page) -> np.ndarray:
    rim = line.height / 4
    left, top, right, bottom = line.grown(rim / page.aspect, rim).pixels(page.picture.size)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)


def _lines_in(area: Box, page: Page) -> list[np.ndarray]:
    """The level lines that the engine finds in a part of the page, but for the PDF's own."""
    sides = Box.scaled(area.grown(_BORDER, _BORDER), 1, 1).pixels(page.picture.size)
    part = page.picture.crop(sides)
    pen = ImageDraw.Draw(part)
    for word in page.words:
        pen.rectangle(
            np.subtract(word.box.pixels(page.picture.size), sides[:2] * 2).tolist(), page.paper
        )
    return [corners + sides[:2] for corners in ocr.find_lines(part)]


def _sides(corners: np.ndarray) -> tuple[float, float]:
    """A line's width and height, in pixels."""
    return float(np.hypot(*(corners[1] - corners[0]))), float(np.hypot(*(corners[3] - corners[0])))


def _tilt(lines: list[np.ndarray]) -> float:
    """The degrees to the left by which the page must turn, for its long lines to lie square."""
    angles = []
    for corners in lines:
        shorter, longer = sorted(_sides(corners))
        _, _, angle = cv2.minAreaRect(corners.astype(np.float32))
        angles += [(angle + 45) % 90 - 45] * int(longer / shorter - 4)
    return float(np.median(angles)) if angles else 0.0


def _turns(page: np.ndarray, lines: list[np.ndarray]) -> int | None:
    """The quarter turns to the left with which its longest lines are legible, if any."""
    longest = sorted(lines, key=lambda corners: -max(_sides(corners)))[:_SAMPLE]
    strips = [_strip(page, corners) for corners in longest]
    is_sideways = sum(len(strip) - strip.shape[1] for strip in strips) > 0
    legibility = {}
    for turns in (1, 3) if is_sideways else (0, 2):
        turned = (np.ascontiguousarray(np.rot90(strip, turns)) for strip in strips)
        letters = [ocr.read_line(strip[:, : 12 * len(strip)]) for strip in turned]
        legibility[turns] = fmean([fmean([x.chance for x in own] or [0]) for own in letters] or [0])
        if legibility[turns] > _CLEAR:
            return turns
    best = max(legibility, key=legibility.__getitem__)
    return best if legibility[best] > _LEGIBLE else None


def _strip(page: np.ndarray, corners: np.ndarray) -> np.ndarray:
    width, height = (max(round(side), 1) for side in _sides(corners))
    square = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    matrix = cv2.getPerspectiveTransform(corners.astype(np.float32), square)
    options = {"borderMode": cv2.BORDER_REPLICATE, "flags": cv2.INTER_CUBIC}
    return cv2.warpPerspective(page, matrix, (width, height), **options)


def _words(page: np.ndarray, corners: np.ndarray, least: float) -> Iterator[Word]:
    """A line's words, each with the box of its ink, and as high as the line."""
    strip = _strip(page, corners)
    letters = ocr.read_line(strip)
    if not letters or fmean(letter.chance for letter in letters) < least:
        return
    ink = _without_neighbours(_ink(strip))
    rows = np.flatnonzero(ink.mean(axis=1) > 0.02)
    top, bottom = (rows[0] / len(ink), (rows[-1] + 1) / len(ink)) if len(rows) else (0, 1)
    density = ink.mean(axis=1)
    baseline = (np.flatnonzero(density >= density.max() / 2)[-1] + 1) / len(ink)
    runs = list(_runs(letters))
    cuts = [0, *(_gap(ink, before[-1].place, after[0].place) for before, after in pairwise(runs))]
    width = ink.shape[1]
    for run, start, end in zip(runs, cuts, [*cuts[1:], width]):
        used = np.flatnonzero(ink[:, start:end].any(axis=0))
        left, right = (start + used[0], start + used[-1] + 1) if len(used) else (start, end)
        box = _on_the_page(Box(left / width, top, right / width, bottom), corners, page.shape)
        text = "".join(letter.text for letter in run)
        yield Word(
            text,
            box,
            fonts=(Font(),) * len(text),
            styles=(frozenset(),) * len(text),
            inks=(box,),
            size=max(float(baseline - top) * len(ink), 1) / page.shape[0],
            is_ocr=True,
            chance=min(letter.chance for letter in run),
        )


def _ink(strip: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
    is_dark = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1] > 0
    return is_dark if is_dark.mean() < 0.5 else ~is_dark


def _without_neighbours(ink: np.ndarray) -> np.ndarray:
    """Without the tails of the lines above and below, which the strip's edges cut."""
    _, labels, marks, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    tops = marks[:, cv2.CC_STAT_TOP]
    bottoms = tops + marks[:, cv2.CC_STAT_HEIGHT]
    middle = len(ink) / 2
    is_a_tail = ((tops == 0) & (bottoms < middle)) | ((bottoms == len(ink)) & (tops > middle))
    return ink & ~is_a_tail[labels]


def _runs(letters: list[ocr.Letter]) -> Iterator[list[ocr.Letter]]:
    """The letters of each word. In a script with no spaces, each character stands as one."""
    for is_a_space, group in groupby(letters, key=lambda letter: letter.text.isspace()):
        for is_a_sign, own in groupby(group, key=lambda x: bool(_IS_UNSPACED.match(x.text))):
            run = list(own)
            if not is_a_space:
                yield from ([letter] for letter in run) if is_a_sign else [run]


def _gap(ink: np.ndarray, before: float, after: float) -> int:
    """The column with the least ink around it, between two places along a line."""
    start, end = (int(place * ink.shape[1]) for place in (before, after))
    around = np.convolve(ink.sum(axis=0), np.ones(len(ink) // 5 + 1), "same")
    return start + int(around[start : end + 1].argmin())


def _on_the_page(box: Box, corners: np.ndarray, shape: tuple[int, ...]) -> Box:
    """From shares of a line's own width and height."""
    along = corners[1] - corners[0]
    down = corners[3] - corners[0]
    x, y = box.centre
    left, right = ((corners[0] + side * along + y * down)[0] for side in (box.left, box.right))
    top, bottom = ((corners[0] + x * along + side * down)[1] for side in (box.top, box.bottom))
    return Box.scaled(map(float, (left, top, right, bottom)), shape[1], shape[0])
