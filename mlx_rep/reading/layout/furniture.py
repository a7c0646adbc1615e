"""What is on a page and is no part of its text. Nothing is left out without one of these proofs.

Size, colour and place only make a candidate. The proof that holds is kept in `left_out`.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import regex

from mlx_rep.inputs.glyphs import SLANTED
from mlx_rep.inputs.overlaps import as_array
from mlx_rep.inputs.pdfs import NearbyLine
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.layout.text_lines import runs_on
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import Line, are_alike, around, in_rows, is_mostly
from mlx_rep.reading.text import LARGER, TITLE_SIZE, comparable
from mlx_rep.result.elements import MARGINAL_KINDS, Box, Element

RECURS = "it stands at the same place on other pages"
COUNTS_PAGES = "it counts the pages"
COUNTS_LINES = "it counts the lines"
TAGGED = "the file says that it is no part of the text"
LABELLED = "it is in the margin, and a model called it a header or a footer"
OVERLAID = "it lies across other words"
SPELLS = "it spells out the signs beside it"

_MARGIN = 0.2  # Of the page's height. No header reaches further in.
_MOST_ROWS = 4  # More that recur are a letterhead, or a form's own text.
_LONGEST_HEADER = 14  # Words, for one that only a model's label speaks for.
_A_LINE_OF_PROSE = 5  # Words, at least.
_PAGE = r"(?:page|pg|p|seite|blatt|p[aá]gina|sida|side|strona|стр|页|頁)"
_NUMBER = r"(?P<number>\d{1,4}|[ivx]{1,6})"
_OF_PAGES = r"\s*(?:of|von|sur|de|di|van|av|/)\s*\d+"
_SAYS_SO = regex.compile(rf"(?i){_PAGE}\W*{_NUMBER}(?:{_OF_PAGES})?|\p{{Pd}} ?{_NUMBER} ?\p{{Pd}}")
_BARE = regex.compile(rf"(?i)[\[(|]? ?(?:\w{{1,2}}-)?{_NUMBER}(?:{_OF_PAGES})? ?[])|]?")
_AFTER_PAGE = regex.compile(rf"(?i)\b{_PAGE}\W*\Z")
_SET_APART = regex.compile(r"(?:\A|[^\w\s:#.,] )\Z")
_TOKEN = regex.compile(r"\d+|[^\W\d]+")
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx".split()
_PHONETIC = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Bopomofo}\u30fc]+")


class Candidate(NamedTuple):
    """A line or an element that may be a header. One that `is_prominent` has large type."""

    text: str
    box: Box
    is_prominent: bool = False
    is_bold: bool = False
    is_tagged: bool = False


def running_lines(words: Sequence[Word], page: Page) -> Iterator[Region]:
    """The layout of running headers, running footers and page numbers."""
    lines = [line for line in page.lines_among(words) if not line.type.turns]
    candidates = {
        Candidate(
            line.text,
            line.box,
            is_prominent=line.type.size > LARGER**2 * page.body.size,
            is_bold=is_mostly("bold", line.words),
            # A first page's header is a letterhead, whose words no other page may have.
            is_tagged=line.type.tag.artifact == "margin" and (page.number or 1) > 1,
        ): line
        for line in lines
    }
    for candidate, proof in running_proofs(list(candidates), page.nearby, page.number).items():
        line = candidates[candidate]
        yield Region(marginal_kind(line.box), line.box, list(line.words), left_out=proof)


def marginal_kind(box: Box) -> str:
    return "page_header" if box.top < 1 - box.bottom else "page_footer"


def running_proofs(
    own: Sequence[Candidate], nearby: Sequence[NearbyLine], number: int | None
) -> dict[Candidate, str]:
    """The proof for each of a page's texts that is a header, a footer or the page's number."""
    rows = in_rows(own)
    proofs: dict[Candidate, str] = {}
    for inwards in (rows, rows[::-1]) if len(rows) > 1 else ():
        margin = list(_margin(inwards))
        running: list[list[Candidate]] = []
        for row in margin:
            proofs |= {
                one: COUNTS_PAGES for one in row if _is_a_page_number(one, row, nearby, number)
            }
        for row, following in zip(margin, inwards[1:]):
            rest = [one for one in row if one not in proofs]
            if rest and (_heads_a_table(row, following) or not _recurs(row, nearby, number)):
                break
            running.append(rest)
        if len(running) <= _MOST_ROWS:
            proofs |= {one: RECURS for row in running for one in row}
        tagged = (one for row in margin for one in row if one.is_tagged and not one.is_prominent)
        proofs = dict.fromkeys(tagged, TAGGED) | proofs
    return proofs


def _margin(inwards: list[list[Candidate]]) -> Iterator[list[Candidate]]:
    """The rows that follow each other closely from the page's edge on, within its margin."""
    before = None
    for row in inwards:
        box = Box.around(one.box for one in row)
        if min(box.bottom, 1 - box.top) > _MARGIN:
            return
        if before and max(box.top - before.bottom, before.top - box.bottom) > 2 * box.height:
            return
        before = box
        yield row


def _heads_a_table(row: list[Candidate], following: list[Candidate]) -> bool:
    """Whether its texts stand just over short ones, as a table's header does on every page."""
    gap = following[0].box.top - row[0].box.bottom
    are_short = all(len(one.text.split()) < _A_LINE_OF_PROSE for one in following[1:])
    return min(len(row), len(following)) > 1 and are_short and 0 < gap < 2 * row[0].box.height


def _is_a_page_number(
    one: Candidate, row: list[Candidate], nearby: Sequence[NearbyLine], page: int | None
) -> bool:
    """Whether it says that it is one, or is its row's only figure and counts with the pages."""
    if _SAYS_SO.fullmatch(one.text):
        return True
    found = _BARE.fullmatch(one.text)
    has_other_figures = any(
        other != one and not regex.search(r"\p{L}", other.text) for other in row
    )
    if not found or one.is_prominent or has_other_figures:
        return False
    number = _value(found["number"])
    level = (line for line in nearby if line.box.shares_a_row(one.box))
    counts = any(number + line.offset in map(_value, _TOKEN.findall(line.text)) for line in level)
    return number > 0 and (counts or (len(row) == 1 and number == page))


def _value(token: str) -> int:
    if token.isdecimal():
        return int(token[:9])
    return _ROMAN.index(token.lower()) + 1 if token.lower() in _ROMAN else 0


def _recurs(row: list[Candidate], nearby: Sequence[NearbyLine], page: int | None) -> bool:
    """Whether another page has the whole row at its height, with no other number but its own."""
    if any(one.is_prominent for one in row):
        return False
    box = Box.around(one.box for one in row)
    level = (line for line in nearby if line.box.shares_a_row(box))
    for offset, lines in groupby(level, key=lambda line: line.offset):
        theirs = sorted(_TOKEN.findall(_folded(" ".join(line.text for line in lines))))
        if any(sorted(ours) == theirs for ours in _on_another_page(row, offset, page)):
            return True
    return False


def _on_another_page(row: list[Candidate], offset: int, page: int | None) -> Iterator[list[str]]:
    """A row's words as they are, and with each number that may be its page's counted on.

    A number in a short phrase names something, as in "Article 4" or "Invoice 1001".
    """
    found = [(one, token) for one in row for token in _TOKEN.finditer(_folded(one.text))]
    tokens = [token[0] for _, token in found]
    yield tokens
    for index, (one, token) in enumerate(found):
        before, after = token.string[: token.start()], token.string[token.end() :]
        is_apart = _SET_APART.search(before) and _SET_APART.search(after[::-1])
        is_at_an_end = not before or not after
        is_likely = _value(token[0]) == page or (is_at_an_end and len(one.text.split()) > 3)
        is_the_pages = is_apart or _AFTER_PAGE.search(before) or (is_likely and not one.is_bold)
        if token[0].isdecimal() and is_the_pages:
            yield [*tokens[:index], str(_value(token[0]) + offset), *tokens[index + 1 :]]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def labelled_proof(element: Element, box: Box | None, body: Sequence[Box]) -> str:
    """The proof, if any, for what a model called a header or a footer. It says so of true text too.

    `box` is on the upright page, as are those of the page's `body`.
    """
    words = len(element.text.split())
    is_a_sentence = words > _LONGEST_HEADER / 2 and element.text.endswith(".")
    is_a_note = is_a_sentence and not regex.search(r"(?i)©|copyright", element.text)
    if element.kind not in MARGINAL_KINDS or words > _LONGEST_HEADER or is_a_note:
        return ""
    if not box:
        return LABELLED
    column = [other for other in body if other.shares_a_column(box)]
    is_between = any(b.bottom < box.top for b in column) and any(b.top > box.bottom for b in column)
    is_in_the_margin = min(box.bottom, 1 - box.top, 2 * box.right, 2 * (1 - box.left)) <= _MARGIN
    is_a_number = _SAYS_SO.fullmatch(element.text) or _BARE.fullmatch(element.text)
    return LABELLED if not is_between and (is_in_the_margin or is_a_number) else ""


def overlays(words: Sequence[Word], page: Page) -> Iterator[Region]:
    """The layout of what stands among the text: watermarks, line numbers and ruby."""
    lines = page.lines_among(words)
    found: dict[tuple[str, str], list[Word]] = {}
    for line in lines:
        if proof := _watermark_proof(line, page):
            found.setdefault(("watermark", proof), []).extend(line.words)
        elif _PHONETIC.fullmatch(line.type.text) and _is_ruby(line, lines):
            found.setdefault(("ruby", SPELLS), []).extend(line.words)
    for column in _columns_of_numbers(lines):
        if _counts_the_lines(column, page):
            found.setdefault(("line_numbers", COUNTS_LINES), []).extend(column)
    for (subtype, proof), own in found.items():
        yield Region("page_footer", around(own), own, subtype=subtype, left_out=proof)


def _watermark_proof(line: Line, page: Page) -> str:
    own = line.type
    is_slanted = own.turns == SLANTED
    is_an_initial = len(line.text) == 1 and not is_slanted
    if own.is_ocr or is_an_initial or not (is_slanted or own.size > TITLE_SIZE * page.body.size):
        return ""
    if own.tag.artifact == "stamp" and _MARGIN < line.box.centre[1] < 1 - _MARGIN:
        return TAGGED
    if _lies_across_words(line, page):
        return OVERLAID
    copies = (other for other in page.nearby if other.box.gap_to(line.box) < 0)
    recurs = any(comparable(other.text) == comparable(line.text) for other in copies)
    return RECURS if is_slanted and recurs and own.size > TITLE_SIZE * page.body.size else ""


def _lies_across_words(line: Line, page: Page) -> bool:
    """Whether its glyphs lie over the middles of several smaller, level words.

    Words that a bar hides count under grey type, but a heading may stand over white ones.
    """
    own = line.type
    others = [w.box for w in page.words if w.turns != SLANTED and LARGER * w.size < own.size]
    if len(set(own.colour)) == 1 and own.colour[0] > 127:
        others += [box for box in page.hidden if 4 * box.height < own.box.height]
    boxes = as_array(others)
    x, y = (boxes[:, :2] + boxes[:, 2:]).T / 2
    left, top, right, bottom = as_array(ink for word in line.words for ink in word.inks).T[
        ..., None
    ]
    return ((left < x) & (x < right) & (top < y) & (y < bottom)).any(axis=0).sum() > 1


def _is_ruby(line: Line, lines: Sequence[Line]) -> bool:
    """Small phonetic signs that lie along a line of larger ones."""
    own = line.type
    box = own.upright
    below = box._replace(top=box.bottom, bottom=box.bottom + 2 * box.height)
    signs = (word for other in lines if other is not line for word in other.words)
    bases = (word for word in signs if word.size > own.size and not are_alike(word, own))
    return any(below.grown(box.width, 0).holds(word.upright) for word in bases)


def _columns_of_numbers(lines: Sequence[Line]) -> Iterator[list[Word]]:
    """Three or more bare numbers at lines' ends, one under another, that rise in equal steps."""
    ends = {word: None for line in lines for word in (line.words[0], line.words[-1])}
    numbers = (word for word in ends if word.text.isdecimal() and len(word.text) < 5)
    columns: list[list[Word]] = []
    for word in sorted(numbers, key=lambda word: word.box.top):
        column = next((c for c in columns if c[-1].box.shares_a_column(word.box)), None)
        if column is None:
            columns.append(column := [])
        column.append(word)
    for column in columns:
        for step, pairs in groupby(pairwise(column), lambda p: int(p[1].text) - int(p[0].text)):
            run = list(dict.fromkeys(word for pair in pairs for word in pair))
            if step > 0 and len(run) > 2:
                yield run


def _counts_the_lines(numbers: list[Word], page: Page) -> bool:
    """Whether they stand clear of a text and count its lines, those that wrap as well.

    Prices and an invoice's positions count entries, each of which begins anew.
    """
    box = around(numbers)
    level = box._replace(left=0, right=1)
    own = set(numbers)
    lines = page.lines_among([w for w in page.words if w not in own and level.holds(w.box)])
    if any(line.box.shares_a_column(box) and not line.type.turns for line in lines):
        return False
    rows = in_rows(lines)
    places = [
        n for n, row in enumerate(rows) if any(row[0].box.shares_a_row(w.box) for w in numbers)
    ]
    step = int(numbers[1].text) - int(numbers[0].text)
    if 2 * sum(after - before == step for before, after in pairwise(places)) < len(places) - 1:
        return False
    prose = [row[0] for row in rows if len(row) == 1]
    margin = max((line.box.right for line in prose), default=0)
    wrapped = [
        line
        for above, line in pairwise(prose)
        if runs_on(above, line)
        and len(above.words) >= _A_LINE_OF_PROSE
        and above.box.right + line.words[0].box.width + line.box.height > margin
    ]
    return len(wrapped) >= max(len(rows) / 4, 2)
