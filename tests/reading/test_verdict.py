"""Who stands, by the kind of a difference: on bare texts, and on drawn pages."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlx_rep import Cell, Element
from mlx_rep.reading.recognise.reading import Event
from mlx_rep.reading.verify.verdict import Difference, decide, overrules
from mlx_rep.result.elements import rows_of, table
from tests import tiny
from tests.reading.pdfs import LINES, at, kinds, merged, page_of, source_of, tagged, texts, write
from tests.reading.sheets import doctags

TEXTS = [text for _, text in LINES]


@pytest.mark.parametrize(
    ("read", "printed"),
    [
        ("ANNUAL", "A N N U A L"),
        ("of barley", "ofbarley"),
        ("print('done')", "print ( \u2019 done \u2019)"),
        ("-7", "\u22127"),
        ("ASHWELL", "Ashwell"),
        ("(רובם", ")רובם"),
        ("עד 1987-2001", "2001-1987 עד"),
        ("किसान", "िकसान"),
        ("$x_{i}$", "xi"),
        ("[x]", "☒"),
    ],
)
def test_the_same_letters_in_another_form_are_the_models(read, printed):
    assert decide(Difference(read, printed)) == (read, None)


@pytest.mark.parametrize(
    ("difference", "text", "event"),
    [
        (Difference("1,230", "1,280"), "1,280", Event.CORRECTED),
        (Difference("1,208", "1,280"), "1,280", Event.CORRECTED),
        (Difference("12.50", "1,250"), "1,250", Event.CORRECTED),
        (Difference("k7Xc", "K7xC"), "K7xC", Event.CORRECTED),
        (Difference("cafe", "café"), "café", Event.CORRECTED),
        (Difference("14", "-14"), "-14", Event.CORRECTED),
        (Difference("GARDFN", "G A R D E N"), "GARDEN", Event.CORRECTED),
        (Difference("106", "10⁶"), "10⁶", None),
        (Difference("Yes ,", "Yes,"), "Yes,", None),
        (Difference("-14", "14", has_ink=True), "-14", None),
        (Difference("-14", "14"), "14", Event.CORRECTED),
        (Difference("-15", "14", has_ink=True), "-14", Event.CORRECTED),
        (Difference("-14", "214", unsound={0}), "-14", None),
        (Difference("-15", "\ufffd14", unsound={0}), "-14", Event.CORRECTED),
        (Difference("14", "\ufffd14", unsound={0}), "14", Event.DISPUTED),
        (Difference("find", "fnd"), "find", Event.DISPUTED),
        (Difference("$p < 0.05$", "p < 0.03"), "$p < 0.05$", Event.DISPUTED),
        (Difference("किसान", "ककसान"), "किसान", Event.DISPUTED),
        (Difference("", "north"), "north", Event.CORRECTED),
        (Difference("", "\ufffd", unsound={0}), "", None),
        (Difference("Paid", "", has_ink=True), "Paid", None),
        (Difference("Paid", ""), "", Event.DROPPED_INVENTION),
    ],
)
def test_each_kind_of_difference_has_its_verdict(difference, text, event):
    assert decide(difference) == (text, event)


@pytest.mark.parametrize(
    ("wanted", "offered", "stands"),
    [
        (" light", " lighthouse", True),
        ("ate", "ane.", True),
        ("-", "hand", False),
        (" -", " 27", False),
    ],
)
def test_while_decoding_only_letters_are_overruled(wanted, offered, stands):
    assert overrules(wanted, offered) == stands


def shown(*pieces):
    return "BT /F 12 Tf 0 Tc 0 Tw 50 {y} Td " + " ".join(pieces) + " 0 Tc 0 Tw ET\n"


def tracked(a, b):
    return shown(f"4 Tc ({a} {b}) Tj"), f"{a} {b}"


def tight(a, b):
    return shown(f"[({a}) -60 ({b})] TJ"), f"{a} {b}"


def accented(a, b):
    return shown(f"[({a} caf\\264) 445 (e {b})] TJ"), f"{a} café {b}"


def minus_in_a_font_of_its_own(a, b):
    return shown(f"({a} ) Tj /J 12 Tf (\\261) Tj /F 12 Tf (7 {b}) Tj"), f"{a} ±7 {b}"


def minus_drawn(a, b):
    return shown(f"(  14 {a} {b}) Tj") + "50 {y} m 50 {z} m 55 {z} l S\n", f"-14 {a} {b}"


def out_of_order(a, b):
    return shown(f"40 0 Td ({a} {b}) Tj -40 0 Td /B 12 Tf (NOTE) Tj"), f"NOTE {a} {b}"


def broken(a, b):
    return shown(f"({a} second-) Tj 0 -14 Td (hand {b}) Tj"), f"{a} second-hand {b}"


def soft(a, b):
    return shown(f"({a} super-) Tj 0 -14 Td (structure {b}) Tj"), f"{a} superstructure {b}"


def doubled(a, b):
    return shown(f"({a} {b}) Tj 0.4 0 Td ({a}) Tj"), f"{a} {b}"


def drop_capital(a, b):
    drawn = f"0 -14 Td /F 34 Tf (H) Tj /F 12 Tf 26 14 Td (arbour {a}) Tj 0 -14 Td ({b}) Tj"
    return shown(drawn), f"Harbour {a} {b}"


def numbered(a, b):
    number = "/F 6 Tf -9 0 Td ({}) Tj /F 12 Tf 9 0 Td"
    drawn = f"{number.format(8)} ({a}) Tj 0 -14 Td {number.format(9)} ({b}) Tj"
    return shown(drawn), f"{a} {b}"


FAULTS = [
    tracked, tight, accented, minus_in_a_font_of_its_own, minus_drawn, out_of_order, broken, soft,
    doubled, drop_capital, numbered,
]  # fmt: skip
WATERMARKS = [
    "",
    *(write(60, "DRAFT", 60, "B", f"0.8 g {turn}", 80) for turn in ("", "1 .2 -.2 1 100 -40 cm")),
]
PHRASES = st.lists(st.sampled_from(" ".join(TEXTS).split()), min_size=2, max_size=3).map(" ".join)


@pytest.mark.slow
@settings(max_examples=14)
@given(
    st.lists(st.tuples(st.sampled_from(FAULTS), PHRASES, PHRASES), min_size=1, max_size=4),
    st.sampled_from(WATERMARKS),
    st.booleans(),
)
def test_a_right_reading_is_no_worse_with_the_layer(reader, faults, watermark, has_boxes):
    drawn = [watermark, write(*LINES[2])]
    said = []
    for number, (fault, first, second) in enumerate(faults):
        top = 50 + 40 * number
        contents, text = fault(first, second)
        baseline = 700 - top * 1.4 - 12
        drawn.append(contents.format(y=baseline, z=baseline + 4))
        said.append((top, text))
    said.append(LINES[2])
    boxed = doctags(
        *(tagged(*line).replace(f"_{line[0] + 11}>", f"_{line[0] + 22}>") for line in said)
    )
    model = tiny.scripted(reader, boxed if has_boxes else "\n\n".join(text for _, text in said))
    data = page_of(*drawn, junk=("\xb1", "\xb1", "6"))
    options = {
        "batch_size": 1,
        "check_page": False,
        "dialect": "doctags" if has_boxes else "markdown",
    }
    used, off = (model.read(data, text_layer=mode, **options) for mode in ("use", "off"))
    shown_too = [
        e.text for e in used.pages[0].elements if e.text != "DRAFT" and e.text.strip("89 ")
    ]
    assert shown_too == [element.text for element in off.pages[0].elements]


def test_furniture_leaves_the_markdown_and_stays_among_the_elements(reader):
    said = [f"the {name} berths are let by the week to boats that carry" for name in "abcd"]
    numbers = [write(100 + 11 * n, str(n + 1), 28) for n in range(4)]
    lines = [write(100 + 11 * n, text, 50) for n, text in enumerate(said)]
    across = write(85, "DRAFT", 60, "B", "0.8 g", 80)
    data = page_of(across, *(text for pair in zip(numbers, lines) for text in pair))
    answer = doctags(tagged(100, " ".join(said)).replace("_111>", "_144>").replace("_45>", "_25>"))
    (page,) = tiny.scripted(reader, answer).read(data, batch_size=1, effort="full").pages
    assert page.markdown == " ".join(said)
    left_out = {e.subtype: e.text for e in page.elements if e.left_out}
    assert left_out == {"line_numbers": "1 2 3 4", "watermark": "DRAFT"}


def test_a_hyphen_goes_by_the_same_word_elsewhere():
    data = page_of(
        write(100, "A fine in-"), write(110, "depth study"), write(200, "An in-depth look")
    )
    page = merged(
        source_of(data), at(100, "A fine indepth study", lines=2), at(200, "An in-depth look")
    )
    assert texts(page) == ["A fine in-depth study", "An in-depth look"]


CODE = "def total(rows):\n    for row in rows:\n        n += 1\n\n    return n"


@pytest.mark.parametrize(
    "read",
    [CODE, " ".join(CODE.split()), CODE.replace("n += 1", "n += 7"), CODE.replace("    ", "")],
)
def test_code_keeps_its_spaces_and_lines(read):
    data = page_of(
        *(write(100 + 10 * n, line, font="C") for n, line in enumerate(CODE.split("\n")))
    )
    assert texts(merged(source_of(data), at(100, read, "code", lines=5))) == [CODE]


def test_an_invented_word_is_dropped_with_a_doubt():
    source = source_of(page_of(write(*LINES[1])))
    page = merged(source, at(200, TEXTS[1].replace("board", "never board")))
    assert (texts(page), kinds(page, source)) == ([TEXTS[1]], ["dropped"])


def test_a_bullet_or_a_box_is_not_written_twice():
    data = page_of(write(100, "o  Bring a torch"), write(120, "\\22510% off"))
    items = at(100, "Bring a torch", "list_item"), at(120, "10% off", "list_item")
    assert texts(merged(source_of(data), *items)) == ["Bring a torch", "10% off"]


# No rule and no capital shows where its cells end, so that only the model can know.
TERMS = [
    ["Term", "Meaning", "Days"],
    ["Notice Period", "Before The Visit", "-14"],
    ["Grace", "Late Rent", "5"],
]
TERMS_PAGE = page_of(
    WATERMARKS[2],
    *(write(100, text, left) for text, left in zip(TERMS[0], (50, 170, 290))),
    *(write(115, text, left) for text, left in (("Notice", 50), ("Before", 170), ("14", 298))),
    *(write(130, text, left) for text, left in (("Period", 50), ("The Visit", 170))),
    *(write(145, text, left) for text, left in zip(TERMS[2], (50, 170, 298))),
    "290 531 m 296 531 l S\n",
)


@pytest.mark.parametrize("has_a_box", [True, False])
@pytest.mark.parametrize("fault", [("", ""), ("-14", "-74"), ("Late", "Lane"), ("5", "")])
def test_a_table_stands_where_its_words_bear_it_out(fault, has_a_box):
    cells = [
        Cell(t.replace(*fault), y, x) for y, row in enumerate(TERMS) for x, t in enumerate(row)
    ]
    read = table(cells, box=at(100, "", lines=5).box if has_a_box else None)
    found, *others = merged(source_of(TERMS_PAGE), read).elements
    assert [[cell.text for cell in row] for row in rows_of(found.cells)] == TERMS
    assert [element.subtype for element in others] == ["watermark"]


def test_a_font_that_garbles_another_script_changes_no_word():
    source = source_of(page_of(write(100, TEXTS[1] + " \\317\\360\\350")))
    read = replace(at(100, ""), text=TEXTS[1] + " При")
    page = merged(source, read)
    assert (page.elements[0].text, kinds(page, source)) == (read.text, ["text-layer"])


def test_words_that_no_element_has_become_one():
    page = merged(source_of(page_of(*(write(*line) for line in LINES))), Element("text", TEXTS[0]))
    assert texts(page) == TEXTS
