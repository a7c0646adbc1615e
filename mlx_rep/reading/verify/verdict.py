"""The verdict between a model's text and the page's own words.

The model sees what is drawn, and the layer knows the letters. Each is wrong in its own ways, so the
kind of a difference says who stands. `decide` holds those rules, for prose, cells and code alike.
On a scan the words are a weaker witness, and `weak_verdict.py` has what differs.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import regex
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from mlx_rep.inputs.glyphs import NO_NAME
from mlx_rep.inputs.text_layer import RIGHT_TO_LEFT
from mlx_rep.reading.recognise.reading import Event
from mlx_rep.reading.text import SHAPED
from mlx_rep.reading.verify.alignment import (
    DISTINCTIVE,
    form_of,
    letters_of,
    maths_in,
    with_plain_scripts,
)

MISREAD = 75  # Of 100: how alike a misreading is to what it was read from.

_RAISED_OR_LOWERED = regex.compile(r"[\u00b2\u00b3\u00b9\u2070-\u2089]")
_LIGATURE = regex.compile(r"ffi|ffl|ff|fi|fl|ft|ti|tt")
_STRAY_SPACE = regex.compile(r" (?=[,.;:)])|(?<=\() ")
_BRACKETS = str.maketrans(")]}>»", "([{<«")


class Difference(NamedTuple):
    """What the model `read` and what is `printed` in the same place. Either may be empty.

    `unsound` has the indices of the printed characters that can't be believed. `has_ink` says that
    there is ink there which the layer lacks, and enough for whatever the model has more.
    """

    read: str
    printed: str
    unsound: Collection[int] = ()
    has_ink: bool = False


class Verdict(NamedTuple):
    """The text that stands, and what there is to say about it."""

    text: str
    event: Event | None = None


def decide(difference: Difference) -> Verdict:
    """Settle one difference by its kind."""
    read = difference.read
    printed = difference.printed
    if not read:
        return _left_out(difference)
    if not printed:
        return Verdict(read) if difference.has_ink else replaced(read, "")
    if maths_in(read):
        has_other_digits = set(regex.findall("[0-9]", form_of(printed))) - set(read)
        return Verdict(
            read, Event.DISPUTED if has_other_digits and not difference.unsound else None
        )
    if _is_another_form(read, printed):
        # Only the layer can show that 106 is 10⁶, or that a comma touches its word.
        is_exacter = _RAISED_OR_LOWERED.search(printed) or _STRAY_SPACE.sub("", read) == printed
        return Verdict(printed if is_exacter else with_plain_scripts(read))
    if SHAPED.search(printed) or _lacks_a_ligature(read, printed):
        is_explained = difference.unsound or _sorted(letters_of(read)) == _sorted(
            letters_of(printed)
        )
        return Verdict(read, None if is_explained else Event.DISPUTED)
    mended = _with_printed_letters(difference)
    if _is_another_form(mended, printed) and not _RAISED_OR_LOWERED.search(printed):
        return Verdict(mended, Event.CORRECTED)
    if not (difference.unsound or difference.has_ink):
        return replaced(read, printed)
    if mended != read:
        return Verdict(mended, Event.CORRECTED)
    is_mostly_sound = 2 * len(difference.unsound) < len(letters_of(printed))
    if NO_NAME in printed and is_mostly_sound and _is_unlike(read, printed):
        return Verdict(printed, Event.UNNAMED_GLYPHS)
    return Verdict(read, None if _is_explained(difference) else Event.DISPUTED)


def overrules(wanted: str, offered: str) -> bool:
    """While decoding: whether the layer's text may stand where the model wants another token.

    It may where the two only cut the same text differently, or differ in letters that the
    verdict would mend. A sign, a space and a hyphen are the model's to write.
    """
    if offered.startswith(wanted) and wanted:
        return True
    printed = offered[: len(wanted)]
    are_letters = all(regex.fullmatch(r" ?\p{L}+", text) for text in (wanted, printed))
    if not are_letters or wanted.count(" ") != printed.count(" "):
        return False
    return decide(Difference(wanted.strip(), printed.strip())).event is not Event.DISPUTED


def _left_out(difference: Difference) -> Verdict:
    """Words that the model skipped are put in. A sign with no name is no word."""
    printed = difference.printed
    if not difference.unsound:
        return Verdict(printed, Event.CORRECTED)
    has_letters = any(c.isalnum() for at, c in enumerate(printed) if at not in difference.unsound)
    return Verdict(printed, Event.UNNAMED_GLYPHS) if has_letters else Verdict("")


def replaced(read: str, printed: str) -> Verdict:
    """The layer's text. The model's is told of, unless it was a misreading or a mere sign."""
    is_invented = _is_unlike(read, printed) or (letters_of(read) and not printed)
    return Verdict(printed, Event.DROPPED_INVENTION if is_invented else Event.CORRECTED)


def _is_unlike(read: str, printed: str) -> bool:
    ours = letters_of(read)
    return len(ours) >= DISTINCTIVE and fuzz.ratio(ours, letters_of(printed)) < MISREAD / 2


def _is_another_form(read: str, printed: str) -> bool:
    """Whether both show the same letters and signs, in other spacing, order or shapes."""
    ours = form_of(read)
    theirs = form_of(printed)
    if RIGHT_TO_LEFT.search(printed) or SHAPED.search(printed):
        return _sorted(ours) == _sorted(theirs)
    if regex.sub("_+", "_", ours) != regex.sub("_+", "_", theirs):
        return False
    # Small capitals are lower case to a font. In a code, a letter's case is a matter of fact.
    cases = [regex.sub(r"\P{LC}", "", text) for text in (read, printed)]
    is_styled = any(case.isupper() and len(case) > 1 for case in cases) and not regex.search(
        r"\d", ours
    )
    is_regular = not any(regex.search(r"\p{Ll}\p{Lu}", text) for text in (read, printed))
    return cases[0] == cases[1] or len(cases[0]) != len(cases[1]) or (is_styled and is_regular)


def _sorted(text: str) -> list[str]:
    """The numbers and other characters, in no order. Marks are left out, as fonts merge them."""
    return sorted(regex.findall(r"\d+|\P{M}", text.translate(_BRACKETS)))


def _lacks_a_ligature(read: str, printed: str) -> bool:
    """Whether the layer has one letter or none for a ligature, as in "fnd" or "nd" for "find"."""
    parts = _LIGATURE.split(letters_of(read))
    theirs = letters_of(printed)
    is_shorter = len(parts) > 1 and len(theirs) < len(letters_of(read))
    return is_shorter and NO_NAME not in printed and bool(regex.fullmatch(".?".join(parts), theirs))


def _with_printed_letters(difference: Difference) -> str:
    """The model's text with its own spaces and signs, and the layer's sound letters."""
    read = difference.read
    printed = difference.printed
    ours = [at for at, character in enumerate(read) if character.isalnum()]
    theirs = [at for at, c in enumerate(printed) if c.isalnum() or at in difference.unsound]
    letters = "".join(read[at] for at in ours), "".join(printed[at] for at in theirs)
    # So few letters, or a junk font's, may all differ and still stand one for one.
    is_recoded = len(ours) == len(theirs) and (bool(difference.unsound) or len(ours) <= 3)
    if fuzz.ratio(*letters) < MISREAD and not is_recoded and " " in read + printed:
        return read
    mended = list(read)
    for tag, place, other in Levenshtein.editops(*letters) if ours and theirs else ():
        source = theirs[min(other, len(theirs) - 1)]
        target = ours[min(place, len(ours) - 1)]
        if tag == "delete":
            is_borne_out = difference.has_ink or difference.unsound
            mended[target] = mended[target] if is_borne_out else ""
        elif source in difference.unsound:
            continue
        elif tag == "replace":
            mended[target] = mended[target][:-1] + printed[source]
        elif place < len(ours):
            mended[target] = mended[target][:-1] + printed[source] + mended[target][-1]
        else:
            mended[target] += printed[source]
    return "".join(mended)


def _is_explained(difference: Difference) -> bool:
    """Whether the model has each sound letter, and a sign of its own for each other glyph."""
    read, printed, unsound, _ = difference
    sound = letters_of("".join(c for at, c in enumerate(printed) if at not in unsound))
    ours = iter(letters_of(read))
    has_the_letters = all(letter in ours for letter in sound)
    is_misnamed = any(printed[at].isalnum() for at in unsound) and sound != letters_of(read)
    return has_the_letters and not is_misnamed and len(form_of(read)) >= len(form_of(printed))
