"""Lining up a model's text with the PDF's words, whatever the spaces in either."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel, Levenshtein

from mlx_rep.inputs.text_layer import BULLETS, LOWERED, RAISED, RIGHT_TO_LEFT, UNSPACED, Word
from mlx_rep.reading.page.lines import is_broken
from mlx_rep.reading.text import LATEX_COMMAND, comparable
from mlx_rep.result.elements import MATHS

DISTINCTIVE = 12  # Letters. A shorter text may stand in many places by chance.

_PIECE = regex.compile(rf"(?:{MATHS.pattern}|[^\s{UNSPACED}])+|\S")
_SCRIPT = regex.compile(r"\$\s*(?:\{\s*\})?[\^_]\s*\{?([^${}\\]*)\}?\s*\$")  # Raised or lowered.
_NO_INK = regex.compile(r"[\s\p{Cf}\u0640]+")
_TWIN_SIGNS = {
    "'": "\u2018\u2019\u201a`\u2032\u02bc", '"': "\u201c\u201d\u201e", "~": "\u223c",
    "-": "\u2010\u2012\u2013\u2212", "☒": "☑✓✔✗✘⊠", "☐": "□◻❑", "•": BULLETS + "\u2219\u22c5",
    "*": "\u2217", "/": "\u2044\u2215", "<": "⟨〈", ">": "⟩〉",
    "\u06cc": "\u064a", "\u06a9": "\u0643",
}  # fmt: skip
_FOLDED = {ord(twin): sign for sign, twins in _TWIN_SIGNS.items() for twin in twins}
_SPELLED_SIGNS = {"[x]": "☒", "[]": "☐", "''": '"'}


class Segment(NamedTuple):
    """`text[start:end]` of the model's, and the words that stand against it. One may be empty."""

    start: int
    end: int
    words: list[Word]


@lru_cache(2**14)
def letters_of(text: str) -> str:
    """The letters and digits that a text shows, without the commands of its maths."""
    return comparable(LATEX_COMMAND.sub("", text) if "$" in text else text)


@lru_cache(2**14)
def form_of(text: str) -> str:
    """What a text shows, without its spaces and case, and with one form for like signs."""
    text = _NO_INK.sub("", _SCRIPT.sub(r"\1", text))
    text = unicodedata.normalize("NFKC", text).casefold().translate(_FOLDED)
    for spelled, sign in _SPELLED_SIGNS.items():
        text = text.replace(spelled, sign)
    return regex.sub(r"(?V1)[\d--[0-9]]", lambda digit: str(int(digit[0])), text)


def maths_in(text: str) -> str:
    """A text's maths. What is merely raised or lowered doesn't count, since words have that too."""
    return "".join(MATHS.findall(_SCRIPT.sub("", text))) if "$" in text else ""


def has_bare_latex(text: str, words: Sequence[Word]) -> bool:
    """Whether the model wrote maths with no dollar signs, so that its letters aren't the page's."""
    has_a_command = bool(LATEX_COMMAND.search(MATHS.sub("", text)))
    return has_a_command and not any("\\" in word.text for word in words)


def with_plain_scripts(text: str) -> str:
    """With raised and lowered numbers as characters, in place of LaTeX."""

    def plain(found: regex.Match[str]) -> str:
        forms = RAISED if "^" in found[0] else LOWERED
        return found[1].translate(forms) if found[1].isdecimal() else found[0]

    return _SCRIPT.sub(plain, text)


def align(text: str, words: Sequence[Word]) -> list[Segment]:
    """Cut both into the shortest segments that part no word of either."""
    pieces = list(_PIECE.finditer(text))
    ours = [form_of(_as_drawn(piece[0])) for piece in pieces]
    if RIGHT_TO_LEFT.search(text):
        words = _in_the_models_order(ours, words)
    links = list(_links(ours, [form_of(word.text) for word in words]))
    # The halves of a broken word stay together.
    joined = {at for at, pair in enumerate(pairwise(words), 1) if is_broken(*pair)}
    segments = []
    for (first, start), (last, end) in pairwise(_cuts(links, len(pieces), len(words), joined)):
        before = pieces[first - 1].end() if first else 0
        span = (pieces[first].start(), pieces[last - 1].end()) if first < last else (before, before)
        segments.append(Segment(*span, list(words[start:end])))
    return segments


def _as_drawn(piece: str) -> str:
    """With one character for each command of its maths, and none for the braces."""
    return regex.sub(r"[$^_{}]", "", LATEX_COMMAND.sub("§", piece)) if maths_in(piece) else piece


def _links(ours: list[str], theirs: list[str]) -> Iterator[tuple[int, int]]:
    """The pairs of a piece and a word that have a character in the same place, in order.

    Telling runs of equal words fix the places, and between them the characters are aligned.
    """
    runs = Indel.opcodes(ours, theirs).as_matching_blocks()
    done = (0, 0)
    for run in runs:
        if run.size and sum(map(len, ours[run.a : run.a + run.size])) < DISTINCTIVE:
            continue
        owners = [at for at in range(done[0], run.a) for _ in ours[at]]
        others = [at for at in range(done[1], run.b) for _ in theirs[at]]
        between = "".join(ours[done[0] : run.a]), "".join(theirs[done[1] : run.b])
        for _, start, end, first, last in Levenshtein.opcodes(*between):
            yield from zip(owners[start:end], others[first:last])
        yield from zip(range(run.a, run.a + run.size), range(run.b, run.b + run.size))
        done = run.a + run.size, run.b + run.size


def _cuts(
    links: list[tuple[int, int]], pieces: int, words: int, joined: set[int]
) -> list[tuple[int, int]]:
    """The counts of pieces and of words at which no link is cut."""
    cuts = {(0, 0): None}
    for (piece, word), (next_piece, next_word) in pairwise([(-1, -1), *links, (pieces, words)]):
        if piece < next_piece and word < next_word:
            places = (piece + 1, word + 1), (next_piece, next_word)
            cuts |= dict.fromkeys(place for place in places if place[1] not in joined)
    return list(cuts)


def _in_the_models_order(ours: list[str], words: Sequence[Word]) -> list[Word]:
    """Move the words that the model has elsewhere, since a PDF doesn't order mixed directions."""
    steps = Indel.opcodes(ours, [form_of(word.text) for word in words])
    spare = defaultdict(list)
    for step in steps:
        for word in words[step.dest_start : step.dest_end] if step.tag == "insert" else ():
            spare[letters_of(word.text)].append(word)
    ordered: list[tuple[Word, bool]] = []
    for step in steps:
        for piece in ours[step.src_start : step.src_end] if step.tag == "delete" else ():
            if letters_of(piece) and spare[letters_of(piece)]:
                ordered.append((spare[letters_of(piece)].pop(0), True))
        ordered += [(word, False) for word in words[step.dest_start : step.dest_end]]
    moved = {word for word, is_moved in ordered if is_moved}
    return [word for word, is_moved in ordered if is_moved or word not in moved]
