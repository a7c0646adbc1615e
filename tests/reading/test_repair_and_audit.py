"""The repairs and the audit, on pages built by hand."""

from dataclasses import replace

import pytest
from PIL import Image, ImageDraw, ImageFont

from mlx_rep import Cell, Doubt, Element
from mlx_rep.reading.page import Page
from mlx_rep.reading.recognise.reading import PageReading, TokenScore
from mlx_rep.reading.recognise.repair.duplicates import drop_duplicates, drop_repeated_rows
from mlx_rep.reading.recognise.repair.missed_ink import read_missed_ink
from mlx_rep.reading.recognise.repair.refusals import drop_refusal
from mlx_rep.reading.recognise.repair.second_looks import Look
from mlx_rep.reading.recognise.repair.second_model import ask_second_model
from mlx_rep.reading.recognise.repair.short_elements import reread_short_elements
from mlx_rep.reading.verify.doubts import doubts_of, weak_boxes
from mlx_rep.result.elements import Box, table
from tests.reading.sheets import FIRST, SECOND, SIZE, THIRD, scanned, sheet

LINES = [(100, FIRST), (120, SECOND), (140, THIRD)]
SOURCE = Page(sheet(*LINES))
ALL = Box(0.09, 0.195, 0.75, 0.305)
GOODS = ["Anchor with chain", "Mooring line", "Signal lantern", "Fender and cover", "Bilge pump"]
ROWS = [[name, f"K{n}", str(7 * n), f"{n}1.50"] for n, name in enumerate(GOODS, 1)]
TABLE_BOX = Box(0.09, 0.19, 0.9, 0.35)


def at(top, text, kind="text", **fields):
    return Element(
        kind, text, (0.09, top / 500, 0.75, (top + 11) / 500), start=top, end=top + 10, **fields
    )


def table_of(rows):
    return table(
        (Cell(t, y, x) for y, row in enumerate(rows) for x, t in enumerate(row)), box=TABLE_BOX
    )


def drawn_table(rows):
    page = Image.new("RGB", SIZE, "white")
    for y, row in enumerate(rows):
        for left, text in zip((100, 450, 600, 750), row):
            ImageDraw.Draw(page).text(
                (left, 280 + 200 * y / len(rows)), text, 0, ImageFont.load_default(16)
            )
    return Page(page)


class Eyes:
    """A rereader that sees the lines of `LINES` in any box, or else says what it is told to."""

    def __init__(self, can_point=True, confidence=-0.01, says=None, repeats=False):
        self.repeats = repeats
        self.can_point, self.confidence, self.says, self.looks = can_point, confidence, says, 0

    def point(self, box, kind="text"):
        self.looks += 1
        seen = " ".join(text for top, text in LINES if box.top < (top + 5) / 500 < box.bottom)
        said = (
            self.says if isinstance(self.says, Element) else Element("text", self.says or seen, box)
        )
        return Look((said,), self.confidence, self.repeats)
        yield

    crop = point


def finished(task):
    with pytest.raises(StopIteration) as end:
        next(task)
    return end.value.value


def texts(page):
    return [element.text for element in page.elements]


def kinds(page, source=SOURCE, of_the_answer=()):
    return [doubt.kind for doubt in doubts_of(page, source, of_the_answer)]


@pytest.mark.parametrize(
    ("eyes", "is_mended"),
    [
        (Eyes(), True),
        (Eyes(can_point=False), True),
        (Eyes(confidence=-1), False),
        (Eyes(says=FIRST), False),
    ],
    ids=["pointed", "cropped", "unsure", "old words"],
)
def test_a_patch_is_taken_only_if_it_is_sure_and_new(eyes, is_mended):
    page = finished(read_missed_ink(PageReading((at(*LINES[0]), at(*LINES[2]))), SOURCE, eyes))
    assert texts(page) == ([FIRST, SECOND, THIRD] if is_mended else [FIRST, THIRD])
    assert kinds(page, SOURCE) == ([] if is_mended else ["unread"])


def test_mending_does_not_split_a_list():
    items = (
        at(*LINES[0], "list_item", marker="1.", starts_list=True),
        at(*LINES[2], "list_item", marker="2."),
    )
    page = finished(read_missed_ink(PageReading(items), SOURCE, Eyes()))
    assert [(e.kind, e.marker, e.starts_list) for e in page.elements] == [
        ("list_item", "1.", True), ("list_item", "2.", False), ("list_item", "3.", False),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "source", [SOURCE, Page(scanned(sheet(*LINES), back=0))], ids=["clean", "scan"]
)
@pytest.mark.parametrize(
    "old",
    [Element("code"), Element("picture"), Element("text", FIRST), table([])],
    ids=lambda e: e.kind,
)
def test_a_box_with_too_little_text_is_read_again_or_doubted(old, source):
    page = PageReading((replace(old, box=ALL.grown(0.01, 0.012)),))
    assert ("partial" if old.text else "unread") in kinds(page, source)
    mended = finished(reread_short_elements(page, source, Eyes()))
    assert " ".join(texts(mended)).strip() == f"{FIRST} {SECOND} {THIRD}"
    assert mended.elements[-1].origin == "mended"


@pytest.mark.parametrize(
    "eyes", [Eyes(confidence=-1), Eyes(says=SECOND * 3), Eyes(says=FIRST * 40)]
)
def test_a_second_reading_that_is_unsure_or_other_or_endless_is_refused(eyes):
    page = PageReading((Element("text", FIRST, ALL),))
    assert finished(reread_short_elements(page, SOURCE, eyes)) == page


def test_a_table_with_half_its_rows_is_read_from_a_crop():
    page = finished(
        reread_short_elements(
            PageReading((table_of(ROWS[:2]),)), drawn_table(ROWS), Eyes(says=table_of(ROWS))
        )
    )
    assert page.elements[0].cells == table_of(ROWS).cells


def test_a_whole_reading_and_a_drawing_cost_no_second_look():
    drawing = sheet(*LINES)
    ImageDraw.Draw(drawing).ellipse((200, 700, 700, 1100), "grey", "black", 9)
    page = PageReading(
        (*(at(*line) for line in LINES), Element("picture", box=(0.2, 0.5, 0.7, 0.8)))
    )
    eyes, source = Eyes(), Page(drawing)
    for check in (reread_short_elements, read_missed_ink):
        assert finished(check(page, source, eyes)) == page
    assert (eyes.looks, kinds(page, source)) == (0, [])


def test_rereads_go_but_like_items_that_share_a_box_stay():
    page = drop_duplicates(PageReading((*(at(*line) for line in LINES), at(*LINES[0]))), SOURCE)
    assert (texts(page), kinds(page)) == ([FIRST, SECOND, THIRD], ["dropped"])
    items = PageReading((Element("list_item", FIRST, ALL),) * 3)
    assert drop_duplicates(items, Page(sheet(*((top, FIRST) for top, _ in LINES)))) == items


def test_rows_that_were_read_three_times_go_unless_the_page_has_them():
    page = drop_repeated_rows(PageReading((table_of(ROWS * 3),)), drawn_table(ROWS))
    assert (page.elements[0].cells, kinds(page, drawn_table(ROWS))) == (
        table_of(ROWS).cells,
        ["dropped"],
    )
    honest = PageReading((table_of(ROWS * 2),))
    assert drop_repeated_rows(honest, drawn_table(ROWS * 2)) == honest
    unplaced = PageReading((replace(table_of(ROWS * 3), box=None),))
    assert kinds(drop_repeated_rows(unplaced, SOURCE)) == ["repeat"]


def test_a_sentence_that_is_said_twice_is_doubted_unless_there_is_ink_for_it():
    page = PageReading((Element("text", f"{FIRST}. {SECOND}. {SECOND}.", ALL),))
    assert kinds(page, Page(sheet(*LINES[:2]))) == ["repeat"]
    assert kinds(page, Page(sheet(*LINES[:2], (140, SECOND)))) == []


def test_a_column_that_is_out_of_place_is_doubted():
    shifted = [[*row[1:], row[0]] for row in ROWS]
    assert kinds(PageReading((table_of(shifted),)), drawn_table(ROWS)) == ["columns"]
    assert kinds(PageReading((table_of(ROWS),)), drawn_table(ROWS)) == []


def test_a_refusal_goes_unless_the_page_says_it():
    sorry = "I'm sorry, I can't help with that."
    page = PageReading((Element("text", sorry),))
    assert (texts(dropped := drop_refusal(page, SOURCE)), kinds(dropped)) == (
        [],
        ["dropped", "unread"],
    )
    assert drop_refusal(page, Page(sheet((100, sorry)))) == page


@pytest.mark.parametrize(("logprob", "doubts"), [(-0.2, ["unsure"]), (-0.01, [])])
def test_an_element_that_the_model_was_unsure_of_is_doubted(logprob, doubts):
    page = PageReading(tuple(at(*line) for line in LINES), scores=(TokenScore(105, logprob),) * 50)
    assert kinds(page, SOURCE) == doubts


def test_faint_ink_and_a_short_reading_with_no_boxes_are_doubted():
    faint = Page(sheet(*LINES, ink=215))
    assert kinds(PageReading((at(*LINES[0]),)), faint) == ["faint"]
    assert kinds(PageReading((Element("text", FIRST),)), SOURCE) == ["unread"]
    assert kinds(PageReading(tuple(Element("text", t) for _, t in LINES)), SOURCE) == []


@pytest.mark.parametrize(
    ("text", "doubts"), [("<x_0.1><y_0.2>Tides<x_0.3>", ["markup"]), ("a <b> c", [])]
)
def test_markup_that_is_not_known_is_doubted(text, doubts):
    assert kinds(PageReading((Element("text", text),)), Page(sheet((100, "Tides")))) == doubts


@pytest.mark.parametrize(
    ("origin", "doubts"),
    [
        ("model", ["loop", "repeat", "length"]),
        ("text-layer", ["loop", "length"]),
        ("second-model", ["length"]),
    ],
)
def test_a_doubt_of_the_guard_is_settled_by_what_replaced_its_text(origin, doubts):
    given = [Doubt(kind, "", 100, 105) for kind in ("loop", "repeat", "length")]
    page = PageReading(tuple(at(*line, origin=origin) for line in LINES))
    assert kinds(page, SOURCE, given) == doubts


@pytest.mark.parametrize(
    ("eyes", "is_kept"),
    [(Eyes(), True), (Eyes(confidence=-0.22), False), (Eyes(says=FIRST[:20]), False)],
    ids=["surer", "less sure", "shorter"],
)
def test_a_second_models_reading_is_kept_only_if_it_is_better(eyes, is_kept):
    misread = at(100, FIRST.replace("vessel", "vassal"), "section_header")
    page = PageReading((misread, at(*LINES[1])), scores=(TokenScore(105, -0.2),) * 9)
    page = finished(ask_second_model(page, SOURCE, eyes, weak_boxes(page, [])))
    better = replace(misread, text=FIRST, origin="second-model")
    assert page.elements[0] == (better if is_kept else misread)
    assert eyes.looks == 1


@pytest.mark.parametrize(("first", "is_taken"), [(FIRST[:-1] + "x", True), (FIRST[:20], False)])
def test_a_second_reading_that_repeats_is_taken_only_if_the_first_agrees(first, is_taken):
    page = PageReading((old := at(100, first),))
    page = finished(ask_second_model(page, SOURCE, Eyes(repeats=True), [old.box]))
    assert texts(page) == [FIRST if is_taken else first]
