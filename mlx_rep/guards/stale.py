"""Runaways with no period: a few old lines or sentences, in irregular turns."""

import re

from mlx_rep.guards.views import View

# How long a run may get: in characters, and as a multiple of its distinct sentences.
_PATIENCE, _AFTER_A_LOOP = (1500, 4), (500, 2)
_NEWS_ALLOWED = 1 / 8  # A runaway garbles a line now and then, which is no recovery.
_END = re.compile(rb"\n|[.!?] |\xe3\x80\x82")  # The last is the ideographic full stop.
_LETTER = re.compile(rb"[A-Za-z\xc3-\xef]")


class StaleRun:
    """Follows the run of sentences, at the end of a view, that have nearly all been said before."""

    def __init__(self, view: View, has_looped: bool) -> None:
        self._characters, self._copies = _AFTER_A_LOOP if has_looped else _PATIENCE
        self._view, self._seen = view, set[bytes]()
        self._sentence = self._scanned = 0
        self._reset()

    def _reset(self) -> None:
        self._start: int | None = None
        self._members: set[bytes] = set()
        self._length = self._variety = self._news = 0

    def _reset_if_fresh(self, unfinished: int) -> None:
        if self._news + unfinished > _NEWS_ALLOWED * self._length:
            self._reset()

    def look(self, repeating_from: int) -> tuple[bool, int | None]:
        """Whether the run is a runaway, and where it starts, if there is one.

        The text from `repeating_from` on has occurred before. An unfinished sentence that begins
        before that is new.
        """
        data, places = self._view.data, self._view.places
        for end in [m.end() for m in _END.finditer(data, max(self._sentence, self._scanned - 2))]:
            self._add(bytes(data[self._sentence : end]), places[self._sentence], places[end])
            self._sentence = end
        self._scanned = len(data)
        if repeating_from > places[self._sentence]:
            self._reset_if_fresh(places[-1] - places[self._sentence])
        return self._length >= max(self._characters, self._copies * self._variety), self._start

    def _add(self, sentence: bytes, start: int, end: int) -> None:
        if sentence not in self._seen:
            self._seen.add(sentence)
            self._news += end - start
            self._reset_if_fresh(0)
        elif _LETTER.search(sentence):  # Rows of bare numbers may well recur.
            self._start = start if self._start is None else self._start
            self._length += end - start
            self._variety += (end - start) * (sentence not in self._members)
            self._members.add(sentence)
