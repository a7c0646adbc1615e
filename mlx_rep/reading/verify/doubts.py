"""The doubts about a page. All are made here, once, from the finished reading."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from mlx_rep.reading.layout.order import index_for
from mlx_rep.reading.page import WHOLE_PAGE, Page
from mlx_rep.reading.page.ink import covering
from mlx_rep.reading.recognise.coverage import Coverage
from mlx_rep.reading.recognise.reading import Event, Note, PageReading
from mlx_rep.reading.recognise.repair.duplicates import spare_rows
from mlx_rep.reading.text import comparable, letter_count, quoted
from mlx_rep.reading.verify.alignment import letters_of
from mlx_rep.result import Doubt
from mlx_rep.result.elements import Box, Element, table_size

_WORTH_A_DOUBT = 25  # Letters.
_MOST_OF_THE_PAGE = 0.85  # Characters read for each letter in the ink. Headers may be left out.
_UNSURE = -0.07  # The mean log-probability of a token.
_ENOUGH_TOKENS = 40  # A mean over fewer is worth a second look, but no doubt.
_MISPLACED = 0.15  # The share of a table's letters that would have to change columns.
_WITNESSED = {"text-layer", "ocr"}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。।])")
# Special tokens, tags that hold numbers or attributes, and the keys of JSON objects.
_FOREIGN = re.compile(r'<\|[^<>\s]+\|>|<[a-z]+_[\d.]+>|<[a-z_]+ [\w-]+="[^<>]*>|[{,]\s*"\w+"\s*:')
_KINDS = {
    Event.DISPUTED: "text-layer",
    Event.UNNAMED_GLYPHS: "text-layer",
    Event.UNPROVEN_LAYER: "text-layer",
    Event.SUSPECT_FONT: "text-layer",
    Event.NOT_ASKED: "unchecked",
    Event.UNSETTLED: "unchecked",
    Event.UNCONFIRMED: "unchecked",
    Event.PUT_BACK: "unplaced",
}
_MESSAGES = {
    Event.DROPPED_REFUSAL: "{read} was dropped: the model declined to read the page",
    Event.DROPPED_DUPLICATE: "{read} was dropped: it repeats, and stands on no new ink",
    Event.DROPPED_ROWS: "rows were dropped, since they repeat and have no ink: {read}",
    Event.DROPPED_INVENTION: "{read} was dropped: the page has no such words here",
    Event.DISPUTED: "the reading has {read} where the text layer has {printed}",
    Event.UNNAMED_GLYPHS: "the text layer can't name each glyph of {printed}",
    Event.SUSPECT_FONT: "the model skipped {printed}, whose font may have wrong characters",
    Event.UNCONFIRMED: "the OCR engine could not confirm {read}",
    Event.PUT_BACK: "{printed} found no place in the layout, and was put back as text",
    Event.NOT_ASKED: "no model was asked, and only one could settle {what}",
    Event.UNSETTLED: "the model didn't read {printed}, which its words alone can't settle",
    Event.UNPROVEN_LAYER: "the model read none of the text layer's words, so they may be wrong",
}


def doubts_of(
    reading: PageReading, page: Page, of_the_answer: Sequence[Doubt], checks_ink: bool = True
) -> list[Doubt]:
    """Return a page's doubts, with those `of_the_answer` that the later stages haven't settled."""
    is_confirmed = bool(reading.answer or checks_ink) and _is_confirmed(reading, page)
    doubts = [*_of_notes(reading, page, is_confirmed), *_foreign_markup(reading)]
    doubts += [] if is_confirmed else _still_open(of_the_answer, reading)
    if checks_ink:
        doubts += [doubt for e in reading.elements for doubt in _of_element(e, reading, page)]
        doubts += _repeated_sentences(reading, page)
        doubts += [] if is_confirmed else _unread(reading, page)
    return doubts


def of_missing_fonts(letters: Sequence[Box]) -> Iterator[Doubt]:
    """The doubt about `letters` that could not be drawn, if there are any."""
    if letters:
        message = (
            f"{len(letters)} letters were left out, since their font is neither in the PDF nor "
            "installed: install one for their script"
        )
        yield Doubt("unread", message, 0, 0, Box.scaled(Box.around(letters), 1, 1))


def weak_boxes(reading: PageReading, doubts: Sequence[Doubt]) -> list[Box]:
    """The boxes that are worth a second model's look: doubted ones, and those read unsurely."""
    sure = {element.box for element in reading.elements if element.origin == "text-layer"}
    doubted = [Box(*doubt.box) for doubt in doubts if doubt.box and doubt.kind != "dropped"]
    unsure = [
        e.box for e in reading.elements if e.box and fmean(reading.logprobs(e) or [0]) < _UNSURE
    ]
    return [box for box in doubted + unsure if box not in sure]


def _doubt(kind: str, message: str, about: Element) -> Doubt:
    return Doubt(kind, message, about.start, about.end, about.box)


def _is_confirmed(reading: PageReading, page: Page) -> bool:
    """Whether the reading is all the PDF's own words, and the page has no other writing."""
    drawn = [e for e in reading.elements if e.kind in ("picture", "formula")]
    texts = [e for e in reading.elements if e.text and e.kind not in ("picture", "formula")]
    if len(reading.settled) < max(len(page.words), 1) or any(
        e.origin not in _WITNESSED for e in texts
    ):
        return False
    ink = page.other_ink
    boxes = [element.box for element in drawn if element.box]
    elsewhere = ink.letters_in(WHOLE_PAGE, where=~covering(boxes, slack=0))
    return elsewhere < _WORTH_A_DOUBT / 2 and not any(map(ink.is_writing, boxes))


def _still_open(doubts: Sequence[Doubt], reading: PageReading) -> Iterator[Doubt]:
    """The guard's doubts, each with its box, but for text that has since been replaced."""
    cut = [note.element for note in reading.notes if note.event is Event.DROPPED_ROWS]
    for doubt in doubts:
        there = [e for e in reading.elements if e.start < doubt.end and doubt.start < e.end]
        origins = {element.origin for element in there}
        is_replaced = origins <= {*_WITNESSED, "second-model"}
        if doubt.kind == "repeat" and (
            is_replaced or any(e.start < doubt.end <= e.end for e in cut)
        ):
            continue
        if doubt.kind != "loop" or origins != {"second-model"}:
            yield replace(doubt, box=there[-1].box if there and doubt.start < doubt.end else None)


def _of_notes(reading: PageReading, page: Page, is_confirmed: bool) -> Iterator[Doubt]:
    """Where the PDF's words are all the ink, a dropped repeat or refusal has cost nothing."""
    harmless = (Event.DROPPED_DUPLICATE, Event.DROPPED_ROWS, Event.DROPPED_REFUSAL)
    has_every_word = len(reading.settled) == len(page.words) > 0
    for note in reading.notes:
        if note.event is Event.MISREAD:
            yield _misread(note, reading)
        box = note.element.box or WHOLE_PAGE
        is_settled = is_confirmed or (has_every_word and not page.other_ink.letters_in(box))
        is_dropped_whole = note.event is Event.DROPPED_INVENTION and note.read == note.element.text
        is_a_copy = is_dropped_whole and letters_of(note.read) in page.letters
        if note.event in _MESSAGES and not (is_settled and (is_a_copy or note.event in harmless)):
            read = quoted(note.read) if note.read else "nothing"
            printed = quoted(note.printed, 120)
            message = _MESSAGES[note.event].format(read=read, printed=printed, what=note.printed)
            kind = _KINDS.get(note.event, "dropped")
            yield _doubt(kind, message, _narrowed(note, reading))


def _misread(note: Note, reading: PageReading) -> Doubt:
    """With the word's own box. Its span is found once the text is final."""
    read, seen = (quoted(text) if text else "nothing" for text in (note.read, note.printed))
    message = f"the model read {read} and the OCR engine {seen}"
    if not note.read:
        message = f"only the OCR engine read {seen}, and it was unsure"
    elif not note.printed and note.stands:
        message = f"only the model read {read}"
    elif comparable(note.read) == comparable(note.printed):
        message = f"the model and the OCR engine both read {read}, but the engine only guessed"
    elif note.stands != note.read:
        message += ", which was kept"
    return _doubt("misread", message, _narrowed(note, reading))


def _narrowed(note: Note, reading: PageReading) -> Element:
    """A note's element, with the span of just its words. One that is gone has an empty span."""
    element = note.element
    if not any(other.start == element.start < other.end for other in reading.elements):
        return replace(element, end=element.start)
    if not note.read or reading.answer.count(note.read, element.start, element.end) != 1:
        return element
    at = reading.answer.index(note.read, element.start)
    return replace(element, start=at, end=at + len(note.read))


def _foreign_markup(reading: PageReading) -> Iterator[Doubt]:
    """Only text with no box is looked at, since a box shows that the dialect was understood."""
    is_alone = len(reading.elements) == 1
    suspects = [e for e in reading.elements if not e.box and (e.kind != "code" or is_alone)]
    found = [(element, piece) for element in suspects for piece in _FOREIGN.findall(element.text)]
    if len(found) >= 3:
        element, piece = found[0]
        message = f"the answer has markup that isn't known, such as {quoted(piece)}; try --dialect"
        yield _doubt("markup", message, element)


def _of_element(element: Element, reading: PageReading, page: Page) -> Iterator[Doubt]:
    if element.origin == "text-layer" or (element.origin == "ocr" and not element.cells):
        return
    logprobs = reading.logprobs(element)
    if element.box and len(logprobs) >= _ENOUGH_TOKENS and fmean(logprobs) < _UNSURE:
        yield _doubt("unsure", "the model was unsure of this, and may have misread it", element)
    if copies := spare_rows(element, page):
        yield _doubt("repeat", f"{len(copies)} rows repeat earlier ones; they were kept", element)
    if (
        element.box
        and element.cells
        and _is_shifted(element, page.ink.letters_by_column(element.box))
    ):
        message = "this table's columns don't match the page's: some may be out of place"
        yield _doubt("columns", message, element)


def _is_shifted(table: Element, on_the_page: list[int]) -> bool:
    """Whether a table's columns hold other shares of its letters than the page's do."""
    rows, columns = table_size(table.cells)
    on_the_page = [count for count in on_the_page if count >= rows / 2]
    read = [0] * columns
    for cell in table.cells:
        read[cell.column] += letter_count(cell.text) if cell.column_span == 1 else 0
    read = [count for count in read if count >= rows / 2]
    if rows < 3 or len(on_the_page) != len(read) or not read:
        return False

    def misplaced(ours: list[int]) -> float:
        return sum(abs(a / sum(ours) - b / sum(on_the_page)) for a, b in zip(ours, on_the_page)) / 2

    # A table in a script that runs from the right may have been read from either side.
    return min(map(misplaced, [read] if table.text.isascii() else [read, read[::-1]])) > _MISPLACED


def _repeated_sentences(reading: PageReading, page: Page) -> Iterator[Doubt]:
    """A sentence that follows itself. A count of letters is too rough to cut it by."""
    last = ""
    for element in reading.elements:
        is_prose = element.kind not in ("table", "code", "formula")
        for number, sentence in enumerate(_SENTENCE_END.split(element.text) if is_prose else ()):
            is_a_copy = len(last) >= _WORTH_A_DOUBT and comparable(sentence) == last
            last = comparable(sentence) or last
            is_a_line = number == 0 and not element.box and not sentence.endswith(".")
            if not is_a_copy or is_a_line or element.origin in _WITNESSED:
                continue
            least = letter_count(element.text) - 0.6 * letter_count(sentence)
            if not element.box or page.ink.letters_in(element.box) <= least:
                message = f"{quoted(sentence)} is said twice in a row; both were kept"
                yield _doubt("repeat", message, element)
                break


def _unread(reading: PageReading, page: Page) -> Iterator[Doubt]:
    """Each patch, picture or element with writing that the reading lacks."""
    whole = Element("text", end=len(reading.answer))
    coverage = Coverage(page.ink, reading.elements, reading.settled)
    if page.ink.is_faint:
        message = "the page has only faint ink, so this may be its other side, or invented"
        yield _doubt("faint", message, whole)
    elif not any(element.box for element in reading.elements):
        patches = page.ink.patches(covering([WHOLE_PAGE]))
        letters = sum(patch.letters for patch in patches if patch.is_text)
        written = sum(letter_count(element.marker + element.text) for element in reading.elements)
        is_short = letters - written >= _WORTH_A_DOUBT and written <= _MOST_OF_THE_PAGE * letters
        if is_short or (not written and page.ink.is_writing(WHOLE_PAGE)):
            message = (
                f"the page has about {letters:,} letters, and the reading has only {written:,}"
            )
            yield _doubt("unread", message, whole)
    elif not coverage.has_only_its_boxes_wrong:
        yield from _unread_patches(reading, coverage)
        yield from _unread_boxes(reading, page, coverage)


def _unread_patches(reading: PageReading, coverage: Coverage) -> Iterator[Doubt]:
    """Writing that no element covers. A picture's counts only if some was read from it."""
    read_from = [e.box for e in reading.elements if e.box and _is_read_from(e, reading)]
    drawn = [p for p in coverage.in_pictures() if any(box.holds(p.box) for box in read_from)]
    unread = [p for p in coverage.unread() + drawn if p.is_text and p.letters >= _WORTH_A_DOUBT]
    # An element with no box may be the reading of any patch.
    spare = sum(letter_count(element.text) for element in reading.elements if not element.box)
    for patch in unread if spare < _MOST_OF_THE_PAGE * sum(p.letters for p in unread) else ():
        following = reading.elements[index_for(patch.box, reading.elements) :]
        at = following[0].start if following else reading.elements[-1].end
        yield Doubt("unread", "some writing here was not read", at, at, patch.box)


def _unread_boxes(reading: PageReading, page: Page, coverage: Coverage) -> Iterator[Doubt]:
    for box, element in {element.box: element for element in reversed(reading.elements)}.items():
        if box and element.kind == "picture":
            if not _is_read_from(element, reading) and page.ink.is_writing(box):
                message = (
                    "this was taken for a picture, but it looks like writing, and was not read"
                )
                yield _doubt("unread", message, element)
        elif (
            box
            and element.text
            and element.kind != "page_footer"
            and coverage.is_too_short(element)
        ):
            is_whole = page.other_ink.letters_in(box) < _WORTH_A_DOUBT
            is_exact = element.origin in _WITNESSED and is_whole
            message = "the page has much more writing here than was read"
            yield from () if is_exact else [_doubt("partial", message, element)]


def _is_read_from(picture: Element, reading: PageReading) -> bool:
    """Whether it is a picture with an element of text inside it."""
    box = picture.box if picture.kind == "picture" else None
    return any(box and e.box and e.text and box.holds(e.box) for e in reading.elements)
