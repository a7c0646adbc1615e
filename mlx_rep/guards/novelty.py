"""Runaways with no period: text that has stopped saying anything new."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from mlx_rep.guards.atoms import Atom, Splitter
from mlx_rep.guards.numbers import Counters
from mlx_rep.guards.views import COORDINATE

_RECENT_WORDS = 64  # Distinct words. One of these, said again, is stale wherever it stands.
_BETWEEN_SLIPS = 400  # A runaway garbles something now and then, which is no recovery.
_GROWTH = 8  # Words that a sentence may add to the one before it, and still be its copy.
_SENTENCE_END = re.compile(r"\n|[.!?]\s|[。।]")
_NUMERAL = re.compile(r"[ivxlcdm]+|([a-z])\1*")
_LAST_DAYS = range(28, 32)


class _Verdict(Enum):
    """How new a word or a number is."""

    NEW = auto()
    SLIP = auto()  # An old word in a new place, or a number that wasn't foreseen.
    QUOTED = auto()  # It goes on as an earlier sentence did.
    STALE = auto()


@dataclass
class StaleRun:
    """The stale end of the text. Places and lengths are in characters."""

    start: int
    last_slip: int
    first_copy: int | None = None  # Where its first sentence that was said before begins.
    quoted: set[int] = field(default_factory=set)
    variety: int = 0  # How much distinct text it quotes.


@dataclass
class _Sentence:
    """Hashes of the sentence so far: of its words, and of its numbers too."""

    start: int
    words: int = 0
    whole: int = 0
    count: int = 0
    may_add: int = 0


class Novelty:
    """Follows the stale `run` at a growing text's end, at a cost that doesn't grow with it."""

    def __init__(self) -> None:
        self.run = StaleRun(0, 0)
        self._splitter = Splitter()
        self._counters = Counters()
        self._vocabulary: set[str] = set()
        self._recent: dict[str, None] = {}  # The least recently used comes first.
        self._beginnings: set[int] = set()
        self._sentences: set[int] = set()
        self._sentence = _Sentence(0)
        self._previous = _Sentence(0)
        self._month_may_end = False

    def add(self, piece: str) -> None:
        """Take in the next piece of the text, and judge each word and number that it completes."""
        for atom in self._splitter.add(piece):
            if end := _SENTENCE_END.search(atom.gap):
                self._begin_sentence(atom.start - len(atom.gap) + end.end())
            self._record(self._judge(atom), atom.start + len(atom.text), len(atom.text))

    def _record(self, verdict: _Verdict, end: int, length: int) -> None:
        """Lengthen the stale run by an atom that ends at `end`, or begin a new run after it."""
        run = self.run
        if verdict is _Verdict.SLIP and end - run.last_slip >= _BETWEEN_SLIPS:
            run.last_slip = end
        elif verdict in (_Verdict.SLIP, _Verdict.NEW):
            self.run = StaleRun(end, end)
        elif verdict is _Verdict.QUOTED and not _was_in(run.quoted, self._sentence.whole):
            run.variety += length

    def _begin_sentence(self, start: int) -> None:
        ended = self._sentence
        run = self.run
        if ended.count:
            is_copy = ended.words in self._sentences and ended.start >= run.start
            if is_copy and run.first_copy is None:
                run.first_copy = ended.start
            self._sentences.add(ended.words)
            self._previous = ended
        self._sentence = _Sentence(start)

    def _judge(self, atom: Atom) -> _Verdict:
        if atom.kind == "markup":
            return _Verdict.STALE if _was_in(self._vocabulary, "<" + atom.text) else _Verdict.NEW
        if atom.kind not in ("number", "box"):
            return self._judge_word(atom.text.casefold(), is_spelt=atom.kind == "word")
        if COORDINATE.search(atom.before):
            return _Verdict.STALE
        if atom.kind == "box" and self._counters.is_place(atom.text):
            return _Verdict.STALE
        numbers = re.findall(r"\d+", atom.text)
        foreseen = [self._counters.foresee(number) for number in numbers]
        self._month_may_end |= all(foreseen) and int(numbers[0]) in _LAST_DAYS
        sentence = self._sentence
        sentence.whole = hash((sentence.whole, atom.text))
        # Rows of bare numbers may well recur.
        is_quoted = _was_in(self._beginnings, sentence.whole) and sentence.count
        if all(foreseen):
            return _Verdict.STALE
        return _Verdict.QUOTED if is_quoted else _Verdict.SLIP

    def _judge_word(self, word: str, is_spelt: bool) -> _Verdict:
        sentence = self._sentence
        if sentence.count >= 3 and sentence.words == self._previous.words:
            sentence.may_add = _GROWTH
        is_growth = sentence.may_add > 0
        sentence.may_add = sentence.may_add - 1
        sentence.words = hash((sentence.words, word))
        sentence.whole = hash((word, sentence.whole))
        sentence.count += 1
        is_quoted = _was_in(self._beginnings, sentence.words)
        is_old = _was_in(self._vocabulary, word)
        is_recent = word in self._recent or (is_spelt and self._is_variant(word))
        self._recent.pop(word, None)
        self._recent[word] = None
        if len(self._recent) > _RECENT_WORDS:
            del self._recent[next(iter(self._recent))]

        if is_recent or is_growth:
            return _Verdict.STALE
        if is_quoted or is_old:
            return _Verdict.QUOTED if is_quoted else _Verdict.SLIP
        is_month = self._month_may_end  # A new word after the 28th to 31st, in any language.
        self._month_may_end = False
        return _Verdict.STALE if is_month else _Verdict.NEW

    def _is_variant(self, word: str) -> bool:
        """A numeral in letters, or another spelling of a recent word."""
        if _NUMERAL.fullmatch(word):
            return True
        edits = max(len(word) // 3, 1)
        scorer = Levenshtein.distance
        return bool(process.extractOne(word, [*self._recent], scorer=scorer, score_cutoff=edits))


def _was_in(seen: set, item: object) -> bool:
    """Add an item to a set, and return whether it was there before."""
    size = len(seen)
    seen.add(item)
    return len(seen) == size
