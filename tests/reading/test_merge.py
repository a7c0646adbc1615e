"""How the PDF's own words get into a reading."""

from dataclasses import replace

import pytest

from mlx_rep import Cell, Element, Link, Result
from mlx_rep.cli.terminal import explain
from mlx_rep.reading.layout import find_regions
from mlx_rep.reading.layout.order import inserted
from mlx_rep.reading.recognise.links import add_links
from mlx_rep.reading.recognise.reading import PageReading
from mlx_rep.reading.verify.comparison import disputed
from mlx_rep.reading.verify.doubts import doubts_of
from mlx_rep.result.elements import rows_of, table
from tests import tiny
from tests.reading.pdfs import LINES, at, kinds, merged, page_of, source_of, tagged, texts, write
from tests.reading.sheets import doctags

TEXTS = [text for _, text in LINES]
WRITTEN = [write(*line) for line in LINES]


def used(data, *elements):
    return merged(source_of(data), *elements)


def test_misread_skipped_invented_and_doubled_words_are_put_right():
    wrong = TEXTS[0].replace("1,280", "1,230").replace("north ", "").replace("use", "use free")
    page = used(page_of(*WRITTEN), at(100, wrong), at(300, TEXTS[2]), at(300, TEXTS[2]))
    assert texts(page) == TEXTS
    assert {element.origin for element in page.elements} == {"text-layer"}


def test_a_sloppy_box_takes_its_own_words_and_no_others():
    data = page_of(write(100, TEXTS[0]), write(111, TEXTS[1]))
    assert texts(used(data, at(110, TEXTS[0]), at(121, TEXTS[1]))) == TEXTS[:2]


NOTES = [
    "In May the board set a new rule on fees and on the use of the quay.",
    "We expect to adopt this rule next year, with no effect on dues.",
    "Rules not yet in force",
    "In June the board set a new rule on tolls and on the use of the lock.",
    "We expect to adopt this rule in two years, with no effect on dues.",
]
NOTES_PAGE = page_of(*(write(100 + 11 * n, line) for n, line in enumerate(NOTES)))


@pytest.mark.parametrize("shift", [-60, -28, -17, 17, 28, 39])
def test_boxes_that_are_far_out_scramble_no_sentence(shift):
    said = [" ".join(NOTES[:2]), NOTES[2], " ".join(NOTES[3:])]
    places = zip((100, 122, 133), said, (2, 1, 2))
    page = used(NOTES_PAGE, *(at(top + shift, text, lines=n) for top, text, n in places))
    assert (texts(page), page.notes) == (said, ())


def test_a_line_that_two_elements_share_is_given_to_each_once():
    said = ["In May the board set a new rule", "on fees and on the use of the quay."]
    assert texts(used(page_of(write(100, NOTES[0])), *(at(100, text) for text in said))) == said


@pytest.mark.slow
def test_no_more_words_are_offered_once_the_model_has_refused_several(reader):
    said = doctags(*(tagged(top, TEXTS[0]) for top in (100, 120, 140)), tagged(160, TEXTS[1]))
    model = tiny.scripted(reader, said)
    data = page_of(*(write(top, TEXTS[1]) for top in (100, 120, 140, 160)))
    used, off = (
        model.read(data, text_layer=mode, draft="off", check_page=False, batch_size=1).pages[0]
        for mode in ("use", "off")
    )
    assert used.passes == off.passes + 3


def test_maths_stays_the_models():
    data = page_of(write(100, "So for all xi in the set we have"), write(200, "y = 2x"))
    said = at(100, "So for all $x_{i}$ in the set we have"), at(200, "y = 2 x", "formula")
    assert texts(used(data, *said)) == [element.text for element in said]


@pytest.mark.slow
@pytest.mark.parametrize(
    "data",
    [
        page_of(*(write(*line, font="J") for line in LINES)),
        page_of(*(write(*line, font="J") for line in LINES), junk="eec"),
        page_of(WRITTEN[0], write(*LINES[1], font="J"), WRITTEN[2]),
        page_of(
            *WRITTEN, *(write(top, text.replace("e", "c"), style="3 Tr") for top, text in LINES)
        ),
    ],
    ids=["junk", "one wrong letter", "one junk font", "an old OCR layer"],
)
@pytest.mark.parametrize("effort", ["auto", "full"])
def test_a_bad_layer_does_no_harm(reader, data, effort):
    model = tiny.scripted(reader, doctags(*(tagged(*line) for line in LINES)))
    assert model.read(data, effort=effort, batch_size=1).markdown == "\n\n".join(TEXTS) + "\n"


def test_a_font_whose_digits_alone_are_junk_changes_no_number():
    text = "Berths 12 and 34 and 56 and 70 and 38 are free for the summer season."
    page = used(page_of(write(100, text, font="J"), junk="081"), at(100, text))
    assert texts(page) == [text]


def test_writing_that_the_layer_lacks_is_kept():
    source = source_of(page_of(*WRITTEN))
    lacking = [word for word in source.words if word.box.top < 0.3 and word.box.left > 0.5]
    partial = replace(
        source, words=[w for w in source.words if w not in lacking and w.box.top < 0.5]
    )
    page = merged(partial, *(at(*line) for line in LINES))
    assert (texts(page), kinds(page, partial)) == (TEXTS, [])


def test_an_elements_words_take_one_pass_and_a_misreading_is_mended(reader):
    said = doctags(tagged(100, TEXTS[0].replace("crane.", "crate.")))
    data = page_of(WRITTEN[0])
    model = tiny.scripted(reader, said)
    (page,), (alone,) = (
        model.read(data, text_layer=m, effort="full", draft="off", batch_size=1).pages
        for m in ("use", "off")
    )
    assert (page.markdown, alone.markdown) == (TEXTS[0], TEXTS[0].replace("crane", "crate"))
    assert page.passes < alone.passes - 15
    assert (page.tokens, page.generation_tokens) == (alone.tokens, len(alone.tokens))
    assert "crane" in page.text


ROWS = [
    ["Item", "Code", "Price"],
    ["Long rope", "7", "12.50"],
    ["Oar", "", "31.00"],
    ["Net", "9", "8.25"],
    ["Buoy", "4", "8.25"],
]
GRID = [
    write(100 + 14 * y, text, 50 + 120 * x)
    for y, row in enumerate(ROWS)
    for x, text in enumerate(row)
]


@pytest.mark.parametrize(
    ("rows", "lines"),
    [
        (ROWS[:2] + ROWS[3:], 6.2),
        (ROWS + ROWS[-2:], 6.2),
        ([ROWS[0], *([*row[1:], row[0]] for row in ROWS[1:])], 6.2),
        ([*ROWS[:3], ["Net Buoy", "9 4", "8.25 8.25"]], 6.2),
        (ROWS[:3], 3.6),
        ([], 6.2),
    ],
    ids=["dropped", "doubled", "shifted", "merged", "half of it", "empty"],
)
def test_a_table_is_mended_by_the_places_of_its_words(rows, lines):
    cells = [Cell(text, y, x) for y, row in enumerate(rows) for x, text in enumerate(row)]
    page = used(
        page_of(*GRID, WRITTEN[2]), table(cells, box=at(100, "", lines=lines).box), at(*LINES[2])
    )
    assert [[cell.text for cell in row] for row in rows_of(page.elements[0].cells)] == ROWS
    assert len(page.elements) == 2


def test_a_table_takes_no_row_from_beyond_another_element():
    below = write(168, "Rate of duty") + write(175, "5", 170) + write(175, "9.10", 290)
    cells = [Cell(text, y, x) for y, row in enumerate(ROWS) for x, text in enumerate(row)]
    label = Element("text", "Rate of duty", (0.09, 0.336, 0.3, 0.355))
    page = used(page_of(*GRID, below), table(cells, box=at(100, "", lines=6).box), label)
    assert [[cell.text for cell in row] for row in rows_of(page.elements[0].cells)] == ROWS
    assert texts(page)[1:] == ["Rate of duty", "5", "9.10"]


def test_a_column_whose_start_was_skipped_still_follows_the_one_before():
    places = {"Title": (0.1, 0.1, 0.9), "L1": (0.1, 0.2, 0.45), "L2": (0.1, 0.5, 0.45)}
    places |= {"R1": (0.55, 0.21, 0.9), "R2": (0.55, 0.5, 0.9)}
    read = {
        name: Element("text", name, (*sides, sides[1] + 0.08)) for name, sides in places.items()
    }
    skipped = read.pop("R1")
    assert [element.text for element in inserted(list(read.values()), skipped)] == list(places)


def test_rules_show_spans_and_cells_of_several_lines():
    frames = [(45, 522, 100, 40), (145, 542, 200, 20), (145, 522, 100, 20), (245, 522, 100, 20)]
    frames += [(x, 482, 100, 40) for x in (45, 145, 245)]
    rules = "".join(f"{x} {y} {w} {h} re S\n" for x, y, w, h in frames)
    words = [(100, "Port", 50), (100, "Depth", 150), (115, "Low", 150), (115, "High", 250)]
    words += [(130, "North", 50), (140, "quay", 50), (130, "3", 150), (130, "8", 250)]
    page = used(
        page_of(rules, *(write(*w) for w in words), WRITTEN[2]),
        table([], box=at(97, "", lines=6).box),
        at(*LINES[2]),
    )
    assert [(c.text, c.row_span, c.column_span) for c in page.elements[0].cells] == [
        ("Port", 2, 1), ("Depth", 1, 2), ("Low", 1, 1), ("High", 1, 1),
        ("North quay", 1, 1), ("3", 1, 1), ("8", 1, 1),
    ]  # fmt: skip


def test_a_line_at_the_top_that_the_model_left_out_is_kept():
    page = used(page_of(write(10, "Harbour Guide"), *WRITTEN), *(at(*line) for line in LINES))
    assert (page.elements[0].kind, page.elements[0].text) == ("text", "Harbour Guide")


def differences(*elements):
    placed, answer = [], ""
    for element in elements:
        placed.append(replace(element, start=len(answer), end=len(answer := answer + element.text)))
    source = source_of(page_of(*WRITTEN))
    page = disputed(PageReading(tuple(placed), answer=answer), source, find_regions(source))
    assert page.elements == tuple(placed)
    return [
        (answer[d.start : d.end], d.message) for d in doubts_of(page, source, [], checks_ink=False)
    ]


def test_checking_names_a_number_that_differs_and_quotes_what_is_missing():
    number, lacking = differences(at(100, TEXTS[0].replace("1,280", "1,230")), at(*LINES[1]))
    assert number == ("1,230.50", "the reading has '1,230.50' where the text layer has '1,280.50'")
    assert "Late payers lose their place" in lacking[1]


def test_checking_minds_neither_another_order_nor_a_junk_layer():
    assert differences(*(at(*line) for line in reversed(LINES))) == []
    shifted = ["".join(chr(ord(c) + 1) if c.isalnum() else c for c in text) for text in TEXTS]
    assert differences(*(at(top, text) for (top, _), text in zip(LINES, shifted))) == []


@pytest.mark.parametrize(("url", "is_kept"), [("https://a.b/c", True), ("javascript:go", False)])
def test_links_come_from_annotations(reader, url, is_kept):
    link = f"8 0 obj <</Subtype/Link/Rect[48 405 82 422]/A<</S/URI/URI({url})>>>> endobj\n"
    data = page_of(WRITTEN[1], page="/Annots[8 0 R]", more=link)
    (page,) = tiny.scripted(reader, doctags(tagged(*LINES[1]))).read(data, batch_size=1).pages
    assert page.elements[0].links == ((Link("Pilots", url),) if is_kept else ())


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [("https://a.", "org/RedCross.", "https://a.org/RedCross."), ("Red", "Cross", "Red Cross")],
)
def test_an_address_that_a_line_broke_is_joined_by_its_link(first, second, text):
    url = "https://a.org/RedCross"
    links = "".join(
        f"{n} 0 obj <</Subtype/Link/Rect[48 {y} 200 {y + 14}]/A<</S/URI/URI({url})>>>> endobj\n"
        for n, y in ((8, 545), (9, 531))
    )
    data = page_of(write(100, first), write(110, second), page="/Annots[8 0 R 9 0 R]", more=links)
    page = used(data, at(100, f"{first} {second}", lines=2))
    (element,) = add_links(page, source_of(data)).elements
    assert element.text == text
    assert " ".join(link.text for link in element.links) == text.removesuffix(".")


def test_check_leaves_the_models_number_and_says_so(reader):
    model = tiny.scripted(reader, doctags(tagged(100, TEXTS[0].replace("280", "230"))))
    (page,) = model.read(page_of(WRITTEN[0]), text_layer="check", batch_size=1).pages
    assert "1,230.50" in page.markdown and [d.kind for d in page.doubts] == ["text-layer"]


def test_a_leader_that_runs_away_needs_no_proof_and_leaves_no_doubt(reader, capsys):
    model = tiny.scripted(reader, doctags(tagged(100, TEXTS[0] + " ." * 900)))
    (page,) = model.read(page_of(*WRITTEN), effort="full", batch_size=1).pages
    assert (page.markdown, page.doubts, page.rewinds) == ("\n\n".join(TEXTS), [], 1)
    assert page.discarded_tokens < 400
    explain(page, verbose=False)
    explain(Result(rewinds=2), verbose=False)
    assert capsys.readouterr().err == "mlx-rep: rewound 2 time(s) to back out of a banned string\n"


def test_words_that_would_get_past_a_ban_are_not_used(reader):
    model, data = tiny.scripted(reader, doctags(tagged(*LINES[0]))), page_of(*WRITTEN)
    with pytest.warns(UserWarning, match="only checked"):
        assert "Pilots" not in model.read(data, ban_strings="Pilots", batch_size=1).markdown
    with pytest.raises(ValueError, match="can't be honoured"):
        model.read(data, ban_strings="Pilots", text_layer="use")


@pytest.mark.parametrize(
    "style", [{"size": 70}, {"size": 14, "style": "0.85 g"}], ids=["large", "faint"]
)
def test_a_title_that_is_no_part_of_the_layer_is_not_dropped(style):
    source = source_of(page_of(write(20, "HULL", **style), *WRITTEN))
    title = Element("title", "HULL", source.words[0].box)
    page = merged(replace(source, words=source.words[1:]), title, *(at(*line) for line in LINES))
    assert texts(page) == ["HULL", *TEXTS]


@pytest.mark.parametrize("width", [420, 250])
def test_a_text_that_is_placed_on_a_rule_is_dropped(width):
    source = source_of(page_of(f"q 0.7 g 40 490 {width} 2 re f Q\n", *WRITTEN))
    page = merged(source, *(at(*line) for line in LINES), at(144, "Nothing like this is printed."))
    assert (texts(page), kinds(page, source)) == (TEXTS, ["dropped"])


def test_a_value_that_the_model_skipped_stays_with_its_label():
    source = source_of(page_of(write(60, "Total"), write(60, "78.65", left=400)))
    label = Element("text", "Total", (0.09, 0.12, 0.2, 0.14))
    assert texts(merged(source, label)) == ["Total 78.65"]
