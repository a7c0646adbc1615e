"""A page's lines as blocks: paragraphs, headings, list items and code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median, pstdev

import regex

from mlx_rep.inputs.glyphs import Font
from mlx_rep.inputs.text_layer import UNSPACED, Word
from mlx_rep.reading.source import PageSource
from mlx_rep.reading.source.joined_lines import is_further_along, runs_on, stops_in_a_sentence
from mlx_rep.reading.source.lines import Line, around, gap_between, rows_of_lines, typical
from mlx_rep.reading.text import BULLETS, CAPTION_LABEL, TITLE_SIZE, has_a_marker, space_between
from mlx_rep.result.elements import Box

# In the type's height.
_INDENT = 0.6
_WIDEST_PITCH = 2.4  # From one line to the next, in double spacing.
_WIDEST_PITCH_IN_CODE = 3.4  # With two empty lines.
_USUAL_PITCH = 1.3
_LARGER = 1.12  # Sizes that differ by this factor are two kinds of type.
_SLIGHTLY_LARGER = 1.04
_LONGEST_HEADING = 20  # Words.
CHECKBOXES = dict.fromkeys("☒☑", "checkbox_selected") | dict.fromkeys("☐□", "checkbox_unselected")
_LETTERED = regex.compile(r"\(?(?:[a-z]|[ivx]+|\d{1,2})\)|[a-z]\.|\[\d+\]")
_CAPITAL = regex.compile(r"\p{P}?\p{Lu}")
_TWO_LETTERS = regex.compile(rf"\p{{L}}{{2}}|[{UNSPACED}] ?[{UNSPACED}]")
_NUMBERED = regex.compile(r"(?:\d+|[A-Z])(?:\.\d+)+\.? \p{Lu}")
_CAPTION_OR_NOTE = regex.compile(rf"{CAPTION_LABEL.pattern}|\W*(?i:note|warning|caution):\s")
_FIXED_FONT = regex.compile(r"(?i)mono(?!t)|courier|consol|menlo|typewriter|cm[a-z]*tt|sftt|txtt")
_CODE_SIGN = regex.compile(r"[(){}\[\]=;<>_\\#$/]")


@dataclass(eq=False)
class Block:
    """Lines that belong together. `initial` is a drop capital, and a bullet here is a drawn one."""

    lines: list[Line]
    is_code: bool = False
    has_a_bullet: bool = False
    initial: Word | None = None
    words: list[Word] = field(init=False)

    def __post_init__(self) -> None:
        self.words = [word for line in self.lines for word in line.words]

    def add(self, line: Line) -> None:
        self.lines.append(line)
        self.words += line.words

    def kind(self, body: Word, source: PageSource) -> str:
        """Docling's label for it."""
        text = " ".join(word.text for word in self.words)
        if self.is_code:
            return "code"
        if text[0] in CHECKBOXES:
            return CHECKBOXES[text[0]]
        is_an_item = self.has_a_bullet or text[0] in BULLETS
        if not is_an_item and self._is_a_heading(text, body, source):
            return "section_header"
        has_a_bullet = self.has_a_bullet and not _CAPTION_OR_NOTE.match(text)
        return "list_item" if has_a_bullet or begins_an_item(self.lines[0]) else "text"

    def _is_a_heading(self, text: str, body: Word, source: PageSource) -> bool:
        size = typical(self.words).size
        is_short = len(self.lines) <= 3 and len(self.words) <= _LONGEST_HEADING
        if (
            not is_short
            or self.words[0].turns
            or text[-1] in ".,;"
            or not _TWO_LETTERS.search(text)
            or _CAPTION_OR_NOTE.match(text)
        ):
            return False
        is_large = size > _LARGER * body.size * (1 if body.fonts[0].name else _LARGER)
        is_bold = _is_mostly("bold", self.words) and not _is_mostly("bold", [body])
        is_styled = any(_is_mostly(style, self.words) for style in ("bold", "italic"))
        is_coloured = all(map(source.is_coloured, self.words)) and not source.is_coloured(body)
        is_set_off = is_bold or (_NUMBERED.match(text) and (is_styled or is_coloured))
        is_large = is_large or (is_coloured and size > _SLIGHTLY_LARGER * body.size)
        return is_large or bool(is_set_off and size * _LARGER > body.size and not text[0].islower())


class Blocker:
    """Holds what is usual on a page, by which its lines are told apart."""

    def __init__(self, lines: Sequence[Line], source: PageSource) -> None:
        """`lines` are in the PDF's own order."""
        self._lines = [line for row in rows_of_lines(lines) for line in row]
        self._beside = {b: a for a, b in pairwise(lines) if is_further_along(a, b)}
        self._source = source
        self._types = {line: typical(line.words) for line in self._lines}

    def blocks(self) -> list[Block]:
        """Each line joins the block that it stands straight below, unless it begins its own."""
        blocks: list[Block] = []
        owners: dict[Line, Block] = {}
        for line in self._lines:
            above = self._above.get(line)
            block = owners.get(above) if above else None
            if not (block and block.lines[-1] is above and self._goes_on(block, line)):
                block = None
            if self._is_code(line) and not (block and self._is_wrapped(block, line)):
                block = next((b for b in reversed(blocks) if self._goes_on_code(b, line)), None)
            if block:
                block.add(line)
            else:
                block = Block([line], self._is_code(line), self._has_a_bullet(line))
                blocks.append(block)
            owners[line] = block
        return [block for block in blocks if not self._is_taken_as_initial(block, blocks)]

    def _is_taken_as_initial(self, block: Block, blocks: list[Block]) -> bool:
        """Give a lone large letter to the paragraph that begins beside it, if there is one."""
        letter, *more = block.words
        if more or not _CAPITAL.fullmatch(letter.text):
            return False
        for other in blocks:
            first = other.words[0]
            is_beside = letter.box.shares_a_row(first.box) and letter.box.left < first.box.left
            is_small = letter.size > TITLE_SIZE * first.size and len(other.lines) > 1
            if is_beside and is_small and gap_between(letter, first, self._source.aspect) < 2:
                other.initial = letter
                return True
        return False

    @cached_property
    def _above(self) -> dict[Line, Line]:
        """For each line, the one next above it in its column, if that is near."""
        found = {}
        recent: list[Line] = []
        for line in self._lines:
            recent = [other for other in recent if self._pitch(other, line) < _WIDEST_PITCH]
            over = (other for other in reversed(recent) if other.box.shares_a_column(line.box))
            if other := next((other for other in over if self._pitch(other, line) > 0.5), None):
                found[line] = other
            recent.append(line)
        return found

    @cached_property
    def _usual_pitch(self) -> float:
        """Between the lines of one sentence."""
        pairs = [(above, line) for line, above in self._above.items()]
        pairs = [pair for pair in pairs if runs_on(*pair) or _runs_on_unspaced(*pair)]
        return max(median([self._pitch(*pair) for pair in pairs] or [0]), _USUAL_PITCH / 1.2)

    def _pitch(self, above: Line, line: Line) -> float:
        """From one line to another, in the height that the body's font has at their size."""
        body = self._source.body
        size = max(self._types[above].size, self._types[line].size)
        return (line.baseline - above.baseline) * body.size / (size * body.upright.height or 1)

    def _goes_on(self, block: Block, line: Line) -> bool:
        last = block.lines[-1]
        smaller, larger = sorted((self._types[last].size, self._types[line].size))
        pitch = self._pitch(last, line)
        usual = self._pitch(*block.lines[:2]) if len(block.lines) > 1 else self._usual_pitch
        if block.is_code or line.words[0].turns or self._has_a_bullet(line):
            return False
        if runs_on(last, line) and not begins_an_item(line):
            return larger < _LARGER**2 * smaller and pitch < max(1.4 * usual, _USUAL_PITCH)
        if smaller > TITLE_SIZE * self._source.body.size and last.words[-1].text[-1] == ":":
            return True
        tolerance = _LARGER if self._types[line].fonts[0].name else _LARGER**2
        if any(self._types[one].fonts[0] in self._fixed_fonts for one in (last, line)):
            tolerance = _LARGER**2  # Code in a sentence is often set smaller.
        if larger > tolerance * smaller or pitch > 1.22 * usual:
            return False
        is_full = self._is_full(block, line)
        if begins_an_item(line):
            may_be_text = line.words[0].text[0] in "(0123456789"
            is_open = is_full and last.words[-1].text[-1] not in ".:!?"
            return may_be_text and is_open and not begins_an_item(block.lines[0])
        if _is_mostly("bold", last.words) != _is_mostly("bold", line.words):
            return is_full and not _is_mostly("bold", line.words[:1]) and len(last.words) > 6
        is_a_title = smaller > _LARGER * self._source.body.size
        return (is_a_title or is_full) and not self._is_indented_anew(block, line)

    def _is_wrapped(self, block: Block, line: Line) -> bool:
        """Whether a line in a code font is only the next line of a sentence that has filled one."""
        last = block.lines[-1]
        flush = (o for o in self._lines if abs(o.box.left - last.box.left) <= last.box.height)
        margin = max(other.box.right for other in flush) - last.box.height
        is_open = stops_in_a_sentence(last)
        is_flush = abs(line.box.left - last.box.left) < _INDENT * line.box.height
        return is_open and is_flush and last.box.right + line.words[0].box.width > margin

    def _is_full(self, block: Block, line: Line) -> bool:
        """Whether the line's first word wouldn't have fitted at the end of the block."""
        last = block.lines[-1]
        right = max(other.box.right for other in (*block.lines[-3:], line))
        em = self._types[line].box.height / self._source.aspect
        is_wide = last.box.width > 8 * em or len(block.lines) > 1
        return is_wide and last.box.right + line.words[0].box.width + 2 * em > right

    def _is_indented_anew(self, block: Block, line: Line) -> bool:
        """From a paragraph's second line on, all begin at one margin or have one centre."""
        last = block.lines[-1].box
        indent = _INDENT * self._types[line].box.height / self._source.aspect
        is_centred = abs(line.box.centre[0] - last.centre[0]) < indent / 4
        has_moved = abs(line.box.left - last.left) > indent and not is_centred
        return len(block.lines) > 1 and has_moved

    def _has_a_bullet(self, line: Line) -> bool:
        """Whether a dot is drawn before it, other than an ornament within a sentence."""
        above = self._above.get(line)
        dot = self._dot_before(line)
        if not dot or not above or not runs_on(above, line) or self._dot_before(above):
            return bool(dot)
        return abs(dot.left - above.box.left) > dot.width or above.box.width < line.box.width

    def _dot_before(self, line: Line) -> Box | None:
        box = line.words[0].box
        before = box._replace(left=box.left - 3 * box.height / self._source.aspect, right=box.left)
        return next((dot for dot in self._dots if before.holds(dot)), None)

    @cached_property
    def _dots(self) -> list[Box]:
        """On a scan, a speck is likelier dirt."""
        drawings = self._source.drawings
        specks = [] if self._source.is_scanned else drawings.specks
        return specks + [mark.box for mark in drawings.marks if mark.is_a_dot]

    def _is_code(self, line: Line) -> bool:
        fonts = (font for word in line.words for font in word.fonts)
        return self._fixed_fonts.issuperset(fonts) and not self._dot_before(line)

    def _goes_on_code(self, block: Block, line: Line) -> bool:
        """Code keeps its empty lines, and whatever stands further along a line."""
        if not block.is_code or self._pitch(block.lines[-1], line) > _WIDEST_PITCH_IN_CODE:
            return False
        above = self._above.get(line)
        box = around(block.words).grown(4 * line.box.height, 0)
        is_in_reach = box.shares_a_column(line.box) or self._beside.get(line) in block.lines
        return is_in_reach and (not above or self._is_code(above))

    @cached_property
    def _fixed_fonts(self) -> set[Font]:
        """Those whose letters are all as wide, unless the page is a typewriter's prose."""
        widths: dict[Font, list[float]] = defaultdict(list)
        for word in self._source.words:
            is_plain = word.text.isascii() and word.text.islower() and len(set(word.fonts)) == 1
            widths[word.fonts[0]] += [word.box.width / len(word.text) / word.size] * is_plain
        fixed = {
            font
            for font, own in widths.items()
            if _FIXED_FONT.search(font.name) or (len(own) > 8 and pstdev(own) < min(own) / 200)
        }
        text = "".join(word.text for word in self._source.words if word.fonts[0] in fixed)
        is_prose = len(_CODE_SIGN.findall(text)) < len(text) / 25
        return set() if is_prose and self._source.body.fonts[0] in fixed else fixed


def _runs_on_unspaced(above: Line, line: Line) -> bool:
    """The same for Chinese and Japanese: a long line ends with no punctuation."""
    is_unspaced = not space_between(above.words[-1].text, line.words[0].text)
    return is_unspaced and above.words[-1].text.isalpha() and len(above.words) > _LONGEST_HEADING


def begins_an_item(line: Line) -> bool:
    first = line.words[0].text
    start = " ".join(word.text for word in line.words[:2])
    is_marked = has_a_marker(start) or first[0] in CHECKBOXES or has_a_letter_as_bullet(line.words)
    return is_marked or (len(line.words) > 1 and bool(_LETTERED.fullmatch(first)))


def has_a_letter_as_bullet(words: Sequence[Word]) -> bool:
    """Word draws its second bullet as the letter o, in a font of its own."""
    return len(words) > 1 and words[0].text == "o" and words[0].fonts[0] != words[1].fonts[0]


def _is_mostly(style: str, words: Iterable[Word]) -> bool:
    """Whether their letters have this style, but for a word or so, such as one of code."""
    letters = [own for word in words for c, own in zip(word.text, word.styles) if c.isalpha()]
    return sum(style in own for own in letters) > 0.75 * len(letters)
