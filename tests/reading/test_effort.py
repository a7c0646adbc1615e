"""Reading from a page's words alone, and asking the model for no more than they can't settle."""

import io
import json
import re

import pikepdf
import pytest

import mlx_rep
from mlx_rep.cli.main import main
from mlx_rep.inputs import documents
from mlx_rep.models.batch import Batch
from mlx_rep.reading.decoding import view
from tests import tiny
from tests.reading.pdfs import LINES, bar, page_of, tagged, write
from tests.reading.sheets import doctags

WRITTEN = [write(*line) for line in LINES]
TEXTS = [text for _, text in LINES]
ROWS = [("Port", "Dues", "Days"), ("Oban", "14", "3"), ("Wick", "22", "5")]
TABLE = "| Port | Dues | Days |\n| --- | --- | --- |\n| Oban | 14 | 3 |\n| Wick | 22 | 5 |"
CELLS = [
    write(400 + 15 * y, text, 60 + 100 * x)
    for y, row in enumerate(ROWS)
    for x, text in enumerate(row)
]
RULES = [f"{55 + 100 * x} {123 - 21 * y} 100 21 re S\n" for x in range(3) for y in range(3)]
OTSL = "".join("".join(f"<fcel>{text}" for text in row) + "<nl>" for row in ROWS)
SAID_TABLE = doctags(f"<otsl><loc_50><loc_20><loc_350><loc_100>{OTSL}</otsl>")


def lines(top, texts, **options):
    return [write(top + 10 * n, text, **options) for n, text in enumerate(texts)]


def column(name, top, left):
    said = [f"The {name} berths are let by the", "week to boats that carry their", "own lines."]
    return lines(top, said, left=left)


def berths_in(page):
    return re.findall(r"The (\w+) berths", page.markdown)


def by_words(reader, *contents):
    (page,) = reader.read(page_of(*contents)).pages
    assert (page.read_by, page.prompt_tokens, page.doubts) == ("words", 0, [])
    return page


def test_headings_lists_code_and_a_ruled_table_need_no_model(reader):
    page = by_words(
        reader,
        write(60, "Harbour dues", font="B", size=18),
        *lines(100, ["The dues are paid at the office on the north quay, on any", "working day."]),
        write(140, "• Bring the papers"),
        write(152, "• and a pen", left=75),
        *lines(200, ["def dues(ship):", "    return ship.tons * 2"], font="C"),
        *CELLS,
        *RULES,
    )
    assert page.markdown.split("\n\n") == [
        "## Harbour dues",
        "The dues are paid at the office on the north quay, on any working day.",
        "- Bring the papers\n  - and a pen",
        "```\ndef dues(ship):\n    return ship.tons * 2\n```",
        TABLE,
    ]
    assert all(e.text.split()[0] in page.text[e.start : e.end] for e in page.elements)


def test_columns_are_read_in_turn_whatever_order_they_were_drawn_in(reader):
    east = [*column("east", 100, 280), *column("east", 150, 280)]
    west = [*column("west", 100, 50), *column("west", 150, 50)]
    page = by_words(reader, *east, write(60, TEXTS[0]), *west)
    assert [e.text.split()[1] for e in page.elements] == ["total", "west", "west", "east", "east"]


@pytest.mark.parametrize("divider", ["40 470 420 1 re f\n", bar(160, 40, 420, colour=0.8)])
def test_no_column_goes_on_past_a_rule_or_a_banner(reader, divider):
    above = [*column("north", 100, 50), *column("east", 100, 280)]
    below = [*column("south", 200, 50), *column("west", 200, 280)]
    assert berths_in(by_words(reader, *above, *below)) == ["north", "south", "east", "west"]
    parted = by_words(reader, *above, divider, *below)
    assert berths_in(parted) == ["north", "east", "south", "west"]


def test_a_large_heading_is_no_column_beside_the_text_above_it(reader):
    said = ["and so the berths are let by the", "week to boats that carry their", "own lines."]
    heading = write(200, "Summary", font="B", size=20)
    assert by_words(reader, *lines(100, said, left=280), heading).markdown.endswith("## Summary")


def test_prose_in_a_frame_with_a_title_bar_is_no_table(reader):
    frame = [f"{x} 590 {width} 30 re S\n" for x, width in ((40, 100), (140, 100), (240, 220))]
    titles = [write(62, text, x) for text, x in (("Check", 50), ("Five", 150), ("Berths", 250))]
    prose = [*column("north", 100, 50), *column("south", 150, 50), *column("east", 100, 280)]
    page = by_words(reader, *frame, "40 400 420 190 re S\n", *titles, *prose)
    assert not any(element.cells for element in page.elements)
    assert berths_in(page) == ["north", "south", "east"]


def level_rules(*tops):
    return [f"45 {700 - 1.4 * top} 410 0.6 re f\n" for top in tops]


def test_the_rules_of_a_pages_head_and_foot_make_no_table_of_its_columns(reader):
    head = [write(24, "Harbour news", 50), write(24, "Spring issue", 260)]
    prose = [*column("north", 60, 50), *column("east", 60, 260)]
    page = by_words(reader, *level_rules(20, 40, 480), *head, *prose)
    assert not any(element.cells for element in page.elements)


@pytest.mark.parametrize("bottom", [165, 480])
def test_three_level_rules_make_a_table_however_long_its_cells(reader, bottom):
    rows = [
        ("Option", "Meaning"),
        ("draught", "How deep the boat lies when it is fully laden"),
        ("beam", "How wide the boat is at the widest of its ribs"),
        ("mast", "How high the boat stands above the water line"),
    ]
    places = (99, 118, 128, 138)
    cells = [write(y, text, x) for y, row in zip(places, rows) for x, text in zip((50, 150), row)]
    (page,) = reader.read(page_of(*cells, *level_rules(95, 112, bottom)), effort="fast").pages
    found = [cell.text for element in page.elements for cell in element.cells]
    assert found == [text for row in rows for text in row]


def test_two_labels_before_one_text_lose_no_word(reader):
    labelled = [write(400, "1.", 50), write(400, "a.", 85), write(400, "Pay the dues", 120)]
    page = by_words(reader, *WRITTEN, *labelled)
    assert page.markdown.replace("\\", "").split()[-5:] == ["1.", "a.", "Pay", "the", "dues"]


def test_a_table_in_one_column_takes_no_word_of_the_next_and_gives_it_none(reader):
    rows = [("Berths", "7"), ("Pilots", "7"), ("Dues", "9"), ("Tides", "9"), ("Fuel", "12")]
    table = [
        write(100 + 10 * n, text, left)
        for n, row in enumerate(rows)
        for left, text in zip((50, 250), row)
    ]
    said = ["The east berths are let by the", "week to boats that carry their own"]
    beside = [*lines(100, said, left=280), write(130, "Notes", 280), write(140, "Maps", 280, "B")]
    (page,) = reader.read(page_of(*table, *beside), effort="fast").pages
    assert " ".join(said) in page.markdown
    assert [cell.text for e in page.elements for cell in e.cells] == [t for r in rows for t in r]


def test_a_drop_capital_joins_its_word(reader):
    said = lines(
        100, ["arbour dues were first paid in the reign of", "a king whom nobody names."], left=80
    )
    assert by_words(reader, write(98, "H", size=32), *said).markdown.startswith("Harbour dues")


@pytest.mark.parametrize(
    ("contents", "junk", "reason"),
    [
        (CELLS, "aaa", "not ruled"),
        ([write(400, "Berths 12 and 34 are free.", font="J")], "081", "glyphs are not"),
        ([write(400, "The same word is here.", font="J")], "rrn", "glyphs are not"),
        (
            [write(400, "It fell to"), write(400, "7 degrees.", 112), "103 132 7 1 re f"],
            "aaa",
            "drawn",
        ),
        ([write(400, "S P A C E D out")], "aaa", "spaced"),
        (lines(400, ["They went and bought a good second-", "hand boat there."]), "aaa", "hyphen"),
    ],
)
def test_what_words_cannot_settle_is_a_doubt_when_fast_and_else_is_asked(
    reader, contents, junk, reason
):
    data = page_of(*WRITTEN, *contents, junk=junk)
    (page,) = reader.read(data, effort="fast").pages
    (doubt,) = page.doubts
    assert doubt.kind == "unchecked" and reason in doubt.message and doubt.box[1] > 0.75
    assert doubt.start < doubt.end and TEXTS[2] not in page.text[doubt.start : doubt.end]
    assert tiny.scripted(reader, doctags()).read(data, batch_size=1).pages[0].prompt_tokens


def test_the_model_sees_only_the_crop_and_its_table_takes_its_place(reader, monkeypatch):
    shown, messages = [], view.ReadRequest.messages
    monkeypatch.setattr(
        view.ReadRequest, "messages", lambda r, p: shown.append(p) or messages(r, p)
    )
    model = tiny.scripted(reader, SAID_TABLE)
    (page,) = model.read(page_of(*WRITTEN, *CELLS), batch_size=1).pages
    assert (page.markdown, page.read_by, page.doubts) == ("\n\n".join([*TEXTS, TABLE]), "crops", [])
    assert shown[-1].height < shown[-1].width and 0.78 < page.elements[-1].box.top < 0.81


def test_a_model_that_is_lost_cannot_condemn_a_font_that_was_confirmed(reader):
    lost = doctags(*(tagged(top, text[::-1]) for top, text in LINES))
    data = page_of(*WRITTEN, write(400, "Berths 12 and 34 are free.", font="J"), junk="081")
    (page,) = tiny.scripted(reader, lost).read(data, batch_size=1).pages
    assert all(text in page.markdown for text in TEXTS)
    assert any("skipped 'Berths 23" in doubt.message for doubt in page.doubts)


def test_a_prompt_means_full_and_fast_refuses_what_needs_a_model(reader):
    model, data = tiny.scripted(reader, doctags(tagged(*LINES[0]))), page_of(WRITTEN[0])
    for options in ({"prompt": "Read it."}, {"effort": "full"}):
        assert model.read(data, batch_size=1, **options).pages[0].read_by == "model"
    with pytest.raises(ValueError, match="can't honour prompt"):
        model.read(data, effort="fast", prompt="Read it.")
    with pytest.warns(UserWarning, match="max_tokens can't matter"):
        model.read(data, effort="fast", max_tokens=9)


def several(path, count, *contents):
    with pikepdf.new() as pdf:
        for _ in range(count):
            pdf.pages.extend(pikepdf.open(io.BytesIO(page_of(*contents))).pages)
        pdf.save(path)
    return path


def test_the_crops_of_several_pages_share_a_batch(reader, tmp_path, monkeypatch):
    widths, feed = [], Batch.feed
    monkeypatch.setattr(Batch, "feed", lambda b, *a: widths.append(len(b.rows)) or feed(b, *a))
    reader.read(several(tmp_path / "a.pdf", 3, *WRITTEN, *CELLS), max_tokens=5, draft="off")
    assert max(widths) == 3


def test_fast_loads_no_model_and_opens_a_pdf_once_for_its_pages(tmp_path, monkeypatch, capsys):
    opened, plain = [], documents.Pdf.__init__
    monkeypatch.setattr(documents.Pdf, "__init__", lambda *a: opened.append(1) or plain(*a))
    monkeypatch.setattr("mlx_rep.models.loading.load_pair", None)
    flags = [several(tmp_path / "a.pdf", 4, *WRITTEN), "--output", tmp_path / "r.jsonl"]
    assert main(["read", "--effort", "fast", *map(str, flags)]) == 0
    assert capsys.readouterr().out.count(TEXTS[1]) == 4 and len(opened) == 2  # Once to count them.
    stored = json.loads((tmp_path / "r.jsonl").read_text().splitlines()[0])
    assert (stored["read_by"], stored["run"]["effort"]) == ("words", "fast")
    assert mlx_rep.Element(**stored["elements"][0]).origin == "text-layer"
