"""Words that line up as a table does: by their gaps, level rules, or the order of their drawing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product
from statistics import median

from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout.drawn_rows import Row, runs_of_rows
from mlx_rep.reading.layout.lists import is_a_bullet, marker_of
from mlx_rep.reading.layout.paragraphs import Paragraph, ParagraphBuilder
from mlx_rep.reading.layout.text_lines import LABEL, runs_on, text_lines
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import (
    Line,
    around,
    in_rows,
    is_mostly,
)
from mlx_rep.result.elements import Box

_FEWEST_ROWS = 3
_LONGEST_CELL = 4  # Words, in the median. Longer ones side by side are columns of prose.
_NARROWEST_COLUMN = 20  # Letters in a line of prose.
_A_HEADING = 1.35  # Times the body's size.
_LONGEST_ADDRESS = 6  # Lines.
_TALLEST_HEADER = 3  # Lines.
_MOST_OF_A_PAGE = 0.6
# Of the page.
SAME_RULE = 0.005
_SHORTEST_RULE = 0.15


def aligned_words(words: Sequence[Word], page: Page) -> list[list[Word]]:
    """The words of each table that no grid of rules cuts into cells."""
    lines = text_lines(words, page)
    if all(len(row) == 1 for row in in_rows(lines)):
        return []
    blocks = ParagraphBuilder(lines, page).paragraphs()
    tables = list(_by_gaps(lines, blocks, page))
    drawn = () if page.is_read_by_ocr else _as_drawn(lines, blocks)
    ruled = list(_between_rules(lines, page))
    for box in (*ruled, *drawn):
        parts = [table for table in tables if around(table).gap_to(box) < 0]
        taken = {word for part in parts for word in part}
        whole = [word for word in words if word in taken or box.holds(word.box)]
        tables = [*(table for table in tables if table not in parts), whole]
    tables = [_without_prose(table, page) for table in tables]
    return [
        table
        for table in filter(None, tables)
        if any(box.holds(around(table)) for box in ruled)
        or not _are_two_texts(in_rows(text_lines(table, page)))
    ]


def _without_prose(words: list[Word], page: Page) -> list[Word]:
    """Without the lone lines under a table that run across most of it."""
    rows = in_rows(page.lines_among(words))
    width = around(words).width
    last = max((at for at, row in enumerate(rows) if len(row) > 1), default=-1)
    is_prose = [
        at > last and row[0].box.width > _MOST_OF_A_PAGE * width for at, row in enumerate(rows)
    ]
    end = is_prose.index(True) if any(is_prose) else len(rows)
    kept = {word for row in rows[:end] for line in row for word in line.words}
    return [word for word in words if word in kept]


def _as_drawn(lines: list[Line], blocks: list[Paragraph]) -> Iterator[Box]:
    """The tables that the PDF draws row by row, however long their cells."""
    code = {line for block in blocks if block.is_code for line in block.lines}
    for rows in runs_of_rows(lines):
        box = Box.around(row.box for row in rows)
        is_code = sum(code.issuperset(row.lines) for row in rows) > len(rows) / 2
        if len(rows) < _FEWEST_ROWS or is_code or _is_a_list(rows) or _is_prose(rows):
            continue
        if not _is_beside_a_margin(rows, lines):
            yield box


def _is_a_list(rows: list[Row]) -> bool:
    """Whether each row is one text, with a bullet, a number or a reference's key beside it."""

    def is_a_label(cell: list[Line]) -> bool:
        text = "".join(word.text for line in cell for word in line.words)
        return text.isdigit() or bool(LABEL.fullmatch(text)) or text[0] + text[-1] in ("[]", "()")

    firsts = (row.cells[0] for row in rows)
    lasts = (row.cells[-1] for row in rows)
    has_labels = all(map(is_a_label, firsts)) or all(map(is_a_label, lasts))
    return has_labels and median(len(row.cells) for row in rows) == 2


def _is_prose(rows: list[Row]) -> bool:
    """Whether they are columns of prose, which some PDFs draw line by line across the page."""
    has_single_lines = all(len(cell) == 1 for row in rows for cell in row.cells)
    lengths = (sum(len(word.text) for word in row.lines[0].words) for row in rows)
    pairs = (pair for one, two in pairwise(rows) for pair in product(one.cells, two.cells))
    ends = ((above[-1], below[0]) for above, below in pairs)
    rows_run_on = sum(a.box.shares_a_column(b.box) and runs_on(a, b) for a, b in ends) >= len(rows)
    return (has_single_lines or rows_run_on) and median(lengths) > _NARROWEST_COLUMN


def _is_beside_a_margin(rows: list[Row], lines: list[Line]) -> bool:
    """Whether the first cells are notes in a margin, since the page's text begins at the second."""
    own = {line for row in rows for line in row.lines}
    edge = min(row.gutters[0].right for row in rows)
    others = [line.box for line in lines if line not in own and len(line.words) > _LONGEST_CELL]
    flush = sum(abs(box.left - edge) < SAME_RULE for box in others)
    return flush > sum(box.left < edge - SAME_RULE for box in others)


def _by_gaps(every_line: list[Line], blocks: list[Paragraph], page: Page) -> Iterator[list[Word]]:
    """The words of each run of rows that have several short cells, outside the page's prose."""
    prose: list[Paragraph] = []
    lines: list[Line] = []
    figures = [line.box for line in every_line if has_no_letter(line.words)]
    following = dict(pairwise(every_line))
    for block in blocks:
        count = len(block.lines)
        is_long = count > 1 and (block.is_code or len(block.words) > (_LONGEST_CELL + 1) * count)
        is_long = is_long and not all(_has_one_after(line.box, figures) for line in block.lines)
        is_long = is_long and not _leads_to_a_figure(block, following)
        if is_long or block.words[0].size > _A_HEADING * page.body.size:
            prose.append(block)
        else:
            lines += block.lines
    boxes = [around(block.words) for block in prose]
    between = _between_prose(every_line, set(lines), prose)
    stretches = (column for stretch in between for column in _in_columns(stretch))
    for run in (run for stretch in stretches for run in _runs(in_rows(stretch), boxes)):
        while run and len(run[-1]) == 1 and not _is_wrapped(run):
            run.pop()
        several = [row for row in run if len(row) > 1 and not all(map(marker_of, row))]
        lengths = [len(line.words) for row in several for line in row[1:]]
        is_enough = len(several) >= _FEWEST_ROWS or sum(len(row) > 2 for row in several) > 1
        if is_enough and median(lengths) <= _LONGEST_CELL:
            yield [word for row in run for line in row for word in line.words]


def _between_prose(lines: list[Line], short: set[Line], prose: list[Paragraph]) -> list[list[Line]]:
    """The short lines, parted wherever the PDF draws a paragraph, as from column to column."""
    starts = {block.lines[0] for block in prose}
    stretches: list[list[Line]] = [[]]
    for line in lines:
        if line in starts:
            stretches.append([])
        elif line in short:
            stretches[-1].append(line)
    return stretches


def _in_columns(lines: list[Line]) -> list[list[Line]]:
    """The lines, parted where the PDF goes up from one column of rows to begin the next."""

    def has_rows(part: list[Line]) -> bool:
        return sum(len(row) > 1 for row in in_rows(part)) >= _FEWEST_ROWS

    rises = (at for at in range(1, len(lines)) if lines[at].box.bottom < lines[at - 1].box.top)
    at = max(rises, key=lambda at: lines[at - 1].box.top - lines[at].box.top, default=0)
    before = lines[:at]
    after = lines[at:]
    if not has_rows(before) or not has_rows(after):
        return [lines]
    column = Box.around(line.box for line in after)
    if any(column.gap_to(line.box) < 0 for line in before):
        return [lines]
    return [*_in_columns(before), *_in_columns(after)]


def _between_rules(lines: list[Line], page: Page) -> Iterator[Box]:
    """The tables that have only level rules of one length: over a header, under it, and below.

    Their cells may be as long as prose. A caption or a paragraph between two rules ends one.
    """
    for rules in (rules for rules in _like_rules(page) if len(rules) > 2):
        bands = [Box.around(pair) for pair in pairwise(rules)]
        rows = {band: in_rows(_lines_in(band, lines)) for band in bands}
        filled = [band for band in bands if rows[band]]  # Double rules have nothing between them.
        for are_cells, group in groupby(filled, key=lambda band: _are_cells(rows[band], band)):
            header, *body = group
            if are_cells and body and len(rows[header]) <= _TALLEST_HEADER:
                yield Box.around([header, *body])


def _lines_in(box: Box, lines: list[Line]) -> list[Line]:
    return [line for line in lines if box.holds(line.box)]


def _like_rules(page: Page) -> list[list[Box]]:
    """The level rules in groups that have the same ends, each from the top down."""
    groups: list[list[Box]] = []
    level = (rule for rule in page.drawings.rules if rule.width > _SHORTEST_RULE)
    for rule in sorted(level, key=lambda rule: rule.top):
        for group in groups:
            if abs(group[0].left - rule.left) + abs(group[0].right - rule.right) < 2 * SAME_RULE:
                group.append(rule)
                break
        else:
            groups.append([rule])
    return groups


def _are_cells(rows: list[list[Line]], band: Box) -> bool:
    """Whether texts stand side by side in a band, with few lines running through their gap.

    A gap down the middle of a whole page only parts its columns.
    """
    lines = [line.box for row in rows for line in row]
    if any(max(band.left - box.left, box.right - band.right) > SAME_RULE for box in lines):
        return False
    gaps = {after.box.left - SAME_RULE for row in rows for after in row[1:]}
    if band.height > _MOST_OF_A_PAGE:
        gaps = {gap for gap in gaps if abs(gap - band.centre[0]) > band.width / 20}
    crossings = (sum(box.left < gap < box.right for box in lines) for gap in gaps)
    return any(count <= len(rows) // 10 for count in crossings)


def has_no_letter(words: Sequence[Word]) -> bool:
    return not any(character.isalpha() for word in words for character in word.text)


def _has_one_after(line: Box, figures: list[Box]) -> bool:
    return any(box.left > line.right and box.shares_a_row(line) for box in figures)


def _is_wrapped(rows: list[list[Line]]) -> bool:
    """Whether the last row is only the rest of a cell: it stands closer than the rows do."""
    steps = [below[0].box.top - above[0].box.top for above, below in pairwise(rows)]
    return (
        len(rows[-2]) > 1
        and steps[-1] < 0.8 * max(steps)
        and len(rows[-1][0].words) < _LONGEST_CELL
    )


def _runs(rows: list[list[Line]], prose: list[Box]) -> list[list[list[Line]]]:
    """Rows of several lines that follow closely. A lone line may stand among them, in a column."""
    runs: list[list[list[Line]]] = [[]]
    whole = Box(0, 0, 0, 0)
    for row in rows:
        box = Box.around(line.box for line in row)
        grown = Box.around([whole, box])
        is_near = box.top - whole.bottom < 2 * row[0].box.height
        is_clear = not any(other.gap_to(grown) < -SAME_RULE for other in prose)
        last = next((other for other in reversed(runs[-1]) if len(other) > 1), [])
        is_in_a_column = len(row) > 1 or sum(box.shares_a_column(o.box) for o in last) < 2
        is_a_subheading = box.width < whole.width / 3 and is_mostly("bold", row[0].words)
        if runs[-1] and is_near and is_clear and (is_in_a_column or is_a_subheading):
            runs[-1].append(row)
            whole = grown
        else:
            is_sound = len(row) > 1 and not any(other.gap_to(box) < -SAME_RULE for other in prose)
            runs.append([row] if is_sound else [])
            whole = box
    return runs


def _are_two_texts(rows: list[list[Line]]) -> bool:
    """Whether two columns are texts of their own: two addresses, or a CV's entries and dates."""
    pairs = [row for row in rows if len(row) == 2]
    if max(map(len, rows)) != 2:
        return False
    has_items = any(is_a_bullet(row[0].words[0]) for row in rows if len(row) == 1)
    has_a_header = is_mostly("bold", rows[0][-1].words) and not is_mostly(
        "bold", pairs[-1][1].words
    )
    are_phrases = all(
        2 * sum(len(line.words) > 1 for line in own) > len(own) for own in zip(*pairs)
    )
    has_figures = any(line.text[-1].isdigit() for line in pairs[len(pairs) // 2])
    is_short = len(pairs) >= len(rows) - 1 and len(rows) <= _LONGEST_ADDRESS
    are_addresses = is_short and are_phrases and not has_a_header and not has_figures
    return has_items or are_addresses or _are_out_of_step(pairs)


def _are_out_of_step(pairs: list[list[Line]]) -> bool:
    """Whether each column has a spacing of its own, so that no two rows are level alike."""
    tenth = pairs[0][0].box.height / 10 or 1
    offsets = {round((one.baseline - two.baseline) / tenth) for one, two in pairs}
    return len(offsets) == len(pairs) >= _FEWEST_ROWS and not pairs[0][0].type.is_ocr


def _leads_to_a_figure(block: Paragraph, following: dict[Line, Line]) -> bool:
    """Whether the PDF goes on from a few lines to a figure beside them, as from cell to cell."""
    box = around(block.words)
    after = (following[line] for line in block.lines if line in following)
    figures = [line.box for line in after if has_no_letter(line.words)]
    return len(block.lines) <= _LONGEST_CELL and _has_one_after(box, figures)
