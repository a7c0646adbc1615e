"""The layout of text: lines become paragraphs, headings, list items and code."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import regex

from mlx_rep.inputs.glyphs import Font
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.columns import Columns
from mlx_rep.reading.layout.headings import is_a_heading, reading_size
from mlx_rep.reading.layout.lists import is_a_bullet, kind_of_item, marker_of
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.layout.text_lines import (
    is_further_along,
    runs_on,
    stops_in_a_sentence,
    text_lines,
    with_values_joined,
)
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.drawings import Mark
from mlx_rep.reading.page.lines import Line, around, gap_between, is_mostly, typical
from mlx_rep.reading.text import CAPTION_LABEL, LARGER, TITLE_SIZE

# In the type's height.
_INDENT = 0.6
_WIDEST_PITCH_IN_CODE = 3.4  # With two empty lines.
_PITCH_OF_AN_ADDRESS = 1.6
_LOOSER = 1.22  # Times the usual pitch: a gap between paragraphs.
_A_SENTENCE = 7  # Words.
_A_FEW_LINES = 30  # Words.
_CAPITAL = regex.compile(r"\p{P}?\p{Lu}")
_ENDS_A_SENTENCE = regex.compile(r"\p{STerm}[\p{Pe}\p{Pf}\"']*\Z")
_FIXED_FONT = regex.compile(r"(?i)mono(?!t)|courier|consol|menlo|typewriter|cm[a-z]*tt|sftt|txtt")
_CODE_SIGN = regex.compile(r"[(){}\[\]=;<>_\\#$/]")


@dataclass(eq=False)
class Paragraph:
    """Lines that belong together. Those in `broken` follow a line that the author ended."""

    lines: list[Line]
    is_code: bool = False
    drawn_marker: Mark | None = None
    initial: Word | None = None  # A drop capital.
    broken: list[Line] = field(default_factory=list)

    @property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line.words]

    @property
    def wraps(self) -> bool:
        return len(self.lines) > len(self.broken) + 1

    @property
    def is_an_item(self) -> bool:
        return bool(self.drawn_marker or marker_of(self.lines[0]))


def paragraphs(words: Sequence[Word], page: Page) -> list[Region]:
    """A region for every word that it is given."""
    builder = ParagraphBuilder(with_values_joined(text_lines(words, page), page), page)
    found = builder.with_broken_lines_joined(builder.paragraphs())
    running = [word for paragraph in found if not paragraph.is_code for word in paragraph.words]
    body = typical(running if len(running) > _A_FEW_LINES else page.words)
    regions = [_region(paragraph, body, page) for paragraph in found]
    # A star that no other line has marks a footnote, and a dash the author of a quotation.
    marks = Counter(region.marker.text for region in regions if region.marker)
    for region in regions:
        if (
            region.marker
            and marks[region.marker.text] == 1
            and region.marker.text in "*\u2013\u2014"
        ):
            region.kind = "text"
            region.marker = None
    return regions


def _region(paragraph: Paragraph, body: Word, page: Page) -> Region:
    words = paragraph.words
    box = around(words)
    starts = {line.words[0] for line in paragraph.broken}
    marker = marker_of(paragraph.lines[0])
    drawn = paragraph.drawn_marker
    if paragraph.is_code:
        return Region("code", box, words)
    if initial := paragraph.initial:
        box = box._replace(left=min(box.left, initial.box.left))
        return Region("text", box, [initial, *words], initial=initial, line_starts=starts)
    if not (drawn or (marker and is_a_bullet(marker))) and is_a_heading(
        paragraph.lines, body, page
    ):
        return Region("section_header", box, words, level=1)
    if drawn and not marker and not CAPTION_LABEL.match(paragraph.lines[0].text):
        return Region(drawn.kind, box, words, line_starts=starts)
    kind = kind_of_item(marker) if marker else "text"
    return Region(kind, box, words, marker=marker, line_starts=starts)


class ParagraphBuilder:
    """Holds some lines, which come in the PDF's own order, and how they stand to each other."""

    def __init__(self, lines: Sequence[Line], page: Page) -> None:
        self._columns = Columns(lines, page)
        self._beside = {b: a for a, b in pairwise(lines) if is_further_along(a, b)}
        self._page = page

    def paragraphs(self) -> list[Paragraph]:
        """Each line joins the paragraph that it stands straight below, if that wraps into it."""
        found: list[Paragraph] = []
        open_ends: dict[Line | None, Paragraph] = {}
        for line in self._columns.lines:
            own = open_ends.get(self._columns.above.get(line))
            own = own if own and self._wraps_into(own, line) else None
            if self._is_code(line) and not (own and self._is_in_a_sentence(own, line)):
                own = next((p for p in reversed(found) if self._goes_on_code(p, line)), None)
            if own:
                open_ends.pop(own.lines[-1])
                own.lines.append(line)
            else:
                found.append(
                    own := Paragraph([line], self._is_code(line), self._drawn_marker(line))
                )
            open_ends[line] = own
        return [one for one in found if not self._is_taken_as_initial(one, found)]

    def with_broken_lines_joined(self, found: list[Paragraph]) -> list[Paragraph]:
        """Lines that the author broke are one paragraph too: an address, a verse, a signature."""
        joined = []
        open_ends: dict[Line | None, Paragraph] = {}
        for one in found:
            first = one.lines[0]
            own = open_ends.get(self._columns.above.get(first))
            if own and self._is_broken_before(one, own):
                open_ends.pop(own.lines[-1])
                own.lines += one.lines
                own.broken.append(first)
            else:
                joined.append(own := one)
            open_ends[own.lines[-1]] = own
        return joined

    def _is_broken_before(self, one: Paragraph, above: Paragraph) -> bool:
        last = above.lines[-1]
        line = one.lines[0]
        if above.is_code or one.is_code or one.is_an_item:
            return False
        are_short = not above.is_an_item and max(len(last.words), len(line.words)) < _A_SENTENCE
        if not self._is_set_alike(above, line, least=_PITCH_OF_AN_ADDRESS if are_short else 0):
            return False
        if _emphasis(last) != _emphasis(line) or last.type.tag.heading_level:
            return False
        if line.type.tag.paragraph == last.type.tag.paragraph != 0 and not _ends_a_sentence(last):
            return True
        if above.is_an_item:
            indent = _INDENT * self._columns.em(line)
            is_a_title = above.lines[0].text.isupper() and not line.text.isupper()
            return line.box.left > above.lines[0].box.left + indent and not is_a_title
        is_offset = line.box.left > last.box.centre[0] and line.box.centre[0] > last.box.right
        is_a_title = is_offset and is_mostly("bold", last.words)
        return not (above.wraps or one.wraps or is_a_title or _ends_a_sentence(last))

    def _is_set_alike(self, paragraph: Paragraph, line: Line, least: float = 0) -> bool:
        """Whether a line has the size and the spacing of those above it, or `least` at most."""
        last = paragraph.lines[-1]
        smaller, larger = sorted((last.type.size, line.type.size))
        is_code = any(one.type.fonts[0] in self._fixed_fonts for one in (last, line))
        # The OCR engine's sizes are rough, and code in a sentence is often set smaller.
        tolerance = LARGER**2 if line.type.is_ocr or is_code or runs_on(last, line) else LARGER
        pitch = self._columns.pitch(last, line)
        is_first = len(paragraph.lines) == 1
        usual = self._columns.usual_pitch if is_first else self._columns.pitch(*paragraph.lines[:2])
        is_close = pitch < _LOOSER * usual * (LARGER if runs_on(last, line) else 1)
        is_close = is_close or (is_first and pitch < least)
        if is_first and runs_on(last, line) and len(last.words) > _A_SENTENCE:
            is_close = is_close or self._columns.is_full(last, line)  # It has a spacing of its own.
        return (
            larger < tolerance * smaller and is_close and not (last.type.turns or line.type.turns)
        )

    def _wraps_into(self, paragraph: Paragraph, line: Line) -> bool:
        last = paragraph.lines[-1]
        if paragraph.is_code or self._drawn_marker(line) or last.text.endswith("__"):
            return False
        is_large = min(last.type.size, line.type.size) > LARGER**2 * reading_size(self._page.body)
        if (
            is_large
            and last.text.endswith(":")
            and line.type.size > TITLE_SIZE * self._page.body.size
        ):
            return True
        if not self._is_set_alike(paragraph, line):
            return False
        is_full = self._columns.is_full(last, line)
        if marker := marker_of(line):
            return is_full and self._is_a_number_in_a_sentence(marker, line, paragraph)
        if runs_on(last, line) and (is_full or _emphasis(last) == _emphasis(line)):
            return (
                is_full or paragraph.wraps or paragraph.is_an_item or len(last.words) > _A_SENTENCE
            )
        is_in_a_sentence = is_full and stops_in_a_sentence(last) and len(last.words) > _A_SENTENCE
        if last.type.tag.paragraph != line.type.tag.paragraph and not is_in_a_sentence:
            return False
        if _emphasis(last) != _emphasis(line):
            is_mixed = _emphasis(Line(last.words[-1:])) == _emphasis(Line(line.words[:1]))
            return is_full and is_mixed
        return (is_full or is_large) and not self._is_indented_anew(paragraph, line)

    def _is_a_number_in_a_sentence(self, marker: Word, line: Line, paragraph: Paragraph) -> bool:
        """Whether what looks like an item's marker is only where a full line has wrapped."""
        em = self._columns.em(line)
        has_a_tab = line.words[1].box.left - marker.box.right > _INDENT * em
        is_a_sibling = paragraph.is_an_item and line.box.left < paragraph.lines[0].box.left + em / 2
        is_open = stops_in_a_sentence(paragraph.lines[-1]) and paragraph.lines[-1].text[-1] != ";"
        is_indented = line.box.left > paragraph.lines[-1].box.left + em / 2 and paragraph.wraps
        return is_open and not (has_a_tab or is_a_sibling or is_indented or is_a_bullet(marker))

    def _is_indented_anew(self, paragraph: Paragraph, line: Line) -> bool:
        """From a paragraph's second line on, all share a margin, a centre or an end."""
        last = paragraph.lines[-1]
        indent = _INDENT * self._columns.em(line)
        shift = line.box.left - last.box.left
        margins = [other.box.left for other in paragraph.lines[1:]] or [0]
        is_set_right = max(margins) - min(margins) > indent and self._columns.end_flush(last, line)
        if abs(shift) < indent or self._columns.are_centred(last, line) or is_set_right:
            return False
        if len(paragraph.lines) == 1:
            return shift > 0 and _ends_a_sentence(last) and not paragraph.is_an_item
        return not stops_in_a_sentence(last) or abs(shift) < 8 * indent

    def _drawn_marker(self, line: Line) -> Mark | None:
        """The bullet or box that is drawn before it, unless that is an ornament in a sentence."""
        mark = self._marks.get(line)
        above = self._columns.above.get(line)
        if not mark or not above or above in self._marks or not runs_on(above, line):
            return mark
        is_flush = abs(mark.box.left - above.box.left) <= mark.box.width
        return None if is_flush and above.box.width >= line.box.width else mark

    @cached_property
    def _marks(self) -> dict[Line, Mark]:
        """On a scan, a speck is likelier dirt."""
        drawings = self._page.drawings
        marks = [*drawings.marks, *(() if self._page.is_read_by_ocr else drawings.specks)]
        marks = [mark for mark in marks if mark.kind]
        found = {}
        for line in self._columns.lines if marks else ():
            box = line.words[0].box
            before = box._replace(left=box.left - 3 * self._columns.em(line), right=box.left)
            if mark := next((mark for mark in marks if before.holds(mark.box)), None):
                found[line] = mark
        return found

    def _is_taken_as_initial(self, paragraph: Paragraph, others: list[Paragraph]) -> bool:
        """Give a lone large letter to the paragraph that begins beside it, if there is one."""
        letter = paragraph.lines[0].words[0]
        if not _CAPITAL.fullmatch(letter.text) or len(paragraph.words) > 1:
            return False
        for other in others:
            first = other.lines[0].words[0]
            is_beside = letter.box.shares_a_row(first.box) and letter.box.left < first.box.left
            is_small = letter.size > TITLE_SIZE * first.size and len(other.lines) > 1
            if is_beside and is_small and gap_between(letter, first, self._page.aspect) < 2:
                other.initial = letter
                return True
        return False

    def _is_code(self, line: Line) -> bool:
        fonts = (font for word in line.words for font in word.fonts)
        return self._fixed_fonts.issuperset(fonts) and line not in self._marks

    def _is_in_a_sentence(self, paragraph: Paragraph, line: Line) -> bool:
        """Whether a line in a code font is only the next of a sentence that has filled its own."""
        last = paragraph.lines[-1]
        flush = (
            o for o in self._columns.lines if abs(o.box.left - last.box.left) <= last.box.height
        )
        margin = max(other.box.right for other in flush) - last.box.height
        is_flush = abs(line.box.left - last.box.left) < _INDENT * line.box.height
        is_full = last.box.right + line.words[0].box.width > margin
        return stops_in_a_sentence(last) and is_flush and is_full

    def _goes_on_code(self, code: Paragraph, line: Line) -> bool:
        """Code keeps its empty lines, and whatever stands further along a line."""
        if not code.is_code or self._columns.pitch(code.lines[-1], line) > _WIDEST_PITCH_IN_CODE:
            return False
        above = self._columns.above.get(line)
        box = around(code.words).grown(4 * line.box.height, 0)
        is_in_reach = box.shares_a_column(line.box) or self._beside.get(line) in code.lines
        return is_in_reach and (not above or self._is_code(above))

    @cached_property
    def _fixed_fonts(self) -> set[Font]:
        """Those whose letters are all as wide, unless the page is a typewriter's prose."""
        widths: dict[Font, list[float]] = defaultdict(list)
        for word in (word for word in self._page.words if not word.is_ocr):
            is_plain = (
                word.text.isascii() and word.text.islower() and word.fonts[0] == word.fonts[-1]
            )
            widths[word.fonts[0]] += [word.box.width / len(word.text) / word.size] * is_plain
        fixed = {
            font
            for font, own in widths.items()
            if _FIXED_FONT.search(font.name) or (len(own) > 8 and max(own) < 1.02 * min(own))
        }
        text = "".join(word.text for word in self._page.words if word.fonts[0] in fixed)
        is_prose = len(_CODE_SIGN.findall(text)) < len(text) / 25
        return set() if is_prose and self._page.body.fonts[0] in fixed else fixed


def _emphasis(line: Line) -> tuple[bool, int]:
    """What sets a whole line off from its neighbours."""
    return is_mostly("bold", line.words), line.type.tag.heading_level


def _ends_a_sentence(line: Line) -> bool:
    """Or a form's blank, which is as final."""
    is_a_sentence = len(line.words) >= _A_SENTENCE and _ENDS_A_SENTENCE.search(line.text)
    return bool(is_a_sentence) or line.text.endswith("__")
