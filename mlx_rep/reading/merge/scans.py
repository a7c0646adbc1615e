"""Merging a reading of a scan with the OCR engine's words, which are a weaker witness."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean

from rapidfuzz import fuzz

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.merge.alignment import Segment, align, letters_of
from mlx_rep.reading.merge.assignment import Claim, assign_words
from mlx_rep.reading.merge.rewriting import between
from mlx_rep.reading.merge.verdict import MISREAD
from mlx_rep.reading.merge.weak_verdict import (
    Doubtful,
    decide_weakly,
    is_foreign,
    is_open,
    is_unsure,
)
from mlx_rep.reading.page import Event, Note, PageReading
from mlx_rep.reading.repair.close_looks import Question
from mlx_rep.reading.source import SLACK, WHOLE_PAGE, PageSource
from mlx_rep.reading.source.layout import lay_out, with_laid
from mlx_rep.reading.source.lines import Line, around, lines_of, text_of
from mlx_rep.reading.source.wordlist import compounds_in
from mlx_rep.reading.text import letter_count, space_between
from mlx_rep.result.elements import Box, Element, PlacedWord, table

_LEGIBLE = 0.6  # The mean of a line's words' chances, for it to be put in on the engine's word.
_A_FEW = 3
_MOST_QUESTIONS = 48  # A page's. Six of them take a tile.


@dataclass(eq=False)
class _Place:
    """A stretch of a model's text, the words that stand against it, and those on either side."""

    segment: Segment
    difference: Doubtful
    before: Word | None
    after: Word | None
    area: Box

    @property
    def first_line(self) -> Box:
        return _first_line(self.segment.words) if self.segment.words else self.area

    def placed(self, text: str) -> Sequence[PlacedWord]:
        """Where the text that stands here lies: word by word, if it is the engine's."""
        if text == self.difference.seen:
            return placed_words(text, self.segment.words)
        return [PlacedWord(text, self.first_line)] if text else []

    @property
    def question(self) -> Question:
        words = [word for word in (self.before, *self.segment.words, self.after) if word]
        lead, tail = (word.text if word else "" for word in (self.before, self.after))
        first, second = (" ".join(filter(None, (lead, text, tail))) for text in self.difference[:2])
        rows = [line.box for line in lines_of(words, 1)]
        return Question(rows, (first, second))


class ScanMerger:
    """Holds a page's differences, from when they are found until the model has weighed them."""

    def __init__(self, page: PageReading, source: PageSource, old_layer: str) -> None:
        """An `old_layer` of OCR may be hidden, so it only votes for a reading and supplies none."""
        self._page = page
        self._source = source
        self._old_words = set(map(letters_of, old_layer.split()))
        self._claims = assign_words(page.elements, source)
        self._places = {claim: list(self._places_in(claim)) for claim in self._claims}
        places = (place for own in self._places.values() for place in own)
        self._asked = [p for p in places if is_open(p.difference)][:_MOST_QUESTIONS]
        self._notes: list[Note] = []

    @property
    def questions(self) -> list[Question]:
        return [place.question for place in self._asked]

    def merged(self, odds: Sequence[float | None]) -> PageReading:
        """Return the reading with each verdict, given the model's `odds` for each question."""
        weighed = dict(zip(self._asked, odds))
        elements = [e for claim in self._claims if (e := self._element(claim, weighed))]
        taken = {word for claim in self._claims for word in claim.words}
        loose = [word for word in self._source.words if word not in taken]
        pictures = [e.box for e in elements if e.kind == "picture" and e.box]
        new, notes = of_ocr_words(loose, self._source, pictures)
        page = self._page.with_elements(with_laid(elements, new))
        settled = (*taken, *(word for word in loose if word.chance > _LEGIBLE))
        page = replace(page, settled=tuple(word.box for word in settled))
        return page.with_notes(*self._notes, *notes)

    def _places_in(self, claim: Claim) -> Iterator[_Place]:
        element = claim.element
        if element.kind in ("formula", "picture") or not claim.words or is_foreign(element.text):
            return
        words = _without_marker(claim.words, element)
        segments = align(element.text, words)
        whole = Box.around([around(claim.words), element.box or around(claim.words)])
        for index, segment in enumerate(segments):
            read = element.text[segment.start : segment.end]
            seen = text_of(segment.words, read, self._source.text, compounds_in(segment.words))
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
            difference = Doubtful(read, seen, chance, has_ink, vote)
            before, after = (w if w and w.box.shares_a_row(area) else None for w in (before, after))
            yield _Place(segment, difference, before, after, area)

    def _element(self, claim: Claim, weighed: Mapping[_Place, float | None]) -> Element | None:
        element = claim.element
        places = self._places[claim]
        if not claim.words and not self._is_borne_out(element):
            if letters_of(element.text):
                self._notes.append(Note(Event.DROPPED_INVENTION, element, element.text))
            return None
        if not places:
            return element
        texts = []
        notes = []
        for place in places:
            text, event = decide_weakly(place.difference, weighed.get(place))
            texts.append(text)
            if event:
                about = replace(element, box=place.first_line)
                notes.append(Note(event, about, *place.difference[:2], stands=text))
        # Where the engine is at a loss, as with handwriting, one doubt is enough.
        lost = [note for note in notes if note.event is Event.MISREAD and note.stands == note.read]
        if len(lost) > max(_A_FEW, len(places) / 3):
            notes = [note for note in notes if note not in lost]
            notes.append(Note(Event.UNCONFIRMED, element, element.text))
        self._notes += notes
        placed = (word for place, text in zip(places, texts) for word in place.placed(text))
        return replace(_rewritten(element, places, texts), origin="ocr", words=tuple(placed))

    def _is_borne_out(self, element: Element) -> bool:
        """For an element that got no word: whether there is ink that it could be a reading of."""
        letters = letters_of(element.text)
        if element.kind in ("formula", "picture") or not element.text:
            return True
        if self._has_ink_for(element.text, element.box or WHOLE_PAGE):
            return True
        elsewhere = self._source.other_ink.letters_in(WHOLE_PAGE)  # Its box may only be sloppy.
        return len(letters) > 2 and elsewhere > len(letters) / 2 and not self._is_seen(letters)

    def _has_ink_for(self, text: str, area: Box) -> bool:
        """Whether the engine has left ink enough there. A text that it saw elsewhere needs more."""
        ink = self._source.other_ink
        area = area.grown(SLACK, 0)
        letters = ink.letters_in(area)
        if self._is_seen(letters_of(text)):
            return letters >= max(letter_count(text) / 2, 1)
        return letters >= letter_count(text) / 6 and self._source.has_other_ink_for(text, area)

    def _is_seen(self, letters: str) -> bool:
        return fuzz.partial_ratio(letters, self._source.letters) >= MISREAD


def of_ocr_words(
    words: Sequence[Word], source: PageSource, pictures: Sequence[Box]
) -> tuple[list[Element], list[Note]]:
    """Elements of the legible lines among words that no model read, and notes of unsure words."""
    lines = filter(_is_legible, lines_of(words, source.aspect))
    kept = [word for line in lines for word in line.words]
    elements = []
    notes = []
    for element, own, *_ in lay_out(kept, source, pictures) if kept else ():
        if letters_of(element.text):
            places = placed_words(element.text, own)
            elements.append(replace(element, origin="ocr", words=places))
            unsure = (w for w in own if is_unsure(w.text, w.chance))
            notes += [
                Note(Event.MISREAD, Element("text", box=w.box), "", w.text, w.text) for w in unsure
            ]
    return elements, notes


def placed_words(text: str, words: Sequence[Word]) -> tuple[PlacedWord, ...]:
    """Each stretch of a text, with the box of the first line of the words that it was made of."""
    return tuple(
        PlacedWord(text[start:end], _first_line(own))
        for start, end, own in align(text, words)
        if own and start < end
    )


def _first_line(words: Sequence[Word]) -> Box:
    return around([word for word in words if word.box.shares_a_row(words[0].box)])


def _is_legible(line: Line) -> bool:
    """A scrap of a letter or two is mostly dust, unless the engine is sure of it."""
    is_a_scrap = sum(len(word.text) for word in line.words) < 3
    return fmean(word.chance for word in line.words) > (0.9 if is_a_scrap else _LEGIBLE)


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
