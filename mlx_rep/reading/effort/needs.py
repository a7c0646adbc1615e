"""The places on a page that its words can't settle."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby, pairwise

import regex

from mlx_rep.inputs.glyphs import NO_NAME, SLANTED
from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT, Word
from mlx_rep.reading.page import Need
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.ink import covering
from mlx_rep.reading.source.layout import Laid
from mlx_rep.reading.source.lines import around
from mlx_rep.reading.source.wordlist import has_an_open_hyphen
from mlx_rep.reading.text import SHAPED
from mlx_rep.result.elements import Box

UNRULED = "a table whose cells are not ruled"
_BAD_FONT = "a font whose glyphs are not what it calls them"
_HARD_SCRIPT = "a script whose order a PDF doesn't keep"
_A_FEW_LABELS = 30  # Words.
_A_PHRASE = 12  # Letters. Less writing in a picture is a label or a logo.
_LOOSE_ACCENT = regex.compile(
    r"\p{L}[\xa8\xaf\xb4\xb8\u02c6-\u02dd]|[\xa8\xb4\u02c6-\u02dd]\p{L}|\A\p{M}"
)
_MATHS_FONT = regex.compile(r"(?i)cm(?:mi|b?sy|ex)|ms[ab]m|[tp]x(?:mi|sy|ex)|math|mt(?:mi|sy|ex)")
_OPERATOR = regex.compile(r"[∑∏∫√∂∇]")
_MIXED_SCRIPTS = regex.compile(
    r"\p{Latin}[\p{Cyrillic}\p{Hangul}]|[\p{Cyrillic}\p{Hangul}]\p{Latin}"
)


def needs_of(source: PageSource, laid: Sequence[Laid], misnamed: Collection[Word]) -> list[Need]:
    """Each block, table, picture or mark that only a model can read, with the reason."""
    needs = []
    marks = _unexplained_marks(source)
    for one in laid:
        box = one.element.box or around(one.words)
        reach = 2 * source.body.box.height / source.aspect
        own = [mark for mark in marks if box.grown(reach, 0).holds(mark)]
        marks = [mark for mark in marks if mark not in own]
        if reason := _fault_in(one, own, misnamed, source):
            is_a_font = reason in (_BAD_FONT, _HARD_SCRIPT)
            needs.append(Need(reason, Box.around([box, *own]), is_a_font))
    needs += [Need("writing or signs that are drawn", box) for box in _clusters(marks, source)]
    for box in source.drawings.pictures:
        if _has_writing(box, source):
            needs.append(Need("writing in a picture", box))
        elif _holds_the_text(box, source):
            needs.append(Need("a drawing that holds most of the page's words", box))
    return needs


def is_hard(word: Word) -> bool:
    """Whether it is of a script whose order, or of a font whose names, the engine can't check."""
    return bool(RIGHT_TO_LEFT.search(word.text) or SHAPED.search(word.text)) or not word.is_named


def _fault_in(
    laid: Laid, marks: Sequence[Box], misnamed: Collection[Word], source: PageSource
) -> str | None:
    words = laid.words
    text = " ".join(word.text for word in words)
    maths = [w for w in words if any(_MATHS_FONT.search(font.name) for font in w.fonts)]
    is_slanted = any(word.turns == SLANTED for word in words)
    faults = {
        _BAD_FONT: (any(word in misnamed for word in words) or _MIXED_SCRIPTS.search(text)),
        "glyphs with no name": NO_NAME in text,
        "maths": sum(any(map(str.isalnum, w.text)) for w in maths) > 1 or _OPERATOR.search(text),
        _HARD_SCRIPT: (
            RIGHT_TO_LEFT.search(text) or SHAPED.search(text) or any(w.is_vertical for w in words)
        ),
        "slanted writing": is_slanted and not source.drawings.is_in_a_picture(around(words)),
        "loose accents": any(_LOOSE_ACCENT.search(word.text) for word in words),
        "letters that are spaced out": not laid.cells and _is_spaced_out(words),
        "code whose spaces are uneven": laid.element.kind == "code" and _is_off_its_grid(words),
        "a hyphen at a line's end": has_an_open_hyphen(words, source),
        "a sign that is drawn": marks,
        UNRULED: laid.is_a_guess,
    }
    return next((fault for fault, holds in faults.items() if holds), None)


def _is_off_its_grid(words: Sequence[Word]) -> bool:
    """Whether gaps in code are no whole numbers of letters, so that one may be no space."""
    letter = words[0].box.width / len(words[0].text) or 1
    level = (pair for pair in pairwise(words) if pair[0].box.shares_a_row(pair[1].box))
    gaps = [(after.box.left - before.box.right) / letter for before, after in level]
    return any(0.15 < gap < 0.85 or 1.15 < gap < 1.85 for gap in gaps)


def _is_spaced_out(words: Sequence[Word]) -> bool:
    def is_a_letter(word: Word) -> bool:
        return len(word.text) == 1 and word.text.lower() != word.text.upper()

    return any(
        are_letters and len(list(run)) > 3 for are_letters, run in groupby(words, is_a_letter)
    )


def _unexplained_marks(source: PageSource) -> list[Box]:
    """What is drawn and may be read: not a bullet, nor a stroke that underlines or strikes."""
    drawings = source.drawings
    level = [word for word in source.words if word.turns != SLANTED]
    marks = [
        mark.box for mark in drawings.marks if not (mark.is_a_dot and _leads(mark.box, source))
    ]
    marks = [box for box in marks if not any(word.box.holds(box) for word in level)]
    return marks + [rule for rule in drawings.rules if _is_a_sign(rule, level, source)]


def _leads(dot: Box, source: PageSource) -> bool:
    """Whether a line of words begins just after a dot, which is in no table."""
    after = dot._replace(right=dot.right + 3 * source.body.box.height / source.aspect)
    is_in_a_table = any(grid.box.holds(dot) for grid in source.drawings.grids)
    starts = (line.words[0] for line in source.lines if any(map(str.isalpha, line.words[0].text)))
    return not is_in_a_table and any(word.box.gap_to(after) < 0 for word in starts)


def _is_a_sign(rule: Box, words: Sequence[Word], source: PageSource) -> bool:
    """Whether a short stroke is a minus before a word, or the bar of a fraction."""
    em = source.body.box.height
    length = rule.width * source.aspect / em
    if rule.height > rule.width * source.aspect or length > 12:
        return False
    near = [w.box for w in words if w.box.gap_to(rule) < em / 2]
    over = [box for box in near if box.shares_a_column(rule.grown(-rule.width / 4, 0))]
    if not over:
        y = rule.centre[1]
        return length < 2 and any(abs(box.centre[1] - y) < box.height / 4 for box in near)
    within = all(rule.grown(em / 2, 1).holds(box) for box in over)
    sides = {box.centre[1] < rule.centre[1] for box in over}
    stack = Box.around(over)
    return within and len(sides) == 2 and stack.width < rule.width + em / 2


def _clusters(marks: list[Box], source: PageSource) -> Iterator[Box]:
    """The rows of three marks or more. One that stands alone, far from any word, is an ornament."""
    rows: list[list[Box]] = []
    for mark in sorted(marks):
        near = (row for row in rows if row[-1].gap_to(mark) < 2 * max(mark.height, row[-1].height))
        if row := next(near, None):
            row.append(mark)
        else:
            rows.append([mark])
    for row in rows:
        box = Box.around(row)
        if len(row) > 2 or source.other_ink.letters_in(box) > 2:
            yield box


def _holds_the_text(picture: Box, source: PageSource) -> bool:
    """A picture's words are taken for labels, which is too much to assume of most of a page."""
    held = sum(picture.holds(word.box) for word in source.words)
    return held > max(len(source.words) / 2, _A_FEW_LABELS)


def _has_writing(picture: Box, source: PageSource) -> bool:
    ink = source.other_ink
    lines = ink.patches(covering([picture], slack=0), by_line=True)
    return any(line.is_text and line.letters >= _A_PHRASE for line in lines) or ink.is_writing(
        picture
    )
