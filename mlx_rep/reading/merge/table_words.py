"""Which of a page's free words are a table's."""

from __future__ import annotations

from itertools import pairwise

from rapidfuzz.distance import Indel

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.merge.alignment import letters_of
from mlx_rep.reading.source import SLACK, PageSource
from mlx_rep.reading.source.lines import around, in_reading_order, lines_of, rows_of_words
from mlx_rep.result.elements import Box, Element

_LONGEST_LABEL = 6  # Words.


def table_words(table: Element, free: list[Word], source: PageSource) -> list[Word]:
    """The words in a table's box. If they aren't its own, those around where its text stands."""
    read = [letters for piece in table.text.split() if (letters := letters_of(piece))]
    written = set(read)
    aside = ("watermark", "ruby")
    free = [
        w for w in free if source.furniture.get(w) not in aside or letters_of(w.text) in written
    ]
    inside = _inside(table.box, free, source) if table.box else []
    if inside and (not read or any(letters_of(word.text) in written for word in inside)):
        return inside
    ordered = in_reading_order(free)
    runs = Indel.opcodes(read, [letters_of(word.text) for word in ordered]).as_matching_blocks()
    found = [word for run in runs if run.size > 1 for word in ordered[run.b : run.b + run.size]]
    return _inside(around(found), free, source) if len(found) > len(read) / 4 else inside


def _inside(box: Box, words: list[Word], source: PageSource) -> list[Word]:
    """A line that is mostly inside comes whole."""
    box = box.grown(SLACK, SLACK / 2)
    lines = lines_of(words, source.aspect)
    return [w for line in lines for w in line.words if box.holds(w.box) or box.holds(line.box)]


def grown_table(
    table: Element, own: list[Word], free: list[Word], source: PageSource
) -> list[Word]:
    """The free words of the columns and rows that a table's box stopped short of."""
    if not own:
        return []
    written = set(map(letters_of, table.text.split()))
    others = set(source.words).difference(own, free)
    free = [
        word for word in free if word not in source.furniture or letters_of(word.text) in written
    ]
    columns = _columns_beside(own, free, source)
    own = own + columns
    box = around(own)
    band = box._replace(top=0, bottom=1).grown(10 * SLACK, 0)
    taken = set(columns)
    rows = rows_of_words(word for word in free if band.holds(word.box) and word not in taken)
    pitch = 1.5 * box.height / len(rows_of_words(own))
    below = [row for row in rows if row[0].box.centre[1] >= box.top]
    above = [row for row in rows if row[0].box.centre[1] < box.top]
    for row in [*below, *reversed(above)]:
        place = around(row)
        grown = Box.around([box, place])
        gaps = (b.box.left - a.box.right for a, b in pairwise(row))
        has_cells = any(gap * source.aspect > 1.5 * place.height for gap in gaps)
        is_read = all(letters_of(word.text) in written for word in row)
        is_next = max(place.top - box.bottom, box.top - place.bottom) < pitch
        is_wanted = is_next and (has_cells or is_read)
        overruns = is_wanted and any(grown.holds(w.box) and not box.holds(w.box) for w in others)
        if box.top < place.centre[1] < box.bottom or (is_wanted and not overruns):
            columns += row
            box = grown
    return columns


def _columns_beside(own: list[Word], free: list[Word], source: PageSource) -> list[Word]:
    """Short free lines beside a table are its own, if most of its rows have one."""
    box = around(own)
    rows = [row[0].box for row in rows_of_words(own)]
    found = []
    for side in (box._replace(left=0, right=box.left), box._replace(left=box.right, right=1)):
        lines = lines_of([word for word in free if side.holds(word.box)], source.aspect)
        level = [row for row in rows if any(row.shares_a_row(line.box) for line in lines)]
        is_short = all(len(line.words) <= _LONGEST_LABEL for line in lines)
        if is_short and len(level) > max(len(rows) / 2, 2):
            found += [word for line in lines for word in line.words]
    return found
