"""The elements that a page's words make alone, and their order."""

import re

import pytest
from PIL import Image

from mlx_rep.inputs.glyphs import Font
from mlx_rep.inputs.text_layer import Word
from mlx_rep.reading.layout import find_regions
from mlx_rep.reading.page import Page
from mlx_rep.reading.page.lines import around
from mlx_rep.reading.recognise.words import element_of
from mlx_rep.result.elements import Box
from tests.reading.pdfs import LINES, bar, lines, page_of, read_fast, source_of, write

WRITTEN = [write(*line) for line in LINES]
TEXTS = [text for _, text in LINES]
FULL = "The dues are paid at the office on the north quay, on any working day, to"
PARAGRAPH = [FULL, *["the clerk who keeps the book of arrivals and the list of all the berths"] * 2]


def laid_out(*contents):
    (page,) = read_fast(page_of(*contents)).pages
    assert not page.doubts
    return page


def cells_in(page):
    return [cell.text for element in page.elements for cell in element.cells]


def said_in(page):
    return [(element.kind, element.text) for element in page.elements]


def column(name, top, left):
    said = [f"The {name} berths are let by the", "week to boats that carry their", "own lines."]
    return lines(top, said, left=left)


def berths_in(page):
    return re.findall(r"The (\w+) berths", page.markdown)


def test_columns_are_read_in_turn_whatever_order_they_were_drawn_in():
    east = [*column("east", 100, 280), *column("east", 150, 280)]
    west = [*column("west", 100, 50), *column("west", 150, 50)]
    page = laid_out(*east, write(60, TEXTS[0]), *west)
    assert [e.text.split()[1] for e in page.elements] == ["total", "west", "west", "east", "east"]


@pytest.mark.parametrize("divider", ["40 470 420 1 re f\n", bar(160, 40, 420, colour=0.8)])
def test_no_column_goes_on_past_a_rule_or_a_banner(divider):
    above = [*column("north", 100, 50), *column("east", 100, 280)]
    below = [*column("south", 200, 50), *column("west", 200, 280)]
    assert berths_in(laid_out(*above, *below)) == ["north", "south", "east", "west"]
    parted = laid_out(*above, divider, *below)
    assert berths_in(parted) == ["north", "east", "south", "west"]


def test_a_large_heading_is_no_column_beside_the_text_above_it():
    said = ["and so the berths are let by the", "week to boats that carry their", "own lines."]
    heading = write(200, "Summary", font="B", size=20)
    assert laid_out(*lines(100, said, left=280), heading).markdown.endswith("## Summary")


def test_prose_in_a_frame_with_a_title_bar_is_no_table():
    frame = [f"{x} 590 {width} 30 re S\n" for x, width in ((40, 100), (140, 100), (240, 220))]
    titles = [write(62, text, x) for text, x in (("Check", 50), ("Five", 150), ("Berths", 250))]
    prose = [*column("north", 100, 50), *column("south", 150, 50), *column("east", 100, 280)]
    page = laid_out(*frame, "40 400 420 190 re S\n", *titles, *prose)
    assert not any(element.cells for element in page.elements)
    assert berths_in(page) == ["north", "south", "east"]


def level_rules(*tops):
    return [f"45 {700 - 1.4 * top} 410 0.6 re f\n" for top in tops]


def test_the_rules_of_a_pages_head_and_foot_make_no_table_of_its_columns():
    head = [write(24, "Harbour news", 50), write(24, "Spring issue", 260)]
    prose = [*column("north", 60, 50), *column("east", 60, 260)]
    page = laid_out(*level_rules(20, 40, 480), *head, *prose)
    assert not any(element.cells for element in page.elements)


@pytest.mark.parametrize("bottom", [165, 480])
def test_three_level_rules_make_a_table_however_long_its_cells(bottom):
    rows = [
        ("Option", "Meaning"),
        ("draught", "How deep the boat lies when it is fully laden"),
        ("beam", "How wide the boat is at the widest of its ribs"),
        ("mast", "How high the boat stands above the water line"),
    ]
    places = (99, 118, 128, 138)
    cells = [write(y, text, x) for y, row in zip(places, rows) for x, text in zip((50, 150), row)]
    page = laid_out(*cells, *level_rules(95, 112, bottom))
    found = [cell.text for element in page.elements for cell in element.cells]
    assert found == [text for row in rows for text in row]


def test_two_labels_before_one_text_lose_no_word():
    labelled = [write(400, "1.", 50), write(400, "a.", 85), write(400, "Pay the dues", 120)]
    page = laid_out(*WRITTEN, *labelled)
    assert re.findall(r"\w+", page.markdown)[-5:] == ["1", "a", "Pay", "the", "dues"]


def test_a_table_in_one_column_takes_no_word_of_the_next_and_gives_it_none():
    rows = [("Berths", "7"), ("Pilots", "7"), ("Dues", "9"), ("Tides", "9"), ("Fuel", "12")]
    table = [
        write(100 + 10 * n, text, left)
        for n, row in enumerate(rows)
        for left, text in zip((50, 250), row)
    ]
    said = ["The east berths are let by the", "week to boats that carry their own"]
    beside = [*lines(100, said, left=280), write(130, "Notes", 280), write(140, "Maps", 280, "B")]
    page = laid_out(*table, *beside)
    assert " ".join(said) in page.markdown
    assert [cell.text for e in page.elements for cell in e.cells] == [t for r in rows for t in r]


def test_a_drop_capital_joins_its_word():
    said = lines(
        100, ["arbour dues were first paid in the reign of", "a king whom nobody names."], left=80
    )
    assert laid_out(write(98, "H", size=32), *said).markdown.startswith("Harbour dues")


def test_a_drop_capital_that_touches_its_word_gives_it_no_superscript():
    initial = "BT /F 30 Tf 50 538 Td (T) Tj /F 12 Tf 8 Ts (he dues were paid in the reign of) Tj"
    drawn = [f"q {initial} ET Q\n", write(110, "a king whom nobody names.", left=68.3)]
    assert laid_out(*drawn, *lines(200, PARAGRAPH)).markdown.startswith("The dues were paid")


def dot(top, left=50, side=3, paint="f"):
    """Level with the line that `write` puts at `top`."""
    return f"q 0.7 w {left} {700 - top * 1.4 - 10} {side} {side} re {paint} Q\n"


@pytest.mark.parametrize(("side", "paint"), [(3, "f"), (5, "f"), (5, "S")])
@pytest.mark.parametrize("font", ["F", "C"])
def test_a_browsers_drawn_bullets_make_a_list(side, paint, font):
    items = ["/berths: where the boats of the harbour lie", "/dues: what is paid", "/tides"]
    dots = [dot(400 + 10 * n, side=side, paint=paint) for n in range(3)]
    page = laid_out(*WRITTEN, *dots, *lines(400, items, left=65, font=font))
    assert said_in(page)[3:] == [("list_item", text) for text in items]


def test_an_ornament_within_a_sentence_is_no_bullet():
    page = laid_out(write(100, FULL), dot(110, side=5), write(110, "the clerk.", left=58))
    assert said_in(page) == [("text", FULL + " the clerk.")]


@pytest.mark.parametrize(("y", "first"), [(552, "picture"), (440, "text")])
def test_a_picture_that_reaches_into_a_paragraph_comes_above_or_below_it(y, first):
    picture = f"q 0.6 g 50 {y} m 50 {y + 90} l 150 {y + 90} l 150 {y + 20} l 100 {y} l f Q\n"
    page = laid_out(picture, *lines(100, PARAGRAPH))
    assert said_in(page)[0][0] == first and len(page.elements) == 2


def test_a_small_o_in_courier_is_a_bullet():
    drawn = []
    for top, text in [(100, "Ropes and nets"), (112, "Oars and sails")]:
        drawn += [write(top, "o", font="C"), write(top, text, left=68)]
    assert laid_out(*drawn).markdown == "- Ropes and nets\n- Oars and sails"


def test_a_speck_in_a_picture_is_no_bullet():
    picture = "q 0.6 g 50 480 m 50 580 l 150 580 l 150 500 l 100 470 l f Q\n"
    page = laid_out(picture, dot(100, left=140), write(100, "Berths are let.", left=160))
    assert [kind for kind, _ in said_in(page)] == ["picture", "text"]


@pytest.mark.parametrize(
    ("text", "size", "colour", "kind"),
    [
        ("Winter berths", 13, "0.2 0.3 0.6 rg", "section_header"),
        ("2.1.1 Winter berths", 12, "0.2 0.3 0.6 rg", "section_header"),
        ("Winter berths", 13, "", "text"),
        ("Winter berths", 12, "0 0 1 rg", "text"),
    ],
)
def test_colour_makes_a_heading_with_a_number_or_a_little_more_size(text, size, colour, kind):
    assert said_in(laid_out(write(60, text, size=size, style=colour), *WRITTEN))[0] == (kind, text)


def test_small_code_that_fills_a_page_makes_no_heading_of_its_prose():
    code = lines(
        200, ["dues[ship] = tons(ship) * rate(season) + fee(pilot)"] * 12, font="C", size=9
    )
    page = laid_out(*lines(60, PARAGRAPH), write(180, "They are worked out so:"), *code)
    assert [kind for kind, _ in said_in(page)] == ["text", "text", "code"]


def test_a_bold_caption_of_an_appendix_is_no_heading():
    assert said_in(laid_out(write(60, "Table F.3. Dues", font="B"), *WRITTEN))[0][0] == "text"


@pytest.mark.parametrize(
    ("last", "options"),
    [
        ("HARBOUR_MASTER_OR_DEPUTY", {"font": "C"}),
        ("(b) or the clerk.", {}),
    ],
)
def test_a_sentences_last_line_stays_in_its_paragraph(last, options):
    page = laid_out(write(100, FULL), write(110, last, **options))
    assert said_in(page) == [("text", f"{FULL} {last}")]


def test_code_after_a_short_line_or_with_empty_lines_is_one_block():
    code = [write(top, "pay(dues)", font="C") for top in (110, 120, 150)]
    page = laid_out(*lines(50, PARAGRAPH), write(100, "They are paid by"), *code)
    assert said_in(page)[2:] == [("code", "pay(dues)\npay(dues)\n\n\npay(dues)")]


def test_a_justified_line_with_very_wide_spaces_stays_whole():
    loose = write(100, "Dues are always payable", style="40 Tw")
    page = laid_out(loose, write(110, "Mondays at the office, or else on the quay."))
    assert [text for _, text in said_in(page)] == [
        "Dues are always payable Mondays at the office, or else on the quay."
    ]


@pytest.mark.parametrize(
    ("head", "tail", "word"),
    [
        ("built-", "in", "built-in"),
        ("X-", "ray", "X-ray"),
        ("FTP-", "Client", "FTP-Client"),
        ("task-", "kde-desktop", "task-kde-desktop"),
        ("Python-", "coded", "Python-coded"),
        ("HAR-", "BOUR", "HARBOUR"),
        ("con-", "sumer-friendly", "consumer-friendly"),
        ("to-", "kenizer", "tokenizer"),
        ("with-", "in", "within"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_if_it_is_the_words_own(head, tail, word):
    page = laid_out(*lines(100, [f"They went to the quay to see the {head}", f"{tail} there."]))
    assert page.elements[0].text.endswith(f" the {word} there.")


WORDY = [
    (["draught"], ["How deep the boat lies in the water", "When it is fully laden."]),
    (["beam at", "The deck"], ["how wide the boat is at its widest rib"]),
    (["mast"], ["how high the boat stands above the", "water line."]),
]


def drawn_by_cells(rows, lefts=(50, 200)):
    return [
        line
        for n, row in enumerate(rows)
        for left, cell in zip(lefts, row)
        for line in lines(100 + 22 * n, cell, left=left)
    ]


def test_wordy_cells_that_are_drawn_row_by_row_are_a_table():
    page = laid_out(write(60, TEXTS[0]), *drawn_by_cells(WORDY))
    assert cells_in(page) == [" ".join(cell) for row in WORDY for cell in row]


def test_rows_that_all_begin_with_small_letters_stay_apart():
    rows = [("Name", "Size"), ("point", "two bytes"), ("line", "four bytes"), ("box", "six bytes")]
    cells = [
        write(100 + 12 * n, t, x) for n, row in enumerate(rows) for x, t in zip((50, 200), row)
    ]
    assert cells_in(laid_out(*cells)) == [text for row in rows for text in row]


def test_notes_in_a_margin_references_and_prose_drawn_line_by_line_are_no_tables():
    notes = laid_out(write(60, "All of these are measured in feet.", 200), *drawn_by_cells(WORDY))
    keys = [([f"[Key{n}]"], row[1]) for n, row in enumerate(WORDY)]
    pairs = zip(column("west", 100, 50), column("east", 100, 280))
    prose = laid_out(*(line for pair in pairs for line in pair))
    assert not any(map(cells_in, [notes, laid_out(*drawn_by_cells(keys)), prose]))
    assert berths_in(prose) == ["west", "east"]


def test_contents_in_two_columns_are_read_one_after_the_other():
    titles = "Berths Pilots Dues Tides Fuel Water Ice Cranes Stores Customs".split()
    entries = [
        write(100 + 12 * (n % 5), text, 50 + 220 * (n // 5) + left)
        for n, title in enumerate(titles)
        for left, text in ((0, title), (170, 7 * n + n % 2 + 1))
    ]
    assert cells_in(laid_out(*entries))[::2] == titles


def test_text_that_runs_round_a_table_is_read_before_it():
    cells = [
        write(100 + 20 * n, text, left)
        for n in range(5)
        for left, text in ((330, "Berth"), (420, 3 + n * n))
    ]
    wrapped = [*column("south", 160, 50)[:2], write(180, "own lines, and pay for them by the")]
    wrapped += [write(190, "day at the office on the north quay, where the clerk keeps the book.")]
    page = laid_out(*column("north", 110, 50), *wrapped, *cells)
    assert berths_in(page) == ["north", "south"]
    assert page.elements[-2].text.endswith("the book.") and page.elements[-1].kind == "table"


def test_a_border_round_the_page_makes_no_picture_of_its_table():
    rules = [f"{150 + 100 * x} {400 - 21 * y} 100 21 re S\n" for x in range(2) for y in range(9)]
    cells = [write(202 + 15 * y, f"B{x}{y}", 160 + 100 * x) for y in range(9) for x in range(2)]
    page = laid_out("20 20 460 660 re S\n", *rules, *cells)
    assert [(element.kind, len(element.cells)) for element in page.elements] == [("table", 18)]


def test_a_stamp_along_the_margin_is_no_heading():
    stamp = "BT /F 20 Tf 0 1 -1 0 30 200 Tm (Received in March) Tj ET"
    assert "#" not in laid_out(stamp, *WRITTEN).markdown


def test_widely_spaced_lines_of_chinese_are_one_paragraph():
    def line(top, text):
        boxes = (Box(0.1 + 0.028 * n, top, 0.128 + 0.028 * n, top + 0.02) for n in range(len(text)))
        return [
            Word(sign, box, (Font(1, "Song"),), (frozenset(),)) for sign, box in zip(text, boxes)
        ]

    words = (*line(0.2, "港口费用" * 7), *line(0.238, "按周缴纳。"))
    source = Page(Image.new("RGB", (500, 700), "white"), words)
    assert [element_of(region, source).text for region in find_regions(source)] == [
        "港口费用" * 7 + "按周缴纳。"
    ]


@pytest.mark.parametrize("amount", ["{} $", "$ {}"])
def test_a_currency_sign_stays_with_its_own_amount(amount):
    rows = [("Rope", "4,50", "9,00"), ("Chain", "12,00", "36,00"), ("Fender", "7,25", "7,25")]
    rows = [(name, *map(amount.format, prices)) for name, *prices in rows]
    drawn = [
        write(100 + 18 * number, text, left)
        for number, row in enumerate(rows)
        for text, left in zip(row, (50, 200, 320))
    ]
    assert cells_in(laid_out(*drawn)) == [text for row in rows for text in row]


def test_a_label_with_no_colon_stays_with_its_number_or_date():
    labels = lines(100, ["Invoice no.", "Issued"])
    page = laid_out(*labels, *lines(100, ["30064443", "7 May 2014"], left=150))
    assert page.markdown.splitlines() == ["Invoice no. 30064443  ", "Issued 7 May 2014"]


def test_wide_gaps_between_sentences_part_no_line():
    parts = [("We tried it at once.", "It was no good."), ("So we went home.", "Nobody spoke of")]
    drawn = [write(100, "The line had come by the morning boat, with no hooks.")]
    for top, (first, second) in zip((110, 120), parts):
        drawn += [write(top, first), write(top, second, left=180)]
    drawn.append(write(130, "it again."))
    said = " ".join(element.text for element in laid_out(*drawn).elements)
    assert said.endswith("once. It was no good. So we went home. Nobody spoke of it again.")


def test_a_space_that_takes_no_room_parts_no_number():
    drawn = "BT /F 12 Tf 50 600 Td [(It rose to 11,062 ) 278 (.6 in all, or by .5 a day)] TJ ET\n"
    assert laid_out(drawn).markdown == "It rose to 11,062.6 in all, or by .5 a day"


def test_two_lines_of_contents_keep_their_page_numbers():
    drawn = [write(100, "Tides"), write(100, "." * 90 + "1", 150)]
    drawn += [write(110, "Berths and dues"), write(110, "." * 90 + "2", 150)]
    page = laid_out(*drawn, *lines(200, PARAGRAPH))
    assert re.findall(r"\w+", page.markdown)[:6] == ["Tides", "1", "Berths", "and", "dues", "2"]


def test_type_of_a_negative_size_is_read_the_way_that_it_is_shown():
    drawn = "BT /F -12 Tf -1 0 0 -1 50 600 Tm (Please consult the harbour master.) Tj ET\n"
    page = laid_out(drawn)
    assert (page.markdown, page.rotation) == ("Please consult the harbour master.", 0)


def test_single_letters_that_are_drawn_again_come_once():
    again = [write(100, "P"), write(100, "ll", 92.69)]
    page = laid_out(write(100, "Pilots"), write(100, "all board", 86.02), write(200, FULL), *again)
    assert page.elements[0].text == "Pilots all board"


def test_a_quotation_that_is_set_to_the_right_is_one_paragraph():
    said = [
        "Our boats all go",
        "out at dawn, and they",
        "invariably return",
        "well before noon, or so",
        "we tell you.",
    ]
    widths = (around(source_of(page_of(write(100, text))).words).width for text in said)
    drawn = [write(100 + 10 * n, said[n], 200 - 500 * width) for n, width in enumerate(widths)]
    assert laid_out(*drawn, *lines(300, PARAGRAPH)).markdown.startswith(" ".join(said))


def test_a_numbered_line_in_capitals_heads_the_text_that_hangs_under_it():
    page = laid_out(write(100, "2. HARBOUR DUES"), *lines(110, PARAGRAPH, left=64))
    assert [kind for kind, _ in said_in(page)] == ["section_header", "text"]


def test_a_heading_takes_no_bold_line_that_begins_far_to_its_right():
    drawn = [write(100, "Dates to note", font="B"), write(110, "May: no sailings.", 110, font="B")]
    assert said_in(laid_out(*drawn, *lines(200, PARAGRAPH)))[0][1] == "Dates to note"


def test_blocks_side_by_side_with_spacings_of_their_own_are_no_table():
    left = [write(top, text) for top, text in [(100, "Date"), (110, "May 3"), (126, "Number")]]
    address = ["Quay Stores", "Dock Road 4", "Leith"]
    right = [write(101 + 12 * n, text, 250) for n, text in enumerate(address)]
    assert not cells_in(laid_out(*left, *right, *lines(300, PARAGRAPH)))
