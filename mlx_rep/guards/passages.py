"""Long passages that a finished text says more than once."""

from __future__ import annotations

import regex

from mlx_rep.guards.atoms import WORD
from mlx_rep.result import Doubt

_WORDS = 36  # In a row, which must recur to make a passage.
_DISTINCT = 18  # Different words among them. Fewer are a table's rows or a refrain.
_VERSE_LINE = 60  # Characters in a line of verse, at most, on average.
_PIECE = regex.compile(rf"(?V1)</?[A-Za-z_|][^<>\s]*>|(?P<word>\d+|{WORD})")


def repeated_passages(text: str) -> list[Doubt]:
    """Return a doubt for each long passage that the text has said before.

    Rows and refrains are left out: they have few distinct words, or short lines.
    """
    found = [piece for piece in _PIECE.finditer(text) if piece["word"]]
    words = [piece[0].casefold() for piece in found]
    first_seen: dict[int, int] = {}
    copies: list[range] = []
    for at in range(len(words) - _WORDS + 1):
        if at - first_seen.setdefault(hash(tuple(words[at : at + _WORDS])), at) >= _DISTINCT:
            start = copies.pop().start if copies and copies[-1].stop >= at else at
            copies.append(range(start, at + _WORDS))

    doubts = []
    for copy in copies:
        start = found[copy.start].start()
        end = found[copy.stop - 1].end()
        distinct = {word for word in words[copy.start : copy.stop] if not word.isdigit()}
        if len(distinct) >= _DISTINCT and not _is_verse(text[start:end]):
            message = f"{len(copy)} words repeat an earlier passage; they were kept"
            doubts.append(Doubt("repeat", message, start, end))
    return doubts


def _is_verse(passage: str) -> bool:
    """Whether a passage is made of short lines that each begin anew.

    Wrapped prose can have short lines too, but most of them begin in lower case.
    """
    lines = [line.strip() for line in passage.splitlines() if line.strip()]
    wrapped = sum(line[0].islower() for line in lines) > len(lines) / 2
    return len(lines) >= 3 and sum(map(len, lines)) < _VERSE_LINE * len(lines) and not wrapped
