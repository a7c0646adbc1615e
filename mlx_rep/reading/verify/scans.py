"""Holding a reading of a scan against the OCR engine's words, which are a weaker witness."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from rapidfuzz import fuzz

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page import SLACK, WHOLE_PAGE, Page
from mlx_rep.reading.page.lines import around, lines_of, text_of
from mlx_rep.reading.recognise.reading import Event, Note, Question
from mlx_rep.reading.recognise.words import placed_words
from mlx_rep.reading.text import letter_count, space_between
from mlx_rep.reading.verify.alignment import Segment, align, letters_of
from mlx_rep.reading.verify.assignment import Claim
from mlx_rep.reading.verify.rewriting import between, spelling_for
from mlx_rep.reading.verify.verdict import MISREAD
from mlx_rep.reading.verify.weak_verdict import (
    ScanDifference,
    decide_weakly,
    is_foreign,
    is_open,
    is_plain,
)
from mlx_rep.result.elements import Box, Element, PlacedWord, table

_A_FEW = 3
_MOST_QUESTIONS = 48  # A page's. Six of them take a tile.


@dataclass(eq=False)
class _Place:
    """A stretch of a model's text, the words that stand against it, and those on either side."""

    segment: Segment
    difference: ScanDifference
    before: Word | None
    after: Word | None
    area: Box

    @property
    def first_line(self) -> Box:
        return _first_line(self.segment.words) if self.segment.words else self.area

    def placed(self, text: str, page: Page) -> Sequence[PlacedWord]:
        """Where the text that stands here lies: word by word, if it is the engine's."""
        if text == self.difference.seen:
            return placed_words(self.segment.words, page)
        return [PlacedWord(text, self.first_line)] if text else []

    def notes(self, event: Event, text: str, element: Element) -> list[Note]:
        """Where the model has lost its way for a stretch, they are about the engine's words."""
        read, seen = self.difference[:2]
        words = self.segment.words
        if text != seen or len(words) < 2 or fuzz.ratio(read, seen) >= MISREAD / 2:
            return [Note(event, replace(element, box=self.first_line), read, seen, text)]
        unsure = (word for word in words if not is_plain(word.text))
        return [Note(event, replace(element, box=w.box), "", w.text, w.text) for w in unsure]

    @property
    def question(self) -> Question:
        words = [word for word in (self.before, *self.segment.words, self.after) if word]
        lead, tail = (word.text if word else "" for word in (self.before, self.after))
        first, second = (" ".join(filter(None, (lead, text, tail))) for text in self.difference[:2])
        rows = [line.box for line in lines_of(words, 1)]
        return Question(rows, (first, second))


class ScanVerdicts:
    """Holds a page's differences, from when they are found until the model has weighed them."""

    def __init__(self, claims: Sequence[Claim], page: Page, old_layer: str) -> None:
        """An `old_layer` of OCR may be hidden, so it only votes for a reading and supplies none."""
        self.notes: list[Note] = []
        self._page = page
        self._old_words = set(map(letters_of, old_layer.split()))
        self.places = {claim: list(self._places_in(claim)) for claim in claims}
        places = (place for own in self.places.values() for place in own)
        self._asked = [p for p in places if is_open(p.difference)][:_MOST_QUESTIONS]

    @property
    def questions(self) -> list[Question]:
        return [place.question for place in self._asked]

    def _places_in(self, claim: Claim) -> Iterator[_Place]:
        element = claim.element
        if element.kind in ("formula", "picture") or not claim.words or is_foreign(element.text):
            return
        words = _without_marker(claim.words, element)
        segments = align(element.text, words)
        whole = Box.around([around(claim.words), element.box or around(claim.words)])
        for index, segment in enumerate(segments):
            read = element.text[segment.start : segment.end]
            seen = text_of(segment.words, spelling_for(read, segment.words, self._page))
            near = [
                segments[at].words if 0 <= at < len(segments) else []
                for at in (index - 1, index + 1)
            ]
            before = near[0][-1] if near[0] else None
            after = near[1][0] if near[1] else None
            own = segment.words or [word for word in (before, after) if word]
            area = around(own) if own else whole
            chance = min((word.chance for word in own), default=1)
            has_ink = not segment.words and self._has_ink_for(read, between(before, after, whole))
            vote = (letters_of(seen) in self._old_words) - (letters_of(read) in self._old_words)
            difference = ScanDifference(read, seen, chance, has_ink, vote)
            before, after = (w if w and w.box.shares_a_row(area) else None for w in (before, after))
            yield _Place(segment, difference, before, after, area)

    def element(self, claim: Claim, odds: Sequence[float | None]) -> Element | None:
        """The element that stands, if any, given the model's `odds` for each question."""
        weighed = dict(zip(self._asked, odds))
        element = claim.element
        places = self.places[claim]
        if not claim.words and not self._is_borne_out(element):
            if letters_of(element.text):
                self.notes.append(Note(Event.DROPPED_INVENTION, element, element.text))
            return None
        if not places:
            return element
        texts = []
        notes = []
        for place in places:
            text, event = decide_weakly(place.difference, weighed.get(place))
            texts.append(text)
            if event:
                notes += place.notes(event, text, element)
        # Where the engine is at a loss, as with handwriting, one doubt is enough.
        lost = [note for note in notes if note.event is Event.MISREAD and note.stands == note.read]
        if len(lost) > max(_A_FEW, len(places) / 3):
            notes = [note for note in notes if note not in lost]
            notes.append(Note(Event.UNCONFIRMED, element, element.text))
        self.notes += notes
        placed = (
            word for place, text in zip(places, texts) for word in place.placed(text, self._page)
        )
        return replace(_rewritten(element, places, texts), origin="ocr", words=tuple(placed))

    def _is_borne_out(self, element: Element) -> bool:
        """For an element that got no word: whether there is ink that it could be a reading of."""
        letters = letters_of(element.text)
        if element.kind in ("formula", "picture") or not element.text:
            return True
        if self._has_ink_for(element.text, element.box or WHOLE_PAGE):
            return True
        elsewhere = self._page.other_ink.letters_in(WHOLE_PAGE)  # Its box may only be sloppy.
        return len(letters) > 2 and elsewhere > len(letters) / 2 and not self._is_seen(letters)

    def _has_ink_for(self, text: str, area: Box) -> bool:
        """Whether the engine has left ink enough there. A text that it saw elsewhere needs more."""
        ink = self._page.other_ink
        area = area.grown(SLACK, 0)
        letters = ink.letters_in(area)
        if self._is_seen(letters_of(text)):
            return letters >= max(letter_count(text) / 2, 1)
        return letters >= letter_count(text) / 6 and self._page.has_other_ink_for(text, area)

    def _is_seen(self, letters: str) -> bool:
        return fuzz.partial_ratio(letters, self._page.letters) >= MISREAD


def _first_line(words: Sequence[Word]) -> Box:
    return around([word for word in words if word.box.shares_a_row(words[0].box)])


def _without_marker(words: list[Word], element: Element) -> list[Word]:
    is_marked = element.kind == "list_item" and len(words) > 1
    first = letters_of(words[0].text)
    return words[1:] if is_marked and first == letters_of(element.marker) else words


def _rewritten(element: Element, places: list[_Place], texts: list[str]) -> Element:
    """The element with these texts at those places. In a table, each goes to its cell."""
    pieces = [cell.text for cell in element.cells] or [element.text]
    ends = list(accumulate(len(piece) + 1 for piece in pieces))
    edits = [(p.segment, text) for p, text in zip(places, texts) if text != p.difference.read]
    for (start, end, _), text in reversed(edits):
        for index, (piece, stop) in reversed(list(enumerate(zip(pieces, ends)))):
            begin = ends[index - 1] if index else 0
            if begin <= end and start < stop:
                own = text if begin <= start else ""
                pieces[index] = _spliced(piece, max(start - begin, 0), end - begin, own)
    if element.cells:
        return table((replace(c, text=t) for c, t in zip(element.cells, pieces)), **vars(element))
    return replace(element, text=pieces[0], styles=() if edits else element.styles)


def _spliced(text: str, start: int, end: int, new: str) -> str:
    before = text[:start]
    after = text[end:]
    if not new:
        return (before + after.lstrip(" ")).strip(" ")
    if start == end:  # Put in, and so with no space of its own yet.
        new = space_between(before, new) + new if before.strip() else new + " " * bool(after)
    return before + new + after
