"""Applying the verdict to a whole text: a paragraph, a cell or a block of code."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

import regex

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import breaks_in_code, is_broken, text_of
from mlx_rep.reading.page.spelling import Spelling
from mlx_rep.reading.recognise.reading import Event, Note
from mlx_rep.reading.text import space_between
from mlx_rep.reading.verify.alignment import (
    DISTINCTIVE,
    align,
    form_of,
    letters_of,
    maths_in,
)
from mlx_rep.reading.verify.trust import Trust
from mlx_rep.reading.verify.verdict import Difference, Verdict, decide
from mlx_rep.result.elements import Box, Element

_LEADER = regex.compile(r"\s*(?:[.·…] ?){5,}")  # The layer's words have none either.


class Rewriter:
    """Holds what is known of a page's layer, and the `notes` on the texts that it has rewritten."""

    def __init__(self, page: Page, trust: Trust, loose: Iterable[Word]) -> None:
        """The `loose` words are those that no element has."""
        self.page = page
        self.trust = trust
        self.notes: list[Note] = []
        self._loose_signs = {form_of(word.text) for word in loose if not letters_of(word.text)}

    def rewrite(self, text: str, words: Sequence[Word], area: Box, element: Element) -> str:
        """Return the text that stands. `area` is where ink may bear out what the layer lacks."""
        has_a_leader = element.kind != "code" and not _LEADER.search(text_of(words))
        text = _LEADER.sub(" ", text).strip() if has_a_leader else text
        segments = align(text, words)
        breaks = breaks_in_code(words) if element.kind == "code" and words else {}
        keeps_its_lines = bool(regex.search(r"\n[ \t]", text))
        maths = letters_of(maths_in(text))
        result = ""
        done = 0
        before = None
        for index, (start, end, own) in enumerate(segments):
            read = text[start:end]
            after = next((s.words[0] for s in segments[index + 1 : index + 3] if s.words), None)
            own = own if read else [word for word in own if not _is_part_of(maths, word, text)]
            verdict = self._verdict(read, own, between(before, after, area), element, breaks)
            space = text[done:start]
            if own and own[0] in breaks and _needs_a_break(space, text, keeps_its_lines):
                space = breaks[own[0]]
            elif not space and (not read or not start):
                space = space_between(result, verdict.text) if result else ""
            result += space + verdict.text if verdict.text else ""
            done = end
            before = own[-1] if own else before
        return result if text[:1].isspace() else result.lstrip()

    def has_ink_for(self, text: str, area: Box) -> bool:
        """Whether a text that an element's words lack is drawn, or is a sign that none has."""
        return form_of(text) in self._loose_signs or self.page.has_other_ink_for(text, area)

    def is_printed(self, text: str) -> bool:
        """Whether the layer has this text anywhere."""
        return letters_of(text) in self.page.letters

    def note(self, event: Event, element: Element, read: str = "", printed: str = "") -> None:
        """Text that is dropped here, and that the page has elsewhere, was only said twice."""
        is_telling = len(letters_of(read)) >= DISTINCTIVE
        if event is Event.DROPPED_INVENTION and is_telling and self.is_printed(read):
            event = Event.DROPPED_DUPLICATE
        self.notes.append(Note(event, element, read, printed))

    def _verdict(
        self, read: str, words: list[Word], area: Box, element: Element, breaks: dict[Word, str]
    ) -> Verdict:
        printed = text_of(words, spelling_for(read, words, self.page))
        if any(word in breaks for word in words[1:]):
            printed = "".join(breaks.get(word, " ") + word.text for word in words).strip()
        if read == printed or (words and all(map(self.trust.is_junk, words))):
            return Verdict(read)
        if len(words) == 2 and is_broken(*words) and " " not in printed:
            read = "".join(read.split())  # The model has copied the line's end.
        surplus = _surplus(read, printed)
        has_ink = bool(surplus) and self.has_ink_for(surplus, area)
        verdict = decide(Difference(read, printed, self._unsound(printed, words), has_ink))
        if verdict.event:
            self.note(verdict.event, element, read, printed)
        return verdict

    def _unsound(self, printed: str, words: list[Word]) -> set[int]:
        """The indices of the characters of these words' text that can't be believed."""
        glyphs = (glyph for word in words for glyph in zip(word.text, word.fonts))
        places = (
            (at, character) for at, character in enumerate(printed) if not character.isspace()
        )
        return {
            at for at, c in places if not self.trust.is_sound(*next(g for g in glyphs if g[0] == c))
        }


def spelling_for(read: str, words: Sequence[Word], page: Page) -> Spelling:
    """The page's, unless it is silent about a broken word here: then the model's choice stands."""
    for first, second in filter(lambda pair: is_broken(*pair), pairwise(words)):
        head = first.text[:-1]
        found = regex.search(rf"{regex.escape(head[-2:])}(-?){regex.escape(second.text[0])}", read)
        if found and page.spelling.known_joint(head, second.text) is None:
            return Spelling([head + found[1] + second.text])
    return page.spelling


def _surplus(read: str, printed: str) -> str:
    """What the model has beyond the layer's length, and any sign or accent that the layer lacks."""
    ours = unicodedata.normalize("NFD", form_of(read))
    theirs = unicodedata.normalize("NFD", form_of(printed))
    signs = "".join(c for c in ours if not c.isalnum() and c not in theirs)
    return ours[len(theirs) :] or signs


def between(before: Word | None, after: Word | None, area: Box) -> Box:
    """The part of an area that lies between two words of its text."""
    if any(word and word.turns for word in (before, after)):
        return area
    if before and after and before.box.shares_a_row(after.box):
        return Box.around([before.box, after.box]).grown(0, before.box.height / 4)
    return area._replace(
        top=before.box.top if before else area.top,
        bottom=after.box.bottom if after else area.bottom,
    )


def _is_part_of(maths: str, word: Word, text: str) -> bool:
    """Whether a word that the model seems to have skipped is a piece of the text's maths."""
    letters = regex.sub("[^a-z0-9]", "", letters_of(word.text))
    is_symbols = len(letters_of(word.text)) <= 3 and set(letters) <= set(maths)
    return bool(maths_in(text)) and (is_symbols or bool(letters and letters in maths))


def _needs_a_break(space: str, text: str, keeps_its_lines: bool) -> bool:
    """Whether code gets the layer's line break: where the model's is missing or has no indent."""
    return not space or "\n" not in text or ("\n" in space and not keeps_its_lines)
