"""Offering a model the PDF's words for each element that it opens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile

from mlx_rep.engine.answer import Answer, Opinion, Proposal
from mlx_rep.inputs.text_layer import BULLETS, Word
from mlx_rep.reading.layout.grid import grid_of, table_of
from mlx_rep.reading.page import SLACK, WHOLE_PAGE, Page
from mlx_rep.reading.page.lines import in_reading_order, text_of
from mlx_rep.reading.recognise.decoding.view import View
from mlx_rep.reading.recognise.dialects.dialect import Opened, Steering
from mlx_rep.reading.text import comparable
from mlx_rep.result.elements import Box, Element

_FEWEST_TOKENS = 4  # Fewer come as fast from a draft.
_SURE = 3.0  # A lead in logits. With so much, the model's own token is evidence, and is kept.
_MOST_REFUSALS = 3  # In a row. Then the layer or the boxes are of no use, and no more is offered.

# Whether the layer's text, the second, may stand where the model wants the first.
Overrules = Callable[[str, str], bool]


class WordProposer:
    """Holds the words that no element has used yet, and how the model has taken them so far."""

    def __init__(self, view: View, steering: Steering, page: Page, overrules: Overrules) -> None:
        self._view = view
        self._steering = steering
        self._page = page
        self._overrules = overrules
        self._classes = view.request.model.token_classes
        self._used: set[Word] = set()
        self._offered: set[Box] = set()
        self._refusals = 0
        self._has_ocr_words = any(word.is_ocr for word in page.words)

    def expect(self, answer: Answer, elements: Sequence[Element]) -> None:
        """Give the drafter the page as its words make it, and offer nothing left out of it."""
        overlays = [element for element in elements if element.left_out and element.subtype]
        for element in overlays:
            own = set(element.text.split())
            self._used.update(
                word for word in self._words_in(element.box or WHOLE_PAGE) if word.text in own
            )
        self._draft(answer, [element for element in elements if element not in overlays])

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
            cells = (placed.cell for placed in grid_of(words, self._page))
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
        if self._has_ocr_words:
            return bool(wanted) and offered.startswith(wanted)
        return self._overrules(wanted, offered)

    def _words_in(self, box: Box) -> list[Word]:
        """Boxes are sloppy, so a line that is mostly inside comes whole."""
        box = box.grown(SLACK, SLACK / 2)
        words: list[Word] = []
        for line in self._page.lines:
            inside = [word for word in line.words if box.holds(word.box)]
            words += line.words if len(inside) > 0.7 * len(line.words) else inside
        return [word for word in words if word not in self._used and not word.turns]

    def _draft(self, answer: Answer, elements: list[Element]) -> None:
        if answer.drafter:
            answer.drafter.expect(self._classes.encode(self._steering.write(elements)[0]))
