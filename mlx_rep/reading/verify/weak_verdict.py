"""The verdict on a scan, where the words are an OCR engine's, and never overrule a model alone."""

from __future__ import annotations

import math
import unicodedata
from typing import NamedTuple

import regex
from rapidfuzz import fuzz

from mlx_rep.reading.page.ocr import SURE, alphabet
from mlx_rep.reading.page.spelling import is_a_word
from mlx_rep.reading.recognise.reading import Event
from mlx_rep.reading.verify.alignment import DISTINCTIVE, form_of, letters_of, maths_in
from mlx_rep.reading.verify.verdict import Verdict, replaced

# An OCR engine's chance for a word.
_SUREST = 0.999  # No more counts.
_BEYOND_DOUBT = 0.9
_A_GUESS = 0.5  # With less, it doesn't confirm the model even by agreeing.
_DECISIVE = 4.0  # Log-odds.
_LISTED = 2.0  # The same, for a reading that the list of words bears out.
_ALIKE = 65  # Of 100.


class ScanDifference(NamedTuple):
    """What the model `read` on a scan, and what the OCR engine has `seen` there, with its `chance`.

    `is_unseen` says that the engine has missed ink there. `vote` is 1 if an old layer of OCR has
    the engine's reading alone, and -1 if it has the model's.
    """

    read: str
    seen: str
    chance: float
    is_unseen: bool = False
    vote: int = 0


def is_open(difference: ScanDifference) -> bool:
    """Whether a difference is worth a closer look by the model."""
    read, seen, _, is_unseen, _ = difference
    if is_unseen or not read or _is_beyond_the_engine(read, seen) or _is_spaced_out(read, seen):
        return False
    return _words_of(read) != _words_of(seen) and (
        bool(seen) or len(letters_of(read)) < DISTINCTIVE
    )


def decide_weakly(difference: ScanDifference, odds: float | None) -> Verdict:
    """Settle one difference. `odds` are the model's, for the engine's reading, on a closer look."""
    read, seen, chance, is_unseen, _ = difference
    if is_open(difference):
        return _weighed(difference, odds)
    if _is_beyond_the_engine(read, seen):
        has_other_digits = seen and _digits_of(read) != _digits_of(seen) and not maths_in(read)
        return Verdict(read, Event.MISREAD if has_other_digits and not is_foreign(read) else None)
    if is_unseen:
        return Verdict(read, None if is_plain(read) else Event.MISREAD)
    if not seen:
        return replaced(read, "") if letters_of(read) else Verdict(read)
    if not read and not (letters_of(seen) and chance > 0.5):
        return Verdict("")
    if not read or _is_spaced_out(read, seen):
        return Verdict(seen, Event.MISREAD if is_unsure(seen, chance) else None)
    is_a_guess = chance < _A_GUESS and not is_plain(read)
    return Verdict(read, Event.MISREAD if is_a_guess else None)


def is_foreign(text: str) -> bool:
    """Whether most of a text's letters are of a script that the engine doesn't know."""
    letters = [letter for letter in text if letter.isalpha()]
    known = sum(
        letter.isascii() or (letter in alphabet() and not "\u0370" <= letter < "\u0530")
        for letter in letters
    )
    return known < len(letters) / 2


def is_unsure(text: str, chance: float) -> bool:
    """Whether the engine had its doubts about a text that no list of words bears out."""
    return chance < _BEYOND_DOUBT and not is_plain(text)


def _weighed(difference: ScanDifference, odds: float | None) -> Verdict:
    """Add up both witnesses' log-odds. The engine's chances say little about spaces."""
    read, seen, chance, _, vote = difference
    is_only_spacing = _without_spaces(read) == _without_spaces(seen)
    if odds is None:
        return Verdict(read, None if is_only_spacing else Event.MISREAD)
    certainty = min(max(chance, 0.5), SURE if is_only_spacing else _SUREST)
    evidence = odds + _log_odds(certainty) + vote + _LISTED * (is_plain(seen) - is_plain(read))
    text = seen if evidence > 0 else read
    # No list of words bears out a number or a name, so both witnesses must.
    has_support = is_plain(text) or (odds > _log_odds(SURE) and chance >= _BEYOND_DOUBT)
    is_settled = is_only_spacing or (abs(evidence) > _DECISIVE and has_support)
    return Verdict(text, None if is_settled else Event.MISREAD)


def _log_odds(chance: float) -> float:
    return math.log(chance / (1 - chance))


def _is_beyond_the_engine(read: str, seen: str) -> bool:
    """Whether the model has maths, a letter that the engine lacks, or accents that it missed."""
    letters = {letter for letter in unicodedata.normalize("NFC", read) if letter.isalpha()}
    if maths_in(read) or is_foreign(read) or not letters <= alphabet():
        return True
    return not read.isascii() and read != seen and _unaccented(read) == _unaccented(seen)


def _unaccented(text: str) -> str:
    return regex.sub(r"\P{L}", "", unicodedata.normalize("NFD", text.casefold()))


def _digits_of(text: str) -> list[str]:
    return regex.findall(r"\d\d+", text)


def is_plain(text: str) -> bool:
    """Whether the list of words has each of a text's."""
    return all(word.isalpha() and is_a_word(word) for word in _words_of(text))


def _words_of(text: str) -> list[str]:
    """Without the signs around them, but with those inside a number."""
    return regex.findall(r"-?\d[\d.,]*\d|[^\W_]+", " ".join(map(form_of, text.split())))


def _without_spaces(text: str) -> str:
    return "".join(_words_of(form_of(text)))


def _is_spaced_out(read: str, seen: str) -> bool:
    """Whether a model has spelled a word letter by letter, where the ink has no such gaps."""
    pieces = read.split()
    is_spelled = len(pieces) > 2 * len(seen.split()) and len("".join(pieces)) < 1.5 * len(pieces)
    return is_spelled and fuzz.ratio(letters_of(read), letters_of(seen)) >= _ALIKE
