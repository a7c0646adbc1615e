"""A page's reading order: from the gaps between its regions, or a model's with more put in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise, starmap

from mlx_rep.reading.layout.lists import put_among, set_levels
from mlx_rep.reading.layout.region import Region
from mlx_rep.reading.page.lines import typical
from mlx_rep.reading.text import is_right_to_left
from mlx_rep.result.elements import Box, Element

_OVERLAP = 0.003  # Of the page. Boxes that share less still have a gap between them.
_A_VALUE = 2  # Words, at most.


def in_page_order(regions: Sequence[Region], dividers: Sequence[Box] = ()) -> list[Region]:
    """Headers, then each column from the top down, then footers.

    No column goes on past one of the `dividers`, which are level lines, unless its text does.
    """
    body = [region for region in regions if not region.left_out]
    texts = [region for region in body if region.words]
    # A picture that lies under text or across columns says nothing of the order.
    floats = [
        r for r in body if not r.words and any(r.box.gap_to(t.box) < -_OVERLAP for t in texts)
    ]
    flow = [region for region in body if region not in floats]
    stand_ins = {replace(region, box=_clear_of_floats(region, flow)): region for region in flow}
    clear = [line for line in dividers if all(line.gap_to(r.box) > 0 for r in stand_ins)]
    is_mirrored = is_right_to_left("".join(region.text for region in texts))
    cut = _ordered([*stand_ins, *(Region("divider", line, []) for line in clear)], is_mirrored)
    ordered = [stand_ins[region] for region in cut if region in stand_ins]
    for picture in floats:
        ordered.insert(_place_of_float(picture.box, [region.box for region in ordered]), picture)
    _unlabel_runs_of_headings(ordered)
    set_levels(ordered)
    aside = sorted(
        (r for r in regions if r.left_out), key=lambda r: (round(r.box.top, 2), r.box.left)
    )
    headers = [region for region in aside if region.kind == "page_header"]
    return [*headers, *ordered, *(region for region in aside if region not in headers)]


def _place_of_float(picture: Box, boxes: Sequence[Box]) -> int:
    """Before the first text that lies on it, or else above or below the first that it meets."""
    held = (at for at, box in enumerate(boxes) if picture.holds(box))
    met = (at + (box.top < picture.top) for at, box in enumerate(boxes) if picture.gap_to(box) < 0)
    return next(held, next(met, 0))


def _unlabel_runs_of_headings(regions: list[Region]) -> None:
    """A heading has something under it, so three in a row in one type are only bold lines."""

    def heading_type(region: Region) -> object:
        word = typical(region.words) if region.kind == "section_header" else None
        return word and not word.tag.heading_level and (word.fonts[0].name, round(word.size, 1))

    for own_type, group in groupby(regions, key=heading_type):
        run = list(group)
        for region in run if own_type and len(run) > 2 else ():
            region.kind = "text"
            region.level = 0


def _clear_of_floats(region: Region, others: Sequence[Region]) -> Box:
    """The part of a paragraph's box that lies beside any table or other text that it runs round."""
    box = region.box
    for other in others if region.kind == "text" and _has_several_lines(region) else ():
        is_smaller = other.cells or len(other.words) < len(region.words)
        if is_smaller and box.gap_to(other.box) < -_OVERLAP:
            sides = box._replace(right=other.box.left), box._replace(left=other.box.right)
            wider = max(sides, key=lambda side: side.width)
            box = wider if wider.width > box.width / 4 else box
    return box


def _ordered(regions: list[Region], is_mirrored: bool) -> list[Region]:
    """Cut into columns if it has them, else into bands. Bands with like columns stay together."""
    if len(regions) < 2:
        return regions
    groups = _cut(regions, across=True)[:: -1 if is_mirrored else 1]
    if not _are_columns(groups):
        bands = _joined(_cut(regions, across=False))
        groups = bands if len(bands) > 1 else groups
    if len(groups) == 1:
        return _interlocked(regions, is_mirrored)
    return [region for group in groups for region in _ordered(group, is_mirrored)]


def _interlocked(regions: list[Region], is_mirrored: bool) -> list[Region]:
    """Where no cut goes through, set aside the fewest words that are in the way of the columns."""
    by_size = sorted(regions, key=lambda region: len(region.words))
    for count in range(1, min(len(regions) // 2, 8) + 1):
        rest = by_size[count:]
        if _are_columns(_cut(rest, across=True)):
            ordered = _ordered(rest, is_mirrored)
            for region in sorted(by_size[:count], key=lambda region: region.box.top):
                ordered.insert(_under(region.box, [other.box for other in ordered]), region)
            return ordered
    first = min(regions, key=lambda region: (region.box.top, region.box.left))
    return [first, *_ordered([region for region in regions if region is not first], is_mirrored)]


def _under(box: Box, boxes: Sequence[Box]) -> int:
    """The index after the nearest that is above a box in its column, or before one below."""
    column = [(b.top, at) for at, b in enumerate(boxes) if b.shares_a_column(box)]
    column = column or [(b.top, at) for at, b in enumerate(boxes)]
    above = [pair for pair in column if pair[0] <= box.top + _OVERLAP]
    return max(above)[1] + 1 if above else min(column, default=(0, 0))[1]


def _joined(bands: list[list[Region]]) -> list[list[Region]]:
    joined = bands[:1]
    for band in bands[1:]:
        if _share_columns(joined[-1], band):
            while len(joined) > 1 and _share_columns(joined[-2], joined[-1] + band):
                joined[-2:] = [joined[-2] + joined[-1]]
            joined[-1] = joined[-1] + band
        else:
            joined.append(band)
    return joined


def _share_columns(above: list[Region], below: list[Region]) -> bool:
    """Whether they have columns together, and neither loses one by that."""
    columns = _cut(above + below, across=True)
    parts = (_cut(part, across=True) for part in (above, below))
    return _are_columns(columns) and all(
        len(p) <= len(columns) or not _are_columns(p) for p in parts
    )


def _has_several_lines(region: Region) -> bool:
    words = region.words
    return not words or not words[0].box.shares_a_row(words[-1].box)


def _are_columns(groups: list[list[Region]]) -> bool:
    """Two need running text, or a sentence in common.

    Single lines side by side are labels and their values.
    """

    def has_running_text(group: list[Region]) -> bool:
        texts = (region for region in group if region.kind not in ("section_header", "divider"))
        return any(map(_has_several_lines, texts))

    def runs_on(before: list[Region], after: list[Region]) -> bool:
        last = max(before, key=lambda region: region.box.bottom)
        first = min(after, key=lambda region: region.box.top)
        is_open = has_running_text([last]) and last.text[-1:] not in ".:!?"
        return is_open and first.text[:1].islower() and first.box.bottom < last.box.top

    return sum(map(has_running_text, groups)) > 1 or any(starmap(runs_on, pairwise(groups)))


def _cut(regions: list[Region], across: bool) -> list[list[Region]]:
    """The groups that clear gaps part, from the left or from the top."""

    def span(region: Region) -> tuple[float, float]:
        box = region.box
        return (box.left, box.right) if across else (box.top, box.bottom)

    groups: list[list[Region]] = []
    reach = -1.0
    for region in sorted(regions, key=span):
        start, end = span(region)
        if start > reach - _OVERLAP:
            groups.append([])
        groups[-1].append(region)
        reach = max(reach, end)
    return groups


def inserted(elements: Sequence[Element], new: Element) -> list[Element]:
    """Elements that are in order, with one more in its place."""
    assert new.box
    if new.left_out:
        return put_among(elements, 0 if new.kind == "page_header" else len(elements), new)
    return put_among(elements, index_for(new.box, elements), new)


def index_for(box: Box, elements: Sequence[Element]) -> int:
    """Where a box belongs among elements that are in order: by its row, or else by its column."""
    body = [(e.box, at) for at, e in enumerate(elements) if e.box and e.kind != "page_footer"]
    level = [(b, at) for b, at in body if b.shares_a_row(box) and b.height < 2 * box.height]
    labels = [at for b, at in level if b.right <= box.left and box.width < 1 / 3]
    values = [
        at for b, at in level if b.left >= box.right and elements[at].text.count(" ") < _A_VALUE
    ]
    if labels or values:
        return max(labels) + 1 if labels else min(values)
    if not body:
        return next((at for at, e in enumerate(elements) if e.box), len(elements))
    at = _under(box, [b for b, _ in body])
    # Under a wide element, whatever stands further left comes first: a column, or its own row.
    column = [b for b, _ in body[at:] if b.shares_a_column(box)]
    above = body[max(at - 1, 0)][0]
    for other, _ in body[at:] if at else ():
        is_before = other.top < box.bottom or any(b.top < other.bottom for b in column)
        if other.right > box.left or not other.shares_a_column(above) or not is_before:
            break
        at += 1
    return body[at - 1][1] + 1 if at else body[0][1]


def downwards(elements: Sequence[Element]) -> list[Element]:
    """A model's order, but with each column read from the top where the PDF's words contradict it.

    An element whose box no words bear out keeps its place after the one before it.
    """
    groups: list[tuple[Box | None, list[Element]]] = []
    for element in elements:
        is_flow = element.kind not in (
            "caption",
            "footnote",
            "picture",
            "page_header",
            "page_footer",
        )
        box = element.box if is_flow and element.origin == "text-layer" else None
        if box or not groups:
            groups.append((box, []))
        groups[-1][1].append(element)
    ordered = []
    while groups:
        chosen = 0
        while above := [
            n for n, (box, _) in enumerate(groups) if _is_above(box, groups[chosen][0])
        ]:
            chosen = above[0]
        ordered += groups.pop(chosen)[1]
    return ordered


def _is_above(one: Box | None, other: Box | None) -> bool:
    if not one or not other or one.top >= other.top:
        return False
    return one.bottom < other.top + _OVERLAP and one.grown(-3 * _OVERLAP, 0).shares_a_column(other)
