"""Sharing out a page's words among its elements, each word once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.checks.words.alignment import align, key, keys_of, similarity
from mlx_rep.reading.source import Source
from mlx_rep.reading.source.lines import in_reading_order, lines_of, rows_of_words, text_of
from mlx_rep.result.elements import Box, Element

# By how much of the page a box may miss its words: as a rule, and at worst.
_SLACK = 0.004
_FAR_OUT = 0.04
# The share of an element's letters that must be found: for a first choice, and at all.
_NEARLY_ALL = 0.9
_MOST = 0.5
_MISREAD = 50  # Of 100: how alike a misreading is to its words.
_A_SLIP = 80  # The same, where there is no other sign that they belong together.
_LONGEST_LABEL = 6  # Words.
_NO_ACCIDENT = 3  # Words in a row. Fewer match by chance, so they count only inside the box.


@dataclass(eq=False)
class Claim:
    """An element and the words that are its own. `matched` are those that the model read.

    `is_torn` says that other elements have words from the middle of its text.
    """

    element: Element
    words: list[Word] = field(default_factory=list)
    matched: set[Word] = field(default_factory=set)
    is_agreed: bool = False
    is_torn: bool = False


def claim_words(elements: Sequence[Element], source: Source) -> list[Claim]:
    """Return a claim for each element, with the PDF's words that are its own.

    Text decides first, since boxes are sloppy. Lines and boxes settle the rest.
    """
    sharing = _Sharing([Claim(element) for element in elements], source)
    tables = [claim for claim in sharing.claims if claim.element.kind == "table"]
    texts = [c for c in sharing.claims if c.element.kind not in ("table", "picture", "formula")]
    loose = [claim for claim in texts if _has_a_place_of_its_own(claim.element, tables)]
    for claim in loose:
        assert claim.element.box
        sharing.match(claim, claim.element.box.grown(_SLACK, _SLACK), _NEARLY_ALL)
    for claim in sorted(loose, key=lambda claim: -len(claim.element.text)):
        is_a_tables = any(key(claim.element.text) in key(t.element.text) for t in tables)
        if not claim.is_agreed and not is_a_tables:
            sharing.match_whole_lines(claim)
    for claim in tables:
        sharing.fill_table(claim)
    for claim in texts:
        if claim.element.box and not claim.is_agreed:
            sharing.match(claim, claim.element.box.grown(_FAR_OUT, _FAR_OUT), _MOST)
    for claim in sorted(texts + tables, key=lambda claim: -len(claim.element.text)):
        if not claim.words and not sharing.has_free_words(claim):
            sharing.match(claim, None, _MOST)
            sharing.fill_table(claim)
    sharing.place_formulas()
    sharing.share_the_rest()
    for claim in tables:
        sharing.extend_table(claim)
    for claim in sharing.claims:
        sharing.put_in_order(claim)
    for claim in texts:
        claim.is_torn = sharing.is_torn(claim)
    return sharing.claims


def _has_a_place_of_its_own(element: Element, tables: list[Claim]) -> bool:
    """Whether it has a box, and is no mere text inside a table, whose words are the table's."""
    if not element.box:
        return False
    is_in_a_table = any(t.element.box and t.element.box.holds(element.box) for t in tables)
    return not is_in_a_table or element.kind in ("caption", "footnote")


class _Sharing:
    """Holds the claims, and the owner of each word that has one so far."""

    def __init__(self, claims: list[Claim], source: Source) -> None:
        self.claims = claims
        self._source = source
        self._owners: dict[Word, Claim] = {}
        self._order = {word: index for index, word in enumerate(source.words)}
        self._line_of = {w: index for index, line in enumerate(source.lines) for w in line.words}

    def has_free_words(self, claim: Claim) -> bool:
        """Whether it is short and has free words in its box, which are then its likeliest."""
        is_short = len(keys_of(claim.element.text)) < 2 * _NO_ACCIDENT
        return bool(claim.element.box and is_short and self._free(claim.element.box))

    def match(self, claim: Claim, within: Box | None, enough: float) -> None:
        """Take the free words that read as the element does, if enough of it is found."""
        element = claim.element
        free = self._free(within)
        orders = [free, in_reading_order(free)] if within or element.cells else [free]
        share, words = max((_found(element, order) for order in orders), key=lambda pair: pair[0])
        if share < enough < _NEARLY_ALL and within:
            share, words = self._likest_line(element, free)
        if share >= enough:
            self._give(claim, words)
            claim.matched = set(words)
            claim.is_agreed = True
            if not element.box or not within:
                claim.element = replace(element, box=Box.around(word.box for word in words))

    def match_whole_lines(self, claim: Claim) -> None:
        """Take a run of free lines that reads as the element does, however far out its box is."""
        element = claim.element
        count = len(keys_of(element.text))
        _, found = _found(replace(element, box=None), self._free(None))
        if count < _NO_ACCIDENT or not found:
            return
        first, last = (self._line_of[word] for word in (found[0], found[-1]))
        words = [word for line in self._source.lines[first : last + 1] for word in line.words]
        is_alike = similarity(key(element.text), key(text_of(words))) >= 100 * _NEARLY_ALL
        if is_alike and not any(word in self._owners for word in words):
            self._give(claim, words)
            claim.matched = set(found)
            claim.is_agreed = True
            claim.element = replace(element, box=Box.around(word.box for word in words))

    def _likest_line(self, element: Element, free: list[Word]) -> tuple[float, list[Word]]:
        """For a short element that is misread and has a sloppy box, so that no word anchors it."""
        lines = [list(line.words) for line in lines_of(free, self._source.aspect)]
        scored = [(similarity(key(element.text), key(text_of(line))), line) for line in lines]
        score, words = max(scored, key=lambda pair: pair[0], default=(0, []))
        return (score / 100, words) if score >= _A_SLIP else (0, [])

    def fill_table(self, claim: Claim) -> None:
        if claim.element.kind != "table" or not claim.element.box:
            return
        box = claim.element.box.grown(_SLACK, _SLACK / 2)
        lines = [line for line in self._source.lines if any(box.holds(w.box) for w in line.words)]
        inside = [
            word
            for line in lines
            for word in line.words
            if box.holds(word.box) or box.holds(line.box)
        ]
        self._give(claim, [word for word in inside if word not in self._owners])
        written = set(keys_of(claim.element.text))
        claim.matched |= {word for word in claim.words if key(word.text) in written}
        claim.is_agreed = bool(claim.matched)

    def extend_table(self, claim: Claim) -> None:
        """Take the columns and rows that a table's box stopped short of."""
        if claim.words:
            self._add_columns(claim)
            self._add_rows(claim)

    def _add_columns(self, claim: Claim) -> None:
        """Short free lines beside a table are its own, if most of its rows have one."""
        box = Box.around(word.box for word in claim.words)
        rows = [row[0].box for row in rows_of_words(claim.words)]
        for side in (box._replace(left=0, right=box.left), box._replace(left=box.right, right=1)):
            lines = lines_of(self._free(side), self._source.aspect)
            level = [row for row in rows if any(row.shares_a_row(line.box) for line in lines)]
            is_short = all(len(line.words) <= _LONGEST_LABEL for line in lines)
            if is_short and len(level) > max(len(rows) / 2, 2):
                self._give(claim, [word for line in lines for word in line.words])

    def _add_rows(self, claim: Claim) -> None:
        box = Box.around(word.box for word in claim.words)
        rows = rows_of_words(self._free(Box(box.left - _FAR_OUT, 0, box.right + _FAR_OUT, 1)))
        own = rows_of_words(claim.words)
        written = set(keys_of(claim.element.text))
        pitch = 1.5 * box.height / len(own)
        below = [row for row in rows if row[0].box.centre[1] >= box.top]
        for row in [*below, *reversed([row for row in rows if row not in below])]:
            place = Box.around(word.box for word in row)
            is_level = box.top < place.centre[1] < box.bottom
            gaps = (b.box.left - a.box.right for a, b in pairwise(row))
            has_cells = any(gap * self._source.aspect > 1.5 * place.height for gap in gaps)
            is_read = all(key(word.text) in written for word in row)
            is_next = max(place.top - box.bottom, box.top - place.bottom) < pitch
            grown = Box.around([box, place])
            is_wanted = is_next and (has_cells or is_read) and not self._overruns(box, grown)
            if is_level or is_wanted:
                self._give(claim, row)
                box = grown

    def _overruns(self, box: Box, grown: Box) -> bool:
        """Whether growing a table's box would take in words that another element has."""
        return any(grown.holds(word.box) and not box.holds(word.box) for word in self._owners)

    def place_formulas(self) -> None:
        """A formula with no box stands between its neighbours' words."""
        for index, claim in enumerate(self.claims):
            if claim.element.kind != "formula" or claim.element.box:
                continue
            before = [self._order[w] for c in self.claims[:index] for w in c.words]
            start = max(before, default=-1) + 1
            run: list[Word] = []
            for word in self._source.words[start:]:
                if word in self._owners or len(run) == len(claim.element.text):
                    break
                run.append(word)
            self._give(claim, run)

    def share_the_rest(self) -> None:
        """A free word goes with its line, and a free line to the element in whose box it is."""
        for line in self._source.lines:
            owners = [self._owners[word] for word in line.words if word in self._owners]
            last = owners[0] if owners else None
            for word in line.words:
                last = self._owners.get(word, last)
                boxed = self._in_whose_box(word.box, lambda claim: not claim.is_agreed)
                owner = boxed or last or self._in_whose_box(line.box, lambda claim: True)
                if word not in self._owners and owner and not word.turns:
                    self._give(owner, [word])

    def put_in_order(self, claim: Claim) -> None:
        """The PDF's own order or the page's, whichever is nearer to the model's."""
        as_stored = sorted(claim.words, key=self._order.__getitem__)
        orders = in_reading_order(as_stored), as_stored
        claim.words = max(orders, key=lambda words: _found(claim.element, words)[0])

    def is_torn(self, claim: Claim) -> bool:
        """Whether its text leaves a line part way, where another text takes that line on."""
        for word in claim.words[:-1]:
            line = self._source.lines[self._line_of[word]].words
            rest = line[line.index(word) + 1 :][:_NO_ACCIDENT]
            owners = [self._owners.get(other, claim) for other in rest]
            are_others = [o is not claim and o.element.kind != "formula" for o in owners]
            if sum(are_others) == _NO_ACCIDENT:
                return True
        return False

    def _in_whose_box(self, box: Box, is_wanted: Callable[[Claim], bool]) -> Claim | None:
        """The smallest that holds it. Where several share a box, the one just above."""

        def rank(claim: Claim) -> tuple[float, float]:
            own = claim.element.box or box
            above = [box.top - word.box.top for word in claim.words if word.box.top <= box.top]
            return own.width * own.height, min(above, default=1)

        holders = [
            claim
            for claim in self.claims
            if claim.element.box and claim.element.kind != "picture" and is_wanted(claim)
            if claim.element.box.grown(_SLACK, _SLACK / 2).holds(box)
        ]
        return min(holders, key=rank, default=None)

    def _free(self, within: Box | None) -> list[Word]:
        free = (word for word in self._source.words if word not in self._owners)
        return [word for word in free if not within or within.holds(word.box)]

    def _give(self, claim: Claim, words: list[Word]) -> None:
        claim.words = claim.words + words
        self._owners.update(dict.fromkeys(words, claim))


def _found(element: Element, words: list[Word]) -> tuple[float, list[Word]]:
    """The share of an element's letters that these words have, and the words that have them."""
    steps = list(align(element.text, words))
    count = sum(len(step.pieces) for step in steps)
    box = element.box and element.box.grown(_SLACK, _SLACK)
    found: list[Word] = []
    letters = 0.0
    total = 0
    for number, step in enumerate(steps):
        length = sum(len(key(piece[0])) for piece in step.pieces)
        total += length
        is_inside = bool(box) and all(box and box.holds(word.box) for word in step.words)
        is_between = bool(found) and any(later.is_equal for later in steps[number + 1 :][:1])
        if step.is_equal:
            is_read = is_inside or len(step.words) >= min(_NO_ACCIDENT, count)
            is_read = is_read or (bool(found) and steps[number - 1].words[-1:] == found[-1:])
        else:
            is_read = (is_inside or is_between) and step.similarity >= _MISREAD
        if is_read and step.words and step.pieces:
            found += step.words
            letters += length * (1 if step.is_equal else step.similarity / 100)
    return letters / max(total, 1), found
