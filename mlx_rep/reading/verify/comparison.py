"""A model's reading against the page's regions: each word ends in one element, with its verdict."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import regex

from mlx_rep.inputs.glyphs import NO_NAME, Font
from mlx_rep.inputs.text_layer import BULLETS, Word
from mlx_rep.reading.layout.order import downwards, index_for, inserted
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page import SLACK, WHOLE_PAGE, Page, are_ocr
from mlx_rep.reading.page.lines import around, rows_of_words, text_of
from mlx_rep.reading.recognise.reading import Event, Note, PageReading, Question
from mlx_rep.reading.recognise.words import element_of, styles_of, with_type
from mlx_rep.reading.text import with_own_marker
from mlx_rep.reading.verify.alignment import DISTINCTIVE, form_of, letters_of
from mlx_rep.reading.verify.assignment import Claim, assign_words
from mlx_rep.reading.verify.ledger import balanced
from mlx_rep.reading.verify.rewriting import Rewriter
from mlx_rep.reading.verify.scans import ScanVerdicts
from mlx_rep.reading.verify.support import is_a_made_up_formula, is_lost, is_maths_as_code
from mlx_rep.reading.verify.tables import merged_table, without_loose_cells
from mlx_rep.reading.verify.trust import Trust
from mlx_rep.reading.verify.weak_verdict import is_foreign, is_unsure
from mlx_rep.result.elements import Box, Element

# A sign that an element's kind already says. Word draws its second bullet as the letter o.
_BULLET = regex.compile(rf"[^\p{{L}}\d\s#$€£<>§]\Z|o\Z|[{BULLETS}☐☒☑]")


class Comparison:
    """Holds the claim of each of a model's elements to some words, until the verdicts are in.

    With no elements there are no claims, and the regions' own words make the page.
    """

    def __init__(
        self,
        reading: PageReading,
        page: Page,
        regions: Sequence[Region],
        sound_fonts: Collection[Font] = (),
        old_layer: str = "",
        kept: Sequence[Region] = (),
    ) -> None:
        """Whatever the model makes of the `sound_fonts` and the `kept` regions, they stand."""
        self._reading = reading
        self._page = page
        self._regions = regions
        self._kept = [*kept, *(region for region in regions if region.left_out)]
        claims, self._made_up = _borne_out(reading, page, regions, sound_fonts)
        self._claims = self._those_that_count(claims, sound_fonts) if claims else []
        weak = [c for c in self._claims if (are_ocr(c.words) if c.words else page.is_read_by_ocr)]
        self._scan = ScanVerdicts(weak, page, old_layer)
        strong = (c for c in self._claims if c not in weak and c.element.kind != "formula")
        self._trust = Trust(((c.element.text, c.words) for c in strong), page.words, sound_fonts)

    @property
    def questions(self) -> list[Question]:
        """Where the model and the OCR engine differ, and the model should look again."""
        return self._scan.questions

    def settled(self, odds: Sequence[float | None] = ()) -> PageReading:
        """The reading that stands, given the model's `odds` for each question."""
        page = self._page
        taken = {word for claim in self._claims for word in claim.words}
        junk = self._junk()
        gone = taken | junk
        rewriter = Rewriter(page, self._trust, [word for word in page.words if word not in gone])
        verdicts = {
            claim: self._scan.element(claim, odds)
            if claim in self._scan.places
            else _merged(claim, rewriter)
            for claim in self._claims
        }
        rest = {region: region.without(gone, page) for region in self._regions}
        made = {part: element_of(part, page) for parts in rest.values() for part in parts}
        notes = [*rewriter.notes, *self._scan.notes, *self._notes_on(made)]
        notes += [Note(Event.DROPPED_INVENTION, element, element.text) for element in self._made_up]
        if self._reading.asked is None:
            elements = self._in_the_models_order(verdicts, made)
        else:
            elements = self._in_the_regions_order(verdicts, rest, made)
        # A table that stays the model's own has had no verdict on its words.
        unsettled = [c for c, e in verdicts.items() if c.element.cells and e is c.element]
        replaced = gone.difference(*(claim.words for claim in unsettled))
        read = (word.box for word in (*page.legible_words, *taken) if word not in junk)
        reading = replace(self._reading, elements=tuple(elements), settled=tuple(set(read)))
        return balanced(reading.with_notes(*notes), page, replaced)

    def _those_that_count(self, claims: list[Claim], sound_fonts: Collection[Font]) -> list[Claim]:
        """Not those that have only words which are left out, or which nobody asked about."""
        for region in (region for region in self._regions if region.cells and not region.fault):
            if all(_is_sound(word, sound_fonts) for word in region.words):
                claims = without_loose_cells(claims, region, self._page)
        claims = _without_bare_labels(claims, self._regions)
        wanted = set(self._page.words if self._reading.asked is None else self._reading.asked)
        wanted.difference_update(*(region.words for region in self._kept))
        return [claim for claim in claims if not claim.words or not wanted.isdisjoint(claim.words)]

    def _junk(self) -> set[Word]:
        """The words whose ink the model has read otherwise throughout, which are no words."""
        reading = self._reading
        is_beyond_ocr = is_foreign(" ".join(element.text for element in reading.elements))
        asked = self._page.words if reading.asked is None else reading.asked
        return {
            word for word in asked if (is_beyond_ocr if word.is_ocr else self._trust.is_junk(word))
        }

    def _notes_on(self, made: dict[Region, Element]) -> Iterator[Note]:
        """What there is to say of the words that no model has read."""
        asked = self._reading.asked
        is_unproven = asked is None and not self._trust.has_evidence
        if is_unproven and not all(
            w.is_ocr or self._trust.is_proven(w.fonts[0]) for w in self._page.words
        ):
            yield Note(Event.UNPROVEN_LAYER, Element("text"))
        for region, element in made.items():
            for word in (w for w in region.words if w.is_ocr and is_unsure(w.text, w.chance)):
                yield Note(Event.MISREAD, Element("text", box=word.box), "", word.text, word.text)
            skipped = [w for w in region.words if not w.is_ocr and (asked is None or w in asked)]
            if not skipped:
                continue
            is_unsettled = asked is not None and region in self._regions
            event = Event.UNSETTLED if is_unsettled else Event.CORRECTED
            event = Event.UNNAMED_GLYPHS if NO_NAME in element.text else event
            yield Note(event, element, printed=element.text)
            if any(map(self._trust.is_suspect, skipped)) and letters_of(element.text):
                yield Note(Event.SUSPECT_FONT, element, printed=element.text)

    def _in_the_models_order(
        self, verdicts: dict[Claim, Element | None], made: dict[Region, Element]
    ) -> list[Element]:
        elements = downwards([element for element in verdicts.values() if element])
        boxes = [element.box for element in elements if element.box]
        for region, element in made.items():
            is_known = not region.words and (
                not boxes or any(region.box.gap_to(b) < 0 for b in boxes)
            )
            elements = elements if is_known else inserted(elements, element)
        return elements

    def _in_the_regions_order(
        self,
        verdicts: dict[Claim, Element | None],
        rest: dict[Region, list[Region]],
        made: dict[Region, Element],
    ) -> list[Element]:
        """Each of the model's elements stands where its first word's region did."""
        places = {word: at for at, word in enumerate(w for r in rest for w in r.words)}
        placed: list[tuple[float, Element]] = []
        at = 0
        for region, parts in rest.items():
            placed += [
                (places[part.words[0]] if part.words else at - 0.5, made[part]) for part in parts
            ]
            at += len(region.words)
        unplaced = []
        for claim, element in verdicts.items():
            own = [places[word] for word in claim.words if word in places]
            if element and own:
                placed.append((min(own), element))
            elif element:
                unplaced.append(element)
        elements = [element for _, element in sorted(placed, key=lambda pair: pair[0])]
        for element in unplaced:
            elements.insert(index_for(element.box or WHOLE_PAGE, elements), element)
        return elements


def disputed(reading: PageReading, page: Page, regions: Sequence[Region]) -> PageReading:
    """Return the reading as it is, with each number that differs and each gap as a dispute."""
    disputes = []
    for note in Comparison(replace(reading, notes=()), page, regions).settled().notes:
        ours, theirs = (regex.findall(r"-?\d[\d.,]*(?<=\d)", form_of(t)) for t in note[2:4])
        is_a_gap = len(letters_of(note.printed)) > len(letters_of(note.read)) + 2 * DISTINCTIVE
        if is_a_gap or (ours and theirs and ours != theirs):
            disputes.append(Note(Event.DISPUTED, *note[1:]))
    return reading.with_notes(*disputes)


def _borne_out(
    reading: PageReading, page: Page, regions: Sequence[Region], sound_fonts: Collection[Font]
) -> tuple[list[Claim], list[Element]]:
    """The claims of the elements that the page bears out, and the elements that were made up."""
    if not reading.elements:
        return [], []
    made_up = [e for e in reading.elements if is_a_made_up_formula(e, page, sound_fonts)]
    elements = [element for element in reading.elements if element not in made_up]
    is_of_crops = reading.asked is not None
    claims = []
    for claim in assign_words(elements, page, regions):
        logprobs = reading.logprobs(claim.element)
        if is_maths_as_code(claim) or (is_of_crops and is_lost(claim, logprobs, page)):
            made_up.append(claim.element)
        else:
            claims.append(claim)
    return claims, made_up


def _without_bare_labels(claims: list[Claim], regions: Sequence[Region]) -> list[Claim]:
    """Where a model read a label exactly and skipped its value, the page's own line stands."""
    taken = {word for claim in claims for word in claim.words}
    texts = (region for region in regions if region.kind == "text")
    rows = (row for region in texts for row in rows_of_words(region.words))
    labels = {tuple(w for w in row if w in taken) for row in rows if not taken.issuperset(row)}

    def is_a_bare_label(claim: Claim) -> bool:
        is_exact = claim.element.kind == "text" and claim.element.text == text_of(claim.words)
        return is_exact and tuple(claim.words) in labels

    return [claim for claim in claims if not is_a_bare_label(claim)]


def _is_sound(word: Word, sound_fonts: Collection[Font]) -> bool:
    if word.is_ocr:
        return not is_unsure(word.text, word.chance)
    return word.is_set_in(sound_fonts)


def _merged(claim: Claim, rewriter: Rewriter) -> Element | None:
    """The element with its verdict, or None if nothing on the page bears it out."""
    element = claim.element
    words = claim.words
    if element.kind in ("formula", "picture"):
        return element
    if not words:
        if _may_be_drawn(element, rewriter):
            return element
        if letters_of(element.text):
            rewriter.note(Event.DROPPED_INVENTION, element, element.text)
        return None
    if sum(map(rewriter.trust.is_junk, words)) > len(words) / 2:
        return with_type(element, words)
    if element.kind == "table":
        return merged_table(element, words, rewriter)
    area = Box.around([around(words), element.box or around(words)]).grown(4 * SLACK, 0)
    text = rewriter.rewrite(element.text, _without_marker(words, element), area, element)
    styles = () if element.kind == "code" else styles_of(text, words, rewriter.page)
    element = with_type(replace(element, text=text, origin="text-layer", styles=styles), words)
    is_numbered_anew = element.kind == "list_item" and text[:1] != claim.element.text[:1]
    return with_own_marker(element) if is_numbered_anew else element


def _may_be_drawn(element: Element, rewriter: Rewriter) -> bool:
    """For an element that got no word: whether there is ink that it could be a reading of."""
    page = rewriter.page
    if element.kind.startswith("checkbox") and not element.text:
        return True
    if not element.text.strip():
        return bool(element.box and page.other_ink.letters_in(element.box))
    box = element.box or Box(0, 0, 0, 0)
    if rewriter.has_ink_for(element.text, box) or page.other_ink.is_marked(box):
        return True
    junk = sum(len(word.text) for word in page.words if rewriter.trust.is_junk(word))
    elsewhere = page.other_ink.letters_in(WHOLE_PAGE) + junk
    return elsewhere > len(letters_of(element.text)) / 2 and not rewriter.is_printed(element.text)


def _without_marker(words: list[Word], element: Element) -> list[Word]:
    """Without the bullet, box or number that begins an item, unless the model wrote it as text."""
    first, *rest = words
    if element.kind != "list_item" and not element.kind.startswith("checkbox"):
        return words
    bullet = _BULLET.match(first.text)
    marker = bullet[0] if bullet else element.marker
    if not marker or not first.text.startswith(marker) or element.text.startswith(first.text + " "):
        return words
    kept = slice(len(marker), None)
    cut = replace(first, text=first.text[kept], fonts=first.fonts[kept], styles=first.styles[kept])
    return [cut, *rest] if cut.text else rest
