"""How much of each glyph of a PDF's page can be seen.

A pixel of a glyph's own shape is seen if the picture changes there when the glyph is taken away,
and all else stays. That one test settles white text, text under a bar, a picture or an annotation,
text in a layer that is off or beyond the crop box, and a scan's invisible layer.
"""

from __future__ import annotations

import ctypes
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import reduce
from typing import Any, NamedTuple

import cv2
import numpy as np
from pypdfium2 import raw

from mlx_rep.inputs.glyphs import DEEPEST_FORM, Glyph, address_of
from mlx_rep.inputs.overlaps import as_array, overlapping
from mlx_rep.inputs.strokes import struck_glyphs

_SIDE = 2048  # Pixels along the longer side of the pictures that are compared.
_CONTRAST = 24  # Of 255. A smaller change can't be read.
_MOST_GROUPS = 8  # Text that lies over or under more other texts than this counts as hidden.
_OVERLAP = 0.3  # Of a glyph's box. Neighbours that are set tightly overlap by less.
_LIKENESS = 0.7  # The correlation of a glyph's shape with a picture that shows it.
_LAST_LATIN = "\u024f"
_ROUNDING = 3  # Pixels by which a glyph's box may be larger than its shape.


class Sight(NamedTuple):
    """The share of each glyph's shape that can be seen, and the indices of those `struck` out."""

    shares: list[float]
    struck: set[int]


def look_at(page: Any, glyphs: Sequence[Glyph], shown_by: Any = None) -> Sight:
    """Draw a page with and without its glyphs.

    If `page` is a scratch copy of some annotations, the page that they are `shown_by` must show
    each glyph too.
    """
    shares = np.zeros(len(glyphs))
    with closing(_Canvas(page, {glyph.owner for glyph in glyphs})) as canvas:
        drawn = [index for index, glyph in enumerate(glyphs) if glyph.owner in canvas.texts]
        if not drawn:
            return Sight(shares.tolist(), set())
        whole = canvas.without(())
        bare = canvas.without(canvas.texts)
        viewed = None if shown_by is None else _rendered(shown_by)
        sides = _pixels(as_array(glyph.ink for glyph in glyphs), whole.shape)
        for group in _apart(glyphs, drawn, sides, whole.shape):
            owners = {glyphs[index].owner for index in group}
            rest = bare if owners == canvas.texts else canvas.without(owners)
            change = reduce(cv2.max, cv2.split(cv2.absdiff(whole, rest)))
            shapes = canvas.shapes_of(owners)
            shares[group] = _shares_seen(sides[group], shapes, change)
            for index in group if viewed is not None else ():
                wider = _area(np.maximum(sides[index] + (-1, -1, 1, 1), 0))
                shares[index] *= _stands_out(shapes[wider], viewed[wider])  # type: ignore[index]
    return Sight(shares.tolist(), struck_glyphs(glyphs, bare, max(page.get_size())))


def without_a_font(glyphs: Sequence[Glyph], shares: Sequence[float]) -> list[Glyph]:
    """The letters that can't be drawn, since neither the PDF nor this machine has their font.

    PDFium has stand-ins for Latin fonts alone. The glyphs' page must still be open.
    """
    others = [pair for pair in zip(glyphs, shares) if pair[0].text > _LAST_LATIN]
    letters = [(glyph, share) for glyph, share in others if glyph.text.isalpha()]
    seen = Counter(glyph.font for glyph, share in letters if share)
    unseen = Counter(glyph.font for glyph, share in letters if not share)
    lacking = (g for g, share in letters if not share and unseen[g.font] > seen[g.font])
    return [glyph for glyph in lacking if _needs_a_system_font(glyph)]


def _needs_a_system_font(glyph: Glyph) -> bool:
    text = ctypes.cast(glyph.owner, raw.FPDF_PAGEOBJECT)
    return _has_ink(text) and not raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(text))


def _shares_seen(sides: np.ndarray, shapes: np.ndarray, change: np.ndarray) -> np.ndarray:
    """For the glyphs in these boxes of pixels. Only those that may be hidden get a close look."""
    left, top, right, bottom = sides.T
    solid = shapes > 127
    is_plain = _counts(solid, sides) > 0
    is_plain &= _counts(solid & (change <= _CONTRAST), sides) == 0
    rims = [
        (left, top, np.minimum(left + _ROUNDING, right), bottom),
        (np.maximum(right - _ROUNDING, left), top, right, bottom),
        (left, top, right, np.minimum(top + _ROUNDING, bottom)),
        (left, np.maximum(bottom - _ROUNDING, top), right, bottom),
    ]
    is_plain &= _counts(shapes > 0, np.transpose(rims, (0, 2, 1))).all(axis=0)  # None is clipped.
    shares = is_plain.astype(float)
    for index in np.flatnonzero(~is_plain):
        area = _area(sides[index])
        shares[index] = _share_seen(shapes[area], change[area])
    return shares


def _counts(flags: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """How many pixels are true in each box."""
    sums = cv2.integral(flags.view(np.uint8))
    left, top, right, bottom = np.moveaxis(sides, -1, 0)
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]


def _share_seen(shape: np.ndarray, change: np.ndarray) -> float:
    """From how strongly a glyph covers each pixel of its box, and how it changes each."""
    fullest = int(shape.max(initial=0))
    if not fullest:
        return 0.0
    own = shape >= (fullest + 1) // 2
    is_seen = own & (change > shape * np.float32(_CONTRAST / fullest))
    seen = np.count_nonzero(is_seen) / np.count_nonzero(own)
    # What a clipping path cuts off is missing from the shape too. Half of its width will do, since
    # some fonts state far wider boxes than they fill.
    _, _, width, height = cv2.boundingRect(shape)
    whole_height, whole_width = shape.shape
    return seen * min(2 * (width + 1) / whole_width, (height + _ROUNDING) / whole_height, 1)


def _stands_out(shape: np.ndarray, picture: np.ndarray) -> bool:
    """Whether a picture has this very shape: its tones rise or fall with the shape's."""
    tones = picture.min(axis=2)
    if not shape.size or np.ptp(tones) <= _CONTRAST or not np.ptp(shape):
        return False
    return bool(abs(np.corrcoef(shape.ravel(), tones.ravel())[0, 1]) > _LIKENESS)


class _Canvas:
    """Draws a page with some of its objects switched off. `texts` are those that have glyphs.

    PDFium gives no glyphs for a second copy of a text, as in a made-up bold. Such a copy is
    switched with the first, for which it would otherwise stand in.
    """

    def __init__(self, page: Any, owners: set[int]) -> None:
        self._page = page
        self._objects: dict[int, Any] = {}
        self._drawings: set[int] = set()
        bounds = {}
        for found in page.get_objects(max_depth=DEEPEST_FORM) if owners else ():
            address = address_of(found.raw)
            if found.type == raw.FPDF_PAGEOBJ_FORM:
                continue
            self._objects[address] = found.raw
            if found.type != raw.FPDF_PAGEOBJ_TEXT:
                self._drawings.add(address)
            elif _has_ink(found):
                bounds[address] = found.get_bounds()
        self.texts = owners & bounds.keys()
        self._originals = _originals(bounds, self.texts)

    def without(self, owners: Collection[int]) -> np.ndarray:
        self._show(self._drawings | self.texts.difference(owners))
        return _rendered(self._page)

    def shapes_of(self, owners: Collection[int]) -> np.ndarray:
        """How much these texts cover each pixel, whatever their colour."""
        self._show(owners)
        clear = _rendered(self._page, fill_color=(0, 0, 0, 0), draw_annots=False)
        return cv2.extractChannel(clear, 3)

    def close(self) -> None:
        self._show(self._objects)

    def _show(self, addresses: Collection[int]) -> None:
        for address, handle in self._objects.items():
            raw.FPDFPageObj_SetIsActive(handle, self._originals.get(address, address) in addresses)


def _originals(bounds: dict[int, Any], texts: set[int]) -> dict[int, int]:
    """For each text with no glyphs of its own, the one in the same place that has them."""
    known = list(texts)
    places = np.array([bounds[address] for address in known])
    originals = {}
    for address in bounds.keys() - texts if texts else ():
        _, bottom, _, top = bounds[address]
        distances = np.abs(places - bounds[address]).max(axis=1)
        if distances.min() < (top - bottom) / 4:
            originals[address] = known[distances.argmin()]
    return originals


def _has_ink(text: Any) -> bool:
    return raw.FPDFTextObj_GetTextRenderMode(text) != raw.FPDF_TEXTRENDERMODE_INVISIBLE


def _rendered(page: Any, **options: Any) -> np.ndarray:
    scale = _SIDE / max(page.get_size())
    with closing(page.render(scale=scale, may_draw_forms=False, **options)) as bitmap:
        return bitmap.to_numpy()  # Python owns its memory.


def _pixels(boxes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Each box's sides in whole pixels. One that the page's edge cuts in half has none."""
    size = shape[1], shape[0]
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    is_on_the_page = ((centres >= 0) & (centres <= 1)).all(axis=1, keepdims=True)
    sides = np.hstack([np.floor(boxes[:, :2] * size), np.ceil(boxes[:, 2:] * size)])
    return np.where(is_on_the_page, sides, 0).clip(0, size * 2).astype(int)


def _area(sides: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = sides.tolist()
    return slice(top, bottom), slice(left, right)


def _apart(
    glyphs: Sequence[Glyph], drawn: list[int], sides: np.ndarray, shape: tuple[int, ...]
) -> Iterator[list[int]]:
    """The glyphs' indices in groups of whole objects, in which no letter lies over another.

    So one text can't vouch for another, as a watermark would for a name under a bar. Copies of a
    letter stay together, since each would hide the other. Large type goes first: it is the small
    glyph's box that shows an overlap.
    """
    objects = defaultdict(list)
    for index in drawn:
        objects[glyphs[index].owner].append(index)
    crowded = _crowded(np.array([glyphs[index].owner for index in drawn]), sides[drawn])
    group = [index for index in drawn if glyphs[index].owner not in crowded]
    waiting = [own for owner, own in objects.items() if owner in crowded]
    waiting.sort(key=lambda own: -glyphs[own[0]].size)
    for _ in range(_MOST_GROUPS):
        letters = np.zeros(shape[:2], np.int32)
        later = []
        for own in waiting:
            places = [(_area(sides[index]), ord(glyphs[index].text[0])) for index in own]
            if any(_is_over_another(letters[area], letter) for area, letter in places):
                later.append(own)
                continue
            group += own
            for area, letter in places:
                letters[area] = letter
        yield group
        group = []
        waiting = later
        if not waiting:
            return


def _crowded(owners: np.ndarray, sides: np.ndarray) -> set[int]:
    """The objects with a glyph that others' glyphs overlap by much, and those others."""
    pairs = overlapping(sides)
    one, other = pairs[:, owners[pairs[0]] != owners[pairs[1]]]
    starts = np.maximum(sides[one, :2], sides[other, :2])
    shared = (np.minimum(sides[one, 2:], sides[other, 2:]) - starts).prod(axis=1)
    covered = np.bincount(one, shared, len(sides)) + np.bincount(other, shared, len(sides))
    is_covered = covered > _OVERLAP * (sides[:, 2:] - sides[:, :2]).prod(axis=1)
    matters = is_covered[one] | is_covered[other]
    return {*owners[one[matters]].tolist(), *owners[other[matters]].tolist()}


def _is_over_another(letters: np.ndarray, letter: int) -> bool:
    others = np.count_nonzero(letters) - np.count_nonzero(letters == letter)
    return bool(others > _OVERLAP * letters.size)
