"""Offering a model the PDF's words for each element that it opens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile

from mlx_rep.engine.answer import Answer, Opinion, Proposal
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.decoding.view import View
from mlx_rep.reading.dialect import Opened, Steering
from mlx_rep.reading.source import SLACK, PageSource
from mlx_rep.reading.source.grid import grid_of, table_of
from mlx_rep.reading.source.layout import lay_out
from mlx_rep.reading.source.lines import in_reading_order, text_of
from mlx_rep.reading.source.order import in_page_order
from mlx_rep.reading.text import BULLETS, comparable
from mlx_rep.result.elements import Box, Element

_FEWEST_TOKENS = 4  # Fewer come as fast from a draft.
_SURE = 3.0  # A lead in logits. With so much, the model's own token is evidence, and is kept.
_MOST_REFUSALS = 3  # In a row. Then the layer or the boxes are of no use, and no more is offered.

# Whether the layer's text, the second, may stand where the model wants the first.
Overrules = Callable[[str, str], bool]


class WordProposer:
    """Holds the words that no element has used yet, and how the model has taken them so far."""

    def __init__(
        self, view: View, steering: Steering, source: PageSource, overrules: Overrules
    ) -> None:
        self._view = view
        self._steering = steering
        self._source = source
        self._overrules = overrules
        self._classes = view.request.model.token_classes
        self._used: set[Word] = set(source.furniture)
        self._offered: set[Box] = set()
        self._refusals = 0

    def draft_page(self, answer: Answer) -> None:
        """Give the drafter the page as its words alone would make it, for a guess at each box."""
        laid = lay_out(self._source.words, self._source, [])
        self._draft(answer, in_page_order([one.element for one in laid]))

    def mark_as_used(self, element: Element) -> None:
        """Offer no more the words that a finished element has."""
        said = comparable(element.text)
        words = self._words_in(element.box) if element.box else []
        self._used.update(word for word in words if comparable(word.text) in said)

    def offer(self, answer: Answer, opened: Opened) -> None:
        """Propose a text's words. A table's are only drafted, and a formula is the model's."""
        words = self._words_in(opened.box)
        if not words or opened.box in self._offered or self._refusals >= _MOST_REFUSALS:
            return
        self._offered.add(opened.box)
        if opened.kind == "table":
            cells = (placed.cell for placed in grid_of(words, self._source))
            self._draft(answer, [table_of(cells, box=opened.box)])
        elif opened.kind not in ("formula", "picture", "code"):
            self._propose(answer, opened, in_reading_order(words))

    def _propose(self, answer: Answer, opened: Opened, words: list[Word]) -> None:
        if opened.kind == "list_item" and not opened.begun and words[0].text in BULLETS:
            words = words[1:]
        text = text_of(list(takewhile(lambda word: word.is_named, words)))
        if not text.startswith(opened.begun) or self._view.dialect.markup.search(text):
            return
        tokens = self._classes.encode(text[len(opened.begun) :])
        if len(tokens) >= _FEWEST_TOKENS and self._classes.special.isdisjoint(tokens):
            answer.proposal = Proposal(tokens, self._count_accepted)

    def _count_accepted(self, opinions: Sequence[Opinion]) -> int:
        """All of them, up to where the model is sure of another token, or may be right."""
        vocabulary = self._classes.vocabulary
        count = 0
        for token, favourite, gap in opinions:
            if gap > 0 and token != favourite:
                rest = b"".join(vocabulary[later.token] for later in opinions[count:])
                texts = (text.decode(errors="replace") for text in (vocabulary[favourite], rest))
                if gap >= _SURE or not self._may_stand(*texts):
                    break
            count += 1
        self._refusals = 0 if count >= _FEWEST_TOKENS else self._refusals + 1
        return count

    def _may_stand(self, wanted: str, offered: str) -> bool:
        """An OCR engine's words may only cut the model's own text into other tokens."""
        if self._source.is_scanned:
            return bool(wanted) and offered.startswith(wanted)
        return self._overrules(wanted, offered)

    def _words_in(self, box: Box) -> list[Word]:
        """Boxes are sloppy, so a line that is mostly inside comes whole."""
        box = box.grown(SLACK, SLACK / 2)
        words: list[Word] = []
        for line in self._source.lines:
            inside = [word for word in line.words if box.holds(word.box)]
            words += line.words if len(inside) > 0.7 * len(line.words) else inside
        return [word for word in words if word not in self._used and not word.turns]

    def _draft(self, answer: Answer, elements: list[Element]) -> None:
        if answer.drafter:
            answer.drafter.expect(self._classes.encode(self._steering.write(elements)[0]))
