"""Whether the page bears out a model's element as a whole. If not, the page's own words stand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean

import regex
from rapidfuzz.distance import LCSseq

from mlx_rep.inputs.glyphs import Font
from mlx_rep.reading.page import SLACK, WHOLE_PAGE, Page
from mlx_rep.reading.text import LATEX_COMMAND, comparable
from mlx_rep.reading.verify.alignment import DISTINCTIVE, has_bare_latex, letters_of
from mlx_rep.reading.verify.assignment import Claim
from mlx_rep.result.elements import Element

_A_GUESS = -0.35  # The mean log-probability of a token.
_ENVIRONMENT = regex.compile(r"\\(?:begin|end) ?\{[^{}]*\}(?: ?\{[lcr| ]+\})?")


def is_a_made_up_formula(element: Element, page: Page, sound_fonts: Collection[Font]) -> bool:
    """Whether its box has no glyph for most of its Latin letters and digits.

    A glyph whose name can't be believed may be any of them, and so may ink that is no glyph.
    """
    if element.kind != "formula" or not element.box or page.is_read_by_ocr:
        return False
    written = comparable(LATEX_COMMAND.sub("", _ENVIRONMENT.sub("", element.text)))
    read = Counter(filter(str.isascii, written))
    area = element.box.grown(2 * SLACK, SLACK)
    words = [word for word in page.words if area.holds(word.box)]
    glyphs = [glyph for word in words for glyph in zip(word.text, word.fonts)]
    printed = Counter(comparable("".join(name for name, font in glyphs if font in sound_fonts)))
    unknown = sum(font not in sound_fonts for _, font in glyphs) + page.other_ink.letters_in(area)
    return (read - printed).total() - unknown > read.total() / 2


def is_maths_as_code(claim: Claim) -> bool:
    """Whether it is a listing in LaTeX, whose letters aren't the page's."""
    is_a_listing = claim.element.kind == "code" and bool(claim.words)
    return is_a_listing and has_bare_latex(claim.element.text, claim.words)


def is_lost(claim: Claim, logprobs: Sequence[float], page: Page) -> bool:
    """Whether a model wrote something else than a crop shows, as it does with a scrap of a page.

    Where the crop has no words to go by, its own doubt decides.
    """
    element = claim.element
    read = letters_of(element.text)
    if element.kind == "formula" or len(read) < DISTINCTIVE:
        return False
    printed = "".join(letters_of(word.text) for word in claim.words)
    unmatched = len(read) - LCSseq.similarity(read, printed)
    is_drawn = page.other_ink.letters_in(element.box or WHOLE_PAGE) >= unmatched / 4
    is_a_guess = fmean(logprobs or [0]) < _A_GUESS
    return unmatched > len(read) / 2 and (is_a_guess or not is_drawn)
