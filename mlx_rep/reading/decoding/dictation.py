"""Offering a model the PDF's words for each element that it opens."""

from __future__ import annotations

from collections.abc import Sequence

from rapidfuzz import fuzz

from mlx_rep.engine.answer import Answer, Opinion, Proposal
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.checks.words.leftovers import with_leftovers
from mlx_rep.reading.checks.words.tables import filled
from mlx_rep.reading.decoding.view import View
from mlx_rep.reading.dialects.dialect import Opened, Steering
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.grid import cells_of
from mlx_rep.reading.source.lines import in_reading_order, text_of
from mlx_rep.reading.text import BULLETS, comparable
from mlx_rep.result.elements import Box, Element, table

_SLACK = 0.003  # Of the page, by which a model's box may miss its words.
_FEWEST_TOKENS = 4  # Fewer come as fast from a draft.
_DISAGREES = 3.0  # How far a token's logit is below the model's favourite.
_AGREEMENT = 0.75  # The share of the tokens that the model must not disagree with.
_TELLING = 8  # Letters. A shorter text may stand in many places.
_THE_SAME_TEXT = 70  # Of 100. A sloppy box may have a line more or less.
_MOST_REFUSALS = 3  # In a row. Then the layer is taken for junk, and no more is offered.


class Dictation:
    """Holds the words that no element has used yet, and how the model has taken them so far."""

    def __init__(self, view: View, steering: Steering, source: Source) -> None:
        self._view = view
        self._steering = steering
        self._source = source
        self._classes = view.request.model.token_classes
        self._used: set[Word] = set()
        self._offered: set[Box] = set()
        self._refusals = 0
        self._all_text = comparable(text_of(source.words))
        # Finished elements whose text was in their box, and those whose text was elsewhere.
        self._well_placed = 0
        self._misplaced = 0

    @property
    def is_of_use(self) -> bool:
        """Whether the model takes the words, and its boxes show which words it is about to read."""
        return self._refusals < _MOST_REFUSALS and self._misplaced <= self._well_placed

    def foresee(self, answer: Answer) -> None:
        """Give the drafter the page as its words alone would make it, for a guess at each box."""
        self._expect(answer, with_leftovers([], self._source.words, self._source))

    def note(self, element: Element) -> None:
        """Count as used the words that a finished element has, and note if its box held them."""
        said = comparable(element.text)
        words = self._words_in(element.box) if element.box else []
        if len(said) >= _TELLING and said in self._all_text:
            is_in_its_box = fuzz.ratio(said, comparable(text_of(words))) > _THE_SAME_TEXT
            self._well_placed += is_in_its_box
            self._misplaced += not is_in_its_box
        self._used.update(word for word in words if comparable(word.text) in said)

    def offer(self, answer: Answer, opened: Opened) -> None:
        """Propose a text's words. A table's are only drafted, and a formula is the model's."""
        words = self._words_in(opened.box)
        if not words or opened.box in self._offered or not self.is_of_use:
            return
        self._offered.add(opened.box)
        if opened.kind == "table":
            self._expect(answer, [table(filled(cells_of(words, self._source)), box=opened.box)])
        elif opened.kind not in ("formula", "picture", "code"):
            self._propose(answer, opened, in_reading_order(words))

    def _propose(self, answer: Answer, opened: Opened, words: list[Word]) -> None:
        if opened.kind == "list_item" and not opened.begun and words[0].text in BULLETS:
            words = words[1:]
        named = next((n for n, word in enumerate(words) if not word.is_named), len(words))
        text = text_of(words[:named])
        if not text.startswith(opened.begun) or self._view.dialect.markup.search(text):
            return
        tokens = self._classes.encode(text[len(opened.begun) :])
        if len(tokens) >= _FEWEST_TOKENS and self._classes.special.isdisjoint(tokens):
            answer.proposal = Proposal(tokens, self._count_accepted)

    def _count_accepted(self, opinions: Sequence[Opinion]) -> int:
        """All of them, if the model agrees with most, up to a place that it may know better."""
        agreed = sum(opinion.gap < _DISAGREES for opinion in opinions)
        if agreed < _AGREEMENT * len(opinions):
            self._refusals += 1
            return 0
        self._refusals = 0
        stops = (n for n, opinion in enumerate(opinions) if self._may_know_better(opinion))
        return next(stops, len(opinions))

    def _may_know_better(self, opinion: Opinion) -> bool:
        """Maths and hyphens are the model's to write.

        So are a number and a rare sign that it disputes: a font may be wrong about those alone,
        and the check of the finished page needs the model's own reading to tell.
        """
        if opinion.gap < _DISAGREES:
            return False
        spellings = self._classes.spellings
        offered = spellings[opinion.token]
        wanted = spellings[opinion.favourite]
        is_rare = not offered.isascii() and not offered.strip().startswith(b"\xe2\x80")
        return (
            is_rare or offered.strip().isdigit() or wanted.strip().startswith((b"$", b"\\", b"-"))
        )

    def _words_in(self, box: Box) -> list[Word]:
        """Boxes are sloppy, so a line that is mostly inside comes whole."""
        box = box.grown(_SLACK, _SLACK / 2)
        words: list[Word] = []
        for line in self._source.lines:
            inside = [word for word in line.words if box.holds(word.box)]
            words += line.words if len(inside) > 0.7 * len(line.words) else inside
        return [word for word in words if word not in self._used and not word.turns]

    def _expect(self, answer: Answer, elements: list[Element]) -> None:
        if answer.drafter:
            answer.drafter.expect(self._classes.encode(self._steering.write(elements)[0]))
