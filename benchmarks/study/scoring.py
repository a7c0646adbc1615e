"""How far a reading is from a page's known text, and from its known tables."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import lxml.html
from markdown_it import MarkdownIt
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Indel

Place = tuple[int, int, int, int, str]  # First row and column, last row and column, and text.
A_LONG_LINE = 6  # Words.
A_PARAGRAPH = 8  # Words.
ALIKE = 92  # Of 100.


def words(text: str) -> Counter:
    return Counter(_in_order(text))


def error(reading: str, truth: str) -> float:
    """1 - F1 over the two multisets of words: invented, doubled and missing ones all count."""
    return 1 - _f1(words(reading), words(truth))


def whole_lines(reading: str, truth: str) -> list[bool]:
    """For each long line of the truth, whether the reading has it exactly and in one piece."""
    letters = "".join(_in_order(reading))
    lines = (line for line in truth.splitlines() if len(line.split()) >= A_LONG_LINE)
    return ["".join(_in_order(line)) in letters for line in lines]


def cell_score(markdown: str, truth: Iterable[Iterable[Place]]) -> float:
    """ICDAR 2013's: F1 over each cell paired with the next to its right, and the next below."""
    ours = Counter(pair for table in _tables(markdown) for pair in _neighbours(table))
    return _f1(ours, Counter(pair for table in truth for pair in _neighbours(table)))


def heading_score(markdown: str, truth: list) -> list[bool]:
    """For each true heading, whether it stands under the right one.

    A heading that the truth doesn't list, such as a title, is passed over. One may lack a label
    such as "Chapter 5".
    """
    rows = [tuple(row.values()) if isinstance(row, dict) else row for row in truth]
    true = [(level, _letters(text)) for _, level, text in rows]
    ours = []
    for marks, text in re.findall(r"(?m)^(#+) (.*)", markdown):
        own = _letters(re.sub(r"</?\w+>", "", text))
        alike = (name for _, name in true if name.endswith(own) and len(own) > 0.8 * len(name))
        ours += [(len(marks), name) for name in sorted(alike, key=len)[:1]]
    found = set(_with_parents(ours))
    return [pair in found for pair in _with_parents(true)]


def against_a_reference(markdown: str, reference: str) -> dict[str, float]:
    """The likeness of the words in order, and F1 over paragraphs, headings and pairs of cells.

    A kind that the reference lacks has no score.
    """
    ours, theirs = _rendered(markdown), _rendered(reference)
    in_order = (_in_order(html.text_content()) for html in (ours, theirs))
    scores = {"Order": Indel.normalized_similarity(*in_order)}
    for name, find in {"Blocks": _paragraphs, "Headings": _headings}.items():
        if true := find(theirs):
            scores[name] = _f1_of_like_texts(find(ours), true)
    if any(pair for table in _tables(reference) for pair in _neighbours(table)):
        scores["Cells"] = cell_score(markdown, _tables(reference))
    return scores


def _rendered(markdown: str) -> lxml.html.HtmlElement:
    html = MarkdownIt().enable("table").render(markdown)
    spaced = re.sub(r"(?s)<!--.*?-->|<br\W*>|(?=</(?:td|th|p|li|h\d)>)", " ", html)
    return lxml.html.document_fromstring("<body>" + spaced)


def _paragraphs(html: lxml.html.HtmlElement) -> list[str]:
    """With the items of lists, each without those within it."""
    found = []
    for block in html.xpath("//li | //p[not(ancestor::table)]"):
        inline = (part for part in block if part.tag not in ("p", "ul", "ol", "table"))
        own = {*block.xpath("text()"), *(text for part in inline for text in part.itertext())}
        said = _in_order("".join(text for text in block.itertext() if text in own))
        found += [" ".join(said)] * (len(said) >= A_PARAGRAPH)
    return found


def _headings(html: lxml.html.HtmlElement) -> list[str]:
    headings = html.iter(*(f"h{level}" for level in range(1, 7)))
    return list(filter(None, (" ".join(_in_order(one.text_content())) for one in headings)))


def _f1_of_like_texts(ours: list[str], theirs: list[str]) -> float:
    unmatched = list(ours)
    for text in theirs:
        if found := process.extractOne(text, unmatched, scorer=fuzz.ratio, score_cutoff=ALIKE):
            unmatched.remove(found[0])
    return 2 * (len(ours) - len(unmatched)) / (len(ours) + len(theirs))


def _with_parents(headings: list[tuple[int, str]]) -> Iterator[tuple[str, str]]:
    above = [(0, "")]
    for level, text in headings:
        above = [entry for entry in above if entry[0] < level]
        yield text, above[-1][1]
        above.append((level, text))


def _in_order(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower())


def _f1(ours: Counter, theirs: Counter) -> float:
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)


def _tables(markdown: str) -> Iterator[list[Place]]:
    html = lxml.html.document_fromstring("<body>" + MarkdownIt().enable("table").render(markdown))
    for table in html.iter("table"):
        cells, taken = [], set()
        for row, line in enumerate(table.iter("tr")):
            column = 0
            for cell in line:
                while (row, column) in taken:
                    column += 1
                down, across = (int(cell.get(name, 1)) for name in ("rowspan", "colspan"))
                cells.append(
                    (row, column, row + down - 1, column + across - 1, cell.text_content())
                )
                taken |= {(row + y, column + x) for y in range(down) for x in range(across)}
        yield cells


def _neighbours(table: Iterable[Place]) -> Iterator[tuple[str, str, str]]:
    cells = [(*place, _letters(text)) for *place, text in table]
    cells = [cell for cell in cells if cell[4]]
    for top, left, bottom, right, text in cells:
        rightwards = {
            min(met, key=lambda cell: cell[1])
            for row in range(top, bottom + 1)
            if (met := [c for c in cells if c[0] <= row <= c[2] and c[1] > right])
        }
        downwards = {
            min(met)
            for column in range(left, right + 1)
            if (met := [c for c in cells if c[1] <= column <= c[3] and c[0] > bottom])
        }
        yield from ((text, other[4], "right") for other in rightwards)
        yield from ((text, other[4], "below") for other in downwards)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).lower()))
