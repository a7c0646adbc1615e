"""Giving each of a page's words to one element, once.

Text decides first, since boxes are sloppy or missing. Lines and boxes settle the rest.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, pairwise, takewhile
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page import SLACK, WHOLE_PAGE, Page
from mlx_rep.reading.page.lines import are_alike, around, in_reading_order, typical
from mlx_rep.reading.page.spelling import is_common
from mlx_rep.reading.text import comparable
from mlx_rep.reading.verify.alignment import DISTINCTIVE, letters_of, maths_in
from mlx_rep.reading.verify.verdict import MISREAD
from mlx_rep.result.elements import Box, Element

_FAR_OUT = 10 * SLACK
_EQUATION_NUMBER = re.compile(r"\([A-Z]?\.?\d[\d.]*[a-z]?\)")


@dataclass(eq=False)
class Claim:
    """An element and its words. `places` says where in its letters each word that it read stands.

    `unmatched` has the stretches of its letters that no words are found for yet, by their starts.
    """

    element: Element
    words: list[Word] = field(default_factory=list)
    places: dict[Word, int] = field(default_factory=dict)
    unmatched: dict[int, str] = field(default_factory=dict)


class _Match(NamedTuple):
    """Words that read as `start:end` of a claim's unmatched stretch. More `evidence` is better."""

    evidence: float
    words: list[Word]
    stretch: int
    start: int
    end: int


def assign_words(elements: Sequence[Element], page: Page, regions: Sequence[Region]) -> list[Claim]:
    """Return a claim for each element, with its words in reading order.

    What the `regions` leave out goes only to an element that has its very text.
    """
    claims = [Claim(element) for element in elements]
    tables = [claim for claim in claims if claim.element.kind == "table"]
    texts = [c for c in claims if c.element.kind not in ("table", "picture", "formula")]
    assignment = _Assignment(page, texts, {w for r in regions if r.left_out for w in r.words})
    assignment.match_texts([claim.element for claim in tables])
    for claim in tables:
        assignment.give(claim, assignment.words_of_table(claim.element))
    assignment.match_texts([])
    for claim in texts:
        box = claim.element.box
        if sum(bool(box and box.holds(word.box)) for word in claim.words) < len(claim.words) / 2:
            claim.element = replace(claim.element, box=around(claim.words))
    assignment.place_formulas(claims)
    assignment.share_the_rest([c for c in claims if c.element.kind not in ("table", "picture")])
    for claim in (claim for claim in claims if claim.element.kind in ("table", "code")):
        for region in (region for region in regions if region.kind == claim.element.kind):
            assignment.give_the_rest(region, claim)
    for claim in claims:
        claim.words = _ordered(claim, page)
    return claims


class _Assignment:
    """Holds the owner of each word that has one so far."""

    def __init__(self, page: Page, texts: list[Claim], left_out: set[Word]) -> None:
        self._left_out = left_out
        self._page = page
        self._texts = texts
        self._owners: dict[Word, Claim] = {}
        for claim in texts:
            claim.unmatched = {0: letters_of(f"{claim.element.marker} {claim.element.text}")}

    def free_words(self) -> list[Word]:
        return [word for word in self._page.words if word not in self._owners]

    def give(self, claim: Claim, words: Sequence[Word]) -> None:
        claim.words += words
        self._owners.update(dict.fromkeys(words, claim))

    def give_the_rest(self, region: Region, claim: Claim) -> None:
        """A claim may stop short of its region's end. It gets all that no other text parts off."""
        if set(claim.words).isdisjoint(region.words):
            return
        own = around(claim.words)
        others = [w.box for w in region.words if self._owners.get(w, claim) is not claim]
        free = (word for word in region.words if word not in self._owners)
        self.give(claim, [w for w in free if not any(map(Box.around([own, w.box]).holds, others))])

    def words_of_table(self, table: Element) -> list[Word]:
        """The free words in its box. If they aren't its own, those around where its text stands."""
        read = [letters for piece in table.text.split() if (letters := letters_of(piece))]
        written = set(read)
        free = [
            w for w in self.free_words() if w not in self._left_out or letters_of(w.text) in written
        ]

        def inside(box: Box) -> list[Word]:
            box = box.grown(SLACK, SLACK / 2)
            lines = self._page.lines_among(free)
            return [
                w for line in lines for w in line.words if box.holds(w.box) or box.holds(line.box)
            ]

        boxed = inside(table.box) if table.box else []
        if boxed and (not read or any(letters_of(word.text) in written for word in boxed)):
            return boxed
        ordered = in_reading_order(free)
        runs = Indel.opcodes(read, [letters_of(word.text) for word in ordered]).as_matching_blocks()
        found = [word for run in runs if run.size > 1 for word in ordered[run.b : run.b + run.size]]
        return inside(around(found)) if len(found) > len(read) / 4 else boxed

    def match_texts(self, tables: list[Element]) -> None:
        """Pair lines with the texts that have them, surest first. Cells are left to `tables`."""
        cells = [(table.box or WHOLE_PAGE, letters_of(table.text)) for table in tables]

        def free_runs() -> Iterator[list[Word]]:
            for line in self._page.lines:
                for is_owned, words in groupby(line.words, key=self._owners.__contains__):
                    run = list(words)
                    places = (text for box, text in cells if box.holds(around(run)))
                    if not is_owned and not any(_letters(run) in text for text in places):
                        yield run

        self._match_whole_texts(
            [run for run in free_runs() if _letters(run) and run[0] not in self._left_out]
        )
        page = "".join(_letters(line.words) for line in self._page.lines)
        self._match_best_first([run for run in free_runs() if page.count(_letters(run)) == 1], 1)
        for reach in (_FAR_OUT, 1):  # A line that stands twice looks nearby first.
            while self._match_best_first(list(free_runs()), reach):
                pass

    def _match_whole_texts(self, runs: list[list[Word]]) -> None:
        """Give each text the nearest run of lines that spells exactly it."""
        page = "".join(map(_letters, runs))
        starts = list(accumulate(map(len, map(_letters, runs)), initial=0))
        for claim in self._texts:
            text = "" if claim.words else claim.unmatched[0]
            found = []
            for first, start in enumerate(starts if len(text) >= DISTINCTIVE else ()):
                last = bisect_left(starts, start + len(text))
                if page.startswith(text, start) and starts[last] == start + len(text):
                    found.append([word for run in runs[first:last] for word in run])
            free = (words for words in found if self._owners.keys().isdisjoint(words))
            if words := min(free, key=lambda words: _distance(claim, words), default=None):
                self.give(claim, words)
                claim.places = {word: place for place, word in enumerate(words)}
                claim.unmatched = {}

    def _match_best_first(self, runs: list[list[Word]], reach: float) -> bool:
        """Make the matches that still hold in their turn. Returns whether there were any."""
        ranked = []
        for claim in self._texts:
            for run in runs if claim.unmatched else ():
                if _distance(claim, run) <= reach and (match := self._match(claim, run)):
                    ranked.append((match.evidence, -_distance(claim, run), claim, run))
        taken = len(self._owners)
        for evidence, _, claim, run in sorted(ranked, key=lambda row: row[:2], reverse=True):
            if self._owners.keys().isdisjoint(run):
                match = self._match(claim, run)
                self._take(claim, match if match and match.evidence >= evidence else None)
        return len(self._owners) > taken

    def _match(self, claim: Claim, run: list[Word]) -> _Match | None:
        """The best fit of some of a line's words in what is unmatched of a text.

        Few letters fit by chance, so they count only nearby, or if they are the whole of both.
        """
        fits = [_fit(run, text, at) for at, text in claim.unmatched.items()]
        best = max(filter(None, fits), key=lambda match: match.evidence, default=None)
        if not best or best.evidence >= DISTINCTIVE or _distance(claim, best.words) < _FAR_OUT:
            return best
        element = claim.element
        if element.box and element.box.holds(around(best.words)):
            return best
        likeness = fuzz.ratio(_letters(run), claim.unmatched[best.stretch])
        is_whole = best.words == run and likeness >= (100 if claim.words else MISREAD)
        is_drawn = element.box and self._page.has_other_ink_for(element.text, element.box)
        return best if is_whole and not is_drawn else None

    def _take(self, claim: Claim, match: _Match | None) -> None:
        if match:
            self.give(claim, match.words)
            claim.places.update(dict.fromkeys(match.words, match.stretch + match.start))
            text = claim.unmatched.pop(match.stretch)
            rest = {
                match.stretch: text[: match.start],
                match.stretch + match.end: text[match.end :],
            }
            claim.unmatched |= {at: letters for at, letters in rest.items() if letters}

    def place_formulas(self, claims: list[Claim]) -> None:
        """A formula with no box has the words that follow those of the element before it."""
        words = self._page.words
        for before, claim in pairwise([None, *claims]):
            if claim and claim.element.kind == "formula" and not claim.element.box:
                start = max(map(words.index, before.words if before else ()), default=-1) + 1
                following = words[start : start + len(claim.element.text)]
                self.give(claim, list(takewhile(lambda w: w not in self._owners, following)))

    def share_the_rest(self, claims: list[Claim]) -> None:
        """Give what the model skipped or misread to its line's owner, or else to its box's."""
        for line in self._page.lines:
            owners = [self._owners[word] for word in line.words if word in self._owners]
            neighbour = owners[0] if owners and owners[0] in claims else None
            for word in line.words:
                if word in self._owners:
                    neighbour = self._owners[word] if self._owners[word] in claims else None
                    continue
                unread = (claim for claim in claims if not claim.places)
                owner = _holder(word.box, unread) or neighbour or _holder(line.box, claims)
                if owner and self._belongs(word, owner):
                    self.give(owner, [word])

    def _is_an_equations_number(self, word: Word) -> bool:
        is_a_number = _EQUATION_NUMBER.fullmatch(word.text)
        return bool(is_a_number) and any(line.words == (word,) for line in self._page.lines)

    def _belongs(self, word: Word, claim: Claim) -> bool:
        """Whether a word that wasn't read has the size and direction of a text's own."""
        if word in self._left_out:
            return False
        if claim.element.kind == "formula":  # A plain word that it lacks is no part of it.
            if self._is_an_equations_number(word):
                return word.text in claim.element.text.replace(" ", "")
            letters = letters_of(word.text)
            is_plain = len(letters) > 3 and word.text.isascii() and is_common(word.text)
            return not is_plain or letters in comparable(claim.element.text)
        if not claim.places:
            return True
        usual = typical(claim.places)
        if claim.element.kind == "code" and word.fonts[0].name != usual.fonts[0].name:
            return any(word.box.shares_a_row(other.box) for other in claim.places)
        return word.turns == usual.turns if maths_in(claim.element.text) else are_alike(word, usual)


def _letters(words: Sequence[Word]) -> str:
    return "".join(letters_of(word.text) for word in words)


def _fit(run: list[Word], text: str, at: int) -> _Match | None:
    """The part of a line that reads as a part of this text, from one exact word to another."""
    theirs = _letters(run)
    window = fuzz.partial_ratio_alignment(theirs, text, score_cutoff=MISREAD * 2 / 3)
    if not theirs or not text or not window:
        return None
    own = theirs[window.src_start : window.src_end]
    blocks = Indel.opcodes(own, text[window.dest_start : window.dest_end]).as_matching_blocks()
    ends = list(accumulate(len(letters_of(word.text)) for word in run))
    exact = []  # For each word that the text has exactly: its index, and its span in the text.
    for index, (start, end) in enumerate(pairwise([0, *ends])):
        for block in blocks if start < end else ():
            shift = window.dest_start + block.b - block.a - window.src_start
            if (
                block.a <= start - window.src_start
                and end - window.src_start <= block.a + block.size
            ):
                exact.append((index, start + shift, end + shift))
    fits = [(run, window.dest_start, window.dest_end)]
    if exact:
        fits.append((run[exact[0][0] : exact[-1][0] + 1], exact[0][1], exact[-1][2]))
    matches = []
    for words, start, end in fits:
        likeness = fuzz.ratio(_letters(words), text[start:end])
        if likeness >= MISREAD:
            evidence = (end - start) * (likeness / 100) ** 4
            matches.append(_Match(evidence, words, at, start, end))
    return max(matches, key=lambda match: match.evidence, default=None)


def _distance(claim: Claim, words: Sequence[Word]) -> float:
    """From some words to a claim's own, or while it has none to its box, as a share of the page."""
    box = around(claim.words) if claim.words else claim.element.box
    return box.gap_to(around(words)) if box else 1


def _holder(box: Box, claims: Iterable[Claim]) -> Claim | None:
    """The claim with the smallest box that holds this one. Of several, the one just above."""

    def rank(claim: Claim) -> tuple[float, float]:
        own = claim.element.box or box
        above = [box.top - word.box.top for word in claim.words if word.box.top <= box.top]
        return own.width * own.height, min(above, default=1)

    holders = (
        c for c in claims if c.element.box and c.element.box.grown(SLACK, SLACK / 2).holds(box)
    )
    return min(holders, key=rank, default=None)


def _ordered(claim: Claim, page: Page) -> list[Word]:
    """Lines that stand one under another are in the page's order, and any others in the model's."""
    own = set(claim.words)
    lines = [words for line in page.lines if (words := [w for w in line.words if w in own])]
    order = {word: index for index, word in enumerate(in_reading_order(claim.words))}
    lines.sort(key=lambda line: order[line[0]])
    is_a_stack = all(around(a).shares_a_column(around(b)) for a, b in pairwise(lines))
    if claim.places and not is_a_stack and claim.element.kind != "code":
        places: list[int] = []
        for line in lines:
            read = [claim.places[word] for word in line if word in claim.places]
            if not read:  # It follows the nearest of the lines before it.
                earlier = [(around(line).gap_to(around(b)), -at) for b, at in zip(lines, places)]
                read = [-min(earlier, default=(0, 1))[1]]
            places.append(read[0])
        lines = [line for _, line in sorted(zip(places, lines), key=lambda pair: pair[0])]
    return [word for line in lines for word in line]
