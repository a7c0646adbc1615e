"""The words that a PDF's page shows, made of its glyphs."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise, starmap
from statistics import fmean, median

import numpy as np
import regex

from mlx_rep.inputs.glyphs import NO_NAME, SLANTED, Font, Glyph
from mlx_rep.inputs.overlaps import as_array, overlapping
from mlx_rep.inputs.tags import Tag
from mlx_rep.result.elements import Box

# These scripts have no spaces, so each character stands as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff01-\uff60\u30fc"
RIGHT_TO_LEFT = regex.compile(r"[\p{Arabic}\p{Hebrew}\p{Syriac}\p{Thaana}]")
BULLETS = "•·▪◦●○■‣▸►▶➢➤❖◆♦∙⁃✓✔"  # noqa: RUF001
RAISED = str.maketrans("0123456789+-\u2212\u2013", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")
LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
HIDDEN = 0.35  # With less of its shape seen, a glyph can't be made out.

_LEGIBLE = 0.7  # The share of a word's shapes that must be seen. A stroke through it leaves more.
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_CALIBRI_LIGATURE = regex.compile(r"(?<=[a-z])[ƟƩŌ]|[ƟƩ](?=[a-z])")  # For "ti", "tt" and "ft".
_MAY_BE_A_SPACE = regex.compile(r"[\p{Ll}º,.;][\p{Ll}\p{Lu}]")
_LEADER = regex.compile(r"[.·…]{5,}")
_NEEDS_LATEX = regex.compile(r"\p{L}|\d[./]\d")  # Unicode has no raised forms for these.
_BRACKET = regex.compile(r"[][()]")
_MIRRORED = str.maketrans("()[]", ")(][")
_ACCENTS = dict(
    zip(
        "`\xb4\u02c6\u02dc\xaf\u02d8\u02d9\xa8\u02da\u02dd\u02c7\xb8\u02db^~",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328\u0302\u0303",
    )
)
_SMALLEST_TYPE = 1 / 700  # Of the page's longer side: about a point. Less can't be read.
_SMALLER = 0.85  # A superscript's size, at most, in its neighbour's size.
_OFF_THE_LINE = 0.1  # Its least shift, in the same.
_FLAT = 4  # No letter or digit is this many times as wide as it is high.
_A_HAIR = 3 / 8, 1 / 6  # Of a glyph's width and height: how far off its copy may be.
_WORD_GAP = 0.6  # In the type's height. PDFium supplies a space for most narrower gaps.
_TIGHT_SPACE = 0.1  # In the type's size, beyond a word's own letter-spacing. Kerning is less.


@dataclass(frozen=True, eq=False)
class Word:
    """A word that can be seen. Two that are alike are still two.

    `fonts` and `styles` have an entry for each character, and `inks` a box for each glyph.
    `size` is in points, and `tag` says where the PDF's author has put it.
    `turns` is how many quarter turns to the left make it run to the right, or `SLANTED`. In
    writing that `is_vertical`, upright signs run downwards. `is_attached` marks a word with no
    space before it. If it `is_ocr`, `chance` is the engine's for its least sure character.
    """

    text: str
    box: Box
    fonts: tuple[Font, ...] = ()
    styles: tuple[frozenset[str], ...] = ()
    inks: tuple[Box, ...] = ()
    size: float = 1
    colour: tuple[int, ...] = ()
    tag: Tag = Tag()  # noqa: RUF009  (It is a tuple.)
    turns: int = 0
    is_vertical: bool = False
    is_attached: bool = False
    is_ocr: bool = False
    chance: float = 1

    @property
    def is_named(self) -> bool:
        """Whether its fonts gave a real character for each of its glyphs."""
        return NO_NAME not in self.text

    @property
    def upright(self) -> Box:
        """Its box, on the page turned so that it runs to the right."""
        return self.box.turned(self.turns) if self.turns > 0 else self.box

    def is_set_in(self, fonts: Collection[Font]) -> bool:
        """Whether it has no other fonts than these."""
        return all(font in fonts for font in self.fonts)

    def turned(self, turns: int) -> Word:
        own = SLANTED if self.turns == SLANTED else (self.turns - turns) % 4
        inks = tuple(ink.turned(turns) for ink in self.inks)
        return replace(self, box=self.box.turned(turns), inks=inks, turns=own)


def visible_words(
    glyphs: Sequence[Glyph], shares_seen: Sequence[float], page_size: tuple[float, float]
) -> list[Word]:
    """In the PDF's own order. Text that is drawn twice comes once, and dot leaders not at all."""
    aspect = page_size[0] / page_size[1]
    smallest = _SMALLEST_TYPE * max(page_size)
    seen = [share if g.size >= smallest else 0 for g, share in zip(glyphs, shares_seen)]
    starts = [at for at, pair in enumerate(pairwise(glyphs), 1) if _parts_words(*pair, aspect)]
    spans = starmap(slice, pairwise([0, *starts, len(glyphs)]))
    runs = [_legible_part(list(glyphs[span]), seen[span]) for span in spans]
    runs = _without_spaced_dots(_without_doubles(runs))
    runs = [part for run in runs for part in _at_tight_spaces(run, page_size)]
    words = [_word(part, aspect) for run in runs for part in _beside_leaders(run)]
    return _with_vertical_lines(_with_brackets_facing_in(words))


def _without_doubles(runs: list[list[Glyph]]) -> list[list[Glyph]]:
    """Bold is sometimes made by drawing letters again, a hair to the side, or in pieces.

    In tight type "ll" is as close. So a glyph goes only if a neighbour has a twin of its own, or
    if it stands apart with nothing but copies.
    """
    longest_first = sorted(runs, key=len, reverse=True)
    glyphs = list(chain.from_iterable(longest_first))
    twins = _twins(glyphs)
    paired = {id(glyph) for pair in twins for glyph in pair}
    neighbours: dict[int, list[Glyph]] = defaultdict(list)
    for run in runs if twins else ():
        letters = [list(same) for _, same in groupby(run, key=lambda glyph: glyph.text)]
        for before, same, after in zip([[], *letters], letters, [*letters[1:], []]):
            neighbours.update({id(glyph): before[-1:] + after[:1] for glyph in same})
    copies = {id(copy) for _, copy in twins}
    scraps = {id(glyph) for run in runs if copies.issuperset(map(id, run)) for glyph in run}
    doubles = set()
    for first, copy in twins:
        beside = neighbours[id(first)]
        if not beside or id(copy) in scraps or any(id(glyph) in paired for glyph in beside):
            doubles.add(id(copy))
    return [[glyph for glyph in run if id(glyph) not in doubles] for run in runs] if twins else runs


def _twins(glyphs: list[Glyph]) -> list[tuple[Glyph, Glyph]]:
    """The pairs of like glyphs that stand in nearly one place, the earlier one first."""
    boxes = as_array(glyph.box for glyph in glyphs)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = (boxes[:, 2:] - boxes[:, :2]) * _A_HAIR / 2
    pairs = zip(*overlapping(np.hstack([centres - reach, centres + reach])))
    close = ((glyphs[min(pair)], glyphs[max(pair)]) for pair in pairs)
    # The letters of a ligature, such as "ff", share one object and one box.
    return [(a, b) for a, b in close if a.text == b.text and (a.ink, a.owner) != (b.ink, b.owner)]


def _parts_words(before: Glyph, after: Glyph, aspect: float) -> bool:
    if before.breaks_a_word or before.turns != after.turns:
        return True
    if after.follows_a_space and not _is_a_close_stop(before, after):
        return True
    pair = before.text + after.text
    is_an_initial = before.size > 2 * after.size and before.text.isupper() and pair.isalpha()
    if is_an_initial and after.baseline < before.baseline - after.box.height / 2:
        return True  # A drop capital.
    if not pair.isascii() and _IS_UNSPACED.search(pair):
        return True
    if after.turns == SLANTED:
        return False
    first = before.box.turned(after.turns)
    second = after.box.turned(after.turns)
    # PDFium marks no break in a column of single signs, and the boxes of close lines overlap.
    shared = min(first.bottom, second.bottom) - max(first.top, second.top)
    barely_meet = 4 * shared <= min(first.height, second.height)
    if shared <= 0 or (barely_meet and first.grown(-first.width / 4, 0).shares_a_column(second)):
        return True
    gap = max(second.left - first.right, first.left - second.right)
    gap *= 1 / aspect if after.turns % 2 else aspect
    return gap > 0 and gap > _WORD_GAP * max(first.height, second.height)


def _is_a_close_stop(before: Glyph, after: Glyph) -> bool:
    """A font that has drawn a leader may name its dot " .", in each decimal too."""
    return after.text == "." and abs(after.box.left - before.box.right) < after.box.width / 10


def _at_tight_spaces(run: list[Glyph], page_size: tuple[float, float]) -> list[list[Glyph]]:
    """Cut a run of glyphs at each space that is too narrow for PDFium, as in a crowded line."""
    if len(run) < 4 or run[0].turns:
        return [run]
    gaps = [(after.box.left - before.box.right) * page_size[0] for before, after in pairwise(run)]
    if max(gaps) < _TIGHT_SPACE * run[0].size / 2:
        return [run]
    spacing = max(median(gaps), 0)
    parts = [run[:1]]
    for (before, after), gap in zip(pairwise(run), gaps):
        is_wide = gap - spacing > _TIGHT_SPACE * after.size
        is_one_type = (before.font, before.size) == (after.font, after.size)
        if is_wide and is_one_type and _MAY_BE_A_SPACE.fullmatch(before.text[-1] + after.text[0]):
            parts.append([after._replace(follows_a_space=True)])
        else:
            parts[-1].append(after)
    return parts


def _legible_part(run: list[Glyph], shares: list[float]) -> list[Glyph]:
    """A word without its hidden ends, or nothing if what is left can't be made out."""
    if min(shares, default=0) >= _LEGIBLE:
        return run
    shown = [index for index, share in enumerate(shares) if share >= HIDDEN]
    if not shown or fmean(shares[index] for index in shown) < _LEGIBLE:
        return []
    part = []
    for index in range(shown[0], shown[-1] + 1):
        if shares[index] >= HIDDEN:
            part.append(run[index])
        elif run[index].text.isalnum():
            return []
        else:
            part.append(run[index]._replace(text=NO_NAME))  # Such as a hyphen that is struck out.
    return part


def _without_spaced_dots(runs: list[list[Glyph]]) -> list[list[Glyph]]:
    """More than four dots with spaces between them are a leader."""
    kept: list[list[Glyph]] = []
    for are_dots, group in groupby(filter(None, runs), key=lambda run: _text(run) in (".", "·")):
        dots = list(group)
        if not are_dots or len(dots) <= 4:
            kept += dots
        elif kept and len(kept[-1]) > 1 and kept[-1][-1].text == ".":
            kept[-1].pop()  # The first dot touches the word before it.
    return kept


def _beside_leaders(run: list[Glyph]) -> Iterator[list[Glyph]]:
    """The parts of a word such as "Preface.......vii", or of one that touches its bullet."""
    if len(run) > 1 and run[0].text in BULLETS and run[1].text.isalnum():
        yield run[:1]
        run = run[1:]
    places = _LEADER.finditer("".join(glyph.text[0] for glyph in run)) if len(run) > 4 else ()
    cuts = [0, *(side for found in places for side in found.span()), len(run)]
    for start, end in zip(cuts[::2], cuts[1::2]):
        if start < end:
            first = run[start]._replace(follows_a_space=True) if start else run[0]
            yield [first, *run[start + 1 : end]]


def _text(run: Sequence[Glyph]) -> str:
    return "".join(glyph.text for glyph in run)


def _word(run: list[Glyph], aspect: float) -> Word:
    turns = run[0].turns
    names, inks, boxes, _, sizes, *_ = zip(*run)
    letters = run
    if not "".join(names).isascii() or not _ACCENTS.keys().isdisjoint(names):
        letters = _with_accents_on_letters(_with_lam_before_alef(letters))
    letters = [_unnamed_if_flat(glyph, aspect) for glyph in letters]
    if min(sizes) < _SMALLER * max(sizes):
        letters = list(_with_scripts(letters))
    box = Box.around(boxes)
    ink = Box.around(inks)
    text = _text(letters)
    # Some fonts, mostly of maths, claim a height far beyond their letters'.
    is_overstated = box.turned(turns).height > 3.5 * ink.turned(turns).height
    return Word(
        text=_CALIBRI_LIGATURE.sub(NO_NAME, text),
        box=ink if is_overstated and any(map(str.isalnum, text)) else box,
        fonts=tuple(glyph.font for glyph in letters for _ in glyph.text),
        styles=tuple(glyph.styles for glyph in letters for _ in glyph.text),
        colour=run[0].colour,
        tag=run[0].tag,
        inks=inks,
        size=max(sizes),
        turns=turns,
        is_attached=not run[0].follows_a_space,
    )


def _unnamed_if_flat(glyph: Glyph, aspect: float) -> Glyph:
    """Fonts of symbols often call their minus sign "2"."""
    left, top, right, bottom = glyph.ink.turned(glyph.turns)
    if (right - left) * (1 / aspect if glyph.turns % 2 else aspect) <= _FLAT * (bottom - top):
        return glyph
    is_a_letter = len(glyph.text) == 1 and glyph.text.isascii() and glyph.text.isalnum()
    return glyph._replace(text=NO_NAME) if is_a_letter else glyph


def _with_lam_before_alef(run: list[Glyph]) -> list[Glyph]:
    """PDFium reverses Arabic, and with it this ligature's letters, which were in order."""
    run = list(run)
    for at in range(len(run) - 1):
        first, second = run[at : at + 2]
        is_the_ligature = first.text in "\u0622\u0623\u0625\u0627" and second.text == "\u0644"
        if is_the_ligature and first.ink == second.ink:
            run[at : at + 2] = second, first
    return run


def _with_accents_on_letters(run: list[Glyph]) -> list[Glyph]:
    """Join each mark to its letter. TeX draws an accent as a glyph of its own, over the letter."""
    run = list(run)
    for at, accent in enumerate(run):
        mark = _ACCENTS.get(accent.text)
        for other in (at + 1, at - 1) if mark else ():
            if 0 <= other < len(run) and _stands_on(accent, run[other]):
                base = run[other].text.replace("\u0131", "i")
                run[other] = run[other]._replace(text=f"{base}{mark}")
                run[at] = accent._replace(text="")
                break
    joined: list[Glyph] = []
    for glyph in (glyph for glyph in run if glyph.text):
        if joined and unicodedata.category(glyph.text[0]).startswith("M"):
            glyph = joined[-1]._replace(text=joined.pop().text + glyph.text)
        joined.append(glyph._replace(text=unicodedata.normalize("NFC", glyph.text)))
    return joined


def _stands_on(accent: Glyph, letter: Glyph) -> bool:
    box = letter.box.turned(letter.turns)
    middle, _ = accent.ink.turned(letter.turns).centre
    return letter.text[:1].isalpha() and box.left < middle < box.right


def _with_scripts(run: list[Glyph]) -> Iterator[Glyph]:
    """The glyphs, with raised and lowered numbers written so, since 10³ is not 103."""
    largest = max(run, key=lambda glyph: glyph.size)
    height = largest.box.turned(largest.turns).height

    def script(glyph: Glyph) -> str:
        shift = glyph.baseline - largest.baseline
        is_small = glyph.size < _SMALLER * largest.size and glyph.turns != SLANTED
        if not is_small or abs(shift) < _OFF_THE_LINE * height:
            return ""
        return "^" if shift < 0 else "_"

    for sign, group in groupby(run, key=script):
        own = list(group)
        text = _text(own)
        forms = RAISED if sign == "^" else LOWERED
        if not sign:
            yield from own
        elif not any(map(str.isdigit, text)):
            style = "raised" if sign == "^" else "lowered"
            yield from (glyph._replace(styles=glyph.styles | {style}) for glyph in own)
        elif _NEEDS_LATEX.search(text):
            yield own[0]._replace(text=f"${sign}{{{text}}}$")
        else:
            yield from (glyph._replace(text=glyph.text.translate(forms)) for glyph in own)


def _with_brackets_facing_in(words: list[Word]) -> list[Word]:
    """In right-to-left text some PDFs name a bracket by its shape, so that it closes first."""
    own = {word: None for word in words if RIGHT_TO_LEFT.search(word.text)}
    brackets = _BRACKET.findall("".join(word.text for word in own))
    if not brackets or brackets[0] in "([" or brackets[-1] in ")]":
        return words
    return [replace(w, text=w.text.translate(_MIRRORED)) if w in own else w for w in words]


def _with_vertical_lines(words: list[Word]) -> list[Word]:
    """Mark the signs that follow each other downwards as vertical writing."""
    signs = [pair for pair in pairwise(words) if _IS_UNSPACED.search(pair[0].text + pair[1].text)]
    vertical: set[Word] = set()
    for is_stacked, group in groupby(signs, key=lambda pair: _is_just_below(*pair)):
        pairs = list(group)
        if is_stacked and len(pairs) > 1:  # One such pair may be the end of a narrow paragraph.
            vertical.update(word for pair in pairs for word in pair)
    return [
        replace(word, turns=(word.turns + 1) % 4, is_vertical=True) if word in vertical else word
        for word in words
    ]


def _is_just_below(above: Word, below: Word) -> bool:
    first = above.upright
    second = below.upright
    step = second.centre[1] - first.centre[1]
    is_near = first.height / 4 < step < 1.5 * first.height
    return above.turns == below.turns != SLANTED and is_near and first.shares_a_column(second)
